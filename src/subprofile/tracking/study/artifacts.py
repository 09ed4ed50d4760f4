"""The files that go with a result's run. All are aggregates."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from subprofile.files.spreadsheet import csv_text
from subprofile.report import run_picture
from subprofile.study.results import Result
from subprofile.study.statistics.metrics import ROC_POINTS

# Nobody can read a larger relevance matrix.
_LARGEST_MATRIX = 100
_RATES = list(map(str, ROC_POINTS.round(4).tolist()))
_DETAILS = ("centers", "controls_curve", "subgroups")


def table(head: Iterable[object], rows: Iterable[Iterable[object]]) -> bytes:
    return csv_text([head, *rows]).encode()


def _numbers(head: Iterable[object], rows: Iterable[Iterable[object]]) -> bytes:
    """Numbers need no escaping, and most of a study's cells are these."""
    return (csv_text([head]) + "".join(f"{','.join(map(str, row))}\n" for row in rows)).encode()


def _records(rows: Sequence[Mapping[str, object]]) -> bytes:
    head = list(dict.fromkeys(key for row in rows for key in row))
    return table(head, (map(row.get, head) for row in rows))


def chosen_trial(result: Result) -> int:
    """The first with the parameters that won."""
    return [trial.parameters for trial in result.trials].index(result.parameters)


def result_files(
    result: Result, title: str, simulated: bool, matrix: np.ndarray | None
) -> dict[str, bytes]:
    classes, names = result.design.classes, result.feature_names
    confusion = ([label, *row] for label, row in zip(classes, result.confusion, strict=True))
    roc = zip(_RATES, result.roc, strict=True)
    files = {
        "confusion_and_roc.svg": run_picture.confusion_and_roc(result, title, simulated),
        "confusion.csv": table(["true class", *(f"called {each}" for each in classes)], confusion),
        "roc.csv": _numbers(["false_positive_rate", "sensitivity"], roc),
    }
    for key in _DETAILS:
        if details := getattr(result, key):
            files[f"{key}.csv"] = _records([each.row() for each in details])
    if result.trials:
        chosen = chosen_trial(result)
        trials = enumerate(result.trials)
        files["trials.csv"] = _records([t.row() | {"chosen": n == chosen} for n, t in trials])
    if model := result.gmlvq:
        files["gmlvq.svg"] = run_picture.prototypes(result, matrix, title, simulated)
        head = ["feature", *(f"prototype {label}" for label in classes)]
        files["prototypes.csv"] = table(head, zip(names, *model.prototypes, strict=True))
        relevances = zip(names, model.relevances, strict=True)
        files["relevances.csv"] = table(["feature", "relevance"], relevances)
        if matrix is not None and len(matrix) <= _LARGEST_MATRIX:
            files["relevance_matrix.csv"] = _numbers(names, matrix.astype(float).round(6).tolist())
    return files
