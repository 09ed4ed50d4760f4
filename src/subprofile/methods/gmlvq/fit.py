"""Generalized matrix learning vector quantization, as in Biehl's toolbox.

Schneider, Biehl and Hammer (2009), Adaptive relevance matrices in learning vector quantization.
Bunte et al. (2012), Limited rank matrix learning, discriminative dimension reduction and
visualization.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.linalg import blas, eigh, lapack

from subprofile.methods.compiling import compiled
from subprofile.methods.gmlvq import waypoint
from subprofile.methods.moments import scaled_alike, scaled_each
from subprofile.methods.rule import LinearRule

MODES = ("full", "null_space", "diagonal", "euclidean")
# What to divide the features by: these numbers, one number for all, or with None each one's SD.
Scale = np.ndarray | Literal["common"] | None


@dataclass(frozen=True, eq=False)
class GMLVQFit:
    """A trained model, and the models of all smaller step counts. Vectors are z-scored."""

    mean: np.ndarray
    scale: np.ndarray
    classes: np.ndarray  # (prototypes,)
    path: np.ndarray  # (steps + 1, prototypes, features): W
    images: np.ndarray  # the same shape: WΛ
    costs: np.ndarray  # (steps + 1,)
    omega: np.ndarray  # (rows, features): no more rows than the rank, or than the data span
    span: np.ndarray | None = None  # (features, rows) of the data, if that is not everything

    @property
    def prototypes(self) -> np.ndarray:
        return self.path[-1]

    @property
    def relevance(self) -> np.ndarray:
        return self.omega.T @ self.omega

    def axes(self) -> np.ndarray:
        """Λ's eigenvectors as columns, strongest first, each scaled by the root of its value.

        There is one for each row of `omega`.
        """
        _, roots, vectors = np.linalg.svd(self.omega, full_matrices=False)
        axes = vectors.T * roots
        return axes * np.where((self.prototypes[-1] - self.prototypes[0]) @ axes < 0, -1, 1)

    def rule(self, steps: int = -1) -> LinearRule:
        """Minus the distances to the prototypes, up to a term that all of them share."""
        weights = 2 * self.images[steps] / self.scale
        offsets = -np.vecdot(self.images[steps], self.path[steps]) - weights @ self.mean
        return LinearRule(weights, offsets, self.classes)


@dataclass(frozen=True, eq=False)
class LGMLVQFit:
    """A trained model with local matrices, whose borders are curved. Vectors are z-scored."""

    mean: np.ndarray
    scale: np.ndarray
    classes: np.ndarray  # (prototypes,)
    prototypes: np.ndarray  # (prototypes, features)
    matrix_of: np.ndarray  # (prototypes,): each one's place in `omegas`
    costs: np.ndarray  # (steps + 1,)
    omegas: np.ndarray  # (matrices, rows, features)
    span: np.ndarray | None = None

    def support(self, x: np.ndarray) -> np.ndarray:
        """Minus the distance to each class's nearest prototype, (samples, classes)."""
        z = (x - self.mean) / self.scale
        distances = np.empty((len(z), len(self.classes)))
        for m, omega in enumerate(self.omegas[self.matrix_of]):
            distances[:, m] = (((z - self.prototypes[m]) @ omega.T) ** 2).sum(axis=1)
        firsts = np.unique(self.classes, return_index=True)[1]
        return -np.minimum.reduceat(distances, firsts, axis=1)


