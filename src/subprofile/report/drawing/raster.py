"""Pictures in Pillow's mode L, whose pixels are indexes into the palette."""

from io import BytesIO

from PIL import Image

from subprofile.report.drawing.palette import PALETTE


def colored(image: Image.Image) -> Image.Image:
    """A copy in mode P, which shows its colors."""
    copy = image.copy()
    copy.putpalette(PALETTE)
    return copy


def png(image: Image.Image, dpi: int | None = None) -> bytes:
    """Also of a picture in mode RGB."""
    image = colored(image) if image.mode == "L" else image
    image.save(buffer := BytesIO(), "PNG", compress_level=2, dpi=dpi and (dpi, dpi))
    return buffer.getvalue()


def shorten(text: str, most: int) -> str:
    """At most this many characters. The middle goes, since long names often differ at the end."""
    tail = (most - 1) // 3
    return text if len(text) <= most else f"{text[: most - 1 - tail]}…{text[-tail:]}"
