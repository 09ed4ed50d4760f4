"""Compiling everything that training needs, at a moment of the caller's choosing."""

import numpy as np

from subprofile.methods.gmlvq.fit import fit_gmlvq
from subprofile.methods.logistic import fit_logistic
from subprofile.methods.moments import spread


def load_kernels() -> None:
    """After installing, each worker would otherwise compile them for itself."""
    x, codes = np.eye(4), np.array([0, 0, 1, 1])
    spread(fit_gmlvq(x, codes, steps=1).rule().support(x), codes)
    fit_logistic(x, codes)
