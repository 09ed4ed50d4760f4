import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from subprocess import PIPE

import numpy as np
import pandas as pd
import pytest
from joblib import Parallel, delayed

from subprofile.errors import InputError
from subprofile.pipeline.compute import workers
from subprofile.settings.joined import ComputeSettings
from tests.commands import FEW, QUICK, ROOT, cli, free_port, kill, sets, started, wait_until
from tests.pipeline.outputs import assert_same_results

distributed = pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, stack):
        port = free_port()
        self.stack, self.address = stack, f"tcp://127.0.0.1:{port}"
        self.scheduler = stack.enter_context(
            started("dask", "scheduler", "--port", port, *LOOPBACK)
        )
        self.client = stack.enter_context(
            distributed.Client(self.address, timeout=60, set_as_default=False)
        )

    def add_workers(self, count):
        command = ["dask", "worker", self.address, "--nthreads", 1, "--no-nanny", *LOOPBACK]
        return [self.stack.enter_context(started(*command)) for _ in range(count)]

    def all_are_running(self):
        running = self.client.processing().values()
        return len(running) == 2 and all("run_job" in str(tasks) for tasks in running)


@pytest.fixture
def cluster():
    with ExitStack() as stack:
        yield Cluster(stack)


def test_a_cluster_that_loses_a_worker_gives_the_local_metrics(
    cluster, finished, small_cohort, tmp_path
):
    _, leaves = cluster.add_workers(2)
    cluster.client.wait_for_workers(2)
    overrides = sets(*QUICK, *FEW, f"compute.scheduler={cluster.address}")
    options = ["--out", tmp_path / "out", "--params", ROOT / "params.yaml", *overrides]
    with started("subprofile", "run", small_cohort, *options, stderr=PIPE, text=True) as run:
        next(line for line in run.stderr if line.startswith("Extracting scores"))
        wait_until(cluster.all_are_running, run)
        kill(leaves)
        said = run.communicate(timeout=300)[1]
    assert run.returncode == 0, said
    assert_same_results(tmp_path / "out", finished)


def test_jobs_outlive_every_worker_that_held_their_data(cluster, tmp_path):
    first = cluster.add_workers(2)
    cluster.client.wait_for_workers(2)
    shared, own = np.arange(5000), np.arange(6 * 5000).reshape(6, 5000)

    def held_up(shared, own):
        (tmp_path / f"began-{own[0]}").touch()
        while not (tmp_path / "go").exists():
            time.sleep(0.01)
        return shared @ own

    def replace_workers():
        try:
            wait_until(lambda: len(list(tmp_path.glob("began-*"))) == 2, cluster.scheduler)
            for worker in first:
                kill(worker)
        finally:
            (tmp_path / "go").touch()
            cluster.add_workers(1)

    with (
        workers(ComputeSettings(scheduler=cluster.address), [shared]),
        ThreadPoolExecutor() as pool,
    ):
        replaced = pool.submit(replace_workers)
        products = Parallel(batch_size=1)(delayed(held_up)(shared, row) for row in own)
        replaced.result()
    assert products == list(own @ shared)


def test_a_cluster_simulates_the_same_scans(cluster, small_cohort, tmp_path):
    cluster.add_workers(2)
    cluster.client.wait_for_workers(2)
    options = ["--size", 150, "--voxel-size", 8, *sets(f"compute.scheduler={cluster.address}")]
    cli("simulate", tmp_path, *options)
    for scan in pd.read_csv(small_cohort)["scan"]:
        assert (tmp_path / scan).read_bytes() == (small_cohort.parent / scan).read_bytes()


def test_a_lost_scheduler_stops_a_command_with_its_cause(cluster, small_cohort):
    frozen = cluster.add_workers(2)
    cluster.client.wait_for_workers(2)
    for worker in frozen:  # so that the command cannot finish first
        worker.send_signal(signal.SIGSTOP)
    options = sets(f"compute.scheduler={cluster.address}")
    with started("subprofile", "check", small_cohort, *options, stderr=PIPE, text=True) as run:
        wait_until(cluster.all_are_running, run)
        cluster.client.close()
        kill(cluster.scheduler)
        said = run.communicate(timeout=120)[1]
    assert run.returncode == 1, said
    assert f"Stopped: The connection to the Dask scheduler at {cluster.address} broke" in said


def test_a_scheduler_without_workers_is_bad_input(cluster, monkeypatch):
    monkeypatch.setattr("subprofile.pipeline.cluster._WAIT", 3)
    settings = ComputeSettings(scheduler=cluster.address)
    with pytest.raises(InputError, match="has no workers"), workers(settings):
        pass


def test_an_address_without_a_scheduler_is_bad_input(small_cohort):
    assert (
        "cannot be reached"
        in cli("check", small_cohort, *sets("compute.scheduler=nonsense://x"), status=2).stderr
    )
