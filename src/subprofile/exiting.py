"""Ending a process without a last search for garbage."""

import atexit
import gc


def exit_quickly() -> None:
    """With these libraries loaded, that search takes most of a second. Files are closed by then."""
    atexit.register(gc.freeze)
