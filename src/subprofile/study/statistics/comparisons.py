"""Paired tests of two results that were scored on the same people and splits."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.special import stdtr, stdtrit

from subprofile.study.statistics.metrics import HeldOut

RESAMPLES = 1000


def compare(first: HeldOut, second: HeldOut, metric: str, seed: int) -> dict[str, float]:
    """The first's `auc` or `balanced_accuracy` minus the second's, its interval and a p value.

    Cross-validation gets Nadeau and Bengio's (2003) corrected t-test, and a transfer a paired
    bootstrap over people.
    """
    if not (np.array_equal(first.rows, second.rows) and np.array_equal(first.folds, second.folds)):
        raise ValueError("Results on different splits cannot be compared.")
    if second.sites is not first.sites:  # both are judged alike
        second = replace(second, sites=first.sites)
    differences = first.by_fold(metric) - second.by_fold(metric)
    if first.cross_validated:
        test_to_train = 1 / first.folds.max()
        variance = differences.var(ddof=1) * (1 / len(differences) + test_to_train)
        freedom = len(differences) - 1
    else:
        weights = _resample(tuple(first.truth.tolist()), seed)
        variance = (_weighted(first, metric, weights) - _weighted(second, metric, weights)).var()
        freedom = np.bincount(first.truth).min() - 1
    difference, error = float(differences.mean()), float(np.sqrt(variance))
    # No spread at all, as when one is always right and one always wrong, gives no scale to judge
    # by. One person's worth of difference stands in for it.
    error = error if error > 1e-12 else 1 / len(first.truth)
    reach = float(stdtrit(freedom, 0.975)) * error
    p = 2 * float(stdtr(freedom, -abs(difference) / error))
    return {"difference": difference, "low": difference - reach, "high": difference + reach, "p": p}


@lru_cache(maxsize=1)  # all of an experiment's comparisons resample the same people
def _resample(codes: tuple[int, ...], seed: int) -> np.ndarray:
    """How often each person is drawn, within their class: (people, resamples)."""
    truth = np.array(codes)
    rng, weights = np.random.default_rng(seed), np.empty((len(truth), RESAMPLES))
    for code, size in enumerate(np.bincount(truth)):
        draws = rng.integers(size, size=(size, RESAMPLES)) * RESAMPLES + np.arange(RESAMPLES)
        weights[truth == code] = np.bincount(draws.ravel(), minlength=draws.size).reshape(size, -1)
    return weights


def _weighted(held: HeldOut, metric: str, weights: np.ndarray) -> np.ndarray:
    if metric == "balanced_accuracy":
        sizes = np.bincount(held.truth)
        return (held.predicted[0] == held.truth) / sizes[held.truth] / len(sizes) @ weights
    aucs = []
    for contrast in held.contrasts:
        positive, scores = contrast.positive, contrast.scores
        negatives = np.flatnonzero(~positive)[np.argsort(scores[~positive])]
        below = np.vstack([np.zeros(RESAMPLES), weights[negatives].cumsum(axis=0)])
        ends = [
            scores[negatives].searchsorted(scores[positive], side) for side in ("left", "right")
        ]
        right = ((below[ends[0]] + below[ends[1]]) * weights[positive]).sum(axis=0) / 2
        aucs.append(right / positive.sum() / len(negatives))
    return np.mean(aucs, axis=0)


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's correction for the number of comparisons."""
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted
