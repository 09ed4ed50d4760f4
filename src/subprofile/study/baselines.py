"""What a classifier has to beat: center alone, age and sex alone, and the standard readings.

Each baseline gives the test set's support for a split, or None if it cannot be trained there.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from subprofile.methods.logistic import fit_logistic
from subprofile.methods.moments import standardization
from subprofile.study.data import OWN, REGIONS, People
from subprofile.study.features.maker import FeatureMaker
from subprofile.study.settings import Experiment
from subprofile.study.splits import Split

Baseline = Callable[[np.ndarray, Split], np.ndarray | None]
# These know only a confounder, so no covariate is removed from them.
UNADJUSTED = ("center", "age_sex")
BASELINES = (*UNADJUSTED, "pattern", "meta_roi", "t_sum")
# Where Alzheimer's disease lowers uptake, and what it spares.
_META_ROI = ("inferior parietal", "isthmus cingulate", "middle temporal", "inferior temporal")
_SPARED = ("cerebellum", "brainstem")
# The one-sided 5% point, beyond which a region counts as low.
_LOW = -1.645


def baselines(maker: FeatureMaker, experiment: Experiment) -> dict[tuple[str, str], Baseline]:
    """Those that make sense for an experiment, by their features and classifier names."""
    people, found = maker.data.people, dict[tuple[str, str], Baseline]()
    included = people.labels(experiment) >= 0
    if experiment.family == "pooled":
        found["center", "center"] = partial(
            _center, np.unique(people.center, return_inverse=True)[1]
        )
    if known := _demographics(people, included):
        found["+".join(known), "age_sex"] = partial(_age_sex, np.column_stack(list(known.values())))
    if experiment.family != "center" and len(experiment.classes) == 2:
        named = {pattern.disease: name for name, pattern in maker.data.patterns.items()}
        signs = dict(zip(experiment.classes, (-1, 1), strict=True))
        signs.pop(people.control, None)
        if signs.keys() <= named.keys():
            terms = {named[disease]: sign for disease, sign in signs.items()}
            found["-".join(reversed(terms)), "pattern"] = partial(_pattern, maker, terms)
        for number, name in enumerate(maker.data.names.get(OWN, [])):
            found[name, f"own_{name}"] = partial(_own, maker, maker.data.matrices[OWN][:, number])
        if len(signs) == 1:
            found |= _readings(maker, *signs.values())
    return found


def _readings(maker: FeatureMaker, sign: int) -> dict[tuple[str, str], Baseline]:
    """Scores of one disease against controls. `sign` is 1 if the disease is the positive class."""
    found = dict[tuple[str, str], Baseline]()
    data = maker.data
    if REGIONS in maker.sources:
        x, names = data.matrices[REGIONS], data.names[REGIONS]
        low, spared = ([n.endswith(parts) for n in names] for parts in (_META_ROI, _SPARED))
        if any(low) and any(spared):
            ratio = x[:, spared].mean(axis=1) - x[:, low].mean(axis=1)
            found[REGIONS, "meta_roi"] = partial(_cut, maker, sign * ratio)
        found[REGIONS, "t_sum"] = partial(_t_sum, maker, sign)
    return found


def _own(maker: FeatureMaker, score: np.ndarray, labels: np.ndarray, split: Split) -> np.ndarray:
    """A score from elsewhere, turned so that the positive class is higher in the training set."""
    low, high = (score[split.train[labels[split.train] == code]].mean() for code in (0, 1))
    return _cut(maker, score if high >= low else -score, labels, split)


def _t_sum(maker: FeatureMaker, sign: int, labels: np.ndarray, split: Split) -> np.ndarray:
    """The sum of low t values, over the regions where the training patients are low."""
    x, is_control = maker.data.matrices[REGIONS], maker.data.people.is_control[split.train]
    mean, sd = standardization(x[split.train[is_control]])
    t = (x - mean) / sd
    error = np.sqrt(1 / is_control.sum() + 1 / (~is_control).sum())
    group = t[split.train[~is_control]].mean(axis=0) / error
    low = t[:, group <= max(_LOW, group.min())]
    return _cut(maker, -sign * low.clip(max=0).sum(axis=1), labels, split)


def _cut(maker: FeatureMaker, score: np.ndarray, labels: np.ndarray, split: Split) -> np.ndarray:
    """A score without its covariates, cut midway between the training classes."""
    if (covariates := maker.covariates).names:
        adjustment = covariates.fit(score[split.train, None], split.train, labels)
        score = score - adjustment.effect(covariates.values)[:, 0]
    codes = labels[split.train]
    middle = (np.bincount(codes, score[split.train]) / np.bincount(codes)).mean()
    return np.outer(score[split.test] - middle, [0, 1])


def _demographics(people: People, included: np.ndarray) -> dict[str, np.ndarray]:
    columns = {"age": people.age, "sex": people.female}
    return {name: v for name, v in columns.items() if np.isfinite(v[included]).mean() > 0.5}


def _center(sites: np.ndarray, labels: np.ndarray, split: Split) -> np.ndarray:
    """The share of each class that comes from a person's center."""
    counts = np.full((sites.max() + 1, labels.max() + 1), 0.5)
    np.add.at(counts, (sites[split.train], labels[split.train]), 1)
    return np.log(counts / counts.sum(axis=0))[sites[split.test]]


def _age_sex(x: np.ndarray, labels: np.ndarray, split: Split) -> np.ndarray:
    known = np.isfinite(x[split.train])
    means = np.nansum(x[split.train], axis=0) / known.sum(axis=0).clip(1)
    x = np.where(np.isfinite(x), x, means)
    return fit_logistic(x[split.train], labels[split.train]).support(x[split.test])


def _pattern(
    maker: FeatureMaker, terms: dict[str, int], labels: np.ndarray, split: Split
) -> np.ndarray | None:
    """A disease's z-score, or the difference of two."""
    total = np.zeros(len(labels))
    for name, sign in terms.items():
        # A pattern is built with labels, so it is held out under either protocol.
        part = maker.groups.held_out(name, split.hidden)
        controls = part.reference[~part.patient]
        if len(controls) < 2 or not part.patient.any():
            return None
        expression = part.expression
        total += sign * expression / (expression[controls].std(ddof=1) or 1.0)
    return _cut(maker, total, labels, split)
