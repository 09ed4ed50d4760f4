"""The one loop that trains on a split and predicts its test set."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from subprofile.methods import shift
from subprofile.methods.harmonize import HARMONIZERS
from subprofile.methods.moments import spread
from subprofile.methods.remembering import remembered
from subprofile.methods.shift import ClassSupports
from subprofile.study.baselines import baselines
from subprofile.study.classifiers import CLASSIFIERS
from subprofile.study.classifiers.base import Choice, Classifier, Rule, TrainingSet
from subprofile.study.features.base import Features
from subprofile.study.features.maker import FeatureMaker
from subprofile.study.results import TuningTrial, Variant
from subprofile.study.settings import Experiment
from subprofile.study.splits import Split, splits, whole
from subprofile.study.statistics.metrics import Collector, HeldOut, by_person, first_scans
from subprofile.study.tuning import InnerValidation, tune

# A tested center needs this many, so that one is left to calibrate when another is tested.
FEWEST_CONTROLS = 2
_UNJUDGED = "harmonization is skipped: no center has all classes in one fold."

# For the training set's held-out scores, which covariates and adapting are fitted to.
_INNER_FOLDS = 3
UNLABELED = "unlabeled"


def unlabeled_shift(local: np.ndarray, home: ClassSupports) -> np.ndarray:
    return shift.estimate_shift(local, np.full(len(local), shift.UNLABELED), home).offset


class Trained(NamedTuple):
    """One classifier, trained on one split."""

    split: Split
    choice: Choice
    features: Features
    x: np.ndarray  # the features after any harmonization
    rule: Rule
    support: np.ndarray  # (scans, classes), without the covariates' effect
    held: np.ndarray  # the same, but from inner folds for the training set, where there were any
    unit: float  # the spread of the training set's support
    trials: list[TuningTrial]


@dataclass
class Evaluation:
    held_out: dict[Variant, HeldOut] = field(default_factory=dict)
    models: dict[Variant, list[Trained]] = field(default_factory=dict)  # of the first repeat
    notes: list[str] = field(default_factory=list)


class Evaluator:
    """Runs one experiment, with the classifiers of the settings and the user's `own`."""

    def __init__(
        self, maker: FeatureMaker, experiment: Experiment, own: Sequence[Classifier] = ()
    ) -> None:
        self.maker, self.experiment = maker, experiment
        self.people, self.settings = maker.data.people, maker.settings
        self.labels = self.people.labels(experiment)
        self.feature_sets = list(maker.sources)
        every = [*(CLASSIFIERS[name](self.settings) for name in self.settings.classifiers), *own]
        self.classifiers = [c for c in every if c.multiclass or len(experiment.classes) == 2]
        self.centers = np.unique(self.people.center[self.labels >= 0]).tolist()
        self.present = np.isin(self.people.center, self.centers)
        self.controls = self.present & self.people.is_control
        options = self.settings.harmonization
        self.harmonizers = (
            list(dict.fromkeys(options.methods)) if experiment.family in options.families else []
        )
        self.adapts = UNLABELED in self.harmonizers and experiment.family == "transfer"
        self._harmonized = remembered(self._harmonize, 8)
        self._inner_support = remembered(self._fit_inner, 512)

    def train(self, split: Split, harmonization: str = "none") -> Iterator[tuple[Variant, Trained]]:
        """Every feature set and classifier on one split; unharmonized, also tuned if asked."""
        inner = None
        if harmonization == "none" and self.experiment.family in self.settings.tuning.families:
            inner = InnerValidation(self.maker, self.labels, split)
        parts: Sequence[Split] = ()
        if self.maker.covariates.names or (harmonization == "none" and self.adapts):
            seed = self.settings.seed
            parts = split.shared or split.inner(self.people, self.labels, _INNER_FOLDS, seed)
        for name in self.feature_sets:
            for classifier in self.classifiers:
                choice = self.maker.default(name, classifier)
                variant = Variant(name, classifier.name, False, harmonization)
                model = self._adjusted(split, parts, choice, harmonization)
                yield variant, model
                if harmonization == "none" and self.adapts:
                    yield variant._replace(harmonization=UNLABELED), self._adapted(model)
                if inner and choice.parameters:
                    tuned = tune(inner, choice)
                    model = self._adjusted(split, parts, tuned.choice, harmonization)
                    yield variant._replace(tuned=True), model._replace(trials=tuned.trials)

    def _fit(self, split: Split, choice: Choice, harmonization: str) -> Trained:
        features = self.maker.features(choice, split, self.labels)
        x, scale = features.x, None
        if harmonization != "none":
            x, scale = self._harmonized(x, split.test, harmonization)
        codes = self.labels[split.train]
        rule = choice.fit(
            TrainingSet(x.take(split.train, axis=0), codes, features.same_units, scale)
        )
        support = rule.support(x)
        unit = spread(support.take(split.train, axis=0), codes)
        return Trained(split, choice, features, x, rule, support, support, unit, [])

    def _fit_inner(
        self, train: np.ndarray, hidden: np.ndarray, choice: Choice, harmonization: str
    ) -> np.ndarray:
        """Supports in units of their spread, from a model that saw none of the `hidden` scans."""
        model = self._fit(Split(train, np.flatnonzero(hidden), hidden), choice, harmonization)
        return model.support / model.unit

    def _adjusted(
        self, split: Split, parts: Sequence[Split], choice: Choice, harmonization: str
    ) -> Trained:
        """A model without the covariates' effect, as it shows in the inner folds `parts`."""
        model = self._fit(split, choice, harmonization)
        if len(self.experiment.train_centers) == 1:
            harmonization = "none"  # the inner folds have no other center
        support, held = model.support, model.support.copy()
        for part in parts:
            inner = self._inner_support(part.train, part.hidden, choice, harmonization)
            np.multiply(inner, model.unit, out=held, where=(part.hidden > split.hidden)[:, None])
        if (covariates := self.maker.covariates).names:
            adjustment = covariates.fit(held[split.train], split.train, self.labels)
            effect = adjustment.effect(covariates.values)
            support, held = support - effect, held - effect
        return model._replace(support=support, held=held)

    def class_supports(self, model: Trained) -> ClassSupports:
        rows = first_scans(self.people, model.split.train)
        control = self.labels[rows][self.people.is_control[rows]]
        return ClassSupports.of(
            model.held[rows], self.labels[rows], control[0] if len(control) else None
        )

    def _adapted(self, model: Trained) -> Trained:
        """Shifted to each test center by the tested scans themselves, without their labels."""
        home, support = self.class_supports(model), model.support.copy()
        tested = first_scans(self.people, model.split.test)
        for center in self.experiment.test:
            local = model.support[tested[self.people.center[tested] == center]]
            if len(local):
                support[self.people.center == center] -= unlabeled_shift(local, home)
        return model._replace(support=support)

    def _harmonize(
        self, x: np.ndarray, tested: np.ndarray, method: str
    ) -> tuple[np.ndarray, np.ndarray | None]:
        controls = self.controls.copy()
        controls[tested] = False
        if not controls.any():
            return x, None
        rows = np.flatnonzero(controls)  # a person counts once, however many scans they have
        centers = self.people.center[first_scans(self.people, rows)]
        alike = self.maker.covariates.at_one_age(x[rows], rows)
        harmonizer = HARMONIZERS[method](by_person(self.people, rows, alike), centers)
        # An inner fold can hide all of a center's controls, which then stays as it is.
        served = self.present & harmonizer.serves(self.people.center)
        x = x.copy()
        x[served] = harmonizer.transform(x[served], self.people.center[served])
        return x, harmonizer.scale

    def _obstacle(self, method: str) -> str:
        """Why a harmonizer cannot be used here, or an empty string."""
        sizes = {
            c: self.people.head_count(self.controls & (self.people.center == c))
            for c in self.centers
        }
        tested = self.experiment.test_centers
        needs = {center: FEWEST_CONTROLS if center in tested else 1 for center in self.centers}
        lacking = [center for center in self.centers if sizes[center] < needs[center]]
        # IRMA learns from any two centers, and applies to all.
        served = method == "irma" and sum(size >= FEWEST_CONTROLS for size in sizes.values()) >= 2
        if not lacking or served:
            return ""
        return f"{method} is skipped: {lacking[0]} has too few controls ({sizes[lacking[0]]})."

    def run(self, *, with_baselines: bool = True) -> Evaluation:
        evaluation, methods = Evaluation(), ["none"]
        for wanted in (name for name in self.harmonizers if name in HARMONIZERS):
            if obstacle := self._obstacle(wanted):
                evaluation.notes.append(obstacle)
            else:
                methods.append(wanted)
        simple = baselines(self.maker, self.experiment) if with_baselines else {}
        collectors: dict[Variant, Collector] = defaultdict(
            lambda: Collector(self.people, self.labels)
        )
        for method in methods:
            cross_fit = method != "none"
            for split in splits(
                self.people, self.experiment, self.labels, self.settings, cross_fit=cross_fit
            ):
                for variant, trained in self.train(split, method):
                    support = trained.support[split.test]
                    if self.experiment.family != "transfer":
                        support = support / trained.unit  # so that folds can be pooled
                    collectors[variant].add(split.repeat, split.fold, split.test, support)
                    if split.repeat == 0:
                        evaluation.models.setdefault(variant, []).append(trained)
                for names, baseline in list(() if cross_fit else simple.items()):
                    if (guess := baseline(self.labels, split)) is None:
                        del simple[names]
                        collectors.pop(Variant(*names), None)
                    else:
                        collectors[Variant(*names)].add(split.repeat, split.fold, split.test, guess)
        for variant, collector in collectors.items():
            held = collector.finish()
            if self.experiment.family == "pooled" and variant.harmonization != "none":
                # The error in a center's control mean marks all its scans. Where case mix differs,
                # a classifier would score by that mark, so these are judged within centers.
                held = held.within(self.people.center[held.rows])
            if held.weights.any():
                evaluation.held_out[variant] = held
            else:
                del evaluation.models[variant]
        if len(evaluation.held_out) < len(collectors):
            evaluation.notes.append(_UNJUDGED)
        return evaluation

    def display_models(self, evaluation: Evaluation) -> dict[Variant, Trained]:
        """One model of each result to look at. After cross-validation, one fitted to everyone."""
        if self.experiment.family == "transfer":
            return {variant: models[0] for variant, models in evaluation.models.items()}
        everyone = whole(np.flatnonzero(self.labels >= 0), self.people)
        methods = dict.fromkeys(variant.harmonization for variant in evaluation.models)
        return dict(pair for method in methods for pair in self.train(everyone, method))
