"""Finding the files that make up one volume, and reading their bytes without trusting them."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import BufferedIOBase
from itertools import product
from pathlib import Path

import deflate
import numpy as np
from isal import isal_zlib

from subprofile.errors import InputError, Problem

COPY_AGAIN = "Copy or export the file again from its source."
# Some writers pad a file to whole blocks, or append notes of their own.
MAX_TRAILING_BYTES = 2**24
_GZIP = b"\x1f\x8b"


def refusal(path: Path, cause: str, fix: str) -> InputError:
    return InputError(Problem(cause, fix, file=str(path)))


@dataclass(frozen=True)
class VolumeFiles:
    """`header` and `image` are one file for .nii. `matrix` is a .mat file of the same name."""

    header: Path
    image: Path
    matrix: Path | None = None

    def stamp(self) -> list[list[int]]:
        """Changes whenever one of the files is changed, replaced, added or removed."""
        stats = (path.stat() for path in (self.header, self.image, self.matrix) if path)
        return [[stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns] for stat in stats]


def locate(path: Path) -> VolumeFiles:
    """The files of the volume that `path` names; either half of a pair will do."""
    try:
        return _locate(path)
    except OSError as error:
        raise _unreadable(path, error) from error


def _locate(path: Path) -> VolumeFiles:
    if path.is_dir():
        fix = "Name a NIfTI or Analyze file. DICOM needs subprofile normalize, or --normalize."
        raise refusal(path, "This is a folder, not an image.", fix)
    if not path.is_file():
        raise refusal(path, "The file does not exist.", "Correct the path.")
    name = path.name[:-3] if path.name.lower().endswith(".gz") else path.name
    stem, suffix = path.parent / name[:-4], name[-4:].lower()
    if suffix not in (".hdr", ".img"):
        matrices = (stem.with_name(f"{stem.name}.{spelling}") for spelling in ("mat", "MAT"))
        return VolumeFiles(path, path, next((mat for mat in matrices if mat.is_file()), None))
    wanted = "img" if suffix == ".hdr" else "hdr"
    other = _companion(path, stem, wanted)
    if other is None:
        raise refusal(
            path,
            f"The {suffix} file has no .{wanted} file beside it.",
            "Copy both halves of the .hdr/.img pair into one folder, under one name.",
        )
    header, image = (path, other) if suffix == ".hdr" else (other, path)
    return VolumeFiles(header, image, _companion(path, stem, "mat"))


def _companion(path: Path, stem: Path, extension: str) -> Path | None:
    # Trying each spelling costs the same in a folder of ten files as in one of ten thousand.
    spellings = ["".join(s) for s in product(*zip(extension, extension.upper(), strict=True))]
    found: list[Path] = []
    for name in dict.fromkeys((stem.name, stem.name.lower(), stem.name.upper())):
        for spelling, packed in product(spellings, ("", ".gz", ".GZ")):
            candidate = stem.parent / f"{name}.{spelling}{packed}"
            if candidate.is_file() and not any(candidate.samefile(seen) for seen in found):
                found.append(candidate)
        if found:
            break
    alike = [f for f in found if (f.suffix.lower() == ".gz") == (path.suffix.lower() == ".gz")]
    found = alike or found
    if len(found) > 1:
        raise refusal(
            path,
            f"Several files could be its .{extension}: {', '.join(f.name for f in found)}.",
            "Keep only the right one in the folder.",
        )
    return found[0] if found else None


@contextmanager
def opened(path: Path) -> Iterator[BufferedIOBase]:
    """The file's content, unpacked as it is read if it is gzip, whatever its name says."""
    try:
        with path.open("rb") as file:
            if file.peek(2)[:2] == _GZIP:
                with gzip.GzipFile(fileobj=file) as unpacked:
                    yield unpacked
            else:
                yield file
    except EOFError as error:
        raise refusal(path, "The compressed file is truncated or damaged.", COPY_AGAIN) from error
    except (gzip.BadGzipFile, zlib.error) as error:
        cause = "The compressed file is damaged: its gzip data or checksum is wrong."
        raise refusal(path, cause, COPY_AGAIN) from error
    except OSError as error:
        raise _unreadable(path, error) from error


def read_start(path: Path, size: int) -> bytes:
    """Up to `size` bytes from the start of a file that should hold part of a volume."""
    with opened(path) as stream:
        start = stream.read(size)
    if start.startswith(b"version https://git-lfs"):
        raise refusal(path, "This is a Git LFS pointer, not the image.", "Run `git lfs pull`.")
    return start


def read_voxels(path: Path, offset: int, size: int) -> np.ndarray:
    """The `size` bytes at `offset`.

    Reading on to the end is what makes gzip verify its checksum. Stopping at a limit is what keeps
    a small file from expanding to gigabytes.
    """
    if (whole := _unpacked_at_once(path, offset + size)) is not None:
        return np.frombuffer(whole, np.uint8, offset=offset)
    content = np.empty(size, np.uint8)
    with opened(path) as stream:
        stream.read(offset)
        found = stream.readinto(content.data)
        surplus = 0
        while surplus <= MAX_TRAILING_BYTES and (rest := stream.read(2**16)):
            surplus += len(rest)
    if found < size:
        read_start(path, 64)  # An LFS pointer is short too, and has a better message.
        cause = f"The file is truncated: it holds {found:,} of {size:,} bytes of voxels."
        raise refusal(path, cause, COPY_AGAIN)
    # A whole number of further volumes means that the header has the wrong type or frame count.
    if surplus > MAX_TRAILING_BYTES or (surplus and surplus % size == 0):
        cause = f"The file holds more data than the {size:,} bytes that its header describes."
        raise refusal(path, cause, COPY_AGAIN)
    return content


def _unpacked_at_once(path: Path, size: int) -> bytearray | None:
    """The content of a sound gzip file of just `size` bytes, which is quicker than as a stream.

    For any other file it is None, and the stream tells what is odd about it.
    """
    with suppress(OSError, ValueError, deflate.DeflateError), path.open("rb") as file:
        if file.peek(2)[:2] == _GZIP and path.stat().st_size < 2 * size:
            stored = file.read()
            if stored[-4:] == (size % 2**32).to_bytes(4, "little"):
                content = deflate.gzip_decompress(stored, size)
                # This unpacks only the first of several members, but the trailer is the last's.
                checksum = deflate.crc32(content).to_bytes(4, "little")
                if len(content) == size and checksum == stored[-8:-4]:
                    return content
    return None


def packed(content: bytes) -> bytes:
    """As gzip, with no name or time in it."""
    stream, rest = isal_zlib.compressobj(1, wbits=31), memoryview(content)[16:]
    # ISA-L's fast loop starts in a way that depends on its address in memory, so that one file in
    # a thousand would differ. After a flush it has no start to make.
    start = stream.compress(content[:16]) + stream.flush(isal_zlib.Z_SYNC_FLUSH)
    return b"".join([start, stream.compress(rest), stream.flush()])


def _unreadable(path: Path, error: OSError) -> InputError:
    cause = f"The file cannot be read: {error.strerror or error}."
    return refusal(path, cause, "Check the path, the permissions and the drive.")
