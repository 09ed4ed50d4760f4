"""Three kinds of chart, each from plain arrays to SVG. They know nothing of studies."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.transforms import offset_copy

from subprofile.report.drawing.canvas import (
    SLANT,
    WIDTH,
    add_legend,
    fix_margins,
    look,
    panels,
    styled,
    svg,
    text_width,
)
from subprofile.report.drawing.palette import MUTED, color

# So many of the longest row labels are measured, to make room for all.
_MEASURED = 4


def _name_rows(panels: np.ndarray, labels: list[str]) -> float:
    """From the top down, as text, which is faster than ticks. Returns the inches they need."""
    for axes in panels:
        axes.set_ylim(len(labels) - 0.5, -0.5)
        axes.yaxis.set_visible(False)
        axes.spines["left"].set_visible(False)
    first = panels[0]
    place = offset_copy(first.get_yaxis_transform(), first.figure, -4, units="points")
    widest = sorted(labels, key=lambda label: text_width([label]))[-_MEASURED:]
    needed = text_width(labels)  # which also knows letters that the font lacks
    for row, label in enumerate(labels):
        text = first.text(0, row, label, transform=place, ha="right", va="center")
        text.set_in_layout(label in widest)
        if label in widest:
            needed = max(needed, text.get_window_extent().width / first.figure.dpi)
    return needed + 0.12


@styled()
def forest(
    labels: list[str],
    series: dict[str, dict[str, np.ndarray]],
    order: list[str],
    measure: str,
    reference: float,
    limits: tuple[float, float],
    simulated: bool,
) -> bytes:
    """Points with intervals. Each panel's `series` hold (rows, 3): value, low, high, or NaN.

    A series' place in `order` sets its look, which then stays the same from figure to figure.
    """
    looks = {name: look(order.index(name)) for panel in series.values() for name in panel}
    step = max(0.19, 0.065 * max(map(len, series.values())) + 0.06)
    rows = np.arange(len(labels))
    figure, grid = panels(step * len(labels) + 0.65, 1, len(series))
    for axes, (title, panel) in zip(grid.flat, series.items(), strict=True):
        axes.hlines(rows[::2], *limits, "#f2f2f2", linewidth=72 * step, zorder=0)
        axes.axvline(reference, color=MUTED, linewidth=0.7, dashes=(3, 2))
        for number, (name, values) in enumerate(panel.items()):
            y = rows + (number - (len(panel) - 1) / 2) * 0.8 / len(panel)
            axes.hlines(y, values[:, 1], values[:, 2], looks[name]["color"])
            axes.plot(values[:, 0], y, linestyle="", clip_on=False, in_layout=False, **looks[name])
        axes.set(xlim=limits, xlabel=measure, title=title)
        axes.locator_params("x", nbins=max(3, 8 // len(series)), steps=[1, 2, 2.5, 5, 10])
        axes.xaxis.set_major_formatter("{x:g}")
    add_legend(figure, looks if len(looks) > 1 else {})
    fix_margins(figure, _name_rows(grid[0], labels), simulated)
    return svg(figure, simulated)


@styled()
def matrix(
    rows: list[str], columns: list[str], cells: dict[str, np.ndarray], below: str, simulated: bool
) -> bytes:
    """Rates, darker the further they are above one half. NaN is left blank."""
    width = max(WIDTH, text_width(rows) + 0.36 * len(columns) * len(cells))
    longest = max(map(len, columns))
    height = 0.23 * len(rows) + 0.045 * longest + 0.8
    figure, grid = panels(height, 1, len(cells), width)
    edges = np.arange(len(columns) + 1) - 0.5, np.arange(len(rows) + 1) - 0.5
    for axes, (title, values) in zip(grid.flat, cells.items(), strict=True):
        axes.pcolormesh(*edges, values, cmap="Blues", vmin=0.45, vmax=1.05, edgecolors="white")
        for row, column in np.argwhere(np.isfinite(values)).tolist():
            value = values[row, column]
            style: dict[str, Any] = {"color": "white" if value > 0.82 else "black", "ha": "center"}
            axes.text(column, row, f"{value:.2f}", va="center", in_layout=False, **style)
        axes.set_xticks(range(len(columns)), columns, **SLANT)
        axes.set(xlabel=below, title=title)
    _name_rows(grid[0], rows)
    return svg(figure, simulated)


@dataclass(frozen=True)
class Curves:
    """One panel: thin lines of (points, 2), by the group that colors them, and a bold mean.

    A line of (points, 4) has a band around it, from its third column to its fourth.
    """

    title: str
    groups: dict[str, list[np.ndarray]] = field(default_factory=dict)
    mean: np.ndarray | None = None


@styled()
def curves(
    plots: list[Curves],
    columns: int,
    labels: tuple[str, str],
    limits: tuple[float, float],
    chance: list[tuple[float, float]],
    simulated: bool,
    whole: bool = True,
) -> bytes:
    """`limits` are those of y, and `whole` says that x counts. `chance` is a dotted line."""
    names = dict.fromkeys(name for plot in plots for name in plot.groups)
    # Neighboring colors also differ in their dashes.
    looks: dict[str, dict[str, Any]] = {
        name: {"color": color(number), "linestyle": ("-", "--", "-.")[number % 3]}
        for number, name in enumerate(names)
    }
    bold: dict[str, Any] = {"color": "black", "linewidth": 2.0}
    columns = min(columns, len(plots))
    span, lines = min(WIDTH / columns, 4.0), -(-len(plots) // columns)
    height = lines * (min(span, 2.2 if columns > 1 else 2.6) + 0.2) + 0.25
    figure, grid = panels(height, lines, columns, span * columns, sharey=True)
    for number, (axes, plot) in enumerate(zip(grid.flat, plots, strict=False)):
        for name, group in plot.groups.items():
            axes.add_collection(LineCollection([line[:, :2] for line in group], **looks[name]))
            for x, _, low, high in (line.T for line in group if line.shape[1] == 4):
                axes.fill_between(x, low, high, color=looks[name]["color"], alpha=0.15, linewidth=0)
        if not plot.groups:
            axes.text(0.05, 0.9, "not run", transform=axes.transAxes, color=MUTED)
        if chance:
            axes.plot(*np.transpose(chance), color=MUTED, linewidth=0.7, linestyle=":")
        if plot.mean is not None:
            axes.plot(*plot.mean.T, marker="o", **bold)
        axes.margins(x=0.02)
        axes.locator_params(nbins=5, steps=[1, 2, 5, 10])
        axes.locator_params("x", integer=whole)
        axes.set(ylim=limits, title=plot.title, ylabel="" if number % columns else labels[1])
        axes.set_xlabel(labels[0] if number + columns >= len(plots) else "")
    for axes in grid.flat[len(plots) :]:
        axes.remove()
    add_legend(figure, looks | ({"mean": bold} if any(p.mean is not None for p in plots) else {}))
    fix_margins(figure, 0.58, simulated)
    return svg(figure, simulated)
