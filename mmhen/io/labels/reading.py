"""What the readers of all label formats share: their findings, and the limits on a file."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mmhen.errors import BadValueError, InputError
from mmhen.io.checking import ProblemCollector, TooLargeError
from mmhen.io.files import parse_json
from mmhen.io.labels.shapes import Box
from mmhen.io.names import MAX_NAME_BYTES, fold_case
from mmhen.io.text import MAX_TEXT_BYTES, clean_text, read_text
from mmhen.structures import SPLITS, LabelledImage, LabelSet, Mask, Remark, Size

MAX_PARTS = 2000
"""Of one bird, holes included. Joining them into an outline takes time by the square."""
SPARE_PIXELS = 10**9
"""What all masks may span, beyond some pixels for each bird and several times each image that is there."""
_PIXELS_A_BIRD, _COVERS_AN_IMAGE = 2 * 10**6, 16
FORMAT_VERSION = 1
"""Of what we add to other tools' formats."""
FLAGS = ("ignored", "model_labelled", "box_only")
"""A bird's marks, as Labelme flags and VIA attributes."""

NO_AREA = "points, lines and shapes with no area in the image: left out"
BOX_ONLY = "birds with only a box: kept as boxes, with no outline"
NO_IMAGE = "images that are missing: their labels were read with the size that the file states"
UNLABELLED = "images with no label file: left out"


@dataclass(slots=True)
class Annotation:
    """As its file has it, before the classes are settled."""

    label: str | None
    """None where the file names no class."""
    place: str
    mask: Mask | None
    box: Box | None = None
    ignored: bool = False
    model_labelled: bool = False


@dataclass(slots=True)
class ImageAnnotations:
    """One image's labels."""

    source: Path
    """The label file."""
    folder: Path
    """What `name` is relative to."""
    name: str
    size: Size
    path: Path | None
    birds: list[Annotation] = field(default_factory=list)
    embedded: bool = False
    origin: dict[str, Any] = field(default_factory=dict)
    """Those of LabelledImage's split, group, video, time_s and original that the file gives."""
    coco_id: str | None = None


