"""The tables of every experiment's results and tests."""

from subprofile.report.html import TextTable
from subprofile.report.study.view import View, verdict
from subprofile.report.study.words import NONE, p_value, shown
from subprofile.study.finished import of_classifier
from subprofile.study.results import Result
from subprofile.study.statistics.estimate import Estimate
from subprofile.study.verdicts.answers import title

Cells = dict[str, str]


def _experiment(view: View, name: str, joined: bool = True) -> Cells:
    """`joined` says that the row has an AUC, which may join several diseases."""
    each = view.experiments[name]
    design, task = each.result.design, each.question if joined else each.contrast
    cells = {"Experiment": name, "Diagnoses": task}
    if design.diagnosis:
        cells["Diagnoses"] = f"Which center, {each.place}"
    if view.several_centers:
        cells["Trained at"] = view.listed(design.train_centers)
        cells["Tested at"] = view.listed(design.test_centers)
    return cells


def _method(view: View, features: str, classifier: str, tuned: bool, harmonization: str) -> Cells:
    return {
        "Features": view.features_title(features) if features in view.study.feature_sets else NONE,
        "Classifier": f"{title(classifier)}, tuned" if tuned else title(classifier),
        "Harmonizer": harmonization if view.several_centers else "",
    }


def _measures(result: Result) -> Cells:
    return {
        "People": str(result.n),
        "AUC": shown(result.auc),
        "Sensitivity": shown(result.sensitivity),
        "Specificity": shown(result.specificity),
    }


def experiments(view: View) -> TextTable:
    """The leading result of each."""
    rows = [
        _experiment(view, name) | _measures(each.result) | {"Verdict": verdict(each.result)}
        for name, each in view.experiments.items()
    ]
    return TextTable.of(rows)


def results(view: View) -> TextTable:
    rows = [
        _experiment(view, result.experiment)
        | _method(view, *result.variant)
        | {"Verdict": verdict(result)}
        | _measures(result)
        | {
            "AUC at one age": shown(result.auc_matched),
            "Balanced accuracy": shown(result.balanced_accuracy),
        }
        for result in view.study.results
    ]
    return TextTable.of(rows)


def confounders(view: View) -> TextTable:
    """Each pair of diagnoses in the main experiments, and any other that is confounded."""
    main = {each.name for each in view.main_pairs} or {each.name for each in view.main}
    rows = [
        {"Experiment": each.label, "AUC": shown(pair.auc), "Reading": pair.reason}
        for name, each in view.experiments.items()
        for pair in each.result.verdicts
        if name in main or pair.word == "confounded"
    ]
    return TextTable.of(rows)


def transfers(view: View) -> TextTable:
    """The leading classifier's balanced accuracy with each harmonizer."""
    table = of_classifier(view.study.transfers, view.study.classifiers[0])
    methods, rows = list(table["harmonization"].unique()), []
    found = {
        (row["experiment"], row["harmonization"]): Estimate.of(row, "balanced_accuracy")
        for row in table.to_dict("records")
    }
    for each in view.family("transfer"):
        cells = _experiment(view, each.name, joined=False)
        cells["Experiment"] += each.mark
        names = {m: "No harmonizer" if m == "none" else m for m in methods}
        rows.append(cells | {names[m]: shown(found.get((each.name, m))) for m in methods})
    return TextTable.of(rows)


def centers(view: View) -> TextTable:
    """Pooled results at each center. Groups too small to show have no figure."""
    rows = [
        {
            "Experiment": name + view.experiments[name].mark,
            "Diagnoses": view.experiments[name].question,
            "Tested at": each.center,
            "Classifier": title(classifier),
            "People": str(each.n),
            "AUC": shown(each.auc),
            "Sensitivity": NONE if each.sensitivity is None else f"{each.sensitivity:.2f}",
            "Specificity": NONE if each.specificity is None else f"{each.specificity:.2f}",
        }
        for classifier in view.study.classifiers
        for name, result in view.study.lead_results(classifier).items()
        for each in result.centers
        if each.center
    ]
    return TextTable.of(rows)


def permutations(view: View) -> TextTable:
    rows = [
        _experiment(view, result.experiment)
        | _method(view, *result.variant)
        | {"AUC": shown(result.auc), "Permutation p": p_value(result.p_permutation)}
        | {"Verdict": verdict(result)}
        for result in view.study.results
        if result.p_permutation is not None
    ]
    return TextTable.of(rows)


def tests(view: View, kind: str) -> TextTable:
    measure = "balanced accuracy" if kind == "harmonization" else "AUC"
    rows = []
    for row in view.study.tests[view.study.tests["kind"] == kind].to_dict("records"):
        cells = _experiment(view, row["experiment"], joined=measure == "AUC")
        cells["Experiment"] += view.experiments[row["experiment"]].mark
        cells |= _method(view, "", row["classifier"], row["tuned"], row["harmonization"])
        cells["Against"] = title(row["against"])
        cells[f"Difference in {measure}"] = str(
            Estimate(row["difference"], row["low"], row["high"])
        )
        rows.append(cells | {"p": p_value(row["p"]), "Holm's p": p_value(row["p_adjusted"])})
    return TextTable.of(rows)


def confusions(view: View) -> dict[str, TextTable]:
    tables = {}
    for each in view.experiments.values():
        names = [view.short[label] for label in each.classes]
        rows = [
            [name, *(f"{round(people, 1):g}" for people in row)]
            for name, row in zip(names, each.result.confusion, strict=True)
        ]
        tables[each.label] = TextTable(["", *names], rows)
    return tables
