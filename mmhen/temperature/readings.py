"""Temperature readings, saved in small parts as they are made, so that no frame is measured twice.

A part's name and bytes depend on its frames alone. So two writers of one shelf do no harm.
"""

import gzip
import json
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmhen.errors import InputError
from mmhen.io.atomic import atomic_file
from mmhen.io.files import read_json, write_json
from mmhen.io.thermal.matrix import LARGEST_SIDE
from mmhen.structures import Mask, Size

PART_FRAMES = 200
MAX_PART_BYTES = 32 * 10**6
"""Unpacked. A part is closed at about an eighth of that."""
_ROW_BYTES = 200
_DONE = "done.json"
_DAMAGE = (OSError, EOFError, zlib.error, ValueError, TypeError, LookupError, OverflowError, RecursionError)

VIEW_COLUMNS = {
    **dict.fromkeys(("file_name", "zone", "method", "note"), str),
    **dict.fromkeys(("frame", "time_s", "scale_low_c", "scale_high_c", "background_c"), float),
    "clock": "datetime64[us]",
    "calibrated": bool,
    **dict.fromkeys(("grid_height", "grid_width"), int),
}
"""A view is one cage in one frame."""
BIRD_COLUMNS = {
    **dict.fromkeys(("view", "pixels"), int),
    **dict.fromkeys(("category", "note"), str),
    **dict.fromkeys(("group", "partial", "at_least"), bool),
    **dict.fromkeys(("score", "left", "top", "right", "bottom"), float),
    **dict.fromkeys(("mean_c", "median_c", "max_c", "head_c"), float),
}


class Outline(NamedTuple):
    """The cells of the temperature grid that were measured, and the head's box on that grid."""

    cells: Mask
    head: Sequence[int] | None


@dataclass
class Part:
    """A bird's `view` is a place in `views`, and each bird has an outline."""

    frames: int = 0
    views: list[dict[str, Any]] = field(default_factory=list)
    birds: list[dict[str, Any]] = field(default_factory=list)
    outlines: list[Outline] = field(default_factory=list)

    @property
    def is_full(self) -> bool:
        rows, runs = len(self.views) + len(self.birds), sum(len(one.cells.counts) for one in self.outlines)
        return self.frames >= PART_FRAMES or _ROW_BYTES * rows + runs > MAX_PART_BYTES / 8


class Outcome(NamedTuple):
    parts: int
    measured: bool
    """Some frame has temperatures."""
    problems: dict[str, list[str]]
    """By the name of each file that gave none, or not to its end."""


@dataclass(frozen=True)
class Shelf:
    """The readings of one video, or of a batch of stills."""

    folder: Path

    def _names(self) -> set[str]:
        # A network drive remembers for a while that a file was missing, but lists a folder afresh.
        return {path.name for path in self.folder.glob("*")}

    def _part(self, number: int) -> Path:
        return self.folder / f"{number:06}.json.gz"

    @property
    def parts(self) -> list[Path]:
        """Up to the first that is missing."""
        names = self._names()
        return list(takewhile(lambda path: path.name in names, map(self._part, count())))

    @property
    def outcome(self) -> Outcome | None:
        """None until the shelf is finished."""
        if _DONE not in self._names():
            return None
        with _damage_refused(path := self.folder / _DONE):
            try:
                parts, measured, problems = Outcome(**read_json(path))
            except InputError as error:
                raise ValueError from error
            problems = {name: list(map(str, lines)) for name, lines in dict(problems).items()}
            return Outcome(parts, measured, problems) if parts <= len(self.parts) else None

    def finish(self, outcome: Outcome) -> None:
        write_json(self.folder / _DONE, outcome._asdict())

    def put(self, number: int, part: Part) -> None:
        """As two lines of JSON: the tables, and the outlines, which are seldom read."""
        tables = {"views": _columns(part.views, VIEW_COLUMNS), "birds": _columns(part.birds, BIRD_COLUMNS)}
        outlines = [[*one.cells.box, one.cells.counts.decode("ascii"), one.head] for one in part.outlines]
        text = "\n".join(json.dumps(line, allow_nan=False) for line in (tables, outlines))
        with atomic_file(self._part(number)) as temporary:
            temporary.write_bytes(gzip.compress(text.encode(), 3, mtime=0))


def read_part(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Views and birds."""
    with _damage_refused(path):
        tables = json.loads(_lines(path)[0])
        views, birds = (
            pd.DataFrame({name: _column(tables[table][name], kind) for name, kind in columns.items()}).astype(
                columns
            )
            for table, columns in (("views", VIEW_COLUMNS), ("birds", BIRD_COLUMNS))
        )
        grids, boxes = views[["grid_height", "grid_width"]], birds[["left", "top", "right", "bottom"]]
        if not (
            0 < grids.min(axis=None) <= grids.max(axis=None) <= LARGEST_SIDE
            and (boxes.abs() < 10**6).all(axis=None)
            and birds["view"].isin(views.index).all()
            and not (views["frame"] % 1).any()
        ):
            raise ValueError
    return views, birds


def read_parts(paths: Iterable[Path]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Views and birds. A bird's `view` is a label of the views; `part` and `place` lead to her outline."""
    views, birds, earlier = [], [], 0
    for number, (seen, found) in enumerate(map(read_part, paths)):
        views.append(seen)
        birds.append(found.assign(view=found["view"] + earlier, part=number, place=found.index))
        earlier += len(seen)
    return pd.concat(views, ignore_index=True), pd.concat(birds, ignore_index=True)


def read_outlines(path: Path, places: Iterable[int], grid: Size) -> list[Outline]:
    outlines = []
    with _damage_refused(path):
        packed = json.loads(_lines(path)[1])
        for *box, counts, head in (packed[place] for place in places):
            left, top, right, bottom = map(int, box)
            inside = 0 <= left <= right <= grid.width and 0 <= top <= bottom <= grid.height
            # pycocotools reads past the end of run lengths that break off.
            if not (inside and re.fullmatch(r"(?:[P-o]{0,5}[0-O])*", counts)):
                raise ValueError
            cells = Mask(left, top, right - left, bottom - top, counts.encode("ascii"))
            cells.to_pixels(grid)
            outlines.append(Outline(cells, np.array(head, np.int16).reshape(4).tolist() if head else None))
    return outlines


def _columns(rows: list[dict[str, Any]], columns: dict[str, Any]) -> dict[str, list[Any]]:
    return {name: [_plain(row[name], name) for row in rows] for name in columns}


def _plain(value: Any, name: str) -> Any:
    if name == "clock":
        return value and value.isoformat()
    if isinstance(value, float | np.floating):
        return round(float(value), 6 if name == "time_s" else 3) if np.isfinite(value) else None
    return value.item() if isinstance(value, np.generic) else value


def _column(values: list[Any], kind: Any) -> np.ndarray:
    column = np.fromiter(map(str, values), object) if kind is str else np.fromiter(values, kind)
    if kind is float and (abs(column) > 2**32).any():
        raise ValueError
    return column


def _lines(path: Path) -> list[bytes]:
    with gzip.open(path) as file:
        content = file.read(MAX_PART_BYTES)
        if file.read(1):
            raise ValueError
    return content.split(b"\n", 1)


@contextmanager
def _damage_refused(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise InputError(f"{path}: is damaged. Delete it, and pass --resume to measure it again.") from error
