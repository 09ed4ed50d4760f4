"""A folder of patient pages, written as the predictions are made."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from subprofile.files.git_ignore import keep_out_of_git
from subprofile.files.ledger import open_ledger
from subprofile.model.cases import Case
from subprofile.model.predict import Prediction, Predictor
from subprofile.model.threads import in_threads
from subprofile.report.patient.index import FILES, PageIndex
from subprofile.report.patient.page import PageSummary, PatientPages
from subprofile.report.patient.visits import ScoredCase


class _Job(NamedTuple):
    row: int
    visit: ScoredCase
    visits: list[ScoredCase]  # all of that person's


@contextmanager
def with_pages(
    predictor: Predictor, cases: list[Case], folder: Path
) -> Iterator[Iterator[Prediction]]:
    """Yields the predictions, in order. Each one's page is in place by the time it is given out."""
    with open_ledger(folder, "pages") as ledger:
        keep_out_of_git(folder, "/[0-9]*_*.html", "/.subprofile-*", *(f"/{name}" for name in FILES))
        index = PageIndex(ledger, cases)
        try:
            yield _write_pages(predictor, cases, index)
        finally:
            index.finish()


def _write_pages(predictor: Predictor, cases: list[Case], index: PageIndex) -> Iterator[Prediction]:
    pages = PatientPages(predictor.model, predictor.normalize)

    def render(job: _Job) -> tuple[int, Prediction, tuple[str, PageSummary]]:
        return job.row, job.visit.prediction, pages.render(job.visit, job.visits)

    rendered = in_threads(render, _jobs(predictor, cases, index), predictor.thread_count)
    waiting, due = {}, 0
    for row, prediction, page in rendered:
        index.publish(row, *page)
        waiting[row] = prediction
        while due in waiting:
            yield waiting.pop(due)
            due += 1


def _jobs(predictor: Predictor, cases: list[Case], index: PageIndex) -> Iterator[_Job]:
    """A person's visits are scored one after another, so only a few people are in memory."""
    people = defaultdict(list)
    for row, case in enumerate(cases):
        # Without a visit, one id in two tables may well be two people.
        people[case.person if case.person and case.visit else row].append(row)
    by_person = [cases[row] for rows in people.values() for row in rows]
    scored = predictor.each(by_person, lambda *results: results)
    for rows in people.values():
        visits = []
        for row in rows:
            (prediction, screened), page = next(scored), index.planned[row]
            visits.append(ScoredCase(cases[row], prediction, screened, page.title, page.file))
        for row, visit in zip(rows, visits, strict=True):
            yield _Job(row, visit, visits)
    next(scored, None)  # lets the predictor close its threads
