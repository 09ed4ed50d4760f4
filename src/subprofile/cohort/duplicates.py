"""Finding one image that was saved twice, and one person who was scanned twice.

High correlation is no evidence of either, since scans of different people can correlate at 0.9999.
Two scans are copies only if, after rescaling, no voxel differs by more than rounding can explain.
They are of one person if they share the detail that sets a brain apart from all others.
"""

from collections.abc import Callable

import numpy as np

from subprofile.methods.ssm import decompose

_FLOAT_ERROR = 2e-6
_BLOCK = 128
_FEWEST_PEOPLE = 8
# Disease, age and scanners account for the leading components, which strangers share.
_SHARED_COMPONENTS = 20
# The nearest few may be the same person again, so a stranger is the one after those.
_STRANGER_RANK = 3


def rounding_step(values: np.ndarray, level: float) -> float:
    """The spacing of the values that a scan can take, in levels; near 0 if they are not rounded.

    Read from the values and not from the header, as rounded data are often saved again as floats.
    """
    sample = values.ravel()[:: values.size // 20_000 | 1]
    gaps = np.diff(np.sort(sample.compress((sample > level / 2) & (sample < np.inf))))
    gaps = gaps.compress(gaps > 0)
    step = float(gaps.min()) / level if gaps.size else 0.0
    # A few widely spaced values are the regions of a phantom, not rounding.
    return step if step < 1 / 30 else 0.0


def find_copies(
    signatures: np.ndarray, steps: np.ndarray, read: Callable[[int], np.ndarray]
) -> dict[int, int]:
    """For each scan that repeats an earlier one, the index of that one.

    `read(i)` gives a scan divided by its level, NaN where invalid. `signatures` (scans x a few
    voxels) is a sample of the same, which rules out nearly all pairs without reading them.
    """
    known = np.isfinite(signatures).astype(float)
    values = np.nan_to_num(signatures.astype(float))
    squares = values**2
    copies: dict[int, int] = {}
    for start in range(0, len(values), _BLOCK):
        new, old = slice(start, start + _BLOCK), slice(0, start + _BLOCK)
        shared = known[new] @ known[old].T
        with np.errstate(divide="ignore", invalid="ignore"):
            explained = (values[new] @ values[old].T) ** 2 / (known[new] @ squares[old].T)
            misfit = (squares[new] @ known[old].T - explained) / shared
        misfit /= (0.6 * (steps[new, None] + steps[old]) + 5 * _FLOAT_ERROR) ** 2
        for scan, row in enumerate(misfit, start):
            close = np.flatnonzero((row[:scan] <= 1) & (shared[scan - start, :scan] >= 8))
            for other in close[np.argsort(row[close], kind="stable")[:3]].tolist():
                if _same_image(read(scan), read(other), steps[scan] + steps[other]):
                    copies[scan] = copies.get(other, other)
                    break
    return copies


def _same_image(first: np.ndarray, second: np.ndarray, step: float) -> bool:
    both = np.isfinite(first) & np.isfinite(second)
    a, b = first[both].astype(float), second[both].astype(float)
    allowed = 0.6 * step + _FLOAT_ERROR * a.max()
    a -= a.mean()
    b -= b.mean()
    power = (b * b).sum()
    return bool(np.abs(a - b * ((a * b).sum() / power if power else 1)).max() <= allowed)


def find_same_people(profiles: np.ndarray, person: np.ndarray) -> list[tuple[int, int]]:
    """Pairs of scans, listed under two people, that are far more alike than any two people's.

    `profiles` (scans x a sample of the brain) are centered log uptake. A pair must pass two tests,
    as each alone has innocent causes. Two quiet brains are close, but share no detail. Two odd
    scans share detail, but are not close.
    """
    if len(np.unique(person)) < _FEWEST_PEOPLE:
        return []
    residuals = profiles - profiles.mean(axis=0, dtype=np.float64)
    gram = residuals @ residuals.T
    strangers = person[:, None] != person
    distances = np.where(strangers, _distances(gram), np.inf)
    usual = np.median(np.partition(distances, _STRANGER_RANK, axis=1)[:, _STRANGER_RANK])
    close = np.triu(distances < 0.8 * usual)
    if not close.any():
        return []
    likeness = _detail_correlations(gram, min(_SHARED_COMPONENTS, min(residuals.shape) // 4) + 1)
    chance = 1.4826 * np.median(np.abs(likeness[strangers]))
    alike = likeness > max(0.5, np.tanh(7 * chance))
    return [(first, second) for first, second in np.argwhere(close & alike).tolist()]


def _distances(gram: np.ndarray) -> np.ndarray:
    squares = np.diag(gram)
    return np.sqrt(np.maximum(squares[:, None] + squares - 2 * gram, 0))


def _detail_correlations(gram: np.ndarray, count: int) -> np.ndarray:
    """Between scans, once no component is much stronger than the one at place `count`.

    Components are capped and not removed, since a repeated person may be one of them.
    """
    basis = decompose(gram, count)
    scores = basis.scores(gram)
    powers = np.square(scores).sum(axis=0)
    cap = 2 * powers[-1] if len(powers) == count else 0
    detail = gram - (scores * np.maximum(1 - cap / powers, 0)) @ scores.T
    lengths = np.sqrt(np.diag(detail).clip(1e-30))
    return detail / lengths / lengths[:, None]
