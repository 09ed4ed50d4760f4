"""Registering models, listing them, and fetching one by a `models:/` URI.

A model is known by its checksum, so asking twice adds neither a run nor a version.
"""

import re
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import wrap
from typing import TYPE_CHECKING

from subprofile.errors import InputError, Problem
from subprofile.model.folder import load_model
from subprofile.model.portable import Model
from subprofile.names import suggestion
from subprofile.tracking import experiments
from subprofile.tracking.backend import Store
from subprofile.tracking.evaluations import EVALUATION, show_evaluations
from subprofile.tracking.model.pyfunc import PORTABLE
from subprofile.tracking.model.run import (
    CHECKSUM,
    PYFUNC,
    ModelFacts,
    extend_description,
    has_files,
    log_model,
)
from subprofile.tracking.publishing import Publisher
from subprofile.tracking.records import fitted

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run
    from mlflow.entities.model_registry import ModelVersion

CHAMPION = "champion"
_URI = re.compile(r"models:/(?P<name>[^/@]+)(@(?P<alias>[\w-]+)|/(?P<version>\d+|latest))")
_SHOWN = (
    "classes", "people", "balanced_accuracy", "auc", "held_out_centers", "verdict", "simulated",
    "adapted", "suits",
)  # fmt: skip
_ABREAST, _CELL = 3, 22  # versions side by side, and characters for each
_LONGEST_CARD = 4000  # characters, which leaves room for evaluations
_AGAIN = "Run `subprofile register` on the model's folder again."
_PURPOSE = (
    "Portable models of subprofile, for research only. Each version's page has its card, its "
    "limits and its evaluations. List them with `subprofile models`, and use one with "
    "`subprofile predict 'models:/{name}@ALIAS' INPUT...`."
)


def register(
    store: Store,
    prefix: str,
    model: ModelFacts,
    name: str = "subprofile",
    alias: str | None = None,
    force: bool = False,
) -> list[str]:
    """Make `model` a version of `name` with an alias, and say what changed."""
    alias = alias or _default_alias(model)
    _check_names(name, alias)
    with store.explained(f"register {name}"), store.connect() as connection:
        client = connection.client
        found = client.search_registered_models(f"name = '{name}'")
        aliases = client.get_registered_model(name).aliases if found else {}
        old = client.get_model_version(name, aliases[alias]) if alias in aliases else None
        if alias == CHAMPION and not force and (reason := _objection(model, old)):
            fix = f"Give it another --alias, such as challenger, or add --force to move {alias}."
            raise InputError(Problem(f"this model cannot simply be {alias}: {reason}", fix))
        if not found:
            client.create_registered_model(name)
        if not (found and found[0].description):
            client.update_registered_model(name, _PURPOSE.format(name=name))
        new, is_new = _version(Publisher(connection, prefix, experiments.MODEL), name, model)
        client.set_registered_model_alias(name, alias, new.version)
        show_evaluations(connection, model.checksum)
        new = client.get_model_version(name, new.version)
    lines = [f"This model {'is now' if is_new else 'was already'} version {new.version} of {name}."]
    if old and str(old.version) != str(new.version):
        lines.append(f"{alias} moves from version {old.version} to {new.version}.")
        lines += _side_by_side([old, new])
        if old.tags.get("data_digest") != new.tags["data_digest"]:
            lines.append("They were tested on different data, so this is no direct contest.")
    else:
        lines += _side_by_side([new])
    where = f", with --study {store.argument}" if store.argument else ""
    return [*lines, f"Use it as models:/{name}@{alias}{where}"]


def _default_alias(model: ModelFacts) -> str:
    if not model.adapted:
        return CHAMPION
    center = "-".join(re.findall(r"[a-z0-9]+", model.center.lower()))
    # Two centers must never share an alias, also where a name has letters that an alias cannot.
    readable = center and re.fullmatch(r"[A-Za-z0-9 ]+", model.center)
    return f"adapted-{center if readable else model.checksum[:8]}"


def _check_names(name: str, alias: str) -> None:
    if not re.fullmatch(r"[\w-]{1,200}", alias, re.ASCII) or re.fullmatch(
        r"(?i)latest|v\d+", alias
    ):
        fix = "Use letters, digits, - and _. MLflow reserves `latest` and the like of `v1`."
        raise InputError(Problem(f"{alias!r} cannot be an alias", fix))
    if not re.fullmatch(r"\w[\w .-]{0,200}", name):
        raise InputError(Problem(f"{name!r} cannot be a name", "Use letters, digits, - and _."))


def _objection(model: ModelFacts, old: "ModelVersion | None") -> str:
    """Why those who load `champion` would be ill served by `model`, or an empty string."""
    if old and old.tags.get(CHECKSUM) == model.checksum:
        return ""
    if model.adapted:
        return f"it suits {model.suits}"
    if old is None:
        return ""
    if model.simulated:
        return "it was made from simulated data"
    if old.tags.get("simulated") == "True":
        return ""
    if model.verdict not in ("yes", old.tags.get("verdict")):
        return model.weakness
    if set(old.tags.get("classes", model.classes).split("+")) != set(model.classes.split("+")):
        return f"it knows {model.classes}, and version {old.version} knows {old.tags['classes']}"
    for metric in ("balanced_accuracy", "auc"):
        figures, new = re.findall(r"\d\.\d+", old.tags.get(metric, "")), model.estimate(metric)
        if len(figures) == 3 and new and new.value < float(figures[1]):
            return (
                f"its {metric} of {new.value:.2f} lies under the interval of version "
                f"{old.version}, which has {old.tags[metric]}"
            )
    return ""


