"""The one judge of whether two classes are told apart by disease, or by something beside it.

A classifier earns a yes only among people who are comparable: of one center, and alike in age and
processing wherever the classes differ in those. This rule is our own.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.special import chdtrc

from subprofile.study.data import People
from subprofile.study.results import PairVerdict
from subprofile.study.statistics.estimate import CHANCE, Estimate
from subprofile.study.statistics.intervals import estimates
from subprofile.study.statistics.matched import AGE_CALIPER, Matching, close
from subprofile.study.statistics.metrics import HeldOut

ALPHA = 0.05
# A fair AUC from here up may well be disease, whatever its interval.
SUGGESTIVE = 0.6
# Disease itself moves a measure of processing: on clinical scans, smoothness tells AD from controls
# with an AUC of 0.65. Clearly beyond that, the scans were processed differently, and a classifier
# sees that far better than our measure does. Comparing people with equal measures is then no cure.
FROM_DISEASE, FROM_PROCESSING = 0.65, 0.8
# Two scans that differ by less than this share are tied. Disease moves smoothness by up to 0.06.
_NEGLIGIBLE = {"smoothness": 0.08, "coverage": 0.01}
_WORDS = {"resampled": "resampling", "file_form": "file form", "orientation": "assumed orientation"}


def mix_p(counts: np.ndarray) -> float:
    """Pearson's test that all rows, such as centers, have the same mix of classes (columns)."""
    counts = counts[counts.any(axis=1)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    return float(chdtrc(freedom, ((counts - expected) ** 2 / expected).sum())) if freedom else 1.0


@dataclass(frozen=True)
class _Contrast:
    """What is known of two classes before any classifier is trained."""

    confounders: list[str]  # in which they differ
    beyond_cure: list[str]  # those of them that no matching removes
    matching: Matching | None  # None if everybody is comparable


class Judge:
    """Judges any held-out predictions of the people in `held`, whose class names are `classes`."""

    def __init__(self, people: People, held: HeldOut, classes: list[str]) -> None:
        self.classes, self._truth = classes, held.truth
        self._age = people.age[held.rows]
        self._centers = people.center[held.rows]
        self._processing = {name: each[held.rows] for name, each in people.processing.items()}
        self._by_age: dict[tuple[bytes, bool], Matching] = {}

    @property
    def age_gap(self) -> bool:
        """Whether any two classes differ in age."""
        return any("age" in each.confounders for each in self._contrasts.values())

    def matched(self, held: HeldOut) -> Estimate | None:
        """The result's AUC among people of one age, over all folds of a repeat."""
        found = []
        for contrast in held.contrasts:
            positive = contrast.positive[: len(held.truth)]
            if (key := (positive.tobytes(), held.sites is None)) not in self._by_age:
                first, second = np.flatnonzero(~positive), np.flatnonzero(positive)
                allowed = close(self._age[first], self._age[second], AGE_CALIPER)
                if held.sites is not None:
                    allowed &= held.sites[first, None] == held.sites[second]
                self._by_age[key] = Matching(first, second, allowed)
            scores = contrast.scores.reshape(held.folds.shape)
            if (auc := self._by_age[key].auc(scores, held.cross_validated)) is None:
                return None
            found.append(auc)
        return Estimate(*np.mean(found, axis=0).tolist())

    def pairs(self, held: HeldOut) -> list[PairVerdict]:
        return [self._verdict(held, *pair) for pair in self._contrasts]

    @cached_property
    def _contrasts(self) -> dict[tuple[int, int], _Contrast]:
        return {pair: self._examine(*pair) for pair in combinations(range(len(self.classes)), 2)}

    def _examine(self, negative: int, positive: int) -> _Contrast:
        first, second = (np.flatnonzero(self._truth == code) for code in (negative, positive))
        kinds = {name: v for name, v in self._processing.items() if v.dtype.kind != "f"}
        numbers = {name: v for name, v in self._processing.items() if name not in kinds}
        allowed, confounders, beyond_cure = np.ones((len(first), len(second)), bool), [], []
        for name, values in ({"center": self._centers} | kinds).items():
            codes = np.unique(values, return_inverse=True)[1]
            same = codes[first, None] == codes[second]
            counts = [
                np.bincount(codes[each], minlength=codes.max() + 1) for each in (first, second)
            ]
            differs = mix_p(np.column_stack(counts)) < ALPHA or not (allowed & same).any()
            if differs and (allowed & ~same).any():
                confounders.append(name)
            if differs or name == "center":
                allowed &= same
        one_center = self._centers[first, None] == self._centers[second]
        for name, values in ({"age": self._age} | numbers).items():
            known = np.isfinite(values)
            if not known.any():
                continue
            tolerance = _NEGLIGIBLE.get(name, 0.0) * abs(np.median(values[known]))
            pairs = Matching(first, second, one_center & np.outer(known[first], known[second]))
            alone = pairs.auc(values[None], False, tolerance)
            if alone is None or alone.low <= CHANCE <= alone.high:
                continue
            confounders.append(name)
            value, low = max(alone.value, 1 - alone.value), max(alone.low, 1 - alone.high)
            if name != "age" and value >= FROM_PROCESSING and low > FROM_DISEASE:
                beyond_cure.append(name)
            caliper = AGE_CALIPER if name == "age" else max(self._spread(values) / 2, tolerance)
            allowed &= close(values[first], values[second], caliper)
        matching = None if allowed.all() else Matching(first, second, allowed)
        return _Contrast(confounders, beyond_cure, matching)

    def _spread(self, values: np.ndarray) -> float:
        """A robust SD between people of one class and center."""
        known = np.isfinite(values)
        groups = np.unique(self._centers, return_inverse=True)[1] * len(self.classes) + self._truth
        each = [values[known & (groups == group)] for group in np.unique(groups[known])]
        return 1.4826 * float(np.median(np.hstack([np.abs(v - np.median(v)) for v in each])))

    def _verdict(self, held: HeldOut, negative: int, positive: int) -> PairVerdict:
        contrast = self._contrasts[negative, positive]
        scores = held.support[..., positive] - held.support[..., negative]
        pair = held.pair(negative, positive)
        auc = estimates(pair).auc
        fair = contrast.matching.auc(scores, held.cross_validated) if contrast.matching else auc
        names = self.classes[negative], self.classes[positive]
        word, reason = _reading(contrast, auc, fair)
        return PairVerdict(
            classes=names,
            word=word,
            auc=auc,
            fair=fair,
            confounders=contrast.confounders,
            reason=f"{names[0]} and {names[1]} {reason}.",
        )


def _reading(contrast: _Contrast, auc: Estimate, fair: Estimate | None) -> tuple[str, str]:
    """The verdict, and what a sentence says of the two classes."""
    differing = _listed(contrast.confounders) or "center or processing"
    if contrast.beyond_cure:
        how = f"their scans differ in {_listed(contrast.beyond_cure)}"
        return "confounded", f"are confounded by processing: {how} far more than disease explains"
    if fair is None:
        return "confounded", f"are confounded by {differing}: hardly any two of them are comparable"
    among = f"AUC {fair}"
    if contrast.confounders:
        among = f"AUC {fair} among people alike in {differing}"
    if fair.above_chance:
        return "yes", f"are told apart ({among})"
    # A small cohort can miss a real effect, so most of the lead on chance must be gone.
    remains = fair.value >= max(SUGGESTIVE, (CHANCE + auc.value) / 2)
    if contrast.confounders and auc.above_chance and not remains:
        return "confounded", f"are confounded by {differing}: AUC {auc.value:.2f} falls to {among}"
    return "not_shown", f"are not shown to differ ({among})"


def _listed(names: list[str]) -> str:
    return " and ".join(_WORDS.get(name, name) for name in names)
