"""MLflow's own programs: its command line, and its UI on a study's store."""

import json
import os
import re
import runpy
import socket
import sys
from pathlib import Path

from subprofile.errors import InputError, Problem
from subprofile.progress import say
from subprofile.tracking import experiments, internals
from subprofile.tracking.backend import Store
from subprofile.tracking.records import StoredExperiment

_HOST = "127.0.0.1"


def run_mlflow(arguments: list[str]) -> None:
    """In this process, since on Windows no process can hand itself over to another."""
    # MLflow starts `dvc`, `uvicorn` and `subprofile` by name.
    os.environ["PATH"] = os.pathsep.join(
        [str(Path(sys.executable).parent), os.environ.get("PATH", "")]
    )
    sys.argv = ["mlflow", *arguments]
    runpy.run_module("mlflow", run_name="__main__")


def open_ui(study: Path | None, port: int) -> None:
    store = Store.existing(study)
    with store.explained("open the store"), store.connect() as connection:
        found = [each for each in experiments.all_experiments(connection) if not each.deleted]
    if store.is_server:
        address = re.sub(r"://[^/]*@", "://", store.uri).rstrip("/")
        say(f"The runs are on a server. Open {address}/{_first_page(found, experiments.RESULTS)}")
        return
    import uvicorn

    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        cause = f"port {port} cannot be used ({os.strerror(error.errno or 0)})"
        raise InputError(Problem(cause, "Choose another with --port.")) from None
    script = _preferences(found)
    application = internals.web_application(
        store.uri,
        store.artifacts or Path("mlruns").resolve(),
        lambda page: page.replace("<head>", f"<head>{script}", 1),
    )
    say(f"The MLflow UI is at http://{_HOST}:{port}/{_first_page(found, None)}")
    say("Stop it with Ctrl+C.")
    uvicorn.Server(uvicorn.Config(application, log_level="warning")).run([listener])


def _first_page(found: list[StoredExperiment], view: str | None) -> str:
    """The newest list of studies, or else of evaluations, or else all experiments."""
    for kind in (experiments.STUDIES, experiments.EVALUATIONS):
        for each in found:
            if each.tags.get(experiments.MADE_AS, "").endswith(f"/{kind}"):
                return experiments.view_address(each.id, view)
    return "#/experiments?workflowType=machine_learning"


def _preferences(found: list[StoredExperiment]) -> str:
    """A script that sets what the browser has no preference on yet.

    MLflow otherwise opens on its pages for language models, beside a chat with one.
    """
    preferences: dict[str, object] = {
        "mlflow.workflowType_v1": "machine_learning",
        "mlflow.assistant.fab.autoOpenedOnFirstLoad_v1": True,
        "_mlflow_model_registry_promo_modal_dismissed_v1": True,
    }
    for each in found:
        key = f'MLflowLocalStorage-1.1-ExperimentPage-["{each.id}"]-ReactComponentState'
        preferences[key] = experiments.LAYOUT
    return (
        f"<script>for (const [key, value] of Object.entries({json.dumps(preferences)})) "
        "localStorage[key] ??= JSON.stringify(value)</script>"
    )
