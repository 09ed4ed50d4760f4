"""Voxel grids in RAS axis order, and moving a volume from one grid to another.

A volume on the same lattice is cropped or padded, which changes no value. Anything else is
interpolated linearly. What a volume does not cover is missing, never zero: a zero-filled border
would tell a classifier which center a scan came from.
"""

import datetime
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

import numpy as np

TOLERANCE_MM = 0.01


@dataclass(frozen=True, eq=False)
class Grid:
    """A box of voxels. The affine maps an index [x, y, z] to millimeters."""

    shape: tuple[int, int, int]
    affine: np.ndarray

    @property
    def voxel_size(self) -> tuple[float, float, float]:
        x, y, z = np.linalg.norm(self.affine[:3, :3], axis=0).tolist()
        return x, y, z

    def offset_in(self, other: "Grid") -> tuple[int, int, int] | None:
        """The index of our first voxel in `other`, or None if the two lattices differ."""
        if np.array_equal(self.affine, other.affine):
            return 0, 0, 0
        start = np.rint(np.linalg.solve(other.affine, self.affine[:, 3]))
        # A tiny error in the voxel size adds up across the box, so compare its corners.
        corners = np.array(list(product(*((0, n - 1) for n in self.shape), (1,))), float).T
        there = corners.copy()
        there[:3] += start[:3, None]
        if np.abs(self.affine @ corners - other.affine @ there).max() > TOLERANCE_MM:
            return None
        return int(start[0]), int(start[1]), int(start[2])

    def matches(self, other: "Grid") -> bool:
        """Whether both are the same box of the same lattice."""
        return self.shape == other.shape and self.offset_in(other) == (0, 0, 0)

    def to_json(self) -> dict[str, Any]:
        return {"shape": [int(n) for n in self.shape], "affine": self.affine.tolist()}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "Grid":
        x, y, z = record["shape"]
        return cls((int(x), int(y), int(z)), np.array(record["affine"], float).reshape(4, 4))

    def __str__(self) -> str:
        size = " x ".join(f"{mm:.3g}" for mm in self.voxel_size)
        return f"{' x '.join(map(str, self.shape))} voxels of {size} mm"


# Who said which side is left: the file, the user, or nobody.
Orientation = Literal["declared", "set", "assumed"]


@dataclass(frozen=True)
class ScanDetails:
    """What a scan's header tells beside its voxels. Only DICOM says anything about the person."""

    form: str = ""  # such as "NIfTI int16"
    orientation: Orientation = "declared"
    age: float | None = None
    sex: str = ""  # "F" or "M", if known
    date: datetime.date | None = None


@dataclass(frozen=True, eq=False)
class Volume:
    """Float32 values, indexed [x, y, z], and where they lie."""

    data: np.ndarray
    grid: Grid
    details: ScanDetails = ScanDetails()


def on_grid(volume: Volume, grid: Grid) -> tuple[np.ndarray, bool]:
    """A scan's uptake on `grid`, and whether it had to be resampled.

    The result has `grid.shape`. It is NaN wherever the scan does not reach, and wherever an invalid
    voxel (zero, negative, not finite) would contribute.
    """
    data = np.asarray(volume.data, np.float32)
    uptake = np.where((data > 0) & (data < np.inf), data, np.float32(np.nan))
    moved = resample(Volume(uptake, volume.grid), grid)
    return moved, volume.grid.offset_in(grid) is None


def resample(volume: Volume, grid: Grid, *, nearest: bool = False) -> np.ndarray:
    """Values of any sign on `grid`; NaN where they are uncovered or draw on a NaN."""
    offset = volume.grid.offset_in(grid)
    if offset is not None:
        return _crop(volume.data, offset, grid.shape)
    to_source = np.linalg.solve(volume.grid.affine, grid.affine)
    slack = TOLERANCE_MM / np.array(volume.grid.voxel_size)
    steps = np.diag(to_source)[:3]
    drift = np.abs(to_source[:3, :3] - np.diag(steps)) @ grid.shape
    if (drift > slack).any():
        return _resample_oblique(volume.data, to_source, grid.shape, slack, nearest)
    # Parallel axes can be interpolated one at a time, which is several times faster.
    data = volume.data
    for axis, length in enumerate(grid.shape):
        positions = to_source[axis, 3] + steps[axis] * np.arange(length)
        data = _resample_axis(data, axis, _snap(positions, slack[axis], nearest))
    return data


def _crop(data: np.ndarray, offset: tuple[int, ...], shape: tuple[int, ...]) -> np.ndarray:
    if data.shape == shape and not any(offset):
        return np.ascontiguousarray(data, np.float32)
    result = np.full(shape, np.nan, np.float32)
    start, stop = np.maximum(offset, 0), np.minimum(np.add(offset, data.shape), shape)
    if (start < stop).all():
        source = tuple(map(slice, start - offset, stop - offset))
        result[tuple(map(slice, start, stop))] = data[source]
    return result


def _snap(positions: np.ndarray, slack: float | np.ndarray, nearest: bool) -> np.ndarray:
    """Put positions that miss a voxel only by rounding on it, so that its neighbor has no say."""
    closest = np.floor(positions + 0.5 + slack)
    if nearest:
        return closest
    return np.where(np.abs(positions - closest) <= slack, closest, positions)


def _resample_axis(data: np.ndarray, axis: int, positions: np.ndarray) -> np.ndarray:
    lower, upper = np.floor(positions).astype(int), np.ceil(positions).astype(int)
    inside = (lower >= 0) & (upper < data.shape[axis])
    weight = np.where(inside, positions - lower, np.nan).astype(np.float32)
    weight = weight.reshape([-1 if other == axis else 1 for other in range(3)])
    below, above = data.take(lower, axis, mode="clip"), data.take(upper, axis, mode="clip")
    return below * (1 - weight) + above * weight


def _resample_oblique(
    data: np.ndarray,
    to_source: np.ndarray,
    shape: tuple[int, int, int],
    slack: np.ndarray,
    nearest: bool,
) -> np.ndarray:
    from scipy.ndimage import map_coordinates

    known = np.isfinite(data)
    filled, missing = np.where(known, data, np.float32(0)), (~known).astype(np.float32)
    result = np.empty(shape, np.float32)
    plane = to_source[:3, 1:3] @ np.indices(shape[1:]).reshape(2, -1) + to_source[:3, 3:]
    for x in range(shape[0]):
        positions = _snap(plane + x * to_source[:3, :1], slack[:, None], nearest)
        values = map_coordinates(filled, positions, order=1)
        values[map_coordinates(missing, positions, order=1, cval=1) > 0] = np.nan
        result[x] = values.reshape(shape[1:])
    return result
