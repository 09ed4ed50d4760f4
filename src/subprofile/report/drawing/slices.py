"""Slices of RAS arrays, for every page and figure. The person's left is on the left, and marked."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from subprofile.report.drawing.palette import COLORS, GRAY, HEAT, ORANGE, SIGNED, WHITE, ink

# Uptake is shown up to this multiple of the brain's level.
WHITE_LEVEL = 1.7
# An overlay hides values under this share of its limit, so that the anatomy shows.
HIDDEN_SHARE = 0.25
SAGITTAL, CORONAL, AXIAL = range(3)
# Each with its place, as a share of the brain's extent.
_THREE_PLANES = ((AXIAL, 0.22), (AXIAL, 0.52), (AXIAL, 0.76), (CORONAL, 0.5), (SAGITTAL, 0.46))


class Cut(NamedTuple):
    axis: int
    level: int


@dataclass(frozen=True, eq=False)
class Slicer:
    """Cuts the same slices from any array on one grid, and sets them side by side."""

    mean: np.ndarray  # with a brain level of 1
    voxel_size: tuple[float, ...]
    box: tuple[slice, ...]
    cuts: list[Cut]
    height: int  # in pixels

    @classmethod
    def through(
        cls,
        mean: np.ndarray,
        voxel_size: tuple[float, ...] = (1.0, 1.0, 1.0),
        count: int = 6,
        height: int = 180,
        levels: list[int] | None = None,
    ) -> Self:
        """Axial slices, at `levels` of the third axis or else spread over the brain."""
        brain = _brain(mean)
        if levels is None:
            below = np.cumsum(brain.sum(axis=(0, 1))) / brain.sum()
            # A few slices skip the cerebellum, and start near the basal ganglia.
            shares = np.linspace(0.05, 0.93, count) if count > 3 else np.linspace(0.45, 0.8, count)
            levels = np.unique(below.searchsorted(shares)).tolist()
        return cls(mean, voxel_size, _box(brain, 2), [Cut(AXIAL, at) for at in levels], height)

    @classmethod
    def three_planes(
        cls, mean: np.ndarray, voxel_size: tuple[float, ...], height: int = 200
    ) -> Self:
        """Three axial slices, a coronal and a sagittal one, with room for a misplaced brain."""
        brain = _brain(mean)
        extent = _box(brain, 0)
        cuts = [
            Cut(axis, int(np.interp(share, [0, 1], [extent[axis].start, extent[axis].stop - 1])))
            for axis, share in _THREE_PLANES
        ]
        return cls(mean, voxel_size, _box(brain, round(20 / min(voxel_size))), cuts, height)

    def scan(self, volume: np.ndarray, white: float = WHITE_LEVEL) -> Image.Image:
        """Uptake in gray."""
        return self._marked(GRAY.index(self.strip(volume) / white))

    def overlay(
        self,
        volume: np.ndarray,
        limit: float,
        *,
        signed: bool = True,
        hide: float | None = None,
        scan: np.ndarray | None = None,
    ) -> Image.Image:
        """Values in color over the mean or a scan: `SIGNED` from -limit, or `HEAT` from 0.

        Those smaller in size than `hide` are not colored.
        """
        limit = limit or 1.0
        shares = self.strip(volume) / limit
        colors = SIGNED.index((shares + 1) / 2) if signed else HEAT.index(shares)
        shown = np.abs(shares) >= (HIDDEN_SHARE if hide is None else hide / limit)
        anatomy = self.underlay if scan is None else self._dimmed(scan)
        return self._marked(np.where(shown, colors, anatomy))

    @cached_property
    def underlay(self) -> np.ndarray:
        return self._dimmed(self.mean)

    def _dimmed(self, scan: np.ndarray) -> np.ndarray:
        return GRAY.index(self.strip(scan) * (0.7 / WHITE_LEVEL))

    def outline(self, mask: np.ndarray, scan: np.ndarray | None = None) -> Image.Image:
        """A mask's edge in orange, on the mean or on a scan, which is blue where it is NaN."""
        scan = self.mean if scan is None else scan
        pixels = GRAY.index(self.strip(scan) / WHITE_LEVEL)
        pixels[self.strip(np.isnan(scan)) > 0.5] = ink(COLORS[0])
        inside = self.strip(mask) > 0.5
        pixels[inside & ~ndimage.binary_erosion(inside, iterations=2)] = ink(ORANGE)
        return self._marked(pixels)

    def limit(self, *volumes: np.ndarray) -> float:
        """A color limit for these volumes that a few extreme voxels do not set."""
        planes = [self._plane(volume, cut).ravel() for volume in volumes for cut in self.cuts]
        sizes = np.abs(np.concatenate(planes))
        return float(np.quantile(sizes[sizes > 0], 0.995)) if (sizes > 0).any() else 1.0

    def strip(self, volume: np.ndarray) -> np.ndarray:
        """(height, width) values, at one scale for all slices."""
        extent = np.multiply(self.mean[self.box].shape, self.voxel_size)
        sizes = np.array([np.delete(extent, cut.axis) for cut in self.cuts])
        sizes = np.rint(sizes * self.height / sizes[:, 1].max()).clip(1, 2 * self.height)
        parts = []
        for cut, (width, height) in zip(self.cuts, sizes.astype(int).tolist(), strict=True):
            image = Image.fromarray(self._plane(volume, cut))
            plane = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))
            above = (self.height - height) // 2
            parts.append(np.pad(plane, ((above, self.height - height - above), (0, 0))))
        return np.hstack(parts)

    def _plane(self, volume: np.ndarray, cut: Cut) -> np.ndarray:
        """As seen from above, from behind, or from the right."""
        at = tuple(cut.level if axis == cut.axis else run for axis, run in enumerate(self.box))
        plane = np.ascontiguousarray(volume[at].T[::-1], np.float32)
        return np.nan_to_num(plane, posinf=0, neginf=0)

    def _marked(self, pixels: np.ndarray) -> Image.Image:
        image, size = Image.fromarray(pixels), max(11, self.height // 9)
        last = "front" if self.cuts[-1].axis == SAGITTAL else "R"
        pen = ImageDraw.Draw(image)
        pen.text((4, 1), "L", WHITE, font_size=size)
        pen.text((image.width - 4, 1), last, WHITE, anchor="ra", font_size=size)
        return image


def _brain(mean: np.ndarray) -> np.ndarray:
    return mean > min(0.3, np.nanmax(mean) / 2)


def _box(brain: np.ndarray, margin: int) -> tuple[slice, ...]:
    inside = (np.flatnonzero(brain.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1)))
    return tuple(slice(max(int(at[0]) - margin, 0), int(at[-1]) + 1 + margin) for at in inside)
