import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

from subprofile.images.grid import Grid, Volume
from subprofile.images.volumes import read_volume
from tests.commands import FEW, QUICK, ROOT, SHARED_DATA, call, cli, sets
from tests.images import forms
from tests.pipeline.outputs import assert_same_results, feature_table, metrics, result_runs

ONE_CENTER = [*QUICK, "maps.families=[within]"]
needs_shared_data = pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="the public data is absent")


@pytest.fixture
def one_center(small_cohort):
    table = pd.read_csv(small_cohort).query("center == 'UGOSM' and diagnosis != 'PD'")
    return table.assign(scan=[str(small_cohort.parent / scan) for scan in table["scan"]])


def test_the_32_experiments_give_186_untuned_and_60_tuned_results(finished):
    table = metrics(finished)
    core = table.query("experiment.str.startswith('E') and classifier in ('gmlvq', 'svm')")
    assert set(core["features"].value_counts()) == {len(core) / 5}
    core = core.query("features not in ('bilateral', 'regions')")
    assert core.query("harmonization == 'none'")["tuned"].value_counts().to_dict() == {
        False: 186,
        True: 60,
    }
    assert (
        core.query("family == 'transfer' and not tuned")["harmonization"].value_counts().tolist()
        == [60] * 5
    )
    assert (table.groupby("experiment")["n"].nunique() == 1).all()
    assert table.eval("auc_low <= auc <= auc_high").all()
    assert table["simulated"].all()


def test_mlflow_holds_each_result_once_with_its_figures(finished):
    runs, table = result_runs(finished), metrics(finished)
    keys = ["experiment", "features", "classifier", "tuned", "harmonization"]
    logged = {tuple(run.data.tags[key] for key in keys): run for run in runs}
    assert len(logged) == len(runs) == len(table)
    for row in table.to_dict("records"):
        assert logged[tuple(str(row[key]) for key in keys)].data.metrics["auc"] == pytest.approx(
            row["auc"]
        )
    run = logged["E23", "combined", "gmlvq", "True", "none"]
    assert {"cost", "tuning_score"} <= set(run.data.metrics)
    assert {"protocol", "family", "data_digest", "commit"} <= set(run.data.tags)
    files = {path.name for path in finished.glob(f"mlruns/*/{run.info.run_id}/artifacts/*")}
    assert {"gmlvq.svg", "prototypes.csv", "relevances.csv", "trials.csv"} <= files


def test_metrics_follow_from_the_saved_predictions(finished):
    wanted = "experiment == 'E22' and features == 'combined' and classifier == 'svm'"
    folds = (
        pd.read_parquet(finished / "work/pooled/predictions.parquet")
        .query(wanted)
        .groupby(["repeat", "fold"])
    )
    auc = np.mean([roc_auc_score(fold["truth"], fold["score"]) for _, fold in folds])
    assert metrics(finished).query(wanted)["auc"].item() == pytest.approx(auc)


def test_two_workers_give_the_same_results_as_one(finished, small_cohort, tmp_path):
    options = sets(*QUICK, *FEW, "compute.workers=2")
    cli("run", small_cohort, "--out", tmp_path, "--params", ROOT / "params.yaml", *options)
    assert_same_results(tmp_path, finished)


