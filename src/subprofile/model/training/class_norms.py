"""What each class looks like cell by cell, and how well its own held-out people fit that."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from subprofile.images import atlas
from subprofile.images.grid import Volume
from subprofile.methods.bilateral import Cubes
from subprofile.model.misfit import Cells, ClassNorms
from subprofile.model.portable import Space
from subprofile.model.training.norms import Line, Weigher
from subprofile.study.data import People
from subprofile.study.splits import Split
from subprofile.study.statistics.metrics import first_scans

# The share of a class's own people whose misfit is to be `poor`, and at most `far`.
_POOR, _FAR = 0.08, 0.025
_FAR_FACTOR = 1.7
# Normal noise alone gives a misfit near this.
_LEAST_POOR = 0.06
# Each class's variance is blended with that of all classes, as if from this many more people.
_POOLED_WEIGHT = 5
# Scans are fitted this many at a time, since a fit makes several arrays of their size.
_BATCH = 200


def table_cells(columns: list[str]) -> Cells:
    return Cells(np.arange(len(columns)), np.zeros(0, dtype=bool), np.array(columns))


def scan_cells(space: Space, cubes: Cubes) -> Cells:
    right = np.arange(2 * cubes.pairs) >= cubes.pairs
    cells = Cells(cubes.labels.astype("int32"), right, np.full(len(right), ""))
    points = np.array([cells.means(mm) for mm in atlas.coordinates(space.grid, space.index).T]).T
    regions: list[atlas.Region | None] = [None] * len(points)
    if not atlas.misfit(Volume(space.mean_image, space.grid)):
        regions = atlas.regions_at(points, growth=8)
    sides = np.where(right, "right", "left")
    places = [_place(*each) for each in zip(regions, sides, points, strict=True)]
    return replace(cells, place=np.array(places))


def _place(region: "atlas.Region | None", side: str, mm: np.ndarray) -> str:
    if region is None:
        return f"{'front' if mm[1] > -20 else 'back'} of the {side} side"
    if region.lobe in ("frontal", "parietal", "temporal", "occipital"):
        return f"{side} {region.lobe} lobe"
    return f"{side} cingulate" if region.lobe == "cingulate" else str(region)


@dataclass(frozen=True, eq=False)
class _Unshared:
    """Plain weights, for norms that only test the procedure."""

    person: np.ndarray

    def drawn(self, members: np.ndarray) -> np.ndarray:
        return members / np.bincount(self.person)[self.person]

    def weights(self, members: np.ndarray) -> np.ndarray:
        return self.drawn(members) / self.drawn(members).sum()


def fit_class_norms(
    cells: Cells,
    x: np.ndarray,
    people: People,
    labels: np.ndarray,
    folds: list[Split],
    sharing: Weigher,
    baseline: Callable[[Weigher, np.ndarray], Line],
) -> tuple[ClassNorms, np.ndarray]:
    """The norms, and each scan's misfits (scans x classes) to norms made without that person.

    `x` is scans x cells, and `baseline(weigher, hidden)` gives the controls' line.
    """
    x = x - x[0]  # so that a constant column stays exactly so
    misfits, plain = np.zeros((len(x), labels.max() + 1)), _Unshared(people.person)
    for fold in folds:
        deviations = baseline(plain, fold.hidden).deviations(x)
        norms = _norms(cells, deviations, people, labels, fold.train, plain)
        for batch in _batches(fold.test):
            misfits[batch] = norms.misfits(deviations[batch])
        del deviations
    rows = np.concatenate([fold.test for fold in folds])
    deviations = baseline(sharing, np.zeros(len(x), dtype=bool)).deviations(x)
    norms = _norms(cells, deviations, people, labels, rows, sharing)

    first = first_scans(people, rows)
    own = [misfits[first[labels[first] == code], code] for code in range(misfits.shape[1])]
    poor, far = np.array([np.quantile(m, [1 - _POOR, 1 - _FAR], method="weibull") for m in own]).T
    # Among few columns, one must be 3 SDs out to be poor, and 4.5 to be far.
    one_cell = x.shape[1] ** -0.5
    poor = poor.clip(max(_LEAST_POOR, one_cell))
    far = np.maximum(far, _FAR_FACTOR * poor).clip(2.5 * one_cell)
    return replace(norms, poor=poor.round(3), far=far.round(3)), misfits


def _batches(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + _BATCH] for start in range(0, len(rows), _BATCH)]


def _norms(
    cells: Cells,
    deviations: np.ndarray,
    people: People,
    labels: np.ndarray,
    rows: np.ndarray,
    weigher: Weigher,
) -> ClassNorms:
    """Without limits."""
    trained = np.isin(np.arange(len(labels)), rows)
    classes = [trained & (labels == code) for code in range(labels.max() + 1)]
    changes = np.array([weigher.weights(members) @ deviations for members in classes])
    changes[[people.is_control[members].all() for members in classes]] = 0
    drawn = np.array([weigher.drawn(members) for members in classes])
    sizes, counted, batches = drawn.sum(axis=1, keepdims=True), drawn.sum(axis=0), _batches(rows)
    squares = sum(counted[b] @ (deviations[b] - changes[labels[b]]) ** 2 for b in batches)
    scale = np.sqrt(squares / sizes.sum())
    # A rare value can be missing from the people who were drawn.
    least = deviations.std(axis=0, where=trained[:, None]) / 4
    least[least == 0] = 1
    scatter = np.zeros_like(changes)
    for code, weights in enumerate(drawn):
        for batch in _batches(np.flatnonzero(weights)):
            residuals, _ = cells.fit(deviations[batch], changes[code], scale.clip(least))
            scatter[code] += weights[batch] @ residuals**2
    pooled = scatter.sum(axis=0) / sizes.sum()
    sds = np.sqrt((scatter + _POOLED_WEIGHT * pooled) / (sizes - 1 + _POOLED_WEIGHT)).clip(least)
    unlimited = np.full(len(classes), np.inf)
    return ClassNorms(cells, changes.astype("float32"), sds.astype("float32"), unlimited, unlimited)
