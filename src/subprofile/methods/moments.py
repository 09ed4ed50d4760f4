"""Means and spreads of a training set. Compiled, since NumPy's would cost more than a small fit."""

import numpy as np

from subprofile.methods.compiling import compiled


def moments(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's mean and variance (ddof 1). Both are exact for a constant feature."""
    mean, variance = np.zeros((2, x.shape[1]))
    _moments(np.ascontiguousarray(x, np.float64), mean, variance)
    return mean, variance


@compiled
def _moments(x: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> None:
    samples, features = x.shape
    for p in range(1, samples):
        for n in range(features):
            mean[n] += x[p, n] - x[0, n]
    for n in range(features if samples else 0):
        mean[n] = x[0, n] + mean[n] / samples
    share = 1 / max(samples - 1, 1)
    for p in range(samples):
        for n in range(features):
            variance[n] += share * (x[p, n] - mean[n]) ** 2


def standardization(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's mean and SD (ddof 1). A constant feature z-scores to exactly zero."""
    mean, variance = moments(x)
    variance[variance == 0] = 1.0
    return mean, np.sqrt(variance)


def equal_shares(codes: np.ndarray) -> np.ndarray:
    """Each sample's weight, so that all classes count the same. They add up to 1."""
    sizes = np.bincount(codes)
    return 1 / (len(sizes) * sizes[codes])


def spread(support: np.ndarray, codes: np.ndarray) -> float:
    """The SD of a training set's supports, with classes weighed equally. Each fit has its own."""
    return _spread(np.array(support, np.float64, order="C"), equal_shares(codes)) or 1.0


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