def test_a_cohort_in_every_form_gives_the_clean_cohorts_metrics(one_center, tmp_path):
    volumes = [read_volume(scan) for scan in one_center["scan"]]
    affine = volumes[0].grid.affine.copy()
    affine[:3, 3] = (affine[:3, 3] / 8).round() * 8  # Analyze keeps its origin on a voxel
    volumes = [Volume(volume.data, Grid(volume.grid.shape, affine)) for volume in volumes]
    plain = [forms.nifti(tmp_path / f"c{n}", volume) for n, volume in enumerate(volumes)]
    one_center.assign(scan=plain).to_csv(tmp_path / "clean.csv", index=False)
    saves = list(forms.SAME_RESULT.values())
    assert len(saves) <= len(volumes)
    paths = [saves[n % len(saves)](tmp_path / f"s{n}", volume) for n, volume in enumerate(volumes)]
    typed = one_center.assign(
        scan=[f".\\{path.name}" for path in paths],
        participant_id=["007", "1E3", "NA", *one_center["participant_id"][3:]],
        diagnosis=[
            label.lower() + " " if n % 3 == 0 else label
            for n, label in enumerate(one_center["diagnosis"])
        ],
    ).rename(
        columns={
            "participant_id": "Subject",
            "diagnosis": "Group",
            "center": "Centre",
            "scan": "path",
        }
    )
    text = "FDG cohort\r\n\r\n" + typed.to_csv(
        index=False, sep=";", decimal=",", lineterminator="\r\n"
    )
    (tmp_path / "typed.csv").write_bytes(text.encode("utf-16"))
    for name in ("clean", "typed"):
        cli("run", tmp_path / f"{name}.csv", "--out", tmp_path / name, *sets(*ONE_CENTER))
    pd.testing.assert_frame_equal(
        metrics(tmp_path / "clean"), metrics(tmp_path / "typed"), atol=1e-6
    )


@pytest.mark.parametrize("command", ["check", "run"])
def test_every_bad_file_is_listed_in_one_pass(one_center, tmp_path, command):
    bad, volume = forms.REFUSED | forms.HOPELESS, read_volume(one_center["scan"].iloc[0])
    rows = [
        {
            "participant_id": f"bad-{name}",
            "diagnosis": "HC",
            "center": "UGOSM",
            "scan": save(tmp_path / name, volume),
        }
        for name, (save, _) in bad.items()
    ]
    pd.concat([one_center[1:], pd.DataFrame(rows)]).to_csv(tmp_path / "t.csv", index=False)
    lines = cli(
        command, tmp_path / "t.csv", "--out", tmp_path / "out", *sets(*QUICK), status=2
    ).stderr.splitlines()
    for name, (_, cause) in bad.items():
        (line,) = (line for line in lines if line.startswith(f"bad-{name},"))
        assert ("not found" if name == "missing" else cause) in line
    assert not (tmp_path / "out" / "metrics.csv").exists()


def test_check_shows_the_cohort_and_its_experiments(small_cohort, tmp_path):
    out = cli("check", small_cohort, "--out", tmp_path, *sets("compute.workers=1")).stdout
    counts = pd.read_csv(small_cohort).query("center == 'UGOSM'")["diagnosis"].value_counts()
    assert ["UGOSM", *map(str, counts[["HC", "PD", "AD"]])] in [
        line.split() for line in out.splitlines()
    ]
    assert "HC vs PD at CUN, tested at UGOSM" in out
    assert len(pd.read_csv(tmp_path / "quality.csv")) == 150