def fit_gmlvq(
    x: np.ndarray,
    codes: np.ndarray,
    steps: int = 60,
    mode: str = "null_space",
    mu: float = 0.0,
    per_class: int | np.ndarray = 1,
    start: np.ndarray | None = None,
    scale: Scale = None,
    seed: int = 0,
    *,
    weights: np.ndarray | None = None,
    rank: int | None = None,
) -> GMLVQFit:
    """Train on `x` (samples x features) with class `codes` 0, 1, ..., each of them present.

    `start` gives z-scored prototypes in place of the class means.
    `weights` are positive, and weigh each sample's part in the cost. `rank` limits Ω's rows.
    """
    if rank is not None and (mu > 0 or mode not in ("full", "null_space")):
        raise ValueError("A limited rank needs mu = 0, and the mode null_space or full.")
    task = _Task.of(x, codes, mode == "null_space", per_class, start, scale, seed, weights)
    omega, penalty = task.first_omega(rank), float(mu) if mu > 0 else None
    path, images, costs, omega, *_ = waypoint.descend(
        task.z, task.own, task.start, omega, None, task.weights, steps, MODES.index(mode), penalty
    )
    path, images, omega = map(task.in_features, (path, images, omega))
    return GMLVQFit(task.mean, task.scale, task.classes, path, images, costs, omega, task.span)


def fit_lgmlvq(
    x: np.ndarray,
    codes: np.ndarray,
    steps: int = 60,
    *,
    by_class: bool = False,
    per_class: int | np.ndarray = 1,
    start: np.ndarray | None = None,
    scale: Scale = None,
    seed: int = 0,
    weights: np.ndarray | None = None,
    rank: int | None = None,
) -> LGMLVQFit:
    """As `fit_gmlvq`, with a matrix for each prototype, or with `by_class` for each class."""
    task = _Task.of(x, codes, True, per_class, start, scale, seed, weights)
    matrix_of = task.classes if by_class else np.arange(len(task.classes))
    omega, count = task.first_omega(rank), matrix_of[-1] + 1
    stacked, blocks = np.tile(omega, (count, 1)), _blocks(matrix_of, len(omega))
    path, _, costs, stacked, *_ = waypoint.descend(
        task.z, task.own, task.start, stacked, blocks, task.weights, steps, waypoint.FULL, None
    )
    prototypes = task.in_features(path[-1])
    omegas = task.in_features(stacked.reshape(count, *omega.shape))
    return LGMLVQFit(
        task.mean, task.scale, task.classes, prototypes, matrix_of, costs, omegas, task.span
    )


