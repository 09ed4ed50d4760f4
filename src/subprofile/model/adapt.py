"""Adapting a model to a new center, by moving its controls to where the training controls were."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from subprofile.cohort.table import Table
from subprofile.errors import InputError, Problem
from subprofile.model.portable import Model


def require_adaptable(model: Model) -> None:
    if model.control_outputs is None:
        cause = "this model cannot be adapted: it tells centers apart, or its study lacked controls"
        raise InputError(Problem(cause, "Leave out --controls."))


def control_rows(table: Table, path: Path) -> np.ndarray:
    """Which rows are controls. In a table without any diagnoses, all are."""
    diagnoses = table.rows["diagnosis"]
    chosen = ((diagnoses == table.control) | (diagnoses == "").all()).to_numpy()
    if len(centers := table.rows["center"][chosen].unique()) > 1:
        cause = f"the controls come from several centers ({', '.join(centers)})"
        fix = "List only those of the center whose scans you want scored."
        raise InputError(Problem(cause, fix, file=str(path)))
    return chosen


def shifted(model: Model, local: np.ndarray, controls: int, simulated: bool) -> Model:
    """`local` is the mean profile of the center's `controls`. It replaces any earlier shift."""
    assert model.control_outputs is not None
    local = local.astype(model.mean.dtype)
    changes = {"adapted": {"controls": controls}, "simulated": model.simulated or simulated}
    return replace(
        model,
        offsets=model.offsets + model.control_outputs - model.outputs(local),
        mean=model.mean + local - model.baseline_mean,
        baseline_mean=local,
        card=model.card | changes,
    )
