"""Where jobs run: in worker processes on this machine, or on a Dask cluster."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from joblib import cpu_count, parallel_config
from threadpoolctl import threadpool_limits

from subprofile.errors import InputError, Problem
from subprofile.exiting import exit_quickly
from subprofile.settings import ComputeSettings


def local_workers(settings: ComputeSettings) -> int:
    return settings.workers or cpu_count()


@contextmanager
def workers(
    settings: ComputeSettings, shared: list[object] | None = None, *, local: bool = False
) -> Iterator[None]:
    """Route `joblib.Parallel` calls. Each of `shared` is sent to a cluster's workers once.

    `local` is for work on files that a cluster would gain nothing from.
    BLAS keeps to one thread everywhere: its rounding depends on how it shares out a product.
    """
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))
        # joblib takes a worker's imports for a leak, and replaces it. No job is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        if settings.scheduler and not local:
            stack.enter_context(_client(settings.scheduler))
            config = parallel_config("dask", n_jobs=-1, scatter=shared or None)
        else:
            count = local_workers(settings)
            config = parallel_config(
                "loky", n_jobs=count, inner_max_num_threads=1, initializer=exit_quickly
            )
        with config:
            yield


@contextmanager
def _client(address: str) -> Iterator[None]:
    try:
        from distributed import Client
    except ImportError:
        cause = "compute.scheduler needs Dask, which is not installed"
        raise InputError(Problem(cause, "Install subprofile with its `cluster` extra.")) from None
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        cause = f"compute.scheduler is {address!r}, which cannot be reached ({error})"
        raise InputError(Problem(cause, "Start the scheduler, or remove the setting.")) from None
    with client:
        yield
