"""`subprofile init`: a DVC study of one's own, run by the installed package."""

import shutil
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

from ruamel.yaml import YAML

from subprofile.errors import InputError, Problem

_COPIED = ("params.yaml", "MLproject", ".gitignore", ".dvcignore", ".dvc/config", ".dvc/plots.html")
_VERSION = "subprofile.version"
_README = """\
# A subprofile study

`dvc repro` runs the study that `params.yaml` describes, into `results/`. At first that is a
simulated cohort. For your own scans:

1. Put them in `data/`, with their table as `data/participants.csv`.
2. Run `subprofile check data/participants.csv`, then `dvc add data`.
3. In `params.yaml`, set `cohort.folder` to `data`.
4. Run `dvc repro`, and read `results/report.html`.
"""


def start_study(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(Problem("is not an empty folder", "Name a new one.", file=str(folder)))
    if not shutil.which("git"):
        raise InputError(Problem("git is not installed", "Install it, or use `subprofile run`."))
    folder.mkdir(parents=True, exist_ok=True)
    for command in (["git"], [sys.executable, "-m", "dvc"]):
        subprocess.run([*command, "init", "--quiet"], cwd=folder, check=True)
    template, yaml = files("subprofile_study"), YAML()
    yaml.indent(mapping=2, sequence=4, offset=2)
    for name in _COPIED:
        (folder / name).write_bytes(template.joinpath(name).read_bytes())
    (folder / "README.md").write_text(_README)

    params = yaml.load(folder / "params.yaml")
    for key in ("patterns", "experiments"):
        params[key] = "auto"
    yaml.dump(params, folder / "params.yaml")

    # There is no source here to depend on, so stages depend on the installed version instead.
    pipeline = yaml.load(template.joinpath("dvc.yaml").read_bytes())
    for stage in pipeline["stages"].values():
        stage = stage.get("do", stage)
        stage["deps"] = [*(dep for dep in stage["deps"] if not dep.startswith("src/")), _VERSION]
    version = {"cmd": f"subprofile --version > {_VERSION}", "always_changed": True}
    pipeline["stages"].insert(0, "version", version | {"outs": [{_VERSION: {"cache": False}}]})
    yaml.dump(pipeline, folder / "dvc.yaml")
