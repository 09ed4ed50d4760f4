"""How far a new center moves a classifier's supports, from whatever scans that center has.

A center is taken to add one constant to everyone's supports. A scan with a known class measures
that constant directly. A scan without one comes from a mixture of the training classes in unknown
shares, and the shift is then the posterior mean over those shares. This is our own method.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

UNLABELED = -1
_DRAWS = 1200
_STEPS = 4  # of severity
# Heavy tails keep an odd scan, or a center that is far off, from deciding the result.
_SCAN_FREEDOM, _SHIFT_FREEDOM = 8, 3
# The usual shift, in gaps between classes.
_USUAL_SHIFT = 0.4
# A clinic also sees early disease, halfway from the controls. Beta prior on its share of patients.
_MILD_PRIOR = 0.5, 4.0
# A stated mix counts as this many people, which makes it right to about 0.1.
_MIX_WEIGHT = 24
# The training classes are themselves uncertain, so a longer stream cannot tell more than this.
_MOST_EVIDENCE = 80


@dataclass(frozen=True, eq=False)
class ClassSupports:
    """Where each class's held-out supports lay at the training centers.

    Controls whom the classifier does not know may follow its classes, as one more.
    """

    means: np.ndarray  # (classes, supports)
    covariances: np.ndarray  # (classes, supports, supports)
    control: int | None  # the controls' code

    @classmethod
    def of(cls, supports: np.ndarray, codes: np.ndarray, control: int | None) -> Self:
        groups = [supports[codes == code] for code in range(supports.shape[1])]
        means = np.array([group.mean(axis=0) for group in groups])
        return cls(means, np.array([np.cov(group.T) for group in groups]), control)


@dataclass(frozen=True, eq=False)
class Shift:
    """Subtract `offset` from the center's supports."""

    offset: np.ndarray  # (classes,)
    covariance: np.ndarray  # (classes, classes): the uncertainty of `offset`
    memberships: np.ndarray  # (scans, classes): how much of each class a scan is taken to be
    weights: np.ndarray  # (scans,), with a sum of 1: narrow classes tell more

    def of_other(self, values: np.ndarray, class_means: np.ndarray) -> np.ndarray:
        """The shift of other measures (scans x measures), given their means in each class."""
        return self.weights @ (values - self.memberships @ class_means)


def estimate_shift(
    supports: np.ndarray, codes: np.ndarray, home: ClassSupports, mix: np.ndarray | None = None
) -> Shift:
    """Estimate one center's shift from controls, diagnosed patients, unlabeled scans or all three.

    Parameters
    ----------
    supports : array of shape (scans, classes)
        One row for each person. Only differences within a row matter.
    codes : array of shape (scans,)
        Class codes, or `UNLABELED`.
    home : ClassSupports
        From people whom the classifier had not seen.
    mix : array of shape (classes,), optional
        The shares of the classes to expect among the unlabeled scans.

    Returns
    -------
    Shift
        With controls alone, its offset is their mean minus that of the training controls.
    """
    classes = supports.shape[1]
    axes = np.linalg.svd(np.eye(classes) - 1 / classes)[0][:, :-1]
    x, means = supports @ axes, home.means @ axes
    covariances = axes.T @ home.covariances @ axes
    # A small class can look flat along some axis by chance.
    covariances = 0.9 * covariances + 0.1 * covariances.mean(axis=0) + 1e-12 * np.eye(classes - 1)
    if (codes == UNLABELED).any():
        parts = _parts(means, covariances, home.control)
        offset, error, chances = _posterior(x, codes, parts, _draw_shares(parts, home.control, mix))
        memberships = chances @ parts.blends
        spreads = chances @ np.trace(covariances, axis1=1, axis2=2)[parts.codes]
        return Shift(axes @ offset, axes @ error @ axes.T, memberships, _unit_sum(1 / spreads))
    weights = _unit_sum(1 / np.trace(covariances, axis1=1, axis2=2)[codes])
    offset = weights @ (x - means[codes])
    error = np.tensordot(weights**2, covariances[codes], axes=1)
    return Shift(axes @ offset, axes @ error @ axes.T, np.eye(len(means))[codes], weights)


@dataclass(frozen=True, eq=False)
class _Parts:
    """The mixture's components. Each is the controls, or a class at one severity."""

    codes: np.ndarray  # (parts,)
    shares: np.ndarray  # (parts,): within their class; 0 for early disease, which it lacked
    blends: np.ndarray  # (parts, classes): their means, from the classes'
    means: np.ndarray
    covariances: np.ndarray
    within: np.ndarray  # a class's usual covariance
    between: np.ndarray  # that of the classes' means


