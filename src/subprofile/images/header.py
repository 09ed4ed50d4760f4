"""What a NIfTI or Analyze header says: how voxels are stored, and where they lie.

nibabel decodes the fields, with its checks off, because those repair an ambiguous header by
guessing. Here a guess that could mirror or shift the brain is a refusal instead.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header
from nibabel.orientations import inv_ornt_aff, io_orientation
from nibabel.spatialimages import HeaderDataError
from nibabel.spm2analyze import Spm2AnalyzeHeader

from subprofile.images.files import COPY_AGAIN, VolumeFiles, read_start, refusal
from subprofile.images.grid import Grid, Orientation, ScanDetails
from subprofile.images.options import VolumeOptions

MAX_VOXELS = 100_000_000  # over all frames; a whole head at 0.5 mm has 58 million
MAX_HEADER_BYTES = 2**26
MAX_MATRIX_BYTES = 2**16

# Extent between the outermost voxel centers, and the left, posterior, inferior corner, in mm.
STANDARD_BOXES = (
    ((180, 216, 180), (-90, -126, -72)),  # MNI152
    ((181, 217, 181), (-91, -126, -72)),  # FSL at 1 mm
    ((156, 188, 156), (-78, -112, -70)),  # SPM12
    ((156, 188, 134), (-78, -112, -50)),  # SPM8 and earlier
    ((156, 188, 136), (-78, -112, -50)),  # SPM99 and SPM2
)


@dataclass(frozen=True, eq=False)
class Layout:
    """How to turn the bytes of a volume into values on `grid`."""

    shape: tuple[int, int, int]  # as stored, first axis fastest
    frames: int
    dtype: np.dtype
    offset: int
    slope: float
    intercept: float
    to_ras: np.ndarray  # nibabel's orientation array, from the stored axes to those of `grid`
    grid: Grid
    details: ScanDetails

    @property
    def is_stepped(self) -> bool:
        """Whether each positive value is a 16-bit integer times the slope."""
        plain = self.frames == 1 and self.slope > 0 and self.intercept == 0
        return plain and self.dtype.itemsize <= 2


@np.errstate(all="ignore")  # A damaged header holds any number at all; the results are checked.
def read_layout(files: VolumeFiles, options: VolumeOptions) -> Layout:
    """Check and interpret the header, without touching a voxel."""
    header = _decode(files.header)
    shape, frames = checked_shape(_lengths(header, files.header), files.header, options)
    if isinstance(header, Nifti1Header):
        affine, orientation = _nifti_beside_matrix(header, shape, files, options)
    else:
        affine, orientation = _analyze_affine(header, shape, files, options)
    to_ras, grid = in_ras_order(affine, shape, files.header)
    dtype, offset = _storage(header, files)
    kind = "NIfTI" if isinstance(header, Nifti1Header) else "Analyze"
    details = ScanDetails(f"{kind} {dtype.name}", orientation)
    return Layout(shape, frames, dtype, offset, *_scaling(header), to_ras, grid, details)


def in_ras_order(affine: np.ndarray, shape: tuple[int, ...], path: Path) -> tuple[np.ndarray, Grid]:
    """nibabel's orientation array from the stored axes to RAS order, and the grid that results."""
    if not _is_usable(affine):
        raise refusal(
            path,
            "The transform from voxels to millimeters is damaged: it is singular or out of range.",
            COPY_AGAIN,
        )
    return _reordered(tuple(affine.ravel().tolist()), shape)


@lru_cache(maxsize=8)  # a cohort's scans mostly lie alike
def _reordered(entries: tuple[float, ...], shape: tuple[int, ...]) -> tuple[np.ndarray, Grid]:
    affine = np.reshape(entries, (4, 4))
    to_ras = io_orientation(affine)
    x, y, z = (shape[axis] for axis in np.argsort(to_ras[:, 0]))
    affine = affine @ inv_ornt_aff(to_ras, shape) + 0.0  # 0 clears -0.0
    to_ras.flags.writeable = affine.flags.writeable = False
    return to_ras, Grid((x, y, z), affine)


