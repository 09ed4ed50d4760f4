import subprocess
import sys
from itertools import permutations, product

import nibabel as nib
import numpy as np
import pytest
from nibabel.affines import from_matvec
from pydantic import TypeAdapter, ValidationError
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from subprofile.errors import InputError
from subprofile.images.grid import Grid, Volume, on_grid
from subprofile.images.volumes import (
    MaskedWriter,
    VolumeOptions,
    read_map,
    read_mask,
    read_volume,
    write_volume,
)
from tests.cohort.phantoms import GRID, head, phantom, real_template
from tests.images import forms

SCAN = phantom(0)
EXPECTED = np.where(SCAN.data > 0, SCAN.data, np.nan)
SAVE = forms.SAME_RESULT | {"analyze_origin": forms.analyze_with_origin}
AXES = ["".join(axes) for pairs in permutations(("LR", "PA", "IS")) for axes in product(*pairs)]


def assert_is_the_scan(volume):
    values, resampled = on_grid(volume, GRID)
    assert not resampled
    assert volume.data.dtype == np.float32
    np.testing.assert_array_equal(values, EXPECTED)


@pytest.mark.parametrize("name", forms.SAME_RESULT)
def test_ordinary_forms_give_the_same_voxels(name, tmp_path):
    assert_is_the_scan(read_volume(forms.SAME_RESULT[name](tmp_path / "a.b", SCAN)))


@pytest.mark.parametrize("name", forms.ON_REQUEST)
def test_ambiguous_forms_are_read_once_the_user_decides(name, tmp_path):
    save, settings = forms.ON_REQUEST[name]
    assert_is_the_scan(read_volume(save(tmp_path / "scan", SCAN), VolumeOptions(**settings)))


@pytest.mark.parametrize("name", forms.REFUSED)
def test_refusals_give_file_cause_and_fix(name, tmp_path):
    save, cause = forms.REFUSED[name]
    with pytest.raises(InputError) as caught:
        read_volume(save(tmp_path / "scan", SCAN))
    (problem,) = caught.value.problems
    assert cause in problem.cause
    assert problem.file.startswith(str(tmp_path / "scan"))
    assert problem.fix


def test_settings_leave_unambiguous_files_alone(tmp_path):
    options = VolumeOptions("LPI", (1, 2, 3), "qform", "average")
    for name, save in forms.SAME_RESULT.items():
        assert_is_the_scan(read_volume(save(tmp_path / name, SCAN), options))


def test_settings_reject_unknown_keys_and_values():
    adapter = TypeAdapter(VolumeOptions)
    assert adapter.validate_python({"corner": [1, 2, 3]}).corner == (1, 2, 3)
    for wrong in ({"frame": "average"}, {"trust": "both"}):
        with pytest.raises(ValidationError):
            adapter.validate_python(wrong)


@pytest.mark.parametrize("degrees", [0, 20])
def test_all_48_axis_orders_and_flips(degrees, tmp_path):
    assert len(set(AXES)) == 48
    rng = np.random.default_rng(degrees)
    for axes in AXES:
        shape = tuple(rng.integers(2, 8, 3).tolist())
        turn = Rotation.from_euler("xz", [degrees, -degrees], degrees=True).as_matrix()
        grid = Grid(shape, from_matvec(turn * rng.uniform(1, 4, 3), rng.uniform(-99, 99, 3)))
        data = rng.standard_normal(shape).astype(np.float32)
        volume = read_volume(forms.nifti(tmp_path / axes, Volume(data, grid), axes=axes))
        np.testing.assert_array_equal(volume.data, data)
        np.testing.assert_allclose(volume.grid.affine, grid.affine, atol=1e-4)


def test_an_unusual_box_without_origin_needs_its_corner(tmp_path):
    cut = Volume(SCAN.data[:, :, :-1], Grid((31, 37, 30), GRID.affine))
    path = forms.ON_REQUEST["no_transform"][0](tmp_path / "scan", cut)
    with pytest.raises(InputError, match=r"volumes\.corner"):
        read_volume(path, VolumeOptions("LAS"))
    assert_is_the_scan(read_volume(path, VolumeOptions("LAS", corner=(-90, -126, -72))))


@pytest.mark.parametrize(("slices", "bottom"), [(79, -70), (68, -50), (69, -50)])
def test_spm_boxes_without_origin_get_their_true_one(slices, bottom, tmp_path):
    grid = Grid((79, 95, slices), from_matvec(2 * np.eye(3), [-78, -112, bottom]))
    save, _ = forms.ON_REQUEST["analyze_no_origin"]
    path = save(tmp_path / "scan", Volume(np.ones(grid.shape, np.float32), grid))
    assert read_volume(path, VolumeOptions("LAS")).grid.matches(grid)


