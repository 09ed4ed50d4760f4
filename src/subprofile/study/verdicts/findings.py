"""A study's evidence, gathered and put to the rules that give its answers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from subprofile.study.finished import FinishedStudy, plain
from subprofile.study.results import PairVerdict, Result
from subprofile.study.verdicts.answers import (
    Answer,
    Tally,
    centers_answer,
    diagnoses_answer,
    paired_verdict,
    title,
    transfer_answer,
)
from subprofile.study.verdicts.recommendation import Recommendation, recommend


@dataclass(frozen=True, eq=False)
class Findings:
    study: FinishedStudy

    def family(self, family: str, classifier: str | None = None) -> list[Result]:
        """The leading results."""
        results = self.study.lead_results(classifier).values()
        return [each for each in results if each.design.family == family]

    def tally(self, results: list[Result]) -> Tally:
        """Of the independent results, by their AUCs among comparable people."""
        judged = [each for each in results if each.independent]
        return Tally.of([(each.verdict == "yes", each.fair_auc) for each in judged])

    def confounded(self, *families: str) -> list[PairVerdict]:
        """For each pair of diagnoses that is confounded more often than told apart, one verdict."""
        by_pair = defaultdict(list)
        for result in (each for family in families for each in self.family(family)):
            for verdict in result.verdicts:
                by_pair[frozenset(verdict.classes)].append(verdict)
        found = []
        for verdicts in by_pair.values():
            against = [each for each in verdicts if each.word == "confounded"]
            if len(against) > sum(each.word == "yes" for each in verdicts):
                found.append(against[0])
        return found

    @cached_property
    def recommendation(self) -> Recommendation | None:
        rows = self.study.transfers
        return recommend(rows[rows["independent"]], self.study.tests)

    def answers(self) -> dict[str, Answer]:
        """By `diagnosis`, `center` and `transfer`."""
        within, pooled, center, transfer = (
            self.tally(self.family(name)) for name in ("within", "pooled", "center", "transfer")
        )
        accuracies = [each.balanced_accuracy for each in self._two_class_transfers()]
        deciding = Tally.of([(each.above_chance, each.value) for each in accuracies])
        return {
            "diagnosis": self._complete(diagnoses_answer(within, pooled), "within", "pooled"),
            "center": self._complete(centers_answer(center), "center"),
            "transfer": self._complete(
                transfer_answer(transfer, deciding, self.tally(self._two_class_transfers())),
                "transfer",
            ),
        }

    def _two_class_transfers(self) -> list[Result]:
        """Those for which chance is a balanced accuracy of one half."""
        return [r for r in self.family("transfer") if r.independent and len(r.design.classes) == 2]

    def _complete(self, answer: Answer, *families: str) -> Answer:
        """With what is confounded and the other classifiers' counts, or with why there is none."""
        if confounded := self.confounded(*families):
            headline = "Confounded."
            if answer.word == "yes":
                headline = "In part: some diagnoses are confounded."
            reasons = [each.reason for each in confounded] + answer.reasons
            answer = Answer(answer.question, "confounded", headline, reasons)
        if answer.reasons:
            return replace(answer, reasons=answer.reasons + self._others(families))
        if any(self.family(family) for family in families):
            reason = "No result is independent. Run the study with the held_out protocol."
            return Answer(answer.question, "not_independent", "Cannot be answered.", [reason])
        alone = len(self.study.counts) == 1 and "within" not in families
        reason = "The cohort has one center." if alone else "No such experiment ran."
        return replace(answer, reasons=[reason])

    def _others(self, families: Sequence[str]) -> list[str]:
        tallies = {
            name: self.tally([each for family in families for each in self.family(family, name)])
            for name in self.study.classifiers[1:]
        }
        return [
            f"The {title(name)} results were above chance in {t}."
            for name, t in tallies.items()
            if t.total
        ]

    def compared(self, kind: str, classifiers: Sequence[str] = ()) -> list[str]:
        """A sentence for each pair in the tests of a kind, from independent results.

        Baselines count only where the task is diagnosis.
        """
        tests = self.study.tests
        tests = tests[(tests["kind"] == kind) & tests["independent"]]
        if kind != "tuning":
            tests = plain(tests)
        if kind == "baseline":
            tests = tests[tests["family"] != "center"]
        first = "Tuned {}" if kind == "tuning" else "{}"
        rivals = {"svm": "the SVM", "untuned": "its default settings"}
        numbers = tests[["difference", "auc_low", "p", "p_adjusted"]]
        pairs = dict(list(numbers.groupby([tests["against"], tests["classifier"]])))
        return [
            paired_verdict(first.format(title(name)), rivals.get(against, title(against)), rows)
            for against in tests["against"].unique()
            for name in classifiers or self.study.classifiers
            if (rows := pairs.get((against, name))) is not None
        ]
