"""Any scikit-learn classifier as a study's classifier."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from subprofile.errors import InputError, Problem
from subprofile.study.baselines import BASELINES
from subprofile.study.classifiers import CLASSIFIERS
from subprofile.study.classifiers.base import Classifier, Parameters, TrainingSet

if TYPE_CHECKING:
    from optuna import Trial


class EstimatorRule:
    def __init__(self, fitted: Any) -> None:
        self.fitted = fitted

    def support(self, x: np.ndarray) -> np.ndarray:
        known = ~np.isnan(x[:, 0])  # scikit-learn refuses the scans that have no features
        support = np.full((len(x), len(self.fitted.classes_)), np.nan)
        support[known] = self._support(x[known])
        return support

    def _support(self, x: np.ndarray) -> np.ndarray:
        fitted = self.fitted
        if hasattr(fitted, "decision_function"):
            decision = fitted.decision_function(x)
            return np.outer(decision, [0, 1]) if decision.ndim == 1 else decision
        if hasattr(fitted, "predict_proba"):
            return fitted.predict_proba(x)
        return np.eye(len(fitted.classes_))[fitted.predict(x)]


class EstimatorClassifier:
    """It is cloned for every fit, and not tuned. A `random_state` of None gets the study's seed."""

    few_components = False

    def __init__(self, name: str, estimator: Any, seed: int) -> None:
        from sklearn.base import clone
        from sklearn.utils import get_tags

        self.name, self.estimator = name, clone(estimator)
        tags = get_tags(estimator).classifier_tags
        self.multiclass = bool(tags and tags.multi_class)
        for key, value in estimator.get_params().items():
            if key.endswith("random_state") and value is None:
                self.estimator.set_params(**{key: seed})

    def defaults(self, few_features: bool) -> Parameters:
        return {}

    def suggest(self, trial: "Trial", x: np.ndarray) -> Parameters:
        return {}

    def fit(self, training: TrainingSet, parameters: Parameters) -> EstimatorRule:
        from sklearn.base import clone

        return EstimatorRule(clone(self.estimator).fit(training.x, training.codes))


def own_classifiers(estimators: Mapping[str, Any], seed: int) -> list[Classifier]:
    """From scikit-learn classifiers by name. Raises `InputError` for any that cannot run."""
    problems = []
    for name, estimator in estimators.items():
        from sklearn.base import BaseEstimator, is_classifier

        if not isinstance(name, str) or not re.fullmatch(r"\w[\w -]{0,39}", name):
            cause = f"{name!r} cannot name a classifier"
            problems.append(Problem(cause, "Use up to 40 letters, digits, spaces, _ and -."))
        elif name in (*CLASSIFIERS, *BASELINES) or name.startswith("own_"):
            problems.append(Problem(f"{name} is one of the study's own names", "Choose another."))
        elif not (isinstance(estimator, BaseEstimator) and is_classifier(estimator)):
            fix = "Give an instance, such as LogisticRegression(), or a pipeline that ends in one."
            problems.append(Problem(f"{name} is not a scikit-learn classifier", fix))
    if problems:
        raise InputError(*problems)
    return [EstimatorClassifier(name, estimator, seed) for name, estimator in estimators.items()]
