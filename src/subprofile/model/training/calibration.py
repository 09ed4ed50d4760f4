"""From a classifier's supports to probabilities, learned on people whom it had not seen."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from subprofile.methods.moments import equal_shares, spread
from subprofile.methods.rule import LinearRule

# Prior SDs, for supports of unit spread: of their common slope, and of departures from it.
_SLOPE_SD, _DEPARTURE_SD = 5.0, 0.5
_BINS = 10


def comparable(rule: LinearRule, x: np.ndarray, codes: np.ndarray) -> LinearRule:
    """The rule with supports of zero mean and unit spread on its training set, classes equal.

    Each fit has a scale of its own, so one calibration can serve them all only after this.
    """
    weights = rule.weights - rule.weights.mean(axis=0)
    support = x @ weights.T
    unit = spread(support, codes)
    return LinearRule(weights / unit, -equal_shares(codes) @ support / unit, rule.classes)


@dataclass(frozen=True, eq=False)
class Calibrator:
    """Logits are `support @ slopes + offsets`, so a calibrated rule is still linear."""

    slopes: np.ndarray
    offsets: np.ndarray

    def logits(self, support: np.ndarray) -> np.ndarray:
        return support @ self.slopes + self.offsets

    def applied(self, rule: LinearRule) -> LinearRule:
        return LinearRule(self.slopes.T @ rule.weights, self.logits(rule.offsets), rule.classes)


def calibrate(support: np.ndarray, codes: np.ndarray) -> Calibrator:
    """A multinomial logistic regression in which all classes are equally likely beforehand."""
    classes = support.shape[1]
    counts = len(codes) * equal_shares(codes)[:, None]
    target = np.eye(classes)[codes]
    # With two classes, a departure would be a second common slope.
    free = float(classes > 2)

    def unpack(values: np.ndarray) -> Calibrator:
        departures = values[1 + classes :].reshape(classes, classes)
        return Calibrator(values[0] * np.eye(classes) + free * departures, values[1 : 1 + classes])

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(unpack(values).logits(support), axis=1)
        errors = counts * (np.exp(logs) - target)
        slopes = support.T @ errors
        gradient = np.r_[np.trace(slopes), errors.sum(axis=0), free * slopes.ravel()]
        value = -(counts * target * logs).sum() + precision @ values**2 / 2
        return value, gradient + precision * values

    precision = np.r_[_SLOPE_SD**-2, np.zeros(classes), np.full(classes**2, _DEPARTURE_SD**-2)]
    # Without a signal, cross-validation ranks worse than chance. That must not turn a rule around.
    bounds = [(0, None), *[(None, None)] * (len(precision) - 1)]
    start = np.zeros(len(precision))
    return unpack(minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x)


def calibration_error(
    probabilities: np.ndarray, truth: np.ndarray, *, equal_classes: bool = False
) -> float:
    """The expected gap between the top probability and how often it is right, over ten bins."""
    share = equal_shares(truth) if equal_classes else 1 / len(truth)
    top, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == truth
    bins = np.minimum(top * _BINS, _BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, share * (right - top))).sum())
