"""Whole commands against release 0.1.0, in the same run, beside the target of each.

Both versions are cloned from this repository's history, and use this environment's libraries. So
commit your changes first.
"""

import compileall
import shutil
import subprocess
from pathlib import Path

from benchmarks import reading
from benchmarks.processes import cost

ROOT = Path(__file__).parents[1]
RELEASE = "986d0b4"


class Version:
    """A clone of one commit, and its commands."""

    def __init__(self, commit, folder):
        self.clone, self.results = folder / "clone", folder / "results"
        subprocess.run(["git", "clone", "--quiet", ROOT, self.clone], check=True)
        subprocess.run(["git", "checkout", "--quiet", commit], cwd=self.clone, check=True)
        compileall.compile_dir(self.clone / "src", quiet=1)  # as installing does
        self.experiments = ["--params", self.clone / "params.yaml"]

    def seconds(self, *command, cwd=None):
        # With a cache folder of its own, so that the first run is that of a new machine.
        own = {"PYTHONPATH": str(self.clone / "src"), "XDG_CACHE_HOME": str(self.results.parent)}
        return cost(*command, cwd=cwd or self.clone.parent, **own).seconds

    def run(self, table, *options, again=False):
        if not again:
            shutil.rmtree(self.results, ignore_errors=True)
        return self.seconds("subprofile", "run", table, "--out", self.results, *options)

    def gigabytes(self):
        """Of the demo, its results and DVC's cache."""
        folders = [self.clone / name for name in ("demo", "results", ".dvc/cache")]
        files = [path.stat() for folder in folders for path in folder.rglob("*") if path.is_file()]
        return sum({file.st_ino: file.st_size for file in files}.values()) / 1e9


def show(title, before, now, target, unit="s"):
    ratio = before / now
    goal = f"{target:g}x | {'yes' if ratio >= target else 'no'}" if target else "|"
    print(
        f"| {title} | {before:.1f} {unit} | {now:.1f} {unit} | {ratio:.1f}x | {goal} |", flush=True
    )


def compare(scratch, seed, table, sklvq_seconds):
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()
    versions = old, new = Version(RELEASE, scratch / "old"), Version(head, scratch / "new")
    small, demo = (scratch / f"cohort{size}" / "participants.csv" for size in (60, 304))
    for cohort, size in ((small, 60), (demo, 304)):
        new.seconds("subprofile", "simulate", cohort.parent, "--seed", seed, "--size", size)

    print("\n| Command | Release | Now | Ratio | Target | Holds |\n|---|--:|--:|--:|--:|---|")
    show("The first `run`, 60 scans, which compiles", *(each.run(small) for each in versions), None)
    show("`run`, 60 scans", *(each.run(small) for each in versions), 2.5)
    whole = [each.run(demo, *each.experiments) for each in versions]
    show("`run`, the demo's 304 scans", *whole, 2)
    show("The same, against sklvq's fits alone", sklvq_seconds, whole[1], 10)
    for title, change, target in (
        ("The same again, unchanged", [], 10),
        ("Again, with `tuning.trials=10`", ["--set", "tuning.trials=10"], None),
    ):
        times = [each.run(demo, *each.experiments, *change, again=True) for each in versions]
        show(title, *times, target)
    # Only what the release computes too, which shows how much of the gap is new work.
    same = ["--set", "features=[]", "--set", "covariates=[]"]
    title = "`run`, 304 scans, without the new features and covariates"
    show(title, whole[0], new.run(demo, *new.experiments, *same), None)
    published = ["--set", "protocol=published"]
    times = [each.run(demo, *each.experiments, *published) for each in versions]
    show("`protocol: published`", *times, 2)
    if table:
        show(f"`run`, {table.name}", *(each.run(table.absolute()) for each in versions), 2.5)
    show("A first `dvc repro`", *(v.seconds("dvc", "repro", cwd=v.clone) for v in versions), 2)
    show("Disk for the demo, with its DVC cache", old.gigabytes(), new.gigabytes(), 2, "GB")
    for size in (36, 304):  # a small cohort shows what is done once for all scans
        read = reading.measure(size)
        peer, title = read["ingest_ms"] * read["ingest_speedup"], f"Ingest of one of {size} scans"
        show(f"{title}, against NiftiMasker", peer, read["ingest_ms"], 2, "ms")
