"""Choosing settings by cross-validation inside a training set."""

from dataclasses import dataclass, replace

import numpy as np

from subprofile.methods.gmlvq.fit import GMLVQFit
from subprofile.methods.moments import spread
from subprofile.study.classifiers.base import Choice, Rule
from subprofile.study.classifiers.gmlvq import PrototypeRule
from subprofile.study.features.base import Features
from subprofile.study.features.maker import FeatureMaker
from subprofile.study.results import TuningTrial
from subprofile.study.splits import Split
from subprofile.study.statistics.metrics import Collector, HeldOut

# Components come from a short ladder: neighbors on a finer scale differ by less than the noise,
# and a repeated trial costs nothing.
COMPONENT_RUNGS = 7


class InnerValidation:
    """Held-out predictions of any choice, from the training set of one split alone."""

    def __init__(self, maker: FeatureMaker, labels: np.ndarray, outer: Split) -> None:
        self.maker, self.labels, self.outer = maker, labels, outer
        settings = maker.settings
        self.splits = outer.inner(maker.data.people, labels, settings.tuning.folds, settings.seed)
        self._merits: dict[Choice, float] = {}
        self._longest: dict[tuple[Choice, int], GMLVQFit] = {}

    def predict(self, choice: Choice) -> HeldOut:
        """With each fold's support in units of its own spread, and covariates removed."""
        people, covariates = self.maker.data.people, self.maker.covariates
        held = np.zeros((len(people), self.labels.max() + 1))
        for split in self.splits:
            features = self.maker.features(choice, split, self.labels)
            support = self._rule(choice, split, features).support(features.x)
            unit = spread(support[split.train], self.labels[split.train])
            held[split.test] = support[split.test] / unit
        if covariates.names:
            rows = self.outer.train
            held -= covariates.fit(held[rows], rows, self.labels).effect(covariates.values)
        collector = Collector(people, self.labels)
        for split in self.splits:
            collector.add(0, split.fold, split.test, held[split.test])
        return collector.finish()

    def merit(self, choice: Choice) -> float:
        if choice not in self._merits:
            self._merits[choice] = self.predict(choice).merit()
        return self._merits[choice]

    def best(self, choices: list[Choice]) -> Choice:
        """Ties go to fewer components, then to fewer steps or a smaller C."""

        def rank(choice: Choice) -> tuple[float, ...]:
            merit = round(self.merit(choice), 9)
            return -merit, choice.components or np.inf, *choice.parameters.values()

        return min(choices, key=rank)

    def _rule(self, choice: Choice, split: Split, features: Features) -> Rule:
        training = features.training(split.train, self.labels)
        # A GMLVQ fit passes through the model of every shorter one.
        key = replace(choice, parameters={}), split.fold
        if key not in self._longest:
            rule = choice.fit(training)
            if isinstance(rule, PrototypeRule):
                self._longest[key] = rule.model
            return rule
        steps = int(choice.parameters["steps"])
        if steps >= len(self._longest[key].costs):  # so that there is no third fit
            most = max(steps, self.maker.settings.tuning.max_steps)
            rule = replace(choice, parameters={"steps": most}).fit(training)
            assert isinstance(rule, PrototypeRule)
            self._longest[key] = rule.model
        return self._longest[key].rule(steps)


@dataclass(frozen=True)
class Tuned:
    choice: Choice
    trials: list[TuningTrial]


def tune(inner: InnerValidation, default: Choice) -> Tuned:
    """Search the classifier's parameters, and the number of components, by Optuna's TPE."""
    import optuna

    settings = inner.maker.settings
    plain = inner.maker.features(default, inner.outer, inner.labels)
    most, x = plain.most_components, plain.x[inner.outer.train]
    ladder = np.unique(np.geomspace(2, max(most, 2), COMPONENT_RUNGS).round())
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(seed=settings.seed)
    search = optuna.create_study(direction="maximize", sampler=sampler)
    optuna.logging.set_verbosity(verbosity)
    tried = []
    for _ in range(settings.tuning.trials):
        trial = search.ask()
        components = int(ladder[trial.suggest_int("rung", 0, len(ladder) - 1)]) if most else None
        parameters = default.classifier.suggest(trial, x)
        tried.append(replace(default, parameters=parameters, components=components))
        search.tell(trial, inner.merit(tried[-1]))
    trials = [TuningTrial(parameters=each.chosen, score=inner.merit(each)) for each in tried]
    return Tuned(inner.best(tried), trials)
