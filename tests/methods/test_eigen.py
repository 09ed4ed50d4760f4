import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from scipy.stats import ortho_group

from subprofile.methods.eigen import leading_eigenpairs

SPECTRA = {
    "falling": lambda size: 1 / np.arange(1, size + 1),
    "nearly flat": lambda size: np.linspace(1, 0.9, size),
    "of low rank": lambda size: np.where(np.arange(size) < 3, 3.0 - np.arange(size), 0),
    "steep": lambda size: 0.3 ** np.arange(size),
}


def assert_eigenpairs(matrix, planted, count):
    values, vectors = leading_eigenpairs(matrix, count)
    assert_allclose(values, np.sort(planted)[::-1][:count], atol=1e-9 * planted.max())
    assert_allclose(matrix @ vectors, vectors * values, atol=1e-9 * planted.max())
    assert_allclose(vectors.T @ vectors, np.eye(len(values)), atol=1e-9)


@pytest.mark.parametrize("spectrum", SPECTRA)
@pytest.mark.parametrize(("size", "count"), [(3, 1), (8, 30), (61, 30), (200, 30), (400, 30)])
@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_planted_eigenvalues_are_found_at_every_size(spectrum, size, count, unit):
    planted, axes = unit * SPECTRA[spectrum](size), ortho_group.rvs(size, random_state=size)
    assert_eigenpairs(axes * planted @ axes.T, planted, count)


def test_repeated_eigenvalues_get_different_vectors():
    pair = [[2.0, 1.0], [1.0, 2.0]]
    assert_eigenpairs(block_diag(*[pair] * 40), np.tile([3.0, 1.0], 40), 30)
    assert_eigenpairs(np.eye(80), np.ones(80), 30)
