"""Bringing stages up to date, side by side. `subprofile run` and DVC's stages both do it so."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import nullcontext
from contextvars import copy_context
from importlib import import_module
from threading import Event
from typing import Any

from joblib.externals.loky.process_executor import ShutdownExecutorError

from subprofile.errors import StoppedError
from subprofile.files.workspace import Workspace
from subprofile.memory import release_memory
from subprofile.pipeline.compute import forking, local_workers, workers
from subprofile.pipeline.freshness import StageRecord
from subprofile.pipeline.graph import STAGES, Stage
from subprofile.progress import PROGRESS, repeat, transcript
from subprofile.settings.joined import Settings
from subprofile.study.settings import FAMILIES
from subprofile.tables.table import Table

_READING = ("ingest", "plan", "masks", "scores")


class Scheduler:
    """Starts each stage once those that it needs have ended.

    Stages mostly wait for the worker processes, which they share. So several run at a time, in
    threads, and the workers have jobs while one stage loads or saves. With `fork`, the workers are
    forks of this process.
    """

    def __init__(
        self,
        workspace: Workspace,
        settings: Settings,
        stages: Sequence[Stage],
        table: Table | None,
        classifiers: Mapping[str, Any] | None = None,
        *,
        fork: bool,
    ) -> None:
        self.workspace, self.settings, self.stages = workspace, settings, stages
        self.table, self.classifiers, self.fork = table, classifiers, fork
        self.record = StageRecord(workspace, settings, table)

    def run(self) -> None:
        """Redo what is out of date, and put all of it in place together."""
        stale: list[Stage] = []
        for stage in self.stages:
            if any(map(stage.needs, stale)) or not self._reuse(stage):
                stale.append(stage)
        reading = [stage for stage in stale if stage.name in _READING]
        others = [stage for stage in stale if stage not in reading]
        # Imports keep one core busy for seconds, and compiling after an install for longer. So
        # they go on while scans are read, and the later stages' workers start with both done.
        _load(reading)
        self._update_all(reading, meanwhile=lambda: _load(others))
        self._update_all(others)
        self.workspace.commit(complete=set(STAGES) <= set(self.stages))
        self.record.save()

    def _update_all(
        self, stages: list[Stage], meanwhile: Callable[[], None] = lambda: None
    ) -> None:
        if not stages:
            meanwhile()
            return
        compute = self.settings.compute
        # Around all stages too, because threads undo their process-wide changes in any order.
        with workers(compute, local=True):
            if compute.scheduler or local_workers(compute) == 1:
                for stage in stages:
                    self._update(stage)
                meanwhile()
            else:
                self._side_by_side(stages, meanwhile)

    def _side_by_side(self, stages: list[Stage], meanwhile: Callable[[], None]) -> None:
        started: dict[Stage, Future[None]] = {}
        stopped = Event()

        def update(stage: Stage, needed: list[Future[None]]) -> None:
            for future in needed:
                future.result()
            if not stopped.is_set():
                self._update(stage)

        processes = forking(self.settings.compute) if self.fork else nullcontext()
        # The pool is closed first, so that after a failure the other stages' jobs do not start.
        with ThreadPoolExecutor(len(stages)) as threads, processes:
            for stage in stages:
                needed = [future for other, future in started.items() if stage.needs(other)]
                started[stage] = threads.submit(copy_context().run, update, stage, needed)
            try:
                meanwhile()
                ended, cut_short = wait(started.values(), return_when=FIRST_EXCEPTION)
            finally:
                stopped.set()
        if errors := [e for future in [*ended, *cut_short] if (e := future.exception())]:
            raise _first_cause(errors)

    def _has_foreign_code(self, stage: Stage) -> bool:
        """Nothing tells when the code behind somebody else's classifier has changed."""
        return stage.name in FAMILIES and bool(self.classifiers)

    def _reuse(self, stage: Stage) -> bool:
        messages = None if self._has_foreign_code(stage) else self.record.reuse(stage)
        if messages is None:
            return False
        PROGRESS.info("%s: up to date", stage.name)
        repeat(messages)
        return True

    def _update(self, stage: Stage) -> None:
        if self._reuse(stage):
            return
        foreign = self._has_foreign_code(stage)
        arguments: list[Any] = [self.table] if stage.takes_table else []
        if foreign:
            arguments.append(self.classifiers)
        with transcript() as messages:
            stage.run(self.workspace, self.settings, *arguments)
        self.record.add(stage, messages, reusable=not foreign)
        release_memory()


def _load(stages: list[Stage]) -> None:
    """Before they start: imports are not safe side by side, and only a loaded BLAS is limited."""
    for stage in stages:
        for module in (stage.module, *stage.late_imports):
            import_module(module)
    if any(stage.name in (*FAMILIES, "model") for stage in stages):
        from subprofile.study.kernels import load_kernels

        load_kernels()


def _first_cause(errors: list[BaseException]) -> BaseException:
    """A failed job ends the workers, so the other stages may fail too, for that reason alone."""
    causes = [
        error
        for error in errors
        if not isinstance(error, StoppedError | ShutdownExecutorError)
        and not isinstance(error.__context__, ShutdownExecutorError)
    ]
    stops = [error for error in errors if isinstance(error, StoppedError)]
    return (causes or stops or errors)[0]