def _decode(path: Path) -> Any:
    start = read_start(path, 540)
    for order, endianness in (("little", "<"), ("big", ">")):
        size = int.from_bytes(start[:4], order)  # type: ignore[arg-type]
        if size not in (348, 540):
            continue
        if len(start) < size:
            raise refusal(path, "The file is truncated inside its header.", COPY_AGAIN)
        if size == 540:
            return Nifti2Header(start, endianness, check=False)
        kind = Nifti1Header if start[344:347] in (b"n+1", b"ni1") else Spm2AnalyzeHeader
        return kind(start[:size], endianness, check=False)
    if not start:
        raise refusal(path, "The file is empty.", COPY_AGAIN)
    refuse_ecat(path, path)
    if start[128:132] == b"DICM":
        fix = "Give its series to subprofile normalize, or to predict --normalize."
        raise refusal(path, "This is a DICOM file, not a NIfTI or Analyze image.", fix)
    fix = "Name a .nii, .nii.gz or .hdr/.img file; convert other formats first."
    raise refusal(path, "This is not a NIfTI or Analyze image.", fix)


def refuse_ecat(path: Path, named: Path) -> None:
    """If `path` is an ECAT file, refuse the file or folder that the user `named`."""
    if read_start(path, 6) == b"MATRIX":
        cause = "This is an ECAT image, whose header does not reliably say which side is left."
        fix = "Convert it to NIfTI, for instance with dcm2niix, and check left and right."
        raise refusal(named, cause, fix)


def _lengths(header: Any, path: Path) -> list[int]:
    count, *lengths = header["dim"].tolist()
    # Older writers leave unused dimensions at 0.
    lengths = lengths[:count][:3] + [n or 1 for n in lengths[:count][3:]]
    if not 1 <= count <= 7 or min(lengths) < 1:
        raise refusal(path, "The header is damaged: its dimensions are impossible.", COPY_AGAIN)
    return lengths


def checked_shape(
    lengths: list[int], path: Path, options: VolumeOptions
) -> tuple[tuple[int, int, int], int]:
    """The shape of one frame, and the number of frames."""
    described = " x ".join(map(str, lengths))
    if math.prod(lengths) > MAX_VOXELS:
        raise refusal(
            path,
            f"The header claims {described} voxels, over the limit of {MAX_VOXELS:,}.",
            "If the image is really that large, crop it or resample it to larger voxels.",
        )
    if len(lengths) < 3 or min(lengths[:3]) < 2:
        cause = f"The image is a single slice ({described}), not a volume."
        raise refusal(path, cause, "Export the whole volume as one file.")
    frames = math.prod(lengths[3:])
    if frames > 1 and options.frames != "average":
        raise refusal(
            path,
            f"The image has {frames} frames, where one volume was expected.",
            "If they are aligned frames of one scan, set volumes.frames=average.",
        )
    return (lengths[0], lengths[1], lengths[2]), frames


def _storage(header: Any, files: VolumeFiles) -> tuple[np.dtype, int]:
    try:
        dtype = header.get_data_dtype()
    except (KeyError, HeaderDataError) as error:
        cause = "The header is damaged: its data type is impossible."
        raise refusal(files.header, cause, COPY_AGAIN) from error
    if dtype.kind not in "iuf" or dtype.itemsize > 8:
        raise refusal(
            files.header,
            f"The voxels are of type {header.get_value_label('datatype')}, not plain numbers.",
            "Export the uptake values as integers or floats.",
        )
    offset = float(header["vox_offset"])
    if not 0 <= offset <= MAX_HEADER_BYTES:
        cause = "The header is damaged: the position of its voxels is impossible."
        raise refusal(files.header, cause, COPY_AGAIN)
    if files.header == files.image:
        if not isinstance(header, Nifti1Header) or header["magic"].item()[:2] != b"n+":
            cause = "This is the header of a .hdr/.img pair under another name, or it is damaged."
            raise refusal(files.header, cause, "Name the .hdr file, with its .img beside it.")
        offset = max(offset, header.single_vox_offset)
    return dtype, int(offset)


