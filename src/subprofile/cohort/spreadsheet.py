"""The one CSV writer. A spreadsheet that opens its output runs none of the users' text."""

import re
from pathlib import Path
from typing import TextIO

import pandas as pd

# Text that already starts with apostrophes gets one more, so that reading can always drop one.
_FORMULA = re.compile(r"['\s]*[=+\-@]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")


def write_csv(frame: pd.DataFrame, path_or_stream: Path | str | TextIO) -> None:
    """Write UTF-8 CSV without the index, with an apostrophe before text that could be a formula."""
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            cells = [_escape(cell) for cell in frame.iloc[:, position]]
            safe.isetitem(position, pd.Series(cells, index=frame.index, dtype=object))
    header = [_escape(str(name)) for name in frame.columns]
    safe.to_csv(path_or_stream, index=False, header=header, lineterminator="\n", encoding="utf-8")


def unescape(cell: str) -> str:
    """The text that `write_csv` was given."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _escape(cell: object) -> object:
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NEGATIVE_NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell
