"""Where a study's CPU time goes, in one process: by stage, and in the steps that train.

    python -m benchmarks.stages TABLE [--params FILE] [KEY=VALUE...]

On two cores, a run cannot take less than half of the total.
"""

import argparse
import time
from collections import Counter
from functools import wraps
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from subprofile.files.workspace import open_workspace
from subprofile.memory import collect_rarely, reuse_memory
from subprofile.offline import prepare_environment
from subprofile.pipeline.graph import STAGES
from subprofile.pipeline.stages.track import track
from subprofile.settings.loading import load_settings
from subprofile.study.kernels import load_kernels
from subprofile.study.settings import FAMILIES
from subprofile.tables.table import read_table

SECONDS, CALLS = Counter(), Counter()


def watch(title, owner, name):
    """Count the calls of a function, and their time."""
    function = getattr(owner, name)

    @wraps(function)
    def timed(*arguments, **options):
        start = time.process_time()
        try:
            return function(*arguments, **options)
        finally:
            SECONDS[title] += time.process_time() - start
            CALLS[title] += 1

    setattr(owner, name, timed)


def watch_training():
    from optuna import Trial

    from subprofile.methods import svm
    from subprofile.methods.gmlvq import waypoint
    from subprofile.study.features import bilateral, ssm

    watch("GMLVQ's compiled kernel", waypoint, "descend")
    watch("The SVM's solvers", svm, "_by_libsvm")
    watch("The SVM's solvers", svm, "separating_plane")
    watch("PCA of the bilateral features", bilateral.BilateralSource, "_fit")
    watch("SSM/PCA", ssm, "decompose")
    watch("Optuna's sampler", Trial, "suggest_int")


def profile(table, settings):
    for stage in STAGES:
        for module in (stage.module, *stage.late_imports):
            import_module(module)
    load_kernels()
    watch_training()
    stages, cohort = Counter(), read_table(table, settings.table, project=settings.project)

    def ended(name):
        stages[name] += time.process_time() - stages.total()

    ended("imports")
    with TemporaryDirectory() as out, open_workspace(Path(out)) as workspace:
        for stage in STAGES:
            stage.run(workspace, settings, *([cohort] if stage.takes_table else []))
            workspace.seal(stage.name)
            crossed = stage.name in FAMILIES and stage.name != "transfer"
            ended("cross-validation" if crossed else stage.name)
        workspace.commit()
        track(workspace, settings)
        ended("MLflow")
    print("| Stage | CPU seconds |\n|---|--:|")
    for name, seconds in [*stages.items(), ("Total", stages.total())]:
        print(f"| {name} | {seconds:.1f} |")
    print("\n| Of that | Calls | CPU seconds |\n|---|--:|--:|")
    for name, seconds in SECONDS.most_common():
        print(f"| {name} | {CALLS[name]:,} | {seconds:.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--params", type=Path)
    given = parser.parse_intermixed_args()
    for prepare in (prepare_environment, collect_rarely, reuse_memory):  # as the command does
        prepare()
    profile(given.table, load_settings(given.params, [*given.overrides, "compute.workers=1"]))
