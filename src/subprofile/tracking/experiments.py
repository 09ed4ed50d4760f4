"""MLflow's experiments: what each holds, how its list of runs is laid out, and finding it again."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from subprofile.names import slugs
from subprofile.tracking import internals
from subprofile.tracking.backend import Connection
from subprofile.tracking.records import DESCRIPTION, StoredExperiment

STUDIES, MODEL, EVALUATIONS = "studies", "model", "evaluations"
# Holds the name that an experiment was made with, so that users can rename it.
MADE_AS = "subprofile.made_as"
# MLflow keeps each saved view in a tag.
_VIEW, RESULTS = "mlflow.sharedViewState.", "results"
_KIND = {"mlflow.experimentKind": "custom_model_development"}
_NESTING = (
    "The runs at the top level have the leading features, and are untuned and unharmonized. "
    "Other features, tuned and harmonized runs, and baselines are nested under them."
)
DESCRIPTIONS = {
    STUDIES: "One run for each study, with its answers, mean results and report. "
    "Tick two and press Compare to see what a change of settings or data did.",
    "within": f"Can diagnoses be told apart at one center, in cross-validation? {_NESTING}",
    "center": "Can centers be told apart, among people with one diagnosis? A high AUC means that "
    f"scanners, protocols or recruitment differ. {_NESTING}",
    "pooled": f"Can diagnoses be told apart when several centers are pooled? {_NESTING}",
    "transfer": f"Does a classifier work at a center that it was not trained on? {_NESTING}",
    MODEL: "Portable models, each with its card. `subprofile register` gives one a version.",
    EVALUATIONS: "Frozen models tested on new labeled data by `subprofile evaluate`, and several "
    "such tests joined by `subprofile pool`.",
}
# Each list shows those of these that its runs have.
_COLUMNS = [
    "tags.`answer.diagnosis`",
    "tags.`answer.transfer`",
    "tags.`verdict`",
    "metrics.`auc`",
    "metrics.`balanced_accuracy`",
    "metrics.`n`",
    "metrics.`model.balanced_accuracy`",
    "metrics.`model.held_out_centers_as_is`",
    "metrics.`nested_balanced_accuracy`",
    "metrics.`held_out_centers_as_is`",
    "attributes.`Dataset`",
    "attributes.`Source`",
]
_NAME_COLUMN = "attributes.`Run Name`"
# How a list of runs is laid out. By itself, MLflow shows no result and cuts names short.
LAYOUT: dict[str, Any] = {
    "selectedColumns": _COLUMNS,
    "columnOrder": [_NAME_COLUMN, *_COLUMNS],
    "columnWidths": {_NAME_COLUMN: 560},
    "runsHiddenMode": "SHOW_ALL",
}


def paged(search: Callable[..., Any], *arguments: Any, **options: Any) -> Iterator[Any]:
    """Everything that one of the client's searches finds."""
    token = None
    while True:
        page = search(*arguments, **options, page_token=token)
        yield from page
        if not (token := page.token):
            return


def view_tag(key: str, name: str, state: dict[str, Any]) -> dict[str, str]:
    return {_VIEW + key: json.dumps({"name": name, "createdAt": 0, "state": json.dumps(state)})}


def view_address(experiment_id: str, key: str | None) -> str:
    """The part of a UI's address that opens a list of runs, in a saved view if one is named."""
    view = f"&viewStateShareKey={key}" if key else ""
    return f"#/experiments/{experiment_id}/runs?workflowType=machine_learning{view}"


def all_experiments(connection: Connection) -> list[StoredExperiment]:
    """Newest first, with those that are deleted."""
    if connection.database:
        return internals.stored_experiments(connection.database)
    from mlflow.entities import ViewType

    return [
        StoredExperiment(
            each.experiment_id,
            each.name,
            each.lifecycle_stage == "deleted",
            each.artifact_location,
            each.tags,
        )
        for each in paged(connection.client.search_experiments, ViewType.ALL)
    ]


def experiment(connection: Connection, prefix: str, kind: str) -> StoredExperiment:
    """The experiment `prefix/kind`, also if it was renamed. It is made or restored if need be."""
    name = f"{prefix}/{kind}"
    tags = _KIND | {MADE_AS: name, DESCRIPTION: DESCRIPTIONS[kind]}
    tags |= view_tag(RESULTS, "Results", LAYOUT)
    if (found := _find(connection, name)) is None:
        _create(connection, name, tags)
        found = _find(connection, name)
        assert found is not None
    if found.deleted:
        connection.client.restore_experiment(found.id)
    add_missing_tags(connection, found, tags)
    return found


def _find(connection: Connection, name: str) -> StoredExperiment | None:
    experiments = all_experiments(connection)
    ours = [each for each in experiments if each.tags.get(MADE_AS) == name]
    return next(iter(ours or [each for each in experiments if each.name == name]), None)


def _create(connection: Connection, name: str, tags: dict[str, str]) -> None:
    if connection.database and connection.artifacts:
        location = (connection.artifacts / slugs([name])[0]).as_uri()
        beside = {internals.BESIDE_DATABASE: "true"}
        internals.insert_experiment(connection.database, name, location, tags | beside)
        return
    from mlflow.exceptions import MlflowException

    try:
        connection.client.create_experiment(name, None, tags)
    except MlflowException:
        if _find(connection, name) is None:  # else a teammate was quicker
            raise


def add_missing_tags(connection: Connection, found: StoredExperiment, tags: dict[str, str]) -> None:
    """What users have written stays."""
    if connection.database:
        internals.add_experiment_tags(connection.database, found.id, tags)
        return
    from mlflow.exceptions import MlflowException

    for key in tags.keys() - found.tags.keys():
        try:
            connection.client.set_experiment_tag(found.id, key, tags[key])
        except MlflowException:
            if key not in connection.client.get_experiment(found.id).tags:  # else a teammate set it
                raise


def describe_default(connection: Connection) -> None:
    """MLflow has this experiment in every store."""
    text = "subprofile puts no results here. `mlflow run` notes each of its launches here."
    for each in all_experiments(connection):
        if each.id == "0":
            add_missing_tags(connection, each, _KIND | {DESCRIPTION: text})
