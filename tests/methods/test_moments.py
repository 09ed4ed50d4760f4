import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

from subprofile.methods.moments import moments, spread, standardization
from subprofile.methods.remembering import remembered


@pytest.mark.parametrize("seed", range(5))
def test_moments_are_numpys_and_a_constant_feature_scores_zero(seed):
    rng = np.random.default_rng(seed)
    x = np.asfortranarray(rng.normal(1e6, 3, rng.integers(2, 40, 2)))
    x[:, 0] = 0.1
    assert_allclose(moments(x), [x.mean(axis=0), x.var(axis=0, ddof=1)], atol=1e-9)
    mean, scale = standardization(x)
    assert not ((x - mean) / scale)[:, 0].any()


def test_spread_weighs_classes_equally_and_ignores_a_rows_level():
    support, codes = np.array([[0.0, 2], [5, 7], [1, 3], [4, 2]]), np.array([0, 0, 0, 1])
    assert spread(support, codes) == pytest.approx(1)
    assert support[1, 0] == 5


class Adder:
    def __init__(self):
        self.calls, self.total = 0, remembered(self._total, 2)

    def _total(self, x):
        self.calls += 1
        return x.sum(axis=0).tolist()


def test_remembered_tells_arrays_apart_by_content_and_forgets_the_oldest():
    adder, a = Adder(), np.arange(4)
    found = [adder.total(x) for x in (a, a.copy(), a.reshape(2, 2), a, a + 1)]
    assert (found, adder.calls) == ([6, 6, [2, 4], 6, 10], 3)
    adder.total(a), adder.total(a.reshape(2, 2))
    assert adder.calls == 4


def test_what_is_remembered_goes_with_its_object():
    reference = weakref.ref(Adder())  # outside the assert, which would hold the object
    assert reference() is None
