"""The linear SVM as a study's classifier."""

from typing import TYPE_CHECKING

import numpy as np

from subprofile.methods.moments import moments
from subprofile.methods.rule import LinearRule
from subprofile.methods.svm import fit_svm
from subprofile.study.classifiers.base import Parameters, TrainingSet
from subprofile.study.settings import TrainingSettings

if TYPE_CHECKING:
    from optuna import Trial

# For features with a total variance of 1. Finer steps would differ by less than the noise.
C_LADDER = np.logspace(-2, 2, 9)
# Principal components' SDs differ by less than this factor. Beyond it, columns differ in units.
MIXED_UNITS = 10


class SVMClassifier:
    name = "svm"
    multiclass = False
    few_components = False

    def __init__(self, settings: TrainingSettings) -> None:
        self.standard = settings.protocol == "held_out"
        self.cost = settings.svm.C

    def defaults(self, few_features: bool) -> Parameters:
        return {"C": self.cost}

    def suggest(self, trial: "Trial", x: np.ndarray) -> Parameters:
        variance = 1.0 if self.standard else x.var(axis=0).sum() or 1.0
        cost = C_LADDER[trial.suggest_int("C", 0, len(C_LADDER) - 1)] / variance
        return {"C": float(f"{cost:.3g}")}

    def fit(self, training: TrainingSet, parameters: Parameters) -> LinearRule:
        units = None if training.same_units else _units(training.x)
        return fit_svm(training.x, training.codes, parameters["C"], self.standard, units)


def _units(x: np.ndarray) -> np.ndarray | None:
    """A table's columns are z-scored if one would otherwise drown the rest, and else left alone."""
    sds = np.sqrt(moments(x)[1])
    varying = sds[sds > 0]
    if len(varying) and varying.max() > MIXED_UNITS * varying.min():
        return np.where(sds > 0, sds, 1.0)
    return None
