"""What is kept of a family's experiments, and its one form on disk. All of it is aggregate."""

from typing import Any, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from subprofile.study.migrations import FORMAT, upgrade
from subprofile.study.settings import Experiment, TrainingSettings
from subprofile.study.statistics.estimate import Estimate


class Variant(NamedTuple):
    """Which of an experiment's results."""

    features: str
    classifier: str
    tuned: bool = False
    harmonization: str = "none"

    def label(self, experiment: str) -> str:
        """Such as `E23 combined gmlvq tuned`."""
        words = [experiment, self.features, self.classifier]
        if self.tuned:
            words.append("tuned")
        if self.harmonization != "none":
            words.append(self.harmonization)
        return " ".join(words)


# The columns that tell results apart.
IDENTITY = ["experiment", *Variant._fields]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True)

    def row(self) -> dict[str, Any]:
        """As a line of a table, with each interval's bounds beside its value."""
        row: dict[str, Any] = {}
        for name, value in self:
            if isinstance(value, Estimate):
                row |= value.columns(name)
            elif isinstance(value, Variant):
                row |= value._asdict()
            elif isinstance(value, dict):
                row |= value
            else:
                row[name] = value
        return row


class Prototypes(Stored):
    """What GMLVQ learned, in z-scored features."""

    prototypes: list[list[float]]
    relevances: list[float]
    eigenvalues: list[float]
    prototype_places: list[list[float]]  # along the two leading directions
    cost_curve: list[float]


class TuningTrial(Stored):
    parameters: dict[str, int | float]
    score: float


class CenterResult(Stored):
    """A pooled result at one center, or within all (center None). Small groups get no figure."""

    center: str | None
    n: int
    sensitivity: float | None = None
    specificity: float | None = None
    auc: Estimate | None = None


class CurvePoint(Stored):
    """Balanced accuracy with this many local scans: the mean and two percentiles over draws."""

    controls: int
    balanced_accuracy: float
    p10: float
    p90: float


class PairVerdict(Stored):
    """Whether disease tells two classes apart. `study.verdicts.confounding` decides."""

    classes: tuple[str, str]
    word: str  # yes, confounded or not_shown
    auc: Estimate
    fair: Estimate | None  # among comparable people; None if there are hardly any
    confounders: list[str]  # what else the two differ in
    reason: str


class Subgroup(Stored):
    group: str  # an age band or a sex
    n: int
    sensitivity: Estimate | None
    specificity: Estimate | None


class Result(Stored):
    """One classifier or baseline on one experiment: a line of metrics.csv, and its details."""

    experiment: str
    design: Experiment
    variant: Variant
    baseline: bool
    protocol: str
    independent: bool
    within_centers: bool
    folds: int
    n: int
    sensitivity: Estimate
    specificity: Estimate
    balanced_accuracy: Estimate
    auc: Estimate
    auc_matched: Estimate | None = None  # among people of one age
    class_auc: dict[str, Estimate] = {}  # each against the rest, with three or more classes
    verdicts: list[PairVerdict] = []  # of a classifier of diagnoses
    subgroups: list[Subgroup] = []
    covariates: list[str] = []  # that were removed from the scores
    p_permutation: float | None = None
    roc: list[float]  # sensitivity at `ROC_POINTS`
    confusion: list[list[float]]
    centers: list[CenterResult] = []
    controls_curve: list[CurvePoint] = []
    # Of the model that is shown: a transfer's own, or one fitted to everyone.
    parameters: dict[str, int | float] = {}
    feature_names: list[str] = []
    gmlvq: Prototypes | None = None
    trials: list[TuningTrial] = []

    @property
    def verdict(self) -> str | None:
        """One word for all pairs of classes. A baseline has none."""
        words = [each.word for each in self.verdicts]
        if self.baseline:
            return None
        if "confounded" in words:
            return "confounded"
        if not self.independent:
            return "not_independent"
        shown = 2 * words.count("yes") >= len(words) if words else self.auc.above_chance
        return "yes" if shown else "not_shown"

    @property
    def fair_auc(self) -> float:
        """The mean over pairs of classes, among comparable people where there are any."""
        values = [(each.fair or each.auc).value for each in self.verdicts] or [self.auc.value]
        return sum(values) / len(values)

    def row(self) -> dict[str, Any]:
        design = self.design
        matched = self.auc_matched or (None, None, None)
        return {
            "experiment": self.experiment,
            "family": design.family,
            "classes": "+".join(design.classes),
            "train_centers": "+".join(design.train_centers),
            "test_centers": "+".join(design.test_centers),
            **self.variant._asdict(),
            "n": self.n,
            **self.sensitivity.columns("sensitivity"),
            **self.specificity.columns("specificity"),
            **self.balanced_accuracy.columns("balanced_accuracy"),
            **self.auc.columns("auc"),
            "p_permutation": self.p_permutation,
            "diagnosis": design.diagnosis,
            "folds": self.folds,
            "within_centers": self.within_centers,
            "protocol": self.protocol,
            "independent": self.independent,
            "auc_matched": matched[0],
            "auc_matched_low": matched[1],
            "auc_matched_high": matched[2],
            "covariates": "+".join(self.covariates) or "none",
            "verdict": self.verdict,
        }


class Comparison(Stored):
    """A paired test: the variant's `metric` minus that of its rival."""

    experiment: str
    variant: Variant
    kind: str  # baseline, classifier, tuning or harmonization
    against: str
    metric: str
    difference: float
    low: float
    high: float
    p: float


class Identification(Stored):
    """How well held-out controls' centers are named after a harmonizer."""

    harmonization: str
    centers: int
    chance: float
    n: int
    balanced_accuracy: Estimate


class FamilyResults(Stored):
    format: int = FORMAT
    settings: TrainingSettings  # what the family really ran with
    lead: str  # the feature set that summaries lead with
    results: list[Result]
    comparisons: list[Comparison]
    identification: list[Identification]
    notes: list[str]
    simulated: bool
    data: str  # digests
    code: str
    versions: dict[str, str]

    @classmethod
    def of_this_format(cls, content: bytes) -> Self | None:
        """Twice as fast as `parse`, which also takes other formats and says what is wrong."""
        try:
            results = cls.model_validate_json(content)
        except ValidationError:
            return None
        return results if results.format == FORMAT else None

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> Self:
        """From the JSON of this release or an earlier one."""
        return cls.model_validate(upgrade(stored))
