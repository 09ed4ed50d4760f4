"""The `report` stage: tables and the study page, from saved results alone."""

from pathlib import Path
from typing import Any

import pandas as pd

from subprofile.files.spreadsheet import write_csv
from subprofile.files.workspace import Workspace, write_json
from subprofile.pipeline.compute import workers
from subprofile.pipeline.saved import load_finished
from subprofile.pipeline.stages.diagnostics import load_learning_curves
from subprofile.progress import progress, say, warn
from subprofile.report.study.page import write_report
from subprofile.report.study.view import View
from subprofile.settings.joined import Settings
from subprofile.study.diagnostics.learning_curve import LearningPoint
from subprofile.study.finished import FinishedStudy
from subprofile.study.progression.results import FollowUp, load_follow_up
from subprofile.study.verdicts.answers import Answer
from subprofile.study.verdicts.findings import Findings


def report(workspace: Workspace, settings: Settings) -> None:
    study, learning = load_finished(workspace), load_learning_curves(workspace)
    work, folder = workspace.start("report"), workspace.results("report")
    answers, progression = Findings(study).answers(), load_follow_up(workspace.work("follow"))

    def write_files() -> None:
        _write_tables(study, learning, progression, folder)
        _write_summary(study, answers, folder)

    with workers(settings.compute, local=True), progress("Writing the report"):
        figures = write_report(study, folder, learning, progression, meanwhile=write_files)
    listed = [{"file": each.file, "title": each.title, "caption": each.caption} for each in figures]
    write_json(work / "figures.json", listed)
    _tell(study, answers)


def _overview(study: FinishedStudy) -> pd.DataFrame:
    """With `auc_of`, which says what an AUC of more than two classes is about."""
    experiments = View(study).experiments
    averaged = (experiments[name] for name in study.like_for_like["experiment"])
    joined = {each.family: each.joined for each in averaged if each.joined}
    families = study.overview.index.get_level_values("family")
    return study.overview.assign(auc_of=families.map(joined))


def _tell(study: FinishedStudy, answers: dict[str, Answer]) -> None:
    kind = "SIMULATED data" if study.cohort["simulated"] else "your data"
    features = f"the {study.lead_features} features"
    say(f"\nMeans over experiments on {kind}, with {features}, untuned and unharmonized:")
    table = _overview(study).dropna(axis="columns", how="all").reset_index()
    say(table.round(3).to_string(index=False, na_rep=""))
    say()
    for answer in answers.values():
        if answer.word in ("confounded", "not_independent"):
            warn(f"{answer.question} {answer.headline} {answer.reasons[0]}")
        elif answer.word != "not_tested":
            say(f"{answer.question} {answer.headline}")


def _write_tables(
    study: FinishedStudy,
    learning: dict[str, list[LearningPoint]],
    progression: FollowUp | None,
    folder: Path,
) -> None:
    points = [{"experiment": name} | point.row() for name in learning for point in learning[name]]
    tables = {
        "metrics": study.metrics,
        "tables/comparisons": study.comparisons,
        "tables/centers": study.details("centers"),
        "tables/tuning_trials": study.details("trials"),
        "tables/controls_curve": study.details("controls_curve"),
        "tables/center_identification": pd.DataFrame(each.row() for each in study.identification),
        "tables/subgroups": study.details("subgroups"),
        "tables/learning_curve": pd.DataFrame(points),
        "tables/class_auc": _class_aucs(study),
        "tables/roc": study.roc(),
        "tables/confusion": study.confusion(),
    }
    if progression:
        tables |= {f"tables/{name}": table for name, table in progression.tables().items()}
    (folder / "tables").mkdir()
    for name, table in tables.items():
        if len(table):
            write_csv(table.assign(simulated=study.cohort["simulated"]), folder / f"{name}.csv")


def _class_aucs(study: FinishedStudy) -> pd.DataFrame:
    return pd.DataFrame(
        {"experiment": each.experiment, **each.variant._asdict(), "class": label}
        | auc.columns("auc")
        for each in study.results
        for label, auc in each.class_auc.items()
    )


def _write_summary(study: FinishedStudy, answers: dict[str, Answer], folder: Path) -> None:
    """The few figures that `dvc metrics show` has room for, each with its verdict."""
    summary: dict[str, Any] = {"simulated": study.cohort["simulated"]}
    summary["answers"] = {key: answer.word for key, answer in answers.items()}
    means = _overview(study).drop(columns="experiments").round(4)
    for (family, classifier), row in means.iterrows():
        summary.setdefault(family, {})[classifier] = row.dropna().to_dict()
    write_json(folder / "summary.json", summary)
