import base64
import json
import re
import shutil
import sys
import urllib.request
from dataclasses import replace
from importlib.metadata import packages_distributions, requires

import numpy as np
import pandas as pd
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from ruamel.yaml import YAML

from subprofile import Predictor, Settings
from subprofile.errors import InputError
from subprofile.model.folder import checksum, model_files, read_files
from subprofile.pipeline.registry import fetch_model
from subprofile.pipeline.stages.track import publish_folder
from subprofile.tracking import registry
from subprofile.tracking.backend import Store
from subprofile.tracking.evaluations import LoggedEvaluation, log_evaluation
from subprofile.tracking.model.run import ModelFacts
from tests.commands import ROOT, cli, serve
from tests.model.tables import table_model, written
from tests.tracking.stores import all_runs, table

NUMBERS = ["p_HC", "p_PD", "p_AD", "z_pdrp", "z_adrp"]
URI = "models:/subprofile@champion"


def installed_with(requirements):
    """The distributions that these requirements bring."""
    found, waiting = set(), list(requirements)
    while waiting:
        needed = Requirement(waiting.pop())
        name = canonicalize_name(needed.name)
        if name not in found and (not needed.marker or needed.marker.evaluate({"extra": ""})):
            found.add(name)
            waiting += requires(name) or []
    return found


def register(study, model=None, **options):
    facts = ModelFacts(model_files(model) if model else read_files(study))
    return "\n".join(registry.register(Store.of(study), "subprofile", facts, **options))


def version(study, number):
    with Store.of(study).open() as client:
        return client.get_model_version("subprofile", str(number))


def test_the_served_model_needs_only_its_requirements_and_agrees_with_the_folder(
    finished, small_cohort, tmp_path
):
    scan = small_cohort.parent / pd.read_csv(small_cohort)["scan"][0]
    given = {"participant_id": ["a", "b"], "scan": [scan, scan], "age": [None, 85]}
    expected = Predictor(finished).table(pd.DataFrame(given))[NUMBERS]
    assert not np.allclose(*expected.to_numpy())

    (logged,) = (path.parent for path in finished.glob("mlruns/*/*/artifacts/model/MLmodel"))
    present = installed_with((logged / "requirements.txt").read_text().split())
    absent = {
        canonicalize_name(Requirement(each).name) for each in requires("subprofile")
    } - present
    homes = packages_distributions()
    hidden = [name for name in homes if absent & set(map(canonicalize_name, homes[name]))]
    assert "numba" in hidden
    (tmp_path / "sitecustomize.py").write_text(
        f"import sys; sys.modules.update(dict.fromkeys({hidden}))"
    )
    env = {"PYTHONPATH": str(tmp_path), "MLFLOW_ALLOW_PICKLE_DESERIALIZATION": "false"}
    command = ["mlflow", "models", "serve", "-m", logged, "--env-manager", "local"]
    with serve(*command, "--host", "127.0.0.1", env=env) as address:
        rows = [{"scan": base64.b64encode(c).decode()} for c in (scan.read_bytes(), b"junk")]
        body = json.dumps({"dataframe_records": [*rows, rows[0] | {"age": 85}]}).encode()
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{address}/invocations", body, headers)
        good, junk, old = json.load(urllib.request.urlopen(request))["predictions"]
    assert (junk["status"], junk["p_HC"], good["simulated"]) == ("refused", None, True)
    np.testing.assert_allclose(pd.DataFrame([good, old])[NUMBERS], expected, rtol=1e-12)


@pytest.mark.filterwarnings("ignore:.*An input example was not provided")
def test_the_logged_model_is_what_mlflow_itself_would_save(study, tmp_path, monkeypatch):
    from mlflow.models import Model
    from mlflow.pyfunc import save_model

    monkeypatch.chdir(tmp_path)  # MLflow would add the checkout's lock file
    (logged,) = (path.parent for path in study.glob("mlruns/*/*/artifacts/model/MLmodel"))
    ours, saved = Model.load(logged), tmp_path / "saved"
    save_model(
        saved,
        python_model=str(logged / "pyfunc_entry.py"),
        artifacts={"model": str(study / "model")},
        code_paths=[str(logged / "code" / "subprofile")],
        signature=ours.signature,
        pip_requirements=str(logged / "requirements.txt"),
    )
    theirs = YAML().load(saved / "MLmodel")
    assert ours.signature.to_dict() == theirs["signature"]
    flavor = theirs["flavors"]["python_function"]
    del flavor["cloudpickle_version"]  # nothing is pickled
    flavor["model_code_path"] = "pyfunc_entry.py"
    flavor["artifacts"]["model"]["uri"] = "artifacts/model"
    assert ours.flavors == theirs["flavors"]
    ours, theirs = (
        {path.relative_to(folder) for path in folder.rglob("*") if "__pycache__" not in path.parts}
        for folder in (logged, saved)
    )
    assert ours == theirs


def test_one_model_is_one_version_whose_page_says_how_it_did_elsewhere(study):
    count = len(all_runs(Store.of(study)))
    for said in ("is now version 1", "was already version 1"):
        assert said in register(study)
    assert len(all_runs(Store.of(study))) == count
    card, page = Predictor(study).model.card, version(study, 1).description
    assert "subprofile predict 'models:/subprofile/1' TABLE.csv" in page
    assert "For research only" in page
    assert card["performance"]["centers"]
    for center in card["performance"]["centers"]:
        assert f"{center['as_is']['value']:.2f} (" in page


