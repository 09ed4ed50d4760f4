"""Where MLflow keeps a study's runs, and opening that store. MLflow is imported late."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Self
from urllib.parse import unquote

from filelock import FileLock

from subprofile.errors import InputError, Problem
from subprofile.files.workspace import WORK
from subprofile.offline import offline
from subprofile.provenance import commit
from subprofile.tracking.database import prepare, sqlite_uri

if TYPE_CHECKING:
    from mlflow import MlflowClient

_SQLITE, _FILE, _LOCK = "sqlite:///", "mlflow.db", ".lock"
_WAIT = 5  # seconds


@dataclass(frozen=True)
class Store:
    uri: str

    @classmethod
    def of(cls, results: Path) -> Self:
        """`MLFLOW_TRACKING_URI`; else at the root of a DVC study; else in the results folder."""
        if uri := os.environ.get("MLFLOW_TRACKING_URI"):
            return cls(uri)
        folder = results.resolve()
        if folder.name == "results" and (folder.parent / "dvc.yaml").is_file():
            # `dvc exp run --temp` works in a copy that it then deletes.
            in_copy = "DVC_ROOT" in os.environ and ".dvc" in folder.parts
            folder = Path(os.environ["DVC_ROOT"]) if in_copy else folder.parent
        return cls(sqlite_uri(folder / _FILE))

    @classmethod
    def existing(cls, study: Path | None) -> Self:
        """The store of a study, or without one, that of the working folder or its `results`."""
        store = cls.of(study or Path("." if Path(_FILE).is_file() else "results"))
        if store.database and not store.database.is_file():
            fix = (
                "Name a finished study's folder (for predict and register, with --study), or set "
                "MLFLOW_TRACKING_URI. `subprofile publish` restores a deleted store."
            )
            file = str(store.database)
            raise InputError(Problem("there is no MLflow store here", fix, file=file))
        return store

    @classmethod
    def of_model(cls, folder: Path, study: Path | None) -> Self:
        """The store of the study that is named, else of the one that holds a model, else nearby."""
        places = [study] if study else [folder, folder.resolve().parent]
        studies = [place for place in places if (place / WORK / "model").is_dir()]
        if studies or os.environ.get("MLFLOW_TRACKING_URI"):
            return cls.of((studies or places)[0])
        return cls.existing(study)

    @property
    def database(self) -> Path | None:
        """The file of a local store."""
        if not self.uri.startswith(_SQLITE):
            return None
        return Path(unquote(self.uri.removeprefix(_SQLITE).partition("?")[0])).resolve()

    @property
    def artifacts(self) -> Path | None:
        return self.database and self.database.with_name("mlruns")

    @property
    def is_server(self) -> bool:
        return self.uri.startswith("http")

    @property
    def argument(self) -> str:
        """The folder that names this store on a command line, or nothing if none is needed."""
        if self.database is None or self.database.name != _FILE:
            return ""
        folder = self.database.parent
        if folder.is_relative_to(Path.cwd()):
            folder = folder.relative_to(Path.cwd())
        return "" if folder == Path() else shlex.quote(str(folder))

    @property
    def ui_command(self) -> str:
        """Works also in a shell where `mlflow run` has not named the store."""
        return f"subprofile ui {self.argument}".strip()

    def problem(self, doing: str, error: Exception, fix: str) -> InputError:
        """An error in one line, without the password that the store's address may hold."""
        if isinstance(error, InputError):
            return error
        cause = str(error).replace(self.uri, "MLFLOW_TRACKING_URI").partition("\n")[0]
        cause = re.sub(r"://[^/\s]*@", "://", cause)[:200]
        if "out-of-date database schema" in cause:
            cause = "its database is of another MLflow version"
            fix = 'Back it up, then run: subprofile mlflow db upgrade "$MLFLOW_TRACKING_URI"'
        return InputError(Problem(f"MLflow could not {doing}: {cause}", fix))

    @contextmanager
    def explained(self, doing: str, fix: str = "") -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each kind of store and driver has exceptions of its own
            if not fix and self.database is None:
                fix = "Check MLFLOW_TRACKING_URI, and that the server is up."
            raise self.problem(doing, error, fix) from None

    @contextmanager
    def connect(self) -> Iterator["Connection"]:
        """A local store gets one writer at a time, and is mended if need be."""
        if self.database and self.artifacts:
            self.artifacts.mkdir(parents=True, exist_ok=True)
            with FileLock(self.artifacts / _LOCK), _local(self.database, self.artifacts) as local:
                yield local
            return
        with offline():
            if re.match("postgresql|mysql|mssql", self.uri):
                self._require_reachable()
            yield Connection(self.uri)

    @contextmanager
    def open(self) -> Iterator["MlflowClient"]:
        with self.connect() as connection:
            yield connection.client

    @contextmanager
    def read(self) -> Iterator["MlflowClient"]:
        """Like `open`, but a store that cannot be written to is read through a copy."""
        with ExitStack() as stack:
            if self.database and self.artifacts and not _writable(self.database, self.artifacts):
                copy = Path(stack.enter_context(TemporaryDirectory()), _FILE)
                shutil.copyfile(self.database, copy)
                yield stack.enter_context(_local(copy, self.artifacts)).client
            else:
                yield stack.enter_context(self.open())

    def _require_reachable(self) -> None:
        """MLflow would try for 100 seconds."""
        from sqlalchemy import NullPool, create_engine

        patience = {} if self.uri.startswith("mssql") else {"connect_timeout": _WAIT}
        try:
            create_engine(self.uri, poolclass=NullPool, connect_args=patience).connect().close()
        except ImportError as error:
            fix = "For PostgreSQL, install the `postgres` extra, and write postgresql+psycopg2://"
            raise InputError(Problem(f"the database driver is missing ({error})", fix)) from None


@dataclass(frozen=True)
class Connection:
    """A store while it is open. New runs reach a local one without the client."""

    uri: str
    database: Path | None = None
    artifacts: Path | None = None

    @cached_property
    def client(self) -> "MlflowClient":
        from mlflow import MlflowClient

        return MlflowClient(self.uri, self.uri)

    @cached_property
    def origin(self) -> dict[str, str]:
        """The tags of each run that is added."""
        source = {"mlflow.source.name": "subprofile", "mlflow.source.type": "LOCAL"}
        return source | {"commit": commit(Path.cwd())}


def _writable(database: Path, artifacts: Path) -> bool:
    paths = [database, database.parent, artifacts, artifacts / _LOCK]
    return all(os.access(path, os.W_OK) for path in paths if path.exists())


@contextmanager
def _local(database: Path, artifacts: Path) -> Iterator[Connection]:
    # A pooled connection would outlive a database file that is deleted or replaced.
    with offline(MLFLOW_SQLALCHEMYSTORE_POOLCLASS="NullPool"):
        prepare(database, artifacts)
        yield Connection(sqlite_uri(database), database, artifacts)
