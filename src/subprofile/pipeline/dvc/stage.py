"""The stages of `dvc.yaml`, each a process. It imports only what it uses."""

import os
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from subprofile.errors import InputError, Problem
from subprofile.files.git_ignore import git_would_add
from subprofile.files.workspace import missing_as_damage, open_workspace
from subprofile.names import suggestion
from subprofile.pipeline.dvc.pipeline_file import VERSION_FILE
from subprofile.pipeline.dvc.privacy import require_no_file_lists
from subprofile.pipeline.graph import PLOTS, STAGES
from subprofile.progress import say, warn
from subprofile.provenance import package_digest
from subprofile.settings.joined import Settings
from subprofile.settings.loading import load_settings

if TYPE_CHECKING:
    from subprofile.tables.table import Table

DEMO, NORMALIZED, RESULTS = Path("demo"), Path("normalized"), Path("results")
# The dvc.yaml of release 0.1.0 names fewer stages. Two of them need these to run with them.
_FIRST_RELEASE = {"maps": ("model", "follow"), "report": ("diagnostics", "follow")}


def run_stage(*names: str) -> None:
    """One of DVC's stages, which is any number of ours."""
    settings = load_settings(Path("params.yaml"))
    require_no_file_lists(Path())
    others = {"version": _version, "demo": _demo, "normalize": _normalize, "track": _track}
    known = [*others, *(stage.name for stage in (*STAGES, PLOTS))]
    if unknown := [name for name in names if name not in known]:
        raise InputError(Problem(f"{unknown[0]} is not a stage", suggestion(unknown[0], known)))
    for name in names:
        if name in others:
            others[name](settings)
    if wanted := set(names) - set(others):
        _run(wanted, settings)


def _run(names: set[str], settings: Settings) -> None:
    from subprofile.pipeline.scheduler import Scheduler

    if _is_outdated():
        names |= {other for name in names for other in _FIRST_RELEASE.get(name, ())}
    stages = [stage for stage in (*STAGES, PLOTS) if stage.name in names]
    if any(stage.opens_named_files for stage in stages):
        _require_tracked(settings, list(settings.files().values()))
    table = _table(settings) if any(stage.takes_table for stage in stages) else None
    with open_workspace(RESULTS, managed=True) as workspace, missing_as_damage(workspace):
        Scheduler(workspace, settings, stages, table, fork=True).run()


def _version(_: Settings) -> None:
    """With the code's digest, since installs from git share a version number."""
    Path(VERSION_FILE).write_bytes(f"{version('subprofile')} {package_digest()[:16]}\n".encode())


def _track(settings: Settings) -> None:
    from subprofile.pipeline.stages.track import track

    with open_workspace(RESULTS, managed=True) as workspace:
        track(workspace, settings)
    say(f"Read {RESULTS / 'report.html'}.")
    if _is_outdated():
        warn("This study's dvc.yaml does not watch the newer settings. Run: subprofile upgrade")


def _is_outdated() -> bool:
    return b"subprofile --version" in Path("dvc.yaml").read_bytes()


def _demo(settings: Settings) -> None:
    if Path(settings.cohort.folder) == DEMO:
        from subprofile.pipeline.stages.prepare import simulate_cohort

        simulate_cohort(DEMO, settings)
    else:
        _switched_off(DEMO, "cohort.folder is not demo")


def _normalize(settings: Settings) -> None:
    if not settings.normalize.enabled:
        return _switched_off(NORMALIZED, "normalize.enabled is false")
    from subprofile.pipeline.stages.prepare import normalize_for_study
    from subprofile.tables.table import read_table

    table, template = (
        Path(settings.cohort.folder, settings.cohort.table),
        settings.normalize.template,
    )
    scans = read_table(table, settings.table, labelled=False, folders=True).rows["scan"]
    _require_tracked(settings, [Path(file) for file in [template, *scans] if file])
    return normalize_for_study(table, NORMALIZED, settings)


def _switched_off(folder: Path, reason: str) -> None:
    """DVC has no optional stages, and wants every output to exist."""
    folder.mkdir(exist_ok=True)
    (folder / "unused.txt").write_text(f"This folder is not used while {reason}.\n")


def _table(settings: Settings) -> "Table":
    from subprofile.pipeline.freshness import scan_files
    from subprofile.pipeline.stages.prepare import read_normalized
    from subprofile.tables.table import read_table

    folder = Path(settings.cohort.folder)
    path, pointer = folder / settings.cohort.table, folder.with_name(f"{folder.name}.dvc")
    if folder != DEMO and not (pointer.is_file() and "md5" in pointer.read_text()):
        say(f"{folder}/ is not versioned, so `dvc push` will not share it. Run: dvc add {folder}")
    if git_would_add(path):
        cause = f"git does not ignore {folder}/, so patients' ids could be committed"
        raise InputError(Problem(cause, f"Run `dvc add {folder}`, or use the folder data."))
    if settings.normalize.enabled:
        return read_normalized(path, NORMALIZED, settings)
    table = read_table(path, settings.table, project=settings.project)
    _require_tracked(settings, [path, *scan_files(table)])
    return table


def _require_tracked(settings: Settings, files: list[Path]) -> None:
    """DVC watches only the cohort's folder, so a change elsewhere would leave stale results."""
    folder = Path(settings.cohort.folder)
    roots = folder.absolute(), folder.resolve()
    inside = [
        any(Path(os.path.normpath(file.absolute())).is_relative_to(root) for root in roots)
        for file in files
    ]
    if outside := [file for file, watched in zip(files, inside, strict=True) if not watched]:
        cause = f"lies outside {folder}/, where DVC cannot see it change ({len(outside)} in all)"
        fix = f"Put such files in {folder}/, or use `subprofile run`."
        raise InputError(Problem(cause, fix, file=str(outside[0])))
