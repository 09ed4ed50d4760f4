"""The highest and lowest points of a map, with their coordinates and regions."""

from dataclasses import dataclass

import numpy as np

from subprofile.images.atlas.parcels import Parcels
from subprofile.images.atlas.regions import Region


@dataclass(frozen=True)
class RegionPeak:
    """A map in one region. The peak is its most extreme voxel with the sign of the mean."""

    region: Region
    voxels: int
    mean: float
    peak: float
    mni: tuple[int, int, int]


def region_peaks(parcels: Parcels, values: np.ndarray) -> list[RegionPeak]:
    """A row for each region of a map, the largest mean of either sign first.

    Parameters
    ----------
    parcels : Parcels
    values : array of shape (voxels,)
        The map in the voxels of `parcels`. Where it is 0 or NaN, it is taken not to reach.
    """
    rows, ordered = [], parcels.by_region(values)
    ordered[np.isnan(ordered)] = 0
    sums = np.add.reduceat(ordered, parcels.starts, dtype=np.float64).tolist()
    parts = np.split(ordered, parcels.starts[1:])
    for region, members, part, total in zip(
        parcels.regions, parcels.members, parts, sums, strict=False
    ):
        if not (count := int(np.count_nonzero(part != 0))):
            continue
        place = part.argmax() if total > 0 else part.argmin()
        x, y, z = map(round, parcels.points[members[place]].tolist())
        rows.append(RegionPeak(region, count, total / count, float(part[place]), (x, y, z)))
    return sorted(rows, key=lambda row: -abs(row.mean))
