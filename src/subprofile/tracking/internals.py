"""All use of MLflow's private parts: its tables, its schema and its web application.

No public interface builds a schema in memory, tells whether one is outdated, changes a path, or
handles runs in bulk. Through the client, each of a study's hundreds of runs is eight transactions,
and importing it takes longer than all the rest of publishing to a local store.
"""

import json
import logging
import sqlite3
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.request import url2pathname

from subprofile.tracking.records import RunRecord, StoredExperiment, StoredRun

# The tag of experiments whose artifacts lie beside the database, wherever that is moved.
BESIDE_DATABASE = "subprofile.artifacts_beside_database"
_PATH_COLUMNS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


def empty_database() -> bytes:
    """Built in memory, since on a disk each of MLflow's migrations waits for a flush."""
    import sqlalchemy
    from mlflow.store.db.utils import _initialize_tables

    with closing(sqlite3.connect(":memory:")) as database:
        engine = sqlalchemy.create_engine("sqlite://", creator=lambda: database)
        _initialize_tables(engine)
        content = database.serialize()
        engine.dispose()
    return content


def revisions() -> list[str]:
    """The schemas that the installed MLflow knows, newest first."""
    from alembic.script import ScriptDirectory
    from mlflow.store import db_migrations

    scripts = ScriptDirectory(db_migrations.__path__[0])
    return [script.revision for script in scripts.walk_revisions()]


def revision(database: sqlite3.Connection) -> str:
    return str(database.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0])


@contextmanager
def transaction(file: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(file, timeout=60)) as database, database:
        yield database


def follow_move(database: sqlite3.Connection, artifacts: Path) -> None:
    """MLflow stores absolute paths. After a move, point them at `artifacts`."""
    query = (
        "SELECT artifact_location FROM experiments "
        "JOIN experiment_tags USING (experiment_id) WHERE key = ?"
    )
    before = {uri.rpartition("/")[0] for (uri,) in database.execute(query, [BESIDE_DATABASE])}
    for old in before - {artifacts.as_uri()}:
        _replace_prefix(database, old, artifacts.as_uri())
        # MLflow writes some locations as plain paths.
        _replace_prefix(database, url2pathname(old.removeprefix("file://")), str(artifacts))


def _replace_prefix(database: sqlite3.Connection, old: str, new: str) -> None:
    for table, columns in _PATH_COLUMNS.items():
        for column in columns:
            database.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE substr({column}, 1, length(:old) + 1) = :old || '/'",
                {"old": old, "new": new},
            )


def stored_experiments(file: Path) -> list[StoredExperiment]:
    """Newest first, with those that are deleted."""
    query = (
        "SELECT experiment_id, name, lifecycle_stage, artifact_location, "
        "(SELECT json_group_object(key, value) FROM experiment_tags AS tags "
        "WHERE tags.experiment_id = experiments.experiment_id) "
        "FROM experiments WHERE workspace = 'default' ORDER BY experiment_id DESC"
    )
    with transaction(file) as database:
        rows = database.execute(query).fetchall()
    return [
        StoredExperiment(str(number), name, stage == "deleted", location, json.loads(tags))
        for number, name, stage, location, tags in rows
    ]


def insert_experiment(file: Path, name: str, location: str, tags: Mapping[str, str]) -> None:
    """A store's first experiment gets the id 0, which MLflow takes for its Default."""
    statement = (
        "INSERT INTO experiments (experiment_id, name, artifact_location, lifecycle_stage, "
        "creation_time, last_update_time) "
        "SELECT coalesce(max(experiment_id) + 1, 0), :name, :location, 'active', :now, :now "
        "FROM experiments"
    )
    values = {"name": name, "location": location, "now": int(time.time() * 1000)}
    with transaction(file) as database:
        _insert_experiment_tags(database, database.execute(statement, values).lastrowid, tags)


def add_experiment_tags(file: Path, experiment_id: str, tags: Mapping[str, str]) -> None:
    with transaction(file) as database:
        _insert_experiment_tags(database, int(experiment_id), tags)


def _insert_experiment_tags(
    database: sqlite3.Connection, experiment_id: int | None, tags: Mapping[str, str]
) -> None:
    database.executemany(
        "INSERT INTO experiment_tags (experiment_id, key, value) VALUES (?, ?, ?) "
        "ON CONFLICT DO NOTHING",
        [(experiment_id, *pair) for pair in tags.items()],
    )


def stored_runs(file: Path, experiment_id: str, data_digest: str) -> list[StoredRun]:
    """The active runs on some data, without the metrics and parameters that a search loads."""
    query = (
        "SELECT run_uuid, status, start_time, artifact_uri, json_group_object(key, value) "
        "FROM runs JOIN tags USING (run_uuid) WHERE experiment_id = ? "
        "AND lifecycle_stage = 'active' GROUP BY run_uuid "
        "HAVING max(key = 'data_digest' AND value = ?)"
    )
    with transaction(file) as database:
        rows = database.execute(query, (int(experiment_id), data_digest)).fetchall()
    return [
        StoredRun(run_id, status, start, address, json.loads(tags))
        for run_id, status, start, address, tags in rows
    ]