def test_champion_moves_to_a_better_model_and_only_by_force_to_others(study, tmp_path):
    register(study)
    good = table_model(table(effect=4))
    told = register(study, good)
    assert "from version 1 to 2" in told and "different data" in told
    adapted = Predictor(good)
    adapted.adapt(written(table(seed=1, shifts={"North": 1}), tmp_path / "local.csv"))
    others = {
        "lies under the interval": table_model(table(effect=1.8, size=30)),
        "center": table_model(table(effect=0, shifts={"A": 0, "B": 4}).iloc[np.r_[:12, 36:48]]),
        "it knows HC.AD": table_model(table(effect=4, classes=("HC", "AD"))),
        "simulated data": replace(good, card=good.card | {"simulated": True}),
        "suits only North": adapted.model,
    }
    for reason, model in others.items():
        with pytest.raises(InputError, match=reason):
            register(study, model, alias="champion")
    assert "version 3 of" in register(study, adapted.model)
    assert version(study, 3).aliases == ["adapted-north"]
    assert "only North" in version(study, 3).description
    for uri in (URI, "models:/subprofile/2"):
        assert model_files(fetch_model(uri, study)) == model_files(good)
    register(study, others["simulated data"], force=True)
    assert (
        fetch_model(URI, study).simulated
        and fetch_model("models:/subprofile/latest", study).simulated
    )
    listed = cli("models", study).stdout
    assert re.search(r"aliases +champion +adapted-north +-", listed)


def test_evaluations_reach_a_version_made_before_or_after_them(study, tmp_path):
    def evaluate(center, auc):
        metrics = {"n": 40, "auc": auc, "auc_low": auc - 0.1, "auc_high": auc + 0.1}
        files = {"evaluation.json": b"{}"}
        evaluation = LoggedEvaluation(checksum(read_files(study)), [center], metrics, files, False)
        assert log_evaluation(evaluation, tmp_path / "out", study / "model")

    evaluate("North", 0.61)
    register(study)
    for _ in range(2):
        evaluate("South", 0.83)
    shown = sorted(v for k, v in version(study, 1).tags.items() if k.startswith("evaluation"))
    assert [line[:29] for line in shown] == [
        "at North, 40 people: AUC 0.61",
        "at South, 40 people: AUC 0.83",
    ]
    assert version(study, 1).description.count("**Evaluation** at") == 2


def test_a_model_whose_run_was_collected_is_registered_anew(study, monkeypatch):
    from mlflow.cli import gc

    register(study)
    register(study, alias="paper")
    store, run_id = Store.of(study), version(study, 1).run_id
    with store.open() as client:
        client.delete_run(run_id)
    assert "was already version 1" in register(study)
    with store.open() as client:
        assert client.get_run(run_id).info.lifecycle_stage == "active"
        client.delete_run(run_id)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", store.uri)
        gc.main(["--backend-store-uri", store.uri], standalone_mode=False)
    with pytest.raises(InputError, match="were deleted"):
        fetch_model(URI, study)
    assert "is now version 2" in register(study)
    for uri in (URI, "models:/subprofile@paper"):
        assert model_files(fetch_model(uri, study)) == read_files(study)


def test_a_moved_store_keeps_models_aliases_and_notes(study, tmp_path, monkeypatch):
    import mlflow

    register(study, model := table_model(rows := table()))
    with Store.of(study).open() as client:
        client.update_model_version("subprofile", "1", "checked in May")
    monkeypatch.chdir(moved := study.rename(tmp_path / "elsewhere"))
    assert model_files(fetch_model(URI)) == model_files(model)
    assert version(moved, 1).description == "checked in May"
    # MLflow's own loader must find it too. It puts the model's code on the path.
    monkeypatch.setenv("MLFLOW_TRACKING_URI", Store.of(moved).uri)
    monkeypatch.setattr(sys, "path", list(sys.path))
    found = mlflow.pyfunc.load_model(URI).predict(rows[model.columns[::-1]].assign(age=70))
    np.testing.assert_allclose(found["p_PD"], Predictor(model).table(rows)["p_PD"])


def test_lost_files_are_logged_again_without_any_path(study, monkeypatch):
    before = {path.relative_to(study) for path in study.glob("mlruns/*/*/artifacts/*")}
    shutil.rmtree(study / "mlruns")
    monkeypatch.chdir(ROOT)
    assert publish_folder(study, Settings())
    assert {path.relative_to(study) for path in study.glob("mlruns/*/*/artifacts/*")} == before
    (logged,) = (path.parent for path in study.glob("mlruns/**/MLmodel"))
    assert read_files(logged / "artifacts" / "model") == read_files(study)
    assert "subprofile" not in (logged / "requirements.txt").read_text()
    assert not list(logged.glob("*.lock")) + list(logged.rglob("*.pkl"))
    assert ": /" not in (logged / "MLmodel").read_text()


def test_mistakes_get_a_message_and_leave_nothing_behind(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="no MLflow store here"):
        fetch_model(URI)
    with pytest.raises(InputError, match="no MLflow store here"):
        Store.of_model(tmp_path / "exported", None)
    with pytest.raises(InputError, match="names no model version"):
        fetch_model("models:/subprofile")
    with pytest.raises(InputError, match="cannot be an alias"):
        register(study, alias="latest")
    with pytest.raises(InputError, match="could not fetch"):
        fetch_model("models:/subprofile/1", study)
    assert list(tmp_path.iterdir()) == [study]
