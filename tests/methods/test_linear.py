import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from subprofile.errors import InputError
from subprofile.methods.interior_point import separating_plane
from subprofile.methods.logistic import RIDGE, disease_pattern, fit_logistic
from subprofile.methods.rule import score
from subprofile.methods.svm import fit_svm


def sample(seed=0, size=120):
    rng = np.random.default_rng(seed)
    y = (np.arange(size) % 3 == 0).astype(int)
    return (rng.normal(size=(size, 5)) + np.outer(y, [1.5, 0, 0, -1.5, 0])) * [9, 5, 3, 2, 1] + 4, y


def test_unscaled_svm_has_the_bias_that_mathworks_documents_for_iris():
    x, y = load_iris(return_X_y=True)
    rule = fit_svm(x[y > 0][:, 2:], y[y > 0] - 1, 1.0, standard=False)
    assert abs(rule.offsets[1]) == pytest.approx(14.4149, abs=0.02)


@pytest.mark.parametrize("size", [120, 600])  # each has its own solver
def test_standard_svm_is_a_balanced_svc_on_unit_total_variance(size):
    x, y = sample(size=size)
    scaled = x / np.sqrt(x.var(0, ddof=1).sum())
    expected = SVC(kernel="linear", C=3, class_weight="balanced", tol=1e-5).fit(scaled, y)
    found = score(fit_svm(x, y, 3, standard=True).support(x))
    assert_allclose(found, expected.decision_function(scaled), atol=5e-3)


def test_logistic_matches_scikit_learn():
    x, y = sample()
    z = (x - x.mean(0)) / x.std(0, ddof=1)
    expected = LogisticRegression(C=1 / RIDGE, class_weight="balanced", tol=1e-10).fit(z, y)
    assert_allclose(score(fit_logistic(x, y).support(x)), expected.decision_function(z), atol=1e-5)


def test_pattern_takes_the_planted_components_with_their_signs():
    weights = disease_pattern(*sample())
    assert weights[0] > 0 > weights[3]
    assert np.count_nonzero(weights) <= 3
    assert np.linalg.norm(weights) == pytest.approx(1)


def test_pattern_survives_perfect_separation():
    x, y = sample()
    x[:, 1] += 1000 * y
    assert_allclose(disease_pattern(x, y), [0, 1, 0, 0, 0])


def hinge_objective(weights, offset, x, y, costs):
    return weights @ weights / 2 + costs @ np.maximum(0, 1 - (2 * y - 1) * (x @ weights + offset))


@pytest.mark.parametrize("seed", range(20))
def test_the_interior_point_method_finds_the_plane_of_a_tightly_solved_svc(seed):
    rng = np.random.default_rng(seed)
    samples, features = rng.integers(6, 80), rng.integers(1, 40)
    y = (np.arange(samples) % 3 == 0).astype(int)
    x = (rng.normal(size=(samples, features)) + 0.4 * y[:, None]) * 10 ** rng.uniform(-1, 0.5)
    x[-1], costs = x[0], np.where(y, 2.0, 1.0)  # one sample twice, perhaps in both classes
    expected = SVC(kernel="linear", tol=1e-7).fit(x, y, sample_weight=costs)
    weights, offset = separating_plane(x, y == 1, costs)
    assert_allclose(weights, expected.coef_[0], atol=1e-3)
    least = hinge_objective(expected.coef_[0], expected.intercept_[0], x, y, costs)
    assert hinge_objective(weights, offset, x, y, costs) <= least * (1 + 1e-7)


def test_an_svm_on_large_features_that_overlap_scores_as_svc_does():
    x, y = sample()
    expected = SVC(kernel="linear", tol=1e-5).fit(3 * x, y)
    assert expected.n_iter_[0] > 10_000
    found = score(fit_svm(3 * x, y, 1.0, standard=False).support(3 * x))
    assert_allclose(found, expected.decision_function(3 * x), atol=0.02)


def test_an_svm_that_cannot_converge_says_so():
    x, y = sample()
    with pytest.raises(InputError, match="does not converge"):
        fit_svm(x[:, 1:3] * 1e30, y, 1.0, standard=False)
