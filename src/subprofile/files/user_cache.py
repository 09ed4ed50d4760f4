"""The user's cache folder, for what a library takes seconds to make and no study has a part in."""

import gzip
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path


def cached(name: str, make: Callable[[], bytes]) -> bytes:
    """What `make` gives, made once. `name` must change with all that this depends on."""
    file = user_cache_path("subprofile", appauthor=False) / f"{name}.gz"
    # gzip is here for its checksum.
    with suppress(OSError, EOFError, zlib.error):
        if content := gzip.decompress(file.read_bytes()):
            return content
    content = make()
    with suppress(OSError):  # a home that cannot be written to only costs time
        file.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=file.parent) as folder:
            draft = Path(folder, file.name)
            draft.write_bytes(gzip.compress(content, 1))
            draft.replace(file)
    return content
