"""What a study asks of a feature source."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from subprofile.images.grid import Volume
from subprofile.study.classifiers.base import TrainingSet
from subprofile.study.data import StudyData
from subprofile.study.settings import TrainingSettings
from subprofile.study.splits import Split

# Vectors in terms that can be averaged over folds, as (rows x vectors) by what the rows are. Under
# a pattern's name they are weights on the scans' log profiles within its mask. Under any other
# name they are the columns of that matrix of `StudyData`.
Mixture = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Features:
    """Features of the scans, and the way back from them to voxels.

    `x` has a row for each scan. It may be NaN for one that a split has no use for: one that is
    neither trained on, nor hidden, nor a control at the center of such a scan.
    """

    x: np.ndarray
    names: list[str]
    origin: np.ndarray  # what was subtracted from a scan's plain projections
    mixture: Callable[[np.ndarray], Mixture]  # from weights (features x vectors)
    most_components: int = 0  # that tuning may ask for; 0 if these are not components
    same_units: bool = True

    def training(self, rows: np.ndarray, labels: np.ndarray) -> TrainingSet:
        return TrainingSet(self.x[rows], labels[rows], self.same_units)


class FeatureSource(Protocol):
    few_features: bool  # so few, for the people, that a classifier can hardly overfit them

    def features(
        self, split: Split, labels: np.ndarray, components: int | None, few: bool
    ) -> Features:
        """Learned from no label outside `split.train`, and from no scan that the split hides.

        Without a number of `components`, the source chooses: `few` if the classifier overfits many.
        """


class Reduction(NamedTuple):
    """What a source keeps of each scan. Nothing about it is learned."""

    apply: Callable[[np.ndarray], np.ndarray]  # from a log profile in the mask to a row
    names: list[str]  # of the row's values, if they have any


class VoxelSource(Protocol):
    """The class of a source that starts from a matrix with a row for each scan."""

    def reduction(self, mean: Volume, index: np.ndarray) -> Reduction | str:
        """For the mean scan and the mask's flat positions; or why this cohort cannot have it."""

    def __call__(self, data: StudyData, settings: TrainingSettings) -> FeatureSource: ...
