"""Evaluations of a frozen model: a run for each, and a line on the pages of its versions."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from subprofile.errors import InputError
from subprofile.progress import say, warn
from subprofile.study.statistics.estimate import Estimate
from subprofile.tracking import experiments
from subprofile.tracking.backend import Connection, Store
from subprofile.tracking.model.run import CHECKSUM, extend_description
from subprofile.tracking.publishing import Publisher
from subprofile.tracking.records import SIMULATED, CohortDataset, RunRecord, fitted, plain

# The start of a version's tags, and the run's tag that fills them.
EVALUATION, _LINE = "evaluation", "result"


@dataclass(frozen=True)
class LoggedEvaluation:
    """Aggregates only. `metrics` has `n`, and may have `_low` and `_high` beside any other."""

    model_checksum: str
    centers: Sequence[str]
    metrics: Mapping[str, float]
    files: Mapping[str, bytes]
    simulated: bool
    pooled: bool = False
    notes: Sequence[str] = ()  # sentences that must go with the numbers

    def record(self) -> RunRecord:
        figures = []
        for key, label in (("auc", "AUC"), ("balanced_accuracy", "balanced accuracy")):
            if f"{key}_low" in self.metrics:
                figures.append(f"{label} {Estimate.of(self.metrics, key)}")
            elif key in self.metrics:
                figures.append(f"{label} {self.metrics[key]:.2f}")
        people, centers = int(self.metrics["n"]), "+".join(self.centers) or "an unnamed center"
        place = f"pooled over {centers}" if self.pooled else f"at {centers}"
        mark = " SIMULATED" if self.simulated else ""
        line = f"{place}, {people}{mark} people: {', '.join(figures)}"
        model = f"model {self.model_checksum[:8]}"
        paragraphs = [SIMULATED if self.simulated else "", f"The frozen {model}, {line}."]
        digest = hashlib.sha256(repr((line, sorted(self.metrics.items()))).encode()).hexdigest()
        return RunRecord(
            f"{model} {line}",
            "\n\n".join(plain(text) for text in [*paragraphs, *self.notes] if text),
            params={CHECKSUM: self.model_checksum, "centers": centers, "pooled": self.pooled},
            tags={
                _LINE: " ".join([f"{line}.", *self.notes]),
                "simulated": self.simulated,
                "data_digest": digest[:16],
            },
            metrics=self.metrics,
            files=lambda: self.files,
            dataset=CohortDataset.of(digest[:16], people, self.simulated),
        )


def log_evaluation(
    evaluations: LoggedEvaluation | Sequence[LoggedEvaluation],
    out: Path,
    model: Path | None = None,
    study: Path | None = None,
    prefix: str = "subprofile",
) -> bool:
    """Log to the store that `register` would use, or else to one in `out`. A failure only warns."""
    try:
        store = Store.of_model(model or out, study)
    except InputError:
        store = Store.of(out)
    try:
        with store.explained("log the evaluation"), store.connect() as connection:
            publisher = Publisher(connection, prefix, experiments.EVALUATIONS)
            for each in evaluations if isinstance(evaluations, Sequence) else [evaluations]:
                publisher.publish([each.record()])
                show_evaluations(connection, each.model_checksum)
    except InputError as error:
        warn(f"The results are saved, but are not in MLflow. {error}")
        return False
    say(f"Logged to MLflow. See it with: {store.ui_command}")
    return True


def show_evaluations(connection: Connection, checksum: str) -> None:
    """Give each version of this model a tag and a paragraph for each of its evaluations."""
    client = connection.client
    versions = client.search_model_versions(f"tags.{CHECKSUM} = '{checksum}'")
    places = [
        each.id
        for each in experiments.all_experiments(connection)
        if each.tags.get(experiments.MADE_AS, "").endswith(f"/{experiments.EVALUATIONS}")
    ]
    if not (versions and places):
        return
    for run in experiments.paged(client.search_runs, places, f"params.{CHECKSUM} = '{checksum}'"):
        key, line = f"{EVALUATION}_{run.data.tags['data_digest'][:6]}", fitted(run.data.tags[_LINE])
        for version in versions:
            if key not in version.tags:
                client.set_model_version_tag(version.name, version.version, key, line)
                extend_description(client, version, f"**Evaluation** {plain(line)}")
