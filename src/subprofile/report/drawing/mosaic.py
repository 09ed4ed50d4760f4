"""Brain maps as rows of slices, each row with its label and color scale."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D
from PIL import Image

from subprofile.images.volumes import read_volume
from subprofile.report.drawing import raster
from subprofile.report.drawing.canvas import DPI, WIDTH, pixels, styled, text_width
from subprofile.report.drawing.palette import ALERT, GRAY, HEAT, SIGNED, ink
from subprofile.report.drawing.slices import HIDDEN_SHARE, WHITE_LEVEL, Slicer

SLICES = 6
_PIXELS = 240
# Between pictures, and the width of a color bar. A picture's height is 1.
_GAP, _BAR = 0.06, 0.08
# Inches at the top that hold nothing but the mark of a simulation.
_MARK = 0.2


@dataclass(frozen=True)
class MapRow:
    label: str
    files: list[str]  # side by side, sharing the row's slices between them; "" leaves a gap
    kind: Literal["uptake", "mask", "signed", "positive"] = "signed"
    scale: str = ""  # rows that name the same scale share its limit
    hide: float | None = None  # see `Slicer.overlay`


@styled()
def mosaic(folder: Path, rows: list[MapRow], headings: list[str], simulated: bool) -> bytes:
    """A PNG. Files are in `folder`, beside the cohort's mean. `headings` name a row's files."""
    mean, across = read_volume(folder / "mean.nii.gz"), len(rows[0].files)
    slicer = Slicer.through(mean.data, mean.grid.voxel_size, max(SLICES // across, 1), _PIXELS)
    maps = {file: read_volume(folder / file).data for row in rows for file in row.files if file}
    width = slicer.underlay.shape[1] / _PIXELS
    lefts, tops = np.arange(across + 1) * (width + _GAP), np.arange(len(rows) + 1) * (1 + _GAP)
    margin = text_width(row.label for row in rows) + 0.2
    inches = min((WIDTH - margin - 0.55) / (lefts[-1] + _BAR), 1.2)
    body = np.array([lefts[-1] + _BAR, tops[-1]]) * inches
    size = np.add(body, [margin + 0.55, 0.45 + 0.2 * bool(headings)])
    sheet = _Sheet(size, inches, (margin, 0.2 + body[1]))
    for row, top in zip(rows, tops, strict=False):
        peers = [each for each in rows if each is row or (row.scale and each.scale == row.scale)]
        limit = slicer.limit(*(maps[file] for each in peers for file in each.files if file))
        limit = max(float(f"{limit:.2g}"), 2 * (row.hide or 0))
        for file, left in zip(row.files, lefts, strict=False):
            if file:
                sheet.place(_picture(slicer, row, maps[file], limit), left, top, width, 1)
        sheet.write(-_GAP, top + 0.5, row.label, ha="right", va="center")
        if row.kind != "mask":
            _color_bar(sheet, lefts[-1], top, row, limit)
    for left, heading in zip(lefts, headings, strict=False):
        sheet.write(left + width / 2, -_GAP, heading, ha="center", va="bottom")
    for number, cut in enumerate(slicer.cuts):
        # The height of each slice, taken at the middle of the grid.
        z = mean.grid.affine[2] @ [*np.divide(mean.grid.shape[:2], 2), cut.level, 1]
        for x in lefts[:-1] + width * (number + 0.5) / len(slicer.cuts):
            sheet.write(
                x, tops[-1], f"z = {round(z)}".replace("-", "\u2212"), ha="center", va="top"
            )
    return sheet.png(simulated)


class _Sheet:
    """matplotlib's lettering around the slicer's pictures, which keep their palette.

    Through `imshow` they would be resampled as floats, and compressed at four bytes a pixel.
    """

    def __init__(self, size: np.ndarray, unit: float, origin: tuple[float, float]) -> None:
        """All in inches. Places are then given in `unit`s, rightward and down from `origin`."""
        self.figure = Figure(tuple(size), frameon=False)
        self.to_inches = Affine2D().scale(unit, -unit).translate(*origin)
        self.pictures: list[tuple[Image.Image, np.ndarray]] = []

    def write(self, x: float, y: float, text: str, **style: Any) -> None:
        to_pixels = self.to_inches + self.figure.dpi_scale_trans
        self.figure.text(x, y, text, transform=to_pixels, **style)

    def place(self, picture: Image.Image, x: float, y: float, width: float, height: float) -> None:
        corners = self.to_inches.transform([(x, y), (x + width, y + height)])
        self.pictures.append((picture, np.rint(corners * DPI).astype(int)))

    def png(self, simulated: bool) -> bytes:
        lettering = pixels(self.figure, simulated).getchannel("A")
        image = lettering.point(GRAY.index(np.linspace(1, 0, 256)).tolist())
        mark = lettering.crop((0, 0, image.width, round(_MARK * DPI)))
        image.paste(ink(ALERT), (0, 0), mark.point(lambda cover: 255 * (cover > 127)))
        for picture, ((left, top), (right, bottom)) in self.pictures:
            sized = picture.resize((right - left, top - bottom), Image.Resampling.NEAREST)
            image.paste(sized, (left, image.height - top))
        return raster.png(image, DPI)


def _picture(slicer: Slicer, row: MapRow, values: np.ndarray, limit: float) -> Image.Image:
    if row.kind == "uptake":
        return slicer.scan(values)
    if row.kind == "mask":
        return slicer.outline(values)
    return slicer.overlay(values, limit, signed=row.kind == "signed", hide=row.hide)


def _color_bar(sheet: _Sheet, left: float, top: float, row: MapRow, limit: float) -> None:
    ramp = {"uptake": GRAY, "signed": SIGNED, "positive": HEAT}[row.kind]
    high = WHITE_LEVEL if row.kind == "uptake" else limit
    low = -high if row.kind == "signed" else 0
    indexes = ramp.index(np.linspace(1, 0, _PIXELS))
    if row.kind != "uptake":
        hidden = np.abs(np.linspace(high, low, _PIXELS)) < (row.hide or HIDDEN_SHARE * limit)
        indexes[hidden] = GRAY.index(0.45)
    sheet.place(Image.fromarray(indexes[:, None]), left, top + 0.07, _BAR, 0.86)
    for value, y in ((high, top + 0.12), (low, top + 0.88)):
        sheet.write(
            left + 1.4 * _BAR, y, f"{value:.3g}".replace("-", "\u2212"), va="center", size=7
        )
