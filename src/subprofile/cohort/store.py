"""The folder that holds a cohort's scans on one grid: an index, and one array per scan.

Arrays are named by their content and never changed in place, so stores can share them by hard
link. A scan that came as 16-bit integers is kept so, which loses nothing and halves its size. The
index is written last, and holds no ids or paths.
"""

import hashlib
import json
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from subprofile.errors import InputError, Problem
from subprofile.images.grid import Grid

# Format 1 had only float32 arrays, and no scans that were left out.
FORMAT = 2
INDEX, MEAN, VALID = "index.json", "mean.npy", "valid.npy"
_LONGEST_HEADER = 1024  # of an array file, where it ends with a newline


@dataclass(frozen=True)
class StoredScan:
    """A scan's entry in the index."""

    key: str  # of the source files' place and state, and of the options and code that read them
    source: Grid
    name: str
    level: float
    step: float  # the rounding of its values, in levels
    slope: float | None = None  # what turns the stored integers into uptake, if it has integers
    form: str = ""
    orientation: str = "declared"


class ScanStore:
    """Read access to the analyzed scans. Vectors are flat, in C order of `grid.shape`."""

    def __init__(self, folder: Path) -> None:
        self.folder = Path(folder)
        index = _read_json(self.folder)
        if index is None or index.get("format") not in (1, FORMAT) or index["smoothness"] is None:
            raise _damaged(self.folder, "holds no finished scan store")
        self.grid = Grid.from_json(index["grid"])
        self.smoothness = np.array(index["smoothness"], float)
        self.scans = _scans(index["entries"])
        self.levels = np.array([scan.level for scan in self.scans])

    @property
    def digest(self) -> str:
        """Of the voxels, their grid and their order; not of paths, times or file forms."""
        summary = json.dumps([self.grid.to_json(), self.levels.tolist(), self.smoothness.tolist()])
        return hashlib.sha256(summary.encode() + self.mean().tobytes()).hexdigest()

    def __len__(self) -> int:
        return len(self.scans)

    def read(self, i: int, voxels: np.ndarray | None = None) -> np.ndarray:
        """Scan `i`, or these voxels of it, as float32 in its own units; NaN where invalid."""
        return load_scan(self.folder, self.scans[i], voxels)

    def mean(self) -> np.ndarray:
        """The mean of the scans, each divided by its level; 0 where most are invalid."""
        return _load(self.folder / MEAN)

    def valid(self) -> np.ndarray:
        """Whether a voxel is usable in every scan."""
        return _load(self.folder / VALID)


class MaskedScans:
    """A store as a matrix of scans x voxels, of which any block can be read without the rest.

    `voxels` are flat positions in rising order, and valid in every scan.
    """

    def __init__(self, store: ScanStore, voxels: np.ndarray) -> None:
        self._store, self._voxels = store, voxels

    def __len__(self) -> int:
        return len(self._store)

    def __getitem__(self, block: tuple[np.ndarray, ...], /) -> np.ndarray:
        """Float32 uptake. `block` is from `np.ix_`, with columns in rising order."""
        rows, voxels = block[0].ravel().tolist(), self._voxels[block[1].ravel()].astype(np.intp)
        part, within = slice(int(voxels[0]), int(voxels[-1]) + 1), voxels - voxels[0]
        uptake = np.empty((len(rows), len(voxels)), np.float32)
        for row, values in zip(rows, uptake, strict=True):
            scan = self._store.scans[row]
            stored = _load(self._store.folder / scan.name, part).take(within)
            values[:] = as_uptake(stored, scan.slope)
        return uptake


def _damaged(path: Path, what: str) -> InputError:
    fix = "Delete the study's folder `work`, and run the study again."
    return InputError(Problem(f"This {what}.", fix, file=str(path)))


def _load(path: Path, part: slice = slice(None)) -> np.ndarray:
    """A flat array, or a `part` of it. Read and not mapped: a mapping holds a file descriptor."""
    try:
        with path.open("rb") as file:
            dtype, size = _array_header(header := file.readline(_LONGEST_HEADER))
            if os.fstat(file.fileno()).st_size != len(header) + size * dtype.itemsize:
                raise EOFError
            start, stop, _ = part.indices(size)
            values = np.empty(stop - start, dtype)
            file.seek(start * dtype.itemsize, os.SEEK_CUR)
            if file.readinto(values.data) != values.nbytes:
                raise EOFError
            return values
    except MemoryError:
        raise
    except Exception as error:  # A damaged array header raises anything up to TokenError.
        raise _damaged(path, "file of the scan store is missing or damaged") from error


