"""Maps in MNI space, projected through nilearn's glass brain."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PathCollection
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.path import Path as Curve
from matplotlib.transforms import Affine2D

from subprofile.files.user_cache import cached
from subprofile.images.grid import Grid, resample
from subprofile.images.volumes import read_volume
from subprofile.report.drawing.canvas import png, styled
from subprofile.report.drawing.palette import SIGNED

_MNI = Grid(
    (91, 109, 91), np.array([[2, 0, 0, -90], [0, 2, 0, -126], [0, 0, 2, -72], [0, 0, 0, 1.0]])
)
# The edges of that grid in mm, and its voxel at x = 0.
_X, _Y, _Z, _MIDLINE = (-91, 91), (-127, 91), (-73, 109), 45
# From mm to a map's panel, for the views from the left, from above and from the right.
_VIEWS = {
    "l": Affine2D().scale(-1, 1).translate(74, -7),
    "z": Affine2D().translate(261, 16),
    "r": Affine2D().translate(448, -7),
}
_PANEL_MM, _MM_PER_INCH = (550, 230), 166


@styled()
def glass_brains(maps: dict[str, Path], least: float, most: float, simulated: bool) -> bytes:
    """Each hemisphere from its side, and the brain from above. Colors run from `least` in size."""
    columns = min(len(maps), 2)
    body = np.multiply(_PANEL_MM, [columns, -(-len(maps) // columns)])
    width, height = body / _MM_PER_INCH + [0.575, 0.2]
    figure = Figure((width, height))
    axes = figure.add_axes((0, 0, 1 - 0.575 / width, 1 - 0.2 / height))
    scale = ScalarMappable(Normalize(-most, most), ListedColormap(SIGNED.colors() / 255))
    outlines = _outlines()
    for number, (title, file) in enumerate(maps.items()):
        row, column = divmod(number, columns)
        panel = Affine2D().translate(8 + column * _PANEL_MM[0], body[1] - row * _PANEL_MM[1] - 128)
        for view, (values, extent) in projections(file).items():
            place = _VIEWS[view] + panel + axes.transData
            colors = scale.to_rgba(np.ma.masked_inside(values.T, -least, least), bytes=True)
            axes.imshow(
                colors, origin="lower", extent=extent, interpolation="nearest", transform=place
            )
            axes.add_collection(PathCollection(**outlines[view], transform=place), autolim=False)
        above: dict[str, Any] = {"transform": _VIEWS["z"] + panel + axes.transData, "ha": "center"}
        axes.text(0, 88, title, size=8.5, **above)
        axes.text(-60, 58, "L", size=7, **above)
        axes.text(60, 58, "R", size=7, **above)
    axes.set(xlim=(0, body[0]), ylim=(0, body[1]))
    axes.set_axis_off()
    bar = figure.add_axes((1 - 0.45 / width, 0.15 / height, 0.08 / width, 0.9 / height))
    figure.colorbar(scale, bar, ticks=[-most, 0, most])
    bar.axhspan(-least, least, color="white")
    return png(figure, simulated)


def projections(file: Path) -> dict[str, tuple[np.ndarray, tuple[float, float, float, float]]]:
    """For each view, the most extreme value along each line of sight, and the edges in mm."""
    values = resample(read_volume(file), _MNI, nearest=True)
    return {
        "l": (_extreme(values[:_MIDLINE], 0), (*_Y, *_Z)),
        "z": (_extreme(values, 2), (*_X, *_Y)),
        "r": (_extreme(values[_MIDLINE:], 0), (*_Y, *_Z)),
    }


def _extreme(values: np.ndarray, axis: int) -> np.ndarray:
    low, high = np.fmin.reduce(values, axis, initial=0), np.fmax.reduce(values, axis, initial=0)
    return np.asarray(np.where(high >= -low, high, low))


def _outlines() -> dict[str, dict[str, Any]]:
    """The options of each view's `PathCollection`."""
    # Importing nilearn and drawing its 1,000 strokes one by one takes over a second.
    stored = json.loads(cached(f"nilearn-{version('nilearn')}-glass-brain", _strokes))
    return {
        view: {
            "paths": [Curve(each["points"], each["codes"]) for each in strokes],
            "edgecolors": [each["color"] for each in strokes],
            "linewidths": [0.6 * each["width"] for each in strokes],  # they are for larger views
            "facecolors": "none",
            "capstyle": "round",
        }
        for view, strokes in stored.items()
    }


def _strokes() -> bytes:
    """nilearn's empty glass brain in mm, with one path for each kind of line in a view."""
    from nilearn.plotting import plot_glass_brain

    display = plot_glass_brain(None, display_mode="lzr", axes=Figure().add_subplot())
    views = {}
    for view in _VIEWS:
        axes = display.axes[view].ax
        strokes: dict[object, dict[str, Any]] = {}
        for patch in axes.patches:
            color, width = patch.get_edgecolor(), patch.get_linewidth()
            empty = {"color": color, "width": width, "points": [], "codes": []}
            stroke = strokes.setdefault((color, width), empty)
            path = (patch.get_transform() - axes.transData).transform_path(patch.get_path())
            stroke["points"] += path.vertices.round(2).tolist()
            stroke["codes"] += path.codes.tolist()
        views[view] = list(strokes.values())
    return json.dumps(views).encode()