def test_analyze_is_placed_where_nibabel_places_it(tmp_path):
    for name in ("analyze_origin", "analyze_mat", "analyze_old_mat"):
        path = SAVE[name](tmp_path / name, SCAN)
        assert_is_the_scan(read_volume(path))
        image = nib.as_closest_canonical(nib.load(path))
        np.testing.assert_allclose(image.affine, GRID.affine)
        np.testing.assert_allclose(image.get_fdata(), SCAN.data)


def test_analyze_with_only_an_origin_is_assumed_las_until_the_user_says(tmp_path):
    path = forms.analyze_with_origin(tmp_path / "scan", SCAN, axes="RAS")
    assumed, told = read_volume(path), read_volume(path, VolumeOptions("RAS"))
    np.testing.assert_array_equal(assumed.data, SCAN.data[::-1])
    assert_is_the_scan(told)
    assert (assumed.details.orientation, told.details.orientation) == ("assumed", "set")
    assert told.details.form == "Analyze int16"


def test_a_display_range_does_not_scale_analyze(tmp_path):
    path = forms.analyze_with_origin(tmp_path / "scan", SCAN)
    header = nib.Spm2AnalyzeHeader(path.read_bytes())
    header["scl_slope"], header["cal_min"], header["cal_max"], header["glmax"] = 0, 50, 900, 32767
    path.write_bytes(header.binaryblock)
    np.testing.assert_array_equal(read_volume(path).data, SCAN.data * 256)


@pytest.mark.parametrize("name", ["permuted", "scaled_int16", "one_frame", "analyze_mat"])
def test_a_nibabel_image_reads_as_its_file(name, tmp_path):
    image = nib.load(SAVE[name](tmp_path / "scan", SCAN))
    assert_is_the_scan(read_volume(image))
    assert_is_the_scan(read_volume(nib.Nifti1Image(image.get_fdata(), image.affine)))
    image.get_fdata()[:] *= 2
    np.testing.assert_array_equal(read_volume(image).data, 2 * SCAN.data)


@pytest.mark.parametrize("name", ["no_transform", "mirrored_sform", "three_frames"])
def test_a_nibabel_image_is_refused_as_its_file(name, tmp_path):
    save, cause = forms.REFUSED[name]
    image = nib.load(save(tmp_path / "scan", SCAN))
    for _ in ("on disk", "in memory"):
        with pytest.raises(InputError, match=cause):
            read_volume(image)
        image.get_fdata()


def test_zero_stays_zero_under_an_intercept(tmp_path):
    data = SCAN.data.copy()
    data[0, 0, 0] = -7.77
    nib.Nifti1Image(data, GRID.affine, dtype=np.int16).to_filename(tmp_path / "scan.nii")
    assert nib.load(tmp_path / "scan.nii").get_fdata()[1, 1, 1] != 0
    found = read_volume(tmp_path / "scan.nii").data
    np.testing.assert_array_equal(found == 0, data == 0)
    np.testing.assert_allclose(found, data, atol=0.002)


def test_no_flipped_bit_gives_other_voxels(tmp_path):
    path = forms.nifti(tmp_path / "scan", SCAN)
    whole, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for bit in rng.integers(8 * len(whole), size=100):
        damaged = bytearray(whole)
        damaged[bit // 8] ^= 1 << bit % 8
        path.write_bytes(damaged)
        try:
            assert_is_the_scan(read_volume(path))
        except InputError:
            refused += 1
    assert refused >= 95


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "name", ["nii", "both_transforms", "qform_only", "nifti2", "analyze_origin"]
)
def test_a_scrambled_header_is_read_or_refused_but_never_crashes(name, tmp_path):
    small = Volume(
        SCAN.data[13:18, 19:24, 10:15], Grid((5, 5, 5), from_matvec(np.eye(3), [-2] * 3))
    )
    path = SAVE[name](tmp_path / "scan", small)
    with nib.openers.Opener(path) as file:
        whole = np.frombuffer(file.read(), np.uint8)
    rng, refused = np.random.default_rng(0), 0
    for _ in range(300):
        damaged = whole.copy()
        places = rng.integers(4, 540 if name == "nifti2" else 348, 12)
        damaged[places] = rng.choice([0, 1, 127, 128, 255, rng.integers(256)], 12)
        path.write_bytes(damaged.tobytes())
        try:
            assert np.isfinite(read_volume(path).grid.affine).all()
        except InputError:
            refused += 1
    assert 0 < refused < 300


@pytest.mark.skipif(sys.platform != "linux", reason="memory caps are enforced only on Linux")
def test_huge_claims_are_refused_under_a_memory_cap(tmp_path):
    names = ("huge_shape", "gzip_bomb", "gzip_bomb_after_image")
    paths = [str(forms.REFUSED[name][0](tmp_path / name, SCAN)) for name in names]
    script = """
import os, resource, sys
os.environ["OPENBLAS_NUM_THREADS"] = "1"
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
from subprofile.images.volumes import read_volume
for path in sys.argv[1:]:
    try:
        read_volume(path)
    except ValueError as error:
        print(type(error).__name__)
"""
    output = subprocess.check_output([sys.executable, "-c", script, *paths], text=True)
    assert output.split() == ["InputError"] * 3


