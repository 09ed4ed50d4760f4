"""All stages in one process, with no git or DVC."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from subprofile.cohort.table import read_table
from subprofile.pipeline.extract import masks, scores
from subprofile.pipeline.ingest import ingest
from subprofile.pipeline.maps import maps
from subprofile.pipeline.model import model
from subprofile.pipeline.plan import plan
from subprofile.pipeline.prepare import normalize_for_study, read_normalized
from subprofile.pipeline.report import report
from subprofile.pipeline.track import Tracker
from subprofile.pipeline.train import train
from subprofile.pipeline.workspace import Workspace, open_workspace
from subprofile.settings import Settings
from subprofile.study.settings import FAMILIES


def run_study(table_path: Path, out: Path, settings: Settings) -> None:
    if settings.normalize.enabled:
        normalize_for_study(table_path, out / "normalized", settings)
        table = read_normalized(table_path, out / "normalized", settings)
    else:
        table = read_table(table_path, settings.table)
    with open_workspace(out) as workspace:
        ingest(workspace, settings, table)
        plan(workspace, settings)
        masks(workspace, settings)
        scores(workspace, settings)
        tracker = Tracker(workspace, settings)
        # This process mostly waits for workers, so it logs one family while they train the next.
        with ThreadPoolExecutor(1) as background:
            for family in reversed(FAMILIES):
                train(workspace, settings, family)
                background.submit(tracker.publish, [family])
            model(workspace, settings)
            background.submit(tracker.publish, ["model"])
            maps(workspace, settings)
            report(workspace, settings)
        workspace.commit()
        tracker.finish(complete=True)


def rebuild_report(folder: Path) -> None:
    Workspace(folder).require("ingest", "maps", *FAMILIES)
    with open_workspace(folder) as workspace:
        report(workspace, Settings())
        workspace.commit()
