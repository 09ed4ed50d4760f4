"""The linear soft-margin SVM that MATLAB's `fitcsvm` fits, through libsvm."""

import numpy as np
from sklearn import config_context
from sklearn.svm import SVC

from subprofile.methods.rule import LinearRule


def fit_svm(x: np.ndarray, codes: np.ndarray, c: float, standard: bool) -> LinearRule:
    """Train on class `codes` 0, 1, ...; with more than two, each class against the rest.

    `standard` divides all features by one number, to a total variance of 1, and weighs the
    classes equally. Only weights are kept: support vectors are patients' data.
    """
    mean = x.mean(axis=0)
    centered = x - mean
    scale = np.sqrt((centered**2).sum() / (len(x) - 1)) if standard else 1.0
    scale = scale or 1.0
    classes = np.arange(codes.max() + 1)
    weights, offsets = np.zeros((len(classes), x.shape[1])), np.zeros(len(classes))
    for code in classes[1:] if len(classes) == 2 else classes:
        target = (codes == code).astype(np.int64)
        balance = dict(enumerate(len(x) / (2 * np.bincount(target)))) if standard else None
        with config_context(assume_finite=True, skip_parameter_validation=True):
            svm = SVC(kernel="linear", C=c, class_weight=balance, random_state=0)
            svm.fit(centered / scale, target)
        weights[code] = svm.dual_coef_[0] @ svm.support_vectors_ / scale
        offsets[code] = svm.intercept_[0] - weights[code] @ mean
    return LinearRule(weights, offsets, classes)
