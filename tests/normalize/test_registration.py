from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks.normalization import METHODS, measure_overlap
from subprofile.cohort.quality.measures import QualityReference, brain_level, measure
from subprofile.errors import InputError
from subprofile.images.grid import Grid, Volume
from subprofile.images.volumes import VolumeOptions, write_volume
from subprofile.normalize import registration
from subprofile.normalize.registration import AFFINE, register
from subprofile.normalize.smoothing import smooth
from subprofile.normalize.target import Target
from subprofile.normalize.to_model import normalize_to_model
from tests.normalize.heads import SIMULATOR, TEMPLATE, native, original, to_native, z_scores

TEMPLATES = Path(__file__).parents[3] / "shared" / "data" / "templates"
TARGET = Target.from_template(TEMPLATE)


def smoothed(data):
    return smooth(Volume(data, TEMPLATE.grid), 8).data


def changed(data):
    return Volume(data, Grid(data.shape, native(0).grid.affine))


def test_scores_survive_and_the_warp_helps():
    index = 5
    placed, checks = register(native(index), TARGET)
    assert checks.verdict() == ("ok", "")
    truth = smoothed(original(index))
    np.testing.assert_allclose(z_scores(smoothed(placed.data)), z_scores(truth), atol=0.4)
    warped, affine = (
        (smoothed(each.data) / truth)[SIMULATOR.brain].std()
        for each in (placed, register(native(index), TARGET, AFFINE)[0])
    )
    assert warped < 0.9 * affine


def test_severe_disease_is_not_warped_away_as_it_would_be_without_the_guard():
    severe = original(0) * np.exp(2 * SIMULATOR.patterns["adrp"])
    scan, truth = to_native(severe, warp_mm=0), z_scores(smoothed(severe))[1]
    guarded, unguarded = (
        z_scores(smoothed(register(scan, TARGET, METHODS[name])[0].data))[1] - truth
        for name in ("default", "unguarded")
    )
    assert abs(guarded) < 0.3
    assert unguarded < -0.6


def test_severe_disease_is_kept_though_it_is_as_unlike_the_template_as_a_bad_fit():
    back_to_front = np.linspace(0.45, 1.3, TEMPLATE.data.shape[1])
    severe = original(0) * back_to_front[:, None].clip(0.55, 1.2) ** 1.5
    checks = register(to_native(severe), TARGET)[1]
    assert checks.similarity < 0.55
    assert checks.verdict()[0] == "check"


@pytest.mark.parametrize("axis", [1, 2])
def test_a_scan_that_is_turned_over_fails(axis):
    status, reason = register(changed(np.flip(native(0).data, axis)), TARGET)[1].verdict()
    assert status == "failed"
    assert "turned over" in reason


def test_a_turned_start_that_ends_upright_is_used_and_not_held_against_the_scan(monkeypatch):
    starts = Rotation.from_euler("y", [[0], [180]], degrees=True)
    monkeypatch.setattr(registration, "_TURNED_OVER", starts[:1])
    monkeypatch.setattr(registration, "_UPRIGHT", starts[1:])
    assert register(native(0), TARGET)[1].verdict() == ("ok", "")


def test_swapped_axes_fail_because_they_mirror_the_brain():
    assert register(changed(native(0).data.swapaxes(0, 1)), TARGET)[1].verdict()[0] == "failed"


def test_a_brain_shape_without_anatomy_fails():
    shape = smooth(Volume(SIMULATOR.brain.astype(np.float32), TEMPLATE.grid), 30).data > 0.5
    blob = Volume(np.pad(shape, 4) + np.float32(0.01), TEMPLATE.grid)
    assert register(changed(blob.data), TARGET)[1].verdict()[0] == "failed"


@pytest.mark.parametrize("fill", [0, np.nan])
def test_blank_slices_are_missing_and_do_not_stretch_the_brain(fill):
    data = native(0).data.copy()
    data[:, :, :15] = fill
    placed, checks = register(changed(data), TARGET)
    assert "covers only" in checks.verdict()[1]
    whole = register(native(0), TARGET)[0].data
    reached = SIMULATOR.brain & np.isfinite(placed.data)
    assert reached.sum() < 0.97 * SIMULATOR.brain.sum()
    assert np.corrcoef(placed.data[reached], whole[reached])[0, 1] > 0.95


@pytest.mark.parametrize("scale", [0, 1])
def test_an_image_without_a_brain_is_refused(scale):
    noise = np.random.default_rng(0).random(native(0).grid.shape, np.float32)
    with pytest.raises(InputError, match="FDG-PET scan of the head"):
        register(changed(scale * noise), TARGET)


def test_a_template_without_a_brain_is_refused():
    with pytest.raises(InputError, match="does not look like a brain"):
        Target.from_template(Volume(np.zeros_like(TEMPLATE.data), TEMPLATE.grid))


@pytest.mark.parametrize("outside", [0, np.nan])
def test_a_scan_is_brought_to_a_masked_mean_and_its_smoothness(tmp_path, outside):
    mean = np.where(SIMULATOR.brain, SIMULATOR.mean / brain_level(SIMULATOR.mean), outside)
    reference, truth = QualityReference.from_mean(mean, TEMPLATE.grid), smoothed(original(5))
    wanted = measure(truth, reference).smoothness
    write_volume(tmp_path / "scan.nii", native(5).data, native(5).grid)
    result, _ = normalize_to_model(
        tmp_path / "scan.nii", Volume(mean, TEMPLATE.grid), wanted, VolumeOptions()
    )
    assert measure(result.data, reference).smoothness == pytest.approx(wanted, rel=0.01)
    np.testing.assert_allclose(z_scores(result.data), z_scores(truth), atol=0.5)


def test_a_failed_registration_to_a_model_is_refused(tmp_path):
    write_volume(tmp_path / "scan.nii", native(0).data[:, ::-1], native(0).grid)
    with pytest.raises(InputError, match=r"scan\.nii: The registration to the model failed"):
        normalize_to_model(tmp_path / "scan.nii", TEMPLATE, 20, VolumeOptions())


@pytest.mark.skipif(not TEMPLATES.is_dir(), reason="the real FDG templates are not at hand")
def test_a_smaller_real_template_is_brought_to_mni():
    dice = measure_overlap(TEMPLATES / "fdg_dellarosa.nii.gz", TEMPLATES / "fdg_cnpet.nii.gz")
    assert dice["Dice before"] < 0.8
    assert dice["Dice after"] >= 0.92
