"""The description of the stages, held to what they really import, open and look up."""

import shutil
import sys
from pathlib import Path

import grimp
import pytest
from pydantic import BaseModel
from ruamel.yaml import YAML

from subprofile import provenance
from subprofile.files.workspace import open_workspace
from subprofile.pipeline.dvc.pipeline_file import pipeline, pipeline_text
from subprofile.pipeline.graph import DEMO, NORMALIZE, PLOTS, STAGES, is_within
from subprofile.settings.joined import Settings
from subprofile.settings.loading import load_settings
from subprofile.tables.table import read_table
from tests.commands import QUICK, ROOT

# These shape messages and the end of a process, and no result.
SILENT = {"errors.py", "memory.py", "offline.py", "progress.py"}
# Ingest tries the design early, so as to list every problem at once. `plan` does it again.
ONLY_CHECKED = {"ingest": {"covariates", "experiments", "harmonization", "primary", "validation"}}


@pytest.fixture(scope="module")
def imports():
    return grimp.build_graph("subprofile", exclude_type_checking_imports=True, cache_dir=None)


def reached(imports, module):
    """The folders and top-level files that a module's imports lead to, late ones included."""
    found, pending = set(), [module]
    while pending:
        module = pending.pop()
        if module not in found and module != "subprofile":
            found.add(module)
            # The joined settings import every layer's, whose values count as parameters.
            if not module.startswith("subprofile.settings"):
                pending += imports.find_modules_directly_imported_by(module)
                pending.append(module.rpartition(".")[0])
    names = {module.split(".")[1] for module in found}
    return {name if (ROOT / "src/subprofile" / name).is_dir() else f"{name}.py" for name in names}


@pytest.mark.parametrize("stage", [DEMO, NORMALIZE, *STAGES, PLOTS], ids=lambda stage: stage.name)
def test_a_stage_depends_on_all_the_code_that_it_imports(imports, stage):
    assert reached(imports, stage.module) - SILENT - set(stage.code) == set()
    assert all((ROOT / "src/subprofile" / part).exists() for part in stage.code)


def test_a_change_of_style_trains_nothing():
    assert not [s.name for s in STAGES if s.name in ("transfer", "model") and "report" in s.code]


@pytest.mark.parametrize(
    ("file", "counts"),
    [("model/portable.py", True), ("images/grid.py", True), ("report/html.py", False)],
)
def test_the_code_digest_covers_the_code_that_makes_numbers(tmp_path, monkeypatch, file, counts):
    def digest():
        provenance._part_digest.cache_clear()
        found = provenance.code_digest()
        provenance._part_digest.cache_clear()
        return found

    before = digest()
    copy = tmp_path / "subprofile"
    shutil.copytree(ROOT / "src/subprofile", copy, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(provenance, "_PACKAGE", copy)
    (copy / file).write_bytes((copy / file).read_bytes().replace(b"\n", b"\r\n"))
    assert digest() == before
    (copy / file).write_text("")
    assert (digest() != before) == counts


def test_dvc_yaml_is_made_from_the_description():
    assert (ROOT / "dvc.yaml").read_text() == pipeline_text(pipeline(from_source=True))


def test_dvc_runs_each_stage_once():
    commands = [stage["cmd"].split()[2:] for stage in pipeline(from_source=True)["stages"].values()]
    names = [stage.name for stage in (DEMO, NORMALIZE, *STAGES, PLOTS)]
    assert sorted(name for command in commands for name in command) == sorted([*names, "track"])


def test_dvc_watches_every_setting_that_changes_results():
    stages = pipeline(from_source=True)["stages"].values()
    watched = {key for stage in stages for key in stage.get("params", [])}
    assert set(Settings.model_fields) - watched == {"compute"}


def test_params_yaml_names_every_setting():
    params = YAML(typ="safe").load(ROOT / "params.yaml")
    assert set(params) == set(Settings.model_fields)
    for name, section in Settings():
        if isinstance(section, BaseModel) and name != "demo":
            assert set(params[name]) == set(type(section).model_fields), name


def test_a_stage_reads_and_writes_only_what_is_listed(tiny_cohort, tmp_path):
    looked_up, opened, watching = set(), set(), [True]

    class Watched(Settings):
        def __getattribute__(self, name):
            looked_up.add(name)
            return super().__getattribute__(name)

    def watch(event, arguments):
        if watching and event == "open" and isinstance(arguments[0], str | Path):
            opened.add(Path(arguments[0]))

    settings = Watched(**dict(load_settings(None, QUICK)))
    table, undeclared = read_table(tiny_cohort, settings.table), {}
    sys.addaudithook(watch)
    try:
        for stage in (*STAGES, PLOTS):
            with open_workspace(tmp_path) as workspace:
                looked_up.clear()
                opened.clear()
                stage.run(workspace, settings, *([table] if stage.takes_table else []))
                inside = [path for path in opened if path.is_relative_to(tmp_path)]
                names = {path.relative_to(tmp_path).as_posix() for path in inside}
                known = (*stage.reads, *stage.writes, ".subprofile-drafts")
                found = {name for name in names if not is_within(name, known)}
                found |= {n for n in workspace.seal(stage.name) if not is_within(n, stage.writes)}
                sections = {key.partition(".")[0] for key in stage.settings} | {"compute"}
                sections |= ONLY_CHECKED.get(stage.name, set())
                found |= looked_up & set(Settings.model_fields) - sections
                undeclared |= {stage.name: found} if found else {}
                workspace.commit()
            assert all((tmp_path / path).exists() for path in stage.writes), stage.name
    finally:
        watching.clear()  # an audit hook cannot be removed
    assert undeclared == {}
