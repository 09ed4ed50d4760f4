"""Where jobs run: in worker processes on this machine, or on a Dask cluster."""

import sys
import warnings
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from importlib.util import find_spec

from joblib import cpu_count, parallel_config
from threadpoolctl import threadpool_limits

from subprofile.errors import InputError, Problem, StoppedError
from subprofile.memory import collect_rarely, exit_quickly, reuse_memory
from subprofile.pipeline.forked import ForkedJobs, forked_pool
from subprofile.settings.joined import ComputeSettings

_FORKED: ContextVar[Executor] = ContextVar("forked")


def local_workers(settings: ComputeSettings) -> int:
    return settings.workers or cpu_count()


@contextmanager
def forking(settings: ComputeSettings) -> Iterator[None]:
    """Within this, `workers` are forks of this process. So import what their jobs need first."""
    # On other systems, libraries do not survive a fork.
    if sys.platform != "linux" or settings.scheduler or local_workers(settings) == 1:
        yield
        return
    with threadpool_limits(1), forked_pool(local_workers(settings)) as pool:
        token = _FORKED.set(pool)
        try:
            yield
        finally:
            _FORKED.reset(token)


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
        stack.enter_context(warnings.catch_warnings())
        # joblib takes a worker's imports for a leak, and replaces it. No job is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        if settings.scheduler and not local:
            backend = stack.enter_context(_cluster(settings.scheduler, shared or []))
            config = parallel_config(backend, n_jobs=-1)
        elif pool := _FORKED.get(None):
            config = parallel_config(ForkedJobs(pool), n_jobs=local_workers(settings))
        else:
            count = local_workers(settings)
            # Large arrays are mapped from work/ already. joblib would copy others to files.
            config = parallel_config(
                "loky",
                n_jobs=count,
                inner_max_num_threads=1,
                max_nbytes=None,
                initializer=_start_worker,
            )
        try:
            with config:
                yield
        except BrokenExecutor as error:
            cause = "A worker process was ended. If memory ran out, lower compute.workers"
            raise StoppedError(cause) from error


def _start_worker() -> None:
    collect_rarely()
    reuse_memory()
    exit_quickly()


def _cluster(address: str, shared: list[object]) -> AbstractContextManager[object]:
    if not find_spec("distributed"):
        cause = "compute.scheduler needs Dask, which is not installed"
        raise InputError(Problem(cause, "Install subprofile with its `cluster` extra."))
    from subprofile.pipeline.cluster import connect

    return connect(address, shared)
