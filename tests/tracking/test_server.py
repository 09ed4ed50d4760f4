"""A team's tracking server, on real PostgreSQL."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from subprofile import Settings
from subprofile.model.folder import model_files, read_files
from subprofile.pipeline.registry import fetch_model
from subprofile.pipeline.stages.track import publish_folder
from subprofile.tracking.backend import Store
from subprofile.tracking.model.run import ModelFacts
from subprofile.tracking.registry import register
from tests.commands import call, cli, free_port, serve, started, wait_until
from tests.tracking.stores import contents


@pytest.fixture
def postgres():
    """The address of an empty database."""
    debian = map(str, Path("/usr/lib/postgresql").glob("*/bin"))
    initdb = shutil.which("initdb", path=os.pathsep.join([os.environ["PATH"], *debian]))
    if not initdb:
        pytest.skip("needs PostgreSQL's initdb and postgres")
    programs, port = Path(initdb).resolve().parent, free_port()
    # PostgreSQL will not run as root, and nobody else can enter pytest's folders.
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    with TemporaryDirectory(dir="/tmp") as folder:
        if user:
            shutil.chown(folder, **user)
        call(initdb, "--no-sync", "--auth=trust", "-U", "team", "-E", "UTF8", folder, **user)
        options = ["-D", folder, "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        with started(programs / "postgres", *options, **user) as server:
            ask = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
            wait_until(lambda: subprocess.run(ask).returncode == 0, server)
            yield f"postgresql+psycopg2://team@127.0.0.1:{port}/postgres"
            server.send_signal(2)  # a fast shutdown, which frees its shared memory
            server.wait()


def test_two_people_publish_at_once_and_the_server_holds_what_a_local_store_does(
    postgres, study, tmp_path, monkeypatch
):
    local = contents(Store.of(study))
    server = ["server", "--host", "127.0.0.1", "--workers", 1, "--artifacts-destination", "served"]
    env = {"MLFLOW_BACKEND_STORE_URI": postgres}
    with serve("subprofile", "mlflow", *server, cwd=tmp_path, env=env) as address:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        copy = shutil.copytree(study, tmp_path / "teammate")
        with ThreadPoolExecutor() as threads:
            list(threads.map(partial(cli, "publish"), (study, copy)))
        assert contents(Store(address)) == local
        assert publish_folder(study, Settings())
        register(Store(address), "subprofile", ModelFacts(read_files(study)))
        assert model_files(fetch_model("models:/subprofile@champion")) == read_files(study)
