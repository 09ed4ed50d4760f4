"""Stratified folds."""

from itertools import combinations

import numpy as np


def deal(strata: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """A fold for each item, dealt like cards from a deck that is sorted by stratum.

    Any run of neighboring strata with at least `folds` items reaches every fold.
    """
    shuffled = rng.permutation(len(strata))
    order = shuffled[np.argsort(strata[shuffled], kind="stable")]
    assignment = np.empty(len(strata), dtype=np.int64)
    assignment[order] = rng.permutation(folds)[np.arange(len(strata)) % folds]
    return assignment


def fold_blocks(folds: int) -> list[list[int]]:
    """A few sets of folds, so that any two folds are together in one of them.

    A model that is trained without a block is an inner fold for each of the block's folds. The
    blocks are the seven lines of Fano's plane, so seven fits do the work of three for each fold.
    They leave about 4/7 of the people to train on. Under four folds, too few would be left.
    """
    if folds < 4:
        return []
    if folds < 6:
        return [list(pair) for pair in combinations(range(folds), 2)]
    return [[fold for fold in range(folds) if (fold - line) % 7 in (0, 1, 3)] for line in range(7)]