def test_supplied_mask_atlas_own_pattern_and_exclusions(one_center, small_cohort, tmp_path):
    truth = nib.load(small_cohort.parent / "truth" / "adrp.nii.gz")
    pattern, brain = truth.get_fdata(), truth.get_fdata() != 0
    brain[:, :, :6] = False
    nib.Nifti1Image(brain[..., None].astype("u1"), truth.affine).to_filename(tmp_path / "mask.nii")
    atlas = np.where(pattern < -0.1, 7, 2).astype("i2")
    nib.Nifti1Image(atlas, truth.affine).to_filename(tmp_path / "atlas.nii")
    (tmp_path / "names.txt").write_text("2 Elsewhere 2001\n7 Lowered 2002\n")
    one_center.assign(exclude=["moved", "yes"] + [""] * (len(one_center) - 2)).to_csv(
        tmp_path / "t.csv", index=False
    )
    named = ["mask.file=mask.nii", "maps.atlas=atlas.nii", "maps.atlas_labels=names.txt"]
    named.append(f"maps.own_patterns.planted={truth.get_filename()}")
    done = cli("run", "t.csv", "--out", "out", *sets(*ONE_CENTER, *named), cwd=tmp_path)

    out = tmp_path / "out"
    assert "excluded in the table: 2" in done.stderr
    assert set(metrics(out)["n"]) == {len(one_center) - 2}
    assert_allclose(nib.load(out / "maps/masks/adrp.nii.gz").get_fdata(), brain)
    regions = pd.read_csv(out / "maps/regions.csv").query("file == 'adrp.nii.gz'").set_index("name")
    assert regions.loc["Lowered", "voxels"] == (brain & (atlas == 7)).sum()
    assert regions.loc["Lowered", "mean"] < 0 < regions.loc["Elsewhere", "mean"]
    scores = pd.read_csv(out / "scores.csv")
    assert roc_auc_score(scores["diagnosis"] == "AD", scores["z_planted"]) > 0.8

    # The files alone reproduce a classifier's score.
    line = (
        pd.read_csv(out / "maps/index.csv")
        .query("kind == 'weights' and classifier == 'svm'")
        .iloc[0]
    )
    weights = nib.load(out / "maps" / line["file"]).get_fdata()
    found = [
        np.log(nib.load(scan).get_fdata()[brain]) @ weights[brain] + line["offset"]
        for scan in one_center["scan"][2:]
    ]
    assert roc_auc_score(scores["diagnosis"] == "AD", found) > 0.9
    assert np.mean((np.array(found) > 0) == (scores["diagnosis"] == "AD")) > 0.8


@pytest.fixture
def repository(made_once):
    """A git repository, where `check` and `run` have written to `a/out` from hostile labels."""

    def make(folder):
        call("git", "init", folder / "a")
        labels = {"centers": ["../../x", "@A"], "diagnoses": ["HC", "=1+1", "<b>PD</b>"]}
        table, out = feature_table(folder / "t.csv", **labels), folder / "a" / "out"
        cli("check", table, "--out", out, *sets(*QUICK))
        cli("run", table, "--out", out, *sets(*QUICK, "tracking.experiment=mine"))

    return made_once("hostile", make) / "a"


def test_labels_stay_text_and_steer_no_path(repository):
    names = {path.name for path in [*repository.parent.iterdir(), *repository.iterdir()]}
    assert names == {"t.csv", "a", ".git", "out"}
    for file in repository.rglob("*.csv"):
        cells = pd.read_csv(file, header=None, dtype=str).stack().dropna()
        assert not cells.str.match(r"[=@+]").any(), file
    for page in repository.rglob("*.html"):
        assert "<b>PD" not in page.read_text()


def test_git_takes_no_id_from_a_results_folder_that_check_and_run_share(repository):
    out = repository / "out"
    assert "0 runs added" in cli("publish", out).stderr
    call("git", "add", ".", cwd=repository)
    assert "metrics.csv" in call("git", "ls-files", cwd=out).stdout
    call("git", "grep", "--cached", "person001", cwd=out, status=1)
    assert "work/" not in call("git", "ls-files", cwd=out).stdout


def test_no_id_or_file_name_reaches_what_is_shared(finished, small_cohort):
    table = pd.read_csv(small_cohort)
    (prefix,) = set(table["participant_id"].str[:6])
    shared = [
        finished / name for name in ("mlflow.db", "report.html", "metrics.csv", "summary.json")
    ]
    for name in ("mlruns", "model", "tables", "figures"):
        files = [path for path in (finished / name).rglob("*") if path.is_file()]
        assert files
        shared += files
    assert prefix.encode() in (finished / "quality.csv").read_bytes()
    for file in shared:
        content = file.read_bytes()
        assert prefix.encode() not in content and prefix.encode("utf-32-le") not in content, file
        assert str(small_cohort.parent).encode() not in content, file


