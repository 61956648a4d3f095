"""The rows of a MOT file as numbers, whichever tool wrote it."""

import codecs
import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np

from mmhen.errors import Code, InputError
from mmhen.io.text import clean_text, decode_text
from mmhen.structures.classes import class_key

ROW = np.dtype([("frame", "i4"), ("id", "i8"), ("box", "f4", 4), ("score", "f4"), ("label", "i4")])
MAX_FRAME = 50_000_000
"""23 days at 25 fps. A larger number is a time stamp, and the empty frames before it would take hours."""
MAX_CLASSES = 100
MAX_COORDINATE_PX = 20_000
MAX_LINE_LENGTH = 50_000
"""Characters. Some trackers add a few thousand columns of features."""
_BATCH_LINES = 50_000
_EXPECTED = "Expected frame, id, left, top, width, height, and optionally score and class."

_COLUMN_HEADINGS = {
    "frame": "frame frameid frameidx frameindex framenumber framenum frameno",
    "id": "id trackid trackerid objectid objid targetid track",
    "left": "bbleft bboxleft left xmin x1 bboxx x",
    "top": "bbtop bboxtop top ymin y1 bboxy y",
    "width": "bbwidth bboxwidth bboxw width w",
    "height": "bbheight bboxheight bboxh height h",
    "score": "conf confidence score confscore detectionconfidence prob probability notignored flag",
    "class": "classid clsid classindex categoryid labelid class cls category label",
    "right": "right xmax x2",
    "bottom": "bottom ymax y2",
    "centre_x": "xcenter xcentre centerx cx xc",
    "centre_y": "ycenter ycentre centery cy yc",
}
_NAME_HEADINGS = "classname clsname categoryname labelname behaviour behavior class cls category label"
_OPTIONAL_COLUMNS = ("id", "score", "class")
_EXCEL_ERRORS = ("#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!")
_MISSING = ("", "na", "nan", "none", "null")


class _Layout(NamedTuple):
    separator: str | None
    columns: dict[str, int]
    width: int
    """The number of fields in the first row."""
    has_header: bool = False
    name_column: int | None = None
    """Of the class's name."""

    def parse(self, lines: list[str]) -> np.ndarray:
        if self.separator != ",":
            lines = [line.replace(",", ".") for line in lines]
        indices = list(self.columns.values())
        if not self.has_header:
            return self._load(lines, indices)
        # A tool that has no id, score or class leaves the cell empty. Allowing for that is slower.
        with suppress(ValueError):
            if not np.isnan(table := self._load(lines, indices)).any():
                return table
        optional = [index for name, index in self.columns.items() if name in _OPTIONAL_COLUMNS]
        return self._load(lines, indices, converters=dict.fromkeys(optional, _number_or_missing))

    def class_names(self, lines: list[str]) -> np.ndarray | None:
        return None if self.name_column is None else self._load(lines, [self.name_column], dtype=object)[:, 0]

    def _load(self, lines: list[str], indices: list[int], **how: Any) -> np.ndarray:
        # A table with a header may hold names with a "#" in them.
        how |= {"comments": None if self.has_header else "#", "quotechar": '"', "encoding": None}
        return np.loadtxt(lines, delimiter=self.separator, usecols=indices, ndmin=2, **how)


def _number_or_missing(cell: str) -> float:
    return -1 if cell.strip().lower() in _MISSING else float(cell)


def read_rows(path: Path, names: dict[int, str]) -> Iterator[tuple[np.ndarray, bool]]:
    """Batches of `ROW` in the file's order, each with whether its eighth column can be a class.

    The names that the file gives its classes are added to `names`. Classes that have only a name are numbered
    on from those that `names` holds.
    """
    try:
        with path.open("rb") as start:
            is_wide = start.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        # Only a class's name can hold more than ASCII, and it is decoded on its own.
        with path.open(encoding="utf-16" if is_wide else "utf-8-sig", errors="surrogateescape") as stream:
            yield from _parse_batches(path, _read_lines(path, stream), names)
    except OSError as error:
        code: Code = "not_found" if isinstance(error, FileNotFoundError) else "unreadable"
        raise InputError(
            f"cannot be read ({error.strerror}). Check the path.", code=code, path=path
        ) from error
    except UnicodeError as error:
        cause = f"is not UTF-8 text. Save it as UTF-8. {_EXPECTED}"
        raise InputError(cause, code="unreadable", path=path) from error


