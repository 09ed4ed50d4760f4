from io import BytesIO
from itertools import combinations

import nibabel
import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib.figure import Figure
from PIL import Image

from subprofile.report.drawing import charts, fonts, glass
from subprofile.report.drawing.canvas import panels, pixels, png, styled
from subprofile.report.drawing.raster import colored
from subprofile.report.drawing.slices import Slicer


def test_every_plane_puts_left_front_and_top_where_its_marks_say():
    mean = np.ones((20, 24, 20))
    slicer = Slicer.three_planes(mean, (8, 8, 8), height=240)
    x, y, z = np.indices(mean.shape)
    # Three axial slices and a coronal one of 200 pixels each, then the sagittal one.
    right, front, top = (slicer.strip(ramp) for ramp in (x, y, z))
    for start in (0, 200, 400, 600):
        assert right[120, start + 20] < right[120, start + 180]
    assert front[20, 100] > front[220, 100]
    assert front[120, 820] < front[120, 1020]
    assert (top[40, [700, 900]] > top[200, [700, 900]]).all()


def test_an_overlay_is_red_where_positive_and_leaves_small_values_gray():
    mean = np.ones((20, 20, 4))
    values = np.full(mean.shape, 0.1)
    values[:5], values[15:] = 1, -1
    picture = Slicer.through(mean, count=1, height=200).overlay(values, 1.0)
    left, middle, right = np.asarray(colored(picture).convert("RGB"), int)[100, [20, 100, 180]]
    assert left[0] > left[2] + 80 and right[2] > right[0] + 80 and len(set(middle)) == 1


def test_the_glass_brain_shows_what_nilearn_does_where_nilearn_does(tmp_path):
    from nilearn.plotting import plot_glass_brain

    affine = np.array([[-2, 0, 0, 78], [0, 2, 0, -112], [0, 0, 2, -70], [0, 0, 0, 1.0]])
    mm = nibabel.affines.apply_affine(affine, np.moveaxis(np.indices((79, 95, 79)), 0, -1))
    spots = {(-40, 30, 20): 3, (-40, 30, -10): -2, (30, -70, 30): -4}
    values = sum(size * (np.linalg.norm(mm - at, axis=-1) < 12) for at, size in spots.items())
    nibabel.Nifti1Image(values.astype(np.float32), affine).to_filename(file := tmp_path / "a.nii")
    options = {"threshold": 1, "plot_abs": False, "colorbar": False}
    theirs = plot_glass_brain(file, display_mode="lzr", axes=Figure().add_subplot(), **options)

    def places(image, extent, value):
        """In mm, of an image that is indexed [x, y]."""
        middle = (np.argwhere(image == value).mean(axis=0) + 0.5) / image.shape
        return extent[::2] + middle * np.subtract(extent[1::2], extent[::2])

    for view, (ours, extent) in glass.projections(file).items():
        (image,) = theirs.axes[view].ax.images
        shown = image.get_array().filled(0)[::-1].T
        assert set(ours.flat) == set(shown.flat)
        for value in set(ours.flat) - {0}:
            assert (ours == value).sum() == (shown == value).sum()
            expected = places(shown, image.get_extent(), value)
            assert places(ours, extent, value) == pytest.approx(expected, abs=1)

    # The red spot is in the left view's front half, and in the front left quarter from above.
    picture = Image.open(BytesIO(glass.glass_brains({"": file}, 1, 4, False))).convert("RGB")
    colors = np.asarray(picture, int)[:, :-160]
    outline = np.argwhere(colors.max(axis=2) < 100)
    red = np.argwhere(colors[..., 0] > colors[..., 2] + 80)
    down, across = ((red - outline.min(axis=0)) / np.ptp(outline, axis=0)).T
    side, top = across < 0.17, (across > 0.35) & (across < 0.5)
    assert side.any() and top.any() and (side | top).all() and (down[top] < 0.5).all()


@pytest.mark.parametrize("simulated", [False, True])
@pytest.mark.parametrize("count", [1, 5])
def test_no_lettering_of_a_chart_is_cut_off_or_covers_other_lettering(
    monkeypatch, simulated, count
):
    def lettering(figure, simulated):
        pixels(figure, simulated)
        texts = [*figure.texts, *(text for each in figure.legends for text in each.texts)]
        for axes in figure.axes:
            texts += [*axes.texts, axes.title]
            for axis in (each for each in (axes.xaxis, axes.yaxis) if each.get_visible()):
                low, high = axis.get_view_interval()
                ticks = (each for each in axis.get_major_ticks() if low <= each.get_loc() <= high)
                texts += [axis.label, *(each.label1 for each in ticks)]
        shown = [text for text in texts if text.get_visible() and text.get_text()]
        return figure.bbox, [text.get_window_extent() for text in shown]

    monkeypatch.setattr(charts, "svg", lettering)
    names = [f"the series with number {number}" for number in range(count + 1)]
    titles = [f"Panel {number},\nin two lines" for number in range(count)]
    points = dict.fromkeys(names, np.tile([0.0, -0.1, 0.1], (3, 1)))
    labels, limits = ["W" * 80, "i" * 90, "E1"], (-0.125, 0.125)
    line = np.array([[0, 0.951], [1000, 0.975]])
    plots = [charts.Curves(title, {name: [line] for name in names}) for title in titles]
    for sheet, boxes in (
        charts.forest(labels, dict.fromkeys(titles, points), names, "AUC", 0, limits, simulated),
        charts.curves(plots, 3, ("Trial", "Score"), (0.95, 0.98), [], simulated),
    ):
        assert all(sheet.contains(*box.min) and sheet.contains(*box.max) for box in boxes)
        assert not [(a, b) for a, b in combinations(boxes, 2) if a.overlaps(b)]


@pytest.fixture
def install_font(tmp_path, monkeypatch):
    """Installs a font whose one letter, `RARE`, is a solid square."""

    def install():
        pen = TTGlyphPen(None)
        pen.moveTo((0, 0))
        for corner in ((0, 900), (900, 900), (900, 0)):
            pen.lineTo(corner)
        pen.closePath()
        builder, glyphs = FontBuilder(1000), {".notdef": TTGlyphPen(None).glyph(), "x": pen.glyph()}
        builder.setupGlyphOrder(list(glyphs))
        builder.setupCharacterMap({ord(RARE): "x"})
        builder.setupGlyf(glyphs)
        builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
        builder.setupHorizontalHeader(ascent=900, descent=-100)
        builder.setupNameTable({"familyName": "Squares", "styleName": "Regular"})
        builder.setupOS2()
        builder.setupPost()
        builder.save(tmp_path / "fonts" / "squares.ttf")
        fonts._installed.cache_clear()

    (tmp_path / "fonts").mkdir()
    monkeypatch.setattr("matplotlib.font_manager.X11FontDirectories", [tmp_path / "fonts"])
    yield install
    fonts._installed.cache_clear()


# A Han character that hardly any font has.
RARE = "\U0002a6d6"


@pytest.mark.skipif(fonts.legible(RARE), reason="this computer has a font for it")
def test_a_label_is_drawn_with_a_font_that_was_installed_for_it(install_font):
    @styled()
    def ink():
        figure, grid = panels(0.5, width=0.5)
        grid[0, 0].set_axis_off()
        figure.text(0.1, 0.1, RARE, size=24)
        return (np.asarray(Image.open(BytesIO(png(figure, False))).convert("L")) < 100).sum()

    assert fonts.legible("Zürich Αθήνα")
    assert ink() < 5000
    install_font()
    assert fonts.legible(RARE)
    assert ink() == pytest.approx(90**2, rel=0.05)
