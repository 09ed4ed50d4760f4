import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.utils.estimator_checks import parametrize_with_checks

from subprofile import SSMPCA
from subprofile.methods.ssm import decompose, log_profiles


def uptake(seed, scans=20, voxels=200):
    return np.exp(
        np.random.default_rng(seed).normal(0, 0.1, (scans, voxels)) + np.linspace(0, 1, voxels)
    )


def test_matches_the_reference_package():
    ref = np.load(Path(__file__).parents[1] / "reference" / "ssm.npz")
    model = SSMPCA()
    scores = model.fit_transform(ref["images"][:, ref["mask"].astype(bool)])
    signs = np.sign((scores * ref["scores"]).sum(0))
    patterns = model.components_.T * signs
    assert_allclose(scores * signs, ref["scores"], atol=1e-8)
    assert_allclose(100 * model.explained_variance_ratio_, ref["vaf_percent"][:15], atol=1e-8)
    assert_allclose(model.mean_profile_, ref["gmp"], atol=1e-8)
    assert_allclose((patterns - patterns.mean(0)) / patterns.std(0), ref["z_patterns"], atol=1e-8)


@pytest.mark.filterwarnings("ignore:A scan is zero")
@parametrize_with_checks([SSMPCA(), SSMPCA(0.8)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("scans", "most"), [(30, 10), (400, 10)])
def test_gram_scores_of_new_scans_equal_plain_pca(scans, most):
    profiles = log_profiles(uptake(0, scans + 5))
    gram = profiles @ profiles.T
    found = decompose(gram[5:, 5:], most).scores(gram[:5, 5:])
    expected = PCA(most, svd_solver="full").fit(profiles[5:]).transform(profiles[:5])
    assert_allclose(np.abs(found), np.abs(expected), atol=1e-7)


@pytest.mark.parametrize("seed", range(5))
def test_scores_ignore_global_level_and_the_order_of_scans(seed):
    x, rng = uptake(seed), np.random.default_rng(seed)
    other = rng.permutation(x) * rng.uniform(0.01, 300, (len(x), 1))
    assert_allclose(SSMPCA(0.8).fit(x).transform(x), SSMPCA(0.8).fit(other).transform(x), atol=1e-9)


def test_many_copies_of_few_scans_give_few_components():
    profiles = np.repeat(log_profiles(uptake(0, 4)), 60, axis=0)
    assert decompose(profiles @ profiles.T, 30).mixing.shape == (240, 3)


def test_components_stop_at_the_rank_and_at_the_wanted_variance():
    x = uptake(1, 6)
    assert SSMPCA().fit(np.vstack([x, 2 * x])).n_components_ == 5
    shares = SSMPCA(0.8).fit(uptake(1)).explained_variance_ratio_
    assert shares[:-1].sum() < 0.8 <= shares.sum()


def test_zeros_are_left_out_filled_in_or_refused():
    x = uptake(2)
    holed = x.copy()
    holed[3, 0] = 0
    with pytest.warns(UserWarning, match="left out"):
        scores = SSMPCA(3).fit_transform(holed)
    assert_allclose(scores, SSMPCA(3).fit_transform(x[:, 1:]), atol=1e-10)
    model = SSMPCA(3).fit(x)
    with pytest.warns(UserWarning, match="zero in 1 of"):
        assert_allclose(model.transform(holed), model.transform(x), atol=0.05)
    holed[3, :50] = 0
    with pytest.raises(ValueError, match="too many"):
        model.transform(holed)


def test_importing_the_estimators_loads_no_pipeline_library():
    code = "from subprofile import GMLVQ, SSMPCA; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"mlflow", "dvc", "optuna", "matplotlib"} & set(loaded)
