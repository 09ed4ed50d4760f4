"""Measures of one scan's quality, against a mean image. They pass no verdict.

Zero, negative and non-finite values all mean the same, an invalid voxel. No measure but `level`
depends on the scan's units. Sums avoid BLAS, whose results vary with the number of threads.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from subprofile.cohort.quality.ends import Ends
from subprofile.images.grid import Grid

# Uptake, in brain levels, that no brain tissue reaches. Above it a voxel would sway every sum.
CEILING = 4.0
TRIAL_SHIFT_MM = 8.0
TRIAL_ZOOM = 1.1
TRIAL_TILT = math.radians(12)
# Of the mean's uptake at the same place. The core of an infarct keeps more, once it is smoothed.
FAINT = 0.05
# A scan's uptake varies at least as much as a mean's does. A smoothed mask gives under 0.3.
CONTRAST = 0.5
_SAMPLE = 20_000
_SPARSE_SAMPLE = 8_000
_LINE_SAMPLE = 4_000


def brain_level(values: np.ndarray) -> float:
    """A scan's global level, or NaN if it has no valid voxel.

    It is the level that equals the interquartile mean of all voxels above half of it. Background
    is below that half, however much of it there is, and hot voxels are outside the quartiles.
    """
    flat = np.ravel(values)
    # Sorting is the main cost, so first try without what is surely background.
    sample = flat[:: flat.size // 4096 | 1]
    sample = np.sort(sample[(sample > 0) & (sample < np.inf)])
    cut = float(sample[-1 - sample.size // 50]) / 5 if sample.size else 0.0
    ranked = np.sort(flat.compress(flat > cut))
    level = _settle(ranked)
    return level if level / 2 >= cut else _settle(np.sort(flat[flat > 0]))


def quick_level(values: np.ndarray) -> float:
    """`brain_level` from a sample of a large scan, which is good to a few parts in a thousand."""
    level = brain_level(values.take(_even_sample(values.size, 2 * _SAMPLE)))
    return brain_level(values) if math.isnan(level) else level


def _settle(ranked: np.ndarray) -> float:
    ranked = ranked[: ranked.searchsorted(ranked.dtype.type(np.inf))]
    if not ranked.size:
        return math.nan
    # From a start among the brightest voxels but below any hot spot, each step lowers the level.
    level = float(ranked[-1 - max(ranked.size // 100, min(16, ranked.size // 10))])
    first = -1
    for _ in range(100):
        before, first = first, int(ranked.searchsorted(ranked.dtype.type(level / 2), "right"))
        if first == before:
            break
        quarter = (ranked.size - first) // 4
        level = float(ranked[first + quarter : ranked.size - quarter].mean(dtype=np.float64))
    return level


@dataclass(frozen=True)
class Measures:
    """Correlations are 0, and `smoothness` is NaN, where there is nothing to compute them from."""

    coverage: float  # share of the brain within the slices where the scan has data
    invalid: float  # share of invalid voxels in the covered brain
    similarity: float  # correlation with the mean, over the valid voxels of the brain
    outline: float  # the same over the whole box, where the head's shape dominates
    misplacement: float  # gain in correlation from moving the mean; negative for a scan in place
    smoothness: float  # apparent FWHM in mm, of anatomy and noise together
    peak: float  # the brain's brightest voxel, in levels
    level: float
    contrast: float  # how far the brain's brightest tenth stands above its median; 1 in the mean
    faded: float  # share of the brain that is valid, yet has next to no uptake
    repeated: float  # share of the brain in outer slices that repeat; these count as not covered
    fine_smoothness: float = math.nan  # unitless; follows blur far more than it follows disease


@dataclass(frozen=True, eq=False)
class MeasuredScan:
    measures: Measures
    uptake: np.ndarray  # flat; NaN in repeated slices
    faded: np.ndarray  # the voxels that `measures.faded` counts


@dataclass(frozen=True, eq=False)
class QualityReference:
    """What scans are measured against. Voxels are flat indices, in C order of `grid.shape`."""

    grid: Grid
    brain: np.ndarray
    expected: np.ndarray  # the mean in the brain, in levels
    contrast: float
    ends: Ends
    box: np.ndarray  # a sample of all voxels
    box_mean: "_Images"
    probes: np.ndarray  # a sample of the brain
    poses: "_Images"  # the mean at the probes: in place, then shifted, zoomed, tilted, turned over
    stars: np.ndarray  # (7, voxels): some with six neighbors in the brain, then these by axis
    lines: np.ndarray  # (5, lines): runs of voxels in the brain, along each axis

    @classmethod
    def from_mean(cls, mean: np.ndarray, grid: Grid) -> "QualityReference":
        """The brain is where the mean is above half of its level."""
        mean = np.asarray(mean, np.float32).ravel()
        mean = np.where((mean > 0) & (mean < np.inf), mean / brain_level(mean), np.float32(0))
        inside = mean > 0.5
        brain = np.flatnonzero(inside)
        if not brain.size:
            raise ValueError("The mean image holds no brain to measure scans against.")
        box, probes = _even_sample(mean.size, _SPARSE_SAMPLE), thin(brain, _SPARSE_SAMPLE)
        core = np.zeros(grid.shape, dtype=bool)
        core[1:-1, 1:-1, 1:-1] = True
        _, rows, columns = grid.shape
        steps = np.outer([rows * columns, columns, 1], [-1, 1])
        centers = thin(brain, _SAMPLE)
        stars = centers[core.ravel()[centers]] + np.r_[0, steps.ravel()][:, None]
        stars = stars.compress(inside[stars].all(axis=0), axis=1)
        poses = _Images(_poses(mean, grid, probes))
        ends = Ends(mean, grid, probes)
        box_mean, contrast = _Images(mean[box][None]), _contrast(mean[probes])
        return cls(
            grid,
            brain,
            mean[brain],
            contrast,
            ends,
            box,
            box_mean,
            probes,
            poses,
            stars,
            _lines(inside, grid),
        )


class _Images:
    """Samples of images (images x voxels) that many scans are correlated with."""

    def __init__(self, values: np.ndarray) -> None:
        self._values = values - values.mean(axis=1, keepdims=True)
        self._variances = self._values.var(axis=1)

    def correlations(self, scan: np.ndarray, used: np.ndarray) -> np.ndarray:
        """Pearson's r with each image, over the voxels `used`; 0 where either is constant."""
        if not used.all():
            if np.count_nonzero(used) < 3:
                return np.zeros(len(self._values))
            return _Images(self._values.compress(used, axis=1)).correlations(scan[used], used[used])
        scan = scan - scan.mean()
        spread = np.sqrt(np.square(scan).mean() * self._variances, dtype=np.float64)
        covariance = np.einsum("iv,v->i", self._values, scan) / scan.size
        return np.where(spread > 1e-7, covariance / np.maximum(spread, 1e-7), 0).clip(-1, 1)


