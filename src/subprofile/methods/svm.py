"""The linear soft-margin SVM that MATLAB's `fitcsvm` fits, through libsvm."""

import numpy as np

from subprofile.errors import InputError, Problem
from subprofile.methods.rule import LinearRule

# Unscaled scan scores need about 100,000. Features in the thousands would go on for hours.
MOST_ITERATIONS = 50_000_000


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

    mean = x.mean(axis=0)
    centered = x - mean
    spread = np.sqrt(((centered / units) ** 2).sum() / (len(x) - 1))
    scale = units * (spread or 1.0) if standard else 1.0
    scaled = np.ascontiguousarray(centered / scale, dtype=np.float64)
    classes = np.arange(codes.max() + 1)
    weights, offsets = np.zeros((len(classes), x.shape[1])), np.zeros(len(classes))
    _libsvm.set_verbosity_wrap(0)
    for code in classes[1:] if len(classes) == 2 else classes:
        target = codes == code
        balance = len(x) / (2 * np.bincount(target)) if standard else np.ones(2)
        _, vectors, _, duals, intercept, _, _, unfinished, _ = _libsvm.fit(
            scaled,
            target.astype(np.float64),
            kernel="linear",
            C=c,
            class_weight=balance,
            max_iter=MOST_ITERATIONS,
        )
        if unfinished:
            cause = f"The SVM does not converge with C = {c:g} on features of this size."
            raise InputError(Problem(cause, "Lower svm.C, or use the held_out protocol."))
        # libsvm's positive side is the first class.
        weights[code] = -duals[0] @ vectors / scale
        offsets[code] = -intercept[0] - weights[code] @ mean
    return LinearRule(weights, offsets, classes)
