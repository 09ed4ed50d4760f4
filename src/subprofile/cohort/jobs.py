"""The work on a batch of scans that a thread, a process or a cluster worker does.

Voxels stay in the store's folder; only summaries travel back. Bad input comes back as a `Problem`,
while a failure to write is raised.
"""

import hashlib
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from subprofile.cohort.duplicates import rounding_step
from subprofile.cohort.quality.measures import (
    CEILING,
    Measures,
    QualityReference,
    measure_scan,
    quick_level,
    thin,
)
from subprofile.cohort.store import (
    StoredScan,
    adopt_scan,
    as_uptake,
    content_name,
    load_uptake,
    save_scan,
)
from subprofile.errors import InputError, Problem
from subprofile.images.files import VolumeFiles, locate, refusal
from subprofile.images.grid import Grid, Volume, on_grid, resample
from subprofile.images.header import Layout, read_layout
from subprofile.images.volumes import VolumeOptions, read_steps, read_values, read_volume
from subprofile.provenance import code_digest

# Enough to judge a scan's distance and to tell people apart, and little to keep for each.
SAMPLED_VOXELS = 2048


@dataclass(frozen=True)
class ScanFile:
    """A scan's files, with what an earlier store has for them as they are, or else their header."""

    files: VolumeFiles
    key: str
    grid: Grid
    earlier: StoredScan | None = None
    layout: Layout | None = None


class Totals:
    """Per voxel, the sum of level-scaled uptake and the number of scans that are valid there."""

    def __init__(self, grid: Grid, sums: type = np.float64, counts: type = np.int32) -> None:
        self.uptake: np.ndarray = np.zeros(math.prod(grid.shape), sums)
        self.count: np.ndarray = np.zeros(math.prod(grid.shape), counts)
        self.scans = 0

    def add_scan(self, values: np.ndarray, level: float) -> None:
        """`values` are overwritten."""
        self.count += (values > 0).view(np.uint8)
        with np.errstate(over="ignore"):
            values /= np.float32(level)
        if not values.max() <= CEILING:
            np.fmax(values, 0, out=values)  # turns NaN to 0
            np.minimum(values, CEILING, out=values)
        self.uptake += values
        self.scans += 1

    def add(self, other: "Totals") -> None:
        self.uptake += other.uptake
        self.count += other.count
        self.scans += other.scans

    def mean(self) -> np.ndarray:
        # Where few scans are valid, the mean would be that of the few that are out of place.
        most = 2 * self.count >= self.scans
        return np.where(most, self.uptake / np.maximum(self.count, 1), 0).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Examined:
    """What comes back of one stored scan."""

    measures: Measures
    sample: np.ndarray  # uptake over the mean scan's, at `SAMPLED_VOXELS` of the brain, or NaN
    unusable: np.ndarray | None  # packed bits: valid voxels that are faded or repeated, if any


def inspect(
    path: Path, options: VolumeOptions, earlier: dict[str, StoredScan]
) -> ScanFile | Problem:
    """Find a scan's grid: in the earlier store if its files are unchanged, else in its header."""
    try:
        files = locate(path)
        # Taken before reading, so that a file that changes meanwhile is read again next time.
        state = (str(path), files.stamp(), options, code_digest("images", "cohort"))
        key = hashlib.sha256(ascii(state).encode()).hexdigest()
        if scan := earlier.get(key):
            return ScanFile(files, key, scan.source, earlier=scan)
        layout = read_layout(files, options)
        return ScanFile(files, key, layout.grid, layout=layout)
    except InputError as error:
        return error.problems[0]


def store_batch(
    files: list[ScanFile], options: VolumeOptions, grid: Grid, folder: Path, previous: Path | None
) -> tuple[list[StoredScan | Problem], Totals]:
    """Put at most 255 scans into `folder`, from the store `previous` where possible."""
    results: list[StoredScan | Problem] = []
    totals = Totals(grid, np.float32, np.uint8)
    for file in files:
        scan = file.earlier
        values = adopt_scan(previous, folder, scan) if previous and scan else None
        if scan is None or values is None:
            try:
                scan, values = _store(file, options, grid, folder)
            except InputError as error:
                results.append(error.problems[0])
                continue
        totals.add_scan(values, scan.level)
        results.append(scan)
    return results, totals


def _store(
    file: ScanFile, options: VolumeOptions, grid: Grid, folder: Path
) -> tuple[StoredScan, np.ndarray]:
    layout = file.layout or read_layout(file.files, options)
    if layout.is_stepped and layout.grid.offset_in(grid) is not None:
        source, slope = read_steps(file.files, layout), layout.slope
        stored = source
        if not layout.grid.matches(grid):
            stored = np.nan_to_num(resample(Volume(source, layout.grid), grid)).astype(np.uint16)
    else:
        volume, slope = read_values(file.files, layout), None
        source, stored = volume.data, on_grid(volume, grid)[0]
    stored = stored.ravel()
    values = as_uptake(stored, slope)
    level = quick_level(values)
    if math.isnan(level):
        if not (np.isfinite(source) & (source > 0)).any():
            cause = "The scan has no usable voxels: all are zero, negative or NaN."
            raise refusal(file.files.image, cause, "Export the scan again, or exclude it.")
        cause = "The scan has no valid voxels where the other scans lie."
        raise refusal(file.files.image, cause, "Normalize it to the same template, or exclude it.")
    name, step = content_name(stored), rounding_step(source if slope is None else values, level)
    form, orientation = layout.details.form, layout.details.orientation
    scan = StoredScan(file.key, layout.grid, name, level, step, slope, form, orientation)
    save_scan(folder, scan, stored)
    return scan, values


def sum_batch(scans: list[StoredScan], grid: Grid, folder: Path) -> Totals:
    totals = Totals(grid, np.float32, np.uint8)
    for scan in scans:
        totals.add_scan(load_uptake(folder, scan), scan.level)
    return totals


def sampled(reference: QualityReference) -> np.ndarray:
    """Positions in `reference.brain`."""
    return thin(np.arange(reference.brain.size), SAMPLED_VOXELS)


def examine_batch(
    scans: list[StoredScan], reference: QualityReference, folder: Path
) -> list[Examined]:
    positions = sampled(reference)
    voxels, expected = reference.brain[positions], reference.expected[positions]
    results = []
    for scan in scans:
        values = load_uptake(folder, scan)
        found = measure_scan(values, reference, scan.level)
        usable, unusable = found.uptake, None
        if found.faded.size or found.measures.repeated:
            usable = usable.copy()
            usable[found.faded] = np.nan
            unusable = np.packbits(np.isnan(usable) & (values > 0))
        sample = usable[voxels] / np.float32(scan.level) / expected
        sample[sample == 0] = np.nan
        results.append(Examined(found.measures, sample, unusable))
    return results


def sample_batch(
    paths: list[Path], options: VolumeOptions, reference: QualityReference
) -> list[np.ndarray | Problem]:
    """As `Examined.sample` but in the scan's own units, for files that are not stored."""
    positions = sampled(reference)
    results: list[np.ndarray | Problem] = []
    for path in paths:
        try:
            values, _ = on_grid(read_volume(path, options), reference.grid)
        except InputError as error:
            results.append(error.problems[0])
            continue
        results.append(values.take(reference.brain[positions]) / reference.expected[positions])
    return results
