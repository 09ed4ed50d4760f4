import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

from subprofile.methods.bilateral import Cubes, feature_scales, principal_scores


def box(size, start):
    """A grid and a lopsided ball in it."""
    shape = (int(120 / size) + 1, int(80 / size), int(64 / size))
    affine = np.diag([size, size, size, 1.0])
    affine[:3, 3] = start, -40, -32
    mm = affine[:3, :3] @ np.indices(shape).reshape(3, -1) + affine[:3, 3:]
    return shape, affine, mm, np.linalg.norm(mm - [[6], [0], [0]], axis=0) < 44


@pytest.mark.parametrize("size", [2, 3, 4, 6, 8])
def test_a_mirrored_or_brighter_scan_has_the_same_features(size):
    shape, affine, _, mask = box(size, -60)
    cubes = Cubes.of(shape, affine, np.flatnonzero(mask))
    logs = np.random.default_rng(size).normal(size=shape)
    features = cubes.features(logs.ravel()[mask])
    assert_allclose(cubes.features(logs[::-1].ravel()[mask] + 3), features, atol=1e-12)
    assert not np.allclose(cubes.features(logs[:, ::-1].ravel()[mask]), features)


def test_features_equal_a_plain_grouping_by_cube():
    shape, affine, (x, y, z), _ = box(4, -60)
    logs = np.random.default_rng(0).normal(size=len(x))
    table = pd.DataFrame({"side": np.sign(x), "x": np.ceil(abs(x) / 8), "y": y // 8, "z": z // 8})
    means = table.assign(log=logs).groupby(list(table))["log"].mean()
    middle, half = (means[-1] + means[1]) / 2, abs(means[-1] - means[1]) / 2
    found = Cubes.of(shape, affine, np.arange(len(x))).features(logs)
    assert_allclose(found, np.r_[middle - middle.mean(), half], atol=1e-12)


def test_a_mask_on_one_side_of_the_midline_has_no_cubes():
    shape, affine, _, _ = box(4, 0)
    assert Cubes.of(shape, affine, np.arange(np.prod(shape))) is None


def test_scales_are_the_recipes_z_scores_times_effect_sizes():
    rng, codes = np.random.default_rng(0), np.repeat([0, 1], 500)
    x = rng.normal(size=(1000, 6)) * [1, 1.5, 2, 1, 1.5, 2] + np.outer(codes, [0, 1, -2, 1, 0, 3])
    controls, one_center = x[:500], np.zeros(1000)
    z = (x - controls.mean(axis=0)) / controls.std(axis=0, ddof=1)
    d = z[500:].mean(axis=0) / z.std(axis=0, ddof=1)
    scales = feature_scales(x - x.mean(axis=0), codes, one_center, controls, one_center[:500])
    assert_allclose(scales, abs(d) / controls.std(axis=0, ddof=1), rtol=0.01)


def test_a_feature_that_only_tells_centers_apart_gets_little_weight():
    rng, codes = np.random.default_rng(0), np.repeat([0, 1], 200)
    centers = np.repeat([0, 1, 0, 1], [170, 30, 30, 170])
    x = rng.normal(size=(400, 2)) + np.column_stack([1.4 * centers, codes])
    x -= x.mean(axis=0)
    by_center, by_disease = feature_scales(x, codes, centers, x[:200], centers[:200])
    assert by_center < 0.2 * by_disease


def test_scores_of_members_and_others_are_those_of_scikit_learns_pca():
    x = np.random.default_rng(0).normal(size=(50, 200)) * np.geomspace(3, 0.1, 200)
    x -= x[:35].mean(axis=0)
    scores, mixing = principal_scores(x.astype(np.float32), 35, 8)
    pca = PCA(8, svd_solver="full").fit(x[:35])
    assert_allclose(abs(scores), abs(pca.transform(x)), atol=1e-3)
    assert_allclose(x @ x[:35].T @ mixing, scores, atol=1e-3)
