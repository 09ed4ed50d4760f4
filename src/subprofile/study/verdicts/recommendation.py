"""Which harmonizer to use for a cohort. These are pure functions.

The simplest method is the default. The best of several would often be the luckiest, so another has
to be better by a margin that matters, and in a paired test.
"""

from dataclasses import dataclass

import pandas as pd

from subprofile.study.statistics.comparisons import holm
from subprofile.study.verdicts.answers import counted
from subprofile.study.verdicts.confounding import ALPHA

MARGIN = 0.02
# A portable model can be shifted, but its features cannot be harmonized.
APPLICABLE = ("none", "controls", "unlabeled")


@dataclass(frozen=True)
class Recommendation:
    method: str
    default: str
    means: dict[str, float]  # balanced accuracy over the transfers in which every method ran
    experiments: int

    def __str__(self) -> str:
        others = ", ".join(f"{m} {mean:.2f}" for m, mean in self.means.items() if m != self.method)
        if self.method == self.default:
            reason = "It is the default, and no other choice beat it"
        else:
            reason = f"It beat the default, {self.default},"
        choice = "no harmonizer" if self.method == "none" else f"the {self.method} harmonizer"
        gain = self.means[self.method] - self.means["none"]
        advice = ""
        if self.method != "none" and gain <= MARGIN:
            advice = "Harmonization gains little or nothing here. "
        elif (
            self.method == "controls"
            and self.means.get("unlabeled", 0) > self.means["none"] + MARGIN
        ):
            advice = "A center without controls can adapt with unlabeled scans. "
        return (
            f"For this cohort, use {choice}. {reason} by over {MARGIN} with support from the "
            f"paired tests. Its mean balanced accuracy over the classifiers and "
            f"{counted(self.experiments, 'transfer')} is {self.means[self.method]:.2f} ({others}). "
            + advice
            + "This choice was made on these data, so confirm it on others."
        )


def recommend(transfers: pd.DataFrame, tests: pd.DataFrame) -> Recommendation | None:
    """From one feature set's untuned transfer results and tests. None if no harmonizer ran."""
    transfers = transfers[transfers["harmonization"].isin(APPLICABLE)]
    table = transfers.pivot(
        index=["experiment", "classifier"], columns="harmonization", values="balanced_accuracy"
    )
    table = table[list(transfers["harmonization"].unique())].dropna()
    if table.shape[1] < 2 or table.empty:
        return None
    means, names = table.mean(), table.index.unique("experiment")
    default = "controls" if "controls" in means else "none"
    supported = _supported(tests[tests["experiment"].isin(names)], default)
    better = means[(means > means[default] + MARGIN) & means.index.isin(supported)]
    method = str(better.idxmax()) if len(better) else default
    return Recommendation(method, default, means.to_dict(), len(names))


def _supported(tests: pd.DataFrame, default: str) -> set[str]:
    """The methods that clearly beat the default somewhere, and clearly lost to it nowhere."""
    tests = tests[tests["kind"] == "harmonization"]
    tests = tests[(tests["against"] == default) | (tests["harmonization"] == default)]
    tests = tests[holm(tests["p"].to_numpy(float)) < ALPHA]
    forward = tests["against"] == default
    rival = tests["harmonization"].where(forward, tests["against"])
    won = (tests["difference"] > 0) == forward
    return set(rival[won]) - set(rival[~won])
