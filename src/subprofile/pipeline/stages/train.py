"""The `train` stages: one family's experiments, each as a job, written to plain files."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from subprofile.files.workspace import Workspace, read_json, write_json
from subprofile.pipeline.compute import workers
from subprofile.pipeline.saved import load_data
from subprofile.progress import progress
from subprofile.provenance import code_digest, versions
from subprofile.settings.joined import Settings
from subprofile.study.classifiers.estimator import own_classifiers
from subprofile.study.features.maker import FeatureMaker
from subprofile.study.new_centers import center_identification
from subprofile.study.outcome import Outcome, run_experiment
from subprofile.study.results import FamilyResults
from subprofile.study.settings import FAMILIES, Experiment, Family, TrainingSettings

T = TypeVar("T")


def train(
    workspace: Workspace, settings: Settings, family: Family, own: Mapping[str, Any] | None = None
) -> None:
    """`own` are the user's scikit-learn classifiers, by name."""
    work = workspace.start(family)
    plan = read_json(workspace.work("plan") / f"{family}.json")
    info = read_json(workspace.work("scores") / "scores.json")
    data, used = load_data(workspace), TrainingSettings(**plan["settings"])
    experiments = {name: Experiment(**each) for name, each in plan["experiments"].items()}
    others = own_classifiers(own or {}, used.seed)
    # The largest first, so that no worker is left alone with one at the end.
    order = sorted(
        experiments, key=lambda name: -(data.people.labels(experiments[name]) >= 0).sum()
    )
    jobs = [
        delayed(_one_thread)(run_experiment, data, name, experiments[name], used, others)
        for name in order
    ]
    if identify := family == "transfer" and bool(used.harmonization.methods):
        jobs.append(delayed(_one_thread)(center_identification, data, used))
    done = []
    with (
        workers(settings.compute, [data]),
        progress(f"Training {family}", len(jobs)) as advance,
    ):
        for result in Parallel(return_as="generator", batch_size=1)(jobs):
            done.append(result)
            advance()
    identification = done.pop() if identify else []
    outcomes = {name: done[order.index(name)] for name in experiments}
    notes = []
    if family == FAMILIES[0]:
        missing = info.get("unavailable", {}).items()
        notes = [f"There are no {n} features: {why}." for n, why in missing if used.wants(n)]
    results = FamilyResults(
        settings=used,
        lead=FeatureMaker(data, used).lead,
        results=[result for each in outcomes.values() for result in each.results],
        comparisons=[test for each in outcomes.values() for test in each.comparisons],
        identification=identification,
        notes=notes + [note for each in outcomes.values() for note in each.notes],
        simulated=info["simulated"],
        data=info["digest"],
        code=code_digest(),
        versions=versions(),
    )
    (work / "results.json").write_text(results.model_dump_json(), encoding="utf-8")
    relevances = {
        variant.label(name): matrix.astype(np.float32)
        for name, each in outcomes.items()
        for variant, matrix in each.relevances.items()
    }
    np.savez(work / "relevances.npz", allow_pickle=False, **relevances)
    _save_private(work, outcomes)


def _one_thread(job: Callable[..., T], *arguments: object) -> T:
    """A cluster's workers do not inherit the limit."""
    with threadpool_limits(1):
        return job(*arguments)


def _save_private(work: Path, outcomes: dict[str, Outcome]) -> None:
    for key in ("predictions", "places") if outcomes else ():
        table = pd.concat([getattr(outcome, key) for outcome in outcomes.values()])
        table.to_parquet(work / f"{key}.parquet", index=False)
    listed, arrays = list[dict[str, object]](), dict[str, np.ndarray]()
    for name, outcome in outcomes.items():
        for variant, recipe in outcome.recipes.items():
            for key, value in recipe.mixture.items():
                arrays[f"{len(listed)}/{key}"] = value.astype(np.float32)  # as the maps are
            result = {
                "experiment": name,
                "features": variant.features,
                "classifier": variant.classifier,
            }
            entry: dict[str, object] = {
                "result": result,
                "classes": outcome.results[0].design.classes,
            }
            entry["people"] = outcome.results[0].n
            listed.append(entry | {"maps": recipe.maps, "offsets": recipe.offsets})
    write_json(work / "recipes.json", listed)
    np.savez(work / "recipes.npz", allow_pickle=False, **arrays)
