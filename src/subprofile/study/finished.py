"""A finished study's results as tables, and which of them lead.

The leading results are fixed before any is seen: one feature set, with default settings and no
harmonization. The best of many results would flatter.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from subprofile.study.data import People
from subprofile.study.results import IDENTITY, FamilyResults, Identification, Result, Variant
from subprofile.study.settings import Family, TrainingSettings
from subprofile.study.statistics.comparisons import holm
from subprofile.study.statistics.metrics import ROC_POINTS

# Comparisons that ask the same thing, and are corrected together.
_QUESTION = ["kind", "against", "features"]


def of_classifier(rows: pd.DataFrame, classifier: str) -> pd.DataFrame:
    return rows[rows["classifier"] == classifier]


def plain(rows: pd.DataFrame) -> pd.DataFrame:
    """Those that are neither tuned nor harmonized."""
    return rows[~rows["tuned"].astype(bool) & (rows["harmonization"] == "none")]


@dataclass(frozen=True, eq=False)
class FinishedStudy:
    """Saved aggregates, and no ids."""

    people: People
    families: dict[Family, FamilyResults]
    order: list[str]  # of the experiments
    skipped: list[str]
    cohort: dict[str, Any]  # simulated, columns (of a feature table), left_out, flagged, notes
    masks: dict[str, Any]  # patterns, masks (supplied, voxels), threshold, notes
    places: pd.DataFrame  # experiment, class, x, y: for drawing only
    maps: dict[str, Any]  # index, patterns, bootstraps
    maps_folder: Path
    card: dict[str, Any] | None  # of the final model
    named_primary: str = ""

    @cached_property
    def results(self) -> list[Result]:
        results = [result for family in self.families.values() for result in family.results]
        return sorted(results, key=lambda result: self.order.index(result.experiment))

    @property
    def settings(self) -> dict[Family, TrainingSettings]:
        return {name: family.settings for name, family in self.families.items()}

    @property
    def versions(self) -> dict[str, str]:
        return next(iter(self.families.values())).versions

    @property
    def identification(self) -> list[Identification]:
        return [each for family in self.families.values() for each in family.identification]

    @cached_property
    def counts(self) -> pd.DataFrame:
        return self.people.counts()

    @cached_property
    def classifiers(self) -> list[str]:
        """The first is the one that verdicts rest on."""
        return list(dict.fromkeys(r.variant.classifier for r in self.results if not r.baseline))

    @cached_property
    def feature_sets(self) -> list[str]:
        return list(dict.fromkeys(r.variant.features for r in self.results if not r.baseline))

    @cached_property
    def lead_features(self) -> str:
        return next(family.lead for family in self.families.values() if family.results)

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """A line for each of `results`."""
        return pd.DataFrame([result.row() for result in self.results])

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """With `p_adjusted` by Holm's method over all experiments and classifiers."""
        columns = [*IDENTITY, "kind", "against", "metric", "difference", "low", "high", "p"]
        rows = [test.row() for family in self.families.values() for test in family.comparisons]
        table = pd.DataFrame(rows, columns=columns)
        adjusted = table.groupby(_QUESTION)["p"].transform(lambda p: holm(p.to_numpy()))
        return table.assign(p_adjusted=adjusted)

    def details(self, key: str) -> pd.DataFrame:
        """One of the results' lists, such as `centers` or `trials`, as a table."""
        rows = [_identity(r) | each.row() for r in self.results for each in getattr(r, key)]
        return pd.DataFrame(rows, columns=None if rows else IDENTITY)

    def roc(self) -> pd.DataFrame:
        points = len(ROC_POINTS)
        table = self.metrics.loc[self.metrics.index.repeat(points), IDENTITY]
        sensitivity = np.ravel([result.roc for result in self.results])
        rate = np.tile(ROC_POINTS.round(4), len(self.results))
        return table.assign(false_positive_rate=rate, sensitivity=sensitivity)

    def confusion(self) -> pd.DataFrame:
        return pd.DataFrame(
            _identity(result) | {"actual": actual, "predicted": predicted, "people": people}
            for result in self.results
            for actual, row in zip(result.design.classes, result.confusion, strict=True)
            for predicted, people in zip(result.design.classes, row, strict=True)
        )

    def leading(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The classifiers' rows on the leading feature set."""
        trained = rows["classifier"].isin(self.classifiers)
        return rows[trained & (rows["features"] == self.lead_features)]

    @cached_property
    def lead(self) -> pd.DataFrame:
        return plain(self.leading(self.metrics))

    def lead_results(self, classifier: str | None = None) -> dict[str, Result]:
        """By experiment; by default those that verdicts rest on."""
        wanted = Variant(self.lead_features, classifier or self.classifiers[0])
        return {each.experiment: each for each in self.results if each.variant == wanted}

    @cached_property
    def primary(self) -> Result:
        """The experiment that the user named, or else the widest test of diagnosis."""
        results = self.lead_results()
        if self.named_primary in results:
            return results[self.named_primary]

        def width(result: Result) -> tuple[bool, bool, int, int]:
            design = result.design
            return design.family != "center", not design.test, len(design.classes), result.n

        return max(results.values(), key=width)

    @cached_property
    def like_for_like(self) -> pd.DataFrame:
        """The leading results with two classes, if a family has any: all classifiers ran those."""
        rows = self.lead
        two = pd.Series([len(self.results[i].design.classes) == 2 for i in rows.index], rows.index)
        return rows[two == two.groupby(rows["family"]).transform("any")]

    @cached_property
    def overview(self) -> pd.DataFrame:
        """Like-for-like means by family and classifier, each with its verdict."""
        rows = self.like_for_like.astype({"auc_matched": float})
        groups = rows.groupby(["family", "classifier"], sort=False)
        means = {key: (key, "mean") for key in ("auc", "auc_matched", "balanced_accuracy")}
        return groups.agg(experiments=("n", "size"), **means, verdict=("verdict", _joint))

    @cached_property
    def baselines(self) -> pd.DataFrame:
        return self.metrics[[result.baseline for result in self.results]]

    @cached_property
    def transfers(self) -> pd.DataFrame:
        """The leading transfer results with each harmonizer."""
        rows = self.leading(self.metrics)
        return rows[(rows["family"] == "transfer") & ~rows["tuned"]]

    @cached_property
    def tests(self) -> pd.DataFrame:
        """The paired tests of the leading feature set, with a few facts of the result tested."""
        marks = self.metrics[[*IDENTITY, "family", "independent", "auc_low"]]
        return self.leading(self.comparisons).astype({"tuned": bool}).merge(marks)


def _joint(verdicts: pd.Series) -> str:
    """As for the answers: confounded if that is more often so than a yes, which half must be."""
    if (verdicts == "confounded").sum() > (verdicts == "yes").sum():
        return "confounded"
    if (verdicts == "not_independent").any():
        return "not_independent"
    return "yes" if (verdicts == "yes").mean() >= 0.5 else "not_shown"


def _identity(result: Result) -> dict[str, Any]:
    return {"experiment": result.experiment, **result.variant._asdict()}