def _read_lines(path: Path, stream: TextIO) -> Iterator[str]:
    for line in iter(partial(stream.readline, MAX_LINE_LENGTH + 1), ""):
        if len(line) > MAX_LINE_LENGTH:
            cause = f"has a line of over {MAX_LINE_LENGTH:,} characters. {_EXPECTED}"
            raise InputError(cause, code="too_large", path=path)
        yield line


def _parse_batches(
    path: Path, stream: Iterator[str], names: dict[int, str]
) -> Iterator[tuple[np.ndarray, bool]]:
    above: list[str] = []
    for first in stream:
        # Below a header, a row may start with text or with an empty cell.
        if (
            above
            and _is_header(above[-1])
            and not _is_header(first)
            and len(re.findall(r"[,;\s]\d", first)) > 3
        ):
            break
        if re.match(r"""[\s"]*[-+]?\d[\d.e+]*"?[,;\s]+[-\d"]""", first) and len(_split_fields(first)[1]) > 3:
            break
        above.append(first)
        if len(above) > 100:
            raise _malformed(path, f"has no row of numbers in its first 100 lines. {_EXPECTED}")
    else:
        if sum(map(_has_content, above)) > 1 or any(re.search(r"[,;\s]\d", line) for line in above):
            raise _malformed(path, f"has no row that starts with a frame number. {_EXPECTED}")
        return
    number = len(above) + 1
    first_rows = [first, *islice(stream, 100)]
    layout = _find_layout(path, number, above, first_rows)
    remaining = chain(first_rows, stream)
    while lines := list(islice(remaining, _BATCH_LINES)):
        # Only a line that starts oddly needs a closer look.
        kept = [line for line in lines if line[0].isdigit() or _has_content(line)]
        if kept:
            try:
                rows, has_classes = _to_rows(layout.parse(kept), layout)
                cells = layout.class_names(kept)
            except ValueError:
                raise _first_bad_line(path, number, lines, layout) from None
            if cells is not None:
                _name_classes(path, rows["label"], cells, names)
            yield rows, has_classes
        number += len(lines)


def _name_classes(path: Path, labels: np.ndarray, cells: np.ndarray, names: dict[int, str]) -> None:
    """Add the names in `cells` to `names`. Rows that have only a name get a number in `labels`."""
    pairs = list(zip(labels.tolist(), cells.tolist(), strict=True))
    numbers = dict.fromkeys(pairs, -1)
    if len(numbers) > MAX_CLASSES:
        cause = (
            f"has more than {MAX_CLASSES} classes. Check the heading of the column that contains their names."
        )
        raise InputError(cause, code="too_large", path=path)
    for label, cell in numbers:
        name = clean_text(decode_text(cell.encode(errors="surrogateescape"), path)).strip()
        number = label
        if name and label < 0:
            known = (one for one, other in names.items() if class_key(other) == class_key(name))
            number = next(known, max(names, default=-1) + 1)
        if name and class_key(names.setdefault(number, name)) != class_key(name):
            raise _malformed(path, f'calls class {number} both "{names[number]}" and "{name}". Correct it.')
        numbers[label, cell] = number
    labels[:] = [numbers[pair] for pair in pairs]


def _has_content(line: str) -> bool:
    start = line.lstrip(' \t,;"\n')
    return start[:1] not in ("", "#") or start.startswith(_EXCEL_ERRORS)


def _split_fields(line: str) -> tuple[str | None, list[str]]:
    separator = next((mark for mark in ";\t," if line.count(mark) > 2), None)
    if separator == "\t" and line.count(",\t") > 2:
        separator = ","
    return separator, line.rstrip(" \t,;\n").split(separator)


def _headings(line: str) -> list[str]:
    return [
        re.sub(r"\([^()]*\)|[\W_]", "", heading.lower()) for heading in _split_fields(line.lstrip("# "))[1]
    ]


def _named_columns(headings: list[str]) -> dict[str, int]:
    return {
        name: headings.index(known[0])
        for name, spellings in _COLUMN_HEADINGS.items()
        if (known := [spelling for spelling in spellings.split() if spelling in headings])
    }


def _is_header(line: str) -> bool:
    return len(_named_columns(_headings(line))) > 3


def _is_text(cell: str) -> bool:
    try:
        _number_or_missing(cell.strip(' "').replace(",", "."))
    except ValueError:
        return True
    return False


