"""The `track` stage: put a finished study in MLflow. A failure here loses nothing."""

import hashlib
import shlex
from collections import ChainMap
from contextlib import ExitStack
from pathlib import Path

from subprofile.errors import InputError
from subprofile.files.workspace import Workspace, read_json, read_workspace
from subprofile.progress import say, warn
from subprofile.provenance import code_digest
from subprofile.settings.joined import Settings
from subprofile.study.settings import FAMILIES
from subprofile.tracking.backend import Store

_RECEIPT = ".published"


def experiment_prefix(workspace: Workspace, settings: Settings) -> str:
    """As set now, or else as the study was run."""
    saved = workspace.work("plan") / "tracking.json"
    if "tracking" in settings.model_fields_set or not saved.is_file():
        return settings.tracking.experiment
    return read_json(saved)


def track(workspace: Workspace, settings: Settings) -> bool:
    """Returns whether the store now holds the study."""
    store, prefix = Store.of(workspace.root), experiment_prefix(workspace, settings)
    try:
        with store.explained("take the runs"):
            added = (
                0 if _is_current(workspace, store, prefix) else _publish(workspace, store, prefix)
            )
    except InputError as error:
        warn(f"The results are saved, but are not in MLflow. {error}")
        warn(f"Publish them later with: subprofile publish {shlex.quote(str(workspace.root))}")
        return False
    say(f"MLflow: {added} runs added. Compare runs with: {store.ui_command}")
    return True


def _publish(workspace: Workspace, store: Store, prefix: str) -> int:
    import numpy as np

    from subprofile.pipeline.saved import load_finished
    from subprofile.tracking.study.publish import publish_study

    with ExitStack() as stack:
        files = (workspace.work(family) / "relevances.npz" for family in FAMILIES)
        matrices = ChainMap(*(stack.enter_context(np.load(f)) for f in files if f.is_file()))
        added = publish_study(store, prefix, load_finished(workspace), workspace.root, matrices)
    if store.artifacts:
        (store.artifacts / _RECEIPT).write_text(_state(workspace, store, prefix))
    return added


def _is_current(workspace: Workspace, store: Store, prefix: str) -> bool:
    """Whether a local store is known to hold everything, which spares importing MLflow."""
    if not (store.database and store.artifacts and store.database.is_file()):
        return False
    receipt = store.artifacts / _RECEIPT
    return receipt.is_file() and receipt.read_text() == _state(workspace, store, prefix)


def _state(workspace: Workspace, store: Store, prefix: str) -> str:
    """Changes with the results, and with a local store's place or content."""
    assert store.database is not None
    stat = store.database.stat()
    place = store, prefix, stat.st_size, stat.st_mtime_ns, code_digest("tracking")
    digest = hashlib.sha256(repr(place).encode())
    files = [workspace.work(family) / "results.json" for family in FAMILIES]
    files += [workspace.root / "report.html", *sorted(workspace.root.glob("model/*.json"))]
    for file in filter(Path.is_file, files):
        digest.update(file.read_bytes())
    return digest.hexdigest()


def publish_folder(folder: Path, settings: Settings) -> bool:
    with read_workspace(folder, *FAMILIES, "model", "report") as workspace:
        return track(workspace, settings)
