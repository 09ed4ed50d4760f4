import errno
import os
import tracemalloc
from pathlib import Path

import joblib
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel.affines import from_matvec

from subprofile.cohort import jobs as store_jobs
from subprofile.cohort.ingest import ScanStore
from subprofile.cohort.store import MaskedScans
from subprofile.errors import InputError
from subprofile.images.grid import Grid, Volume, on_grid
from subprofile.images.volumes import VolumeOptions, write_volume
from tests.cohort.phantoms import GRID, head, ingest, phantom, saved
from tests.images import forms

SCANS = [phantom(seed).data for seed in range(30)]


@pytest.fixture
def opened(monkeypatch):
    """The names of the files whose header or voxels were read."""
    names = set()
    real_open = Path.open

    def spy(path, *args, **kwargs):
        if path.name.startswith("scan"):
            names.add(path.name)
        return real_open(path, *args, **kwargs)

    monkeypatch.setattr(Path, "open", spy)
    return names


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_store_holds_scans_mean_and_validity(tmp_path):
    scans = [scan * 10**i for i, scan in enumerate(SCANS[:4])]
    scans[2][15, 18, 15] = 0
    ticks = []
    result = ingest(saved(tmp_path, scans), tmp_path / "s", advance=lambda: ticks.append(1))
    store = ScanStore(tmp_path / "s")
    assert (result.problems, len(store), len(ticks)) == ([], 4, 4)
    assert store.grid.matches(GRID)
    expected = np.array([np.where(scan > 0, scan, np.nan).ravel() for scan in scans])
    np.testing.assert_array_equal([store.read(i) for i in range(4)], expected)
    np.testing.assert_array_equal(store.valid(), np.isfinite(expected).all(axis=0))
    inside = head().ravel()
    mean = np.nanmean(expected[:, inside] / store.levels[:, None], axis=0)
    np.testing.assert_allclose(store.mean()[inside], mean, rtol=1e-5)
    assert not store.mean()[~inside].any()
    np.testing.assert_array_equal(store.smoothness, result.quality["smoothness"])
    stored = b"".join(contents(tmp_path / "s").values())
    assert b"person" not in stored and b"scan0" not in stored


def test_any_block_of_a_store_reads_as_its_scans_do(tmp_path):
    paths = saved(tmp_path, SCANS[:4])
    write_volume(paths[2], SCANS[2], GRID, as_int16=True)
    ingest(paths, tmp_path / "s")
    store = ScanStore(tmp_path / "s")
    voxels = np.flatnonzero(store.valid())[::3]
    whole = np.array([store.read(row, voxels) for row in range(4)])
    for columns in (np.arange(len(voxels)), np.array([7, 8, 500]), np.array([len(voxels) - 1])):
        block = np.ix_([3, 2], columns)
        np.testing.assert_array_equal(MaskedScans(store, voxels)[block], whole[block])


def test_a_mix_of_every_form_gives_the_same_store(tmp_path):
    volumes = [phantom(seed) for seed in range(len(forms.SAME_RESULT))]
    clean = ingest(saved(tmp_path, [volume.data for volume in volumes]), tmp_path / "clean")
    ways = zip(forms.SAME_RESULT.items(), volumes, strict=True)
    mixed = ingest(
        [save(tmp_path / name, volume) for (name, save), volume in ways], tmp_path / "mix"
    )
    assert ScanStore(tmp_path / "mix").digest == ScanStore(tmp_path / "clean").digest
    pd.testing.assert_frame_equal(mixed.quality, clean.quality, check_exact=True)
    assert not clean.quality["flagged"].any()


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_workers_do_not_change_a_byte(backend, tmp_path):
    paths = saved(tmp_path, SCANS)
    alone = ingest(paths, tmp_path / "alone")
    with joblib.parallel_config(backend, n_jobs=2):
        together = ingest(paths, tmp_path / "together")
    assert contents(tmp_path / "together") == contents(tmp_path / "alone")
    pd.testing.assert_frame_equal(together.quality, alone.quality, check_exact=True)


def test_the_digest_follows_order_and_voxels(tmp_path):
    paths = saved(tmp_path, SCANS[:4])
    for name, chosen in {"a": [0, 1, 2], "b": [1, 0, 2], "c": [0, 1, 3]}.items():
        ingest([paths[i] for i in chosen], tmp_path / name)
    assert len({ScanStore(tmp_path / name).digest for name in "abc"}) == 3


