"""The parts of a model that are made from voxels."""

from dataclasses import dataclass, replace

import numpy as np

from subprofile.cohort.store import ScanStore
from subprofile.images.atlas.norms import RegionalNorms, fit_regional_norms
from subprofile.images.grid import Volume
from subprofile.methods.bilateral import Cubes
from subprofile.model.misfit import Cells
from subprofile.model.portable import (
    Asymmetry,
    Space,
    half_differences,
)
from subprofile.model.sharing import SharedScans
from subprofile.model.training.class_norms import scan_cells
from subprofile.model.training.norms import (
    Line,
    Norms,
    scan_norms,
    shared_space,
)
from subprofile.model.training.selection import Fitted
from subprofile.model.training.weights import voxel_weights
from subprofile.study.data import BILATERAL, StudyData
from subprofile.study.maps.voxels import Voxels
from subprofile.study.statistics.metrics import first_scans


@dataclass(frozen=True, eq=False)
class Scans:
    voxels: Voxels
    store: ScanStore
    shared: SharedScans


@dataclass(frozen=True, eq=False)
class Inputs:
    """The parts of a model that differ between scans and a feature table."""

    weights: np.ndarray  # (classes, inputs)
    norms: Norms
    cells: Cells | None
    in_cells: np.ndarray  # (scans, cells)
    space: Space | None = None
    asymmetry: Asymmetry | None = None
    regional: RegionalNorms | None = None


def scan_inputs(
    data: StudyData,
    scans: Scans,
    fitted: Fitted,
    lines: tuple[Line, Line],
    rows: np.ndarray,
    has_controls: bool,
) -> Inputs:
    voxels, people, baseline = scans.voxels, data.people, lines[1]
    space = shared_space(voxels, scans.store, scans.shared.mean_image, rows)
    cubes = Cubes.of(space.grid.shape, space.grid.affine, voxels.index)
    cells = scan_cells(space, cubes) if cubes else None
    levels = np.zeros(len(people))
    in_cells = np.zeros((len(people), len(cells.place) if cells else 0), np.float32)
    scales = np.exp(-voxels.level).astype(np.float32)
    for row in range(len(people)):
        profile = np.log(scans.store.read(row, voxels.index) * scales[row])
        levels[row] = profile.mean(dtype=np.float64)
        if cells:
            in_cells[row] = cells.means(profile) - levels[row]
    single = replace(voxels, precision=np.float32)  # as the model keeps its norms
    norms = scan_norms(single, levels, scans.store, space, lines, rows)

    mixture = fitted.features.mixture(fitted.rule.weights.T)
    weights, on_differences = voxel_weights(mixture, voxels, cubes)
    asymmetry = regional = None
    if cubes and on_differences is not None:
        usual = baseline.mean @ data.matrices[BILATERAL][:, cubes.pairs :]
        home = half_differences(cubes, norms.baseline_mean)
        on_differences = np.ascontiguousarray(on_differences)
        asymmetry = Asymmetry(cubes, on_differences, usual.clip(0), home, np.zeros_like(home))
    if has_controls:
        drawn = first_scans(people, np.flatnonzero(baseline.drawn))
        ages = people.age[drawn] if baseline.span else np.full(len(drawn), np.nan)
        profiles = (np.log(scans.store.read(row, voxels.index)) for row in drawn)
        mean = Volume(space.mean_image, space.grid)
        regional = fit_regional_norms(mean, space.index, profiles, ages, people.center[drawn])
    return Inputs(weights, norms, cells, in_cells, space, asymmetry, regional)
