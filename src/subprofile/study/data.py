"""What experiments train on. Rows are scans; nothing here holds an id or a file name."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from subprofile.study.settings import Experiment, Pattern

COMBINED, TABLE = "combined", "table"


@dataclass(frozen=True, eq=False)
class People:
    """One entry per scan. A person has one center and one diagnosis."""

    person: np.ndarray  # 0, 1, ... in order of first appearance
    center: np.ndarray
    diagnosis: np.ndarray
    age: np.ndarray  # NaN if unknown
    female: np.ndarray  # 1, 0 or NaN
    control: str

    @classmethod
    def from_rows(cls, rows: pd.DataFrame, control: str) -> Self:
        return cls(
            pd.factorize(rows["participant_id"])[0],
            np.array(rows["center"].tolist()),
            np.array(rows["diagnosis"].tolist()),
            rows["age"].to_numpy(float),
            rows["sex"].map({"F": 1.0, "M": 0.0}).to_numpy(float),
            control,
        )

    def __len__(self) -> int:
        return len(self.person)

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
    """People, with either a Gram matrix for each pattern or a table of ready-made features."""

    people: People
    patterns: dict[str, Pattern] = field(default_factory=dict)
    grams: dict[str, np.ndarray] = field(default_factory=dict)
    table: np.ndarray | None = None
    columns: list[str] = field(default_factory=list)

    @property
    def feature_sets(self) -> list[str]:
        """Each pattern, then all side by side. The last is the one that summaries lead with."""
        names = list(self.patterns) or [TABLE]
        return [*names, COMBINED] if len(names) > 1 else names

    def parts(self, features: str) -> list[str]:
        return list(self.patterns) if features == COMBINED else [features]
