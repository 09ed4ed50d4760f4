"""Wall time and peak memory of a whole command, its worker processes included."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Cost:
    seconds: float
    resident: float  # GB, summed over processes, so what they share counts more than once
    private: float  # GB of that which no file backs


def cost(*command, cwd=None, **env):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    peaks, done = [0, 0], threading.Event()

    def watch(parent):
        seen = set()
        while not done.wait(0.1):
            with suppress(psutil.Error, AttributeError):
                # A child that is about to start its own program shows its parent's memory again.
                children = parent.children(recursive=True)
                tree = [each for each in children if each.pid in seen]
                seen = {each.pid for each in children}
                used = [each.memory_info() for each in [parent, *tree]]
                peaks[0] = max(peaks[0], sum(m.rss for m in used))
                peaks[1] = max(peaks[1], sum(m.rss - m.shared for m in used))

    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=cwd,
            env=os.environ | {"PATH": path} | env,
            stdout=subprocess.DEVNULL,
            stderr=log,
        )
        threading.Thread(target=watch, args=[psutil.Process(process.pid)]).start()
        status = process.wait()
        seconds = time.perf_counter() - start
        done.set()
        log.seek(0)
        if status:
            raise RuntimeError(f"{command} failed:\n{log.read().decode()}")
    return Cost(seconds, peaks[0] / 1e9, peaks[1] / 1e9)


def best(*command, **options):
    """The quickest of five, for commands that change nothing."""
    return min((cost(*command, **options) for _ in range(5)), key=lambda each: each.seconds)