def test_reading_and_measuring_import_nothing_heavy():
    modules = "subprofile.images.volumes, subprofile.cohort.quality.measures"
    script = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"pandas", "pydantic", "joblib", "sklearn", "numba", "scipy.ndimage"} & set(loaded)


def test_two_candidates_for_the_other_half_are_refused(tmp_path):
    path = forms.SAME_RESULT["pair_by_hdr"](tmp_path / "scan", SCAN)
    if (tmp_path / "scan.IMG").exists():
        pytest.skip("this file system ignores letter case")
    (tmp_path / "scan.IMG").write_bytes(b"other")
    with pytest.raises(InputError, match="Several files"):
        read_volume(path)


@pytest.mark.parametrize("name", ["dellarosa", "cnpet"])
def test_real_templates_read_as_in_nibabel(name):
    volume = read_volume(real_template(name))
    image = nib.as_closest_canonical(nib.load(real_template(name)))
    np.testing.assert_array_equal(volume.grid.affine, image.affine)
    np.testing.assert_array_equal(volume.data, image.get_fdata().astype(np.float32))


def test_masks_are_thresholded_however_they_are_stored(tmp_path):
    inside = head()
    soft = gaussian_filter(inside.astype(float), 1)
    labels = np.array([1, 7, 100])[np.arange(31) // 11, None, None] * inside
    cases = {
        "binary": (inside, inside),
        "inexact": (inside * 1.00000006 + 1e-7, inside),
        "bytes": (inside * 255, inside),
        "nan": (np.where(inside, 1, np.nan), inside),
        "labels": (labels, inside),
        "probabilities": (soft, soft > 0.5001),
        "percentages": (np.rint(100 * soft), np.rint(100 * soft) > 50),
    }
    for name, (data, expected) in cases.items():
        path = forms.SAME_RESULT["one_frame"](tmp_path / name, Volume(data, GRID))
        np.testing.assert_array_equal(read_mask(path, GRID), expected, name)


@pytest.mark.parametrize("read", [read_mask, read_map])
def test_an_image_outside_the_grid_is_refused(read, tmp_path):
    with pytest.raises(InputError, match="outside"):
        read(forms.HOPELESS["elsewhere"][0](tmp_path / "mask", SCAN), GRID)


def test_maps_keep_their_sign_and_atlases_their_labels(tmp_path):
    data = np.broadcast_to(np.where(np.arange(31) < 15, -2.0, 8)[:, None, None], GRID.shape)
    write_volume(tmp_path / "map.nii", data, GRID)
    between = Grid(GRID.shape, GRID.affine @ from_matvec(np.eye(3), [0.6, 0, 0]))
    linear = read_map(tmp_path / "map.nii", between)[:, 0, 0]
    nearest = read_map(tmp_path / "map.nii", between, labels=True)[:, 0, 0]
    np.testing.assert_allclose(linear[[0, 14, 15, 30]], [-2, 4, 8, 0], atol=1e-5)
    np.testing.assert_array_equal(nearest[[13, 14, 30]], [-2, 8, 0])
    write_volume(tmp_path / "map.nii", data / 4, GRID)
    with pytest.raises(InputError, match="whole numbers"):
        read_map(tmp_path / "map.nii", GRID, labels=True)


def test_written_volumes_are_plain_float32_without_a_time_stamp(tmp_path):
    write_volume(tmp_path / "map.nii.gz", -EXPECTED.astype(float).ravel(), GRID, "a pattern")
    image = nib.load(tmp_path / "map.nii.gz")
    assert image.get_data_dtype() == np.float32
    assert image.header["descrip"] == b"a pattern"
    np.testing.assert_array_equal(image.get_fdata(), -EXPECTED)
    np.testing.assert_array_equal(image.affine, GRID.affine)
    assert (tmp_path / "map.nii.gz").read_bytes()[4:8] == bytes(4)
    with pytest.raises(ValueError, match="do not fit"):
        write_volume(tmp_path / "map.nii.gz", EXPECTED.swapaxes(0, 1), GRID)


def test_a_masked_writer_gives_the_same_bytes(tmp_path):
    inside = np.median(EXPECTED) < EXPECTED
    writer = MaskedWriter(GRID, np.flatnonzero(inside))
    for values, description in ((EXPECTED, "one"), (-EXPECTED, "one"), (EXPECTED, "another")):
        writer.write(tmp_path / "masked.nii.gz", values[inside], description)
        write_volume(tmp_path / "whole.nii.gz", np.where(inside, values, 0), GRID, description)
        assert (tmp_path / "masked.nii.gz").read_bytes() == (tmp_path / "whole.nii.gz").read_bytes()
