"""The file that holds a chunk of temperature readings.

It has two lines of JSON, compressed with gzip: the tables, and the outlines, which are seldom read.
Version 1, which states no version, has no regions, and calls the hottest region the head.
"""

import gzip
import json
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np
import pandas as pd

from mmhen.errors import InputError, Problem, option_name
from mmhen.io.atomic import atomic_file
from mmhen.io.thermal.csv_blocks import LARGEST_SIDE
from mmhen.structures import Mask, Size
from mmhen.temperature.unobserved import parse_facts

VERSION = 2
MAX_CHUNK_BYTES = 32 * 10**6
"""The limit for an unpacked file."""
_ROW_BYTES = 200
_PARSE_ERRORS = (
    msgspec.ValidationError,
    OSError,
    EOFError,
    zlib.error,
    ValueError,
    TypeError,
    LookupError,
    OverflowError,
    RecursionError,
)

VIEW_COLUMNS = {
    **dict.fromkeys(("file_name", "zone", "method", "note", "facts"), str),
    **dict.fromkeys(("frame", "time_s", "scale_low_c", "scale_high_c", "background_c"), float),
    "clock": "datetime64[us]",
    "calibrated": bool,
    **dict.fromkeys(("grid_height", "grid_width"), int),
}
"""A view is one cage in one frame. A video's frames have `facts` about their pictures."""
BIRD_COLUMNS = {
    **dict.fromkeys(("view", "pixels"), int),
    **dict.fromkeys(("category", "part", "note"), str),
    **dict.fromkeys(("group", "partial", "at_least"), bool),
    **dict.fromkeys(("score", "left", "top", "right", "bottom"), float),
    **dict.fromkeys(("mean_c", "median_c", "max_c", "hottest_c", "bar_share"), float),
}
"""`part` is the class of a part of a bird that was found without its bird, and otherwise empty."""
REGION_COLUMNS = {
    **dict.fromkeys(("view", "bird", "pixels"), int),
    **dict.fromkeys(("name", "kind", "note"), str),
    "at_least": bool,
    **dict.fromkeys(("left", "top", "right", "bottom"), float),
    **dict.fromkeys(("mean_c", "median_c", "max_c", "hottest_c", "bar_share"), float),
}
"""`bird` is a place among the birds, or -1 for a spot that lies on none."""


class Outline(NamedTuple):
    """The cells of the temperature grid that were measured, and the hottest square on that grid."""

    cells: Mask
    hottest: Sequence[int] | None


@dataclass
class FrameReadings:
    """One frame's views and birds. A bird's `view` is a place in `views`, and each bird has an outline."""

    views: list[dict[str, Any]] = field(default_factory=list)
    birds: list[dict[str, Any]] = field(default_factory=list)
    outlines: list[Outline] = field(default_factory=list)
    problems: dict[str, list[Problem]] = field(default_factory=dict)
    """In place of a frame: why a file could not be read, by its name."""
    regions: list[dict[str, Any]] = field(default_factory=list)

    @property
    def approximate_bytes(self) -> int:
        rows = len(self.views) + len(self.birds) + len(self.regions)
        return _ROW_BYTES * rows + sum(len(outline.cells.counts) for outline in self.outlines)


class Status(NamedTuple):
    """What became of the files in a chunk, by their names."""

    measured: set[str]
    reasons: dict[str, str]
    """Why the first frame of a file has no temperatures."""
    problems: dict[str, list[Problem]]
    regions: set[tuple[str, str]]
    """The name and kind of each region or spot that lies on a bird."""
    version: int


class Readings(NamedTuple):
    views: pd.DataFrame
    birds: pd.DataFrame
    """A bird's index is its place among the outlines."""
    regions: pd.DataFrame


def write_readings(path: Path, frames: Iterable[FrameReadings]) -> None:
    views: list[dict[str, Any]] = []
    birds: list[dict[str, Any]] = []
    regions = []
    outlines = []
    problems = {}
    for frame in frames:
        for region in frame.regions:
            bird = region["bird"] + len(birds) if region["bird"] >= 0 else -1
            regions.append(region | {"view": region["view"] + len(views), "bird": bird})
        birds += [bird | {"view": bird["view"] + len(views)} for bird in frame.birds]
        views += frame.views
        outlines += [
            [*one.cells.box, one.cells.counts.decode("ascii"), one.hottest] for one in frame.outlines
        ]
        for name, found in frame.problems.items():
            problems[name] = [problem.to_fields() for problem in found]
    tables = {
        "version": VERSION,
        "views": _to_columns(views, VIEW_COLUMNS),
        "birds": _to_columns(birds, BIRD_COLUMNS),
        "regions": _to_columns(regions, REGION_COLUMNS),
        "problems": problems,
    }
    text = "\n".join(json.dumps(line, allow_nan=False) for line in (tables, outlines))
    with atomic_file(path) as temporary:
        temporary.write_bytes(gzip.compress(text.encode(), 3, mtime=0))


