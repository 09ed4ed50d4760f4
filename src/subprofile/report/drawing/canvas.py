"""What all paper figures share: their style, their legend, and saving them."""

import unicodedata
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.lines import Line2D
from matplotlib.text import Text
from PIL import Image

from subprofile.report.drawing import raster
from subprofile.report.drawing.fonts import fallback_fonts
from subprofile.report.drawing.palette import ALERT, color

# Two columns of a journal, in inches.
WIDTH = 7.2
DPI = 300
SLANT: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
# Inches for the word SIMULATED, and for a line of a title.
_MARK, _LINE = 0.18, 0.15
_MARKERS = "os^Dv"
_STYLE = {
    "font.size": 8,
    "font.sans-serif": ["DejaVu Sans", "Arial"],
    "text.parse_math": False,  # a label such as $x$ is text
    "text.hinting": "no_hinting",
    "svg.fonttype": "none",
    "svg.hashsalt": "subprofile",
    "axes.titlesize": 8.5,
    "axes.titley": 1.0,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.labelsize": 7.5,
    "ytick.labelsize": 7.5,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.4,
    "lines.linewidth": 1.0,
    "lines.markersize": 3.8,
    "lines.markeredgewidth": 0,
}


@contextmanager
def styled() -> Iterator[None]:
    """Decorates a function that draws. The user's own matplotlib settings have no say."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The report says once which font to install.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def look(number: int) -> dict[str, Any]:
    """Series differ in shape as well as color."""
    return {"color": color(number), "marker": _MARKERS[number % len(_MARKERS)]}


def text_width(texts: Iterable[str]) -> float:
    """Roughly that of the widest line, in inches."""
    lines = (line for text in texts for line in text.split("\n"))
    return max((sum(map(_letter_width, line)) for line in lines), default=0.0)


def _letter_width(letter: str) -> float:
    if unicodedata.east_asian_width(letter) in "WF":
        return 0.112
    return 0.085 if letter.isupper() else 0.064


def panels(
    height: float, rows: int = 1, columns: int = 1, width: float = WIDTH, **options: Any
) -> tuple[Figure, np.ndarray]:
    """A figure of this size in inches, and its (rows, columns) axes."""
    figure = Figure((width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def add_legend(figure: Figure, styles: dict[str, dict[str, Any]]) -> None:
    """Below the panels, which keep their height. Each style holds options of a line."""
    if styles:
        widths = [text_width([name]) + 0.42 for name in styles]
        room = figure.get_figwidth()
        columns = len(styles) if sum(widths) < room else max(1, int(room / max(widths)))
        handles = [Line2D([], [], **style) for style in styles.values()]
        figure.legend(handles, list(styles), loc="outside lower center", ncols=columns)
        figure.set_figheight(figure.get_figheight() + 0.18 * np.ceil(len(styles) / columns) + 0.1)


def fix_margins(figure: Figure, left: float, simulated: bool) -> None:
    """For panels with numbers along x, after `add_legend`. `left` is in inches.

    Their margins are known beforehand. Measuring them would take a third of a chart's time.
    """
    figure.set_layout_engine(None)
    grid = figure.axes[0].get_gridspec()
    assert grid is not None
    rows, columns = grid.get_geometry()
    lines = max(len(axes.get_title().splitlines()) for axes in figure.axes)
    # Panels keep their room, however long the labels.
    width = max(figure.get_figwidth(), left + max(1.15 * columns, 3))
    height = figure.get_figheight() + _MARK * simulated + _LINE * max(lines - 1, 0) * rows
    figure.set_size_inches(width, height)
    title = _LINE * lines + 0.08
    below = 0.23 + 0.17 * any(axes.get_xlabel() for axes in figure.axes)
    legend = sum(each.get_window_extent().height / figure.dpi + 0.08 for each in figure.legends)
    top, bottom = height - title - _MARK * simulated, below + legend
    across, down = 0.26, title + below
    figure.subplots_adjust(
        left / width,
        bottom / height,
        1 - across / 2 / width,
        top / height,
        wspace=across / ((width - left + across / 2) / columns - across),
        hspace=down / ((top - bottom + down) / rows - down),
    )


def svg(figure: Figure, simulated: bool) -> bytes:
    _finish(figure, simulated)
    figure.savefig(buffer := BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    return buffer.getvalue()


def png(figure: Figure, simulated: bool) -> bytes:
    """For brain pictures, and for a dot per person: a vector file would list their values."""
    return raster.png(pixels(figure, simulated).convert("RGB"), DPI)


def pixels(figure: Figure, simulated: bool) -> Image.Image:
    """In mode RGBA, at `DPI`."""
    for text in figure.findobj(Text):
        for path in fallback_fonts(text.get_text()):
            fontManager.addfont(path)
            text.set_fontfamily([*text.get_fontfamily(), FontProperties(fname=path).get_name()])
    figure.set_dpi(DPI)
    canvas = FigureCanvasAgg(figure)
    _finish(figure, simulated)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba()))


def _finish(figure: Figure, simulated: bool) -> None:
    if simulated:
        mark = figure.suptitle("SIMULATED", x=0.99, ha="right", color=ALERT, weight="bold", size=8)
        if not figure.get_layout_engine():
            mark.set_y(1 - 0.04 / figure.get_figheight())
    # Saving would draw the whole figure once more, only to lay it out.
    if engine := figure.get_layout_engine():
        figure.set_figheight(figure.get_figheight() + _MARK * simulated)
        engine.execute(figure)
        figure.set_layout_engine(None)
