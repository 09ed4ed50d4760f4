import gc
import os
import shutil
import tarfile

import pytest
from filelock import FileLock

from subprofile.memory import collect_rarely, reuse_memory
from subprofile.offline import prepare_environment
from tests.commands import QUICK, ROOT, cli, sets

collect_rarely()
reuse_memory()
prepare_environment()
os.environ.pop("MLFLOW_TRACKING_URI", None)
# Tests run on every core already, and BLAS's idle threads would spin.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


def pytest_collection_modifyitems(items):
    """The first process starts with the files that need `finished`, so that no other waits."""
    waiting = {item.path for item in items if "finished" in item.fixturenames}
    items.sort(key=lambda item: item.path not in waiting)


def pytest_collection_finish():
    gc.freeze()  # else every search for garbage goes through all the libraries


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """`made_once(name, make)` calls `make(folder)` once, however many processes run the tests."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def once(name, make):
        with FileLock(base / f"{name}.lock"):
            if not (base / f"{name}.done").exists():
                make(base / name)
                (base / f"{name}.done").touch()
        return base / name

    return once


@pytest.fixture(scope="session")
def small_cohort(made_once):
    """The table of 150 simulated people at three centers, with 8 mm voxels."""
    options = ["--size", 150, "--voxel-size", 8, *sets("compute.workers=1")]
    return (
        made_once("cohort", lambda folder: cli("simulate", folder, *options)) / "participants.csv"
    )


@pytest.fixture(scope="session")
def tiny_cohort(made_once):
    """The table of 36 simulated people at two centers, with 10 mm voxels."""
    groups = "demo.groups={A: {HC: 9, PD: 9}, B: {HC: 9, PD: 9}}"
    options = ["--voxel-size", 10, *sets(groups, "compute.workers=1")]
    return made_once("tiny", lambda folder: cli("simulate", folder, *options)) / "participants.csv"


@pytest.fixture(scope="session")
def finished(made_once, small_cohort):
    """The folder of all 32 experiments on `small_cohort`. Copy it before changing it."""
    options = ["--params", ROOT / "params.yaml", *sets(*QUICK)]
    return made_once("finished", lambda folder: cli("run", small_cohort, "--out", folder, *options))


@pytest.fixture
def release_study(tmp_path):
    """A fresh copy of a study that release 0.1.0 ran and registered, inside one that it started."""
    with tarfile.open(ROOT / "tests/pipeline/release/study.tar.xz") as archive:
        archive.extractall(tmp_path / "release", filter="data")
    return tmp_path / "release" / "out"


@pytest.fixture(scope="module")
def chromium():
    """Not for the session, since Playwright's event loop would disturb Dask and notebooks."""
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        pytest.skip("needs chromium on PATH")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program) as app,
    ):
        yield app


@pytest.fixture
def browser_page(chromium):
    with chromium.new_context(viewport={"width": 1400, "height": 900}) as context:
        yield context.new_page()
