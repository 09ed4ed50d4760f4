"""Taking a rule on a feature set back to weights on a profile."""

import numpy as np

from subprofile.images.atlas import Parcels
from subprofile.methods.bilateral import Cubes
from subprofile.study.data import BILATERAL, REGIONS
from subprofile.study.features.base import Mixture
from subprofile.study.maps.voxels import Voxels


def voxel_weights(
    mixture: Mixture, voxels: Voxels, cubes: Cubes | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """(classes, voxels), and for bilateral features also (classes, pairs) on |L - R| / 2."""
    if REGIONS in mixture:
        parcels = Parcels(voxels.grid, voxels.index)
        return parcels.paint(mixture[REGIONS].T / parcels.sizes), None
    if BILATERAL not in mixture:
        return voxels.mix(mixture), None
    assert cubes is not None
    means, differences = np.split(mixture[BILATERAL].T, 2, axis=1)
    # The features are relative to the mean over all pairs, which centering the weights also does.
    means = means - means.mean(axis=1, keepdims=True)
    sizes = np.r_[cubes.sizes, 1][cubes.labels]
    return cubes.paint(means) / (2 * sizes), differences