def _version(publisher: Publisher, name: str, model: ModelFacts) -> tuple["ModelVersion", bool]:
    """A version that loads, and whether it is new."""
    client = publisher.connection.client
    same = client.search_model_versions(f"name = '{name}' AND tags.{CHECKSUM} = '{model.checksum}'")
    for version in same:
        if (old := _run(client, version)) and old.info.lifecycle_stage == "deleted":
            client.restore_run(old.info.run_id)  # or `mlflow gc` would take its files
    run = log_model(publisher, model)
    tags = _tags(model) | {"commit": run.tags["commit"]}
    working = [version for version in same if _loads(client, version)]
    source = f"{run.address}/{PYFUNC}"
    new = working[0] if working else client.create_model_version(name, source, run.id, tags)
    for key in tags.keys() - new.tags.keys():
        client.set_model_version_tag(name, new.version, key, tags[key])
    inputs = "SCAN.nii.gz" if model.reads_scans else "TABLE.csv"
    usage = f"subprofile predict 'models:/{name}/{new.version}' {inputs}"
    if usage not in (new.description or ""):
        extend_description(client, new, fitted(model.description(f"    {usage}"), _LONGEST_CARD))
    # A version cannot be pointed at other files, so those that lost theirs hand on their aliases.
    lost = {str(version.version) for version in same if version not in working}
    for alias, number in client.get_registered_model(name).aliases.items():
        if str(number) in lost:
            client.set_registered_model_alias(name, alias, new.version)
    return new, not working


def _tags(model: ModelFacts) -> dict[str, str]:
    elsewhere = model.at_other_centers()
    tags = model.tags() | {
        CHECKSUM: model.checksum,
        "classes": model.classes,
        "adapted": str(model.adapted),
        "suits": model.suits,
        "held_out_centers": "not tested",
    }
    if elsewhere:
        mean = sum(elsewhere) / len(elsewhere)
        tags["held_out_centers"] = f"{mean:.2f} (lowest {min(elsewhere):.2f})"
    if model.nested:
        tags["people"] = str(model.card["data"]["people"])
        tags |= {metric: str(model.estimate(metric)) for metric in ("balanced_accuracy", "auc")}
    return {key: fitted(value) for key, value in tags.items()}


def _run(client: "MlflowClient", version: "ModelVersion") -> "Run | None":
    from mlflow.exceptions import MlflowException

    try:
        return client.get_run(version.run_id) if version.run_id else None
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None


def _loads(client: "MlflowClient", version: "ModelVersion") -> bool:
    run = _run(client, version)
    return run is not None and has_files(run.info.artifact_uri, client.tracking_uri)


def list_models(store: Store, name: str | None = None) -> list[str]:
    """Each registered model's versions, newest first, with their aliases and results."""
    lines = []
    with store.explained("list the models"), store.read() as client:
        versions = list(experiments.paged(client.search_model_versions))
        names = sorted({version.name for version in versions})
        if name is not None and name not in names:
            fix = suggestion(name, names) if names else "Add one with `subprofile register`."
            raise InputError(Problem(f"no model is registered as {name}", fix))
        for each in [name] if name else names:
            numbers = sorted((int(v.version) for v in versions if v.name == each), reverse=True)
            # Only a version that is fetched by itself comes with its aliases.
            own = [client.get_model_version(each, str(number)) for number in numbers]
            lines.append(each)
            for start in range(0, len(own), _ABREAST):
                lines += [*_side_by_side(own[start : start + _ABREAST], aliases=True), ""]
            for version in own:
                if CHECKSUM in version.tags and not _loads(client, version):
                    lines.append(f"  Version {version.version} lost its files. {_AGAIN}")
    return lines or ["No model is registered. Add one with `subprofile register`."]


def _side_by_side(versions: list["ModelVersion"], aliases: bool = False) -> list[str]:
    evaluations = {key for each in versions for key in each.tags if key.startswith(EVALUATION)}
    rows = [["", *(f"version {each.version}" for each in versions)]]
    if aliases:
        rows.append(["aliases", *(", ".join(each.aliases) or "-" for each in versions)])
    for key in [*_SHOWN, *sorted(evaluations)]:
        rows.append([key, *(each.tags.get(key, "-") for each in versions)])
    lines = []
    for row in rows:
        cells = [wrap(cell, _CELL) for cell in row]
        for line in zip_longest(*cells, fillvalue=""):
            lines.append("  " + "  ".join(cell.ljust(_CELL) for cell in line).rstrip())
    return lines


def fetch(uri: str, study: Path | None) -> Model:
    if not (parts := _URI.fullmatch(uri)):
        fix = "Write models:/NAME@ALIAS or models:/NAME/VERSION."
        raise InputError(Problem(f"{uri} names no model version", fix))
    store = Store.existing(study)
    fix = "`subprofile models` lists names and aliases. Check MLFLOW_TRACKING_URI or --study too."
    with store.explained(f"fetch {uri}", fix), store.read() as client:
        from mlflow.artifacts import download_artifacts

        name, number = parts["name"], parts["version"]
        if parts["alias"]:
            version = client.get_model_version_by_alias(name, parts["alias"])
        elif number == "latest":
            latest = client.get_registered_model(name).latest_versions
            version = max(latest, key=lambda each: int(each.version))
        else:
            version = client.get_model_version(name, number)
        if CHECKSUM not in version.tags:
            raise InputError(Problem(f"{uri} was not registered by `subprofile register`"))
        run = _run(client, version)
        if not (run and has_files(run.info.artifact_uri, client.tracking_uri)):
            raise InputError(Problem(f"the files of {uri} were deleted from MLflow", _AGAIN))
        with TemporaryDirectory() as folder:
            address = f"{run.info.artifact_uri}/{PYFUNC}/{PORTABLE}"
            path = download_artifacts(address, dst_path=folder, tracking_uri=client.tracking_uri)
            return load_model(Path(path))
