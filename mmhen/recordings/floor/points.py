"""The file of a floor's points: a table that a person typed, or that the page saved."""

import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmhen.errors import BadValueError, InputError, Problem
from mmhen.io.checking import ProblemCollector
from mmhen.io.tables import write_rows
from mmhen.io.user_table import read_table
from mmhen.structures import Size

MIN_POINTS = 4
MAX_POINTS = 100
_METRES = {"m": 1, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
_UNIT_WORDS = {
    "px": "px|pix|pixels?",
    "m": "m|met(?:re|er)s?",
    "cm": "cm",
    "mm": "mm",
    "ft": "ft|feet",
    "in": "inch(?:es)?",
}
POINT_COLUMNS = ("x_px", "y_px", "x_m", "y_m")
FRAME_COLUMNS = ("frame_width_px", "frame_height_px")
_RANGES = {"camera_height_m": (0.2, 100), "centre_height_m": (0, 1)} | dict.fromkeys(
    FRAME_COLUMNS, (16, 16_384)
)
"""The optional columns. Each holds one value, on any of the lines."""
_NUMBER = re.compile(r"([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d{1,2})?) ?(px|m|cm|mm|ft|in)?")
_GROUP_MARK = re.compile(r"(?<=\d)[ '’](?=\d{3}\b)|(?<=\d),(?=\d{3}\.\d)|(?<=\d)\.(?=\d{3},\d)")
_THOUSANDS = re.compile(r"[1-9]\d?[.,]\d{3}")
_LARGEST = 1e8
_NO_HEADER = (
    f"needs the headings {','.join(POINT_COLUMNS)}, and below them a line for each point of the floor."
)


PointRows = Mapping[str, Mapping[str, float]]
"""For each point, by what a message calls it, its numbers by their column."""


@dataclass(frozen=True, eq=False)
class FloorPoints:
    """Places in the picture, and where a tape measure puts them on the floor."""

    path: Path
    pixels: np.ndarray
    metres: np.ndarray
    names: tuple[str, ...]
    """What a message calls each point, such as "line 3"."""
    frame: Size | None = None
    """The size of the picture in which the pixels were read, if that is stated."""
    camera_height_m: float | None = None
    centre_height_m: float | None = None
    """How far the middle of a bird's body is above the points."""


def read_floor_points(path: Path) -> FloorPoints:
    """Read a CSV file or a workbook. The InputError names every bad line."""
    return floor_points_of(path, read_point_rows(path))


def read_point_rows(path: Path) -> PointRows:
    """The numbers as they stand, of which some may be missing."""
    if not path.is_file():
        raise InputError("is not a file. Check the path of the floor's points.", code="not_found", path=path)
    collector = ProblemCollector()
    rows: dict[str, dict[str, float]] = {}
    with collector.checking(path):
        header, lines = read_table(path, _is_header, _NO_HEADER)
        if len(lines) > MAX_POINTS:
            raise BadValueError(f"has more than {MAX_POINTS} points. Four to ten are enough.", "too_large")
        columns = _columns(header)
        has_fractions = _has_fractions(lines, columns)
        for number, line in lines.items():
            with collector.checking(path, f"line {number}"):
                if any(line[len(header) :]):
                    raise BadValueError(
                        "has more cells than there are headings. Use a decimal point (2.5), not a decimal "
                        "comma (2,5)."
                    )
                rows[f"line {number}"] = _parse_line(line, columns, has_fractions)
    collector.raise_problems()
    return rows


def floor_points_of(path: Path, rows: PointRows) -> FloorPoints:
    """Raises InputError if they are not four or more whole points."""
    collector = ProblemCollector()
    for name, row in rows.items():
        if 0 < len(missing := [column for column in POINT_COLUMNS if column not in row]) < len(POINT_COLUMNS):
            cause = f"has nothing under {missing[0]}. Give all four numbers of the point."
            collector.problems.append(Problem(cause, code="malformed", path=path, where=name))
    collector.raise_problems()
    try:
        return _whole_points(path, rows)
    except BadValueError as error:
        raise InputError(str(error), code=error.code, path=path) from error


def _whole_points(path: Path, rows: PointRows) -> FloorPoints:
    stated = {name: _single_value(name, rows) for name in _RANGES}
    width, height = (stated[name] for name in FRAME_COLUMNS)
    if (width is None) != (height is None):
        raise BadValueError(f"has only one of {' and '.join(FRAME_COLUMNS)}. Give both, or neither.")
    if (stated["centre_height_m"] or 0) > (stated["camera_height_m"] or math.inf) / 2:
        raise BadValueError(
            "gives a height for the birds that is more than half the height of the camera. Check both "
            "heights."
        )
    # People close an outline by giving its first corner again.
    names: dict[tuple[float, ...], str] = {}
    for name, row in rows.items():
        if "x_px" in row:
            names.setdefault(tuple(row[column] for column in POINT_COLUMNS), name)
    if len(names) < MIN_POINTS:
        cause = (
            f"has {len(names)} different points. Give {MIN_POINTS} or more, such as the corners of the pen."
        )
        raise BadValueError(cause, "empty")
    values = np.array(list(names), float)
    return FloorPoints(
        path,
        values[:, :2],
        values[:, 2:],
        tuple(names.values()),
        Size(round(height), round(width)) if width and height else None,
        stated["camera_height_m"],
        stated["centre_height_m"],
    )


def write_point_rows(path: Path, rows: PointRows) -> None:
    header = [*POINT_COLUMNS, *(name for name in _RANGES if any(name in row for row in rows.values()))]
    write_rows(
        path,
        header,
        [[f"{row[name]:.10g}" if name in row else "" for name in header] for row in rows.values()],
    )


def has_other_columns(path: Path) -> bool:
    """Whether writing its points again would lose something."""
    header, _ = read_table(path, _is_header, _NO_HEADER)
    return len(_columns(header)) < len(list(filter(None, header)))


def _is_header(line: list[str]) -> bool:
    return set(POINT_COLUMNS) <= set(_columns(line))


def _columns(header: list[str]) -> dict[str, tuple[int, str]]:
    """For each of our columns, its place and the unit in its heading. `X (cm)` is the column `x_m`."""
    found: dict[str, tuple[int, str]] = {}
    for place, heading in enumerate(header):
        key = re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).casefold()).replace(
            "center", "centre"
        )
        for unit, words in _UNIT_WORDS.items():
            for name in (*POINT_COLUMNS, *_RANGES):
                stem, _, kind = name.rpartition("_")
                stem = stem.replace("_", "")
                pattern = f"{stem}(?:in)?(?:{words})|(?:{words}){stem}"
                is_bare = key == stem and len(stem) > 1 and unit == kind
                if (kind == "px") == (unit == "px") and (is_bare or re.fullmatch(pattern, key)):
                    found.setdefault(name, (place, unit))
    return found


