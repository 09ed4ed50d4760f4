import numpy as np
from numpy.testing import assert_allclose

from subprofile.methods.case_mix import even_case_mix


def test_classes_keep_their_own_difference_and_lose_that_of_their_centers():
    codes, centers = np.repeat([0, 1, 0, 1], [180, 20, 20, 180]), np.repeat([0, 1], 200)
    x = np.column_stack([codes, 5 * centers]).astype(float)
    even = even_case_mix(x, codes, centers)
    assert_allclose(even[codes == 1].mean(0) - even[codes == 0].mean(0), [1, 0], atol=0.1)
    assert even[:, 1].std() > 2  # the centers still vary, so a classifier learns to ignore them


def test_nothing_moves_when_center_is_the_class_or_there_is_one_center():
    x, codes = np.random.default_rng(0).normal(size=(30, 3)), np.arange(30) % 2
    for centers in (codes, np.zeros(30)):
        assert_allclose(even_case_mix(x, codes, centers), x, atol=1e-12)
