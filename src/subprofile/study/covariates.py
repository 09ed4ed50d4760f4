"""Which covariates a study removes, and whose scores say how much."""

import numpy as np

from subprofile.methods.covariates import AGE, SEX, Adjuster, Adjustment, WithinGroups
from subprofile.methods.remembering import remembered
from subprofile.study.data import People
from subprofile.study.settings import TrainingSettings

# Under `auto`, sex is removed only in a fold where its slope is this many standard errors.
_CLEAR = 3.0
_FEWEST_CONTROLS = 3


class Covariates:
    """`names` is empty if nothing is removed. `values` is (scans, names), NaN where unknown."""

    def __init__(self, people: People, settings: TrainingSettings) -> None:
        self.people = people
        columns = {"age": people.age, "sex": people.female}
        wanted: list[str] = [] if settings.protocol == "published" else list(settings.covariates)
        kinds = {"age": AGE, "sex": SEX}
        if "auto" in wanted:
            wanted = list(columns)
            kinds["sex"] = SEX._replace(least_t=_CLEAR)
        self.names = [name for name in columns if name in wanted and is_usable(columns[name])]
        self.values = np.reshape([columns[name] for name in self.names], (-1, len(people))).T
        self._kinds = [kinds[name] for name in self.names]
        self._sites = np.unique(people.center, return_inverse=True)[1]
        # All classifiers and feature sets of a split ask about the same people.
        self._adjuster = remembered(self._prepare, 1)

    def fit(self, scores: np.ndarray, rows: np.ndarray, labels: np.ndarray) -> Adjustment:
        """From the held-out `scores` of `rows`, whose classes are `labels[rows]`.

        Slopes are the controls', within centers. Without controls, they are taken within classes.
        """
        first, adjuster = self._adjuster(rows, labels[rows])
        return adjuster.fit(scores[first])

    def _prepare(self, rows: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, Adjuster]:
        first = np.unique(self.people.person[rows], return_index=True)[1]
        rows, codes = rows[first], codes[first]
        anchors = self.people.is_control[rows]
        if anchors.sum() < _FEWEST_CONTROLS:
            anchors = np.ones(len(rows), dtype=bool)
        groups = self._sites[rows] * (codes.max() + 1) + codes
        return first, Adjuster(self.values[rows], self._kinds, anchors, groups, codes)

    def at_one_age(self, controls: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The controls' features as if all were alike, so that only their centers differ.

        This is for harmonizers to learn from. No classifier reads it.
        """
        values = self.values[rows]
        slopes = WithinGroups(values, self._sites[rows], self._kinds).slopes(controls)
        middle = np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0).clip(1)
        return controls - np.nan_to_num(values - middle) @ slopes


def is_usable(values: np.ndarray) -> bool:
    """Known for at least half of the scans, and not the same for all."""
    known = values[np.isfinite(values)]
    return 2 * len(known) >= len(values) and bool(np.ptp(known))
