"""The figures of every experiment's held-out results, with their captions."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from subprofile.report.drawing.charts import Curves, curves, forest
from subprofile.report.drawing.figure import Figure
from subprofile.report.study.main_figures import DIAGONAL, ROC_AXES, marks_explained
from subprofile.report.study.view import NamedExperiment, View, largest
from subprofile.report.study.words import FAMILY_TITLES
from subprofile.study.finished import plain
from subprofile.study.results import Result
from subprofile.study.statistics.metrics import ROC_POINTS
from subprofile.study.verdicts import answers

Panels = dict[str, dict[str, np.ndarray]]
# What fits on a printed page.
_MOST_ROWS = 36
_LOOK_FOR = {
    "within": "Look for intervals wholly to the right of the dashed line, which is chance.",
    "center": "A high AUC here is a warning: the data reveal where a person was examined.",
    "pooled": "Compare with center alone: a classifier could reach that without seeing disease.",
    "transfer": "AUC ignores the decision threshold, so read this with the balanced accuracies.",
}


def intervals(
    rows: pd.DataFrame, experiments: list[NamedExperiment], metric: str = "auc"
) -> np.ndarray:
    """(experiments, 3): the value and its bounds, or NaN."""
    bounds = ["low", "high"] if metric == "difference" else [f"{metric}_low", f"{metric}_high"]
    values = np.column_stack([rows[key].to_numpy(float) for key in (metric, *bounds)])
    found = dict(zip(rows["experiment"].tolist(), values, strict=True))
    return np.reshape([found.get(each.name, [np.nan] * 3) for each in experiments], (-1, 3))


def auc_label(experiment: NamedExperiment) -> str:
    """For a row that shows its AUC."""
    if experiment.any_disease:
        return experiment.label.replace(experiment.contrast, experiment.joined, 1)
    return experiment.label


def forests(
    section: str,
    name: str,
    title: str,
    caption: str,
    labels: list[str],
    panels: Panels,
    measure: str = "AUC",
    reference: float = 0.5,
    rates: bool = True,
) -> Iterator[Figure]:
    """One forest plot, or several if it is long. Series and panels without values are dropped."""
    order = list(dict.fromkeys(key for panel in panels.values() for key in panel))
    panels = {
        heading: kept
        for heading, panel in panels.items()
        if (kept := {key: values for key, values in panel.items() if np.isfinite(values).any()})
    }
    if not panels:
        return
    every = np.append([v for panel in panels.values() for v in panel.values()], reference)
    low, high = float(np.nanmin(every)), float(np.nanmax(every))
    pad = 0.04 * (high - low) or 0.01
    limits = (max(low - 0.04, 0), 1.0) if rates else (low - pad, high + pad)
    parts = np.array_split(np.arange(len(labels)), -(-len(labels) // _MOST_ROWS))
    for number, rows in enumerate(parts, 1):
        part = {key: {k: v[rows] for k, v in panel.items()} for key, panel in panels.items()}
        draw = partial(
            forest, [labels[row] for row in rows], part, order, measure, reference, limits
        )
        ending, suffix = (f", part {number}", f"_{number}") if len(parts) > 1 else ("", "")
        yield Figure(section, f"{name}{suffix}.svg", title + ending, caption, draw)


def result_figures(view: View) -> Iterator[Figure]:
    for family in FAMILY_TITLES:
        yield from _aucs(view, family)
    yield _roc(view)
    yield from _by_center(view)
    yield from _differences(view)


def _by_classifier(
    rows: pd.DataFrame, experiments: list[NamedExperiment], metric: str = "auc"
) -> dict[str, np.ndarray]:
    groups = rows.groupby("classifier", sort=False)
    return {answers.title(str(name)): intervals(own, experiments, metric) for name, own in groups}


def _aucs(view: View, family: str) -> Iterator[Figure]:
    study, experiments = view.study, view.family(family)
    rows = plain(study.metrics.drop(study.baselines.index))
    patterns = study.masks["patterns"]
    # Each pattern's own components would take too many panels. The table of all results has them.
    sets = [name for name in study.feature_sets if len(patterns) < 2 or name not in patterns]
    panels = {
        view.features_title(name).replace(", ", ",\n"): _by_classifier(
            rows[rows["features"] == name], experiments
        )
        for name in sets
    }
    panels["baselines"] = _by_classifier(study.baselines, experiments)
    caption = f"Held-out AUC with 95% intervals over people. {_LOOK_FOR[family]}"
    if any(len(each.classes) > 2 and not each.any_disease for each in experiments):
        caption += " With three or more classes, it is the mean of each class against the rest."
    caption += marks_explained(experiments)
    labels = [auc_label(each) for each in experiments]
    yield from forests("auc", f"auc_{family}", FAMILY_TITLES[family], caption, labels, panels)


def _roc(view: View) -> Figure:
    plots = []
    for family in (family for family in FAMILY_TITLES if view.family(family)):
        plots.append(Curves(FAMILY_TITLES[family].replace(" to", "\nto").replace(", ", ",\n")))
        for each in view.family(family):
            curve = np.column_stack([[0, *ROC_POINTS], [0, *each.result.roc]])
            group = each.joined or each.contrast
            plots[-1].groups.setdefault("centers" if family == "center" else group, []).append(
                curve
            )
    caption = (
        f"One held-out curve of {view.classifier} for each experiment. Look for curves that bend to"
        " the top left; the dotted line is chance."
    )
    if any(each.mark for each in view.experiments.values()):
        caption += " Results that are confounded, or not independent, are included."
    draw = partial(curves, plots, 4, ROC_AXES, (0, 1.02), DIAGONAL, whole=False)
    return Figure("auc", "roc.svg", "Every ROC curve", caption, draw)


def _by_center(view: View) -> Iterator[Figure]:
    """Of each contrast's largest pooled experiment. The page's table has the others."""
    study, labels = view.study, []
    values = {name: list[tuple[float, float, float]]() for name in study.classifiers}
    chosen = [largest(group, 1)[0] for group in view.by_contrast("pooled").values()]
    chosen = [each for each in chosen if len(each.classes) == 2][:3]
    for each in chosen:
        sizes = study.counts.loc[each.result.design.centers, list(each.classes)].min(axis=1)
        results = {name: study.lead_results(name).get(each.name) for name in values}
        for center in [*sizes.index[sizes >= view.fewest], None]:
            place = f"at {view.short[center]}" if center else "within all centers"
            labels.append(f"{each.name}: {each.contrast}, {place}{each.mark}")
            for name, found in values.items():
                found.append(_auc_at(results[name], center))
    caption = (
        "The largest pooled experiments, judged only on pairs of people from the same center, so"
        " that center cannot help. Look for a center where the classifier fails."
        f"{marks_explained(chosen)}"
    )
    panels = {"": {answers.title(name): np.array(found) for name, found in values.items()}}
    yield from forests("pooled", "auc_by_center", "Results per center", caption, labels, panels)


def _auc_at(result: Result | None, center: str | None) -> tuple[float, float, float]:
    aucs = {each.center: each.auc for each in result.centers} if result else {}
    return aucs.get(center) or (np.nan, np.nan, np.nan)


def _differences(view: View) -> Iterator[Figure]:
    kinds = {
        "classifier": ("One classifier against another", "the first named"),
        "tuning": ("Tuned against untuned", "tuning"),
    }
    for kind, (title, favored) in kinds.items():
        tests = view.study.tests[view.study.tests["kind"] == kind]
        if kind == "classifier":
            tests = plain(tests)
            first, second = (tests[key].map(answers.title) for key in ("classifier", "against"))
            tests = tests.assign(
                classifier=[f"{a} minus {b}" for a, b in zip(first, second, strict=True)]
            )
        tested = set(tests["experiment"])
        experiments = [each for each in view.experiments.values() if each.name in tested]
        caption = (
            f"Paired differences in held-out AUC. Right of the dashed line favors {favored}. These"
            " 95% intervals are not corrected for the number of comparisons, so expect one in"
            f" twenty to miss zero by luck.{marks_explained(experiments)}"
        )
        series = _by_classifier(tests, experiments, "difference")
        yield from forests(
            kind,
            f"difference_{kind}",
            title,
            caption,
            [auc_label(each) for each in experiments],
            {next(iter(series)) if len(series) == 1 else "": series},
            "Difference in AUC",
            reference=0,
            rates=False,
        )