def _scaling(header: Any) -> tuple[float, float]:
    """As SPM reads it. Without a slope, nibabel would make one from Analyze's display range."""
    slope, intercept = float(header["scl_slope"]), float(header["scl_inter"])
    if slope == 0 or not math.isfinite(slope):
        return 1.0, 0.0
    return slope, intercept if math.isfinite(intercept) else 0.0


def _nifti_beside_matrix(
    header: Any, shape: tuple[int, int, int], files: VolumeFiles, options: VolumeOptions
) -> tuple[np.ndarray, Orientation]:
    """SPM lets a .mat file overrule a NIfTI header, and other programs do not."""
    matrix = _spm_matrix(files.matrix, of_nifti=True) if files.matrix else None
    if matrix is None:
        return nifti_affine(header, shape, files.header, options)
    if options.trust == "mat" or not (header["sform_code"] > 0 or header["qform_code"] > 0):
        return matrix, "declared"
    affine, orientation = nifti_affine(header, shape, files.header, options)
    if options.trust == "refuse" and not Grid(shape, affine).matches(Grid(shape, matrix)):
        raise refusal(
            files.header,
            "The .mat file beside the image places it elsewhere than its header does.",
            "Set volumes.trust=mat to read it as SPM does, or volumes.trust=sform to follow the "
            "header, as other programs do.",
        )
    return affine, orientation


def nifti_affine(
    header: Any, shape: tuple[int, int, int], path: Path, options: VolumeOptions
) -> tuple[np.ndarray, Orientation]:
    """Where a NIfTI header places its voxels, and who said so."""
    sform = header.get_sform() if header["sform_code"] > 0 else None
    qform = _qform(header) if header["qform_code"] > 0 else None
    affine = qform if sform is None else sform
    if affine is None:
        cause = "The header gives no orientation: it has neither an sform nor a usable qform."
        return _affine_as_set(header, shape, path, options, cause), "set"
    if qform is not None and _is_usable(affine) and np.linalg.det(affine @ qform) < 0:
        if options.trust not in ("sform", "qform"):
            raise refusal(
                path,
                "The sform and the qform have opposite handedness, so left and right are unknown.",
                "Find out which is right, and set volumes.trust=sform or volumes.trust=qform.",
            )
        affine = qform if options.trust == "qform" else affine
    # The unit field is often wrong, so it counts only where millimeters would be absurd.
    unit, size = int(header["xyzt_units"]) & 7, np.abs(affine[:3, :3]).max()
    scale = 1e3 if unit == 1 and size < 0.05 else 1e-3 if unit == 3 and size > 50 else 1
    return affine * np.array([[scale], [scale], [scale], [1]]), "declared"


def _qform(header: Any) -> np.ndarray | None:
    if header["pixdim"][0] not in (-1, 1):
        header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1
    try:
        qform = header.get_qform()
    except (HeaderDataError, ValueError):  # a negative voxel size, or no rotation
        return None
    return qform if _is_usable(qform) else None


def _analyze_affine(
    header: Any, shape: tuple[int, int, int], files: VolumeFiles, options: VolumeOptions
) -> tuple[np.ndarray, Orientation]:
    if files.matrix is not None and (affine := _spm_matrix(files.matrix)) is not None:
        return affine, "declared"
    origin, lengths = header["origin"][:3].astype(float), np.array(shape)
    if not (origin.any() and (origin > -lengths).all() and (origin < 2 * lengths).all()):
        cause = "The Analyze header gives no origin or orientation, and no .mat file does."
        return _affine_as_set(header, shape, files.header, options, cause), "set"
    size = header["pixdim"][1:4].astype(float)
    if (size < 0).any() or options.orientation != "refuse":
        cause = "The Analyze header has a negative voxel size, which some programs read as a flip."
        return _affine_as_set(header, shape, files.header, options, cause, origin - 1), "set"
    steps = size * (-1, 1, 1)  # SPM takes Analyze to be LAS, and counts voxels from 1
    return _diagonal_affine(steps, -(origin - 1) * steps), "assumed"


