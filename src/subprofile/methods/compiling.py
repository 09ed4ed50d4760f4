"""How Numba compiles every kernel."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit

# Reordered sums and fused multiply-adds, but infinities and NaN keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
}
# Numba watches only a function's own file for changes, and these two reach kernels in others.
_SHARED = Path(__file__), Path(__file__).with_name("gmlvq") / "tiles.py"
_EDITION = zlib.crc32(b"".join(file.read_bytes() for file in _SHARED))


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first use, and keep the result on disk if there is anywhere to write."""
    function.__qualname__ += f"_{_EDITION:08x}"  # which names its cache
    try:
        return njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:
        return njit(**_OPTIONS)(function)
