"""Register one scan to a template: affine, then a gentle warp that leaves disease alone.

To a registration, a region of low uptake looks like a misplaced edge, and it will pull healthy
tissue over it. So the template is first given the scan's own regional uptake, and what is left to
explain by moving voxels is anatomy. `benchmarks/normalization.py` shows how scores survive.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from subprofile.cohort.quality.measures import brain_level
from subprofile.errors import InputError, Problem
from subprofile.images.grid import Grid, Volume
from subprofile.normalize import itk
from subprofile.normalize.checks import Checks
from subprofile.normalize.smoothing import gaussian, smooth
from subprofile.normalize.target import COARSE_MM, Level, Target, brain_points, liters

# Templates are made from scans smoothed by about this much.
_TEMPLATE_FWHM = 8.0
# What disease changes is mostly as broad as this.
_DISEASE_FWHM = 40.0
_CEILING = 2.5
_UPRIGHT = Rotation.from_euler("x", [[0], [-25], [25]], degrees=True)
_TURNED_OVER = Rotation.from_euler(
    "xyz",
    [[pitch, *turn] for turn in ((180, 0), (0, 180), (180, 180)) for pitch in (-20, 20)],
    degrees=True,
)
_ROUNDS, _STEPS = 4, 6
_TIE = 0.005
# A slice with more brain than this cuts through it, where a masked image's last one grazes it.
_CUT_MM2 = 1500


@dataclass(frozen=True)
class Regularization:
    """How much the warp may explain. The defaults were chosen by how well scores survive."""

    uptake_fwhm: float | None = 20.0  # broader differences are uptake, not shape; None: all shape
    stiffness_mm: float | None = 12.0  # None leaves the warp out


GENTLE = Regularization()
AFFINE = Regularization(stiffness_mm=None)


def register(
    scan: Volume, target: Target, regularization: Regularization = GENTLE
) -> tuple[Volume, Checks]:
    """The scan on the template's grid, in its own units; NaN where it does not reach.

    Raises `InputError` if no fit can be tried. A bad fit is returned, and its checks say so.
    """
    scan = _without_blank_slices(Volume(np.nan_to_num(scan.data, posinf=0, neginf=0), scan.grid))
    moving, center = _prepare(scan)
    fine = target.fine
    with itk.one_thread():
        try:
            affine, turned_over = _upright_affine(moving, center, target, regularization)
            # The first fit took low uptake for a smaller brain. Each round undoes part of that.
            _refit(affine, moving, fine, regularization.uptake_fwhm, rounds=3)
            transform, warp_mm = affine, 0.0
            if regularization.stiffness_mm is not None:
                warp = _warp(
                    moving, fine, affine, regularization.uptake_fwhm, regularization.stiffness_mm
                )
                transform = itk.chain(affine, warp)
                warp_mm = float(itk.distances(warp)[fine.brain].max())
        except RuntimeError:
            raise _no_fit("The registration lost the brain.") from None
        placed = itk.pull(moving, fine.image.grid, transform)
        result = itk.pull(_antialiased(scan, target.grid), target.grid, transform)
    similarity, detail, dice, coverage = _agreement(placed, fine)
    checks = Checks(similarity, dice, coverage, *_pose(affine), warp_mm, turned_over, detail)
    return Volume(result, target.grid), checks


def _no_fit(cause: str) -> InputError:
    fix = "Check that it is an FDG-PET scan of the head alone, with the right voxel size."
    return InputError(Problem(cause, fix))


def _without_blank_slices(scan: Volume) -> Volume:
    """Crop zero-filled slices that cut through the brain, or it would be stretched to fit."""
    bright, filled = scan.data > brain_level(scan.data) / 2, scan.data != 0
    if not bright.any():
        raise _no_fit("The image has no positive voxel.")
    size, box = scan.grid.voxel_size, []
    for others in ((1, 2), (0, 2), (0, 1)):
        first, last = np.flatnonzero(filled.any(axis=others))[[0, -1]]
        cut = bright.sum(axis=others) * size[others[0]] * size[others[1]] > _CUT_MM2
        box.append(slice(first if cut[first] else 0, last + 1 if cut[last] else None))
    affine = scan.grid.affine.copy()
    affine[:, 3] = affine @ [*(part.start for part in box), 1]
    data = scan.data[tuple(box)]
    return Volume(data, Grid(data.shape, affine))


def _prepare(scan: Volume) -> tuple[Volume, np.ndarray]:
    """The scan as smooth as a template and in brain levels, and the center of its brain."""
    small = _binned(scan)
    # Hot voxels are capped before smoothing spreads them.
    capped = np.minimum(small.data, 2 * _CEILING * brain_level(small.data))
    data = gaussian(capped, small.grid, _TEMPLATE_FWHM)
    moving = Volume(np.clip(data / brain_level(data), 0, _CEILING), small.grid)
    points = brain_points(moving)
    if not 0.3 < (volume := liters(points, small.grid)) < 5:
        raise _no_fit(f"No brain was found: the largest bright region is {volume:.1f} liters.")
    return moving, points.mean(axis=0)


def _binned(scan: Volume) -> Volume:
    """Voxels merged up to 3 mm, since a smoothed scan needs no finer ones."""
    factors = np.clip(3 // np.array(scan.grid.voxel_size), 1, scan.data.shape).astype(int)
    (a, b, c), (x, y, z) = factors, scan.data.shape // factors
    data = scan.data[: x * a, : y * b, : z * c].reshape(x, a, y, b, z, c).mean(axis=(1, 3, 5))
    merge = np.diag([*factors, 1.0])
    merge[:3, 3] = (factors - 1) / 2
    return Volume(data, Grid(data.shape, scan.grid.affine @ merge))


def _antialiased(scan: Volume, grid: Grid) -> Volume:
    """Blurred so that voxels finer than the template's all count, and not a sample of them."""
    excess = min(grid.voxel_size) ** 2 - np.square(scan.grid.voxel_size)
    return smooth(scan, np.sqrt(np.maximum(excess, 0)))


