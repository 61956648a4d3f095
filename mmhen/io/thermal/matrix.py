"""Matrices of temperatures or counts, as CSV and NPY."""

import csv
import io
import math
import re
from itertools import groupby, islice
from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO

import numpy as np

from mmhen.errors import InputError

MATRIX_SUFFIXES = frozenset({".csv", ".npy", ".tsv"})
SMALLEST_SIDE = 8
LARGEST_SIDE = 4096
"""Of any thermal frame, in pixels."""
MAX_CSV_MB = 50
MAX_CSV_VALUES = 6_000_000
_MAX_LINES = 4 * LARGEST_SIDE
_MAX_LINE_LENGTH = 32 * LARGEST_SIDE
_NUMBER = re.compile(r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?")
_MISSING = {"", "nan", "na", "n/a", "#n/a", "null"}
_UNITS = {
    "F": r"(?i:fahrenheit)|(?:[°º\ufffd(\[]\s*|(?i:deg|unit)\W*)F\b|℉",
    "K": r"(?i:kelvin)|(?:[°º\ufffd(\[]\s*|(?i:unit)\W*)K\b",
    "C": r"(?i:celsius)|(?:[°º\ufffd(\[]\s*|(?i:deg|unit)\W*)C\b|℃",
}
Line = tuple[int, list[str]]


def is_matrix(path: Path) -> bool:
    return path.suffix.lower() in MATRIX_SUFFIXES


def check_size(shape: tuple[int, ...], path: Path) -> None:
    if not SMALLEST_SIDE <= min(shape[:2]) <= max(shape[:2]) <= LARGEST_SIDE:
        raise InputError(
            f"is {shape[1]}×{shape[0]}, and a thermal frame has from {SMALLEST_SIDE} to "
            f"{LARGEST_SIDE} pixels a side. Give the camera's own file.",
            code="too_large" if max(shape[:2]) > LARGEST_SIDE else "unsupported",
            path=path,
        )


def read_matrix(path: Path) -> tuple[np.ndarray, str | None]:
    """The values, and their unit if a title states one."""
    values, unit = (_read_npy(path), None) if path.suffix.lower() == ".npy" else _read_csv(path)
    check_size(values.shape, path)
    return values, unit


def read_array(stream: BinaryIO, kinds: str) -> np.ndarray:
    """The next NPY array, if it has one of NumPy's `kinds` and a frame's size at most. Else `ValueError`."""
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream)[0] == 1 else npy.read_array_header_2_0
    try:
        shape, by_columns, kind = read_header(stream)
    except (SyntaxError, TokenError, TypeError, LookupError, RecursionError, MemoryError) as error:
        raise ValueError("its header is damaged") from error
    count = math.prod(shape)
    if kind.kind not in kinds or min(shape, default=1) < 1 or count > LARGEST_SIDE**2:
        raise ValueError(f"it holds {kind.name} of shape {shape}")
    values = np.frombuffer(stream.read(count * kind.itemsize), kind, count)
    return values.reshape([int(side) for side in shape], order="F" if by_columns else "C")


def _read_npy(path: Path) -> np.ndarray:
    try:
        with path.open("rb") as file:
            values = read_array(file, "fiu").squeeze()
        if values.ndim != 2:
            raise ValueError(f"it has the shape {values.shape}")
    except (OSError, ValueError) as error:
        raise InputError(
            f"is not one matrix of temperatures ({str(error).splitlines()[0][:200]}). "
            "Save each frame with numpy.save, as a file of rows by columns.",
            code="unreadable",
            path=path,
        ) from error
    return values


