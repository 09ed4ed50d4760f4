"""Charts of what GMLVQ learned."""

from dataclasses import dataclass

import numpy as np

from subprofile.report.palette import MUTED
from subprofile.report.raster import shorten
from subprofile.report.sheet import WIDTH, Sheet, look, styled, text_width

_TICKS = 6


@styled()
def prototypes(
    models: dict[str, tuple[np.ndarray, np.ndarray]],
    classes: list[str],
    features: list[str],
    simulated: bool,
) -> bytes:
    """A column for each model: its (classes, features) prototypes above its relevances."""
    looks = {name: look(number) for number, name in enumerate(classes)}
    x = np.arange(len(features))
    ticks = np.unique(np.linspace(0, x[-1], _TICKS).round().astype(int))
    names = [shorten(features[tick], 18) for tick in ticks]
    sheet = Sheet(WIDTH, 2.75 + 0.72 * text_width(names), looks, simulated)
    span = (WIDTH - 0.75) / len(models)
    reach = 1.1 * max(np.abs(places).max() for places, _ in models.values()) or 1.0
    most = 1.1 * max(relevances.max() for _, relevances in models.values())
    thick = float(np.clip(0.65 * 72 * (span - 0.2) / len(x), 0.3, 8))
    for column, (title, (places, relevances)) in enumerate(models.items()):
        upper = sheet.axes(0.75 + column * span, 0.22, span - 0.2, 1.3, title)
        lower = sheet.axes(0.75 + column * span, 1.66, span - 0.2, 0.85)
        upper.axhline(0, color=MUTED, linewidth=0.5)
        for values, style in zip(places, looks.values(), strict=True):
            upper.vlines(x, 0, values, style["color"], linewidth=min(thick, 0.6))
            upper.plot(x, values, linestyle="", markersize=np.clip(1.2 * thick, 1, 4), **style)
        lower.vlines(x, 0, relevances, "#444444", linewidth=thick)
        upper.set(ylim=(-reach, reach), xticks=[])
        lower.set_ylim(0, most)
        lower.set_xticks(ticks, names, rotation=45, ha="right", rotation_mode="anchor")
        for axes, label in ((upper, "Prototype (z)"), (lower, "Relevance")):
            axes.set(xlim=(-0.8, len(x) - 0.2), ylabel="" if column else label)
            axes.locator_params("y", nbins=4)
            axes.tick_params(labelleft=not column)
    return sheet.svg()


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
    span, lines = WIDTH / max(columns, 2), -(-len(planes) // columns)
    width = max(span * columns, text_width(looks) + 1.7)
    sheet = Sheet(width, lines * 2.45, looks, simulated)
    for number, plane in enumerate(planes):
        line, column = divmod(number, columns)
        axes = sheet.axes(0.55 + column * span, 0.36 + line * 2.45, span - 0.7, 1.65, plane.title)
        for code, name in enumerate(plane.classes):
            x, y = plane.people[plane.people[:, 0] == code, 1:].T
            axes.plot(x, y, markersize=3, alpha=0.65, **looks[name])
            ring = {"markeredgecolor": "black", "markeredgewidth": 1.2, "markersize": 8}
            axes.plot(*plane.prototypes[code], zorder=3, **ring, **looks[name])
        first, second = [*plane.shares, 0.0][:2]
        axes.set(xlabel=f"First direction ({first:.0%})", ylabel=f"Second ({second:.0%})")
        # On equal scales, distances in the picture are those that the model uses.
        axes.set_aspect("equal", "datalim")
        axes.locator_params(nbins=4)
    return sheet.png()
