"""Commands in processes of their own that need not import the libraries again.

Each is a fork of a server that has imported them. Tests of what a command imports, or of how it
starts and ends, use `call("subprofile", ...)`.
"""

import multiprocessing
import os
import sys
from pathlib import Path
from subprocess import CompletedProcess
from tempfile import TemporaryDirectory

from subprofile.cli import main
from subprofile.pipeline.graph import STAGES

_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(
    [
        "subprofile.cli",
        "subprofile.pipeline.run",
        *(name for stage in STAGES for name in (stage.module, *stage.late_imports)),
    ]
)


def run_command(arguments, env, cwd):
    with TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdout", "stderr")]
        process = _SERVER.Process(target=_command, args=[arguments, env, cwd, streams])
        process.start()
        process.join()
        texts = [file.read_text(encoding="utf-8") for file in streams]
    return CompletedProcess(arguments, process.exitcode, *texts)


def _command(arguments, env, cwd, streams):
    for number, file in enumerate(streams, 1):
        os.dup2(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_APPEND), number)
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    sys.argv = ["subprofile", *arguments]
    try:
        main()
    finally:
        for idle_worker in multiprocessing.active_children():  # else it would be waited for
            idle_worker.terminate()
