"""A study from Python, and what a second run redoes."""

import logging
import os
import re
import shutil
import sys

import nibabel as nib
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from subprofile import InputError, Predictor, Settings, load_study, run_study
from subprofile.pipeline.graph import STAGES
from subprofile.settings.loading import as_settings
from tests.commands import call
from tests.pipeline.outputs import feature_table, metrics

SMALL = {
    "features": [],
    "covariates": [],
    "validation": {"folds": 2, "repeats": 1},
    "tuning": {"trials": 2, "folds": 2},
    "harmonization": {"methods": []},
    "maps": {"bootstraps": 20, "families": []},
    "compute": {"workers": 1},
}
SCRIPT = f"""
import os, sys, warnings
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from subprofile import run_study

class FirstColumn(ClassifierMixin, BaseEstimator):
    def fit(self, x, y):
        self.classes_ = sorted(set(y))
        return self
    def decision_function(self, x):
        return x[:, 0]
    def predict(self, x):
        return [self.classes_[int(value > 0)] for value in x[:, 0]]

before = dict(os.environ), list(warnings.filters)
settings = {SMALL!r} | {{"compute": {{"workers": 2}}}}
run_study(pd.read_csv("t.csv"), "out", settings, {{"first": FirstColumn()}})
assert dict(os.environ) == before[0], set(os.environ.items()) ^ set(before[0].items())
assert warnings.filters == before[1], set(warnings.filters) ^ set(before[1])
"""


@pytest.fixture
def rerun(made_once, tiny_cohort, tmp_path, caplog):
    """Runs a copy of a finished study again, and returns the stages that were redone."""
    made = made_once("tiny_study", lambda folder: run_study(tiny_cohort, folder, SMALL))
    shutil.copytree(made, tmp_path / "out")
    caplog.set_level(logging.INFO, "subprofile")

    def run(table=tiny_cohort, **changes):
        caplog.clear()
        run_study(table, tmp_path / "out", SMALL | changes)
        kept = re.findall(r"^(\w+): up to date$", "\n".join(caplog.messages), re.M)
        return {stage.name for stage in STAGES} - set(kept)

    return run


def test_an_unchanged_run_redoes_nothing_and_still_tells_its_results(rerun, caplog):
    assert rerun() == set()
    assert "SIMULATED" in caplog.text
    assert "gmlvq" in caplog.text


def test_a_changed_setting_redoes_only_what_it_reaches(rerun, tiny_cohort, tmp_path):
    change = {"tuning": {"trials": 3, "folds": 2}}
    assert rerun(**change) - {"diagnostics"} == {"plan", "transfer", "report"}
    run_study(tiny_cohort, tmp_path / "fresh", SMALL | change)
    pd.testing.assert_frame_equal(metrics(tmp_path / "out"), metrics(tmp_path / "fresh"))


def test_damage_is_named_and_then_redone_and_an_edited_figure_stays(rerun, tmp_path):
    out = tmp_path / "out"
    (out / "figures/roc.svg").write_text("mine")
    (out / "work/pooled/results.json").write_bytes(b"\0" * 100)
    (out / "summary.json").unlink()
    with pytest.raises(InputError, match=r"(?s)results\.json.*damaged.*Run the study again"):
        load_study(out)
    assert rerun() == {"pooled", "report"}
    assert (out / "figures/roc.svg").read_text() == "mine"
    assert "<svg" in (out / "figures/roc.new.svg").read_text()


def test_a_scan_that_changes_under_its_name_is_noticed(rerun, tiny_cohort, tmp_path):
    table = shutil.copytree(tiny_cohort.parent, tmp_path / "cohort") / tiny_cohort.name
    assert "pooled" not in rerun(table)
    before = load_study(tmp_path / "out").scores
    scan = table.parent / pd.read_csv(table)["scan"][0]
    image = nib.load(scan)
    nib.Nifti1Image(image.get_fdata() ** 1.02, image.affine).to_filename(scan)
    assert {"ingest", "pooled", "model", "report"} <= rerun(table)
    assert load_study(tmp_path / "out").scores["z_pdrp"][0] != before["z_pdrp"][0]


def test_a_dataframe_and_another_classifier_give_a_study(tmp_path):
    table = pd.read_csv(feature_table(tmp_path / "t.csv", centers=["=A"]))
    table["participant_id"] = ["007", "NA1", *table["participant_id"][2:]]
    study = run_study(table, tmp_path / "out", SMALL, {"lda": LinearDiscriminantAnalysis()})
    rows = study.metrics.query("classifier in ('lda', 'svm')")
    assert rows["classifier"].tolist().count("lda") == len(rows) / 2 > 0
    assert rows.eval("auc_low <= auc <= auc_high and auc > 0.7").all()
    assert list(study.metrics) == list(metrics(study.folder))
    assert study.scores["participant_id"].tolist() == table["participant_id"].tolist()
    assert set(study.scores["center"]) == {"=A"}
    assert "<td>lda</td>" in load_study(str(study.folder))._repr_html_()
    assert len(Predictor(study.model).table(table)) == len(table)
    assert "lda" not in set(run_study(table, study.folder, SMALL).metrics["classifier"])


def test_a_script_with_its_own_classifier_keeps_its_environment_and_stays_quiet(tmp_path):
    feature_table(tmp_path / "t.csv")
    (tmp_path / "script.py").write_text(SCRIPT)
    prefixes = "MLFLOW", "DVC", "DO_NOT", "OMP", "OPENBLAS"
    ours = [name for name in os.environ if name.startswith(prefixes)]
    unset = [word for name in ours for word in ("-u", name)]
    done = call("env", *unset, sys.executable, "script.py", cwd=tmp_path)
    assert done.stdout == ""
    assert "done in" not in done.stderr
    assert "first" in set(metrics(tmp_path / "out")["classifier"])


def test_settings_may_be_dicts_with_the_same_checks_as_a_file(tmp_path):
    (tmp_path / "p.yaml").write_text("tuning: {families: [within]}\nmask: {file: m.nii}")
    given = {"tuning": {"families": ("within",)}, "mask": {"file": tmp_path / "m.nii"}}
    assert as_settings(given) == as_settings(str(tmp_path / "p.yaml")) == Settings(**given)
    with pytest.raises(InputError, match="Did you mean folds"):
        run_study("absent.csv", tmp_path / "out", {"validation": {"fold": 3}})
    with pytest.raises(InputError, match="no finished study"):
        load_study(tmp_path / "out")
    assert not (tmp_path / "out").exists()
