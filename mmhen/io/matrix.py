"""Matrices of temperatures or counts, as CSV and NPY."""

import csv
import io
import re
from itertools import groupby
from pathlib import Path

import numpy as np

from mmhen.errors import InputError
from mmhen.io.image import MAX_PIXELS

MATRIX_SUFFIXES = frozenset({".csv", ".npy", ".tsv"})
MAX_CSV_MB = 50
_SMALLEST_SIDE = 8
_CELL = r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?"
_NUMBER = re.compile(_CELL)
_MISSING = {"", "nan", "na", "n/a", "#n/a", "null"}
_UNITS = {
    "F": r"(?i:fahrenheit)|(?:[°º\ufffd(\[]|(?i:deg|unit)\W*)\s*F\b|℉",
    "K": r"(?i:kelvin)|(?:[°º\ufffd(\[]|(?i:unit)\W*)\s*K\b",
    "C": r"(?i:celsius)|(?:[°º\ufffd(\[]|(?i:deg|unit)\W*)\s*C\b|℃",
}
Line = tuple[int, list[str]]


def is_matrix(path: Path) -> bool:
    return path.suffix.lower() in MATRIX_SUFFIXES


def read_matrix(path: Path) -> tuple[np.ndarray, str | None]:
    """The values, and their unit if a title states one."""
    return (_read_npy(path), None) if path.suffix.lower() == ".npy" else _read_csv(path)


def _read_npy(path: Path) -> np.ndarray:
    try:
        with path.open("rb") as file:
            np.lib.format.read_magic(file)
        values = np.load(path, mmap_mode="r", allow_pickle=False).squeeze()
    except (OSError, ValueError, EOFError, SyntaxError) as error:
        raise InputError(f"{path}: cannot be read as an array ({error}). Save it with numpy.save.") from error
    if values.ndim != 2 or values.dtype.kind not in "fiu" or not 0 < values.size <= MAX_PIXELS:
        raise InputError(
            f"{path}: holds {values.dtype} of shape {values.shape}, not one matrix of temperatures. "
            "Save each frame as a file of rows by columns."
        )
    return np.array(values)


def _text(path: Path, most: int) -> str:
    try:
        with path.open("rb") as file:
            # Only digits matter, and UTF-16 differs from UTF-8 in those by its zeros.
            return file.read(most).replace(b"\0", b"").decode("utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error


def _lines(text: str) -> list[Line]:
    """The cells of each line that has any. The delimiter is the first of these that most lines abound in."""
    text = text.lstrip("\ufffd").replace("−", "-")
    sample = [line for line in text.splitlines() if line.strip()]
    middle = sample[len(sample) * 2 // 3] if sample else ""
    delimiter = next((mark for mark in "\t;|" if middle.count(mark) > 1), None)
    delimiter = delimiter or (" " if re.search(r"\d +[-\d]", middle) or "," not in middle else ",")
    rows = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    return [(rows.line_num, cells) for row in rows if any(cells := [cell.strip() for cell in row])]


def _is_data(cells: list[str]) -> bool:
    head = [cell for cell in cells[:64] if cell.lower() not in _MISSING]
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in head)
    missing = sum(cell.lower() in _MISSING for cell in cells[:64] if cell)
    return numbers + missing >= _SMALLEST_SIDE and numbers >= 0.8 * len(head)


def looks_like_matrix(path: Path) -> bool:
    """Tells a matrix from the sheet of recordings or the table of results that lies in the same folder."""
    try:
        lines = _lines(_text(path, 2**18))
    except (InputError, csv.Error):
        return False
    data = [cells for _, cells in lines if _is_data(cells)]
    titles = [cells for _, cells in lines if not _is_data(cells) and sum(map(bool, cells)) >= _SMALLEST_SIDE]
    return (
        len(data) >= _SMALLEST_SIDE and len(data[0]) >= 32 and not any("_" in "".join(row) for row in titles)
    )


def _read_csv(path: Path) -> tuple[np.ndarray, str | None]:
    """Titles and row and column numbers are left out."""
    if path.is_file() and path.stat().st_size > MAX_CSV_MB * 10**6:
        raise InputError(f"{path}: is larger than {MAX_CSV_MB} MB. Export one frame a file.")
    try:
        lines = _lines(_text(path, -1))
    except csv.Error as error:
        raise InputError(f"{path}: cannot be read as CSV ({error}). Export it again.") from error
    runs = [(data, list(run)) for data, run in groupby(lines, key=lambda line: _is_data(line[1]))]
    blocks = [run for data, run in runs if data]
    if not blocks or max(map(len, blocks)) < _SMALLEST_SIDE:
        raise InputError(
            f"{path}: holds no matrix of temperatures. Export one with a line for each row of pixels."
        )
    if len(blocks) > 1:
        raise InputError(
            f"{path}, line {blocks[0][-1][0] + 1}: the matrix breaks off here, and goes on later. "
            "Mend that line, or export one frame a file."
        )
    title = " ".join(cell for data, run in runs if not data for _, cells in run for cell in cells)
    # A title may also give the air's temperature, in the same unit.
    units = [unit for unit, pattern in _UNITS.items() if re.search(pattern, title)]
    values = _values(blocks[0], path)
    if _is_split_at_decimals(values):
        raise InputError(
            f"{path}: seems to have commas both between its values and in them. "
            "Export it with semicolons, or with decimal points."
        )
    return values, units[0] if len(units) == 1 else None


def _is_split_at_decimals(values: np.ndarray) -> bool:
    """Whole degrees alternate with their decimals, so only every second column is alike."""
    if values.shape[1] % 2 or np.any(values != values.round()):
        return False
    degrees, decimals = values[:, ::2], values[:, 1::2]
    return bool(np.median(abs(degrees - decimals)) > 4 * (1 + np.median(abs(np.diff(degrees)))))


def _counts_up(cells: list[str]) -> bool:
    """As the numbers of rows or columns do. Those of a cut-out may start anywhere."""
    start = int(cells[0]) if cells and cells[0].isdecimal() else 0
    return bool(cells) and cells == [str(start + n) for n in range(len(cells))]


def _values(lines: list[Line], path: Path) -> np.ndarray:
    numbered = _counts_up([cell for cell in lines[0][1][1:] if _NUMBER.fullmatch(cell)])
    lines = lines[numbered:]
    # FLIR's exports name the frame in the first cell, and leave the rest of that column empty.
    column = [cells[0] for _, cells in lines]
    numbered = _counts_up(column) and (numbered or int(column[0]) <= 1)
    start = int(numbered or not any(_NUMBER.fullmatch(cell) or cell.lower() == "nan" for cell in column))
    while not any(cells[start] for _, cells in lines):
        start += 1
    width = max(len(cells) - next(n for n, cell in enumerate(cells[::-1]) if cell) for _, cells in lines)
    rows = []
    for number, cells in lines:
        if len(cells) < width:
            raise InputError(
                f"{path}, line {number}: has {len(cells)} values, where another has {width}. Export it again."
            )
        try:
            rows.append(
                [np.nan if c.lower() in _MISSING else float(c.replace(",", ".")) for c in cells[start:width]]
            )
        except ValueError as error:
            cell = str(error).partition(": ")[2]
            raise InputError(
                f"{path}, line {number}: {cell} is not a number. Mend that value, or leave it empty."
            ) from error
    return np.array(rows)
