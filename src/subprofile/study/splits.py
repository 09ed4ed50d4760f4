"""Who is trained on and who is tested. Every split is by person."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from subprofile.methods.folds import deal, fold_blocks
from subprofile.study.data import People
from subprofile.study.settings import Experiment, TrainingSettings


@dataclass(frozen=True, eq=False)
class Split:
    train: np.ndarray  # rows
    test: np.ndarray  # rows
    hidden: np.ndarray  # for each scan, whether reference groups must do without it
    repeat: int = 0
    fold: int = 0
    # Inner folds that other splits of the repeat have too. Each hides this one's test set and more.
    shared: tuple["Split", ...] = ()

    def inner(self, people: People, labels: np.ndarray, folds: int, seed: int) -> list["Split"]:
        """Cross-validation within the training set, which hides all that this split hides."""
        return list(cross_validation(people, labels, self.train, folds, 1, seed, self.hidden))


def whole(rows: np.ndarray, people: People) -> Split:
    """Train on all of `rows`, and test nobody."""
    return Split(rows, rows[:0], np.zeros(len(people), dtype=bool))


def cross_validation(
    people: People,
    labels: np.ndarray,
    rows: np.ndarray,
    folds: int,
    repeats: int,
    seed: int,
    hidden: np.ndarray | None = None,
    *,
    sharing: bool = False,
) -> Iterator[Split]:
    """Folds of `rows`, stratified by class and then center; fewer if a class is too small."""
    _, first, member = np.unique(people.person[rows], return_index=True, return_inverse=True)
    classes, centers = labels[rows[first]], people.center[rows[first]]
    folds = min(folds, np.unique(classes, return_counts=True)[1].min())
    # Centers are ordered by first appearance, so that their spelling cannot change a result.
    _, start, site = np.unique(centers, return_index=True, return_inverse=True)
    strata, rng = classes * len(first) + start[site], np.random.default_rng(seed)
    outside = np.zeros(len(people), dtype=bool) if hidden is None else hidden

    def without(tested: np.ndarray) -> Split:
        unseen = outside.copy()
        unseen[rows[tested]] = True
        return Split(rows[~tested], rows[tested], unseen)

    blocks = fold_blocks(folds) if sharing else []
    for repeat in range(repeats):
        assignment = deal(strata, folds, rng)[member]
        inner = [(block, without(np.isin(assignment, block))) for block in blocks]
        for fold in range(folds):
            shared = tuple(split for block, split in inner if fold in block)
            yield replace(without(assignment == fold), repeat=repeat, fold=fold, shared=shared)


def splits(
    people: People,
    experiment: Experiment,
    labels: np.ndarray,
    settings: TrainingSettings,
    *,
    cross_fit: bool = False,
) -> Iterator[Split]:
    """An experiment's splits. `cross_fit` tests a transfer's center in parts.

    The controls of the other parts can then calibrate a harmonizer. The parts count as one fold.
    """
    included = labels >= 0
    if experiment.family != "transfer":
        folds, repeats = settings.validation.folds, settings.validation.repeats
        rows = np.flatnonzero(included)
        yield from cross_validation(
            people, labels, rows, folds, repeats, settings.seed, sharing=True
        )
        return
    away = np.isin(people.center, experiment.test)
    train, test = np.flatnonzero(included & ~away), np.flatnonzero(included & away)
    if cross_fit and people.control in experiment.classes:
        folds = settings.harmonization.folds
        for part in cross_validation(people, labels, test, folds, 1, settings.seed):
            yield Split(train, part.test, away)
    else:
        yield Split(train, test, away)