def test_every_problem_is_listed_in_one_pass(tmp_path):
    bad = forms.REFUSED | forms.HOPELESS
    paths = [
        save(tmp_path / name, phantom(100 + i)) for i, (name, (save, _)) in enumerate(bad.items())
    ]
    ids, ticks = [*bad, *(f"good{i}" for i in range(30))], []
    paths += saved(tmp_path, SCANS)
    result = ingest(paths, tmp_path / "s", ids=ids, advance=lambda: ticks.append(1))
    assert [problem.participant for problem in result.problems] == list(bad)
    for problem in result.problems:
        assert bad[problem.participant][1] in problem.cause
        assert problem.participant in problem.file
    assert result.quality["participant_id"].tolist() == ids
    assert result.quality["flagged"].tolist() == [name in bad for name in ids]
    assert len(ticks) == len(ids)
    with pytest.raises(ValueError, match="no finished"):
        ScanStore(tmp_path / "s")


@pytest.mark.parametrize("save", [forms.REFUSED["missing"][0], forms.HOPELESS["all_zero"][0]])
def test_a_cohort_without_one_readable_scan(save, tmp_path):
    result = ingest([save(tmp_path / "scan", phantom(0))], tmp_path / "s")
    assert len(result.problems) == 1
    assert result.quality["flagged"].tolist() == [True]


def test_scans_that_share_no_voxel_are_refused(tmp_path):
    thirds = [scan * (np.arange(31) % 3 != i) for i, scan in enumerate(SCANS[:3])]
    (problem,) = ingest(saved(tmp_path, thirds), tmp_path / "s").problems
    assert "valid in every scan" in problem.cause


def test_other_boxes_and_lattices_are_reported_without_names(tmp_path):
    paths = saved(tmp_path, SCANS[:6])
    fine = Grid((61, 73, 61), GRID.affine @ np.diag([0.5, 0.5, 0.5, 1]))
    write_volume(paths[0], on_grid(phantom(0), fine)[0], fine)
    short = Grid((31, 37, 21), GRID.affine @ from_matvec(np.eye(3), [0, 0, 10]))
    write_volume(paths[1], SCANS[1][:, :, 10:], short)
    result = ingest(paths, tmp_path / "s", keep=True)
    assert result.processing["resampled"] == ["yes"] + ["no"] * 5
    notes = " ".join(result.notes)
    assert "1 of 6 scans were resampled" in notes and "1 of 6 scans were cropped" in notes
    assert "person" not in notes and "scan0" not in notes
    assert result.quality["flagged"].tolist() == [False, True, False, False, False, False]


def test_only_new_and_changed_scans_are_opened(tmp_path, opened):
    paths = saved(tmp_path, SCANS[:20])
    ingest(paths[:17], tmp_path / "old")
    before = contents(tmp_path / "old")
    stat = paths[3].stat()
    write_volume(paths[3], SCANS[25], GRID)
    os.utime(paths[3], ns=(stat.st_atime_ns, stat.st_mtime_ns))  # only ctime tells
    opened.clear()
    ingest(paths[::-1], tmp_path / "new", previous=tmp_path / "old")
    assert opened == {"scan3.nii", "scan17.nii", "scan18.nii", "scan19.nii"}
    assert sum(path.stat().st_nlink == 2 for path in (tmp_path / "new").iterdir()) == 16
    assert contents(tmp_path / "old") == before
    ingest(paths[::-1], tmp_path / "fresh")
    assert contents(tmp_path / "new") == contents(tmp_path / "fresh")


def test_a_new_companion_or_new_options_force_a_new_read(tmp_path, opened):
    paths = [forms.analyze_with_origin(tmp_path / f"scan{i}", phantom(i)) for i in (0, 1)]
    ingest(paths, tmp_path / "old")
    (tmp_path / "scan1.mat").write_bytes(b"")
    opened.clear()
    ingest(paths, tmp_path / "new", previous=tmp_path / "old")
    assert opened == {"scan1.hdr", "scan1.img", "scan1.mat"}
    ingest(paths, tmp_path / "other", options=VolumeOptions("RAS"), previous=tmp_path / "old")
    assert "scan0.img" in opened


