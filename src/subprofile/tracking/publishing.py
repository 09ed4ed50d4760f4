"""Putting runs in a store, however often and by however many people it is asked for.

A run that is there is left alone, and one that a crash cut short is completed.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING
from urllib.request import url2pathname

from subprofile.tracking.backend import Connection
from subprofile.tracking.experiments import experiment, paged
from subprofile.tracking.internals import insert_runs, stored_runs
from subprofile.tracking.records import DESCRIPTION, KEY, PARENT, RunRecord, StoredRun

if TYPE_CHECKING:
    from mlflow.entities import Run

_ATTEMPTS = 5
_WHICH = ("experiment", "features", "classifier", "tuned", "harmonization", "model_checksum")


class Publisher:
    """Writes to one experiment. `added` counts the runs that it made or completed."""

    def __init__(self, connection: Connection, prefix: str, kind: str) -> None:
        self.connection = connection
        self.experiment = experiment(connection, prefix, kind)
        self.id = self.experiment.id
        self.added = 0

    def publish(self, records: Sequence[RunRecord]) -> list[str]:
        """The runs' ids, in order. The records must share their `data_digest`."""
        if self.connection.database:
            return self._publish(records)
        from mlflow.exceptions import MlflowException

        # A server has no lock, so a teammate's writes to the same runs can cross ours.
        for _ in range(_ATTEMPTS - 1):
            try:
                before = self.added
                ids = self._publish(records)
                if self.added == before:
                    return ids
            except MlflowException:
                continue
        return self._publish(records)

    def _publish(self, records: Sequence[RunRecord]) -> list[str]:
        runs = self._without_doubles(self.stored(str(records[0].tags["data_digest"])))
        known = {run.tags.get(KEY): run for run in runs}
        earlier = self._of_first_release(runs, records[0].tags.get("code_digest"))
        present, now = {run.id for run in runs}, int(time.time() * 1000)
        ids: dict[str, str] = {}
        for nested in (False, True):
            new = {}
            for position, record in enumerate(records):
                if nested != (record.parent is not None):
                    continue
                links = {**self.connection.origin, **record.links}
                if record.parent:
                    links[PARENT] = ids[record.parent.key]
                # Lists load the newest runs first.
                linked = replace(record, links=links, start=now - position)
                like = _likeness(record.text_params, record.metrics)
                if run := known.get(record.key) or earlier.get(like):
                    ids[record.key] = run.id
                    self._complete(run, linked, present)
                else:
                    new[record.key] = linked
            ids |= zip(new, self._add(list(new.values())), strict=True)
        return [ids[record.key] for record in records]

    def stored(self, data_digest: str) -> list[StoredRun]:
        if self.connection.database:
            return stored_runs(self.connection.database, self.id, data_digest)
        found = paged(
            self.connection.client.search_runs, [self.id], f"tags.data_digest = '{data_digest}'"
        )
        return [_stored_run(run) for run in found]

    def _of_first_release(self, runs: list[StoredRun], code: object) -> dict[object, StoredRun]:
        """Release 0.1.0 wrote no descriptions and another digest, so its runs go by content."""
        found = {}
        for run in runs:
            if DESCRIPTION not in run.tags and run.tags.get("code_digest") == code:
                data = self.connection.client.get_run(run.id).data
                found[_likeness(data.params, data.metrics)] = run
        return found

    def _without_doubles(self, runs: list[StoredRun]) -> list[StoredRun]:
        """Teammates who publish at once can each add a run. All agree on which one stays."""
        kept: dict[str, StoredRun] = {}
        for run in sorted(runs, key=lambda run: (run.start, run.id)):
            if kept.setdefault(run.tags.get(KEY, run.id), run) is not run:
                self.connection.client.delete_run(run.id)
        return list(kept.values())

    def _add(self, records: list[RunRecord]) -> list[str]:
        location = self.experiment.location
        if self.connection.database and local_folder(location):
            ids = insert_runs(self.connection.database, self.id, location, records)
            self.added += len(ids)
            for run_id, record in zip(ids, records, strict=True):
                self.log_files(run_id, f"{location}/{run_id}/artifacts", record)
            return ids
        ids = []
        for record in records:
            run = _stored_run(
                self.connection.client.create_run(self.id, record.start, record.all_tags)
            )
            self._log(run, record)
            ids.append(run.id)
        return ids

    def _complete(self, run: StoredRun, record: RunRecord, present: set[str]) -> None:
        wanted = record.all_tags
        missing = wanted.keys() - run.tags.keys()
        if run.tags.get(KEY) != record.key:
            missing.add(KEY)
        if record.parent and run.tags.get(PARENT) not in present:
            missing.add(PARENT)
        if missing:
            from mlflow.entities import RunTag

            tags = [RunTag(key, wanted[key]) for key in missing]
            self.connection.client.log_batch(run.id, tags=tags)
        folder = local_folder(run.address)
        if run.status != "FINISHED":
            self._log(run, record)
        elif self.connection.database and folder and not folder.exists():
            self.log_files(run.id, run.address, record)

    def _log(self, run: StoredRun, record: RunRecord) -> None:
        from mlflow.entities import Dataset, DatasetInput, Metric, Param

        # With the run's own time, logging a value again after a crash adds nothing.
        metrics = [Metric(name, value, run.start, step) for name, step, value in record.points()]
        params = [Param(*pair) for pair in record.text_params.items()]
        self.connection.client.log_batch(run.id, metrics, params)
        if record.dataset:
            self.connection.client.log_inputs(
                run.id, [DatasetInput(Dataset(**asdict(record.dataset)))]
            )
        self.log_files(run.id, run.address, record)
        self.connection.client.set_terminated(run.id)
        self.added += 1

    def log_files(self, run_id: str, address: str, record: RunRecord) -> None:
        if self.connection.database and (folder := local_folder(address)):
            # A new folder is written under another name, since one that exists counts as whole.
            draft = folder if folder.exists() else folder.with_name("draft")
            _write(record.files(), draft)
            draft.rename(folder)
            return
        with TemporaryDirectory() as temporary:
            _write(record.files(), Path(temporary))
            self.connection.client.log_artifacts(run_id, temporary)


def _stored_run(run: "Run") -> StoredRun:
    info = run.info
    return StoredRun(info.run_id, info.status, info.start_time, info.artifact_uri, run.data.tags)


def _likeness(params: Mapping[str, str], metrics: Mapping[str, float]) -> object:
    figures = (round(metrics.get(name, 0), 6) for name in ("auc", "balanced_accuracy"))
    return *map(params.get, _WHICH), *figures


def local_folder(address: str) -> Path | None:
    if not address.startswith("file://"):
        return None
    return Path(url2pathname(address.removeprefix("file://")))


def _write(files: Mapping[str, bytes], folder: Path) -> None:
    for inner in {name.rpartition("/")[0] for name in files} | {""}:
        (folder / inner).mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
