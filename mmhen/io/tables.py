"""Writing CSV files for people, in which no cell can run as a spreadsheet formula."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from mmhen.io.atomic import atomic_file

# Text that has its own apostrophe gets a second, so that `unescape_formula` can tell the two apart.
# Chinese and Japanese spreadsheets take the full-width signs too.
_FORMULA = re.compile(r"'*\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?", re.ASCII)
_ROWS_AT_ONCE = 10_000
"""A cell takes much more memory as a Python object than in its column."""


def escape_formula(text: str) -> str:
    """Put an apostrophe before whatever a spreadsheet would run as a formula."""
    # Before Python 3.13 a carriage return is not quoted, and so would begin a row.
    text = re.sub(r"\r\n?", "\n", text)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unescape_formula(text: str) -> str:
    """Undoes `escape_formula`."""
    return text[1:] if text.startswith("'") and escape_formula(text[1:]) == text else text


def write_csv(path: Path, parts: Iterable[pd.DataFrame], encoding: str = "utf-8") -> None:
    """The parts have the same columns, and are written one at a time. What is unknown is left empty."""
    with (
        atomic_file(path) as temporary,
        temporary.open("w", encoding=encoding, errors="backslashreplace", newline="") as file,
    ):
        # pandas' own writer spends milliseconds on each part, and a study has a part for each recording.
        writer = csv.writer(file, lineterminator="\n")
        for number, part in enumerate(parts):
            if number == 0:
                writer.writerow(escape_formula(str(name)) for name in part.columns)
            for start in range(0, len(part), _ROWS_AT_ONCE):
                rows = part.iloc[start : start + _ROWS_AT_ONCE]
                writer.writerows(zip(*(_cells(column) for _, column in rows.items()), strict=True))


def write_rows(path: Path, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A short table of text. It starts with a byte order mark, by which Excel knows UTF-8."""
    write_csv(path, [pd.DataFrame(list(rows), columns=list(header), dtype=object)], "utf-8-sig")


def _cells(column: pd.Series) -> list[object]:
    cells = np.full(len(column), "", dtype=object)
    is_known = ~np.asarray(pd.isna(column.array))
    cells[is_known] = _known_cells(column if is_known.all() else column[is_known])
    return cells.tolist()


def _known_cells(column: pd.Series) -> np.ndarray | list[str]:
    if pd.api.types.is_bool_dtype(column.dtype):
        return np.where(column.to_numpy(bool), "TRUE", "FALSE")
    if pd.api.types.is_datetime64_any_dtype(column.dtype):
        times = pd.DatetimeIndex(column).tz_localize(None).round("ms")
        return [text.replace("T", " ") for text in np.datetime_as_string(times.to_numpy(), "ms").tolist()]
    if pd.api.types.is_float_dtype(column.dtype):
        return column.to_numpy(np.float64).round(6)
    if pd.api.types.is_numeric_dtype(column.dtype):
        return column.to_numpy()
    values = column.tolist()
    texts = {value: escape_formula(str(value)) for value in dict.fromkeys(values)}
    return [texts[value] for value in values]
