"""GMLVQ as a study's classifier."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from subprofile.methods.gmlvq.fit import GMLVQFit, Scale, fit_gmlvq
from subprofile.methods.moments import equal_shares
from subprofile.methods.rule import LinearRule
from subprofile.study.classifiers.base import Parameters, Rule, TrainingSet
from subprofile.study.settings import TrainingSettings

if TYPE_CHECKING:
    from optuna import Trial

# With many features, the relevance matrix soon starts to fit noise, so training stops early.
TOOLBOX_STEPS, EARLY_STEPS = 60, 10


@dataclass(frozen=True, eq=False)
class PrototypeRule(LinearRule):
    """A linear rule that also has prototypes and relevances to show."""

    model: GMLVQFit

    @classmethod
    def of(cls, model: GMLVQFit) -> Self:
        rule = model.rule()
        return cls(rule.weights, rule.offsets, rule.classes, model)


class GMLVQClassifier:
    name = "gmlvq"
    multiclass = True
    few_components = True

    def __init__(self, settings: TrainingSettings) -> None:
        self.settings, self.published = settings, settings.protocol == "published"

    def defaults(self, few_features: bool) -> Parameters:
        steps = TOOLBOX_STEPS if few_features or self.published else EARLY_STEPS
        return {"steps": self.settings.gmlvq.steps or steps}

    def suggest(self, trial: "Trial", x: np.ndarray) -> Parameters:
        return {"steps": trial.suggest_int("steps", 1, self.settings.tuning.max_steps, log=True)}

    def fit(self, training: TrainingSet, parameters: Parameters) -> Rule:
        options = self.settings.gmlvq
        model = fit_gmlvq(
            training.x,
            training.codes,
            int(parameters["steps"]),
            options.mode,
            options.mu,
            scale=self.scale(training),
            weights=self.weights(training),
            rank=options.rank,
        )
        return PrototypeRule.of(model)

    def scale(self, training: TrainingSet) -> Scale:
        """Z-scoring would give trailing components, which are mostly noise, a full say."""
        return "common" if self.settings.common_scale and training.same_units else training.scale

    def weights(self, training: TrainingSet) -> np.ndarray | None:
        """Each class counts the same, as for the SVM."""
        return None if self.published else equal_shares(training.codes)
