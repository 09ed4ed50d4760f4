"""What experiments train on. Rows are scans; nothing here holds an id or a file name."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from subprofile.study.settings import Experiment, Pattern

COMBINED, TABLE, BILATERAL, REGIONS = "combined", "table", "bilateral", "regions"
# The scores of patterns from elsewhere. They are baselines, and no classifier reads them.
OWN = "own"


@dataclass(frozen=True, eq=False)
class People:
    """One entry per scan. A person has one center and one diagnosis."""

    person: np.ndarray  # 0, 1, ... in order of first appearance
    center: np.ndarray
    diagnosis: np.ndarray
    age: np.ndarray  # NaN if unknown
    female: np.ndarray  # 1, 0 or NaN
    control: str
    # How each scan was processed, by measure: numbers such as smoothness, or kinds such as a form.
    processing: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def from_rows(
        cls, rows: pd.DataFrame, control: str, processing: Mapping[str, ArrayLike] | None = None
    ) -> Self:
        return cls(
            pd.factorize(rows["person" if "person" in rows else "participant_id"])[0],
            np.array(rows["center"].tolist()),
            np.array(rows["diagnosis"].tolist()),
            rows["age"].to_numpy(float),
            rows["sex"].map({"F": 1.0, "M": 0.0}).to_numpy(float),
            control,
            {name: np.array(np.asarray(v).tolist()) for name, v in (processing or {}).items()},
        )

    def __len__(self) -> int:
        return len(self.person)

    def arrays(self) -> dict[str, np.ndarray]:
        """Everything, by name: to store, or to digest."""
        plain = {key: np.asarray(value) for key, value in vars(self).items() if key != "processing"}
        return plain | {f"processing.{name}": values for name, values in self.processing.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        plain = (arrays[key] for key in ("person", "center", "diagnosis", "age", "female"))
        person, center, diagnosis, age, female = plain
        measures = [key for key in arrays if key.startswith("processing.")]
        processing = {key.removeprefix("processing."): arrays[key] for key in measures}
        return cls(person, center, diagnosis, age, female, arrays["control"].item(), processing)

    @property
    def is_control(self) -> np.ndarray:
        return self.diagnosis == self.control

    def counts(self) -> pd.DataFrame:
        """People by center and diagnosis: controls first, then the larger groups."""
        first = np.unique(self.person, return_index=True)[1]
        table = pd.crosstab(self.center[first], self.diagnosis[first])
        order = sorted(table, key=lambda label: (label != self.control, -table[label].sum(), label))
        return table[order].rename_axis(index="center", columns=None)

    def head_count(self, selected: np.ndarray) -> int:
        return len(np.unique(self.person[selected]))

    def groups(self, fewest: int) -> np.ndarray:
        """Each scan's group, which is a diagnosis at a center, or -1 if that is too small to show.

        A diagnosis's groups of under `fewest` people are joined first.
        """
        _, first, person = np.unique(self.person, return_index=True, return_inverse=True)
        diagnosis = np.unique(self.diagnosis[first], return_inverse=True)[1]
        center = np.unique(self.center[first], return_inverse=True)[1]
        group = (center + 1) * (diagnosis.max() + 1) + diagnosis
        group = np.where(np.bincount(group)[group] >= fewest, group, diagnosis)
        return np.where(np.bincount(group)[group] >= fewest, group, -1)[person]

    def stray(self, fewest: int) -> np.ndarray:
        """Scans in groups too small to show, if all of these together are too few as well."""
        unshown = self.groups(fewest) < 0
        return unshown & (self.head_count(unshown) < fewest)

    def labels(self, experiment: Experiment) -> np.ndarray:
        """Each scan's class code in an experiment, or -1 if it takes no part."""
        if experiment.family == "center":
            target, included = self.center, self.diagnosis == experiment.diagnosis
        else:
            target = self.diagnosis
            included = np.isin(self.center, experiment.centers + experiment.test)
        codes = np.full(len(self), -1)
        for code, name in enumerate(experiment.classes):
            codes[included & (target == name)] = code
        return codes

    def reference(self, pattern: Pattern, *, anywhere: bool = False) -> np.ndarray:
        """Which scans are in a pattern's reference group, or would be at any center."""
        # A cohort without controls has one pattern, of no disease, made from everyone.
        members = self.is_control | (self.diagnosis == pattern.disease) | (not pattern.disease)
        if pattern.centers and not anywhere:
            members &= np.isin(self.center, pattern.centers)
        return members


@dataclass(frozen=True, eq=False)
class StudyData:
    """People, with a Gram matrix for each pattern and a matrix for each other feature source."""

    people: People
    patterns: dict[str, Pattern] = field(default_factory=dict)
    grams: dict[str, np.ndarray] = field(default_factory=dict)
    matrices: dict[str, np.ndarray] = field(default_factory=dict)  # (scans, anything)
    columns: list[str] = field(default_factory=list)  # of a feature table
    names: dict[str, list[str]] = field(default_factory=dict)  # of the other matrices' columns
