"""The linear SVM by a primal-dual interior-point method (Mehrotra 1992; Ferris and Munson 2002).

It takes about twenty steps, whatever the cost C and the features' scale.
"""

import numpy as np
from scipy.linalg import lapack

_MOST_STEPS = 100
_TOLERANCE = 1e-7
Plane = tuple[np.ndarray, float]


@np.errstate(all="ignore")  # when it fails, it ends in NaN
def separating_plane(x: np.ndarray, positive: np.ndarray, costs: np.ndarray) -> Plane | None:
    """The weights and offset that minimize |w|²/2 + Σ costs · hinge loss. None if it fails."""
    if x.shape[1] > len(x):  # the weights lie in the span of the samples
        span = np.linalg.qr(x.T)[0]
        found = separating_plane(x @ span, positive, costs)
        return found and (span @ found[0], found[1])
    signed = np.column_stack([x, np.ones(len(x))]) * np.where(positive, 1.0, -1.0)[:, None]
    ridge = np.append(np.ones(x.shape[1]), 0.0)  # the offset costs nothing
    plane = np.zeros(len(ridge))
    # Each sample's dual and the rest of its cost; then its room beyond the margin, and its loss.
    state = np.array([costs / 2, costs / 2, np.full(len(x), 1.0), np.full(len(x), 2.0)])
    for _ in range(_MOST_STEPS):
        if _is_optimal(signed, costs, plane, state[0]):
            return plane[:-1], float(plane[-1])
        duals, gap = state[:2], np.vdot(state[:2], state[2:])
        newton = _Newton(signed, ridge, plane, state)
        # A first direction tells how far the gap can fall, and the second aims there.
        change = newton.direction(-duals * state[2:])[1]
        ahead = state + _reach(state, change) * change
        aim = (np.vdot(ahead[:2], ahead[2:]) / gap) ** 3 * gap / duals.size
        move, change = newton.direction(aim - duals * state[2:] - change[:2] * change[2:])
        length = 0.995 * _reach(state, change)
        plane, state = plane + length * move, state + length * change
    return None


def _is_optimal(
    signed: np.ndarray, costs: np.ndarray, plane: np.ndarray, duals: np.ndarray
) -> bool:
    """Whether the objective has met the lower bound that the duals prove."""
    objective = plane[:-1] @ plane[:-1] / 2 + costs @ np.maximum(1 - signed @ plane, 0)
    pull = duals @ signed
    bound = duals.sum() - pull[:-1] @ pull[:-1] / 2 - abs(pull[-1] * plane[-1])
    return bool(abs(objective - bound) < _TOLERANCE * objective)


class _Newton:
    """The optimality conditions, linearized at one point and reduced to the plane's size."""

    def __init__(
        self, signed: np.ndarray, ridge: np.ndarray, plane: np.ndarray, state: np.ndarray
    ) -> None:
        self._signed, self._duals, self._slacks = signed, state[:2], state[2:]
        self._give = 1 / (self._slacks / self._duals).sum(axis=0)
        self._off_margin = 1 - signed @ plane + state[2] - state[3]
        self._off_plane = state[0] @ signed - ridge * plane
        weighted = signed * np.sqrt(self._give)[:, None]
        self._factors = lapack.dgetrf(weighted.T @ weighted + np.diag(ridge))[:2]

    def direction(self, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Changes of the plane and the state, for `wanted` changes in each dual times its slack."""
        rates = wanted / self._duals
        pull = self._give * (self._off_margin + rates[0] - rates[1])
        move = lapack.dgetrs(*self._factors, self._off_plane + pull @ self._signed)[0]
        dual = pull - self._give * (self._signed @ move)
        duals = np.array([dual, -dual])
        return move, np.concatenate([duals, rates - self._slacks / self._duals * duals])


def _reach(state: np.ndarray, change: np.ndarray) -> float:
    """The share of a change, up to all of it, that leaves nothing negative."""
    return 1 / max(1.0, -float((change / state).min()))
