"""What a run holds, before it is in any store."""

import hashlib
import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Self

KEY = "result_digest"
NAME, DESCRIPTION, PARENT = "mlflow.runName", "mlflow.note.content", "mlflow.parentRunId"
SIMULATED = "SIMULATED data, which say nothing about patients."
# What MLflow's columns have room for.
_LONGEST_NAME, _LONGEST_VALUE = 250, 5000


@lru_cache(1024)
def metric_name(name: str) -> str:
    """Users' labels can be part of one, and MLflow takes few signs there."""
    return re.sub(r"[^\w. -]", "_", name)[:_LONGEST_NAME]


def plain(text: object) -> str:
    """Users' text for a description, which MLflow reads as Markdown."""
    return re.sub(r"[\\`*_\[\]<>&|~#]", lambda found: f"&#{ord(found[0])};", str(text))


def markdown_table(rows: list[list[str]]) -> str:
    """The first row is the head."""
    spaced = [[f"{cell}&emsp;" for cell in row] for row in rows]  # MLflow pads no cell
    lines = [spaced[0], ["---"] * len(spaced[0]), *spaced[1:]] if rows else []
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def fitted(text: str, most: int = _LONGEST_VALUE) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."


@dataclass(frozen=True)
class CohortDataset:
    """A cohort as an MLflow dataset: its digest and size, and neither a path nor a person."""

    name: str
    digest: str
    profile: str  # JSON
    source_type: str = "code"
    source: str = '{"tags": {"mlflow.source.name": "subprofile"}}'

    @classmethod
    def of(cls, digest: str, people: int, simulated: bool) -> Self:
        name = f"{people} simulated people" if simulated else f"{people} people"
        return cls(name, digest, json.dumps({"people": people}))


@dataclass(frozen=True, eq=False)
class RunRecord:
    """A run is known by a digest of its parameters, tags and metrics.

    `links` are tags that do not count for that, and are added to a run that is already there.
    `files` is called only if the store lacks them.
    """

    name: str
    description: str
    params: Mapping[str, object]
    tags: Mapping[str, object]
    metrics: Mapping[str, float]
    curves: Mapping[str, Mapping[int, float]] = field(default_factory=dict)
    files: Callable[[], Mapping[str, bytes]] = dict
    dataset: CohortDataset | None = None
    parent: "RunRecord | None" = None
    links: Mapping[str, str] = field(default_factory=dict)
    start: int = 0  # ms, set on publishing

    @cached_property
    def key(self) -> str:
        figures = {name: f"{value:.6f}" for name, value in self.metrics.items()}
        identity = json.dumps([self.text_params, _as_text(self.tags), figures], sort_keys=True)
        return hashlib.sha256(identity.encode()).hexdigest()[:32]

    @property
    def title(self) -> str:
        return fitted(self.name, _LONGEST_NAME)

    @cached_property
    def text_params(self) -> dict[str, str]:
        return _as_text(self.params)

    @property
    def all_tags(self) -> dict[str, str]:
        own = {KEY: self.key, NAME: self.title, DESCRIPTION: self.description}
        return _as_text({**self.tags, **self.links, **own})

    def points(self) -> list[tuple[str, int, float]]:
        """Each metric's name, step and value, in the order of steps."""
        curves = {**{name: {0: value} for name, value in self.metrics.items()}, **self.curves}
        return [
            (name, step, float(curve[step]))
            for name, curve in {metric_name(name): each for name, each in curves.items()}.items()
            for step in sorted(curve)
            if math.isfinite(curve[step])
        ]


@dataclass(frozen=True)
class StoredRun:
    """What publishing must know of a run that is already there."""

    id: str
    status: str
    start: int  # ms
    address: str  # of its files
    tags: dict[str, str]


@dataclass(frozen=True)
class StoredExperiment:
    id: str
    name: str
    deleted: bool
    location: str  # of its runs' files
    tags: dict[str, str]


def _as_text(values: Mapping[str, object]) -> dict[str, str]:
    return {key: fitted(str(value)) for key, value in values.items()}
