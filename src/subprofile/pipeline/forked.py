"""Worker processes that are forks of the command, and so have all that it has imported.

joblib's own workers start afresh, and each spends seconds on the same imports. A fork is safe only
in a process whose threads we know, so the command line asks for these, and Python users do not.
"""

import gc
import io
import mmap
import multiprocessing
import os
import pickle
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from threading import Thread
from typing import Any

import cloudpickle
import numpy as np
from joblib import ParallelBackendBase

from subprofile.memory import release_memory


class ForkedJobs(ParallelBackendBase):
    """A joblib backend. joblib's own refuses to fork, and would fork again while threads run."""

    supports_retrieve_callback = True

    def __init__(self, pool: Executor) -> None:
        super().__init__(nesting_level=0)
        self.pool = pool

    def effective_n_jobs(self, n_jobs: int) -> int:
        return n_jobs

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Future[Any]:
        try:
            future = self.pool.submit(_run, _pickled(func))
        except Exception as error:  # joblib submits from callbacks too, where it would be lost
            future = Future()
            future.set_exception(error)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Future[Any]) -> Any:
        return out.result()


@contextmanager
def forked_pool(count: int) -> Iterator[Executor]:
    gc.freeze()  # a search for garbage writes to every object, which would copy it
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _start_worker)
    try:
        pool.submit(int)  # forks them all now, before other threads start
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl+C ends it without a traceback
    Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """Even if that is killed, since a fork holds its lock on the study too."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _run(job: bytes) -> Any:
    result = pickle.loads(job)()
    release_memory()
    return result


def _pickled(value: object) -> bytes:
    _Pickler(stream := io.BytesIO()).dump(value)
    return stream.getvalue()


class _Pickler(cloudpickle.Pickler):
    """Writes the place of an array that is mapped from a file, instead of its content."""

    def reducer_override(self, value: Any) -> Any:
        whole = value
        while isinstance(whole, np.ndarray) and isinstance(whole.base, np.ndarray):
            whole = whole.base
        if not (isinstance(whole, np.memmap) and isinstance(whole.base, mmap.mmap)):
            return super().reducer_override(value)
        offset = whole.offset + value.ctypes.data - whole.ctypes.data
        mode = "r" if whole.mode == "r" else "r+"
        return _mapped, (whole.filename, mode, value.shape, value.dtype, offset, value.strides)


def _mapped(
    file: str, mode: Any, shape: tuple[int, ...], dtype: Any, offset: int, strides: tuple[int, ...]
) -> np.ndarray:
    return np.ndarray(shape, dtype, np.memmap(file, mode=mode), offset, strides)