def thin(voxels: np.ndarray, count: int) -> np.ndarray:
    """An even sample, in the same order."""
    return voxels[_even_sample(voxels.size, count)]


@lru_cache(maxsize=8)
def _even_sample(size: int, count: int) -> np.ndarray:
    if size <= count:
        return np.arange(size)
    # Steps of the golden ratio spread evenly, and cannot fall in step with rows or slices.
    spread = np.sort(np.arange(count) * ((5**0.5 - 1) / 2) % 1)
    return (spread * size).astype(int)


def _lines(inside: np.ndarray, grid: Grid) -> np.ndarray:
    centers = thin(np.flatnonzero(inside), _LINE_SAMPLE)
    places, lines = np.unravel_index(centers, grid.shape), []
    for axis, length in enumerate(grid.shape):
        fitting = centers[(places[axis] >= 2) & (places[axis] < length - 2)]
        along = fitting + np.arange(-2, 3)[:, None] * math.prod(grid.shape[axis + 1 :])
        lines.append(along.compress(inside[along].all(axis=0), axis=1))
    return np.hstack(lines)


def _poses(mean: np.ndarray, grid: Grid, probes: np.ndarray) -> np.ndarray:
    at = np.array(np.unravel_index(probes, grid.shape))
    size = np.array(grid.voxel_size)[:, None]
    middle = at.mean(axis=1, keepdims=True)
    mm = (at - middle) * size
    shifts = np.diag(np.maximum(1, np.rint(TRIAL_SHIFT_MM / size.ravel())))
    moves = [np.eye(3) * TRIAL_ZOOM, np.eye(3) / TRIAL_ZOOM]
    moves += [np.diag(signs) for signs in ([1, -1, 1], [1, 1, -1], [1, -1, -1])]
    cos, sin = math.cos(TRIAL_TILT), math.sin(TRIAL_TILT)
    for axis in range(3):
        tilt = np.roll([[1, 0, 0], [0, cos, -sin], [0, sin, cos]], axis, (0, 1))
        moves += [tilt, tilt.T]
    places = [at, *(at + shift[:, None] for shift in (*shifts, *-shifts))]
    places += [middle + np.einsum("ij,jv->iv", move, mm) / size for move in moves]
    nearest = (tuple(np.rint(place).astype(int)) for place in places)
    return mean[np.array([np.ravel_multi_index(index, grid.shape, "clip") for index in nearest])]


def measure(
    values: np.ndarray, reference: QualityReference, level: float | None = None
) -> Measures:
    """Measure a scan that is on the reference's grid. Pass its `brain_level` if that is known."""
    return measure_scan(values, reference, level).measures


