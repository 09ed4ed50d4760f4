"""The cohort's voxels within its masks, visited in blocks so that memory stays bounded."""

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Protocol, TypeVar

import numpy as np
from joblib import Parallel, delayed

from subprofile.images.grid import Grid
from subprofile.study.features.base import Mixture

# Much is read at a time, since each scan is a file. Little is worked on, so that it stays cached.
_READ_VALUES, _RUN_VALUES = 6_000_000, 500_000
_SHORTEST_READ, _SHORTEST_RUN = 8192, 2048
T = TypeVar("T")


class Uptake(Protocol):
    """A float32 matrix of scans x voxels, which need not be in memory. An array will do."""

    def __len__(self) -> int: ...

    def __getitem__(self, block: tuple[np.ndarray, ...], /) -> np.ndarray:
        """`block` is from `np.ix_`."""


@dataclass(frozen=True, eq=False)
class Voxels:
    grid: Grid
    index: np.ndarray  # (voxels,): flat positions in the grid
    uptake: Uptake
    masks: dict[str, np.ndarray]  # (voxels,) for each pattern
    levels: dict[str, np.ndarray]  # (scans,): mean log uptake in each pattern's whole mask
    threads: int = 1
    precision: type = np.float64  # float32 takes half the time, and will do for a map

    @property
    def level(self) -> np.ndarray:
        """What is taken from each scan's log uptake to give its profile."""
        return next(iter(self.levels.values()))

    def each_run(
        self,
        work: Callable[[np.ndarray, np.ndarray], T],
        rows: np.ndarray | None = None,
        width: int = 0,
        within: np.ndarray | None = None,
    ) -> Iterator[T]:
        """`work(run, profiles of rows)` for each run of voxels, or of those `within`, in order.

        Runs do not depend on the number of threads, so sums over them do not either. `width` is
        the number of rows that `work` makes, if that can exceed the number it is given.
        """
        scans = np.arange(len(self.uptake)) if rows is None else rows
        voxels = np.arange(len(self.index)) if within is None else np.flatnonzero(within)
        step = max(_SHORTEST_RUN, _RUN_VALUES // max(len(scans), width, 1))
        stride = step * math.ceil(max(_SHORTEST_READ, _READ_VALUES / max(len(scans), 1)) / step)
        scales: np.ndarray = np.exp(-self.level[scans, None]).astype(self.precision)

        def runs() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for first in range(0, len(voxels), stride):
                read = voxels[first : first + stride]
                uptake = self.uptake[np.ix_(scans, read)]
                for start in range(0, len(read), step):
                    yield read[start : start + step], uptake[:, start : start + step]

        def visit(run: np.ndarray, uptake: np.ndarray) -> T:
            relative = uptake * scales
            return work(run, np.log(relative, out=relative))

        # No run is read long before a thread can take it.
        parallel = Parallel(self.threads, "threading", "generator", pre_dispatch="n_jobs")
        return parallel(delayed(visit)(*each) for each in runs())

    def grams(self) -> dict[str, np.ndarray]:
        """For each pattern, the inner products of all scans' log profiles in its mask."""

        def summed(within: np.ndarray) -> np.ndarray:
            products = self.each_run(lambda _, logs: logs @ logs.T, within=within)
            return reduce(operator.iadd, products, np.zeros((len(self.level),) * 2))

        # Masks mostly coincide, so one product serves nearly every voxel.
        shared = np.all(list(self.masks.values()), axis=0)
        common, grams = summed(shared), {}
        for name, mask in self.masks.items():
            shift = self.levels[name] - self.level
            grams[name] = common + summed(mask & ~shared) - mask.sum() * np.outer(shift, shift)
        return grams

    def mix(
        self, mixture: Mixture, summary: Callable[[np.ndarray], np.ndarray] = lambda values: values
    ) -> np.ndarray:
        """A mixture's vectors as (vectors x voxels), or a voxelwise `summary` of them."""
        rows = np.flatnonzero(np.any([weights.any(axis=1) for weights in mixture.values()], axis=0))
        width = next(iter(mixture.values())).shape[1]
        masks = np.array([self.masks[name] for name in mixture])
        weights: np.ndarray = np.array([w[rows].T for w in mixture.values()], self.precision)
        shifts = [(self.levels[name] - self.level) @ w for name, w in mixture.items()]
        levels: np.ndarray = np.array(shifts, self.precision)[..., None]
        joint, level = weights.sum(axis=0), levels.sum(axis=0)

        def vectors(run: np.ndarray, logs: np.ndarray) -> np.ndarray:
            # Masks mostly coincide, so one product serves nearly every voxel.
            values = joint @ logs
            values -= level
            edge = np.flatnonzero(~masks[:, run].all(axis=0))
            parts = (weights @ logs[:, edge] - levels) * masks[:, None, run[edge]]
            values[:, edge] = parts.sum(axis=0)
            return summary(values)

        return np.concatenate(list(self.each_run(vectors, rows, width)), axis=-1)
