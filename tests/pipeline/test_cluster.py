import pandas as pd
import pytest

from tests.commands import QUICK, ROOT, cli, free_port, kill, sets, started, wait_until
from tests.pipeline.outputs import metrics

distributed = pytest.importorskip("distributed")


def test_a_cluster_that_loses_a_worker_gives_the_local_metrics(finished, small_cohort, tmp_path):
    port = free_port()
    address, quiet = (
        f"tcp://127.0.0.1:{port}",
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    worker = ["dask", "worker", address, "--nthreads", 1, "--no-nanny", *quiet]
    options = ["--params", ROOT / "params.yaml", *sets(*QUICK, f"compute.scheduler={address}")]
    with (
        started("dask", "scheduler", "--port", port, *quiet),
        started(*worker, "--name", "stays"),
        started(*worker, "--name", "leaves") as leaves,
        distributed.Client(address, timeout=60) as client,
    ):
        client.wait_for_workers(2)

        def both_are_training():
            running = client.processing().values()
            return all(any("_experiment" in str(task) for task in tasks) for tasks in running)

        with started("subprofile", "run", small_cohort, "--out", tmp_path, *options) as run:
            wait_until(both_are_training, run)
            kill(leaves)
            assert run.wait(300) == 0
    pd.testing.assert_frame_equal(metrics(tmp_path), metrics(finished), check_exact=True)


def test_an_address_without_a_scheduler_is_bad_input(small_cohort):
    assert (
        "cannot be reached"
        in cli("check", small_cohort, *sets("compute.scheduler=nonsense://x"), status=2).stderr
    )
