"""Means and SDs that may leave the hospital: nobody's scan can be computed back from them.

Plain means give a person away by subtraction: a cohort's mean minus its groups' means, or the means
of two studies that differ by that person. So people in tiny groups enter nothing, and everyone else
gets a random weight that is drawn afresh for each cohort. The difference of two means is then a
mixture of many people. This is no formal guarantee of anonymity.
"""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from subprofile.cohort.quality.measures import brain_level

if TYPE_CHECKING:
    from subprofile.cohort.store import ScanStore
    from subprofile.images.grid import Grid
    from subprofile.study.data import People

# The random part of a mean outweighs any one member as this many people would.
_FEWEST_MASKING = 9
_SAMPLED_VOXELS, _MOST_GAIN = 4000, 3
# Registration needs the brain's outline. Beyond this lie the scalp and the face.
RIM_MM = 8.0
_FILE = "shared.npz"


@dataclass(frozen=True, eq=False)
class Sharing:
    """The weights of one cohort's scans in all that is shared of it."""

    person: np.ndarray  # (scans,) codes 0, 1, ...
    group: np.ndarray  # (people,) codes; -1 for people who enter nothing
    fewest: int
    seed: int
    whitening: np.ndarray | None = None  # (people, people); see `of_scans`

    @classmethod
    def of(cls, people: "People", fewest: int, content: np.ndarray) -> Self:
        """`content` is data of each scan that is never shared."""
        _, first, person = np.unique(people.person, return_index=True, return_inverse=True)
        return cls(person, people.groups(fewest)[first], fewest, seed_from(content))

    @classmethod
    def of_scans(cls, people: "People", fewest: int, store: "ScanStore") -> Self:
        """As `of`, with the random part spread evenly over all the ways in which the scans differ.

        Scans differ mostly in a few ways, so a plain mixture of people can resemble one of them.
        """
        sharing, mean = cls.of(people, fewest, store.levels), store.mean()
        brain = np.flatnonzero(store.valid() & (mean > brain_level(mean) / 2))
        sample = brain[:: len(brain) // _SAMPLED_VOXELS + 1]
        first = np.unique(sharing.person, return_index=True)[1].tolist()
        logs = np.log([store.read(row, sample) for row in first], dtype=np.float64)
        logs -= logs.mean(axis=1, keepdims=True)
        for group in np.unique(sharing.group):
            logs[sharing.group == group] -= logs[sharing.group == group].mean(axis=0)
        logs[sharing.group < 0] = 0
        variances, axes = np.linalg.eigh(logs @ logs.T)
        if not (usual := variances.mean()) > 0:
            return sharing
        gains = np.sqrt(usual / variances.clip(usual / _MOST_GAIN**2))
        # Rounded, since the last digits depend on the number of threads.
        return replace(sharing, whitening=((axes * gains) @ axes.T).round(4))

    def weights(self, members: np.ndarray) -> np.ndarray:
        """Weights on all scans that give the shared mean of `members`, a mask of scans.

        They sum to 1, and some are negative: the random part is borrowed from all groups, and sums
        to zero within each, so that it mixes no group's disease or scanner into another's mean.
        """
        chosen, shown = self._people(members), self.group >= 0
        count = chosen.sum()
        size = np.sqrt(min(1, (_FEWEST_MASKING + count / 4) / shown.sum()))
        noise = self._random(chosen).choice([-size, size], len(chosen)) * shown
        if self.whitening is not None:
            noise = np.einsum("ij,j->i", self.whitening, noise) * shown
        codes = self.group + 1
        noise -= (np.bincount(codes, noise) / np.bincount(codes).clip(1))[codes]
        return self._on_scans((chosen + noise) / count)

    def drawn(self, members: np.ndarray) -> np.ndarray:
        """Weights of 1 on three quarters of the `members`, for SDs. A person's scans share it."""
        chosen = self._people(members)
        left_out = self._random(chosen).permutation(np.flatnonzero(chosen))[: chosen.sum() // 4]
        chosen[left_out] = False
        return self._on_scans(chosen)

    def concealed(self, change: np.ndarray) -> np.ndarray:
        """Weights on all scans for a difference of means in disguise, such as a prototype."""
        members = (change != 0) & (self.group[self.person] >= 0)
        if not self.can_show(members):
            return np.zeros_like(change)
        kept = change * members
        kept[members] += (change.sum() - kept.sum()) / members.sum()
        # Two draws differ by their random parts alone. Each map gets its own.
        seed = self.seed + seed_from(np.sign(change.round(9)))
        first, second = (replace(self, seed=seed + draw).weights(members) for draw in (1, 2))
        return kept + np.abs(change).sum() * (first - second) / np.sqrt(2)

    def can_show(self, members: np.ndarray) -> bool:
        shown = members & (self.group[self.person] >= 0)
        return len(np.unique(self.person[shown])) >= self.fewest

    def mean_image(self, store: "ScanStore") -> np.ndarray:
        """The cohort's mean scan in its grid's shape, with a level of 1 and 0 beyond the rim."""
        total, reach = np.zeros((2, np.prod(store.grid.shape)), np.float32)
        weights = self.weights(np.ones(len(store), dtype=bool)).astype(np.float32)
        for row in np.flatnonzero(weights).tolist():
            scan = store.read(row)
            valid = scan > 0
            scan *= weights[row] / np.float32(store.levels[row])
            # Adding under a mask is several times slower, even if the mask is full.
            where = True if valid.all() else valid
            np.add(total, scan, out=total, where=where)
            np.add(reach, weights[row], out=reach, where=where)
        # Where few scans are valid, the mean would be that of those few.
        mean = np.divide(total, reach, out=np.zeros_like(total), where=reach > 0.75)
        mean = mean.clip(0).reshape(store.grid.shape)
        return mean * _brain_and_rim(mean, store.grid)

    def _people(self, members: np.ndarray) -> np.ndarray:
        if not self.can_show(members):
            raise ValueError("These people are too few to show.")
        return (np.bincount(self.person, members) > 0) & (self.group >= 0)

    def _random(self, chosen: np.ndarray) -> np.random.Generator:
        return np.random.default_rng([self.seed, seed_from(chosen)])

    def _on_scans(self, weights: np.ndarray) -> np.ndarray:
        return (weights / np.bincount(self.person))[self.person]


@dataclass(frozen=True, eq=False)
class SharedScans:
    """A cohort's weights and its mean scan, which are made once for the model and the maps."""

    sharing: Sharing
    mean_image: np.ndarray

    @classmethod
    def of(cls, people: "People", fewest: int, store: "ScanStore") -> Self:
        sharing = Sharing.of_scans(people, fewest, store)
        return cls(sharing, sharing.mean_image(store))

    def save(self, folder: Path) -> None:
        arrays = {"mean_image": self.mean_image}
        if self.sharing.whitening is not None:
            arrays["whitening"] = self.sharing.whitening
        np.savez(folder / _FILE, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, folder: Path, people: "People", fewest: int, store: "ScanStore") -> Self:
        if not (folder / _FILE).exists():  # in a study of release 0.1.0
            return cls.of(people, fewest, store)
        sharing = Sharing.of(people, fewest, store.levels)
        with np.load(folder / _FILE) as arrays:
            return cls(replace(sharing, whitening=arrays.get("whitening")), arrays["mean_image"])


def seed_from(content: np.ndarray) -> int:
    return int.from_bytes(hashlib.sha256(content.tobytes()).digest()[:16], "big")


def _brain_and_rim(mean: np.ndarray, grid: "Grid") -> np.ndarray:
    from scipy import ndimage

    labels, _ = ndimage.label(mean > brain_level(mean) / 2)
    brain = labels == 1 + np.bincount(labels.ravel())[1:].argmax()
    near = ndimage.distance_transform_edt(~brain, grid.voxel_size) <= max(RIM_MM, *grid.voxel_size)
    return ndimage.binary_fill_holes(near)
