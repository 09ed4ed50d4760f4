"""Finding one image that was saved twice, perhaps in other units or with other rounding.

High correlation is no evidence, since scans of different people can correlate at 0.9999. Two scans
are copies only if, after rescaling, no voxel differs by more than rounding can explain.
"""

from collections.abc import Callable

import numpy as np

SIGNATURE_VOXELS = 256
_FLOAT_ERROR = 2e-6
_BLOCK = 128


def rounding_step(values: np.ndarray, level: float) -> float:
    """The spacing of the values that a scan can take, in levels; near 0 if they are not rounded.

    Read from the values and not from the header, as rounded data are often saved again as floats.
    """
    sample = values.ravel()[:: values.size // 20_000 | 1]
    gaps = np.diff(np.unique(sample[(sample > level / 2) & (sample < np.inf)]))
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
