"""Keeping a local store usable: made whole or not at all, checked, upgraded and moved."""

import shutil
import sqlite3
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from subprofile.errors import InputError, Problem
from subprofile.files.user_cache import cached
from subprofile.progress import warn
from subprofile.tracking import internals


def sqlite_uri(file: Path) -> str:
    return "sqlite:///" + file.as_posix().replace("%", "%25").replace("?", "%3F")


def prepare(file: Path, artifacts: Path) -> None:
    """Make `file` a database that the installed MLflow opens. The caller holds its lock."""
    empty = cached(f"mlflow-{version('mlflow')}-empty-store", internals.empty_database)
    if not file.exists() or not file.stat().st_size:
        _create(file, empty, artifacts)
    if (found := _checked_revision(file)) != _revision_of(empty):
        if found not in internals.revisions():
            cause = "this store was written by a newer MLflow than the one that is installed"
            raise InputError(Problem(cause, "Run: pip install --upgrade mlflow", file=str(file)))
        _upgrade(file, found)
    with internals.transaction(file) as database:
        internals.follow_move(database, artifacts)


def _create(file: Path, empty: bytes, artifacts: Path) -> None:
    with TemporaryDirectory(prefix=f"{file.name}-new-", dir=file.parent) as folder:
        draft = Path(folder, file.name)
        draft.write_bytes(empty)
        # A client would add this one itself, and point it at the working folder.
        internals.insert_experiment(draft, "Default", (artifacts / "0").as_uri(), {})
        draft.replace(file)


def _revision_of(content: bytes) -> str:
    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(content)
        return internals.revision(database)


def _checked_revision(file: Path) -> str:
    with closing(sqlite3.connect(file, timeout=60)) as database:
        try:
            (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
            found = internals.revision(database)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname not in ("SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_ERROR"):
                raise
            raise _damaged(file) from None
        if verdict != "ok":
            raise _damaged(file)
        # A write-ahead log is not safe on a network drive. It stays while a UI has the file open.
        database.execute("PRAGMA busy_timeout = 0")
        with suppress(sqlite3.OperationalError):
            database.execute("PRAGMA journal_mode = DELETE")
    return found


def _damaged(file: Path) -> InputError:
    fix = (
        "Restore it from a backup. Or move it away, and `subprofile publish` logs the study's runs "
        "again; notes and registered versions were only in this file."
    )
    return InputError(Problem("the MLflow database is damaged", fix, file=str(file)))


def _upgrade(file: Path, found: str) -> None:
    """On a copy, since MLflow's migrations cannot be undone when they fail halfway."""
    from mlflow.db import commands

    backup = file.with_name(f"{file.name}.{found}.backup")
    with TemporaryDirectory(prefix=f"{file.name}-new-", dir=file.parent) as folder:
        draft = Path(shutil.copy(file, folder))
        try:
            commands.main(["upgrade", sqlite_uri(draft)], standalone_mode=False)
        except Exception as error:  # a migration can raise anything
            cause = (
                f"MLflow could not upgrade this store, which is unchanged ({type(error).__name__})"
            )
            fix = (
                "Install the MLflow that wrote it. Or make a copy, and see the cause with: "
                f'subprofile mlflow db upgrade "{sqlite_uri(file)}"'
            )
            raise InputError(Problem(cause, fix, file=str(file))) from None
        shutil.copy(file, backup)
        draft.replace(file)
    warn(f"The MLflow store was upgraded for this version of MLflow. Its backup is {backup}.")
