"""A figure of the report, as a job that any worker can draw."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from io import BytesIO
from typing import Self
from xml.etree import ElementTree

from PIL import Image


@dataclass(frozen=True)
class Figure:
    section: str
    file: str
    title: str
    caption: str
    draw: Callable[..., bytes]  # takes `simulated`, and gives the file's content


@dataclass(frozen=True)
class Preview:
    """What a page holds of a figure's file."""

    content: bytes
    media_type: str
    inches: float  # its width

    @classmethod
    def of(cls, content: bytes, file: str) -> Self:
        if file.endswith(".svg"):
            points = ElementTree.fromstring(content).attrib["width"].removesuffix("pt")
            return cls(content, "image/svg+xml", float(points) / 72)
        image = Image.open(BytesIO(content))
        return cls(content, "image/png", image.width / image.info["dpi"][0])

    def smaller(self) -> Self:
        """A JPEG of brain slices is about half the size of their PNG, and looks the same."""
        if self.media_type != "image/png":
            return self
        image = Image.open(BytesIO(self.content)).convert("RGB")
        image.save(buffer := BytesIO(), "JPEG", quality=80)
        if buffer.tell() >= len(self.content):
            return self
        return replace(self, content=buffer.getvalue(), media_type="image/jpeg")
