"""Which stages are up to date, by a digest of all that each depends on."""

import hashlib
import json
from collections.abc import Iterable
from functools import reduce
from pathlib import Path
from typing import Any

import joblib

from subprofile.errors import InputError
from subprofile.files.workspace import Workspace, read_cache, write_json
from subprofile.images.files import locate
from subprofile.pipeline.graph import STAGES, Stage, is_within
from subprofile.progress import Message
from subprofile.provenance import code_digest, versions
from subprofile.settings.joined import Settings
from subprofile.tables.table import Table

_RECORD = ".subprofile-record"


def scan_files(table: Table) -> list[Path]:
    """Of everyone, trained on or projected."""
    tables = [table, table.projected]
    return [Path(scan) for each in tables if each is not None for scan in each.rows["scan"] if scan]


class StageRecord:
    """What each stage in a folder was made from, and what it said.

    That is kept in the stage's work folder, so DVC versions it with the stage's files.
    """

    def __init__(self, workspace: Workspace, settings: Settings, table: Table | None) -> None:
        self._workspace = workspace
        self._settings = settings.model_dump(mode="json")
        self._versions = versions()
        # Taken before reading, so that a file that changes meanwhile is read again next time.
        self._table = None if table is None else [joblib.hash(table), _stamps(scan_files(table))]
        self._named_files = _stamps(settings.files().values())
        self._listings = {name: workspace.listing(name) for name in workspace.stages()}
        self._added: dict[str, dict[str, Any]] = {}

    def reuse(self, stage: Stage) -> list[Message] | None:
        """A stage's messages if its results can stay. The stages that it needs must be settled."""
        match read_cache(self._workspace.earlier(stage.name) / _RECORD):
            case {"digest": digest, "messages": messages} if digest == self._digest(stage):
                if not self._workspace.changed(stage.name):
                    return [(level, text) for level, text in messages]
        return None

    def add(self, stage: Stage, messages: list[Message], *, reusable: bool) -> None:
        """Note a stage that has just written its draft."""
        self._listings[stage.name] = self._workspace.seal(stage.name)
        digest = self._digest(stage) if reusable else None
        self._added[stage.name] = {"digest": digest, "messages": messages}

    def save(self) -> None:
        """Once the drafts are in place."""
        for name, entry in self._added.items():
            file = self._workspace.earlier(name) / _RECORD
            file.unlink(missing_ok=True)  # it may be a link into DVC's cache
            write_json(file, entry)

    def _digest(self, stage: Stage) -> str:
        inputs = {
            name: digest
            for other in STAGES
            if stage.needs(other)
            for name, digest in self._listings.get(other.name, {}).items()
            if is_within(name, stage.reads)
        }
        parts: list[Any] = [
            inputs,
            [reduce(dict.__getitem__, key.split("."), self._settings) for key in stage.settings],
            self._table if stage.takes_table else None,
            self._named_files if stage.opens_named_files else None,
            code_digest(*stage.code),
            self._versions,
            self._listings.get(stage.name),  # another command may have replaced the stage's files
        ]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _stamps(paths: Iterable[Path]) -> list[object]:
    stamps: list[object] = []
    for path in paths:
        try:
            stamps.append(locate(path).stamp())
        except InputError:  # the stage that opens it says why
            stamps.append(None)
    return stamps