class _ViewStatus(msgspec.Struct):
    file_name: list[str]
    method: list[str]
    note: list[str]


class _RegionStatus(msgspec.Struct):
    name: list[str]
    kind: list[Literal["region", "spot"]]
    bird: list[int]


class _SavedStatus(msgspec.Struct):
    version: int
    views: _ViewStatus
    regions: _RegionStatus
    problems: dict[str, list[dict[str, str | None]]] = {}


def read_status(path: Path) -> Status:
    with _reporting_damage(path):
        saved = msgspec.convert(_read_tables(path), _SavedStatus)
        regions = zip(saved.regions.name, saved.regions.kind, saved.regions.bird, strict=True)
        status = Status(
            set(), {}, {}, {(name, kind) for name, kind, bird in regions if bird >= 0}, saved.version
        )
        for name, method, note in zip(
            saved.views.file_name, saved.views.method, saved.views.note, strict=True
        ):
            status.reasons.setdefault(name, note)
            if method:
                status.measured.add(name)
        for name, problems in saved.problems.items():
            status.problems[name] = list(map(Problem.from_fields, problems))
    return status


def read_readings(path: Path) -> Readings:
    kinds: dict[str, dict[str, Any]] = {
        "views": VIEW_COLUMNS,
        "birds": BIRD_COLUMNS,
        "regions": REGION_COLUMNS,
    }
    with _reporting_damage(path):
        tables = _read_tables(path)
        views, birds, regions = (
            pd.DataFrame(
                {name: _to_array(tables[table][name], kind) for name, kind in columns.items()}
            ).astype(columns)
            for table, columns in kinds.items()
        )
        for text in filter(None, views.facts):
            parse_facts(text)
        grids = views[["grid_height", "grid_width"]]
        boxes = pd.concat([table[["left", "top", "right", "bottom"]] for table in (birds, regions)])
        if not (
            ((grids > 0) & (grids <= LARGEST_SIDE)).all(axis=None)
            and (boxes.abs() < 10**6).all(axis=None)
            and birds["view"].isin(views.index).all()
            and regions["view"].isin(views.index).all()
            and regions.bird.between(-1, len(birds) - 1).all()
            and not (views["frame"] % 1).any()
        ):
            raise ValueError
    return Readings(views, birds, regions)


def _read_tables(path: Path) -> dict[str, Any]:
    """The first line, in the present version's form."""
    tables = msgspec.convert(json.loads(_read_lines(path)[0]), dict[str, Any])
    version = tables.setdefault("version", 1)
    if version > VERSION:
        raise InputError("was written by a newer mmhen. Upgrade mmhen.", code="newer_version", path=path)
    if version == 1:
        birds = tables["birds"]
        count = len(birds["view"])
        birds |= {"hottest_c": birds["head_c"], "part": [""] * count, "bar_share": [None] * count}
        tables["views"]["facts"] = [""] * len(tables["views"]["zone"])
        tables["regions"] = {name: [] for name in REGION_COLUMNS}
    return tables


def read_outlines(path: Path, places: Iterable[int], grid: Size) -> list[Outline]:
    outlines = []
    with _reporting_damage(path):
        packed = json.loads(_read_lines(path)[1])
        for *box, counts, square in (packed[place] for place in places):
            left, top, right, bottom = map(int, box)
            inside = 0 <= left <= right <= grid.width and 0 <= top <= bottom <= grid.height
            # pycocotools reads past the end of run lengths that break off.
            if not (inside and re.fullmatch(r"(?:[P-o]{0,5}[0-O])*", counts)):
                raise ValueError
            cells = Mask(left, top, right - left, bottom - top, counts.encode("ascii"))
            cells.to_pixels(grid)
            outlines.append(
                Outline(cells, np.array(square, np.int16).reshape(4).tolist() if square else None)
            )
    return outlines


def _to_columns(rows: list[dict[str, Any]], columns: dict[str, Any]) -> dict[str, list[Any]]:
    return {name: [_to_jsonable(row[name], name) for row in rows] for name in columns}


def _to_jsonable(value: Any, name: str) -> Any:
    if name == "clock":
        return value and value.isoformat()
    if isinstance(value, float | np.floating):
        return round(float(value), 6 if name == "time_s" else 3) if np.isfinite(value) else None
    return value.item() if isinstance(value, np.generic) else value


def _to_array(values: list[Any], kind: Any) -> np.ndarray:
    column = np.fromiter(map(str, values), object) if kind is str else np.fromiter(values, kind)
    if kind is float and (abs(column) > 2**32).any():
        raise ValueError
    return column


def _read_lines(path: Path) -> list[bytes]:
    with gzip.open(path) as file:
        content = file.read(MAX_CHUNK_BYTES)
        if file.read(1):
            raise ValueError
    return content.split(b"\n", 1)


@contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _PARSE_ERRORS as error:
        cause = f"is damaged. Delete it, and pass {option_name('resume', True)} to measure it again."
        raise InputError(cause, code="damaged", path=path) from error