def local_cost_and_gradient(
    z: np.ndarray, codes: np.ndarray, prototypes: np.ndarray, omegas: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The cost summed over samples, and its gradients for prototypes and matrices, as in training.

    Class c has `prototypes[c]` and `omegas[c]`.
    """
    count, rank, size = omegas.shape
    own = (np.arange(count)[:, None] == codes).astype(np.float64)
    z, prototypes = np.ascontiguousarray(z), np.ascontiguousarray(prototypes)
    stacked, blocks = omegas.reshape(-1, size).copy(), _blocks(np.arange(count), rank)
    _, _, costs, _, on_prototypes, on_omegas = waypoint.descend(
        z, own, prototypes, stacked, blocks, np.ones(len(z)), 1, waypoint.FULL, None
    )
    on_omegas = on_omegas[: count * rank, :size].reshape(omegas.shape)
    return len(z) * costs[0], 4 * on_prototypes[:count, :size], 4 * on_omegas


class _Task(NamedTuple):
    """Samples and starting prototypes in the coordinates that training works in."""

    mean: np.ndarray
    scale: np.ndarray
    classes: np.ndarray
    own: np.ndarray  # (prototypes, samples): 1 where the two have one class
    weights: np.ndarray
    z: np.ndarray
    start: np.ndarray
    span: np.ndarray | None  # (features, coordinates); None if they are the same

    @classmethod
    def of(
        cls,
        x: np.ndarray,
        codes: np.ndarray,
        null_space: bool,
        per_class: int | np.ndarray,
        start: np.ndarray | None,
        scale: Scale,
        seed: int,
        weights: np.ndarray | None,
    ) -> "_Task":
        if isinstance(scale, str):
            mean, scale, z = scaled_alike(x, x.shape[1])
        else:
            mean, scale, z = scaled_each(x, scale)
        classes = np.arange(codes.max() + 1).repeat(per_class)
        if weights is None:
            weights = np.ones(len(z))
        elif weights.shape != codes.shape or not weights.min() > 0:
            raise ValueError("weights must hold one positive number for each sample.")
        weights = np.array(weights, np.float64)
        own, means = _class_means(z, np.array(codes, np.intp), classes, weights)
        if start is None:
            start = means
            if len(classes) > classes[-1] + 1:
                start += _nudges(z, own, means, classes, seed)
        # Training never leaves the span of the data and the start, so the null-space correction
        # amounts to working in that span's coordinates.
        span = _span(z, start) if null_space else None
        if span is not None:
            z, start = z @ span, start @ span
        return cls(mean, scale, classes, own, weights, z, start, span)

    def first_omega(self, rank: int | None) -> np.ndarray:
        """All directions alike, or `rank` of them: those that part the prototypes, then the widest.

        With enough rank, a limited model thus starts from the same decisions as a full one.
        """
        size = self.z.shape[1]
        if rank is None or rank >= size:
            omega = np.zeros((size, size))
            omega.flat[:: size + 1] = len(self.mean) ** -0.5
            return omega
        apart = self.start - self.start.mean(axis=0)
        within = self.z.T @ self.z
        scatter = apart.T @ apart * 1e4 + within / len(self.z)
        vectors = eigh(scatter, subset_by_index=(size - rank, size - 1), check_finite=False)[1]
        return np.ascontiguousarray(vectors.T[::-1]) * rank**-0.5

    def in_features(self, vectors: np.ndarray) -> np.ndarray:
        if self.span is None:
            return vectors
        rows = vectors.reshape(-1, vectors.shape[-1])  # one product, and not one for each step
        return (rows @ self.span.T).reshape(*vectors.shape[:-1], -1)


def _blocks(matrix_of: np.ndarray, rank: int) -> np.ndarray:
    return np.column_stack([matrix_of * rank, (matrix_of + 1) * rank])


@compiled
def _class_means(
    z: np.ndarray, codes: np.ndarray, classes: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Which samples are of each prototype's class, and their mean. `weights` get a mean of 1."""
    samples, size = z.shape
    own, means = np.zeros((len(classes), samples)), np.zeros((len(classes), size))
    total = 0.0
    for p in range(samples):
        total += weights[p]
    for p in range(samples):
        weights[p] *= samples / total
    for m in range(len(classes)):
        total = 0.0
        for p in range(samples):
            if codes[p] == classes[m]:
                own[m, p] = 1.0
                total += weights[p]
                for n in range(size):
                    means[m, n] += weights[p] * z[p, n]
        for n in range(size):
            means[m, n] /= total
    return own, means


def _nudges(
    z: np.ndarray, own: np.ndarray, means: np.ndarray, classes: np.ndarray, seed: int
) -> np.ndarray:
    """Prototypes that share a class are parted by a step toward some of its members."""
    draws = own * np.random.default_rng(seed).exponential(size=own.shape)
    toward = draws / draws.sum(axis=1, keepdims=True) @ z - means
    return 0.1 * (np.bincount(classes)[classes, None] > 1) * toward


def _span(z: np.ndarray, start: np.ndarray) -> np.ndarray | None:
    """An orthonormal basis (features x rank) of the rows, or None if there is nothing to remove."""
    rows = np.concatenate([z, start])
    wide = len(z) <= z.shape[1]
    products = rows @ rows.T if wide else rows.T @ rows
    factor, pivots, rank, _ = lapack.dpstrf(products.T, tol=1e-12 * products.max(), lower=1)
    if rank in (0, z.shape[1]):
        return None
    if wide:  # the chosen rows are the factor times the basis
        return blas.dtrsm(1.0, factor[:rank, :rank], rows[pivots[:rank] - 1].T, 1, 1, 1)
    reflectors, scales, *_ = lapack.dgeqrf(np.tril(factor[:, :rank]))
    return lapack.dorgqr(reflectors, scales)[0][np.argsort(pivots)]
