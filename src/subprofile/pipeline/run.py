"""A whole study in one process, with no git or DVC. What is up to date is not run again."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from subprofile.files.workspace import Workspace, missing_as_damage, open_workspace
from subprofile.pipeline.compute import forking
from subprofile.pipeline.graph import STAGES
from subprofile.pipeline.scheduler import Scheduler
from subprofile.pipeline.stages.track import track
from subprofile.settings.joined import Settings
from subprofile.study.settings import FAMILIES
from subprofile.tables.table import Table, read_table


def run_stages(
    source: Path | pd.DataFrame,
    out: Path,
    settings: Settings,
    classifiers: Mapping[str, Any],
    *,
    fork: bool = False,
) -> None:
    """`fork` is for the command line; see `pipeline/forked.py`."""
    table = _read(source, out, settings)
    with open_workspace(out) as workspace:
        Scheduler(workspace, settings, STAGES, table, classifiers, fork=fork).run()
        track(workspace, settings)


def _read(source: Path | pd.DataFrame, out: Path, settings: Settings) -> Table:
    if not settings.normalize.enabled:
        return read_table(source, settings.table, project=settings.project)
    from subprofile.pipeline.stages.prepare import normalize_for_study, read_normalized

    normalize_for_study(source, out / "normalized", settings)
    return read_normalized(source, out / "normalized", settings)


def rebuild_report(folder: Path) -> None:
    from subprofile.pipeline.stages.report import report

    settings = Settings()
    Workspace(folder).require("ingest", "maps", *FAMILIES)
    with open_workspace(folder) as workspace, missing_as_damage(workspace):
        with forking(settings.compute):
            report(workspace, settings)
        workspace.commit()
