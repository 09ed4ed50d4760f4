"""A portable model as an MLflow run, and what its pages say about it."""

import json
from functools import cached_property
from typing import TYPE_CHECKING

from subprofile.errors import InputError, Problem
from subprofile.model.card import weakness
from subprofile.model.folder import CARD, MODEL, TEXT, checksum
from subprofile.study.statistics.estimate import Estimate
from subprofile.tracking.model.pyfunc import pyfunc_files
from subprofile.tracking.publishing import Publisher, local_folder
from subprofile.tracking.records import (
    SIMULATED,
    CohortDataset,
    RunRecord,
    StoredRun,
    fitted,
    markdown_table,
    plain,
)

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import ModelVersion

PYFUNC, CHECKSUM = "model", "model_checksum"
_WARNINGS = {
    "confounded": "CONFOUNDED",
    "not_shown": "not all classes told apart",
    "untested": "untested",
}


class ModelFacts:
    """Read from a model's checked files. `center` names the one that an adapted model suits."""

    def __init__(self, files: dict[str, bytes], center: str = "") -> None:
        self.files, self.checksum = files, checksum(files)
        self.card = json.loads(files[CARD])
        self.simulated: bool = self.card["simulated"]
        self.adapted = bool(self.card["adapted"])
        if center and not self.adapted:
            raise InputError(Problem("--center is only for an adapted model", "Leave it out."))
        self.center: str = center or (self.card["adapted"] or {}).get("center") or ""
        self.reads_scans = not json.loads(files[MODEL])["columns"]
        self.classes = "+".join(self.card["classes"]) or "an imported pattern"
        performance = self.card["performance"] or {}  # an imported pattern was never tested
        self.nested, self.centers = performance.get("nested"), performance.get("centers", [])

    def estimate(self, metric: str) -> Estimate | None:
        return Estimate.of(self.nested, metric) if self.nested else None

    def at_other_centers(self, kind: str = "as_is") -> list[float]:
        return [each[kind]["value"] for each in self.centers if each.get(kind)]

    @cached_property
    def weakness(self) -> str:
        return weakness(self.card) if self.nested else "it has not been tested"

    @property
    def verdict(self) -> str:
        """In the words of a result's verdict: `yes` if every pair of classes is told apart."""
        if not self.nested:
            return "untested"
        pairs = self.card["performance"].get("pairs", [])
        if any(pair["word"] == "confounded" for pair in pairs):
            return "confounded"
        return "not_shown" if self.weakness else "yes"

    @property
    def suits(self) -> str:
        if self.adapted:
            return f"only {self.center or 'the center that it was adapted to'}"
        if not self.nested:
            return "scans processed like its pattern's own"
        return "its training centers; adapt it elsewhere"

    @property
    def name(self) -> str:
        parts = [f"model {self.checksum[:8]}: {self.classes}"]
        if self.adapted:
            parts.append(f"adapted to {self.center or 'one center'}")
        if self.verdict != "yes":
            parts.append(_WARNINGS[self.verdict])
        if accuracy := self.estimate("balanced_accuracy"):
            parts.append(f"balanced accuracy {accuracy.value:.2f}")
        if elsewhere := self.at_other_centers():
            parts.append(f"down to {min(elsewhere):.2f} at a held-out center")
        return ", ".join(parts)

    def headline_metrics(self) -> dict[str, float]:
        metrics = {key: self.nested[key] for key in ("auc", "balanced_accuracy") if self.nested}
        return metrics | self._center_means()

    def _center_means(self) -> dict[str, float]:
        return {
            f"held_out_centers_{kind}": sum(values) / len(values)
            for kind in ("as_is", "with_controls", "unlabeled")
            if (values := self.at_other_centers(kind))
        }

    def tags(self) -> dict[str, str]:
        lineage = self.card["lineage"]
        tags = {key: lineage.get(key) or "none" for key in ("data_digest", "code_digest")}
        return tags | {
            "source_experiment": lineage.get("source_experiment") or "all",
            "simulated": str(self.simulated),
            "verdict": self.verdict,
        }

    def description(self, usage: str = "") -> str:
        """The card's own words, with what a reader must not miss first."""
        summary = self.card["summary"]
        paragraphs = [
            f"**{SIMULATED}**" if self.simulated else "",
            f"**Adapted: it suits {plain(self.suits)}.**" if self.adapted else "",
            f"**Caution: {plain(self.weakness)}.**" if self.weakness else "",
            plain(f"{summary['method']} The input is {self.card['input']}."),
            usage,
            plain(summary["estimate"]),
            "**Limits**",
            "\n".join(f"- {plain(caution)}" for caution in summary["cautions"]),
            markdown_table([list(map(plain, row)) for row in summary["centers"]]),
            f"The whole card is {TEXT}, among the run's artifacts.",
        ]
        return "\n\n".join(filter(None, paragraphs))

    def _artifacts(self) -> dict[str, bytes]:
        pyfunc = {f"{PYFUNC}/{name}": each for name, each in pyfunc_files(self.files).items()}
        return {TEXT: self.files[TEXT]} | pyfunc

    def record(self) -> RunRecord:
        figures = (self.nested or {}).items()
        metrics = {f"nested_{key}": v for key, v in figures if isinstance(v, int | float)}
        params = {f"chosen_{key}": value for key, value in (self.card["choice"] or {}).items()}
        tags, dataset = self.tags(), None
        if self.nested:
            people = self.card["data"]["people"]
            dataset = CohortDataset.of(tags["data_digest"], people, self.simulated)
        return RunRecord(
            self.name,
            self.description(),
            params | {CHECKSUM: self.checksum},
            tags,
            metrics | self._center_means(),
            files=self._artifacts,
            dataset=dataset,
        )


def has_files(address: str, tracking_uri: str) -> bool:
    """By a run's address, since a client remembers where its files were before a move."""
    if folder := local_folder(address):
        return (folder / PYFUNC / "MLmodel").is_file()
    from mlflow.artifacts import list_artifacts

    listed = list_artifacts(f"{address}/{PYFUNC}", tracking_uri=tracking_uri)
    return any(file.path.endswith("MLmodel") for file in listed)


def log_model(publisher: Publisher, facts: ModelFacts) -> StoredRun:
    """The model's run, which is added or completed if need be."""
    (run_id,) = publisher.publish([record := facts.record()])
    (run,) = (run for run in publisher.stored(facts.tags()["data_digest"]) if run.id == run_id)
    if not has_files(run.address, publisher.connection.uri):
        publisher.log_files(run.id, run.address, record)
    return run


def extend_description(client: "MlflowClient", version: "ModelVersion", text: str) -> None:
    """Users' own notes stay. What MLflow has no room for is left out."""
    before = client.get_model_version(version.name, version.version).description or ""
    if (joined := f"{before}\n\n{text}".strip()) == fitted(joined):
        client.update_model_version(version.name, version.version, joined)
