"""Writing maps as NIfTI files and, with an atlas, as a table of regions and peaks."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from subprofile.images.atlas import Parcels, RegionPeak, region_peaks
from subprofile.images.volumes import MaskedWriter, write_volume
from subprofile.study.maps.summary import MapEntry
from subprofile.study.maps.voxels import Voxels

# A map, and its value in each voxel.
Map = tuple[MapEntry, np.ndarray]
Written = tuple[MapEntry, list[RegionPeak]]


class MapWriter:
    def __init__(self, folder: Path, voxels: Voxels, parcels: Parcels | None, simulated: bool):
        self._folder, self._voxels, self._parcels = folder, voxels, parcels
        self._mark = ", simulated data" if simulated else ""
        self._files = MaskedWriter(voxels.grid, voxels.index)

    def write_image(self, entry: MapEntry, image: np.ndarray) -> None:
        """A map that reaches beyond the mask."""
        write_volume(self._path(entry), image, self._voxels.grid, self._label(entry))

    def write(self, maps: Iterable[Map]) -> list[Written]:
        parallel = Parallel(self._voxels.threads, backend="threading")
        return parallel(delayed(self._write)(*each) for each in maps)

    def _write(self, entry: MapEntry, values: np.ndarray) -> Written:
        self._files.write(self._path(entry), values, self._label(entry))
        if self._parcels is None or entry.kind == "mask":
            return entry, []
        return entry, region_peaks(self._parcels, values)

    def _path(self, entry: MapEntry) -> Path:
        path = self._folder / entry.file
        path.parent.mkdir(exist_ok=True)
        return path

    def _label(self, entry: MapEntry) -> str:
        return f"subprofile {entry.kind}{self._mark}"


def region_table(written: list[Written]) -> pd.DataFrame:
    """A line for each map and region. x, y and z are the peak's, in mm."""
    return pd.DataFrame(
        {
            "file": entry.file,
            "region": each.region.number,
            "name": each.region.name,
            "side": each.region.side,
            "lobe": each.region.lobe,
            "voxels": each.voxels,
            "mean": each.mean,
            "peak": each.peak,
            **dict(zip("xyz", each.mni, strict=True)),
        }
        for entry, peaks in written
        for each in peaks
    )