def _find_layout(path: Path, number: int, above: list[str], rows: list[str]) -> _Layout:
    """From a header among the lines `above`, or else in MOT's order. `rows` start at line `number`."""
    separator, fields = _split_fields(rows[0])
    for line in reversed(above):
        headings = _headings(line)
        cells = next(csv.reader(rows[:1], delimiter=separator)) if separator else fields
        texts = {index for index, cell in enumerate(cells) if _is_text(cell)}
        # A bare "name" is the class's beside its number, as YOLOv5 writes it. Alone, it may be a bird's.
        known = _NAME_HEADINGS.split() + ["name"] * ("class" in headings)
        name_column = next(
            (headings.index(one) for one in known if one in headings and headings.index(one) in texts), None
        )
        named = _named_columns(
            ["" if index in texts and one in known else one for index, one in enumerate(headings)]
        )
        if "frame" in named and len(named) > 2:
            for box in ("left top width height", "left top right bottom", "centre_x centre_y width height"):
                if set(box.split()) <= set(named):
                    wanted = ["frame", "id", *box.split(), "score", "class"]
                    columns = {name: named[name] for name in wanted if name in named}
                    return _Layout(separator, columns, len(fields), True, name_column)
            raise _malformed(path, f"the header above it has no columns for a box. {_EXPECTED}", number)
        if len(named) > 3:
            cause = (
                'the header above it has no column for the frame. Add a column "frame" with the frame '
                "numbers."
            )
            raise _malformed(path, cause, number)
    if len(fields) < 6:
        raise _malformed(path, f"has {len(fields)} columns. {_EXPECTED}", number)
    if len(fields) < min(8, max(len(_split_fields(line)[1]) for line in rows if _has_content(line))):
        raise _malformed(
            path, "has fewer columns than the rows below it. Correct or delete the line.", number
        )
    return _Layout(
        separator, dict(zip(_COLUMN_HEADINGS, range(min(len(fields), 8)), strict=False)), len(fields)
    )


def _to_rows(table: np.ndarray, layout: _Layout) -> tuple[np.ndarray, bool]:
    """Raises `ValueError` with the cause."""
    if not (np.abs(table) < 1e15).all():
        raise ValueError("has a value that is not a usable number")
    values = dict(zip(layout.columns, table.T, strict=True))
    frames = values["frame"]
    if (frames != frames.round()).any() or frames.min() < 0 or frames.max() > MAX_FRAME:
        raise ValueError(f"has a frame that is not a whole number from 0 to {MAX_FRAME:,}")
    if (values.get("id", frames) % 1).any():
        raise ValueError(
            "has an id that is not a whole number. If these are YOLO's results for a video, give their folder"
        )
    if "centre_x" in values:
        values["left"] = values["centre_x"] - values["width"] / 2
        values["top"] = values["centre_y"] - values["height"] / 2
    if "right" not in values:
        values["right"] = values["left"] + values["width"]
        values["bottom"] = values["top"] + values["height"]
    boxes = np.column_stack([values[side] for side in ("left", "top", "right", "bottom")])
    if (boxes[:, 2:] < boxes[:, :2]).any():
        raise ValueError("has a box of negative width or height")
    if np.abs(boxes).max() > MAX_COORDINATE_PX:
        raise ValueError(f"has a box more than {MAX_COORDINATE_PX:,} pixels from the frame's corner")
    labels = values.get("class", np.array([-1.0]))
    # MOT15 keeps a place in the world in columns 8 to 10, where later files keep the class.
    has_classes = bool(((labels == labels.round()) & (labels >= -1) & (labels < 2**31)).all())
    if not has_classes and (layout.width < 10 or layout.has_header):
        raise ValueError("has a class that is not a whole number of -1 or more")
    rows = np.empty(len(table), ROW)
    rows["frame"] = frames
    rows["id"] = values.get("id", -1)
    rows["box"] = boxes
    rows["score"] = values.get("score", 1)
    rows["label"] = labels if has_classes else -1
    rows["score"][rows["score"] == -1] = 1
    return rows, has_classes


def _first_bad_line(path: Path, first_number: int, lines: list[str], layout: _Layout) -> InputError:
    for number, line in enumerate(lines, first_number):
        if not _has_content(line):
            continue
        quoted = repr(line.strip()[:80])
        try:
            table = layout.parse([line])
        except ValueError:
            return _malformed(
                path, f"{quoted} lacks a number. Correct or delete the line. {_EXPECTED}", number
            )
        try:
            _to_rows(table, layout)
        except ValueError as error:
            return _malformed(path, f"{quoted} {error}. Correct or delete the line.", number)
    return InputError(
        f"cannot be read. {_EXPECTED}", code="malformed", path=path, where=f"from line {first_number}"
    )


def _malformed(path: Path, cause: str, line: int | None = None) -> InputError:
    return InputError(cause, code="malformed", path=path, where=f"line {line}" if line else None)
