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
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from queue import SimpleQueue
from threading import Thread
from typing import Any

import cloudpickle
import numpy as np
from joblib import ParallelBackendBase


class WorkerEnded(Exception):
    """A worker process was killed."""


class ForkedWorkers:
    """Each has a pipe to itself. In Python's pool they share one, and a kill can block it."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._processes = []
        self._idle: SimpleQueue[Connection] = SimpleQueue()
        context = multiprocessing.get_context("fork")
        gc.freeze()  # a search for garbage writes to every object, which would copy it
        for _ in range(count):
            ours, theirs = context.Pipe()
            process = context.Process(target=_work, args=[theirs])
            process.start()
            theirs.close()
            self._processes.append(process)
            self._idle.put(ours)
        # Twice as many, so that a job is ready when a worker ends the one before.
        self._senders = ThreadPoolExecutor(2 * count)

    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        try:
            return self._senders.submit(self._send, job)
        except RuntimeError:  # they are closed
            raise WorkerEnded from None

    def _send(self, job: Callable[[], Any]) -> Any:
        request, pipe = _pickled(job), self._idle.get()
        try:
            pipe.send_bytes(request)
            reply = pipe.recv_bytes()
        except (EOFError, OSError):
            raise WorkerEnded from None
        finally:
            self._idle.put(pipe)
        result, trace = pickle.loads(reply)
        if trace:
            raise result from RuntimeError(f"In a worker process:\n{trace}")
        return result

    def close(self) -> None:
        """At once. Jobs that have not ended fail."""
        for process in self._processes:
            process.kill()
        for process in self._processes:
            process.join()
        self._senders.shutdown()


class ForkedJobs(ParallelBackendBase):
    """The joblib backend for these workers."""

    supports_retrieve_callback = True

    def __init__(self, workers: ForkedWorkers) -> None:
        super().__init__(nesting_level=0)
        self.workers = workers

    def effective_n_jobs(self, n_jobs: int) -> int:
        return self.workers.count

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Future[Any]:
        future = self.workers.submit(func)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Future[Any]) -> Any:
        return out.result()


def _work(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the command ends its workers
    Thread(target=_end_with_parent, daemon=True).start()
    while True:
        request = pipe.recv_bytes()
        try:
            reply = _pickled((pickle.loads(request)(), None))
        except Exception as error:
            reply = _pickled((error, traceback.format_exc()))
        pipe.send_bytes(reply)


def _end_with_parent() -> None:
    """Even if that is killed, since a fork holds its locks too."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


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
