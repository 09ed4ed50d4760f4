"""Low uptake on the brain's surface, seen from outside and from the midline.

Which vertices each pixel shows is worked out once. A scan's picture is then only a look-up.
"""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from io import BytesIO

import nibabel
import numpy as np
from PIL import Image, ImageChops, ImageDraw
from scipy.ndimage import map_coordinates
from scipy.sparse import csr_array

from subprofile.images import atlas
from subprofile.images.grid import Grid
from subprofile.report.drawing.palette import SIGNED

# The hemisphere, and the side that it is seen from: -1 is the person's left.
VIEWS = {
    "Left, lateral": ("left", -1),
    "Right, lateral": ("right", 1),
    "Left, medial": ("left", 1),
    "Right, medial": ("right", -1),
}
_PIXELS_PER_MM, _SIZE = 2.4, (432, 312)
_MIDDLE_YZ = np.array([-18, 15])
_USUAL, _UNREAD, _PAPER = range(SIGNED.size, SIGNED.size + 3)
_PALETTE = SIGNED.colors().tobytes() + bytes.fromhex("e8e4dc 969696 ffffff")


@dataclass(frozen=True, eq=False)
class Hemisphere:
    depths: np.ndarray  # (3, vertices, 3) mm: inner face, middle and outer face of the cortex
    triangles: np.ndarray
    cortex: np.ndarray  # False on the cut through the midline


@dataclass(frozen=True, eq=False)
class Projection:
    covered: np.ndarray  # (height, width)
    weights: csr_array  # (covered pixels, vertices)
    light: Image.Image  # what the colors are multiplied by


@cache
def _hemisphere(side: str) -> Hemisphere:
    def mesh(name: str) -> tuple[np.ndarray, np.ndarray]:
        # Importing nilearn to load these would take longer than the page does.
        file = f"nilearn/datasets/data/fsaverage5/{name}_{side}.gii.gz"
        return nibabel.GiftiImage.from_filename(
            str(distribution("nilearn").locate_file(file))
        ).agg_data()

    (inner, triangles), (outer, _) = mesh("white"), mesh("pial")
    middle = (inner + outer) / 2
    lobes = [region.lobe if region else "" for region in atlas.regions_at(middle)]
    cortex = [lobe not in ("", "deep nuclei", "brainstem") for lobe in lobes]
    return Hemisphere(np.array([inner, middle, outer]), triangles, np.array(cortex))


@cache
def _projection(side: str, seen_from: int) -> Projection:
    hemisphere = _hemisphere(side)
    points, triangles = hemisphere.depths[-1].astype(float), hemisphere.triangles
    # Seen from the right, the front of the head points to the right.
    flat = (points[:, 1:] - _MIDDLE_YZ) * (seen_from, -1) * _PIXELS_PER_MM + np.divide(_SIZE, 2)
    a, b, c = points[triangles].transpose(1, 0, 2)
    faces = np.cross(b - a, c - a)
    facing = np.flatnonzero(faces[:, 0] * seen_from > 0)
    canvas = Image.new("I", _SIZE, -1)
    pen = ImageDraw.Draw(canvas)
    far_to_near = facing[np.argsort((a + b + c)[facing, 0] * seen_from)]
    outlines = flat[triangles[far_to_near]].reshape(-1, 6).round()
    for number, outline in zip(far_to_near.tolist(), outlines.tolist(), strict=True):
        pen.polygon(outline, fill=number)
    shown = np.asarray(canvas)
    covered = shown >= 0
    corners = triangles[shown[covered]]
    pixels = np.argwhere(covered)[:, ::-1]
    nearness = 1 / (((flat[corners] - pixels[:, None]) ** 2).sum(axis=2) + 2)
    shares = (nearness / nearness.sum(axis=1, keepdims=True)).astype(np.float32)
    starts = 3 * np.arange(len(corners) + 1)
    weights = csr_array((shares.ravel(), corners.ravel(), starts), (len(corners), len(points)))
    normals = np.zeros_like(points)
    np.add.at(normals, triangles, faces[:, None])
    toward = normals @ (0.92 * seen_from, 0, 0.39) / np.linalg.norm(normals, axis=1)
    light = np.full(covered.shape, 255, np.uint8)
    light[covered] = 255 * (0.5 + 0.5 * (weights @ toward.clip(0)))
    return Projection(covered, weights, Image.fromarray(light).convert("RGB"))


def surface_views(z: np.ndarray, grid: Grid, least: float, most: float) -> dict[str, bytes]:
    """A JPEG for each of `VIEWS`. `z` has the grid's shape, and is NaN where it is unknown.

    It is colored from -`least` to -`most`.
    """
    known, filled = np.isfinite(z).astype(np.float32), np.nan_to_num(z)
    to_voxels = np.linalg.inv(grid.affine)
    at_vertices = {}
    for side in ("left", "right"):
        hemisphere = _hemisphere(side)
        voxels = np.moveaxis(hemisphere.depths @ to_voxels[:3, :3].T + to_voxels[:3, 3], -1, 0)
        total, weight = (map_coordinates(v, voxels, order=1).mean(axis=0) for v in (filled, known))
        read = hemisphere.cortex & (weight > 0.2)
        at_vertices[side] = np.where(read, total / np.maximum(weight, 0.2), np.nan)
    return {
        name: _picture(_projection(side, seen_from), at_vertices[side], least, most)
        for name, (side, seen_from) in VIEWS.items()
    }


def _picture(view: Projection, at_vertices: np.ndarray, least: float, most: float) -> bytes:
    z = view.weights @ at_vertices
    colors = SIGNED.index((z / most + 1) / 2) - SIGNED.start
    colors[z > -least] = _USUAL
    colors[np.isnan(z)] = _UNREAD
    pixels = np.full(view.covered.shape, _PAPER, np.uint8)
    pixels[view.covered] = colors
    image = Image.fromarray(pixels)
    image.putpalette(_PALETTE)
    lit = ImageChops.multiply(image.convert("RGB"), view.light)
    lit.save(buffer := BytesIO(), "JPEG", quality=85)
    return buffer.getvalue()