def _parts(means: np.ndarray, covariances: np.ndarray, control: int | None) -> _Parts:
    """Patients' scores have a long tail, which a bell curve would put on both sides of them.

    So what a disease varies more than the controls do is read as a gamma-distributed severity.
    """
    rows, units = [], np.eye(len(means))
    for code, own in enumerate(covariances):
        if control is None or code == control:
            rows.append((code, 1.0, units[code], own))
            continue
        gap = means[code] - means[control]
        toward = np.linalg.solve(own, gap)
        toward /= max(toward @ gap, 1e-12)
        variance = np.clip(toward @ (own - covariances[control]) @ toward, 1e-12, 1)
        severities = np.sort(np.random.default_rng(0).gamma(1 / variance, variance, 2000))
        steps = [(1 / _STEPS, step.mean(), step.var()) for step in np.split(severities, _STEPS)]
        for share, severity, left in [*steps, (0.0, 0.5, steps[0][2])]:
            blend = severity * units[code] + (1 - severity) * units[control]
            rows.append((code, share, blend, own - (variance - left) * np.outer(gap, gap)))
    codes, shares, blends, spreads = map(np.array, zip(*rows, strict=True))
    between = np.atleast_2d(np.cov(means.T))
    return _Parts(codes, shares, blends, blends @ means, spreads, covariances.mean(axis=0), between)


def _draw_shares(parts: _Parts, control: int | None, mix: np.ndarray | None) -> np.ndarray:
    """Draws from the prior of each part's share among the unlabeled scans."""
    rng, classes = np.random.default_rng(0), parts.blends.shape[1]
    if mix is not None:
        shares = rng.dirichlet(_MIX_WEIGHT * _unit_sum(mix) + 0.1, _DRAWS)
    else:
        prior = np.full(classes, 2.0 if control is None else 2 / (classes - 1))
        if control is not None:
            prior[control] = 2.0
        # One stream in three is nearly all of one class.
        lopsided = _DRAWS // 3
        draws = rng.dirichlet(prior, _DRAWS - lopsided), rng.dirichlet(prior / 10, lopsided)
        shares = np.vstack(draws)
    early = parts.shares == 0
    mild = rng.beta(*_MILD_PRIOR, (_DRAWS, 1)) * np.isin(parts.codes, parts.codes[early])
    return shares[:, parts.codes] * np.where(early, mild, parts.shares * (1 - mild))


def _posterior(
    x: np.ndarray, codes: np.ndarray, parts: _Parts, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The shift's mean and covariance, and each scan's part, by importance sampling."""
    rng, unlabeled = np.random.default_rng(1), codes == UNLABELED
    own = (codes[:, None] == parts.codes) * parts.shares
    evidence = min(len(x), _MOST_EVIDENCE)

    # Given the shares, the shift is near the one that matches the means. So it is drawn there.
    expected = (own.sum(axis=0) + unlabeled.sum() * shares) @ parts.means / len(x)
    scatter = (parts.within + parts.between) / evidence
    errors = rng.standard_normal((_DRAWS, x.shape[1])) @ np.linalg.cholesky(scatter).T
    errors /= np.sqrt(rng.chisquare(_SHIFT_FREEDOM, (_DRAWS, 1)) / _SHIFT_FREEDOM)
    shifts = x.mean(axis=0) - expected + errors

    components = list(zip(parts.means, parts.covariances, strict=True))
    total = np.zeros((_DRAWS, len(x)))
    for part, (mean, spread) in enumerate(components):
        share = np.where(unlabeled, shares[:, [part]], own[:, part])
        total += share * _density(x - mean, shifts, spread)
    usual = 2 * _USUAL_SHIFT**2 * parts.between + parts.within / 10
    origin = np.zeros((1, x.shape[1]))
    logs = np.log(total).sum(axis=1) * evidence / len(x)
    logs += np.log(_density(origin, shifts, usual, _SHIFT_FREEDOM)[:, 0])
    logs -= np.log(_density(origin, errors, scatter, _SHIFT_FREEDOM)[:, 0])
    weights = _unit_sum(np.exp(logs - logs.max()))

    offset = weights @ shifts
    away = shifts - offset
    # A few draws can hold all the weight, and their scatter then says too little.
    error = (weights * away.T) @ away + scatter * (weights**2).sum()
    fits = np.transpose([_density(x - mean, offset[None], cov)[0] for mean, cov in components])
    return offset, error, _unit_sum(fits * np.where(unlabeled[:, None], weights @ shares, own))


def _density(
    x: np.ndarray, shifts: np.ndarray, spread: np.ndarray, freedom: int = _SCAN_FREEDOM
) -> np.ndarray:
    """Student's density (shifts x scans) of each scan about each shift, up to a constant."""
    root = np.linalg.cholesky(spread * (freedom - 1) / freedom)
    inverse = np.linalg.inv(root).T / np.sqrt(freedom)
    base = np.ones((len(shifts), len(x)))
    for scan, shift in zip((x @ inverse).T, (shifts @ inverse).T, strict=True):
        gaps = scan - shift[:, None]
        base += np.square(gaps, out=gaps)
    # NumPy takes several times as long for a power as for these products.
    np.reciprocal(base, out=base)
    whole, half = divmod(freedom + len(root), 2)
    density = np.sqrt(base) if half else np.ones_like(base)
    for _ in range(whole):
        density *= base
    density *= 1 / np.diag(root).prod()
    return density


def _unit_sum(values: np.ndarray) -> np.ndarray:
    return values / values.sum(axis=-1, keepdims=True)
