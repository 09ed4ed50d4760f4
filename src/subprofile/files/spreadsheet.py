"""The one CSV writer. A spreadsheet that opens its output runs none of the users' text."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    import pandas as pd

# Text that already starts with apostrophes gets one more, so that reading can always drop one.
_FORMULA = re.compile(r"['\s]*[=+\-@]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")


def write_csv(frame: "pd.DataFrame", path_or_stream: Path | str | TextIO) -> None:
    """Write UTF-8 CSV without the index, with an apostrophe before text that could be a formula."""
    import pandas as pd  # not at the top, since `csv_line` is used where start-up time counts

    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            column = frame.iloc[:, position]
            # Long tables repeat a few labels, and mostly none is a formula.
            if column.dtype == object or any(
                _escape(cell) != cell for cell in column.dropna().unique()
            ):
                cells = [_escape(cell) for cell in column.tolist()]
                safe.isetitem(position, pd.Series(cells, index=frame.index, dtype=object))
    header = [_escape(str(name)) for name in frame.columns]
    safe.to_csv(
        path_or_stream,
        index=False,
        header=header,
        lineterminator="\n",
        encoding="utf-8",
        errors="backslashreplace",  # for a file name in another encoding
    )


def csv_line(cells: Iterable[object]) -> str:
    """One line as `write_csv` would write it, for output that streams. None is an empty cell."""
    return csv_text([cells])


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    lines: list[str] = []
    # With its own line ending, the writer quotes a cell that holds either kind.
    csv.writer(SimpleNamespace(write=lines.append)).writerows(map(_escape, row) for row in rows)
    return "".join(line.removesuffix("\r\n") + "\n" for line in lines)


def unescape(cell: str) -> str:
    """The text that `write_csv` was given."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _escape(cell: object) -> object:
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NEGATIVE_NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell
