"""The `model` stage, and the export of any experiment's model in the same form."""

from pathlib import Path

from subprofile.errors import InputError, Problem
from subprofile.files.workspace import Workspace, read_json, read_workspace
from subprofile.model.card import weakness
from subprofile.model.folder import absent_files, model_files, save_model, write_files
from subprofile.model.portable import Model
from subprofile.model.sharing import SharedScans
from subprofile.model.training.fit import fit_model, whole_cohort
from subprofile.model.training.inputs import Scans
from subprofile.names import suggestion
from subprofile.pipeline.compute import local_workers, workers
from subprofile.pipeline.saved import load_data, load_people, load_store, load_voxels
from subprofile.progress import progress, say, warn
from subprofile.provenance import code_digest, versions
from subprofile.settings.joined import ComputeSettings, Settings
from subprofile.study.settings import FAMILIES, Experiment, TrainingSettings
from subprofile.study.statistics.estimate import Estimate

_SETTINGS = {
    "seed": True,
    "features": True,
    "classifiers": True,
    "covariates": True,
    "components": True,
    "gmlvq": True,
    "svm": True,
    "validation": {"folds", "min_group"},
    "tuning": {"folds"},
}


def model(workspace: Workspace, settings: Settings) -> None:
    workspace.start("model")
    scores = workspace.work("scores")
    people, listed = load_people(scores), settings.experiments.values()
    try:
        experiment = whole_cohort(people, settings.validation.min_group, listed)
        files = model_files(_fit(workspace, None, experiment, settings, settings.compute))
    except InputError as reason:
        warn(f"The study has no model. {reason}")
        files = absent_files(str(reason), read_json(scores / "scores.json")["simulated"])
    write_files(files, workspace.results("model") / "model")


def export_model(folder: Path, name: str, out: Path) -> None:
    """With the settings that the study ran with."""
    with read_workspace(folder, "ingest", "scores", "plan") as workspace:
        plans = [read_json(workspace.work("plan") / f"{family}.json") for family in FAMILIES]
        known = {key: plan for plan in plans for key in plan["experiments"]}
        if name not in known:
            raise InputError(
                Problem(f"the study has no experiment {name}", suggestion(name, known))
            )
        experiment = Experiment(**known[name]["experiments"][name])
        settings = TrainingSettings(**known[name]["settings"])
        fitted = _fit(workspace, name, experiment, settings, ComputeSettings(workers=1))
    save_model(fitted, out)


def _fit(
    workspace: Workspace,
    name: str | None,
    experiment: Experiment,
    settings: TrainingSettings,
    compute: ComputeSettings,
) -> Model:
    data, info = load_data(workspace), read_json(workspace.work("scores") / "scores.json")
    scans = None
    if data.patterns:
        fewest, store = settings.validation.min_group, load_store(workspace)
        shared = SharedScans.load(workspace.work("scores"), data.people, fewest, store)
        scans = Scans(load_voxels(workspace, local_workers(compute)), store, shared)
    lineage = {
        "source_experiment": name,
        "data_digest": info["digest"][:16],
        "code_digest": code_digest()[:16],
        "settings": settings.model_dump(include=_SETTINGS),  # type: ignore[arg-type]
        "versions": versions(),
    }
    origin = {"simulated": info["simulated"], "lineage": lineage}
    cohort = read_json(workspace.work("ingest") / "cohort.json")
    origin |= {key: cohort[key] for key in ("screened_out", "kept_unusable") if key in cohort}
    with workers(compute, [data]), progress("Fitting the model"):
        fitted = fit_model(data, scans, experiment, settings, origin)
    accuracy = Estimate.of(fitted.card["performance"]["nested"], "balanced_accuracy")
    mark = " on SIMULATED data" if fitted.simulated else ""
    say(f"Model of {'/'.join(fitted.classes)}{mark}: nested balanced accuracy {accuracy}")
    if reason := weakness(fitted.card):
        warn(f"Its calls are not all trusted, because {reason}.")
    return fitted
