"""Splits a CSV file into its matrices and the titles above them, with one matrix in memory at a time."""

import codecs
import csv
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, dropwhile, islice
from pathlib import Path
from statistics import mode

import numpy as np

from mmhen.errors import InputError

SMALLEST_SIDE = 8
LARGEST_SIDE = 4096
"""Of any thermal frame, in pixels."""
MAX_CSV_VALUES = 6_000_000
NUMBER = re.compile(r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?")
_MAX_LINES = 4 * LARGEST_SIDE
_MAX_LINE_LENGTH = 32 * LARGEST_SIDE
_SAMPLE_LINES = 200
_MISSING = {"", "nan", "na", "n/a", "#n/a", "null"}
_PLAIN_ROW = re.compile(r'[-+\d.,;|\t eE"]{15,}\n?')
_FRAME_NAME = re.compile(r"(?:frame|image|bild)\W*\d", re.IGNORECASE)

Line = tuple[int, list[str]]
"""A line's number, and its cells."""


@dataclass
class Block:
    """One frame's lines."""

    title: list[Line] = field(default_factory=list)
    rows: list[Line] = field(default_factory=list)

    @property
    def title_lines(self) -> list[str]:
        return [" ".join(filter(None, cells)) for _, cells in self.title]


def parse_number(cell: str) -> float:
    return math.nan if cell.lower() in _MISSING else float(cell.replace(",", "."))


def read_blocks(path: Path, max_lines: int | None = None) -> Iterator[Block]:
    """Each matrix with its title. Text below the last matrix is a last block, which has no rows."""
    title: list[Line] = []
    width = 0
    try:
        for is_data, lines in _runs(islice(_cells(path), max_lines)):
            if is_data and len(lines) >= SMALLEST_SIDE:
                start = _count_title_rows(lines)
                block = Block(title + lines[:start], lines[start:])
                width = _width(lines[-1][1])
                _check_unbroken(block.title, width, path)
                yield block
                title = []
            else:
                title += lines
                _check_length(title)
    except OSError as error:
        cause = f"cannot be read ({error.strerror}). Check the path."
        raise InputError(cause, code="unreadable", path=path) from error
    except csv.Error as error:
        cause = f"cannot be read as CSV ({error}). Give the camera's own export."
        raise InputError(cause, code="unreadable", path=path) from error
    if title:
        _check_unbroken(title, width, path)
        yield Block(title)


def has_two_matrices(path: Path) -> bool:
    try:
        # Most files hold nothing but numbers below their title, which is quick to see.
        below_title = dropwhile(lambda line: not _PLAIN_ROW.fullmatch(line), _text_lines(path))
        if next(below_title, None) and all(map(_PLAIN_ROW.fullmatch, below_title)):
            return False
        return sum(bool(block.rows) for block in islice(read_blocks(path), 2)) == 2
    except (InputError, OSError, csv.Error):
        return False


def broken_off(path: Path, line: int) -> InputError:
    cause = "the matrix is interrupted here. Correct that line, or export the file again."
    return InputError(cause, code="malformed", path=path, where=f"line {line}")


def _check_unbroken(title: list[Line], width: int, path: Path) -> None:
    """A few rows of the matrix's width, apart from it, are a piece of it and no title."""
    for number, cells in title:
        if _is_data(cells) and _width(cells) == width and not _is_evenly_spaced(_values(cells)):
            raise broken_off(path, number)


def _text_lines(path: Path) -> Iterator[str]:
    # Only digits matter. To guess the encoding from one degree sign among them would be slow, and could
    # swallow the unit after it.
    with path.open("rb") as file:
        is_wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    with path.open(encoding="utf-16" if is_wide else "utf-8-sig", errors="replace") as text:
        while line := text.readline(_MAX_LINE_LENGTH + 1):
            if len(line) > _MAX_LINE_LENGTH:
                raise csv.Error(f"it has more than {_MAX_LINE_LENGTH:,} characters in one line")
            yield line.replace("\0", "").replace("−", "-")


def _cells(path: Path) -> Iterator[Line]:
    """The delimiter is taken from one of the longest lines, which are those of the matrix."""
    lines = _text_lines(path)
    sample = list(islice(lines, _SAMPLE_LINES))
    typical = min(sorted(sample, key=len)[-SMALLEST_SIDE // 2 :], key=len, default="")
    delimiter = next((mark for mark in "\t;|" if typical.count(mark) > 1), None)
    delimiter = delimiter or (" " if re.search(r"\d +[-\d]", typical) or "," not in typical else ",")
    rows = csv.reader(chain(sample, lines), delimiter=delimiter, skipinitialspace=True)
    for row in rows:
        yield rows.line_num, [cell.strip() for cell in row]


def _runs(lines: Iterator[Line]) -> Iterator[tuple[bool, list[Line]]]:
    """Each line of text, and each run of rows of numbers."""
    run: list[Line] = []
    values = 0
    for number, cells in lines:
        if not any(cells):
            continue
        is_data = _is_data(cells)
        # An empty line ends a matrix, unless the file has one after every row.
        after_gap = len(run) > 1 and number - run[-1][0] > run[-1][0] - run[-2][0]
        if run and (not is_data or after_gap or _FRAME_NAME.match(cells[0])):
            yield True, run
            run = []
            values = 0
        if not is_data:
            yield False, [(number, cells)]
            continue
        run.append((number, cells))
        values += len(cells)
        _check_length(run)
        if values > MAX_CSV_VALUES:
            raise csv.Error(f"a frame has more than {MAX_CSV_VALUES:,} values")
    if run:
        yield True, run


def _check_length(lines: list[Line]) -> None:
    if len(lines) > _MAX_LINES:
        raise csv.Error(f"a frame has more than {_MAX_LINES:,} lines")


def _is_data(cells: list[str]) -> bool:
    head = [cell for cell in cells[:64] if cell.lower() not in _MISSING]
    numbers = sum(bool(NUMBER.fullmatch(cell)) for cell in head)
    missing = sum(cell.lower() in _MISSING for cell in cells[:64] if cell)
    return numbers + missing >= SMALLEST_SIDE and numbers >= 0.8 * len(head)


def _width(cells: list[str]) -> int:
    """Without the empty cells with which Excel fills a short line."""
    return len(cells) - next(place for place, cell in enumerate(reversed(cells)) if cell)


def _values(cells: list[str]) -> np.ndarray:
    return np.array([parse_number(cell) if NUMBER.fullmatch(cell) else math.nan for cell in cells])


def _is_evenly_spaced(values: np.ndarray) -> bool:
    steps = np.diff(values[np.isfinite(values)][1:])
    return len(steps) > 0 and steps[0] != 0 and bool(np.allclose(steps, steps[0], rtol=0.05))


def _distance(one: np.ndarray, other: np.ndarray) -> float:
    shared = min(len(one), len(other))
    gaps = np.abs(one[:shared] - other[:shared])
    gaps = gaps[np.isfinite(gaps)]
    return float(np.median(gaps)) if len(gaps) else 0


def _count_title_rows(lines: list[Line]) -> int:
    """How many of the first rows hold settings or the columns' places, and not temperatures.

    Such a row is unlike the matrix below it, and either has another width or rises in even steps.
    """
    width = mode(_width(cells) for _, cells in lines)
    count = 0
    while count < len(lines) - SMALLEST_SIDE:
        cells = lines[count][1]
        if _width(cells) == width and not _is_evenly_spaced(_values(cells)):
            break
        count += 1
    # From the matrix upwards, each row that goes on with the scene belongs to it.
    while count:
        row, below, further = (_values(cells) for _, cells in lines[count - 1 : count + 2])
        if _distance(row, below) > 1 + 4 * _distance(below, further):
            break
        count -= 1
    return count