def measure_scan(
    values: np.ndarray, reference: QualityReference, level: float | None = None
) -> MeasuredScan:
    """As `measure`, with the voxels that the measures found wanting."""
    shape, brain = reference.grid.shape, reference.brain
    flat = np.asarray(values, np.float32).reshape(math.prod(shape))
    level = brain_level(flat) if level is None else level
    flat, repeated = _without_repeats(flat, reference)
    valid = (flat > 0) & (flat < np.inf)
    everywhere = valid.all()
    uptake = flat.take(brain)
    usable = (uptake > 0) & (uptake < np.inf)
    if not (count := np.count_nonzero(usable)):
        empty = Measures(0.0, 1.0, 0.0, 0.0, 0.0, math.nan, 0.0, level, 0.0, 0.0, repeated)
        return MeasuredScan(empty, flat, brain[:0])
    covered = valid if everywhere else _covered(valid.reshape(shape))
    whole = count == usable.size
    reached = count if whole else np.count_nonzero(covered.take(brain))
    dim = np.flatnonzero(uptake < FAINT * level * CEILING)  # few, so the rest is quick
    faded = brain[dim[usable[dim] & (uptake[dim] < FAINT * level * reference.expected[dim])]]

    def sample(voxels: np.ndarray) -> np.ndarray:
        """In levels, and 0 where invalid."""
        scaled = flat.take(voxels)
        if not everywhere:
            scaled[~((scaled > 0) & (scaled < np.inf))] = 0
        with np.errstate(over="ignore"):
            scaled /= np.float32(level)
        return np.minimum(scaled, np.float32(CEILING), out=scaled)

    box, probed = reference.box, sample(reference.probes)
    fits = reference.poses.correlations(probed, valid.take(reference.probes))
    measures = Measures(
        coverage=float(reached / usable.size),
        invalid=float(1 - count / reached),
        similarity=float(fits[0]),
        outline=float(reference.box_mean.correlations(sample(box), covered.take(box))[0]),
        misplacement=float(fits[1:].max() - fits[0]),
        smoothness=_smoothness(sample(reference.stars), reference.grid),
        peak=float((uptake if whole else uptake[usable]).max()) / level,
        level=level,
        contrast=_contrast(probed) / reference.contrast if reference.contrast else 1.0,
        faded=faded.size / brain.size,
        repeated=repeated,
        fine_smoothness=_fine_smoothness(sample(reference.lines)),
    )
    return MeasuredScan(measures, flat, faded)


def _without_repeats(flat: np.ndarray, reference: QualityReference) -> tuple[np.ndarray, float]:
    """NaN where outer slices repeat, and the share of the brain that this takes."""
    parts = reference.ends.repeated(flat)
    # A mask's slices are all alike too, but that is another fault.
    if not parts or _contrast(flat.take(reference.probes)) < CONTRAST * reference.contrast:
        return flat, 0.0
    repeated = np.zeros(reference.grid.shape, dtype=bool)
    for part in parts:
        repeated[part] = True
    share = float(repeated.take(reference.brain).mean())
    return np.where(repeated.ravel(), np.float32(np.nan), flat), share


def _contrast(uptake: np.ndarray) -> float:
    """Disease lowers part of the brain, and so can only add to this."""
    ranked = np.sort(uptake[(uptake > 0) & (uptake < np.inf)])
    if not ranked.size:
        return 0.0
    return float(ranked[ranked.size * 9 // 10] / ranked[ranked.size // 2] - 1)


def _covered(valid: np.ndarray) -> np.ndarray:
    """Flat: the voxels whose three slices each hold data. Zero-filled slices are not covered."""
    side = valid.max(axis=0)
    covered = np.zeros(valid.shape, dtype=bool)
    covered[valid.any(axis=(1, 2))] = np.outer(side.any(axis=1), side.any(axis=0))
    return covered.ravel()


def _smoothness(stars: np.ndarray, grid: Grid) -> float:
    """In a Gaussian field, second differences have 12 ln 2 (h / FWHM)^2 of the power of first ones.

    Differences ignore the broad contrast between regions, and so ignore disease.
    """
    middle, slope, bend = stars[0], 0.0, 0.0
    for before, after, size in zip(stars[1::2], stars[2::2], grid.voxel_size, strict=True):
        valid = (before > 0) & (middle > 0) & (after > 0)
        up, on = (middle - before) * valid, (after - middle) * valid
        slope += float(np.square(up).sum() + np.square(on).sum()) / 2 / size**2
        bend += float(np.square(on - up).sum()) / size**4
    return math.sqrt(12 * math.log(2) * slope / bend) if bend > 0 else math.nan


def _fine_smoothness(lines: np.ndarray) -> float:
    """Second differences over fourth ones, which only the finest detail reaches.

    The largest tenth of each is clipped, so that the edge of a lesion does not count.
    """
    lines = lines.compress((lines > 0).all(axis=0), axis=1)
    if not lines.size:
        return math.nan
    second = np.diff(lines, 2, axis=0)
    bend, ripple = (_clipped_power(each) for each in (second[1], np.diff(second, 2, axis=0)[0]))
    return math.sqrt(bend / ripple) if ripple > 0 else math.nan


def _clipped_power(values: np.ndarray) -> float:
    squares = np.sort(np.square(values))
    return float(np.minimum(squares, squares[squares.size * 9 // 10]).mean())
