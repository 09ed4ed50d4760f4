"""Logistic regression for a few features, and the disease pattern that is built with it."""

import numpy as np

from subprofile.methods.compiling import compiled
from subprofile.methods.moments import equal_shares, standardization
from subprofile.methods.rule import LinearRule

# Small groups are often perfectly separable. This ridge on z-scored slopes, a prior SD of 2.5,
# keeps them finite there and changes little elsewhere.
RIDGE = 1 / 2.5**2


@compiled
def _solve(system: np.ndarray, values: np.ndarray) -> None:
    """In place, for a positive definite system. NumPy's would take Numba seconds to compile."""
    size = len(values)
    for i in range(size):
        for j in range(size):
            factor = system[j, i] / system[i, i] if j != i else 0.0
            for k in range(i, size):
                system[j, k] -= factor * system[i, k]
            values[j] -= factor * values[i]
    for i in range(size):
        values[i] /= system[i, i]


@compiled
def _newton(design: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Coefficients and deviance. `design` is terms x samples, with the intercept first."""
    terms, samples = design.shape
    beta, step, system = np.zeros(terms), np.zeros(terms), np.empty((terms, terms))
    residual, curvature = np.empty(samples), np.empty(samples)
    best = deviance = np.inf
    for _ in range(100):
        deviance = 0.0
        for p in range(samples):
            logit = 0.0
            for i in range(terms):
                logit += beta[i] * design[i, p]
            small = np.exp(-abs(logit))
            chance = (1.0 if logit > 0 else small) / (1 + small)
            deviance += 2 * weights[p] * (max(logit, 0.0) - y[p] * logit + np.log1p(small))
            residual[p] = weights[p] * (y[p] - chance)
            curvature[p] = weights[p] * chance * (1 - chance)
        loss = deviance
        for i in range(1, terms):
            loss += RIDGE * beta[i] ** 2
        if abs(best - loss) < 1e-10:
            break
        if loss > best:  # the step overshot: take half of it back
            for i in range(terms):
                step[i] /= 2
                beta[i] -= step[i]
            continue
        best = loss
        for i in range(terms):
            for j in range(i + 1):
                total = 0.0
                for p in range(samples):
                    total += design[i, p] * design[j, p] * curvature[p]
                system[i, j] = system[j, i] = total
            system[i, i] += RIDGE if i else 1e-12
            total = -RIDGE * beta[i] if i else 0.0
            for p in range(samples):
                total += design[i, p] * residual[p]
            step[i] = total
        _solve(system, step)
        for i in range(terms):
            beta[i] += step[i]
    return beta, deviance


def _design(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    mean, scale = standardization(x)
    return np.ascontiguousarray(np.vstack([np.ones(len(x)), ((x - mean) / scale).T])), mean, scale


def fit_logistic(x: np.ndarray, codes: np.ndarray) -> LinearRule:
    """With classes weighed equally; with more than two, each class against the rest."""
    design, mean, scale = _design(x)
    classes = np.arange(codes.max() + 1)
    weights = len(codes) * equal_shares(codes)
    betas = np.zeros((len(classes), len(design)))
    for code in classes[1:] if len(classes) == 2 else classes:
        betas[code] = _newton(design, (codes == code).astype(np.float64), weights)[0]
    slopes = betas[:, 1:] / scale
    return LinearRule(slopes, betas[:, 0] - slopes @ mean, classes)


def disease_pattern(scores: np.ndarray, patient: np.ndarray) -> np.ndarray:
    """Unit-length weights on components, chosen stepwise by AIC; higher means more like patients.

    The best single component is always kept, so there is a pattern even without a signal.
    """
    design, _, scale = _design(scores)
    y, ones = patient.astype(np.float64), np.ones(len(scores))
    chosen: frozenset[int] = frozenset()
    best, weights = np.inf, np.zeros(scores.shape[1])
    while True:
        start = chosen
        for component in range(scores.shape[1]):
            if not (terms := sorted(start ^ {component})):
                continue
            beta, deviance = _newton(design[[0, *(term + 1 for term in terms)]], y, ones)
            if (aic := deviance + 2 * len(beta)) < best:
                best, chosen, weights = aic, frozenset(terms), np.zeros(scores.shape[1])
                weights[terms] = beta[1:] / scale[terms]
        if chosen == start:
            return weights / (np.linalg.norm(weights) or 1.0)
