import json
import os
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from subprofile import run_study
from subprofile.files.workspace import Workspace
from subprofile.pipeline.saved import load_data, load_finished
from subprofile.pipeline.stages.track import publish_folder
from subprofile.settings.joined import Settings
from subprofile.settings.loading import load_settings
from subprofile.study.evaluate import Evaluator
from subprofile.study.features.maker import FeatureMaker
from subprofile.study.settings import Experiment
from subprofile.tracking.backend import Store
from tests.commands import ROOT, call
from tests.tracking.stores import SMALL, all_runs, table

NOTE = "mlflow.note.content"


@pytest.fixture(scope="module")
def runs(finished):
    return all_runs(Store.of(finished))


def files(folder, run):
    (found,) = folder.glob(f"mlruns/*/{run.info.run_id}/artifacts")
    return found


def test_everything_says_what_it_is_and_what_it_was_made_from(finished, runs):
    with Store.of(finished).open() as client:
        assert all(len(each.tags[NOTE].split()) > 8 for each in client.search_experiments())
    for run in runs:
        assert "SIMULATED" in run.data.tags[NOTE]
        (cohort,) = run.inputs.dataset_inputs
        assert cohort.dataset.digest == run.data.tags["data_digest"]
        if "experiment" in run.data.tags:
            assert run.info.run_name.endswith(f"AUC {run.data.metrics['auc']:.2f}")


def test_headline_runs_average_to_the_summary_and_the_rest_are_nested(finished, runs):
    (summary,) = (run for run in runs if "study" in run.data.tags)
    by_id = {run.info.run_id: run for run in runs}
    marked = f"study_{summary.data.tags['study']}"
    rows = [run.data.tags | run.data.metrics for run in runs if marked in run.data.tags]
    means = pd.DataFrame(rows).groupby(["family", "classifier"])["auc"].agg(["mean", "size"])
    reported = json.loads((finished / "summary.json").read_text())
    for (family, classifier), mean in means["mean"].items():
        assert summary.data.metrics[f"{family}.{classifier}.auc"] == pytest.approx(mean)
        assert reported[family][classifier]["auc"] == pytest.approx(mean, abs=1e-4)
    assert (means["size"].groupby("family").nunique() == 1).all()
    assert summary.data.tags["answer.diagnosis"] == reported["answers"]["diagnosis"]
    for tags in (run.data.tags for run in runs):
        if tags.get("role") in ("variant", "baseline"):
            assert by_id[tags["mlflow.parentRunId"]].data.tags["experiment"] == tags["experiment"]


def refit(data, logged):
    """The AUC of an untuned transfer that is given a run's parameters as its settings."""
    name, kept = logged["classifier"], logged.get("components.kept")
    keys = [key for key in logged if key.startswith((f"{name}.", "components.", "seed"))]
    overrides = [f"{key}={logged[key]}" for key in keys if key != "components.kept"]
    overrides += ["tuning.families=[]", "harmonization.families=[]"]
    settings = load_settings(None, [each.replace("=None", "=null") for each in overrides])

    class WithComponents(FeatureMaker):
        def default(self, *arguments):
            return replace(super().default(*arguments), components=kept and int(kept))

    design = Experiment(
        family=logged["family"],
        classes=logged["classes"].split("+"),
        centers=logged["train_centers"].split("+"),
        test=logged["test_centers"].split("+"),
    )
    evaluator = Evaluator(WithComponents(data, settings), design)
    evaluator.feature_sets = [logged["features"]]
    evaluator.classifiers = [each for each in evaluator.classifiers if each.name == name]
    (held,) = evaluator.run(with_baselines=False).held_out.values()
    return roc_auc_score(held.truth, held.support[0, :, 1] - held.support[0, :, 0])


def test_each_tuned_run_refits_from_its_parameters(finished, runs):
    data = load_data(Workspace(finished))
    tuned = [run for run in runs if run.data.tags.get("tuned") == "True"]
    assert len({run.data.params.get("svm.C") for run in tuned}) > 2
    for run in tuned:
        auc = refit(data, run.data.params)
        assert auc == pytest.approx(run.data.metrics["auc"]), run.info.run_name
        trials = pd.read_csv(files(finished, run) / "trials.csv")
        assert trials.query("chosen")["score"].item() == pytest.approx(trials["score"].max())
        assert run.data.metrics["tuning_score"] == pytest.approx(trials["score"].max())


