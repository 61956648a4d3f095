"""Writing CSV files for people, in which no cell can run as a spreadsheet formula."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from mmhen.io.atomic import atomic_file

# Text that has its own apostrophe gets a second, so that `unescape_formula` can tell the two apart.
# Chinese and Japanese spreadsheets take the full-width signs too.
_FORMULA = re.compile(r"'*\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?", re.ASCII)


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
        for number, part in enumerate(parts):
            cells = pd.DataFrame(dict(enumerate(_cells(column) for _, column in part.items())))
            header = number == 0 and [escape_formula(str(name)) for name in part.columns]
            cells.to_csv(file, header=header, index=False, lineterminator="\n")


def write_rows(path: Path, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A short table of text. It starts with a byte order mark, by which Excel knows UTF-8."""
    write_csv(path, [pd.DataFrame(list(rows), columns=list(header), dtype=object)], "utf-8-sig")


def _cells(column: pd.Series) -> pd.Series:
    if pd.api.types.is_bool_dtype(column):
        return column.map({True: "TRUE", False: "FALSE"})
    if pd.api.types.is_datetime64_any_dtype(column):
        return column.dt.round("ms").dt.strftime("%Y-%m-%d %H:%M:%S.%f").str[:-3]
    if pd.api.types.is_float_dtype(column):
        return column.astype("float64").round(6)
    if pd.api.types.is_numeric_dtype(column):
        return column
    return column.map({value: escape_formula(str(value)) for value in column.dropna().unique()})
