"""The user's cache folder, for what a library takes seconds to make and no study has a part in."""

import hashlib
import inspect
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

_SEAL = hashlib.sha256().digest_size


def cached(name: str, make: Callable[[], bytes]) -> bytes:
    """What `make` gives, made once. `name` must hold the version of the library behind it.

    A file is used only if it is the user's own, whole, and made under this name by this code.
    """
    file = user_cache_path("subprofile", appauthor=False) / name
    origin = f"{name}\n{inspect.getsource(make)}".encode()
    with suppress(OSError), file.open("rb") as stream:
        if _is_own(os.fstat(stream.fileno())):
            seal, content = stream.read(_SEAL), stream.read()
            if seal == _seal(origin, content):
                return content
    content = make()
    with suppress(OSError):  # a home that cannot be written to only costs time
        file.parent.mkdir(0o700, parents=True, exist_ok=True)
        with TemporaryDirectory(dir=file.parent) as folder:
            draft = Path(folder, name)
            draft.touch(0o600)
            draft.write_bytes(_seal(origin, content) + content)
            draft.replace(file)
    return content


def _seal(origin: bytes, content: bytes) -> bytes:
    return hashlib.sha256(origin + content).digest()


def _is_own(status: os.stat_result) -> bool:
    """Nobody else can have written it. On Windows, the folder is private as a whole."""
    return os.name == "nt" or (status.st_uid == os.getuid() and not status.st_mode & 0o022)
