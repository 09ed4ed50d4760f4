"""Running the product as users do."""

import os
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.warm import run_command

ROOT = Path(__file__).parents[1]
SHARED_DATA = ROOT.parent / "shared" / "data"
# Every kind of result, with little of each.
QUICK = [
    "validation.folds=3",
    "validation.repeats=1",
    "tuning.trials=3",
    "tuning.folds=2",
    "harmonization.folds=2",
    "maps.bootstraps=20",
    "compute.workers=1",
]
# One cross-validated experiment and one transfer of params.yaml.
FEW = [
    "experiments={E9: {family: within, classes: [HC, PD, AD], centers: [UMCG]}, "
    "E25: {family: transfer, classes: [HC, PD], centers: [CUN], test: [UMCG]}}",
    "harmonization.leave_one_center_out=false",
]
GIT = {
    f"GIT_{who}_{key}": value
    for who in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "T"), ("EMAIL", "t@example.org"))
}


def sets(*overrides):
    return [word for override in overrides for word in ("--set", override)]


def environment(**extra):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return os.environ | {"PATH": path} | extra


def call(*command, status=0, env=None, **options):
    """Run a program of this environment. It must exit with `status`, and print no traceback."""
    done = subprocess.run(
        list(map(str, command)),
        capture_output=True,
        text=True,
        env=environment(**(env or {})),
        **options,
    )
    return _checked(done, status)


def cli(*arguments, status=0, env=None, cwd="."):
    """The same for `subprofile`, with its libraries imported already."""
    words = list(map(str, arguments))
    return _checked(run_command(words, environment(**(env or {})), Path(cwd).absolute()), status)


def _checked(done, status):
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def started(*command, env=None, **options):
    """A background process, which is ended afterwards with all that it started."""
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
    process = subprocess.Popen(list(map(str, command)), env=environment(**(env or {})), **options)
    try:
        yield process
    finally:
        kill(process)


def kill(process):
    if process.poll() is None:
        for each in [*psutil.Process(process.pid).children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
    process.wait()


def wait_until(condition, process):
    for _ in range(6000):
        if condition():
            return
        assert process.poll() is None, "the process ended early"
        time.sleep(0.02)
    raise TimeoutError


@contextmanager
def serve(*command, health="/health", **options):
    """Start a server on a free loopback port, given as `--port`, and yield its address."""
    port = free_port()
    address = f"http://127.0.0.1:{port}"

    def answers():
        try:
            return urllib.request.urlopen(address + health, timeout=5).status == 200
        except OSError:
            return False

    with started(*command, "--port", port, **options) as process:
        wait_until(answers, process)
        yield address
