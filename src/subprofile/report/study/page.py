"""The study report: one offline page, and its figures as files."""

from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from joblib import Parallel, delayed

from subprofile.methods.bilateral import CUBE_MM
from subprofile.model import portable
from subprofile.progress import warn
from subprofile.report.drawing import fonts
from subprofile.report.drawing.figure import Figure, Preview
from subprofile.report.html import render
from subprofile.report.progression.figures import progression_figures
from subprofile.report.study import region_tables, result_tables, summary_tables, words
from subprofile.report.study.brain_figures import brain_figures
from subprofile.report.study.main_figures import main_figures, marks_explained
from subprofile.report.study.model_figures import model_figures
from subprofile.report.study.result_figures import result_figures
from subprofile.report.study.transfer_figures import transfer_figures
from subprofile.report.study.view import View
from subprofile.study.diagnostics.learning_curve import LearningPoint
from subprofile.study.features.bilateral import FEW_COMPONENTS
from subprofile.study.finished import FinishedStudy
from subprofile.study.progression.results import FollowUp
from subprofile.study.verdicts.answers import counted
from subprofile.study.verdicts.findings import Findings

# Base64 adds a third to this, which leaves room for the text in a page of 10 MB.
MOST_FIGURE_BYTES = 6_000_000


@dataclass
class Numbering:
    """Numbers figures and tables as the page shows them. Those in folds are supplementary."""

    figures: list[Figure] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    def next(self, prefix: str, figure: Figure | None = None) -> str:
        self.counts[prefix] += 1
        if figure:
            self.figures.append(figure)
        return f"{prefix}{self.counts[prefix]}"


def write_report(
    study: FinishedStudy,
    folder: Path,
    learning: dict[str, list[LearningPoint]] | None = None,
    progression: FollowUp | None = None,
    meanwhile: Callable[[], None] = lambda: None,
) -> list[Figure]:
    """Write `report.html` and `figures/`, and return the figures in the page's order.

    The caller chooses joblib's workers. `meanwhile` is called while they draw.
    """
    view, simulated = View(study), study.cohort["simulated"]
    findings = Findings(study)
    method = findings.recommendation.method if findings.recommendation else "none"
    figures = [
        *brain_figures(view),
        *main_figures(view, learning or {}),
        *result_figures(view),
        *transfer_figures(view, method),
        *model_figures(view),
        *progression_figures(progression),
    ]
    (folder / "figures").mkdir(exist_ok=True)
    jobs = (delayed(_draw)(each, folder.absolute(), simulated) for each in figures)
    with closing(Parallel(return_as="generator", batch_size=1, pre_dispatch="all")(jobs)) as drawn:
        meanwhile()
        previews = list(drawn)
    font_advice = "" if fonts.legible("".join(view.short)) else fonts.INSTALL_ADVICE
    if font_advice:
        warn(font_advice)
    numbering = Numbering()
    page = render(
        "report.html",
        simulated=simulated,
        study=study,
        card=study.card,
        view=view,
        findings=findings,
        summary=summary_tables,
        results=result_tables,
        regions=region_tables,
        words=words,
        counted=counted,
        marks_explained=marks_explained,
        cube_mm=CUBE_MM,
        few_components=FEW_COMPONENTS,
        progression=progression,
        limits=portable,
        figures=figures,
        previews=_fitting(figures, previews),
        numbering=numbering,
        font_advice=font_advice,
    )
    (folder / "report.html").write_text(page, encoding="utf-8")
    return numbering.figures


def _draw(figure: Figure, folder: Path, simulated: bool) -> Preview:
    content = figure.draw(simulated=simulated)
    (folder / "figures" / figure.file).write_bytes(content)
    return Preview.of(content, figure.file)


def _fitting(figures: list[Figure], previews: list[Preview]) -> dict[str, Preview]:
    """By file name. If not all fit in the page, even as JPEG, the largest stay out."""
    if sum(len(each.content) for each in previews) > MOST_FIGURE_BYTES:
        previews = Parallel()(delayed(each.smaller)() for each in previews)
    fitting, room = {}, MOST_FIGURE_BYTES
    pairs = zip(figures, previews, strict=True)
    for figure, preview in sorted(pairs, key=lambda pair: len(pair[1].content)):
        if (room := room - len(preview.content)) >= 0:
            fitting[figure.file] = preview
    return fitting
