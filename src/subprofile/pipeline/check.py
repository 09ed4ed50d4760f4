"""The checks that a study starts with, on their own: `subprofile check`, and `load_scans`."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from subprofile.cohort.masks import mean_mask
from subprofile.cohort.store import ScanStore
from subprofile.cohort.voxel_rows import VoxelRows
from subprofile.errors import InputError, Problem
from subprofile.files.workspace import open_workspace
from subprofile.images.volumes import read_mask
from subprofile.pipeline.compute import forking
from subprofile.pipeline.stages.ingest import check_cohort, read_scans, tell, write_quality
from subprofile.progress import printable, say
from subprofile.settings.joined import Settings
from subprofile.study.settings import Experiment
from subprofile.tables.table import read_table


def check_table(table: Path, out: Path | None, settings: Settings) -> None:
    found = read_table(table, settings.table, project=settings.project)
    with TemporaryDirectory(prefix="subprofile-") as scratch:
        volumes = Path(scratch, "volumes")
        with forking(settings.compute):
            checked = check_cohort(found, settings, volumes)
        if out and not checked.problems:
            with open_workspace(out) as workspace:
                workspace.start("check")
                write_quality(workspace.results("check"), checked, volumes)
                workspace.commit()
    tell(found, checked.scans, checked.quality)
    lines = []
    if len(checked.people):
        lines += [
            "People by center and diagnosis:",
            checked.people.counts().reset_index().to_string(index=False),
        ]
    if design := checked.design:
        lines += ["", f"Experiments that would run: {len(design.experiments)}"]
        lines += [
            f"  {name:<4} {each.family:<9} {_describe(each)}"
            for name, each in design.experiments.items()
        ]
        lines += design.skipped
    if checked.quality is not None:
        refused = checked.quality["participant_id"].isin(p.participant for p in checked.problems)
        flagged = checked.quality[~refused].query("flagged")
        if len(left_out := flagged.query("left_out")):
            lines += ["", f"Unusable, and left out: {len(left_out)}", *_reasons(left_out)]
        used = flagged.query("not left_out")
        lines += ["", f"Flagged by quality control: {len(used)}", *_reasons(used)]
    print(printable("\n".join(lines)), flush=True)
    if checked.problems:
        raise InputError(*checked.problems)
    say("\nNothing stops a study. Flagged scans, if any, are used until you exclude them.")


def _reasons(quality: pd.DataFrame) -> list[str]:
    return [f"  {row.participant_id}: {row.reason}" for row in quality.itertuples()]


def _describe(experiment: Experiment) -> str:
    classes = " vs ".join(experiment.classes)
    if experiment.family == "center":
        return f"{classes}, among {experiment.diagnosis}"
    tested = f", tested at {'+'.join(experiment.test)}" if experiment.test else ""
    return f"{classes} at {'+'.join(experiment.centers)}{tested}"


def checked_voxel_rows(source: Path | pd.DataFrame, settings: Settings) -> VoxelRows:
    """As a study reads its scans, but with no need for groups that are large enough to train on."""
    table = read_table(source, settings.table)
    if table.problems:
        raise InputError(*table.problems)
    if table.features is not None:
        raise InputError(Problem("the table names no scans", "Add a scan column."))
    with TemporaryDirectory(prefix="subprofile-") as scratch:
        scans = read_scans(table, settings, Path(scratch, "volumes"))
        if scans.problems:
            raise InputError(*scans.problems)
        tell(table, scans, scans.quality)
        store = ScanStore(Path(scratch, "volumes"))
        if settings.mask.file:
            given = read_mask(settings.mask.file, store.grid, settings.volumes)
            mask = given.ravel() & store.valid()
        else:
            mask = mean_mask(store, np.arange(len(store)), settings.mask.threshold)
        voxels = np.flatnonzero(mask)
        uptake = np.empty((len(store), len(voxels)), np.float32)
        for row in range(len(store)):
            uptake[row] = store.read(row, voxels)
    kept = table.take(scans.analyzed)
    rows = kept.rows.drop(columns=["visit", "years", "date"])
    rows = rows.join(kept.carried(rows.columns))
    return VoxelRows(uptake, rows, scans.quality, mask.reshape(store.grid.shape), store.grid)
