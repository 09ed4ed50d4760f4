"""What can come before a study: simulating a cohort, or normalizing one."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import pandas as pd

from subprofile.errors import InputError, Problem
from subprofile.normalize import layout
from subprofile.pipeline.compute import forking, workers
from subprofile.progress import progress, say, warn
from subprofile.settings.joined import Settings
from subprofile.tables.table import Table, read_table


def simulate_cohort(folder: Path, settings: Settings) -> Path:
    from subprofile.cohort.simulate import people, simulate

    compute, total = settings.compute, len(people(settings.demo))
    with forking(compute), workers(compute), progress("Simulating", total) as advance:
        return simulate(folder, settings.demo, advance)


def normalize_cohort(
    table: Path | pd.DataFrame, template: Path, out: Path, settings: Settings
) -> list[Problem]:
    """Returns the scans that failed. They are excluded in the new table."""
    from subprofile.normalize.batch import normalize_table
    from subprofile.report.registration import write_registration_page

    rows = len(read_table(table, settings.table, labelled=False, folders=True).rows)
    with workers(settings.compute):
        with progress("Normalizing", rows) as advance:
            outcome = normalize_table(
                table, template, out, settings.normalize, settings.table, settings.volumes, advance
            )
        with progress("Drawing overlays", rows) as advance:
            page = write_registration_page(out, advance)
    for line in [*outcome.notes, *outcome.doubts]:
        say(line)
    failed = len(outcome.failures)
    say(f"Scans done now: {outcome.computed}; kept from before: {outcome.reused}; failed: {failed}")
    say(f"Check the registrations in {page}. The new table is {outcome.table}.")
    return outcome.failures


def normalize_for_study(table: Path | pd.DataFrame, out: Path, settings: Settings) -> None:
    """As `normalize.enabled` asks. The study goes on without the scans that fail."""
    if (template := settings.normalize.template) is None:
        raise InputError(Problem("normalize.template is not set", "Name an FDG-PET template file."))
    for failure in normalize_cohort(table, template, out, settings):
        warn(f"Failed, and excluded from the study: {failure}")


def read_normalized(table: Path | pd.DataFrame, out: Path, settings: Settings) -> Table:
    """The normalized cohort, counting also the rows that the user's own table excludes."""
    source = read_table(table, settings.table, labelled=False, folders=True)
    found = read_table(out / layout.TABLE, settings.table.for_rewritten(), project=settings.project)
    return replace(found, left_out=dict(Counter(source.left_out) + Counter(found.left_out)))
