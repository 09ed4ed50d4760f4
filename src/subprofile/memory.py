"""Sparing a process the upkeep of memory that large libraries and arrays make slow."""

import atexit
import ctypes
import gc
import platform
import sys

_GLIBC = sys.platform == "linux" and platform.libc_ver()[0] == "glibc"
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # as in malloc.h


def collect_rarely() -> None:
    """At Python's own threshold, these searches take a tenth of the time of imports."""
    gc.set_threshold(50_000)


def reuse_memory() -> None:
    """glibc gives back each freed block over 128 kB, and the next array faults it in page by page.

    So it is told to keep them, in one heap for all threads, until `release_memory`.
    """
    if _GLIBC:
        for option, value in ((_MMAP_THRESHOLD, 2**25), (_TRIM_THRESHOLD, 2**26), (_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)


def release_memory() -> None:
    """Give back what has been freed, when a stage or a job ends."""
    if _GLIBC:
        ctypes.CDLL(None).malloc_trim(0)


def exit_quickly() -> None:
    """With these libraries loaded, that search takes most of a second. Files are closed by then."""
    atexit.register(gc.freeze)
