"""The study report: one offline page, and its figures as files."""

from pathlib import Path

from subprofile.report.html import render
from subprofile.report.study import Study


def write_report(study: Study, folder: Path) -> None:
    (folder / "figures").mkdir(exist_ok=True)
    rows = study.metrics[["experiment", "features", "classifier", "tuned", "harmonization", "auc"]]
    page = render("report.html", simulated=study.cohort["simulated"], rows=rows.round(2).values)
    (folder / "report.html").write_text(page, encoding="utf-8")
