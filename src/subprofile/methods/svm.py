"""The linear soft-margin SVM that MATLAB's `fitcsvm` fits, through libsvm."""

import numpy as np

from subprofile.errors import InputError, Problem
from subprofile.methods.moments import moments
from subprofile.methods.rule import LinearRule

# Unscaled scan scores need about 100,000. Features in the thousands would go on for hours.
MOST_ITERATIONS = 50_000_000
# Up to this many samples, BLAS makes all their inner products, which halves libsvm's time.
_MOST_PRECOMPUTED = 3000


def fit_svm(
    x: np.ndarray, codes: np.ndarray, c: float, standard: bool, units: np.ndarray | float = 1.0
) -> LinearRule:
    """Train on class `codes` 0, 1, ...; with more than two, each class against the rest.

    `standard` divides the features by their `units` and then by one number, to a total variance
    of 1, and weighs the classes equally. Only weights are kept: support vectors are patients' data.
    """
    # What `SVC.fit` calls. Its checks take six times as long as a fit of the study's size, and
    # the tests hold this call to its results. Imported here, so that only workers pay for it.
    from sklearn.svm import _libsvm

    mean, variance = moments(x)
    scale = units * ((variance / units**2).sum() ** 0.5 or 1.0) if standard else 1.0
    scaled = np.subtract(x, mean, order="C")
    scaled *= 1 / scale
    kernel, samples = "linear", scaled
    if len(x) <= _MOST_PRECOMPUTED:
        kernel, samples = "precomputed", scaled @ scaled.T
    classes = np.arange(codes.max() + 1)
    weights, offsets = np.zeros((len(classes), x.shape[1])), np.zeros(len(classes))
    _libsvm.set_verbosity_wrap(0)
    for code in classes[1:] if len(classes) == 2 else classes:
        target = codes == code
        balance = len(x) / (2 * np.bincount(target)) if standard else np.ones(2)
        chosen, _, _, duals, intercept, _, _, unfinished, _ = _libsvm.fit(
            samples,
            target.astype(np.float64),
            kernel=kernel,
            C=c,
            class_weight=balance,
            max_iter=MOST_ITERATIONS,
        )
        if unfinished:
            cause = f"The SVM does not converge with C = {c:g} on features of this size."
            raise InputError(Problem(cause, "Lower svm.C, or use the held_out protocol."))
        # libsvm's positive side is the first class.
        weights[code] = -duals[0] @ scaled[chosen] / scale
        offsets[code] = -intercept[0] - weights[code] @ mean
    return LinearRule(weights, offsets, classes)
