"""Sparing a process the upkeep of memory that large libraries and arrays make slow."""

import atexit
import gc


def collect_rarely() -> None:
    """At Python's own threshold, these searches take a tenth of the time of imports."""
    gc.set_threshold(50_000)


def reuse_memory() -> None:
    """glibc gives back each freed block over 128 kB, and the next array faults it in page by page.

    It raises that limit to the largest such block that it has freed, up to 32 MB.
    """
    bytes(31 << 20)


def exit_quickly() -> None:
    """With these libraries loaded, that search takes most of a second. Files are closed by then."""
    atexit.register(gc.freeze)
