"""Bringing stages up to date, side by side. `subprofile run` and DVC's stages both do it so."""

from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from importlib import import_module
from typing import Any

from joblib.externals.loky.process_executor import ShutdownExecutorError

from subprofile.errors import StoppedError
from subprofile.files.workspace import Workspace
from subprofile.pipeline.compute import forking, local_workers, workers
from subprofile.pipeline.freshness import StageRecord
from subprofile.pipeline.graph import STAGES, Stage
from subprofile.progress import PROGRESS, repeat, transcript
from subprofile.settings.joined import Settings
from subprofile.study.settings import FAMILIES
from subprofile.tables.table import Table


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
        self.unfinished = list(stages)

    def run(self) -> None:
        """Redo what is out of date, and put all of it in place together."""
        for stage in self.stages:
            if self._is_ready(stage) and self._reuse(stage):
                self.unfinished.remove(stage)
        if self.unfinished:
            self._update_all()
        self.workspace.commit(complete=set(STAGES) <= set(self.stages))
        self.record.save()

    def _update_all(self) -> None:
        # Imports are not safe side by side, and BLAS can be limited only once it is loaded.
        for stage in self.unfinished:
            for module in (stage.module, *stage.late_imports):
                import_module(module)
        compute = self.settings.compute
        # Around all stages too, because threads undo their process-wide changes in any order.
        with workers(compute, local=True):
            if compute.scheduler or local_workers(compute) == 1:
                for stage in self.unfinished:
                    self._update(stage)
            else:
                self._side_by_side(forking(compute) if self.fork else nullcontext())

    def _side_by_side(self, processes: AbstractContextManager[None]) -> None:
        running: dict[Future[None], Stage] = {}
        failed: list[Future[None]] = []
        # The processes are ended first, so that after a failure no thread waits for its jobs.
        with ThreadPoolExecutor(len(self.stages) + 1) as threads, processes:
            fitting = [stage for stage in self.unfinished if stage.name in (*FAMILIES, "model")]
            # After installing, this compiles them: once for all workers, and while scans are read.
            kernels = threads.submit(_load_kernels) if fitting else None

            def update(stage: Stage) -> None:
                if kernels and stage in fitting:
                    kernels.result()
                self._update(stage)

            while self.unfinished and not failed:
                for stage in self.unfinished:
                    if stage not in running.values() and self._is_ready(stage):
                        running[threads.submit(copy_context().run, update, stage)] = stage
                ended, _ = wait(running, return_when=FIRST_COMPLETED)
                failed = [future for future in ended if future.exception()]
                for future in ended:
                    self.unfinished.remove(running.pop(future))
        if failed:
            raise _first_cause([future.exception() for future in [*failed, *running]])

    def _is_ready(self, stage: Stage) -> bool:
        return not any(stage.needs(other) for other in self.unfinished)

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


def _load_kernels() -> None:
    from subprofile.study.kernels import load_kernels

    load_kernels()


def _first_cause(outcomes: list[BaseException | None]) -> BaseException:
    """A failed job ends the workers, so the other stages may fail too, for that reason alone."""
    errors = [error for error in outcomes if error is not None]
    causes = [
        error
        for error in errors
        if not isinstance(error, StoppedError | ShutdownExecutorError)
        and not isinstance(error.__context__, ShutdownExecutorError)
    ]
    stops = [error for error in errors if isinstance(error, StoppedError)]
    return (causes or stops or errors)[0]
