"""Plain words for results. These are pure functions of intervals and tests.

A result is above chance if its whole 95% interval is, which luck achieves 2.5% of the time. Luck
then lifts half or more of any set of experiments at most 5% of the time, however many people they
share (Markov's inequality). So only half or more earns a yes.
"""

from dataclasses import dataclass
from statistics import median
from typing import Self

import pandas as pd

from subprofile.study.statistics.estimate import CHANCE
from subprofile.study.verdicts.confounding import ALPHA

# Under this AUC, a yes is called weak.
WEAK = 0.7
_TITLES = {
    "gmlvq": "GMLVQ",
    "lgmlvq": "LGMLVQ",
    "svm": "SVM",
    "center": "center alone",
    "age_sex": "age and sex alone",
    "pattern": "the pattern score",
    "meta_roi": "the temporoparietal ratio",
    "t_sum": "the regional sum of t",
}


def title(classifier: str) -> str:
    """A classifier's or a baseline's name in a sentence."""
    if classifier.startswith("own_"):
        return f"your {classifier.removeprefix('own_')}"
    return _TITLES.get(classifier, classifier)


@dataclass(frozen=True)
class Tally:
    """How many experiments were above chance."""

    above: int = 0
    total: int = 0
    median: float = float("nan")

    @classmethod
    def of(cls, results: list[tuple[bool, float]]) -> Self:
        """From whether each result was above chance, and its value."""
        if not results:
            return cls()
        above, values = zip(*results, strict=True)
        return cls(sum(above), len(results), median(values))

    @property
    def convincing(self) -> bool:
        return 2 * self.above >= self.total > 0

    def __str__(self) -> str:
        return some_of(self.above, self.total)


@dataclass(frozen=True)
class Answer:
    question: str
    word: str  # yes, partly, unclear, not_shown, confounded, not_independent or not_tested
    headline: str
    reasons: list[str]


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def some_of(some: int, total: int) -> str:
    if total == 1:
        return "the one experiment" if some else "no experiment (there was one)"
    if some == total:
        return f"all {total} experiments"
    return f"{some or 'none'} of {total} experiments"


def _headline(*tallies: Tally) -> tuple[str, str]:
    """The word and the headline, from the first tally that convinces."""
    for tally in tallies:
        if tally.convincing:
            weakly = ", but only weakly" if tally.median < WEAK else ""
            return (
                "yes",
                f"Yes{'' if tally.above == tally.total else ', in some experiments'}{weakly}.",
            )
    if not any(tally.total for tally in tallies):
        return "not_tested", "Not tested."
    if any(tally.above for tally in tallies):
        return "unclear", "Unclear."
    return "not_shown", "Not shown by these data."


def _evidence(subject: str, tally: Tally, metric: str = "AUC") -> list[str]:
    if not tally.total:
        return []
    figure = f"{'median ' if tally.total > 1 else ''}{metric} {tally.median:.2f}"
    return [f"{subject} above chance in {tally} ({figure})."]


def _luck(tally: Tally) -> list[str]:
    few = tally.above and not tally.convincing
    return ["With so many experiments, some of these may be luck."] if few else []


def diagnoses_answer(within: Tally, pooled: Tally) -> Answer:
    """Tallies count AUCs among comparable people, so that no confounder can earn a yes."""
    word, headline = _headline(within, pooled)
    if pooled.convincing and within.total and not within.convincing:
        headline = f"{headline[:-1]}, when centers are pooled."
    reasons = [
        *_evidence("Trained and tested at one center, GMLVQ was", within),
        *_luck(within),
        *_evidence("Trained on pooled centers and judged within each, GMLVQ was", pooled),
        *_luck(pooled),
    ]
    return Answer("Can diagnoses be told apart?", word, headline, reasons)


def centers_answer(centers: Tally) -> Answer:
    reasons = _evidence("Among people with the same diagnosis, GMLVQ was", centers) + _luck(centers)
    if centers.convincing:
        reasons.append(
            "Scanners, protocols or the people recruited differ between centers. "
            "A classifier trained on pooled data can mistake that for disease."
        )
    return Answer("Can centers be told apart?", *_headline(centers), reasons)


def transfer_answer(ranking: Tally, deciding: Tally, ranking_two: Tally) -> Answer:
    """`ranking` counts AUCs, and `deciding` balanced accuracies, which need the threshold too.

    `ranking_two` counts the AUCs of the same two-class experiments as `deciding`.
    """
    word, headline = _headline(ranking)
    if ranking.convincing and deciding.above < ranking_two.above:
        how_often = "not always" if deciding.above else "not"
        word = "partly"
        headline = f"In part: its ranking of people does, but {how_often} its decisions."
    reasons = [
        *_evidence("At a center that it had not seen, GMLVQ ranked people", ranking),
        *_luck(ranking),
        *_evidence("Without harmonization, its decisions were", deciding, "balanced accuracy"),
    ]
    return Answer("Does a classifier transfer to another center?", word, headline, reasons)


def paired_verdict(first: str, second: str, tests: pd.DataFrame) -> str:
    """What corrected tests of the first's AUC minus the second's say, one per experiment.

    Cross-validation can put a useless rival far below chance, so a winner must be above it.
    """
    difference = tests["difference"].to_numpy()
    ahead, behind = (difference > 0) & (tests["auc_low"].to_numpy() > CHANCE), difference < 0
    (wins, losses), loose = (
        [int((side & (tests[p].to_numpy() < ALPHA)).sum()) for side in (ahead, behind)]
        for p in ("p_adjusted", "p")
    )
    if not wins:
        where = f"any of {len(tests)} experiments" if len(tests) > 1 else "the one experiment"
        verdict = f"does not beat {second} in {where}"
    elif wins == len(tests):
        verdict = f"beats {second} in {some_of(wins, len(tests))}"
    else:
        rest = len(tests) - wins
        verdict = f"beats {second} in {some_of(wins, len(tests))}, and does not in the other {rest}"
    if losses:
        verdict += f". It is worse in {losses}"
    mean = round(tests["difference"].mean(), 2) + 0.0  # adding zero drops the sign of -0.0
    facts = f"mean difference in AUC {mean:+.2f}"
    if loose != [wins, losses]:
        facts += f"; uncorrected, better in {loose[0]} and worse in {loose[1]}"
    return f"{first} {verdict} ({facts})."