@lru_cache(maxsize=8)
def _array_header(header: bytes) -> tuple[np.dtype, int]:
    """Parsing takes as long as reading a scan, and all scans have one of two headers."""
    np.lib.format.read_magic(stream := BytesIO(header))
    (size,), _, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.hasobject:
        raise ValueError("An array of objects holds no voxels.")
    return dtype, size


def content_name(stored: np.ndarray) -> str:
    return f"{hashlib.sha256(stored.data).hexdigest()[:32]}.npy"


def as_uptake(stored: np.ndarray, slope: float | None) -> np.ndarray:
    """Float32 values. Invalid ones are 0 or NaN."""
    if slope is None:
        return stored
    values = stored.astype(np.float32)
    values *= np.float32(slope)
    return values


def load_uptake(folder: Path, scan: StoredScan) -> np.ndarray:
    """As `load_scan`, but quicker, since invalid voxels may stay 0."""
    return as_uptake(_load(folder / scan.name), scan.slope)


def load_scan(folder: Path, scan: StoredScan, voxels: np.ndarray | None = None) -> np.ndarray:
    stored = _load(folder / scan.name)
    if voxels is not None:
        stored = stored.take(voxels)
    values = as_uptake(stored, scan.slope)
    if not stored.min() > 0:
        values[stored == 0] = np.nan
    return values


def save_scan(folder: Path, scan: StoredScan, stored: np.ndarray) -> None:
    # A file of that name is the same array, and may be a link into an earlier store.
    with suppress(FileExistsError):
        save_array(folder / scan.name, stored, "xb")


def save_array(path: Path, values: np.ndarray, mode: str = "wb") -> None:
    # np.save reports a full disk without its errno; a plain write keeps it.
    with path.open(mode) as file:
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(values))
        file.write(values.data)


def adopt_scan(previous: Path, folder: Path, scan: StoredScan) -> np.ndarray | None:
    """Bring a scan over from an earlier store. None if it is gone, or is not what its name says."""
    try:
        stored = _load(previous / scan.name)
    except InputError:
        return None
    dtype = np.float32 if scan.slope is None else np.uint16
    if stored.dtype != dtype or content_name(stored) != scan.name:
        return None
    try:
        os.link(previous / scan.name, folder / scan.name)
    except FileExistsError:
        pass
    except OSError:
        shutil.copyfile(previous / scan.name, folder / scan.name)
    return as_uptake(stored, scan.slope)


def _read_json(folder: Path) -> dict | None:
    try:
        return dict(json.loads((folder / INDEX).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def _scans(records: list[Any]) -> list[StoredScan]:
    return [StoredScan(**each | {"source": Grid.from_json(each["source"])}) for each in records]


def read_index(folder: Path | None) -> tuple[Grid | None, dict[str, StoredScan]]:
    """An earlier store's grid and its scans by key; nothing if it is absent or damaged."""
    index = _read_json(folder) if folder else None
    if index is None or index.get("format") != FORMAT:
        return None, {}
    try:
        scans = _scans(index["entries"] + index["left_out"])
        return Grid.from_json(index["grid"]), {scan.key: scan for scan in scans}
    except (ValueError, KeyError, TypeError):
        return None, {}


def write_index(
    folder: Path,
    grid: Grid,
    analyzed: list[StoredScan],
    left_out: list[StoredScan],
    smoothness: list[float] | None,
) -> None:
    """Finish a store. Without `smoothness` it cannot be opened, but its scans can be reused."""

    def records(scans: list[StoredScan]) -> list[dict]:
        return [vars(scan) | {"source": scan.source.to_json()} for scan in scans]

    index = {
        "format": FORMAT,
        "grid": grid.to_json(),
        "entries": records(analyzed),
        "left_out": records(left_out),
        "smoothness": smoothness,
    }
    (folder / INDEX).write_text(json.dumps(index))
