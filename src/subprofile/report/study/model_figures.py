"""The figures of what GMLVQ learned, and of tuning, with their captions."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from subprofile.names import slugs
from subprofile.report.drawing.charts import Curves, curves
from subprofile.report.drawing.figure import Figure
from subprofile.report.drawing.model_charts import Plane, discriminant, prototypes
from subprofile.report.drawing.palette import COLORS
from subprofile.report.drawing.raster import shorten
from subprofile.report.study.view import NamedExperiment, View, largest
from subprofile.study.finished import of_classifier
from subprofile.study.verdicts import answers

MOST_CONTRASTS, _MOST_CENTERS = 3, 3


def side_by_side(view: View) -> dict[str, list[NamedExperiment]]:
    """The two-class experiments to compare across centers, by a name for their files."""
    for family in ("within", "pooled", "transfer", "center"):
        groups = [group for classes, group in view.by_contrast(family).items() if len(classes) == 2]
        if groups := groups[:MOST_CONTRASTS]:
            names = slugs(group[0].contrast for group in groups)
            chosen = (largest(group, _MOST_CENTERS) for group in groups)
            return dict(zip(names, chosen, strict=True))
    return {}


def model_figures(view: View) -> Iterator[Figure]:
    for name, experiments in side_by_side(view).items():
        yield _prototypes(view, name, experiments)
    yield from _discriminant(view)
    yield from _tuning(view)


def _prototypes(view: View, name: str, experiments: list[NamedExperiment]) -> Figure:
    # Only a table's columns are the same features in every experiment.
    if not view.study.cohort["columns"]:
        experiments = largest(experiments, 1)
    models, leading = {}, []
    for each in experiments:
        model = each.result.gmlvq
        assert model is not None
        models[shorten(each.label, 40)] = np.array(model.prototypes), np.array(model.relevances)
        top = np.argsort(-np.array(model.relevances), kind="stable")[:3]
        leading.append(f"{each.name}: {', '.join(each.result.feature_names[i] for i in top)}")
    first = experiments[0]
    caption = (
        "GMLVQ, fitted to all people of an experiment. Prototypes stand for their class, and"
        " relevances, which add up to 1, say how much each feature counts."
    )
    if view.study.cohort["columns"]:
        caption += (
            " Look for features that matter in every column: a peak in only one may be noise."
            f" The most relevant are {'; '.join(leading)}."
        )
    else:
        caption += " The features are numbered principal components; the brain maps show them."
    order = list(view.study.counts.index if first.family == "center" else view.study.counts.columns)
    classes = {view.short[label]: order.index(label) for label in first.classes}
    draw = partial(prototypes, models, classes, first.result.feature_names)
    title = f"Prototypes and relevances, {first.contrast}"
    return Figure("prototypes", f"prototypes_{name}.svg", title, caption, draw)


def _discriminant(view: View) -> Iterator[Figure]:
    # More classes than shapes and colors cannot be told apart in a picture.
    chosen = [each for each in view.main if 2 < len(each.classes) <= 2 * len(COLORS)][:1]
    planes, places = [], view.study.places
    for each in chosen or view.main_pairs[:MOST_CONTRASTS]:
        model = each.result.gmlvq
        assert model is not None
        planes.append(
            Plane(
                shorten(each.label, 40).replace(", ", "\n", 1),
                [view.short[label] for label in each.classes],
                places.loc[places["experiment"] == each.name, ["class", "x", "y"]].to_numpy(float),
                np.array(model.prototype_places),
                model.eigenvalues[:2],
            )
        )
    caption = (
        "Scans along GMLVQ's two leading directions, each with its share of the relevance. Large"
        " marks are prototypes. Where one direction is enough, each class has a band in which"
        " height means nothing. The model was fitted to these same people, so the groups look"
        " further apart than they would for new people, even if the data are noise. Look for"
        " outliers and subgroups, not for performance."
    )
    if planes:
        draw = partial(discriminant, planes)
        yield Figure("plane", "discriminant_space.png", "The discriminant space", caption, draw)


def _tuning(view: View) -> Iterator[Figure]:
    trials = view.study.leading(view.study.details("trials"))
    if trials.empty or trials.groupby(["experiment", "classifier"]).size().max() < 2:
        return
    plots = []
    for name in trials["classifier"].unique():
        plots.append(Curves(answers.title(name)))
        for key, scores in of_classifier(trials, name).groupby("experiment", sort=False)["score"]:
            each = view.experiments[str(key)]
            best = np.column_stack([np.arange(1, len(scores) + 1), scores.cummax()])
            group = "centers" if each.family == "center" else each.contrast
            plots[-1].groups.setdefault(group, []).append(best)
    caption = (
        "The best score so far in each experiment's search: the mean of AUC and balanced accuracy,"
        " cross-validated inside the training set. Lines that still climb at the right call for"
        " more trials. The best of many scores is too high, so never quote it as performance."
    )
    starts = (line[0, 1] for plot in plots for group in plot.groups.values() for line in group)
    limits = min(starts) - 0.02, trials["score"].max() + 0.02
    draw = partial(curves, plots, 3, ("Trial", "Best tuning score so far"), limits, [])
    yield Figure("tuning", "tuning.svg", "Tuning curves", caption, draw)
