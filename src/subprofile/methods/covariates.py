"""Removing age, and sex, from scores.

They are removed from a classifier's scores and never from its features. Each feature's slope has an
error, and subtracting that writes age into the features, where a classifier finds it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Covariate(NamedTuple):
    usual_slope: float  # the prior SD of its slope, in residual SDs of the score
    reach: float  # how far beyond the fitted people's values the line is followed
    least_t: float = 0.0  # a slope with a smaller t statistic is taken to be zero


AGE = Covariate(usual_slope=0.075, reach=5.0)
SEX = Covariate(usual_slope=0.5, reach=1.0)


@dataclass(frozen=True, eq=False)
class Adjustment:
    """A straight line in each covariate, level beyond `low` and `high`."""

    center: np.ndarray  # (covariates,): where nothing is removed
    low: np.ndarray
    high: np.ndarray
    slopes: np.ndarray  # (covariates, scores)

    def effect(self, values: np.ndarray) -> np.ndarray:
        """What to subtract, (scans, scores). An unknown value, NaN, changes nothing."""
        offsets = np.minimum(np.maximum(values, self.low), self.high) - self.center
        offsets[np.isnan(offsets)] = 0
        return offsets @ self.slopes


class WithinGroups:
    """A regression on covariates `values` (people, covariates), between people of one group.

    Slopes are shrunk, so that a few people, or people of nearly one age, give nearly none.
    """

    def __init__(self, values: np.ndarray, groups: np.ndarray, kinds: list[Covariate]) -> None:
        members = (np.unique(groups)[:, None] == groups).astype(np.float64)
        known = np.isfinite(values)
        values = np.where(known, values, 0)
        self._x = known * (values - members.T @ (members @ values / (members @ known).clip(1)))
        self._means = members / np.sqrt(members.sum(axis=1, keepdims=True))
        ridge = np.diag([kind.usual_slope**-2 for kind in kinds])
        inverse = np.linalg.inv(self._x.T @ self._x + ridge)
        self._solver = inverse @ self._x.T
        freedom = max(len(values) - len(members) - len(kinds), 1)
        least = np.array([kind.least_t for kind in kinds])
        self._least = least**2 * inverse.diagonal() / freedom if least.any() else None

    def slopes(self, y: np.ndarray) -> np.ndarray:
        """(covariates, columns of `y`)."""
        y = y - self._means.T @ (self._means @ y)
        slopes = self._solver @ y
        if self._least is None:
            return slopes
        residuals = y - self._x @ slopes
        clear = (slopes**2).sum(axis=1) >= self._least * np.vdot(residuals, residuals)
        return slopes * clear[:, None]


class Adjuster:
    """Fits adjustments to any held-out scores of the people with these covariates.

    Slopes are those among the `anchors`, within `groups`. The line passes through zero midway
    between the classes in `codes`, so that a threshold between them stays where it should be.
    """

    def __init__(
        self,
        values: np.ndarray,
        kinds: list[Covariate],
        anchors: np.ndarray,
        groups: np.ndarray,
        codes: np.ndarray,
    ) -> None:
        known = np.isfinite(values)
        reach = np.array([kind.reach for kind in kinds])
        fitted = known & anchors[:, None]
        low = np.min(values, axis=0, where=fitted, initial=np.inf) - reach
        high = np.max(values, axis=0, where=fitted, initial=-np.inf) + reach
        self._low, self._high = np.where(fitted.any(axis=0), [low, high], 0.0)
        weights = known / np.bincount(codes)[codes, None]
        totals = (weights * np.where(known, values.clip(self._low, self._high), 0)).sum(axis=0)
        self._center = totals / weights.sum(axis=0).clip(1e-12)
        self._anchors = anchors
        self._regression = WithinGroups(values[anchors], groups[anchors], kinds)

    def fit(self, scores: np.ndarray) -> Adjustment:
        slopes = self._regression.slopes(scores[self._anchors])
        return Adjustment(self._center, self._low, self._high, slopes)
