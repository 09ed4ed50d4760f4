"""The one reader and writer of volumes.

Whatever the format, byte order, scaling or axis order of a file, the same voxels come back as the
same float32 array in RAS order. A file that is damaged or ambiguous raises `InputError`.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.nifti1 import Nifti1Header, Nifti1Image
from nibabel.orientations import apply_orientation
from nibabel.spatialimages import SpatialImage

from subprofile.images.files import COPY_AGAIN, VolumeFiles, locate, packed, read_voxels, refusal
from subprofile.images.grid import Grid, Orientation, ScanDetails, Volume, resample
from subprofile.images.header import Layout, checked_shape, in_ras_order, nifti_affine, read_layout
from subprofile.images.options import VolumeOptions

_DEFAULTS = VolumeOptions()


def read_volume(source: str | Path | SpatialImage, options: VolumeOptions = _DEFAULTS) -> Volume:
    """Read a volume. Axes are reordered and flipped, never interpolated.

    Parameters
    ----------
    source : str, Path or nibabel image
        A NIfTI or Analyze file, or an image in memory.
    options : VolumeOptions
        The user's answers for ambiguous files.

    Returns
    -------
    Volume
        Float32 values in RAS order, with their grid.
    """
    if isinstance(source, SpatialImage):
        return _read_image(source, options)
    files = locate(Path(source))
    return read_values(files, read_layout(files, options))


def read_values(files: VolumeFiles, layout: Layout) -> Volume:
    """The second half of `read_volume`, for a caller that has read the header already."""
    with _enough_memory(files):
        return Volume(_values(_frames(files, layout), layout), layout.grid, layout.details)


def read_steps(files: VolumeFiles, layout: Layout) -> np.ndarray:
    """If `layout.is_stepped`: the values divided by its slope, as uint16, with 0 for negatives."""
    with _enough_memory(files):
        stored = _frames(files, layout)[..., 0]
        if stored.min() < 0:
            stored = np.maximum(stored, 0)
        steps = np.empty(stored.shape, np.uint16)
        for y in range(stored.shape[1]):  # axes are swapped quicker in a plane that stays cached
            steps[:, y] = stored[:, y]
        return steps


def _frames(files: VolumeFiles, layout: Layout) -> np.ndarray:
    size = math.prod(layout.shape) * layout.frames * layout.dtype.itemsize
    stored = read_voxels(files.image, layout.offset, size).view(layout.dtype)
    return apply_orientation(stored.reshape(*layout.shape, -1, order="F"), layout.to_ras)


@contextmanager
def _enough_memory(files: VolumeFiles) -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        cause = "There is not enough memory for the image's voxels."
        raise refusal(files.image, cause, "Free some memory, or crop the image.") from error


def _read_image(image: SpatialImage, options: VolumeOptions) -> Volume:
    file = image.get_filename()
    if file and _is_as_on_disk(image, file):
        # nibabel has guessed where the header is ambiguous, and does not verify gzip's checksum.
        return read_volume(file, options)
    name = Path(file or "image in memory")
    if image.affine is None:
        raise refusal(name, "The image has no affine.", "Give it the affine of its template.")
    shape, _ = checked_shape(list(image.shape), name, options)
    affine = image.affine
    orientation: Orientation = "declared"
    if isinstance(image.header, Nifti1Header):
        header = image.header.copy()
        if np.allclose(header.get_best_affine(), affine, atol=1e-4):
            affine, orientation = nifti_affine(header, shape, name, options)
    to_ras, grid = in_ras_order(affine, shape, name)
    try:
        frames = image.get_fdata(caching="unchanged").reshape(*shape, -1)
    except (OSError, EOFError, TypeError) as error:
        raise refusal(name, "The image's voxels cannot be read.", COPY_AGAIN) from error
    with np.errstate(over="ignore", invalid="ignore"):
        data = np.ascontiguousarray(apply_orientation(frames.mean(axis=3), to_ras), np.float32)
    return Volume(data, grid, ScanDetails("image in memory", orientation))


def _is_as_on_disk(image: SpatialImage, file: str) -> bool:
    if image.in_memory or not isinstance(image, nib.AnalyzeImage) or not Path(file).is_file():
        return False
    saved = type(image).from_filename(file)
    return saved.header == image.header and np.array_equal(saved.affine, image.affine)


@np.errstate(over="ignore", invalid="ignore")  # Beyond float32 is infinite, and so invalid.
def _values(frames: np.ndarray, layout: Layout) -> np.ndarray:
    stored = frames[..., 0] if layout.frames == 1 else frames.mean(axis=3, dtype=np.float64)
    if layout.slope == 1 and layout.intercept == 0:
        return np.ascontiguousarray(stored, np.float32)
    if layout.intercept == 0 and stored.itemsize <= 2:
        values = stored.astype(np.float32, order="C")  # exact, so the product is rounded only once
        values *= layout.slope
        return values
    values = np.empty(stored.shape, np.float32)
    # In slabs, so that double precision costs no memory and stays in the cache.
    for start in range(0, len(values), 8):
        slab = stored[start : start + 8].astype(np.float64, order="C")
        slab *= layout.slope
        if layout.intercept:
            slab += layout.intercept
            if layout.dtype.kind != "f" and layout.slope != 1:
                # Zero falls between two integers. As 1e-7 it would be valid, with a huge logarithm.
                slab[np.abs(slab) < abs(layout.slope) / 2] = 0
        values[start : start + 8] = slab
    return values


def read_mask(path: str | Path, grid: Grid, options: VolumeOptions = _DEFAULTS) -> np.ndarray:
    """A mask as booleans of `grid.shape`: the voxels above half of its maximum.

    That reads 0/1, 0/255, scaled integers and probabilities alike. An image of several whole-number
    labels, such as an atlas, stands for all of its regions.
    """
    volume = _read_finite(path, options)
    data = (volume.data > 0.5).astype(np.float32) if _holds_labels(volume.data) else volume.data
    peak = float(data.max())
    # Half-way voxels must fall on one side whatever the rounding of the file's scale factor.
    mask = resample(Volume(data, volume.grid), grid) > 0.5001 * peak
    if peak <= 0 or not mask.any():
        raise refusal(
            Path(path),
            "The mask is empty, or lies outside the scans.",
            "Use a mask in the same space as the scans, with positive values inside the brain.",
        )
    return mask


def _holds_labels(data: np.ndarray) -> bool:
    whole = np.rint(data)
    if whole.max() < 2 or np.abs(data - whole).max() > 0.01:
        return False
    # Percentages are whole numbers too, but they change from voxel to voxel where labels do not.
    between = (whole[1:] > 0) & (whole[1:] < whole.max()) & (whole[:-1] > 0)
    return bool(2 * (between & (whole[1:] == whole[:-1])).sum() > between.sum())


def read_map(
    path: str | Path, grid: Grid, options: VolumeOptions = _DEFAULTS, *, labels: bool = False
) -> np.ndarray:
    """A signed pattern image, or with `labels` an atlas, as float32 on `grid`; 0 if uncovered."""
    volume = _read_finite(path, options)
    if labels:
        whole = np.rint(volume.data)
        if np.abs(volume.data - whole).max() > 0.25:
            raise refusal(
                Path(path),
                "The atlas holds values that are not whole numbers.",
                "Use an image with one label per region, resampled by nearest neighbor if at all.",
            )
        volume = Volume(whole, volume.grid)
    values = np.nan_to_num(resample(volume, grid, nearest=labels))
    if not values.any():
        raise refusal(
            Path(path),
            "The image is empty, or lies outside the scans.",
            "Use an image in the same space as the scans.",
        )
    return values


def _read_finite(path: str | Path, options: VolumeOptions) -> Volume:
    volume = read_volume(path, options)
    return Volume(np.nan_to_num(volume.data, posinf=0, neginf=0), volume.grid)


def nifti_image(data: np.ndarray, grid: Grid, description: str = "") -> Nifti1Image:
    """`data` (flat, or of `grid.shape`) as float32. The header is new, and tells of no patient."""
    if data.ndim != 1 and data.shape != tuple(grid.shape):
        raise ValueError(f"Data of shape {data.shape} do not fit a grid of shape {grid.shape}.")
    image = Nifti1Image(np.asarray(data, np.float32).reshape(grid.shape), grid.affine)
    image.set_qform(grid.affine, code="aligned")
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = description.encode("ascii", "replace")[:79]
    return image


def nifti_bytes(
    data: np.ndarray, grid: Grid, description: str = "", *, as_int16: bool = False
) -> bytes:
    """The content of a .nii file. `as_int16` stores finite values scaled, as SPM stores scans."""
    image = nifti_image(data, grid, description)
    if as_int16:
        values = np.asarray(image.dataobj)
        slope = np.abs(values).max() / np.float32(np.iinfo(np.int16).max) or np.float32(1)
        # nibabel would convert and reorder them slice by slice, which is several times slower.
        steps = np.asfortranarray(np.rint(values / slope).astype(np.int16))
        image = Nifti1Image(steps, grid.affine, image.header, dtype=np.int16)
        image.header.set_slope_inter(slope, 0)
    return image.to_bytes()


def write_volume(
    path: str | Path, data: np.ndarray, grid: Grid, description: str = "", *, as_int16: bool = False
) -> None:
    """Write NIfTI, compressed if `path` ends in .gz. Equal data give equal bytes."""
    _save(Path(path), nifti_bytes(data, grid, description, as_int16=as_int16))


class MaskedWriter:
    """Writes what `write_volume` would, for many images that are 0 outside the voxels `index`."""

    def __init__(self, grid: Grid, index: np.ndarray) -> None:
        self._grid, self._size = grid, math.prod(grid.shape)
        # In a file, the first axis runs fastest.
        places = np.unravel_index(index, grid.shape)
        self._places = np.ravel_multi_index(places, grid.shape, order="F")
        self._headers: dict[str, bytes] = {}

    def write(self, path: Path, values: np.ndarray, description: str) -> None:
        data = np.zeros(self._size, np.float32)
        if description not in self._headers:
            self._headers[description] = nifti_bytes(data, self._grid, description)[: -data.nbytes]
        data[self._places] = values
        _save(path, self._headers[description] + data.data)


def _save(path: Path, content: bytes) -> None:
    path.write_bytes(packed(content) if path.suffix.lower() == ".gz" else content)
