"""The scaled subprofile model (Moeller and Strother 1991), from inner products alone.

A component is a weighted sum of the reference scans' profiles. So once the Gram matrix of all
profiles is known, a fold can refit the model without touching a voxel.
"""

from dataclasses import dataclass

import numpy as np

# Above this size, and for few components, Lanczos iteration beats a full decomposition.
_LANCZOS_SIZE = 170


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
    if most is not None and size > max(_LANCZOS_SIZE, 5 * most) and total > noise:
        values, vectors = _lanczos(centered, most)
    else:
        values, vectors = np.linalg.eigh(centered)
    order = np.argsort(-values)[: min(size - 1, most or size)]
    order = order[values[order] > noise]
    values, vectors = values[order], vectors[:, order]
    vectors -= vectors.mean(axis=0)
    # The sign rule: the reference scan with the most extreme score is on the positive side.
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(order))])
    mixing = vectors * (signs / np.sqrt(values))
    return Basis(mixing, means @ mixing, values / total)


def _lanczos(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    # Imported here, since prediction uses this module without SciPy.
    from scipy.linalg.blas import dsymv
    from scipy.sparse.linalg import LinearOperator, eigsh

    # Memory is the limit, and a symmetric product reads only half of the matrix.
    product = LinearOperator(matrix.shape, lambda vector: dsymv(1.0, matrix.T, vector), dtype=float)
    return eigsh(product, k=count, which="LA", tol=1e-10, rng=0)
