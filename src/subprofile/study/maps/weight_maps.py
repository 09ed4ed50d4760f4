"""Classifiers taken back to voxels, and averaged over folds there, since folds' bases differ."""

from dataclasses import dataclass

import numpy as np

from subprofile.methods.gmlvq.fit import GMLVQFit
from subprofile.methods.rule import LinearRule
from subprofile.study.classifiers.gmlvq import PrototypeRule
from subprofile.study.evaluate import Trained
from subprofile.study.features.base import Mixture
from subprofile.study.features.maker import SOURCES

# Training drives Λ to a few directions. Those beyond this share of its trace are not mapped.
RELEVANCE_KEPT = 0.999
CHANGES = "changes of "


@dataclass(frozen=True, eq=False)
class MapRecipe:
    """How to make a classifier's maps, without their voxels.

    `maps` names them as (kind, class code): first the weights, then the changes.

    The mixture's first columns are the `weights`: with `offsets` added, they give a class's score
    against the first. The squares of any further columns add up to the relevance. Under names that
    start with `CHANGES` are weights on scans that give each `prototype`, from the controls or else
    from the first class, and the `direction`.
    """

    maps: list[tuple[str, int]]
    offsets: list[float]
    mixture: Mixture


def recipe(models: list[Trained], controls: np.ndarray | None = None) -> MapRecipe:
    """The average of these models, which are one result's folds. `controls` is a mask of scans."""
    weights, changes, factors, offsets = [], [], [], []
    for model in models:
        rule, features = model.rule, model.features
        assert isinstance(rule, LinearRule)
        weights.append(features.mixture((rule.weights[1:] - rule.weights[0]).T))
        maps = [("weights", code) for code in range(1, len(rule.weights))]
        plain = rule.offsets - rule.weights @ features.origin
        offsets.append(plain[1:] - plain[0])
        if isinstance(rule, PrototypeRule):
            vectors = _changes(model, rule.model, controls)
            changes.append(_on_scans(model, np.column_stack(list(vectors.values()))))
            maps += list(vectors)
            axes = rule.model.axes()
            count = np.searchsorted(np.cumsum((axes**2).sum(axis=0)), RELEVANCE_KEPT) + 1
            scaled = axes[:, :count] / rule.model.scale[:, None] / np.sqrt(len(models))
            factors.append(features.mixture(scaled))
    mixture = _mean(weights)
    if factors:
        stacked = np.block([[factor[name] for factor in factors] for name in mixture])
        for name, part in zip(mixture, np.split(narrowed(stacked), len(mixture)), strict=True):
            mixture[name] = np.hstack([mixture[name], part])
        mixture |= {CHANGES + name: part for name, part in _mean(changes).items()}
    return MapRecipe(maps, np.mean(offsets, axis=0).tolist(), mixture)


def _mean(mixtures: list[Mixture]) -> Mixture:
    return {name: np.mean([each[name] for each in mixtures], axis=0) for name in mixtures[0]}


def narrowed(factor: np.ndarray) -> np.ndarray:
    """The same factor · factorᵀ, and so the same relevance, with no more columns than used rows."""
    used = factor.any(axis=1)
    narrow = np.zeros((len(factor), min(used.sum(), factor.shape[1])))
    narrow[used] = np.transpose(np.linalg.qr(factor[used].T, mode="r"))
    return narrow


def _changes(
    model: Trained, fit: GMLVQFit, controls: np.ndarray | None
) -> dict[tuple[str, int], np.ndarray]:
    prototypes = dict(enumerate(fit.mean + fit.scale * fit.prototypes))
    if controls is None:
        baseline = prototypes.pop(0)
    else:
        seen = controls & ~model.split.hidden
        baseline = model.x[seen if seen.any() else controls].mean(axis=0)
    leading = fit.axes()[:, 0]
    changes = {("prototype", code): prototype - baseline for code, prototype in prototypes.items()}
    return changes | {("direction", 0): fit.scale * leading / np.linalg.norm(leading)}


def _on_scans(model: Trained, changes: np.ndarray) -> Mixture:
    """Changes of features (features x vectors), as weights on scans."""
    mixture = model.features.mixture(changes)
    if not mixture.keys() & SOURCES.keys():
        return mixture  # SSM/PCA only rotates, so changes go back as weights do
    # Other sources also rescale. Their changes are those that go with them in the training set.
    rows = model.split.train
    weights = np.zeros((len(model.x), changes.shape[1]))
    weights[rows] = np.linalg.pinv(model.x[rows] - model.x[rows].mean(axis=0)).T @ changes
    return dict.fromkeys(mixture, weights)