def _spm_matrix(path: Path, *, of_nifti: bool = False) -> np.ndarray | None:
    from scipy.io import loadmat

    content = read_start(path, MAX_MATRIX_BYTES)
    if not content:
        return None
    try:
        found = loadmat(BytesIO(content), variable_names=("mat", "M"))
        # `mat` includes the left-right flip of Analyze; the older `M` does not.
        matrix = found["mat"] if "mat" in found or of_nifti else np.diag([-1, 1, 1, 1]) @ found["M"]
        frames = np.asarray(matrix, float).reshape(4, 4, -1)
    except Exception as error:  # SciPy raises a dozen kinds on a damaged file
        if of_nifti:
            return None  # FSL's transforms and MATLAB's workspaces are named .mat too
        cause = "The .mat file is damaged, or holds no SPM orientation matrix."
        raise refusal(path, cause, COPY_AGAIN) from error
    frames = frames[..., frames.any(axis=(0, 1))]  # SPM writes zeros for "as in the header"
    if not frames.size:
        return None
    if not np.allclose(frames, frames[..., :1], atol=1e-4, equal_nan=True):
        cause = "The .mat file puts the frames in different positions."
        raise refusal(path, cause, "Reslice the frames and save their mean.")
    return frames[..., 0] @ _diagonal_affine(np.ones(3), np.ones(3))  # SPM counts from 1


def _affine_as_set(
    header: Any,
    shape: tuple[int, int, int],
    path: Path,
    options: VolumeOptions,
    cause: str,
    origin: np.ndarray | None = None,
) -> np.ndarray:
    if options.orientation == "refuse":
        raise refusal(
            path,
            cause,
            "Find out how the file is stored, and set volumes.orientation=LAS (x runs from right "
            "to left, usual for SPM and FSL) or volumes.orientation=RAS.",
        )
    size = np.abs(header["pixdim"][1:4].astype(float))
    forward = np.array([letter in "RAS" for letter in options.orientation])
    steps = np.where(forward, size, -size)
    if origin is not None:
        return _diagonal_affine(steps, -origin * steps)
    extent = (np.array(shape) - 1) * size
    corner = options.corner or _standard_corner(extent, size)
    if corner is None:
        raise refusal(
            path,
            "The header gives no origin, and the image is not a standard box of SPM or FSL.",
            "Set volumes.corner=[x, y, z] to the position in mm of its left, posterior, inferior "
            "voxel.",
        )
    return _diagonal_affine(steps, np.where(forward, corner, corner + extent))


def _standard_corner(extent: np.ndarray, size: np.ndarray) -> tuple[float, float, float] | None:
    for box, corner in STANDARD_BOXES:
        # A voxel size that does not divide the box leaves part of a voxel at its far side.
        if ((box - extent > -0.01) & (box - extent < size - 0.01)).all():
            return corner
    return None


def _diagonal_affine(steps: np.ndarray, first_voxel: np.ndarray) -> np.ndarray:
    affine = np.diag([*steps, 1.0])
    affine[:3, 3] = first_voxel
    return affine


def _is_usable(affine: np.ndarray) -> bool:
    if not (np.abs(affine) < 1e6).all() or np.abs(affine[3] - (0, 0, 0, 1)).max() > 1e-5:
        return False
    return bool(np.linalg.svd(affine[:3, :3], compute_uv=False).min() > 1e-3)
