"""SSM/PCA scores, refitted without the people being tested."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from subprofile.methods.logistic import disease_pattern
from subprofile.methods.remembering import remembered
from subprofile.methods.ssm import Basis, decompose
from subprofile.study.data import StudyData
from subprofile.study.features.base import Features, Mixture
from subprofile.study.settings import TrainingSettings
from subprofile.study.splits import Split

# A disease pattern is built from the leading components that hold this share of the variance.
PATTERN_VARIANCE = 0.5
FEWEST_IN_REFERENCE = 4


@dataclass(frozen=True, eq=False)
class Components:
    """One pattern's SSM/PCA on one reference group. A row may be in it more than once."""

    gram: np.ndarray
    reference: np.ndarray
    patient: np.ndarray  # for each member of the reference group
    most: int | None

    @cached_property
    def basis(self) -> Basis:
        return decompose(self.gram[self.reference].take(self.reference, axis=1), self.most)

    @cached_property
    def scores(self) -> np.ndarray:
        """Of all scans."""
        return self.basis.scores(self.gram[self.reference].T)

    @cached_property
    def pattern(self) -> np.ndarray:
        """The disease pattern, as weights on the leading components."""
        leading = self.scores[self.reference, : self.basis.count(PATTERN_VARIANCE)]
        return disease_pattern(leading, self.patient)

    @property
    def expression(self) -> np.ndarray:
        """Each scan's expression of the disease pattern, from the reference controls' mean."""
        raw = self.scores[:, : len(self.pattern)] @ self.pattern
        return raw - raw[self.reference[~self.patient]].mean()

    def mixture(self, vectors: np.ndarray) -> np.ndarray:
        """Weights on all scans for `vectors` (leading components x vectors)."""
        weights = np.zeros((len(self.gram), vectors.shape[1]))
        np.add.at(weights, self.reference, self.basis.mixing[:, : len(vectors)] @ vectors)
        return weights


class ReferenceGroups:
    """Refits each pattern's SSM/PCA for any set of hidden scans, and remembers recent fits."""

    def __init__(self, data: StudyData, settings: TrainingSettings) -> None:
        self.data, people = data, data.people
        self.fixed = settings.protocol == "published"
        self.most = None if self.fixed else settings.components.max
        self.variance = None if self.fixed else settings.components.variance
        # A stray person would be the only difference between maps made with and without them.
        usable = self.fixed | ~people.stray(settings.validation.min_group)
        self.members = {
            name: usable & people.reference(each) for name, each in data.patterns.items()
        }
        self._anywhere = {
            n: usable & people.reference(p, anywhere=True) for n, p in data.patterns.items()
        }
        self._is_control = people.is_control
        size = 16 * max(1, len(data.patterns))
        self._fitted = remembered(self.fit, size)
        self.held_out = remembered(self._held_out, size)

    def reference(self, name: str, hidden: np.ndarray) -> np.ndarray:
        """The reference group's rows. Other centers stand in if under half of it is left."""
        members = self.members[name]
        left = members & ~hidden
        if 2 * left.sum() < members.sum():
            left = self._anywhere[name] & ~hidden
        # A disease that only the test center has, with no controls elsewhere: anyone stands in.
        return np.flatnonzero(left if left.sum() >= FEWEST_IN_REFERENCE else ~hidden)

    def fit(self, name: str, rows: np.ndarray) -> Components:
        return Components(self.data.grams[name], rows, ~self._is_control[rows], self.most)

    def _held_out(self, name: str, hidden: np.ndarray) -> Components:
        """Folds that hide nobody of the reference group share one fit."""
        return self._fitted(name, self.reference(name, hidden))


class SSMSource:
    """The scores of one or more patterns, side by side."""

    few_features = False

    def __init__(self, groups: ReferenceGroups, patterns: list[str]) -> None:
        self.groups, self.patterns = groups, patterns
        self._made = remembered(self._make, 16)

    def features(
        self, split: Split, labels: np.ndarray, components: int | None, few: bool
    ) -> Features:
        hidden = np.zeros_like(split.hidden) if self.groups.fixed else split.hidden
        return self._made(hidden, components)

    def _make(self, hidden: np.ndarray, components: int | None) -> Features:
        parts = {name: self.groups.held_out(name, hidden) for name in self.patterns}
        wanted = components or self.groups.variance
        counts = {name: part.basis.count(wanted) for name, part in parts.items()}

        def mixture(vectors: np.ndarray) -> Mixture:
            pieces = np.split(vectors, np.cumsum(list(counts.values()))[:-1])
            return {n: parts[n].mixture(piece) for n, piece in zip(parts, pieces, strict=True)}

        return Features(
            np.hstack([parts[name].scores[:, :count] for name, count in counts.items()]),
            [f"{name} {i + 1}" for name, count in counts.items() for i in range(count)],
            np.concatenate([parts[name].basis.offsets[:count] for name, count in counts.items()]),
            mixture,
            max(len(part.basis.shares) for part in parts.values()),
        )
