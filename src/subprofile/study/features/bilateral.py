"""Principal components of mirrored cubes, weighted by how well each tells the classes apart."""

from collections.abc import Callable
from functools import partial

import numpy as np

from subprofile.images.grid import Volume
from subprofile.methods.bilateral import Cubes, feature_scales, principal_scores
from subprofile.methods.remembering import remembered
from subprofile.study.data import BILATERAL, StudyData
from subprofile.study.features.base import Features, Reduction
from subprofile.study.settings import TrainingSettings
from subprofile.study.splits import Split

# For a classifier that wants few components: this many for each class.
FEW_COMPONENTS = 4


class BilateralSource:
    few_features = True

    @staticmethod
    def reduction(mean: Volume, index: np.ndarray) -> Reduction | str:
        if cubes := Cubes.of(mean.grid.shape, mean.grid.affine, index):
            # Single precision halves the cost of a fold, and scans hold no more than that.
            return Reduction(lambda logs: cubes.features(logs).astype(np.float32), [])
        return "the mask does not lie on both sides of x = 0, as it does in MNI space"

    def __init__(self, data: StudyData, settings: TrainingSettings) -> None:
        self.x, self.most = data.matrices[BILATERAL], settings.components.max
        self.fewest = settings.validation.min_group
        self.sites = np.unique(data.people.center, return_inverse=True)[1]
        self.is_control = data.people.is_control
        self._fitted = remembered(self._fit, 16)

    def features(
        self, split: Split, labels: np.ndarray, components: int | None, few: bool
    ) -> Features:
        codes = labels[split.train]
        scores, origin, loadings = self._fitted(split.train, codes, split.hidden)
        wanted = components or (FEW_COMPONENTS * (codes.max() + 1) if few else self.most)
        count = min(wanted, len(origin))
        return Features(
            scores[:, :count],
            [f"{BILATERAL} {i + 1}" for i in range(count)],
            origin[:count],
            lambda vectors: {BILATERAL: loadings(vectors)},
            most_components=len(origin),
        )

    def _at_centers_of(self, scans: np.ndarray) -> np.ndarray:
        return np.bincount(self.sites[scans], minlength=len(self.sites))[self.sites] > 0

    def _fit(
        self, rows: np.ndarray, codes: np.ndarray, hidden: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """The scores, their origin, and the way from weights on them to weights on the features."""
        home, away = self._at_centers_of(rows), self._at_centers_of(hidden)
        controls = home & self.is_control & ~hidden
        others = hidden | (self.is_control & (home | away))
        others[rows] = False
        scored = np.concatenate([rows, np.flatnonzero(others)])
        # The last row becomes a scan of zeros, whose scores are minus the origin.
        x = self.x[np.append(scored, 0)]
        mean = np.full(len(rows), 1 / len(rows), x.dtype) @ x[: len(rows)]
        x[-1] = 0
        x -= mean
        anchors, groups = self.x[controls], self.sites[controls]
        if len(anchors) < self.fewest:  # the spread within classes stands in
            anchors, groups = self.x[rows], codes
        scales = feature_scales(x[: len(rows)], codes, self.sites[rows], anchors, groups)
        x *= scales
        found, mixing = principal_scores(x, len(rows), self.most)
        scores = np.full((len(hidden), mixing.shape[1]), np.nan)
        scores[scored] = found[:-1]

        return scores, -found[-1], partial(_loadings, self.x, rows, mean, scales, mixing)


def _loadings(
    x: np.ndarray,
    rows: np.ndarray,
    mean: np.ndarray,
    scales: np.ndarray,
    mixing: np.ndarray,
    vectors: np.ndarray,
) -> np.ndarray:
    """Only maps and the model ask for these, so a fold does not make them."""
    weights = (mixing[:, : len(vectors)] @ vectors).astype(x.dtype)
    return np.transpose(weights.T @ (x[rows] - mean) * scales**2).astype(np.float64)
