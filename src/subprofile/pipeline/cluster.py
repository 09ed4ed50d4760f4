"""A connection to a Dask cluster whose jobs survive the loss of any worker."""

import asyncio
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dask
from distributed import Client, KilledWorker
from distributed.client import FutureCancelledError
from distributed.comm import CommClosedError

from subprofile.errors import InputError, Problem, StoppedError

_WAIT = 10  # seconds


class _RecoveringClient(Client):
    """joblib scatters data, but Dask cannot restore scattered data that a lost worker held.

    Broadcasting is no cure: the scheduler drops spare copies within seconds.
    """

    def scatter(self, data: Any, *, asynchronous: bool = False, **_: Any) -> Any:  # type: ignore[override]
        if asynchronous:  # one job's own argument: given no future, joblib sends it with the job
            return asyncio.sleep(0, result=None)
        # The scheduler keeps a task's input, and runs it again if its result is lost.
        return [self.submit(pickle.loads, pickle.dumps(each), pure=False) for each in data]


@contextmanager
def connect(address: str) -> Iterator[Client]:
    try:
        client = _RecoveringClient(address, timeout=_WAIT)
    except (OSError, ValueError) as error:
        cause = f"compute.scheduler is {address!r}, which cannot be reached ({error})"
        raise InputError(Problem(cause, "Start the scheduler, or remove the setting.")) from None
    # Dask would warn of a large task, and advise scattering.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        try:
            client.wait_for_workers(1, timeout=_WAIT)
        except TimeoutError:
            cause = f"The Dask scheduler at {address} has no workers"
            raise InputError(
                Problem(cause, "Start a worker, or remove compute.scheduler.")
            ) from None
        try:
            yield client
        except (FutureCancelledError, CommClosedError):
            raise StoppedError(f"The connection to the Dask scheduler at {address} broke") from None
        except KilledWorker:
            cause = "One job ended several Dask workers in turn. They may need more memory"
            raise StoppedError(cause) from None
