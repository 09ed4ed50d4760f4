"""Finding outer slices that repeat.

Some resamplers fill what the scanner did not see with its last slice. There the image changes far
less from slice to slice than even the mean does.
"""

import math

import numpy as np

from subprofile.images.grid import Grid

# An axis, and the direction that leads inward.
_SIDES = [(axis, inward) for axis in range(3) for inward in (1, -1)]


class Ends:
    """The outer part of the brain on each of its six sides. `brain` is a sample of its voxels."""

    def __init__(self, mean: np.ndarray, grid: Grid, brain: np.ndarray) -> None:
        self._grid, self._deepest = grid, max(grid.shape)
        places, parts = np.unravel_index(brain, grid.shape), []
        for side, (axis, inward) in enumerate(_SIDES):
            length = grid.shape[axis]
            depth = places[axis] if inward > 0 else length - 1 - places[axis]
            outer = depth < min(np.quantile(depth, 0.33), length - 1)
            inner = brain[outer] + inward * math.prod(grid.shape[axis + 1 :])
            parts.append([side * self._deepest + depth[outer], brain[outer], inner])
        self._slices, self._outer, self._inner = np.hstack(parts)
        self._expected = self._changes(mean)

    def repeated(self, flat: np.ndarray) -> list[tuple[slice, ...]]:
        """For each side where slices repeat: those from the edge of the box through the last."""
        changes = self._changes(flat)
        known = np.isfinite(changes + self._expected)

        def by_slice(values: np.ndarray) -> np.ndarray:
            sums = np.bincount(self._slices, np.where(known, values, 0), 6 * self._deepest)
            return sums.reshape(6, -1)

        counts, found, limit = by_slice(known), by_slice(changes), 0.25 * by_slice(self._expected)
        still = (found < limit) & (found.cumsum(axis=1) < limit.cumsum(axis=1))
        still &= counts.cumsum(axis=1) >= 20
        parts = []
        for side in np.flatnonzero(still.any(axis=1)).tolist():
            (axis, inward), count = _SIDES[side], int(np.flatnonzero(still[side])[-1]) + 1
            # Enlarging an image by nearest neighbor repeats a slice or two as well.
            fewest = math.ceil(5 / self._grid.voxel_size[axis])
            if count - np.flatnonzero(counts[side])[0] >= fewest:
                part = slice(count) if inward > 0 else slice(-count, None)
                parts.append((*[slice(None)] * axis, part))
        return parts

    def _changes(self, flat: np.ndarray) -> np.ndarray:
        outer, inner = flat.take(self._outer), flat.take(self._inner)
        with np.errstate(all="ignore"):
            return np.where((outer > 0) & (inner > 0), abs(outer - inner) / (outer + inner), np.nan)
