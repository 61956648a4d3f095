"""Matrices of temperatures or counts, as CSV and NPY."""

import math
import re
from itertools import islice
from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO

import numpy as np

from mmhen.errors import InputError
from mmhen.io.thermal.csv_blocks import (
    LARGEST_SIDE,
    NUMBER,
    SMALLEST_SIDE,
    Block,
    Line,
    broken_off,
    parse_number,
    read_blocks,
)

MATRIX_SUFFIXES = frozenset({".csv", ".npy", ".tsv"})
_UNITS = {
    "F": r"(?i:fahrenheit)|(?:[°º\ufffd(\[]\s*|(?i:deg|unit)\W*)F\b|℉",
    "K": r"(?i:kelvin)|(?:[°º\ufffd(\[]\s*|(?i:unit)\W*)K\b",
    "C": r"(?i:celsius)|(?:[°º\ufffd(\[]\s*|(?i:deg|unit)\W*)C\b|℃",
}


def is_matrix(path: Path) -> bool:
    return path.suffix.lower() in MATRIX_SUFFIXES


def check_size(shape: tuple[int, ...], path: Path) -> None:
    if not SMALLEST_SIDE <= min(shape[:2]) <= max(shape[:2]) <= LARGEST_SIDE:
        raise InputError(
            f"is {shape[1]}×{shape[0]}, but each side of a thermal frame must have from {SMALLEST_SIDE} to "
            f"{LARGEST_SIDE} pixels. Give the camera's own file.",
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
        raise ValueError(f"it contains {kind.name} of shape {shape}")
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


def looks_like_matrix(path: Path) -> bool:
    """Tells a matrix from the sheet of recordings or the table of results that lies in the same folder."""
    try:
        block = next(read_blocks(path, max_lines=120), Block())
    except InputError as error:
        # A matrix that breaks off is taken, so that it is named with its fault.
        return error.problems[0].code == "malformed"
    headings = [cells for _, cells in block.title if sum(map(bool, cells)) >= 32]
    is_wide = bool(block.rows) and len(block.rows[0][1]) >= 32
    return is_wide and not any("_" in "".join(cells) for cells in headings)


def _read_csv(path: Path) -> tuple[np.ndarray, str | None]:
    """The first frame."""
    blocks = list(islice(read_blocks(path), 2))
    if not blocks or not blocks[0].rows:
        raise InputError(
            "contains no matrix of temperatures. Export one with a line for each row of pixels.",
            code="unsupported",
            path=path,
        )
    if len(blocks[-1].rows) not in (0, len(blocks[0].rows)):
        raise broken_off(path, blocks[0].rows[-1][0] + 1)
    return block_values(blocks[0], path), unit_of([line for block in blocks for line in block.title_lines])


def unit_of(title: list[str]) -> str | None:
    """A title may also give the air's temperature, in the same unit."""
    units = [unit for unit, pattern in _UNITS.items() if re.search(pattern, " ".join(title))]
    return units[0] if len(units) == 1 else None


def block_values(block: Block, path: Path) -> np.ndarray:
    """Row and column numbers are left out."""
    numbering = [line for line in block.title[-1:] if _is_numbering(line)]
    values = _parse_values(numbering + block.rows, path)
    if _is_split_at_decimals(values):
        raise InputError(
            "seems to use commas both as separators and as decimal marks. Export it with semicolons, or "
            "with decimal points.",
            code="ambiguous",
            path=path,
        )
    return values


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


def _is_numbering(line: Line) -> bool:
    """Whether it holds the numbers of the columns."""
    numbers = [cell for cell in line[1][1:] if NUMBER.fullmatch(cell)]
    return len(numbers) >= SMALLEST_SIDE - 1 and _is_consecutive(numbers)


def _parse_values(lines: list[Line], path: Path) -> np.ndarray:
    numbered = _is_numbering(lines[0])
    lines = lines[numbered:]
    # FLIR's exports name the frame in the first cell, and leave the rest of that column empty.
    column = [cells[0] for _, cells in lines]
    numbered = _is_consecutive(column) and (numbered or int(column[0]) <= 1)
    start = int(numbered or not any(NUMBER.fullmatch(cell) or cell.lower() == "nan" for cell in column))
    start = min(next(n for n, cell in enumerate(cells) if cell and n >= start) for _, cells in lines)
    width = max(len(cells) - next(n for n, cell in enumerate(cells[::-1]) if cell) for _, cells in lines)
    rows = []
    for number, cells in lines:
        if len(cells) < width:
            raise InputError(
                f"has {len(cells)} values, but another row has {width}. Export it again.",
                code="malformed",
                path=path,
                where=f"line {number}",
            )
        try:
            rows.append(np.array([parse_number(cell) for cell in cells[start:width]]))
        except ValueError as error:
            cell = str(error).partition(": ")[2][:40]
            raise InputError(
                f"{cell} is not a number. Correct that value, or leave it empty.",
                code="malformed",
                path=path,
                where=f"line {number}",
            ) from error
    return np.array(rows)
