"""Temperature readings, saved in small parts as they are made, so that no frame is measured twice."""

import gzip
import json
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmhen.errors import InputError
from mmhen.io.files import atomic_file, read_json, write_json
from mmhen.structures import Mask

VERSION = 1
PLAN = "plan.json"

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
    head: tuple[int, int, int, int] | None


@dataclass(frozen=True)
class Shelf:
    """The readings of one video, or of a batch of stills."""

    folder: Path

    @property
    def parts(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9]*[0-9].json.gz"))

    @property
    def problems(self) -> dict[str, list[str]] | None:
        """By the name of each file that could not be read to its end. None until the shelf is finished."""
        path = self.folder / "done.json"
        return read_json(path)["problems"] if path.is_file() else None

    def finish(self, problems: dict[str, list[str]]) -> None:
        write_json(self.folder / "done.json", {"problems": problems})

    def add(self, views: list[dict[str, Any]], birds: list[dict[str, Any]], outlines: list[Outline]) -> None:
        """A bird's `view` is a place in `views`, and each bird has an outline."""
        part = self.folder / f"{len(self.parts):06}.json.gz"
        packed = [[*one.cells.box, one.cells.counts.decode("ascii"), one.head] for one in outlines]
        _write(_outlines_of(part), packed)
        _write(part, {"views": _columns(views, VIEW_COLUMNS), "birds": _columns(birds, BIRD_COLUMNS)})


def read_parts(parts: Iterable[Path]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Views and birds. A bird's `view` is a label of the views; `part` and `place` lead to her outline."""
    views: dict[str, list[Any]] = {name: [] for name in VIEW_COLUMNS}
    birds = []
    for number, part in enumerate(parts):
        content = _read(part)
        table = pd.DataFrame(content["birds"]).astype(BIRD_COLUMNS)
        birds.append(table.assign(view=table["view"] + len(views["zone"]), part=number, place=table.index))
        for name, column in views.items():
            column += content["views"][name]
    clocks = pd.to_datetime(pd.Series(views["clock"], dtype=object), format="ISO8601")
    return pd.DataFrame(views).assign(clock=clocks).astype(VIEW_COLUMNS), pd.concat(birds, ignore_index=True)


def read_outlines(part: Path, places: Iterable[int]) -> list[Outline]:
    packed = _read(_outlines_of(part))
    return [
        Outline(Mask(left, top, right - left, bottom - top, counts.encode("ascii")), head and tuple(head))
        for left, top, right, bottom, counts, head in (packed[place] for place in places)
    ]


def write_plan(folder: Path, settings: dict[str, Any], files: dict[str, str]) -> None:
    """`files` holds a fingerprint for each name."""
    plan = {"format": "mmhen temperature readings", "version": VERSION, "settings": settings, "files": files}
    write_json(folder / PLAN, plan, indent=1)


def read_plan(folder: Path) -> tuple[dict[str, Any], dict[str, str]]:
    plan = read_json(folder / PLAN)
    if not isinstance(plan, dict) or plan.get("version") != VERSION:
        raise InputError(f"{folder / PLAN}: was written by another mmhen. Use that one, or pass --overwrite.")
    return plan["settings"], plan["files"]


def _outlines_of(part: Path) -> Path:
    return part.with_name(part.name.replace(".json", ".outlines.json"))


def _columns(rows: list[dict[str, Any]], columns: dict[str, Any]) -> dict[str, list[Any]]:
    return {name: [_plain(row[name], name) for row in rows] for name in columns}


def _plain(value: Any, name: str) -> Any:
    if name == "clock":
        return value and value.isoformat()
    if isinstance(value, float | np.floating):
        return round(float(value), 6 if name == "time_s" else 3) if np.isfinite(value) else None
    return value.item() if isinstance(value, np.generic) else value


def _write(path: Path, content: Any) -> None:
    with atomic_file(path) as temporary:
        temporary.write_bytes(gzip.compress(json.dumps(content, allow_nan=False).encode(), 3, mtime=0))


def _read(path: Path) -> Any:
    try:
        return json.loads(gzip.decompress(path.read_bytes()))
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InputError(f"{path}: is damaged or missing. Delete its folder, and pass --resume.") from error
