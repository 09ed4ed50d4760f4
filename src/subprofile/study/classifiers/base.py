"""What a study asks of a classifier."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

if TYPE_CHECKING:
    from optuna import Trial

# By name, such as `steps` or `C`. Between equally good values, tuning takes the smaller.
Parameters = dict[str, float]


@dataclass(frozen=True, eq=False)
class TrainingSet:
    x: np.ndarray  # (scans, features)
    codes: np.ndarray  # (scans,): 0, 1, ..., each of them present
    same_units: bool = True  # False for a table, whose columns may be anything
    scale: np.ndarray | None = None  # a scaling of the features that a harmonizer relies on


class Rule(Protocol):
    """A trained classifier. Maps and the portable model take only a `LinearRule`."""

    def support(self, x: np.ndarray) -> np.ndarray:
        """Evidence for each class, (scans, classes). Only differences within a row matter.

        A row of `x` that is NaN gives NaN.
        """


class Classifier(Protocol):
    name: str
    multiclass: bool
    few_components: bool  # whether it overfits trailing components

    def defaults(self, few_features: bool) -> Parameters:
        """Empty if there is nothing to tune."""

    def suggest(self, trial: "Trial", x: np.ndarray) -> Parameters:
        """The search space: parameters to try on a training set like `x`."""

    def fit(self, training: TrainingSet, parameters: Parameters) -> Rule: ...


@dataclass(frozen=True)
class Choice:
    """A feature set, and a classifier with its parameters."""

    features: str
    classifier: Classifier
    parameters: Parameters
    components: int | None = None  # None is the feature source's own rule

    def __hash__(self) -> int:
        return hash((self.features, self.components, *self.parameters.values()))

    @property
    def chosen(self) -> Parameters:
        return self.parameters | ({"components": self.components} if self.components else {})

    def fit(self, training: TrainingSet) -> Rule:
        return self.classifier.fit(training, self.parameters)
