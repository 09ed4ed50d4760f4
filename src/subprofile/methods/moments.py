"""Means and spreads of a training set. Compiled, since NumPy's would cost more than a small fit."""

import numpy as np

from subprofile.methods.compiling import compiled

# A training set's mean, what its features were divided by, and the result.
Scaled = tuple[np.ndarray, np.ndarray, np.ndarray]


def moments(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's mean and variance (ddof 1). Both are exact for a constant feature."""
    return _moments(_plain(x))


def standardization(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's mean and SD (ddof 1). A constant feature z-scores to exactly zero."""
    mean, variance = moments(x)
    variance[variance == 0] = 1.0
    return mean, np.sqrt(variance)


def scaled_each(x: np.ndarray, scale: np.ndarray | None = None) -> Scaled:
    """Centered, and divided by `scale` or else by each feature's SD."""
    mean, sd = standardization(x)
    scale = sd if scale is None else _plain(scale)
    return mean, scale, _scaled(_plain(x), mean, scale)


def scaled_alike(x: np.ndarray, total: float) -> Scaled:
    """Centered, and divided by the one number that makes the variances add up to `total`."""
    return _scaled_alike(_plain(x), float(total))


def equal_shares(codes: np.ndarray) -> np.ndarray:
    """Each sample's weight, so that all classes count the same. They add up to 1."""
    sizes = np.bincount(codes)
    return (1 / len(sizes) / sizes)[codes]


def spread(support: np.ndarray, codes: np.ndarray) -> float:
    """The SD of a training set's supports, with classes weighed equally. Each fit has its own."""
    return _spread(np.array(support, np.float64, order="C"), equal_shares(codes)) or 1.0


def _plain(x: np.ndarray) -> np.ndarray:
    """Numba compiles a function anew for each kind of array."""
    return np.ascontiguousarray(x, np.float64)


@compiled
def _moments(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    samples, features = x.shape
    mean, variance = np.zeros(features), np.zeros(features)
    for p in range(1, samples):
        for n in range(features):
            mean[n] += x[p, n] - x[0, n]
    for n in range(features if samples else 0):
        mean[n] = x[0, n] + mean[n] / samples
    share = 1 / max(samples - 1, 1)
    for p in range(samples):
        for n in range(features):
            variance[n] += share * (x[p, n] - mean[n]) ** 2
    return mean, variance


@compiled
def _scaled(x: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
    z = np.empty(x.shape)
    for p in range(x.shape[0]):
        for n in range(x.shape[1]):
            z[p, n] = (x[p, n] - mean[n]) / scale[n]
    return z


@compiled
def _scaled_alike(x: np.ndarray, total: float) -> Scaled:
    mean, variance = _moments(x)
    found = 0.0
    for each in variance:
        found += each
    scale = np.zeros(len(mean))
    for n in range(len(scale)):
        scale[n] = np.sqrt(found / total) if found > 0 else 1.0
    return mean, scale, _scaled(x, mean, scale)


@compiled
def _spread(support: np.ndarray, shares: np.ndarray) -> float:
    samples, classes = support.shape
    for p in range(samples):
        level = 0.0
        for c in range(classes):
            level += support[p, c] / classes
        for c in range(classes):
            support[p, c] -= level
    total = 0.0
    for c in range(classes):
        mean = 0.0
        for p in range(samples):
            mean += shares[p] * support[p, c]
        for p in range(samples):
            total += shares[p] * (support[p, c] - mean) ** 2
    return np.sqrt(total / classes)
