"""The scaled subprofile model (Moeller and Strother 1991), from inner products alone.

A component is a weighted sum of the reference scans' profiles. So once the Gram matrix of all
profiles is known, a fold can refit the model without touching a voxel.
"""

from dataclasses import dataclass

import numpy as np

from subprofile.methods.eigen import leading_eigenpairs


def log_profiles(uptake: np.ndarray) -> np.ndarray:
    """Log uptake minus each scan's own mean, which removes its global level."""
    logs = np.log(uptake, dtype=np.float64)
    logs -= logs.sum(axis=-1, keepdims=True) / max(logs.shape[-1], 1)
    return logs


def imputed_profiles(uptake: np.ndarray, mean_profile: np.ndarray) -> np.ndarray:
    """Log profiles in which a voxel that is not positive takes the group's value."""
    valid = uptake > 0
    if valid.all():
        return log_profiles(uptake)
    residual = np.where(
        valid, np.log(np.where(valid, uptake, 1), dtype=np.float64) - mean_profile, 0
    )
    level = residual.sum(axis=-1, keepdims=True) / valid.sum(axis=-1, keepdims=True)
    return mean_profile + np.where(valid, residual - level, 0)


@dataclass(frozen=True, eq=False)
class Basis:
    """Principal components of a reference group's residual profiles, strongest first."""

    mixing: np.ndarray  # (reference scans, components): component = profiles.T @ mixing
    offsets: np.ndarray  # (components,): the group mean profile's own scores
    shares: np.ndarray  # (components,): fractions of the whole variance

    def scores(self, products: np.ndarray) -> np.ndarray:
        """Scores of scans, from their inner products with the reference scans."""
        return products @ self.mixing - self.offsets

    def count(self, wanted: float | None) -> int:
        """Components for a whole number, for a fraction of the variance, or all for None."""
        if wanted is None:
            return len(self.shares)
        if wanted < 1:
            wanted = int(np.searchsorted(np.cumsum(self.shares), wanted - 1e-12)) + 1
        return min(int(wanted), len(self.shares))


def decompose(gram: np.ndarray, most: int | None = None) -> Basis:
    """Up to `most` components from the Gram matrix of a reference group's log profiles."""
    size = len(gram)
    means = gram.mean(axis=0)
    centered = gram - means
    centered -= (means - means.mean())[:, None]
    total = np.trace(centered)
    # Centering cancels the large mean profile, so rounding is relative to the uncentered size.
    noise = 8 * np.finfo(float).eps * np.trace(gram)
    if total <= noise:
        return Basis(np.empty((size, 0)), np.empty(0), np.empty(0))
    values, vectors = leading_eigenpairs(centered, min(size - 1, most or size))
    values, vectors = values[values > noise], vectors[:, values > noise]
    vectors -= vectors.mean(axis=0)
    # The sign rule: the reference scan with the most extreme score is on the positive side.
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(values))])
    mixing = vectors * (signs / np.sqrt(values))
    return Basis(mixing, means @ mixing, values / total)
