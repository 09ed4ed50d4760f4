"""What a training set's inputs look like, and how far from that a new one may be."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from subprofile.cohort.quality.measures import QualityReference, measure
from subprofile.cohort.quality.rows import FARTHEST
from subprofile.cohort.quality.standard import Limits, limits_from, steadied_variance
from subprofile.cohort.store import ScanStore
from subprofile.methods.covariates import AGE
from subprofile.methods.moments import standardization
from subprofile.model.portable import Ageing, Space
from subprofile.study.data import People
from subprofile.study.maps.voxels import Voxels

_MEASURED_SCANS = 30
_FEWEST_FOR_AGEING = 10


class Weigher(Protocol):
    """Weights on all scans for a group's mean, and for its SD. See `Sharing`."""

    def weights(self, members: np.ndarray) -> np.ndarray: ...

    def drawn(self, members: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Line:
    """Weights on all scans that give a group's mean, and its change with age."""

    mean: np.ndarray
    drawn: np.ndarray  # for the scatter about the line
    slope: np.ndarray  # zero where age is not used
    years: np.ndarray  # of each scan, from the `reference` age
    reference: float = 0.0
    span: list[float] | None = None

    @classmethod
    def of(cls, people: People, weigher: Weigher, members: np.ndarray, by_age: bool) -> Self:
        mean, drawn = weigher.weights(members), weigher.drawn(members)
        known = np.isfinite(people.age)
        if not by_age or people.head_count(members & known) < _FEWEST_FOR_AGEING:
            return cls(mean, drawn, np.zeros(len(people)), np.zeros(len(people)))
        own = people.age[members & known]
        span = [float(np.floor(own.min() - AGE.reach)), float(np.ceil(own.max() + AGE.reach))]
        ages = np.where(known, people.age.clip(span[0], span[1]), own.mean())
        reference = round(float(mean @ ages), 1)
        years = np.where(known, ages - reference, 0)
        return cls(mean, drawn, _slope_weights(people, ages, drawn * known), years, reference, span)

    def deviations(self, x: np.ndarray) -> np.ndarray:
        """Of all scans (scans x inputs), from the group at their own age."""
        return x - self.mean @ x - np.outer(self.years, self.slope @ x)

    def ageing(self, slope: np.ndarray) -> Ageing | None:
        return Ageing(slope, self.reference, self.span) if self.span else None


def _slope_weights(people: People, ages: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For a shrunk slope between people of one center and diagnosis."""
    keys = np.char.add(np.char.add(people.center, "\n"), people.diagnosis)
    group = np.unique(keys, return_inverse=True)[1]

    def centered(values: np.ndarray) -> np.ndarray:
        sizes = np.bincount(group, weights).clip(1e-9)
        return values - (np.bincount(group, weights * values) / sizes)[group]

    years = centered(ages)
    # Without a cap, the slope would be mostly the scan of whoever is far older than the rest.
    cap = 1.5 * np.sqrt(weights @ years**2 / max(weights.sum(), 1))
    leverage = weights * centered(years.clip(-cap, cap))
    return leverage / (leverage @ years + AGE.usual_slope**-2)


@dataclass(frozen=True, eq=False)
class Norms:
    mean: np.ndarray
    sd: np.ndarray
    baseline_mean: np.ndarray
    baseline_sd: np.ndarray
    ageing: Ageing | None
    limits: Limits


def table_norms(table: np.ndarray, everyone: Line, baseline: Line, rows: np.ndarray) -> Norms:
    # From the plain mean, so that a constant column stays exactly so.
    middle, scale = standardization(table[rows])
    x = table - middle

    def spread(line: Line) -> np.ndarray:
        variance = line.drawn @ line.deviations(x) ** 2 / (line.drawn.sum() - 1)
        # A rare value can be missing from the people who were drawn.
        return np.where(variance > 0, np.sqrt(variance).clip(scale / 4), scale)

    sd = spread(everyone)
    deviations = np.abs(everyone.deviations(x)[rows]) / sd
    limits = limits_from(np.sqrt((deviations**2).mean(axis=1)))
    extreme = max(FARTHEST, round(1.5 * float(np.quantile(deviations.max(axis=1), 0.99)), 2))
    return Norms(
        middle + everyone.mean @ x,
        sd,
        middle + baseline.mean @ x,
        spread(baseline),
        baseline.ageing(baseline.slope @ x),
        replace(limits, extreme=extreme),
    )


def scan_norms(
    voxels: Voxels,
    levels: np.ndarray,
    store: ScanStore,
    space: Space,
    lines: tuple[Line, Line],
    rows: np.ndarray,
) -> Norms:
    """`lines` are everyone's and the baseline group's, and `levels` each profile's mean."""
    everyone, baseline = lines
    own = np.flatnonzero(baseline.drawn)

    def cast(values: ArrayLike) -> np.ndarray:
        return np.asarray(values, voxels.precision)

    averaging = cast([everyone.mean, baseline.mean, baseline.slope])
    offsets, years = cast(levels[:, None]), cast(baseline.years[own, None])
    drawn, own_drawn = cast(everyone.drawn), cast(baseline.drawn[own])

    def summarize(_: np.ndarray, logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logs -= offsets
        mean, usual, slope = averaging @ logs
        residuals = logs[own] - usual - years * slope
        spread = steadied_variance(own_drawn @ residuals**2, baseline.drawn.sum() - 1)
        logs -= mean
        logs *= logs
        variance = steadied_variance(drawn @ logs, everyone.drawn.sum() - 1)
        moments = np.array([mean, np.sqrt(variance), usual, np.sqrt(spread), slope])
        return moments, logs @ cast(1 / variance)

    parts, squares = zip(*voxels.each_run(summarize), strict=True)
    distances = np.sqrt(np.array(squares, np.float64).sum(axis=0)[rows] / len(voxels.index))
    # Set from the training scans, so that a cohort with little anatomy does not refuse its own.
    reference = QualityReference.from_mean(space.mean_image, space.grid)
    sample = rows[np.linspace(0, len(rows) - 1, min(len(rows), _MEASURED_SCANS)).astype(int)]
    measures = [measure(store.read(row), reference, store.levels[row]) for row in sample]
    mean, sd, usual, spread, slope = np.hstack(parts).astype(np.float32)
    return Norms(mean, sd, usual, spread, baseline.ageing(slope), limits_from(distances, measures))


def shared_space(voxels: Voxels, store: ScanStore, mean: np.ndarray, rows: np.ndarray) -> Space:
    known = store.smoothness[rows][np.isfinite(store.smoothness[rows])]
    smoothness = np.quantile(known, [0.05, 0.5, 0.95]).round(1).tolist() if len(known) else None
    return Space(store.grid, voxels.index.astype("int32"), mean, smoothness)