def _read_text(path: Path, max_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            # Only digits matter, and UTF-16 differs from UTF-8 in those by its zeros. To guess the encoding
            # from one degree sign among the digits would be slow, and could swallow the unit after it.
            return file.read(max_bytes).replace(b"\0", b"").decode("utf-8-sig", errors="replace")
    except OSError as error:
        cause = f"cannot be read ({error.strerror}). Check the path."
        raise InputError(cause, code="unreadable", path=path) from error


def _split_lines(text: str) -> list[Line]:
    """The cells of each line that has any. The delimiter is taken from a line in the body of the file."""
    stream = io.StringIO(text.lstrip("\ufffd").replace("−", "-"), newline=None)
    lines = list(islice(stream, _MAX_LINES + 1))
    if len(lines) > _MAX_LINES or max(map(len, lines), default=0) > _MAX_LINE_LENGTH:
        raise csv.Error(f"it has over {_MAX_LINES:,} lines, or over {_MAX_LINE_LENGTH:,} characters in one")
    sample = [line for line in lines if line.strip()]
    middle = sample[len(sample) * 2 // 3] if sample else ""
    delimiter = next((mark for mark in "\t;|" if middle.count(mark) > 1), None)
    delimiter = delimiter or (" " if re.search(r"\d +[-\d]", middle) or "," not in middle else ",")
    if sum(len(line.split(None if delimiter == " " else delimiter)) for line in lines) > MAX_CSV_VALUES:
        raise csv.Error(f"it has over {MAX_CSV_VALUES:,} values")
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return [(rows.line_num, cells) for row in rows if any(cells := [cell.strip() for cell in row])]


def _is_data(cells: list[str]) -> bool:
    head = [cell for cell in cells[:64] if cell.lower() not in _MISSING]
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in head)
    missing = sum(cell.lower() in _MISSING for cell in cells[:64] if cell)
    return numbers + missing >= SMALLEST_SIDE and numbers >= 0.8 * len(head)


def looks_like_matrix(path: Path) -> bool:
    """Tells a matrix from the sheet of recordings or the table of results that lies in the same folder."""
    try:
        lines = _split_lines(_read_text(path, 2**18))
    except (InputError, csv.Error):
        return False
    data = [cells for _, cells in lines if _is_data(cells)]
    titles = [cells for _, cells in lines if not _is_data(cells) and sum(map(bool, cells)) >= SMALLEST_SIDE]
    return (
        len(data) >= SMALLEST_SIDE and len(data[0]) >= 32 and not any("_" in "".join(row) for row in titles)
    )


def _read_csv(path: Path) -> tuple[np.ndarray, str | None]:
    """Titles and row and column numbers are left out."""
    if path.is_file() and path.stat().st_size > MAX_CSV_MB * 10**6:
        cause = f"is larger than {MAX_CSV_MB} MB. Export one frame a file."
        raise InputError(cause, code="too_large", path=path)
    try:
        lines = _split_lines(_read_text(path, -1))
    except csv.Error as error:
        cause = f"cannot be read as CSV ({error}). Export one frame a file."
        raise InputError(cause, code="unreadable", path=path) from error
    runs = [(data, list(run)) for data, run in groupby(lines, key=lambda line: _is_data(line[1]))]
    blocks = [run for data, run in runs if data]
    if not blocks or max(map(len, blocks)) < SMALLEST_SIDE:
        raise InputError(
            "holds no matrix of temperatures. Export one with a line for each row of pixels.",
            code="unsupported",
            path=path,
        )
    if len(blocks) > 1:
        raise InputError(
            "the matrix breaks off here, and goes on later. Mend that line, or export one frame a file.",
            code="malformed",
            path=path,
            where=f"line {blocks[0][-1][0] + 1}",
        )
    title = " ".join(cell for data, run in runs if not data for _, cells in run for cell in cells if cell)
    # A title may also give the air's temperature, in the same unit.
    units = [unit for unit, pattern in _UNITS.items() if re.search(pattern, title)]
    values = _parse_values(blocks[0], path)
    if _is_split_at_decimals(values):
        raise InputError(
            "seems to have commas both between its values and in them. "
            "Export it with semicolons, or with decimal points.",
            code="ambiguous",
            path=path,
        )
    return values, units[0] if len(units) == 1 else None


def _is_split_at_decimals(values: np.ndarray) -> bool:
    """Whole degrees alternate with their decimals, so only every second column is alike."""
    if values.shape[1] % 2 or not np.all((abs(values) < 1e9) & (values == values.round())):
        return False
    degrees = values[:, ::2]
    decimals = values[:, 1::2]
    return bool(np.median(abs(degrees - decimals)) > 4 * (1 + np.median(abs(np.diff(degrees)))))


def _is_consecutive(cells: list[str]) -> bool:
    """As the numbers of rows or columns do. Those of a cut-out may start anywhere."""
    start = int(cells[0]) if cells and re.fullmatch(r"\d{1,9}", cells[0]) else 0
    return bool(cells) and cells == [str(start + n) for n in range(len(cells))]


def _parse_number(cell: str) -> float:
    return math.nan if cell.lower() in _MISSING else float(cell.replace(",", "."))


def _parse_values(lines: list[Line], path: Path) -> np.ndarray:
    numbered = _is_consecutive([cell for cell in lines[0][1][1:] if _NUMBER.fullmatch(cell)])
    lines = lines[numbered:]
    # FLIR's exports name the frame in the first cell, and leave the rest of that column empty.
    column = [cells[0] for _, cells in lines]
    numbered = _is_consecutive(column) and (numbered or int(column[0]) <= 1)
    start = int(numbered or not any(_NUMBER.fullmatch(cell) or cell.lower() == "nan" for cell in column))
    start = min(next(n for n, cell in enumerate(cells) if cell and n >= start) for _, cells in lines)
    width = max(len(cells) - next(n for n, cell in enumerate(cells[::-1]) if cell) for _, cells in lines)
    rows = []
    for number, cells in lines:
        if len(cells) < width:
            raise InputError(
                f"has {len(cells)} values, where another has {width}. Export it again.",
                code="malformed",
                path=path,
                where=f"line {number}",
            )
        try:
            rows.append(np.array([_parse_number(cell) for cell in cells[start:width]]))
        except ValueError as error:
            cell = str(error).partition(": ")[2][:40]
            raise InputError(
                f"{cell} is not a number. Mend that value, or leave it empty.",
                code="malformed",
                path=path,
                where=f"line {number}",
            ) from error
    return np.array(rows)
