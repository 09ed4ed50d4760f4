"""The form that every trained classifier here takes.

GMLVQ's distances share their quadratic term, so it too decides by comparing linear functions.
One form lets prediction, brain maps and the portable model serve all classifiers alike.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class LinearRule:
    """Linear units, each speaking for one class; the strongest unit wins."""

    weights: np.ndarray  # (units, features)
    offsets: np.ndarray  # (units,)
    classes: np.ndarray  # (units,) class codes 0, 1, ..., in ascending order

    def support(self, x: np.ndarray) -> np.ndarray:
        """Evidence for each class, (samples, classes). Only differences within a row matter."""
        units, count = x @ self.weights.T + self.offsets, self.classes[-1] + 1
        if len(self.classes) == count:
            return units
        return np.maximum.reduceat(units, np.searchsorted(self.classes, range(count)), axis=1)


def margin(support: np.ndarray, code: int) -> np.ndarray:
    """How far class `code` is ahead of its best rival."""
    return support[..., code] - np.delete(support, code, axis=-1).max(axis=-1)


def score(support: np.ndarray) -> np.ndarray:
    """The score that ROC curves rank by: the best other class against the first."""
    return support[..., 1:].max(axis=-1) - support[..., 0]
