"""Features that use asymmetry, whichever side is the worse. This is our own method.

Disease is often worse on one side and ageing is not, but no linear rule on voxels can use that.
So uptake is averaged in mirrored pairs of cubes, and each pair gives its mean and half its
absolute difference.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from subprofile.methods.case_mix import case_mix_moves
from subprofile.methods.ssm import decompose

CUBE_MM = 8.0
FEWEST_PAIRS = 20
_TOLERANCE_MM = 0.01
# A few controls give some features an SD near zero by chance. Each variance is therefore blended
# with the usual one of its kind, as if from this many more people.
_USUAL_WEIGHT = 3


@dataclass(frozen=True, eq=False)
class Cubes:
    """A mask's voxels in cubes that lie symmetrically about x = 0.

    Attributes
    ----------
    labels : (voxels,)
        A voxel's pair p if it is on the left, `pairs` + p on the right, and 2 `pairs` if unused.
    """

    labels: np.ndarray
    pairs: int

    @classmethod
    def of(cls, shape: tuple[int, ...], affine: np.ndarray, index: np.ndarray) -> Self | None:
        """For a mask given as flat positions in a grid. None if it has too few pairs of cubes."""
        voxels = np.indices(shape).reshape(3, -1)
        mm = affine[:3, :3] @ voxels + affine[:3, 3:]
        inside = np.zeros(voxels.shape[1], dtype=bool)
        inside[index] = True
        # Both cubes of a pair use the same voxels, or a mirrored scan would score differently.
        mirrored = mm * [[-1], [1], [1]] - affine[:3, 3:]
        mirror = np.rint(np.linalg.inv(affine[:3, :3]) @ mirrored).astype(int)
        inside &= inside[np.ravel_multi_index(tuple(mirror), shape, mode="clip")]

        place = np.vstack([np.abs(mm[0]) - _TOLERANCE_MM, mm[1:] + _TOLERANCE_MM])
        place = np.floor(place / CUBE_MM)
        place = (place - place.min(axis=1, keepdims=True)).astype(int)
        cube = np.ravel_multi_index(tuple(place), place.max(axis=1) + 1)
        kept = np.ones(cube.max() + 1, dtype=bool)
        left, right = mm[0] < -_TOLERANCE_MM, mm[0] > _TOLERANCE_MM
        for side in (left, right):
            filled = np.bincount(cube, side & inside)
            kept &= (filled > 0) & (2 * filled >= np.bincount(cube, side))
        if (pairs := int(kept.sum())) < FEWEST_PAIRS:
            return None
        labels = (np.cumsum(kept) - 1)[cube] + pairs * right
        labels[~(kept[cube] & inside & (left | right))] = 2 * pairs
        return cls(labels[index], pairs)

    @cached_property
    def sizes(self) -> np.ndarray:
        """Voxels in each left cube, then in each right one."""
        return np.bincount(self.labels)[: 2 * self.pairs]

    def features(self, logs: np.ndarray) -> np.ndarray:
        """From log uptake (..., voxels) to (..., 2 pairs): all (L + R) / 2, then all |L - R| / 2.

        The scan's global level is removed.
        """
        rows = logs.reshape(-1, logs.shape[-1])
        sums = np.array([np.bincount(self.labels, row)[: 2 * self.pairs] for row in rows])
        left, right = np.split(sums / self.sizes, 2, axis=1)
        mean = (left + right) / 2
        mean -= mean.mean(axis=1, keepdims=True)
        return np.hstack([mean, np.abs(left - right) / 2]).reshape(*logs.shape[:-1], -1)

    def paint(self, values: np.ndarray) -> np.ndarray:
        """From (..., pairs) to (..., voxels), the same on both sides, and 0 where unused."""
        unused = np.zeros_like(values[..., :1])
        return np.concatenate([values, values, unused], axis=-1).take(self.labels, axis=-1)


def feature_scales(
    x: np.ndarray,
    codes: np.ndarray,
    centers: np.ndarray,
    controls: np.ndarray,
    control_groups: np.ndarray,
) -> np.ndarray:
    """What z-scores each feature against the controls, and weighs it by its effect size |d|.

    Parameters
    ----------
    x, codes, centers : the training set less its mean, (scans, features), its classes and centers
    controls, control_groups : scans whose SD within their groups, such as centers, is the unit

    With several classes, d is that of the two that differ most. With several centers, it is taken
    between people of one center.
    """
    groups = np.unique(control_groups, return_inverse=True)[1]
    freedom = max(len(controls) - groups.max() - 1, 1)
    scatter = _scatter(controls, groups).reshape(2, -1)
    usual = scatter.mean(axis=1, keepdims=True) / freedom
    variance = ((scatter + _USUAL_WEIGHT * usual) / (freedom + _USUAL_WEIGHT)).ravel()
    units = np.sqrt(variance * np.einsum("ij,ij->j", x, x) / (len(x) - 1))
    averaging = _averaging(codes)
    if (centers != centers[0]).any():
        moves, estimator = case_mix_moves(codes, centers)
        averaging += averaging @ moves @ estimator
    gap = np.ptp(averaging.astype(x.dtype) @ x, axis=0)
    # A scan that is exactly symmetric leaves only rounding in its differences.
    return np.divide(gap, units, out=np.zeros_like(gap), where=units > 1e-10)


def _averaging(groups: np.ndarray) -> np.ndarray:
    members = np.arange(groups.max() + 1)[:, None] == groups
    return members / members.sum(axis=1, keepdims=True)


def _scatter(x: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each feature's sum of squares about its groups' means."""
    deviations = (_averaging(groups).astype(x.dtype) @ x)[groups]
    deviations -= x
    return np.einsum("ij,ij->j", deviations, deviations)


def principal_scores(x: np.ndarray, members: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to `most` principal components of the first `members` rows of `x`, whose mean is zero.

    Returns every row's scores, and the components as weights on those first rows.
    """
    inside, outside = x[:members], x[members:]
    products = (inside @ inside.T).astype(np.float64)
    basis = decompose(products, most)
    # Single precision would turn its own rounding into further components.
    mixing = basis.mixing[:, basis.shares > 1e-6]
    others = np.linalg.multi_dot([outside, inside.T, mixing.astype(x.dtype)])
    return np.concatenate([products @ mixing, others]), mixing