@dataclass
class ParseContext(ProblemCollector):
    """Gathers what the readers find, so that every bad file is named in one run."""

    size_of: Callable[[str], Size | None] = lambda name: None
    """The size of an image that is missing, where the caller knows it."""
    sheets: list[ImageAnnotations] = field(default_factory=list)
    declared: list[str] = field(default_factory=list)
    """The classes that the files list, in their order."""
    coco_categories: dict[str, str] = field(default_factory=dict)
    info: dict[str, object] = field(default_factory=dict)
    augmented: bool = False
    has_labelme: bool = False
    remarks: list[Remark] = field(default_factory=list)
    unreadable: dict[str, Path] = field(default_factory=dict)
    """Those of the problems that are a file which cannot be read at all, and not a wrong label in one."""
    _listings: dict[Path, dict[str, Path]] = field(default_factory=dict)
    _pixels_over: int = 0
    _images_seen: set[Path] = field(default_factory=set)

    @contextmanager
    def opening(self, file: Path) -> Iterator[None]:
        """An InputError in the block says that `file`, an image or its own label file, is unreadable."""
        try:
            yield
        except InputError as error:
            self.unreadable |= dict.fromkeys(error.problems, file)
            raise

    def stop_on_problems(self, skip_unreadable: bool = False) -> None:
        """Unreadable files can be skipped only if they are the only problems, and not the most."""
        few = len(self.unreadable) <= len(self.sheets) and self.unreadable.keys() >= set(self.problems)
        if self.problems and not (skip_unreadable and few):
            raise InputError(*dict.fromkeys(self.problems))

    def remark(self, reason: str, place: object) -> None:
        self.remarks.append(Remark(reason, str(place)))

    def add(self, sheet: ImageAnnotations, bird: Annotation) -> None:
        """Keep a bird that has some area in the image, with its box clipped to it."""
        if bird.mask is not None:
            self._check_cost(sheet, bird.mask, bird.place)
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

    def _check_cost(self, sheet: ImageAnnotations, mask: Mask, place: str) -> None:
        """A few bytes can describe a vast mask, or one in countless pieces."""
        height, width = sheet.size
        if (image := sheet.source if sheet.embedded else sheet.path) and image not in self._images_seen:
            self._images_seen.add(image)
            self._pixels_over -= _COVERS_AN_IMAGE * height * width
        columns = np.ptp(np.concatenate(mask.polygons)[:, 0]) if mask.polygons else mask.width
        self._pixels_over += int(min(columns, width)) * height - _PIXELS_A_BIRD
        if self._pixels_over > SPARE_PIXELS:
            raise TooLargeError(
                *dict.fromkeys(self.problems),
                f"{place}: the masks up to here are far larger than their images bear out. "
                "Check the sizes in the file, and put its images beside it.",
            )
        parts = len(mask.polygons)
        if len(mask.counts) > 2 * MAX_PARTS and not parts:
            parts = len(
                cv2.findContours(mask.crop().view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
            )
        if parts > MAX_PARTS:
            raise BadValueError(f"has over {MAX_PARTS:,} parts and holes, so is no bird. Draw it again.")

    def find_file(self, candidates: Iterable[Path]) -> Path | None:
        """The first that exists, in any letter case: labels made on Windows get read on Linux."""
        for path in candidates:
            files = self._files_in(path.parent)
            if (found := files.get(path.name) or files.get(fold_case(path.name))) and found.is_file():
                return found
        return None

    def _files_in(self, folder: Path) -> dict[str, Path]:
        if folder not in self._listings:
            try:
                files = sorted(folder.resolve().iterdir())
            except (OSError, ValueError, RuntimeError):
                files = []
            self._listings[folder] = {fold_case(file.name): file for file in files}
            self._listings[folder] |= {file.name: file for file in files}
        return self._listings[folder]


def read_label_json(path: Path, most: int = MAX_TEXT_BYTES) -> Any:
    return parse_json(read_text(path, most), path, _pack_polygons)


def _pack_polygons(entry: dict[str, Any]) -> dict[str, Any]:
    """A COCO file is mostly coordinates, which take a quarter of the memory as arrays."""
    outlines = entry.get("segmentation")
    if isinstance(outlines, list):
        for index, outline in enumerate(outlines):
            if isinstance(outline, list) and set(map(type, outline)) <= {float, int}:
                with suppress(OverflowError):
                    outlines[index] = np.array(outline, dtype=np.float64)
    return entry


def check_label_version(version: Any) -> None:
    if version > FORMAT_VERSION:
        raise BadValueError(f"is in format {version}, from a newer mmhen. Upgrade mmhen to read it.")


def read_origin(entry: Mapping[str, Any]) -> dict[str, Any]:
    given = {
        key: value for key, value in entry.items() if value != "" and isinstance(value, str | int | float)
    }
    names = [key for key in ("group", "video", "original") if key in given]
    origin: dict[str, Any] = {key: clean_text(given[key])[:MAX_NAME_BYTES] for key in names}
    if given.get("split") in SPLITS:
        origin["split"] = given["split"]
    if "time_s" in given and math.isfinite(time_s := float(given["time_s"])):
        origin["time_s"] = time_s
    return origin


def read_info(info: Any) -> dict[str, object]:
    """The entries of a file's credits that can be written again: JSON has no NaN."""
    kept = {}
    for key, value in info.items() if isinstance(info, dict) else ():
        with suppress(ValueError, TypeError):
            json.dumps(value, allow_nan=False)
            kept[key] = value
    return kept


def simulated_mark(labels: LabelSet) -> dict[str, Any]:
    """For the formats that have no place for a set's `info`, and hold this with each image."""
    return {"simulated": True} if labels.info.get("simulated") else {}


def origin_of(image: LabelledImage) -> dict[str, Any]:
    values = {key: getattr(image, key) for key in ("split", "group", "video", "time_s", "original")}
    return {key: value for key, value in values.items() if value is not None}