def test_pictures_and_tables_name_what_they_show(finished, runs):
    result = next(each for each in load_finished(Workspace(finished)).results if each.gmlvq)
    label = result.variant.label(result.experiment)
    folder = files(finished, next(r for r in runs if r.info.run_name.startswith(f"{label}:")))
    ranked = pd.read_csv(folder / "relevances.csv").nlargest(12, "relevance")["feature"]
    assert set(ranked) <= set(ElementTree.parse(folder / "gmlvq.svg").getroot().itertext())
    picture = set(ElementTree.parse(folder / "confusion_and_roc.svg").getroot().itertext())
    assert {"Sensitivity", *result.design.classes} <= picture
    confusion = pd.read_csv(folder / "confusion.csv", index_col=0)
    assert list(confusion.index) == result.design.classes
    assert confusion.to_numpy().sum() == pytest.approx(result.n)


def test_a_confounded_number_never_stands_alone_and_labels_stay_text(tmp_path):
    center = "![B](x) <b>"
    rows = table(effect=0, shifts={"A": 0, center: 4}, size=30)
    common = (rows["center"] == "A") == (rows["diagnosis"] == "HC")
    run_study(rows[common], tmp_path, SMALL)
    runs = all_runs(Store.of(tmp_path))
    pooled = [run for run in runs if run.data.tags.get("role") == "headline"]
    assert pooled
    for run in pooled:
        assert run.data.metrics["auc"] > 0.9
        assert "CONFOUNDED" in run.info.run_name and run.data.tags["verdict"] == "confounded"
    (summary,) = (run for run in runs if "study" in run.data.tags)
    assert summary.data.tags["answer.diagnosis"] == "confounded"
    (model,) = (run for run in runs if "model_checksum" in run.data.params)
    assert "CONFOUNDED" in model.info.run_name and "Caution" in model.data.tags[NOTE]
    assert not any("<b>" in run.data.tags[NOTE] or "![" in run.data.tags[NOTE] for run in runs)
    for picture in tmp_path.glob("mlruns/*/*/artifacts/*.svg"):
        ElementTree.parse(picture)


def test_a_renamed_experiment_gets_nothing_again_and_a_setting_adds_what_it_reaches(study, rerun):
    before, store = {run.info.run_id for run in all_runs(Store.of(study))}, Store.of(rerun)
    after = {run.info.run_id for run in all_runs(store)}
    assert publish_folder(rerun, Settings())
    assert {run.info.run_id for run in all_runs(store)} == after > before
    added = [run.data for run in all_runs(store) if run.info.run_id not in before]
    assert {each.tags["classifier"] for each in added if "role" in each.tags} == {"svm"}
    first, second = (run.data for run in all_runs(store, "tags.study != ''"))
    assert {key for key, value in first.params.items() if second.params[key] != value} == {"svm.C"}
    sizes = [len(all_runs(store, f"tags.study_{s.tags['study']} != ''")) for s in (first, second)]
    assert sizes[0] == sizes[1] > 0


QUIET = """
import logging, os, sys, warnings
from pathlib import Path
from subprofile import run_study
from subprofile.tracking.backend import Store
from tests.tracking.stores import SMALL, table

def no_network(event, about):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print(event, about)
        raise OSError

sys.addaudithook(no_network)
before = dict(os.environ), list(warnings.filters)
run_study(table(shifts={"A": 0}), sys.argv[1], SMALL)
assert before[0] == dict(os.environ), before[0].items() ^ os.environ.items()
assert before[1] == warnings.filters, warnings.filters
assert not logging.getLogger("subprofile").disabled
assert "mlflow" not in sys.modules
with Store.of(Path(sys.argv[1])).open() as client:
    assert client.search_experiments()
assert before[0] == dict(os.environ) and before[1] == warnings.filters
from mlflow.telemetry import get_telemetry_client
assert get_telemetry_client() is None
"""


@pytest.mark.usefixtures("tracked")  # the first store that a user makes needs MLflow
def test_a_study_from_python_changes_nothing_in_the_process_and_opens_no_socket(tmp_path):
    # MLflow also keeps quiet in CI and under pytest, so only the bare essentials are passed on.
    names = {"PATH", "PYTHONPATH", "HOME", "XDG_CACHE_HOME"} & os.environ.keys()
    kept = [f"{name}={os.environ[name]}" for name in names]
    done = call("env", "-i", *kept, sys.executable, "-c", QUIET, tmp_path, cwd=ROOT)
    assert done.stdout == ""
    assert all_runs(Store.of(tmp_path))
