import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from subprofile.errors import InputError
from subprofile.methods import svm
from subprofile.methods.logistic import RIDGE, disease_pattern, fit_logistic
from subprofile.methods.rule import score
from subprofile.methods.svm import fit_svm


def sample(seed=0):
    rng = np.random.default_rng(seed)
    y = (np.arange(120) % 3 == 0).astype(int)
    return (rng.normal(size=(120, 5)) + np.outer(y, [1.5, 0, 0, -1.5, 0])) * [9, 5, 3, 2, 1] + 4, y


def test_unscaled_svm_has_the_bias_that_mathworks_documents_for_iris():
    x, y = load_iris(return_X_y=True)
    rule = fit_svm(x[y > 0][:, 2:], y[y > 0] - 1, 1.0, standard=False)
    assert abs(rule.offsets[1]) == pytest.approx(14.4149, abs=0.02)


@pytest.mark.parametrize("most_precomputed", [0, 3000])
def test_standard_svm_is_a_balanced_svc_on_unit_total_variance(most_precomputed, monkeypatch):
    monkeypatch.setattr(svm, "_MOST_PRECOMPUTED", most_precomputed)
    x, y = sample()
    scaled = x / np.sqrt(x.var(0, ddof=1).sum())
    expected = SVC(kernel="linear", C=3, class_weight="balanced").fit(scaled, y)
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


def test_an_svm_that_cannot_converge_says_so(monkeypatch):
    monkeypatch.setattr(svm, "MOST_ITERATIONS", 500_000)
    x, y = sample()
    with pytest.raises(InputError, match="does not converge"):
        fit_svm(x[:20, 1:3] * 1e4, y[:20], 1.0, standard=False)
