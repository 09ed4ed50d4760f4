"""All stages in one process, with no git or DVC. Those that are up to date are not run again."""

from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib.externals.loky.process_executor import ShutdownExecutorError

from subprofile.errors import StoppedError
from subprofile.files.workspace import Workspace, missing_as_damage, open_workspace
from subprofile.pipeline.compute import local_workers, workers
from subprofile.pipeline.freshness import StageRecord
from subprofile.pipeline.graph import STAGES, Stage
from subprofile.pipeline.stages.track import track
from subprofile.progress import PROGRESS, repeat, transcript
from subprofile.settings.joined import Settings
from subprofile.study.settings import FAMILIES
from subprofile.tables.table import Table, read_table


def run_stages(
    source: Path | pd.DataFrame,
    out: Path,
    settings: Settings,
    classifiers: Mapping[str, Any],
    prepare: Callable[[list[Stage]], None] = lambda _: None,
) -> None:
    """`prepare` is told which stages may have to run, before any does."""
    table = _read(source, out, settings)
    with open_workspace(out) as workspace:
        record = StageRecord(workspace, settings, table)
        scheduler = _Scheduler(workspace, settings, record, table, classifiers)
        scheduler.skip_current()
        prepare(scheduler.unfinished)
        scheduler.run()
        workspace.commit(complete=True)
        record.save()
        track(workspace, settings)


def _read(source: Path | pd.DataFrame, out: Path, settings: Settings) -> Table:
    if not settings.normalize.enabled:
        return read_table(source, settings.table, project=settings.project)
    from subprofile.pipeline.stages.prepare import normalize_for_study, read_normalized

    normalize_for_study(source, out / "normalized", settings)
    return read_normalized(source, out / "normalized", settings)


class _Scheduler:
    """Starts each stage once those that it needs have ended.

    Stages mostly wait for the worker processes, which they share. So several run at a time, in
    threads, and the workers have jobs while one stage loads or saves.
    """

    def __init__(
        self,
        workspace: Workspace,
        settings: Settings,
        record: StageRecord,
        table: Table,
        classifiers: Mapping[str, Any],
    ) -> None:
        self.workspace, self.settings, self.record = workspace, settings, record
        self.table, self.classifiers = table, classifiers
        self.unfinished = list(STAGES)

    def skip_current(self) -> None:
        for stage in STAGES:
            if self._is_ready(stage) and self._reuse(stage):
                self.unfinished.remove(stage)

    def run(self) -> None:
        if not self.unfinished:
            return
        # Imports are not safe side by side, and BLAS can be limited only once it is loaded.
        for stage in self.unfinished:
            import_module(stage.module)
        compute = self.settings.compute
        # Around all stages too, because threads undo their process-wide changes in any order.
        with workers(compute, local=True):
            if compute.scheduler or local_workers(compute) == 1:
                for stage in self.unfinished:
                    self._update(stage)
            else:
                self._side_by_side()

    def _side_by_side(self) -> None:
        running: dict[Stage, Future[None]] = {}
        with ThreadPoolExecutor(len(STAGES) + 1) as threads:
            fitting = [stage for stage in self.unfinished if stage.name in (*FAMILIES, "model")]
            kernels = threads.submit(_load_kernels) if fitting else None

            def update(stage: Stage) -> None:
                if kernels and stage in fitting:
                    kernels.result()
                self._update(stage)

            while self.unfinished:
                for stage in self.unfinished:
                    if stage not in running and self._is_ready(stage):
                        running[stage] = threads.submit(update, stage)
                ended, _ = wait(running.values(), return_when=FIRST_COMPLETED)
                if any(future.exception() for future in ended):
                    raise _first_cause([future.exception() for future in running.values()])
                for stage in [stage for stage, future in running.items() if future in ended]:
                    self.unfinished.remove(stage)
                    del running[stage]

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
    """After installing, this compiles them: once for all workers, and while scans are read."""
    from subprofile.methods.gmlvq.fit import fit_gmlvq

    fit_gmlvq(np.eye(4), np.array([0, 0, 1, 1]), steps=1)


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


def rebuild_report(folder: Path) -> None:
    from subprofile.pipeline.stages.report import report

    Workspace(folder).require("ingest", "maps", *FAMILIES)
    with open_workspace(folder) as workspace, missing_as_damage(workspace):
        report(workspace, Settings())
        workspace.commit()
