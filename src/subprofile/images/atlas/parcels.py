"""A mask's voxels, grouped by region."""

from collections.abc import Collection, Sequence

import numpy as np

from subprofile.images.atlas.labels import coordinates, in_pons, numbers_at
from subprofile.images.atlas.regions import REGIONS, Region
from subprofile.images.grid import Grid

WHOLE_BRAIN = "whole brain"
REFERENCES = ("pons", "cerebellum", WHOLE_BRAIN)


class Parcels:
    """An atlas over the voxels of a mask: the built-in one, unless another is given.

    Parameters
    ----------
    grid : Grid
        Any grid in MNI space.
    index : array of shape (voxels,)
        The mask, as flat positions in the grid.
    numbers, regions : optional
        For another atlas: each voxel's `Region.number`, and its regions.

    Attributes
    ----------
    regions : list of Region
        Those that have a voxel in the mask, in the atlas's order.
    position : array of shape (voxels,)
        Each voxel's place in `regions`, or -1.
    members, sizes
        Each region's voxels, as positions in `index`, and how many they are.
    points : array of shape (voxels, 3)
        MNI coordinates.

    Examples
    --------
    >>> parcels = Parcels(grid, np.flatnonzero(mask))
    >>> parcels.means(profiles)  # scans x regions
    """

    def __init__(
        self,
        grid: Grid,
        index: np.ndarray,
        numbers: np.ndarray | None = None,
        regions: Sequence[Region] = REGIONS,
    ) -> None:
        self.points = coordinates(grid, index)
        if numbers is None:
            numbers = numbers_at(self.points)
        present = set(np.unique(numbers).tolist())
        self.regions = [region for region in regions if region.number in present]
        self.members = [np.flatnonzero(numbers == region.number) for region in self.regions]
        self.sizes = np.array([len(members) for members in self.members])
        self.position = np.full(len(index), -1)
        for place, members in enumerate(self.members):
            self.position[members] = place
        self._order = np.concatenate([np.zeros(0, np.intp), *self.members])
        self.starts = np.cumsum([0, *self.sizes])[:-1]

    def by_region(self, values: np.ndarray) -> np.ndarray:
        """Values (..., voxels) as the `members` of one region after another, from its `starts`."""
        return values.take(self._order, axis=-1)

    def means(self, values: np.ndarray) -> np.ndarray:
        """From shape (..., voxels) to (..., regions)."""
        sums = np.add.reduceat(self.by_region(values), self.starts, axis=-1, dtype=np.float64)
        return sums / self.sizes

    def paint(self, values: np.ndarray) -> np.ndarray:
        """From shape (..., regions) to (..., voxels), with 0 outside all regions.

        Weights on regional means become the same rule on voxels as `paint(weights / sizes)`.
        """
        return np.where(self.position >= 0, values[..., self.position], 0)

    def select(self, names: Collection[str]) -> np.ndarray:
        """Which voxels lie in the named regions or lobes, on either side."""
        if unknown := set(names) - {word for each in REGIONS for word in (each.name, each.lobe)}:
            raise ValueError(f"The atlas has no {', '.join(sorted(unknown))}.")
        chosen = [region.name in names or region.lobe in names for region in self.regions]
        return np.isin(self.position, np.flatnonzero(chosen))

    def references(self) -> dict[str, np.ndarray]:
        """The voxels of each of `REFERENCES` that the mask reaches."""
        whole = np.ones(len(self.position), bool)
        masks = (in_pons(self.points), self.select(["cerebellum"]), whole)
        return {name: mask for name, mask in zip(REFERENCES, masks, strict=True) if mask.any()}