def test_a_new_common_grid_forces_a_new_read(tmp_path):
    paths = saved(tmp_path, SCANS[:1])
    ingest(paths, tmp_path / "old")
    paths += [forms.SAME_RESULT["larger_box"](tmp_path / f"big{i}", phantom(i)) for i in (1, 2)]
    ingest(paths, tmp_path / "new", previous=tmp_path / "old")
    assert ScanStore(tmp_path / "new").read(0).size == 36 * 42 * 33


@pytest.mark.parametrize("pattern", ["?" * 32 + ".npy", "index.json"])
@pytest.mark.parametrize("damage", [lambda b: b[:99], lambda b: b[:-99] + bytes(99), lambda b: b""])
def test_a_damaged_earlier_store_is_not_trusted(pattern, damage, tmp_path):
    paths = saved(tmp_path, SCANS[:3])
    ingest(paths, tmp_path / "old")
    expected = contents(tmp_path / "old")
    victim = min((tmp_path / "old").glob(pattern))
    victim.write_bytes(damage(victim.read_bytes()))
    ingest(paths, tmp_path / "new", previous=tmp_path / "old")
    assert contents(tmp_path / "new") == expected


def test_scans_are_copied_where_links_fail(tmp_path, monkeypatch, opened):
    def refuse(*_):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    paths = saved(tmp_path, SCANS[:3])
    ingest(paths, tmp_path / "old")
    monkeypatch.setattr(os, "link", refuse)
    opened.clear()
    ingest(paths, tmp_path / "new", previous=tmp_path / "old")
    assert not opened
    assert contents(tmp_path / "new") == contents(tmp_path / "old")


def test_integer_scans_take_half_the_space_and_lose_nothing(tmp_path):
    sizes = {}
    for form in ("scaled_int16", "nii"):
        paths = [forms.SAME_RESULT[form](tmp_path / f"{form}{i}", phantom(i)) for i in range(3)]
        ingest(paths, tmp_path / form)
        store = ScanStore(tmp_path / form)
        expected = np.where(SCANS[2] > 0, SCANS[2], np.nan).ravel()
        np.testing.assert_array_equal(store.read(2), expected)
        np.testing.assert_array_equal(store.read(2, np.array([0, 17777])), expected[[0, 17777]])
        sizes[form] = sum(path.stat().st_size for path in store.folder.glob("?" * 32 + "*"))
    assert sizes["scaled_int16"] < 0.51 * sizes["nii"]


def test_new_reading_code_forces_a_new_read(tmp_path, opened, monkeypatch):
    paths = saved(tmp_path, SCANS[:2])
    ingest(paths, tmp_path / "old")
    monkeypatch.setattr(store_jobs, "code_digest", lambda *_: "changed")
    opened.clear()
    ingest(paths, tmp_path / "new", previous=tmp_path / "old")
    assert opened == {"scan0.nii", "scan1.nii"}


@pytest.mark.parametrize("pattern", ["?" * 32 + ".npy", "index.json", "mean.npy"])
def test_a_damaged_store_says_what_to_do(pattern, tmp_path):
    ingest(saved(tmp_path, SCANS[:1]), tmp_path / "s")
    (victim,) = (tmp_path / "s").glob(pattern)
    victim.write_bytes(victim.read_bytes()[:200])
    with pytest.raises(InputError, match="run the study again"):
        store = ScanStore(tmp_path / "s")
        store.read(0), store.mean()


def test_assumed_and_declared_orientations_do_not_mix(tmp_path):
    bare = [forms.analyze_with_origin(tmp_path / f"a{i}", phantom(i), axes="RAS") for i in (7, 8)]
    alone = ingest(bare, tmp_path / "alone")
    assert not alone.problems and "read as LAS" in alone.notes[0]
    paths = saved(tmp_path, SCANS[:6]) + bare
    (problem,) = ingest(paths, tmp_path / "mixed").problems
    assert "2 of 8 scans" in problem.cause and "volumes.orientation" in problem.fix
    told = ingest(paths, tmp_path / "told", options=VolumeOptions("RAS"))
    assert not told.problems and told.analyzed.all()
    assert told.processing["orientation"] == ["declared"] * 6 + ["set"] * 2
    assert set(told.processing["file_form"]) == {"NIfTI float32", "Analyze int16"}


