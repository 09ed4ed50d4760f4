"""The linear soft-margin SVM that MATLAB's `fitcsvm` fits."""

import math

import numpy as np

from subprofile.errors import InputError, Problem
from subprofile.methods.interior_point import Plane, separating_plane
from subprofile.methods.moments import scaled_alike, scaled_each
from subprofile.methods.rule import LinearRule

# libsvm's time grows with the square of the samples, and the interior point's with that of the
# features. From this many samples, and this many for each feature, the second is quicker.
_MANY_SAMPLES, _MANY_A_FEATURE = 400, 6


def fit_svm(
    x: np.ndarray, codes: np.ndarray, c: float, standard: bool, units: np.ndarray | None = None
) -> LinearRule:
    """Train on class `codes` 0, 1, ...; with more than two, each class against the rest.

    `standard` divides the features by any `units` and then by one number, to a total variance
    of 1, and weighs the classes equally. Only weights are kept: support vectors are patients' data.
    """
    if not standard:
        mean, scale, scaled = scaled_each(x, np.ones(x.shape[1]))
    elif units is None:
        mean, scale, scaled = scaled_alike(x, 1)
    else:
        mean, scale, scaled = scaled_alike(x / units, 1)
        mean, scale = mean * units, scale * units
    sizes = np.bincount(codes).tolist()
    weights, offsets = np.zeros((len(sizes), x.shape[1])), np.zeros(len(sizes))
    for code in range(1 if len(sizes) == 2 else 0, len(sizes)):
        positive, sides = codes == code, (len(x) - sizes[code], sizes[code])
        costs = np.array([c * len(x) / (2 * side) if standard else c for side in sides], float)
        if (plane := _plane(scaled, positive, costs)) is None:
            cause = f"The SVM does not converge with C = {c:g} on features of this size."
            raise InputError(Problem(cause, "Lower svm.C, or use the held_out protocol."))
        weights[code], offsets[code] = plane
    weights /= scale
    return LinearRule(weights, offsets - weights @ mean, np.arange(len(sizes)))


def _plane(x: np.ndarray, positive: np.ndarray, costs: np.ndarray) -> Plane | None:
    """`costs` are those of a negative and of a positive sample."""
    few = len(x) < max(_MANY_SAMPLES, _MANY_A_FEATURE * x.shape[1])
    if few and (plane := _by_libsvm(x, positive, costs)):
        return plane
    return separating_plane(x, positive, np.where(positive, costs[1], costs[0]))


def _by_libsvm(x: np.ndarray, positive: np.ndarray, costs: np.ndarray) -> Plane | None:
    """None where C is large for the features' scale, since its small steps then take very long."""
    # What `SVC.fit` calls. Its checks take six times as long as a fit of the study's size, and
    # the tests hold this call to its results. Imported here, so that only training pays for it.
    from sklearn.svm import _libsvm

    _libsvm.set_verbosity_wrap(0)
    chosen, _, _, duals, intercept, _, _, unfinished, _ = _libsvm.fit(
        x @ x.T,  # BLAS makes these in a fraction of libsvm's time
        positive.astype(np.float64),
        kernel="precomputed",
        class_weight=costs,
        # About as long as the interior-point method would take.
        max_iter=1000 + len(x) + min(x.shape) ** 2 // 2,
    )
    if unfinished or not math.isfinite(intercept[0]):
        return None
    return -duals[0] @ x[chosen], -intercept[0]  # libsvm's positive side is the first class
