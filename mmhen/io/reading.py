"""What the readers of all label formats share: their findings, and the limits on a file."""

import csv
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mmhen.errors import InputError
from mmhen.io.names import folded
from mmhen.io.shapes import BadValueError, Box
from mmhen.structures import SPLITS, LabelledImage, Mask, Remark, Size

MAX_LABEL_BYTES = 500_000_000
FORMAT_VERSION = 1
"""Of what we add to other tools' formats."""
FLAGS = ("ignored", "model_labelled", "box_only")
"""A bird's marks, as Labelme flags and VIA attributes."""

NO_AREA = "points, lines and shapes with no area in the image: left out"
BOX_ONLY = "birds with only a box: kept as boxes, with no outline"
NO_IMAGE = "images that are missing: their labels were read with the size that the file states"
UNLABELLED = "images with no label file: left out"

_CONTROLS = re.compile(r"[\x00-\x1f\x7f]")
_NOT_UTF8 = "is not UTF-8 text. Save it again, as UTF-8."
_MALFORMED = (TypeError, ValueError, LookupError, AttributeError, OverflowError, RecursionError, csv.Error)


@dataclass(slots=True)
class Bird:
    """As its file has it, before the classes are settled."""

    label: str | None
    """None where the file names no class."""
    place: str
    mask: Mask | None
    box: Box | None = None
    ignored: bool = False
    model_labelled: bool = False


@dataclass(slots=True)
class Sheet:
    """One image's labels."""

    source: Path
    """The label file."""
    folder: Path
    """What `name` is relative to."""
    name: str
    size: Size
    path: Path | None
    birds: list[Bird] = field(default_factory=list)
    embedded: bool = False
    origin: dict[str, Any] = field(default_factory=dict)
    """Those of LabelledImage's split, group, video, time_s and original that the file gives."""
    coco_id: str | None = None


@dataclass
class Reading:
    """Gathers what the readers find, so that every bad file is named in one run."""

    size_of: Callable[[str], Size | None] = lambda name: None
    """The size of an image that is missing, where the caller knows it."""
    sheets: list[Sheet] = field(default_factory=list)
    declared: list[str] = field(default_factory=list)
    """The classes that the files list, in their order."""
    coco_categories: dict[str, str] = field(default_factory=dict)
    info: dict[str, object] = field(default_factory=dict)
    augmented: bool = False
    remarks: list[Remark] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    _listings: dict[Path, dict[str, Path]] = field(default_factory=dict)

    @contextmanager
    def checking(self, place: object) -> Iterator[None]:
        """Note a fault in the block as a problem at `place`, and go on after the block."""
        try:
            yield
        except InputError as error:
            self.problems.extend(error.problems)
        except BadValueError as error:
            self.problems.append(f"{place}: {error}")
        except OSError as error:
            self.problems.append(f"{place}: cannot be read ({error.strerror}). Check the path.")
        except _MALFORMED as error:
            cause = f"has no {error}" if isinstance(error, KeyError) else f"is malformed ({error})"
            self.problems.append(f"{place}: {cause[:160]}. Save it again from the tool that made it.")

    def stop_on_problems(self) -> None:
        if self.problems:
            raise InputError(*dict.fromkeys(self.problems))

    def remark(self, reason: str, place: object) -> None:
        self.remarks.append(Remark(reason, str(place)))

    def add(self, sheet: Sheet, bird: Bird) -> None:
        """Keep a bird that has some area in the image, with its box clipped to it."""
        if bird.box is not None:
            height, width = sheet.size
            left, top, right, bottom = np.clip(bird.box, 0, (width, height, width, height)).tolist()
            bird.box = (left, top, right, bottom) if right > left and bottom > top else None
        if not (bird.box if bird.mask is None else bird.mask.counts):
            self.remark(NO_AREA, bird.place)
            return
        if bird.mask is None:
            self.remark(BOX_ONLY, bird.place)
        sheet.birds.append(bird)

    def find_file(self, candidates: Iterable[Path]) -> Path | None:
        """The first that exists, in any letter case: labels made on Windows get read on Linux."""
        for path in candidates:
            files = self._files_in(path.parent)
            if found := files.get(path.name) or files.get(folded(path.name)):
                return found
        return None

    def _files_in(self, folder: Path) -> dict[str, Path]:
        if folder not in self._listings:
            try:
                files = sorted(folder.resolve().iterdir())
            except (OSError, ValueError, RuntimeError):
                files = []
            self._listings[folder] = {folded(file.name): file for file in files}
            self._listings[folder] |= {file.name: file for file in files}
        return self._listings[folder]


def label_bytes(path: Path) -> bytes:
    if (size := path.stat().st_size) > MAX_LABEL_BYTES:
        raise BadValueError(
            f"is {size // 10**6} MB, and the limit for a label file is {MAX_LABEL_BYTES // 10**6} MB. "
            "Split it into several files."
        )
    return path.read_bytes()


def label_text(path: Path) -> str:
    try:
        return label_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise BadValueError(_NOT_UTF8) from error


def label_json(path: Path) -> Any:
    content = label_bytes(path)
    try:
        return json.loads(content, object_hook=_pack_polygons)
    except UnicodeDecodeError as error:
        raise BadValueError(_NOT_UTF8) from error
    except (ValueError, RecursionError) as error:
        raise BadValueError(f"is not valid JSON ({error}). Correct it, or export it again.") from error


def _pack_polygons(entry: dict[str, Any]) -> dict[str, Any]:
    """A COCO file is mostly coordinates, which take a quarter of the memory as arrays."""
    outlines = entry.get("segmentation")
    if isinstance(outlines, list):
        for index, outline in enumerate(outlines):
            if isinstance(outline, list) and set(map(type, outline)) == {float}:
                outlines[index] = np.array(outline)
    return entry


def text(value: Any) -> str:
    """A name or id, which some tools write as a number."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, str | int | float):
        raise BadValueError("has an empty or nested value where a name or id belongs. Correct it.")
    return _CONTROLS.sub(" ", str(value)).encode(errors="replace").decode()


def check_version(version: Any) -> None:
    if version > FORMAT_VERSION:
        raise BadValueError(f"is in format {version}, from a newer mmhen. Upgrade mmhen to read it.")


def read_origin(entry: Mapping[str, Any]) -> dict[str, Any]:
    given = {
        key: value for key, value in entry.items() if value != "" and isinstance(value, str | int | float)
    }
    origin: dict[str, Any] = {key: text(given[key]) for key in ("group", "video", "original") if key in given}
    if given.get("split") in SPLITS:
        origin["split"] = given["split"]
    if "time_s" in given and math.isfinite(time_s := float(given["time_s"])):
        origin["time_s"] = time_s
    return origin


def origin_of(image: LabelledImage) -> dict[str, Any]:
    values = {key: getattr(image, key) for key in ("split", "group", "video", "time_s", "original")}
    return {key: value for key, value in values.items() if value is not None}