def _upright_affine(
    moving: Volume, center: np.ndarray, target: Target, regularization: Regularization
) -> tuple[itk.Transform, bool]:
    """The best upright fit, and whether one that is turned over is better still."""
    coarse = smooth(moving, COARSE_MM)
    upright, fit = _affine(moving, coarse, center, target, _UPRIGHT, regularization)
    other, other_fit = _affine(moving, coarse, center, target, _TURNED_OVER, regularization)
    if _pose(other)[2] > 90:
        return upright, other_fit > fit
    # A start that was turned over can roll back, and is then one more upright candidate.
    return (other if other_fit > fit + _TIE else upright), False


def _affine(
    moving: Volume,
    coarse: Volume,
    center: np.ndarray,
    target: Target,
    poses: Rotation,
    regularization: Regularization,
) -> tuple[itk.Transform, float]:
    starts = [itk.start_pose(target.center, center, pose) for pose in poses.as_matrix()]
    level = target.coarse
    fits = [itk.fit_linear(level.image, level.compared, coarse, start, 5) for start in starts]
    affine, level = itk.as_affine(starts[int(np.argmax(fits))]), target.fine
    itk.fit_linear(level.image, level.compared, moving, affine, 2)
    return affine, _refit(affine, moving, level, regularization.uptake_fwhm, rounds=2)


def _refit(
    affine: itk.Transform, moving: Volume, level: Level, fwhm: float | None, rounds: int
) -> float:
    """Improve `affine` in place, against the template with the scan's uptake. Returns the fit."""
    for _ in range(rounds):
        expected = _with_uptake_of(itk.pull(moving, level.image.grid, affine), level, fwhm)
        fit = itk.fit_linear(expected, level.compared, moving, affine, 1)
    return fit


def _with_uptake_of(placed: np.ndarray, level: Level, fwhm: float | None) -> Volume:
    return Volume(level.image.data * _gain(placed, level, fwhm), level.image.grid)


def _gain(placed: np.ndarray, level: Level, fwhm: float | None) -> np.ndarray:
    """The smooth factor that best turns the template into the scan."""
    template, grid = level.image.data, level.image.grid
    # Gray matter counts most, since disease lowers that.
    weight = template**3 * (level.brain & np.isfinite(placed))
    found, expected = weight * np.nan_to_num(placed), weight * template
    if fwhm is not None:
        found, expected = gaussian(found, grid, fwhm), gaussian(expected, grid, fwhm)
    else:
        found, expected = found.mean(), expected.mean()
    # Far from the brain both sums vanish, and the gain goes to 1.
    return (found + 1e-4) / (expected + 1e-4)


def _warp(
    moving: Volume, level: Level, affine: itk.Transform, fwhm: float | None, stiffness_mm: float
) -> itk.Transform:
    grid = level.image.grid
    start = placed = itk.pull(moving, grid, affine)
    # Demons takes no mask. Instead the scan fades into the template, where nothing then pulls.
    share = gaussian(level.compared.astype(np.float32), grid, _TEMPLATE_FWHM)
    share *= np.isfinite(start) & (level.image.data != 0)
    warp = None
    for _ in range(_ROUNDS):
        expected = _with_uptake_of(placed, level, fwhm)
        faded = share * np.nan_to_num(start) + (1 - share) * expected.data
        warp = itk.fit_warp(expected, faded, warp, _STEPS, stiffness_mm)
        placed = itk.pull(moving, grid, itk.chain(affine, warp))
    return warp


def _pose(affine: itk.Transform) -> tuple[float, float, float]:
    """The least and the greatest scale, and the angle of rotation in degrees."""
    left, scales, right = np.linalg.svd(itk.matrix(affine))
    cosine = np.clip((np.trace(left @ right) - 1) / 2, -1, 1)
    return float(scales[-1]), float(scales[0]), float(np.degrees(np.arccos(cosine)))


def _agreement(placed: np.ndarray, level: Level) -> tuple[float, float, float, float]:
    """Correlation, that of the detail, Dice and coverage."""
    reached = np.isfinite(placed)
    brain = level.brain & reached
    own, template = placed[brain], level.image.data[brain]
    coverage = float(own.size / level.brain.sum())
    if own.size < 2 or not np.ptp(own) or not np.ptp(template):
        return 0.0, 0.0, 0.0, coverage
    bright = ndimage.binary_fill_holes(placed > 0.5) & reached
    dice = 2 * (bright & brain).sum() / (bright.sum() + brain.sum())
    evened = own / _gain(placed, level, _DISEASE_FWHM)[brain]
    similarity, detail = np.corrcoef([template, own, evened])[0, 1:].tolist()
    return similarity, detail, float(dice), coverage
