import resource
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path
from subprocess import PIPE

import psutil
import pytest
from joblib import Parallel, delayed

from subprofile.errors import StoppedError
from subprofile.pipeline.compute import workers
from subprofile.settings.joined import ComputeSettings
from tests.commands import QUICK, call, cli, free_port, kill, sets, started, wait_until
from tests.pipeline.outputs import feature_table, metrics, result_runs

OPTIONS = sets(*QUICK)


def contents(folder):
    ignored = ("mlruns", "mlflow.db", ".subprofile", ".gitignore")
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {
        file: (folder / file).read_bytes() for file in files if not str(file).startswith(ignored)
    }


@pytest.fixture
def earlier(made_once, tmp_path):
    """A finished study, moved here from where it ran, and its table."""

    def make(folder):
        folder.mkdir()
        cli("run", feature_table(folder / "t.csv"), "--out", folder / "first", *OPTIONS)
        (folder / "first").rename(folder / "out")

    shutil.copytree(made_once("tabular", make), tmp_path, dirs_exist_ok=True)
    return tmp_path / "t.csv", tmp_path / "out"


def run_count(out):
    with closing(sqlite3.connect(out / "mlflow.db", timeout=30)) as database:
        return database.execute("SELECT count(*) FROM runs").fetchone()[0]


def wait_for_training(process, out):
    wait_until(lambda: any(out.glob(".subprofile-drafts/*/pooled")), process)


def test_a_killed_run_loses_nothing_and_blocks_nothing(earlier):
    table, out = earlier
    before, results = contents(out), len(metrics(out))
    again = ["run", table, "--out", out, *OPTIONS, *sets("seed=1")]
    with started("subprofile", *again) as process:
        wait_for_training(process, out)
        process.send_signal(signal.SIGSTOP)
        assert "another command is writing" in cli(*again, status=2).stderr
        kill(process)
    assert contents(out) == before
    cli(*again)
    runs = result_runs(out)
    assert len(runs) == 2 * results
    assert {run.info.status for run in runs} == {"FINISHED"}
    assert contents(out) != before


def test_a_write_that_fails_leaves_the_earlier_results(earlier):
    table, out = earlier
    before = contents(out)

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    again = ["run", table, "--out", out, *OPTIONS, *sets("seed=1")]
    done = call("subprofile", *again, status=1, preexec_fn=little_room)
    assert "Earlier results are whole" in done.stderr
    assert contents(out) == before


def test_a_worker_process_that_is_killed_stops_the_run_with_advice():
    with pytest.raises(StoppedError, match="memory"), workers(ComputeSettings(workers=2)):
        Parallel()(delayed(signal.raise_signal)(signal.SIGKILL) for _ in range(2))


@pytest.mark.parametrize("victim", ["worker", "command"])
def test_a_kill_among_forked_workers_ends_them_all(earlier, victim):
    table, out = earlier
    again = ["run", table, "--out", out, *OPTIONS, *sets("seed=1", "compute.workers=2")]
    with started("subprofile", *again, stderr=PIPE, text=True) as process:
        wait_for_training(process, out)
        command = psutil.Process(process.pid)
        forks = [each for each in command.children() if each.cmdline() == command.cmdline()]
        assert len(forks) == 2
        (forks[0] if victim == "worker" else command).kill()
        said = process.communicate(timeout=120)[1]  # ends once no process holds the pipe
    assert ("lower compute.workers" in said) == (victim == "worker")
    assert "Traceback" not in said


def test_a_rerun_spares_other_files_and_adds_no_run_after_a_move(earlier):
    table, out = earlier
    count = run_count(out)
    mine = [
        folder / "notes.txt"
        for folder in [out, *(path for path in out.rglob("*") if path.is_dir())]
    ]
    for file in mine:
        file.write_text("mine")
    for record in out.glob("work/*/.subprofile-record"):  # so that every stage writes again
        record.unlink()
    assert "up to date" not in cli("run", table, "--out", out, *OPTIONS).stderr
    assert all(file.read_text() == "mine" for file in mine)
    assert run_count(out) == count
    for run in result_runs(out):
        assert run.info.artifact_uri.startswith(out.as_uri())
        assert Path(
            run.info.artifact_uri.removeprefix("file://"), "confusion_and_roc.svg"
        ).is_file()


def test_a_users_file_under_one_of_our_names_stops_the_run(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    done = cli("run", feature_table(tmp_path / "t.csv"), "--out", tmp_path, status=2)
    assert "did not write it" in done.stderr
    assert (tmp_path / "report.html").read_text() == "mine"


def test_results_wait_for_a_tracking_server_that_is_down(earlier):
    table, out = earlier
    down = {"MLFLOW_TRACKING_URI": f"http://user:secret@127.0.0.1:{free_port()}"}
    (out / "scores.csv").unlink()
    done = cli("run", table, "--out", out, *OPTIONS, env=down)
    assert "subprofile publish" in done.stderr
    assert "secret" not in done.stderr
    assert (out / "scores.csv").is_file()
