"""Stratified folds."""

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