def test_the_report_is_rebuilt_without_the_scans(finished, tmp_path):
    shutil.copytree(
        finished, tmp_path / "copy", ignore=shutil.ignore_patterns("mlruns", "volumes", "gram_*")
    )
    (tmp_path / "copy" / "report.html").unlink()
    cli("report", tmp_path / "copy")
    assert (tmp_path / "copy" / "report.html").read_bytes() == (
        finished / "report.html"
    ).read_bytes()


@needs_shared_data
def test_abide_has_its_known_weak_signal_and_strong_centers(tmp_path):
    centers = sorted(set(pd.read_csv(SHARED_DATA / "abide/cortical_thickness.csv")["center"]))
    pooled = f"experiments={{E1: {{family: pooled, classes: [HC, ASD], centers: {centers}}}}}"
    options = sets(
        *QUICK,
        pooled,
        "validation.folds=10",
        "harmonization={families: [pooled, transfer], methods: [combat]}",
    )
    cli("run", SHARED_DATA / "abide/cortical_thickness.csv", "--out", tmp_path, *options)
    results = metrics(tmp_path).query("features == 'table'")
    assert len(results) == 4
    assert results["auc"].between(0.54, 0.63).all()
    told = (
        pd.read_csv(tmp_path / "tables/center_identification.csv", index_col=0)["balanced_accuracy"]
        - 1 / 20
    )
    assert told["combat"] < 0.25 * told["none"]


@needs_shared_data
def test_spm_style_pairs_on_the_real_template(tmp_path):
    template = nib.load(SHARED_DATA / "templates/fdg_dellarosa.nii.gz").slicer[6:85, 7:102, 1:80]
    rng, anatomy, rows = np.random.default_rng(0), template.get_fdata(), []
    lesion = np.zeros(anatomy.shape)
    lesion[55:70, 20:40, 45:60] = 0.15
    for n, label in enumerate(["HC", "AD"] * 7):
        field = np.kron(rng.normal(0, 0.04, (8, 10, 8)), np.ones((10, 10, 10)))[:79, :95, :79]
        image = nib.Nifti1Pair(
            anatomy * np.exp(field - lesion * (label == "AD")), template.affine, dtype="i2"
        )
        image.to_filename(tmp_path / f"w{n}.img")
        rows.append({"participant_id": f"p{n}", "diagnosis": label, "scan": f"w{n}.hdr"})
    pd.DataFrame(rows).to_csv(tmp_path / "t.csv", index=False)
    cli("run", tmp_path / "t.csv", "--out", tmp_path / "out", *sets(*ONE_CENTER))
    results = metrics(tmp_path / "out").query("classifier == 'svm' and features == 'adrp'")
    assert results["auc"].item() > 0.85
    pattern = nib.load(tmp_path / "out/maps/adrp.nii.gz")
    lowest = np.argwhere(pattern.get_fdata() < -3).mean(axis=0)
    planted = nib.affines.apply_affine(template.affine, [62, 30, 52])
    assert np.linalg.norm(nib.affines.apply_affine(pattern.affine, lowest) - planted) < 20


def test_the_published_protocol_gives_every_result_too(finished, small_cohort, tmp_path):
    options = sets(*QUICK, "protocol=published", "tuning.trials=6", "harmonization.methods=[]")
    cli("run", small_cohort, "--out", tmp_path, "--params", ROOT / "params.yaml", *options)
    table = metrics(tmp_path).query(
        "experiment.str.startswith('E') and classifier in ('gmlvq', 'svm')"
    )
    assert table["tuned"].value_counts().to_dict() == {False: 186, True: 60}
    assert not table.query("experiment == 'E4'")["independent"].any()
    masks = [
        nib.load(folder / "maps/masks/pdrp.nii.gz").get_fdata() for folder in (tmp_path, finished)
    ]
    assert 0 < masks[0].sum() < masks[1].sum()
