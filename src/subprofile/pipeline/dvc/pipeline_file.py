"""`dvc.yaml`, made from the description of the stages."""

import io
from collections.abc import Iterable
from typing import Any

from ruamel.yaml import YAML

from subprofile.pipeline.graph import DEMO, NORMALIZE, PLOTS, STAGES, Stage, is_within
from subprofile.study.settings import FAMILIES

VERSION_FILE = "subprofile.version"
_COHORT = "${cohort.folder}"
# Aggregates small enough for git. DVC keeps every other result.
_IN_GIT, _METRICS = "metrics.csv", "summary.json"
_HEADER = """\
# Written by `subprofile upgrade`.
# `persist` keeps a stage's earlier files. It replaces only those that a change reaches, each whole.
"""
# DVC runs its stages one at a time, and each pays seconds for its imports. So each of them is
# several of ours, which run side by side, and only if they are out of date.
_GROUPS = {
    "scores": (
        "Read and check the cohort, choose the masks, and extract the scores.",
        ("ingest", "masks", "scores"),
    ),
    "train": (
        "Train and test the experiments and the portable model, and make the brain maps.",
        ("plan", "model", *FAMILIES, "diagnostics", "maps", "follow"),
    ),
    "report": ("Write the tables, the figures and the report.", ("report", "plots")),
}


def pipeline(*, from_source: bool) -> dict[str, Any]:
    """In the checkout, stages depend on their code. Elsewhere, on the installed version."""
    stages: dict[str, Any] = {}
    if not from_source:
        stages["version"] = {
            "cmd": "subprofile stage version",
            "always_changed": True,
            "outs": [{VERSION_FILE: {"cache": False}}],
        }
    # The settings make the same cohort again, so DVC need not keep a copy.
    stages["demo"] = _command(DEMO.summary, [DEMO], [], from_source)
    stages["demo"]["outs"] = [{"demo": {"cache": False}}]
    stages["normalize"] = _command(NORMALIZE.summary, [NORMALIZE], [_COHORT], from_source)
    stages["normalize"]["outs"] = [{"normalized": {"persist": True}}]
    for name, (summary, names) in _GROUPS.items():
        group = [stage for stage in (*STAGES, PLOTS) if stage.name in names]
        stages[name] = _command(summary, group, _inputs(group), from_source) | _outputs(group)
    stages["track"] = {
        "desc": "Log whatever MLflow lacks, as after a pull or when the store was deleted.",
        "cmd": "subprofile stage track",
        "deps": [f"results/{_IN_GIT}"],
        "always_changed": True,
    }
    return {"stages": stages, "plots": [f"results/{path}" for path in PLOTS.results]}


def _command(
    summary: str, group: list[Stage], inputs: list[str], from_source: bool
) -> dict[str, Any]:
    parts = sorted({part for stage in group for part in stage.code})
    code = [f"src/subprofile/{part}" for part in parts] if from_source else [VERSION_FILE]
    command = " ".join(["subprofile stage", *(stage.name for stage in group)])
    entry = {"desc": summary, "cmd": command, "deps": inputs + code}
    keys = [key for stage in group for key in stage.settings]
    if any(stage.takes_table for stage in group):
        keys.insert(0, "cohort")
    return entry | {"params": _outermost(keys, ".")} if keys else entry


def _inputs(group: list[Stage]) -> list[str]:
    written = tuple(path for stage in group for path in stage.writes)
    read = [path for stage in group for path in stage.reads if not is_within(path, written)]
    inputs = [f"results/{path}" for path in _outermost(read, "/")]
    if any(stage.takes_table for stage in group):
        return [_COHORT, "normalized", *inputs]
    return [_COHORT, *inputs] if any(stage.opens_named_files for stage in group) else inputs


def _outputs(group: list[Stage]) -> dict[str, Any]:
    outputs: dict[str, Any] = {}
    for path in (path for stage in group for path in stage.writes):
        options = {"persist": True} | ({"cache": False} if path in (_IN_GIT, _METRICS) else {})
        kind = "metrics" if path == _METRICS else "outs"
        outputs.setdefault(kind, []).append({f"results/{path}": options})
    return outputs


def _outermost(paths: Iterable[str], separator: str) -> list[str]:
    """Each once, and without those that lie in another."""
    unique = list(dict.fromkeys(paths))
    parents = tuple(path + separator for path in unique)
    return [path for path in unique if not path.startswith(parents)]


def pipeline_text(content: dict[str, Any]) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.default_flow_style, yaml.width = False, 120
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump(content, text := io.StringIO())
    return _HEADER + text.getvalue()
