"""Removing what differs between centers, as learned from controls alone.

Every harmonizer is a function `(controls, centers) -> Harmonizer`, where `controls` is
samples x features and `centers` names each row's center.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from subprofile.methods.folds import deal
from subprofile.methods.gmlvq.fit import fit_gmlvq
from subprofile.methods.moments import equal_shares, standardization

# Below this many controls, a center's variance is too uncertain to correct.
FEWEST_FOR_VARIANCE = 10
# IRMA as published removes one direction a round. With many centers, we also take those that are
# nearly as relevant: as many go in the end, in a third of the rounds.
_FEW_CENTERS, _NEARLY_LEADING = 4, 0.5


@dataclass(frozen=True, eq=False)
class Harmonizer:
    """x -> origin + (x - origin - shift) · gain by center, less any directions removed."""

    centers: np.ndarray  # sorted
    origin: np.ndarray
    shifts: np.ndarray | None = None  # (centers, features)
    gains: np.ndarray | None = None  # (centers, features)
    removed: np.ndarray | None = None  # (features, directions), orthonormal in scaled features
    scale: np.ndarray | None = None  # the feature scaling that a classifier must keep

    def serves(self, centers: np.ndarray) -> np.ndarray:
        """Directions can be removed anywhere, but a shift needs the center's own controls."""
        return np.isin(centers, self.centers) | (self.shifts is None)

    def transform(self, x: np.ndarray, centers: np.ndarray) -> np.ndarray:
        x = x - self.origin
        if self.shifts is not None:
            at = np.searchsorted(self.centers, centers).clip(max=len(self.centers) - 1)
            if (unseen := self.centers[at] != centers).any():
                raise ValueError(f"Center {centers[unseen][0]} had no controls to learn from.")
            x -= self.shifts[at]
            if self.gains is not None:
                x *= self.gains[at]
        if self.removed is not None:
            x -= x / self.scale @ self.removed @ self.removed.T * self.scale
        return self.origin + x


def _by_center(x: np.ndarray, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centers, each row's index into them, and the matrix that averages within each."""
    if not len(x):
        raise ValueError("There are no controls to learn from.")
    names, codes = np.unique(centers, return_inverse=True)
    members = np.arange(len(names))[:, None] == codes
    return names, codes, members / members.sum(axis=1, keepdims=True)


def control_means(controls: np.ndarray, centers: np.ndarray) -> Harmonizer:
    """Move each center so that its controls' mean is that of all controls."""
    names, _, average = _by_center(controls, centers)
    origin = standardization(controls)[0]
    return Harmonizer(names, origin, average @ (controls - origin))


def combat(controls: np.ndarray, centers: np.ndarray) -> Harmonizer:
    """ComBat with parametric priors and no covariates (Johnson, Li and Rabinovic 2007).

    A center with few controls keeps its variance.
    """
    names, codes, average = _by_center(controls, centers)
    origin = standardization(controls)[0]
    x = controls - origin
    shifts, gains = average @ x, np.ones((len(names), x.shape[1]))
    pooled = np.sqrt(((x - shifts[codes]) ** 2).mean(axis=0))
    # Priors are estimated across features, so they need two that vary within centers.
    varies = pooled > 1e-10 * np.abs(controls).max(axis=0)
    if varies.sum() >= 2:
        for code in range(len(names)):
            mean, variance = _shrink(x[codes == code][:, varies] / pooled[varies])
            shifts[code, varies], gains[code, varies] = mean * pooled[varies], variance**-0.5
    return Harmonizer(names, origin, shifts, gains)


def _shrink(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Empirical Bayes mean and variance of each standardized feature at one center."""
    count, seen = len(z), z.mean(axis=0)
    prior_mean, prior_variance = seen.mean(), seen.var(ddof=1)

    def posterior_mean(variance: np.ndarray) -> np.ndarray:
        trust = count * prior_variance / (count * prior_variance + variance)
        return prior_mean + trust * (seen - prior_mean)

    variance = z.var(axis=0, ddof=1) if count >= FEWEST_FOR_VARIANCE else np.zeros(z.shape[1])
    if variance.var() < 1e-12:
        return posterior_mean(np.ones(z.shape[1])), np.ones(z.shape[1])
    shape = 2 + variance.mean() ** 2 / variance.var(ddof=1)
    rate = variance.mean() * (shape - 1)
    variance = variance.clip(1e-12)
    for _ in range(200):
        mean, before = posterior_mean(variance), variance
        variance = (rate + ((z - mean) ** 2).sum(axis=0) / 2) / (count / 2 + shape - 1)
        if np.abs(variance / before - 1).max() < 1e-8:
            break
    return mean, variance


def irma(controls: np.ndarray, centers: np.ndarray) -> Harmonizer:
    """Iterated relevance matrix analysis (Lövdal and Biehl 2024).

    Removes the directions along which GMLVQ tells centers apart, until it no longer can. This
    also serves centers that were not seen. A center with one control does not take part.
    """
    names, codes, _ = _by_center(controls, centers)
    origin, scale = standardization(controls)
    enough = np.bincount(codes)[codes] >= 2
    codes = np.unique(codes[enough], return_inverse=True)[1]
    z, count = ((controls - origin) / scale)[enough], len(set(codes))
    removed, rank = np.empty((z.shape[1], 0)), np.linalg.matrix_rank(z) if count > 1 else 0
    while removed.shape[1] < rank - 1 and _told_apart(z, codes):
        axes = fit_gmlvq(z, codes, scale=np.ones(len(scale))).axes()
        values = (axes**2).sum(axis=0)
        wanted = (values >= _NEARLY_LEADING * values[0]).sum() if count > _FEW_CENTERS else 1
        found = axes[:, : min(wanted, rank - 1 - removed.shape[1])]
        found = found / np.linalg.norm(found, axis=0)
        z, removed = z - z @ found @ found.T, np.hstack([removed, found])
    return Harmonizer(names, origin, removed=removed, scale=scale)


def _told_apart(z: np.ndarray, codes: np.ndarray) -> bool:
    """Whether cross-validated balanced accuracy is over one standard error above chance."""
    sizes = np.bincount(codes)
    folds = deal(codes, min(3, sizes.min()), np.random.default_rng(0))
    chance = 1 / len(sizes)
    error = chance * np.sqrt(chance * (1 - chance) * (1 / sizes).sum())
    shares, accuracy = equal_shares(codes), 0.0
    for fold in range(folds.max() + 1):
        test = folds == fold
        fit = fit_gmlvq(z[~test], codes[~test], steps=20, scale=np.ones(z.shape[1]))
        accuracy += shares[test] @ (fit.rule().support(z[test]).argmax(axis=1) == codes[test])
        if accuracy > chance + error:  # the other folds can only add to it
            return True
    return False


HARMONIZERS: dict[str, Callable[[np.ndarray, np.ndarray], Harmonizer]] = {
    "controls": control_means,
    "combat": combat,
    "irma": irma,
}
