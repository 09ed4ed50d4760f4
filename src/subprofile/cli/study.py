"""Commands that run a study or rebuild its report."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from subprofile.cli.options import RESULTS, Overrides, Params, Results, Table, study_settings
from subprofile.progress import say

app = typer.Typer()


@app.command()
def run(
    table: Table,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    params: Params = None,
    overrides: Overrides = None,
) -> None:
    """Run the whole study, with no git or DVC. A second run redoes only what has changed."""
    settings = study_settings(params, overrides)
    from subprofile.pipeline.run import run_stages

    run_stages(table, out, settings, {}, fork=True)
    say(f"\nRead {out / 'report.html'}; every result is in {out / 'metrics.csv'}.")


@app.command()
def report(folder: Results = RESULTS) -> None:
    """Rebuild the report and tables from saved results."""
    from subprofile.pipeline.run import rebuild_report

    rebuild_report(folder)
    say(f"\nRead {folder / 'report.html'}.")


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
) -> None:
    """Start a study of your own under git and DVC."""
    from subprofile.pipeline.dvc.scaffold import start_study

    start_study(folder)
    say(f"Next: cd {shlex.quote(str(folder))} && dvc repro")
    say("That studies a simulated cohort. README.md there says how to switch to your scans.")


@app.command()
def upgrade(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="A study made by init.")] = Path(),
) -> None:
    """Bring a DVC study's files up to this version of subprofile."""
    from subprofile.pipeline.dvc.scaffold import upgrade_study

    upgrade_study(folder)
    say("The study is up to date. See what changed with `git diff`, then run `dvc repro`.")


@app.command(hidden=True)
def stage(names: list[str]) -> None:
    """Run one stage of dvc.yaml."""
    from subprofile.pipeline.dvc.stage import run_stage

    run_stage(*names)