def test_a_full_disk_is_not_blamed_on_a_scan(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    paths = saved(tmp_path, SCANS[:3])
    monkeypatch.setattr(store_jobs, "save_scan", full)
    with pytest.raises(OSError, match="No space"):
        ingest(paths, tmp_path / "s")
    with pytest.raises(InputError, match="no finished"):
        ScanStore(tmp_path / "s")


def test_only_a_small_sample_of_each_scan_stays_in_memory(tmp_path):
    rng = np.random.default_rng(0)
    paths = saved(tmp_path, [SCANS[0] * rng.uniform(0.9, 1.1, GRID.shape) for _ in range(84)])
    peaks = []
    for count in (24, 84):
        tracemalloc.start()
        ingest(paths[:count], tmp_path / str(count))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert (peaks[1] - peaks[0]) / 60 < 40_000 < SCANS[0].nbytes / 3


def _requantized(dtype):
    def save(stem, volume):
        nib.Nifti1Image(volume.data, GRID.affine, dtype=dtype).to_filename(f"{stem}.nii")
        return Path(f"{stem}.nii")

    return save


COPIES = {
    **{name: forms.SAME_RESULT[name] for name in ("nii", "permuted", "analyze_mat", "larger_box")},
    "int16": _requantized(np.int16),
    "uint8": _requantized(np.uint8),
    "rescaled": lambda stem, scan: forms.nifti(stem, Volume(scan.data * 0.0137, GRID)),
    "truncated": lambda stem, scan: forms.nifti(stem, Volume(np.floor(scan.data * 3), GRID)),
    "half": lambda stem, scan: forms.nifti(stem, Volume(scan.data * (np.arange(31) > 15), GRID)),
}


@pytest.mark.parametrize("name", COPIES)
def test_one_image_under_two_ids_is_refused(name, tmp_path):
    scans = [scan * np.random.default_rng(0).uniform(0.99, 1, GRID.shape) for scan in SCANS[:4]]
    paths = [*saved(tmp_path, scans), COPIES[name](tmp_path / "copy", Volume(scans[1], GRID))]
    (problem,) = ingest(paths, tmp_path / "s").problems
    assert problem.participant == "person4"
    assert "same image as that of person1" in problem.cause


def test_one_image_twice_under_one_id_is_only_noted(tmp_path):
    paths = saved(tmp_path, [SCANS[0], SCANS[1], SCANS[0]])
    result = ingest(paths, tmp_path / "s", ids=["a", "b", "a"])
    assert not result.problems
    assert any("repeat" in note for note in result.notes)


def test_look_alikes_are_not_copies(tmp_path):
    scans = [phantom(seed, noise=0.0002).data for seed in range(12)]
    scans.append(scans[0].copy())
    scans[-1][15, 18, 14:16] *= 1.05
    assert not ingest(saved(tmp_path, scans), tmp_path / "s", allow_lookalikes=True).problems


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("count", [1, 2, 5, 40])
@pytest.mark.parametrize("kind", ["noise", "blob", "tiny"])
def test_toy_cohorts_pass(kind, count, tmp_path):
    grid = Grid((2, 3, 2) if kind == "tiny" else (12, 14, 12), np.diag([2.0, 2, 2, 1]))
    blob = np.pad(np.ones((6, 8, 6)), 3) if kind == "blob" else 1
    rng = np.random.default_rng(count)
    scans = [blob * rng.uniform(0.5, 1.5, grid.shape) for _ in range(count)]
    result = ingest(saved(tmp_path, scans, grid), tmp_path / "s")
    assert not result.problems
    assert kind == "tiny" or not result.quality["flagged"].any()
    assert len(ScanStore(tmp_path / "s")) == count


def test_a_toy_cohort_whose_only_structure_is_its_disease_passes(tmp_path):
    grid = Grid((12, 14, 12), np.diag([2.0, 2, 2, 1]))
    scans = np.random.default_rng(0).normal(1, 0.02, (20, *grid.shape))
    scans[6:, :4] *= 1.3
    result = ingest(saved(tmp_path, scans, grid), tmp_path / "s")
    assert not result.problems and result.analyzed.all()
