"""Charts of what GMLVQ learned, and of people's scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from subprofile.report.drawing.canvas import (
    SLANT,
    WIDTH,
    add_legend,
    look,
    panels,
    png,
    styled,
    svg,
)
from subprofile.report.drawing.palette import MUTED
from subprofile.report.drawing.raster import shorten

_TICKS = 18  # in all columns together
# A second direction with a smaller share of the relevance is not drawn.
_FLAT = 0.02


@styled()
def prototypes(
    models: dict[str, tuple[np.ndarray, np.ndarray]],
    classes: dict[str, int],
    features: list[str],
    simulated: bool,
) -> bytes:
    """A column for each model: its (classes, features) prototypes above its relevances.

    A class's number sets its look.
    """
    looks = {name: look(number) for name, number in classes.items()}
    x = np.arange(len(features))
    ticks = x[:: -(-len(x) * len(models) // _TICKS)]
    names = [shorten(features[tick], 18) for tick in ticks]
    height = 2.8 + 0.045 * max(map(len, names))
    figure, grid = panels(height, 2, len(models), sharex=True, sharey="row", height_ratios=[3, 2])
    thick = float(np.clip(280 / len(models) / len(x), 0.3, 8))
    for (upper, lower), (title, (places, relevances)) in zip(grid.T, models.items(), strict=True):
        upper.axhline(0, color=MUTED, linewidth=0.5)
        for values, style in zip(places, looks.values(), strict=True):
            upper.vlines(x, 0, values, style["color"], linewidth=min(thick, 0.6))
            upper.plot(x, values, linestyle="", markersize=np.clip(1.2 * thick, 1, 4), **style)
        upper.set_title(title)
        lower.vlines(x, 0, relevances, "#444444", linewidth=thick)
        lower.set_xticks(ticks, names, **SLANT)
    for axes, label in zip(grid[:, 0], ("Prototype (z)", "Relevance"), strict=True):
        axes.set(xlim=(-0.8, len(x) - 0.2), ylabel=label)
        axes.locator_params("y", nbins=4)
    grid[1, 0].set_ylim(bottom=0)
    add_legend(figure, looks)
    return svg(figure, simulated)


@dataclass(frozen=True)
class Plane:
    title: str
    classes: list[str]
    people: np.ndarray  # (scans, 3): class code, x, y
    prototypes: np.ndarray  # (classes, 2)
    shares: list[float]  # of the relevance, along each axis


@styled()
def discriminant(planes: list[Plane], simulated: bool) -> bytes:
    """A PNG, since a vector file would list every person's coordinates."""
    names = dict.fromkeys(name for plane in planes for name in plane.classes)
    looks = {name: look(number) | {"linestyle": ""} for number, name in enumerate(names)}
    columns = 2 if len(planes) == 4 else min(len(planes), 3)
    lines = -(-len(planes) // columns)
    figure, grid = panels(
        2.45 * lines if columns > 1 else 3.2, lines, columns, WIDTH * columns / max(columns, 1.5)
    )
    for axes, plane in zip(grid.flat, planes, strict=False):
        _scatter(axes, plane, looks)
    for axes in grid.flat[len(planes) :]:
        axes.remove()
    add_legend(figure, looks)
    return png(figure, simulated)


def _scatter(axes: Axes, plane: Plane, looks: dict[str, dict[str, Any]]) -> None:
    first, second = [*plane.shares, 0.0][:2]
    codes, x, y = plane.people.T
    marks = plane.prototypes.copy()
    if second < _FLAT:
        # Two classes need one direction. Each then gets a band, or all would lie on one line.
        y = np.random.default_rng(0).uniform(-0.3, 0.3, len(x)) - codes
        marks[:, 1] = -np.arange(len(marks))
        axes.set_yticks(marks[:, 1], [shorten(name, 7) for name in plane.classes])
        axes.tick_params("y", length=0)
        for level in marks[:, 1]:
            axes.axhspan(level - 0.4, level + 0.4, color="#f2f2f2", linewidth=0, zorder=0)
        axes.spines["left"].set_visible(False)
    else:
        axes.set_ylabel(f"Second ({second:.0%})")
        axes.locator_params("y", nbins=4)
    ring: dict[str, Any] = {"markeredgecolor": "black", "markeredgewidth": 1.2, "markersize": 8}
    for code, name in enumerate(plane.classes):
        axes.plot(x[codes == code], y[codes == code], markersize=3, alpha=0.65, **looks[name])
        axes.plot(*marks[code], zorder=3, **ring, **looks[name])
    axes.set(xlabel=f"First direction ({first:.0%})", title=plane.title)
    axes.locator_params("x", nbins=4)


@styled()
def dot_plot(
    histograms: dict[str, dict[str, list[tuple[float, int]]]], order: list[str], simulated: bool
) -> bytes:
    """A panel for each score: a dot for each person, from counts by group and rounded value."""
    columns = 2 if len(histograms) == 4 else min(len(histograms), 3)
    lines = -(-len(histograms) // columns)
    figure, grid = panels(0.7 + 1.6 * lines, lines, columns, WIDTH * columns / max(columns, 2))
    for axes, (title, groups) in zip(grid.flat, histograms.items(), strict=False):
        names = [name for name in order if name in groups]
        step = min(0.09, 0.85 / max(count for bins in groups.values() for _, count in bins))
        for place, name in enumerate(names):
            x = np.hstack([step * (np.arange(n) - (n - 1) / 2) for _, n in groups[name]])
            y = [value for value, n in groups[name] for _ in range(n)]
            axes.plot(place + x, y, linestyle="", markersize=2.4, **look(order.index(name)))
            axes.hlines(
                float(np.median(y)), place - 0.35, place + 0.35, "black", linewidth=1.2, zorder=3
            )
        axes.axhline(0, color=MUTED, linewidth=0.6, dashes=(3, 2))
        axes.set_xticks(range(len(names)), names, **(SLANT if len("".join(names)) > 20 else {}))
        axes.set(title=title, ylabel="z-score")
    for axes in grid.flat[len(histograms) :]:
        axes.remove()
    return png(figure, simulated)
