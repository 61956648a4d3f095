"""CSV files for R and pandas: one header, a row a case, and users' text that stays text in a spreadsheet."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from mmhen.io.files import atomic_file

_FORMULA_STARTS = ("=", "+", "-", "@")


def as_text(text: str) -> str:
    """An apostrophe goes before whatever a spreadsheet would run as a formula."""
    if text.lstrip().startswith(_FORMULA_STARTS) and not re.fullmatch(r"[-+]?\d*\.?\d+(e[-+]?\d+)?", text):
        return f"'{text}"
    return text


def from_text(text: str) -> str:
    """Undoes `as_text`."""
    return text[1:] if text.startswith("'") and as_text(text[1:]) == text else text


def write_tidy(path: Path, parts: Iterable[pd.DataFrame]) -> None:
    """The parts have the same columns, and are written one at a time. What is unknown is left empty."""
    with atomic_file(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        for number, part in enumerate(parts):
            cells = pd.DataFrame({as_text(str(name)): _cells(column) for name, column in part.items()})
            cells.to_csv(file, header=number == 0, index=False, lineterminator="\n")


def _cells(column: pd.Series) -> pd.Series:
    if pd.api.types.is_bool_dtype(column):
        return column.map({True: "TRUE", False: "FALSE"})
    if pd.api.types.is_datetime64_any_dtype(column):
        return column.dt.round("ms").dt.strftime("%Y-%m-%d %H:%M:%S.%f").str[:-3]
    if pd.api.types.is_float_dtype(column):
        return column.astype("float64").round(6)
    if pd.api.types.is_numeric_dtype(column):
        return column
    return column.map({value: as_text(str(value)) for value in column.dropna().unique()})
