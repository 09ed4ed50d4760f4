import os
import sqlite3
import time
from contextlib import closing

import pytest

from subprofile import InputError, Settings
from subprofile.model.folder import read_files
from subprofile.pipeline.registry import fetch_model
from subprofile.pipeline.stages.track import publish_folder
from subprofile.tracking.backend import Store
from subprofile.tracking.internals import revisions
from subprofile.tracking.model.run import ModelFacts
from subprofile.tracking.registry import register
from tests.commands import call, free_port
from tests.model.tables import written
from tests.tracking.stores import all_runs, table


def sql(study, statement):
    with closing(sqlite3.connect(study / "mlflow.db")) as database, database:
        return database.execute(statement).fetchall()


def test_no_write_ahead_log_is_left(study):
    assert sql(study, "PRAGMA journal_mode") == [("delete",)]
    sql(study, "PRAGMA journal_mode = WAL")
    assert all_runs(Store.of(study))
    assert sql(study, "PRAGMA journal_mode") == [("delete",)]


@pytest.mark.parametrize("start", [0, 0.5])
def test_a_damaged_database_gets_advice_that_works(study, caplog, start):
    count, file = len(all_runs(Store.of(study))), study / "mlflow.db"
    content = file.read_bytes()
    file.write_bytes(damaged := content[: int(start * len(content))].ljust(len(content), b"x"))
    assert not publish_folder(study, Settings())
    assert "is damaged" in caplog.text and "move it away" in caplog.text
    assert file.read_bytes() == damaged
    file.rename(study / "damaged.db")
    assert publish_folder(study, Settings())
    assert len(all_runs(Store.of(study))) == count


def test_the_store_of_an_earlier_mlflow_is_backed_up_and_upgraded(study):
    from alembic import command
    from mlflow.store.db.utils import _get_alembic_config

    store = Store.of(study)
    count = len(all_runs(store))
    command.downgrade(_get_alembic_config(store.uri), "-1")
    before = (study / "mlflow.db").read_bytes()
    assert sql(study, "SELECT * FROM alembic_version") != [(revisions()[0],)]
    assert len(all_runs(store)) == count
    (backup,) = study.glob("mlflow.db?*")
    assert backup.read_bytes() == before
    sql(study, "UPDATE alembic_version SET version_num = 'future'")
    with pytest.raises(InputError, match="newer MLflow"):
        all_runs(store)


def test_a_database_server_that_is_down_is_reported_at_once(study, monkeypatch, caplog):
    pytest.importorskip("psycopg2")
    uri = f"postgresql+psycopg2://user:secret@127.0.0.1:{free_port()}/mlflow"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    monkeypatch.setattr(time, "sleep", pytest.fail)
    assert not publish_folder(study, Settings())
    assert "refused" in caplog.text and "secret" not in caplog.text


def test_the_printed_command_opens_the_store_that_mlflow_run_chose(study, monkeypatch, caplog):
    monkeypatch.chdir(study.parent)
    (study / "mlflow.db").rename("mlflow.db")
    (study / "mlruns").rename("mlruns")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///mlflow.db")
    with caplog.at_level("INFO", "subprofile"):
        publish_folder(study, Settings())
    assert caplog.messages[-1] == "MLflow: 0 runs added. Compare runs with: subprofile ui"
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    assert all_runs(Store.existing(None))


def test_a_moved_study_that_is_read_only_still_predicts(study, tmp_path):
    register(Store.of(study), "subprofile", ModelFacts(read_files(study)))
    moved = study.rename(tmp_path / "archive")
    call("chmod", "-R", "a-w", moved)
    command = ["subprofile", "predict", "models:/subprofile@champion", "--study", moved]
    if os.geteuid() == 0:  # who may otherwise write anywhere
        command = ["setpriv", "--bounding-set=-dac_override", *command]
    done = call(*command, written(table(), tmp_path / "new.csv"))
    call("chmod", "-R", "u+w", moved)
    assert done.stdout.count(",ok,") == len(table())


def test_a_store_of_the_release_keeps_its_runs_searches_and_aliases(release_study):
    store, search = Store.of(release_study), "tags.experiment = 'E1' and tags.classifier = 'svm'"
    before, found = ({run.info.run_id for run in all_runs(store, each)} for each in ("", search))
    assert publish_folder(release_study, Settings())
    runs = all_runs(store)
    (added,) = (run for run in runs if run.info.run_id not in before)
    assert added.info.run_name.startswith("study ")
    assert all(run.data.tags["mlflow.note.content"] for run in runs)
    assert {run.info.run_id for run in all_runs(store, search)} == found != set()
    assert fetch_model("models:/subprofile@champion", release_study).simulated
    told = register(store, "subprofile", ModelFacts(read_files(release_study)))
    assert "was already version 1" in told[0]
