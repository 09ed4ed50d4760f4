"""A team's life with one study, on real git, DVC and MLflow."""

import json
import re
import shlex
import shutil

import pandas as pd
from ruamel.yaml import YAML

from subprofile.pipeline.graph import PLOTS, STAGES
from tests.commands import GIT, ROOT, call, cli
from tests.pipeline.outputs import metrics, result_runs


def edit(study, **sections):
    yaml = YAML()
    params = yaml.load(study / "params.yaml")
    for name, values in sections.items():
        params[name].update(values)
    yaml.dump(params, study / "params.yaml")


def repro(study):
    """DVC's stages that ran, and those of ours in them that were redone."""
    done = call("dvc", "repro", cwd=study)
    ran = set(re.findall(r"Running stage '(.+)'", done.stdout)) - {"version"}
    named = " ".join(re.findall(r"^> subprofile stage (.+)", done.stdout, re.M)).split()
    kept = re.findall(r"^(\w+): up to date$", done.stderr, re.M)
    return ran, {stage.name for stage in (*STAGES, PLOTS)} & set(named) - set(kept)


def test_a_study_from_init_to_a_second_clone(tmp_path):
    study = tmp_path / "study"
    cli("init", study)
    groups = "demo.groups={A: {HC: 9, PD: 9}, B: {HC: 8, PD: 8}}"
    cli(
        "simulate",
        study / "data",
        "--voxel-size",
        10,
        "--set",
        groups,
        "--set",
        "compute.workers=1",
    )
    edit(
        study,
        cohort={"folder": "data"},
        validation={"folds": 2, "repeats": 1},
        tuning={"trials": 2, "folds": 2},
        harmonization={"methods": ["controls"]},
        maps={"bootstraps": 20},
        compute={"workers": 2},
    )
    call("dvc", "add", "data", cwd=study)
    assert repro(study)[1] == {stage.name for stage in (*STAGES, PLOTS)}
    first = len(metrics(study / "results"))
    assert len(result_runs(study)) == first
    assert repro(study)[0] == {"track"}

    call("git", "add", ".", cwd=study)
    call("git", "commit", "-m", "Study", cwd=study, env=GIT)
    tracked = call("git", "ls-files", cwd=study).stdout.split()
    assert {"dvc.lock", "data.dvc", "results/metrics.csv"} <= set(tracked)
    ids = pd.read_csv(study / "data/participants.csv")["participant_id"]
    assert not [
        name for name in tracked if any(i in name + (study / name).read_text() for i in ids)
    ]

    edit(study, tuning={"trials": 3})
    assert "tuning.trials" in call("dvc", "params", "diff", cwd=study).stdout
    ran, redone = repro(study)
    assert ran == {"train", "report", "track"}
    assert redone - {"plots"} == {"plan", "transfer", "diagnostics", "report"}
    table = metrics(study / "results")
    assert len(result_runs(study)) == first + table["tuned"].sum()
    shown = json.loads(call("dvc", "metrics", "show", "--json", cwd=study).stdout)
    lead = "family == 'pooled' and classifier == 'svm' and features == 'bilateral'"
    auc = table.query(lead)["auc"].item()
    assert shown[""]["data"]["results/summary.json"]["data"]["pooled"]["svm"]["auc"] == round(
        auc, 4
    )

    (documented,) = re.findall(r"    (dvc exp show .*)", (ROOT / "docs/own-data.md").read_text())
    screen = call(*shlex.split(documented), "--md", cwd=study).stdout
    assert "tuning.trials" in screen
    assert "transfer.gmlvq.auc" in screen
    assert max(map(len, screen.splitlines())) <= 120

    call("dvc", "plots", "show", cwd=study)
    page = (study / "dvc_plots/index.html").read_text()
    titles = re.findall(r"<p>results/plots/\d+ (.+)\.\w+</p>", page)
    figures = json.loads((study / "results/work/report/figures.json").read_text())
    assert [title.split()[0] for title in titles] == [
        re.match(r"[\w,-]+", f["title"])[0] for f in figures
    ]
    assert any(title.startswith("ROC curves") for title in titles)
    assert "<script" not in page

    call("dvc", "remote", "add", "--default", "team", tmp_path / "remote", cwd=study)
    call("dvc", "push", cwd=study)
    call("git", "commit", "--all", "-m", "More trials", cwd=study, env=GIT)
    call("git", "clone", "--config", "core.autocrlf=true", study, clone := tmp_path / "clone")
    call("dvc", "pull", cwd=clone)
    assert repro(clone) == ({"demo", "track"}, set())
    assert len(result_runs(clone)) == first

    (clone / "mlflow.db").unlink()
    shutil.rmtree(clone / "mlruns")
    assert repro(clone)[0] == {"track"}
    assert len(result_runs(clone)) == first

    # What each stage was made from has come along, so a teammate retrains no more than we would.
    edit(clone, maps={"bootstraps": 21})
    done = cli("stage", "plan", "model", "pooled", "maps", cwd=clone)
    assert re.findall(r"(\w+): up to date", done.stderr) == ["plan", "model", "pooled"]