def _has_fractions(lines: Mapping[int, list[str]], columns: Mapping[str, tuple[int, str]]) -> bool:
    """Whether pixels are written with three decimals. If not, 1,280 is over a thousand."""
    cells = (
        line[place]
        for line in lines.values()
        for place, unit in columns.values()
        if unit == "px" and place < len(line)
    )
    return any(re.fullmatch(r"\d{3,}[.,]\d{3}", cell) for cell in cells)


def _parse_line(
    line: list[str], columns: Mapping[str, tuple[int, str]], has_fractions: bool
) -> dict[str, float]:
    cells = {name: line[place] for name, (place, _) in columns.items() if place < len(line) and line[place]}
    # A note below the table, or a line of units that agree with the headings.
    is_note = len(cells) == 1 and not re.fullmatch(r"[-+.,\d]+", "".join(cells.values()))
    if is_note or all(cell.strip("()[] ") in ("-", columns[name][1]) for name, cell in cells.items()):
        return {}
    return {name: _parse_number(cell, columns[name][1], has_fractions) for name, cell in cells.items()}


def _parse_number(cell: str, unit: str, has_fractions: bool) -> float:
    text = _GROUP_MARK.sub("", unicodedata.normalize("NFKC", cell).casefold().replace("−", "-"))
    match = _NUMBER.fullmatch(text)
    if not match or ((match[2] or unit) == "px") != (unit == "px"):
        raise BadValueError(f'"{cell:.40}" is not a number in {unit}. Write one like 2.5.')
    unit = match[2] or unit
    is_grouped = _THOUSANDS.fullmatch(match[1]) and (unit == "mm" or (unit == "px" and not has_fractions))
    value = float(re.sub("[.,]", "" if is_grouped else ".", match[1])) * _METRES.get(unit, 1)
    if abs(value) > _LARGEST:
        raise BadValueError(f'"{cell:.40}" is too large. Check the number.')
    return value


def _single_value(name: str, rows: PointRows) -> float | None:
    values = {row[name] for row in rows.values() if name in row}
    if len(values) > 1:
        raise BadValueError(f"has several values under {name}. Give one.", "ambiguous")
    low, high = _RANGES[name]
    if not all(low <= value <= high for value in values):
        raise BadValueError(f"has {values.pop():g} under {name}. Give a number from {low:g} to {high:g}.")
    return values.pop() if values else None