def insert_runs(
    file: Path, experiment_id: str, location: str, records: Sequence[RunRecord]
) -> list[str]:
    """Add finished runs to a local store in one transaction, and return their ids."""
    ids = sorted(uuid.uuid4().hex for _ in records)  # indexes grow fastest in order
    with transaction(file) as database:
        database.execute("PRAGMA cache_size = -65536")  # kB, so that no page is written twice
        runs = dict(zip(ids, records, strict=True))
        _insert_runs(database, int(experiment_id), location, runs)
        _insert_values(database, runs)
        _insert_datasets(database, int(experiment_id), runs)
    return ids


def _insert_runs(
    database: sqlite3.Connection, experiment_id: int, location: str, runs: dict[str, RunRecord]
) -> None:
    database.executemany(
        "INSERT INTO runs (run_uuid, name, experiment_id, artifact_uri, start_time, end_time, "
        "status, lifecycle_stage, user_id, source_type, source_name, entry_point_name, "
        "source_version) "
        "VALUES (?, ?, ?, ?, ?, ?, 'FINISHED', 'active', 'unknown', 'UNKNOWN', '', '', '')",
        (
            (run, each.title, experiment_id, f"{location}/{run}/artifacts", each.start, each.start)
            for run, each in runs.items()
        ),
    )


def _insert_values(database: sqlite3.Connection, runs: dict[str, RunRecord]) -> None:
    params = [(run, *pair) for run, each in runs.items() for pair in each.text_params.items()]
    tags = [(run, *pair) for run, each in runs.items() for pair in each.all_tags.items()]
    for table, pairs in (("params", params), ("tags", tags)):
        database.executemany(f"INSERT INTO {table} (run_uuid, key, value) VALUES (?, ?, ?)", pairs)
    points = [(run, *point, each.start) for run, each in runs.items() for point in each.points()]
    latest = {point[:2]: point for point in points}
    for table, rows in (("metrics", points), ("latest_metrics", latest.values())):
        database.executemany(
            f"INSERT INTO {table} (run_uuid, key, step, value, timestamp, is_nan) "
            "VALUES (?, ?, ?, ?, ?, 0)",
            rows,
        )


def _insert_datasets(
    database: sqlite3.Connection, experiment_id: int, runs: dict[str, RunRecord]
) -> None:
    rows = [
        vars(each.dataset) | {"experiment": experiment_id, "run": run, "new": uuid.uuid4().hex}
        for run, each in runs.items()
        if each.dataset
    ]
    database.executemany(
        "INSERT INTO datasets (dataset_uuid, experiment_id, name, digest, dataset_source_type, "
        "dataset_source, dataset_profile) "
        "VALUES (:new, :experiment, :name, :digest, :source_type, :source, :profile) "
        "ON CONFLICT DO NOTHING",
        rows,
    )
    database.executemany(
        "INSERT INTO inputs (input_uuid, source_type, source_id, destination_type, "
        "destination_id) SELECT :new, 'DATASET', dataset_uuid, 'RUN', :run FROM datasets "
        "WHERE experiment_id = :experiment AND name = :name AND digest = :digest",
        rows,
    )


def web_application(uri: str, artifacts: Path, change_page: Callable[[str], str]) -> Any:
    """MLflow's UI and API on a store, with the start page passed through `change_page`."""
    with warnings.catch_warnings(action="ignore"):  # about MLflow's own use of its libraries
        from mlflow.server import app
        from mlflow.server.fastapi_app import create_fastapi_app
        from mlflow.server.handlers import initialize_backend_stores

    # The UI asks for each file in a way that only cloud storage offers, and then in the plain way.
    handlers = logging.getLogger("mlflow.server.handlers")
    handlers.addFilter(lambda record: "Presigned download" not in record.getMessage())
    initialize_backend_stores(uri, uri, artifacts.as_uri())
    page = Path(app.static_folder or "", "index.html").read_text(encoding="utf-8")
    (start,) = (rule.endpoint for rule in app.url_map.iter_rules() if rule.rule == "/")
    app.view_functions[start] = lambda: change_page(page)
    application = create_fastapi_app(app)

    async def without_assistant(scope: dict[str, Any], receive: Any, send: Any) -> None:
        # It would hand the store to a language model, and MLflow has no switch for it.
        if "/mlflow/assistant" in scope.get("path", ""):
            scope = scope | {"path": "/none", "raw_path": b"/none"}
        await application(scope, receive, send)

    return without_assistant
