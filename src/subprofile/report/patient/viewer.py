"""What the slice viewer shows. The viewer is brainsprite, which comes with nilearn.

Volumes go into the page as compressed bytes, and not as pictures. Browsers that guard privacy
scramble what a script reads from a picture, which would put wrong numbers under the pointer.
"""

import base64
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import numpy as np

from subprofile.images import atlas
from subprofile.images.files import packed
from subprofile.images.grid import Grid, Volume, resample
from subprofile.model.portable import Record

# A byte holds uptake up to 2.55 times the brain's level, or a z within 12.7 of zero. 0 is unknown.
_UPTAKE_STEP, _Z_STEP, _Z_ZERO = 0.01, 0.1, 128
_STEP_MM, _MARGIN_MM, _MOST_VOXELS = 2.0, 8, 115


@cache
def viewer_script() -> str:
    file = distribution("nilearn").locate_file("nilearn/_assets/js/brainsprite.min.js")
    return Path(str(file)).read_text(encoding="utf-8")


class Viewer:
    """Takes volumes on `grid` to a box of cubes around the voxels `index`, as the viewer needs."""

    def __init__(self, grid: Grid, index: np.ndarray, named: bool) -> None:
        points = atlas.coordinates(grid, index)
        low, high = points.min(axis=0) - _MARGIN_MM, points.max(axis=0) + _MARGIN_MM
        step = max(_STEP_MM, (high - low).max() / _MOST_VOXELS)
        x, y, z = (np.ceil((high - low) / step).astype(int) + 1).tolist()
        affine = np.diag([step, step, step, 1.0])
        affine[:3, 3] = low
        self._grid, self._box = grid, Grid((x, y, z), affine)
        self._shared: Record = {"shape": [x, y, z], "origin": low.tolist(), "step": step}
        self._shared |= {"uptakeStep": _UPTAKE_STEP, "zStep": _Z_STEP, "zZero": _Z_ZERO}
        self._shared |= self._regions() if named else {"regions": None, "names": []}

    def _regions(self) -> Record:
        places = np.zeros(max(region.number for region in atlas.REGIONS) + 1)
        for place, region in enumerate(atlas.REGIONS, 1):
            places[region.number] = place
        names = ["", *map(str, atlas.REGIONS)]
        return {"regions": _mosaic(places[atlas.labels_on(self._box)]), "names": names}

    def data(self, uptake: np.ndarray, z: dict[str, np.ndarray], start: np.ndarray) -> Record:
        """`uptake` has a brain level of 1. `z` is by reference, and `start` in millimeters."""

        def encoded(values: np.ndarray, step: float, zero: int) -> str:
            levels = np.clip(self._boxed(values) / step + zero, 1, 255)
            return _mosaic(np.nan_to_num(levels.round()))

        return self._shared | {
            "start": start.tolist(),
            "uptake": encoded(uptake, _UPTAKE_STEP, 0),
            "z": {name: encoded(values, _Z_STEP, _Z_ZERO) for name, values in z.items()},
        }

    def _boxed(self, values: np.ndarray) -> np.ndarray:
        """Plain interpolation would lose a whole voxel at the mask's edge."""
        known = resample(Volume(np.isfinite(values).astype(np.float32), self._grid), self._box)
        total = resample(Volume(np.nan_to_num(values), self._grid), self._box)
        return total / np.where(known >= 0.5, known, np.nan)


def _mosaic(levels: np.ndarray) -> str:
    """As brainsprite's mosaic: sagittal slices one below the other, each from the top down."""
    mosaic = levels.astype(np.uint8).transpose(0, 2, 1)[:, ::-1]
    return base64.b64encode(packed(mosaic.tobytes())).decode()
