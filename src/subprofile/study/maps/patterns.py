"""Disease patterns of a whole cohort: their maps, their stability and each scan's z-score."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from subprofile.methods.covariates import Adjustment
from subprofile.study.covariates import Covariates
from subprofile.study.data import People
from subprofile.study.features.maker import FeatureMaker
from subprofile.study.features.ssm import PATTERN_VARIANCE, Components
from subprofile.study.maps.voxels import Voxels
from subprofile.study.maps.weight_maps import narrowed
from subprofile.study.splits import cross_validation
from subprofile.study.statistics.metrics import by_person


@dataclass(frozen=True, eq=False)
class DiseasePattern:
    """A new scan's z-score is (weights · log uptake - its covariates' effect - mean) / sd."""

    weights: np.ndarray  # (voxels,), of unit length and zero sum
    mean: float
    sd: float
    adjustment: Adjustment | None  # for `FeatureMaker.covariates`, if there are any
    z: np.ndarray  # of each scan, from a pattern that was made without that person
    components: list[int]  # those chosen, counted from 1
    candidates: int
    variance: float  # the share that the chosen components hold


def _mixture(part: Components) -> np.ndarray:
    return part.mixture(part.pattern[:, None])


def _adjusted(covariates: Covariates, raw: np.ndarray) -> tuple[np.ndarray, Adjustment | None]:
    """Scores as if everyone were of the controls' mean age, by the slope among the controls."""
    if not covariates.names:
        return raw, None
    rows = np.flatnonzero(covariates.people.is_control)
    adjustment = covariates.fit(raw[rows, None], rows, np.zeros(len(raw), dtype=int))
    return raw - adjustment.effect(covariates.values)[:, 0], adjustment


def _control_scale(people: People, expression: np.ndarray) -> tuple[float, float]:
    rows = np.flatnonzero(people.is_control)
    controls = by_person(people, rows, expression[rows, None])
    return float(controls.mean()), float(controls.std(ddof=1)) or 1.0


def fit_pattern(maker: FeatureMaker, voxels: Voxels, name: str) -> DiseasePattern:
    people, settings = maker.data.people, maker.settings
    part = maker.groups.held_out(name, np.zeros(len(people), dtype=bool))
    # Members of a reference group score more extremely than new scans do, so they are cross-fitted.
    expression, labels = part.expression, (~people.is_control).astype(int)
    folds = max(settings.validation.folds, 5)
    for split in cross_validation(people, labels, part.reference, folds, 1, settings.seed):
        expression[split.test] = maker.groups.held_out(name, split.hidden).expression[split.test]
    expression, adjustment = _adjusted(maker.covariates, expression)
    mean, sd = _control_scale(people, expression)
    mixture = _mixture(part)
    zero = (part.gram[part.reference[~part.patient]] @ mixture).mean()
    chosen = np.flatnonzero(part.pattern)
    return DiseasePattern(
        weights=voxels.mix({name: mixture})[0],
        mean=float(zero + mean),
        sd=sd,
        adjustment=adjustment,
        z=(expression - mean) / sd,
        components=(chosen + 1).tolist(),
        candidates=part.basis.count(PATTERN_VARIANCE),
        variance=float(part.basis.shares[chosen].sum()),
    )


def pattern_spread(maker: FeatureMaker, voxels: Voxels, name: str, resamples: int) -> np.ndarray:
    """Each voxel's SD over patterns rebuilt from people resampled within their diagnosis."""
    people, rng = maker.data.people, np.random.default_rng(maker.settings.seed)
    rows = maker.groups.reference(name, np.zeros(len(people), dtype=bool))
    control = people.is_control[rows]
    groups = [np.unique(people.person[rows[members]]) for members in (control, ~control)]
    mixtures = []
    for _ in range(resamples):
        drawn = np.concatenate([rng.choice(group, len(group)) for group in groups])
        times = np.bincount(drawn, minlength=people.person.max() + 1)[people.person[rows]]
        mixtures.append(_mixture(maker.groups.fit(name, np.repeat(rows, times))))
    drawn = np.hstack(mixtures)
    # Only sums of squares are needed, and there are often far fewer scans than resamples.
    factor = narrowed(drawn - drawn.mean(axis=1, keepdims=True)) / np.sqrt(resamples - 1)
    return voxels.mix({name: factor}, lambda run: np.sqrt(np.einsum("ij,ij->j", run, run)))


def own_pattern_z(covariates: Covariates, expression: np.ndarray) -> np.ndarray:
    """Z-scores against the cohort's controls, for a pattern from elsewhere."""
    expression, _ = _adjusted(covariates, expression)
    mean, sd = _control_scale(covariates.people, expression)
    return (expression - mean) / sd


def _by_person(people: People, z: np.ndarray) -> pd.DataFrame:
    table = pd.DataFrame({"diagnosis": people.diagnosis, "center": people.center, "z": z})
    return table.groupby(people.person).agg({"diagnosis": "first", "center": "first", "z": "mean"})


def histograms(people: People, z: np.ndarray, fewest: int) -> dict[str, list[tuple[float, int]]]:
    """People by diagnosis and rounded z, for a dot plot that holds nobody's own score."""
    table = _by_person(people, z)
    step = max(0.25, np.ceil(np.ptp(table["z"]) / 10) / 4)
    return {
        str(label): list(((values / step).round() * step).value_counts().sort_index().items())
        for label, values in table.groupby("diagnosis")["z"]
        if len(values) >= fewest
    }


def group_summaries(people: People, z: np.ndarray, fewest: int) -> list[dict[str, object]]:
    """Mean, SD and quartiles for each diagnosis, overall (center None) and at each center."""
    table = _by_person(people, z)
    groups = [((label, None), values) for label, values in table.groupby("diagnosis")["z"]]
    return [
        {
            "diagnosis": label,
            "center": center,
            "n": len(values),
            "mean": values.mean(),
            "sd": values.std(),
        }
        # Interpolated at the midpoints, so that no quartile is one person's score.
        | {
            "quartiles": np.quantile(
                values.sort_values().rolling(2).mean()[1:], [0.25, 0.5, 0.75]
            ).tolist()
        }
        for (label, center), values in [*groups, *table.groupby(["diagnosis", "center"])["z"]]
        if len(values) >= fewest
    ]
