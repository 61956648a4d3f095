"""What the readers of all label formats share: the context that they fill, and the limits on a file."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mmhen.errors import BadValueError, InputError, Problem
from mmhen.imaging.signature import is_signature
from mmhen.io.checking import Place, ProblemCollector, TooLargeError
from mmhen.io.files import parse_json
from mmhen.io.labels.moved_images import MovedImages
from mmhen.io.labels.shapes import Box
from mmhen.io.names import MAX_NAME_BYTES, fold_case
from mmhen.io.text import MAX_TEXT_BYTES, clean_text, read_text
from mmhen.structures import SPLITS, LabelledImage, LabelSet, Mask, Remark, Size

MAX_PARTS = 2000
"""The most parts and holes of one bird. The time to join them into an outline grows with their square."""
SPARE_PIXELS = 10**9
"""The pixels that all masks together may span. Each bird and each image file adds an allowance to this."""
_PIXELS_PER_BIRD = 2 * 10**6
_IMAGE_AREAS_ALLOWED = 16
FORMAT_VERSION = 1
"""The version of the keys that mmhen adds to other tools' formats."""
FLAGS = ("ignored", "model_labelled", "box_only")
"""A bird's marks, as Labelme flags and VIA attributes."""

NO_AREA = "points, lines and shapes with no area in the image: left out"
BOX_ONLY = "birds with only a box: kept as boxes, with no outline"
NO_IMAGE = "images that are missing: their labels were read with the size that the file states"
UNLABELLED = "images with no label file: left out"


@dataclass(slots=True)
class Annotation:
    """One bird as its label file describes it, before the classes are resolved."""

    label: str | None
    """None where the file names no class."""
    place: Place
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
    points: list[tuple[str, float, float]] = field(default_factory=list)
    project: Path | None = None
    """Set if the image is listed whether or not anybody labelled it. The same for all of one list."""
    touched: bool = False
    """A person marked something on it, even if no bird."""
    carried_over: bool = False
    """Its shapes are copies that the tool made past the last frame that a person worked on."""


@dataclass
class ParseContext(ProblemCollector):
    """Collects what the readers find, so that every bad file is named in one run."""

    size_of: Callable[[str], Size | None] = lambda name: None
    """The size of an image that is missing, where the caller knows it."""
    classes: Sequence[str] | None = None
    """The classes that the user gave, for files that only number theirs."""
    class_attribute: str | None = None
    """The attribute that holds the class, for files whose shapes have several."""
    images: list[ImageAnnotations] = field(default_factory=list)
    declared: list[str] = field(default_factory=list)
    """The classes that the files list, in their order."""
    coco_categories: dict[str, str] = field(default_factory=dict)
    info: dict[str, object] = field(default_factory=dict)
    augmented: bool = False
    image_folders: dict[Path, Path] = field(default_factory=dict)
    """By label file, the folder in which every image should have a label."""
    per_image_suffixes: set[str] = field(default_factory=set)
    """The suffixes of the files that were read in a format with one file for each image."""
    remarks: list[Remark] = field(default_factory=list)
    unreadable: dict[Problem, Path] = field(default_factory=dict)
    """The problems that mean that a file cannot be read at all, each with that file."""
    moved_images: MovedImages | None = None
    """The files around the input that is being read."""
    _listings: dict[Path, dict[str, Path]] = field(default_factory=dict)
    _excess_pixels: int = 0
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
        """Unreadable files are skipped only if there is no other problem, and half or more are readable."""
        few = len(self.unreadable) <= len(self.images) and self.unreadable.keys() >= set(self.problems)
        if not (skip_unreadable and few):
            self.raise_problems()

    def remark(self, reason: str, place: object) -> None:
        self.remarks.append(Remark(reason, str(place)))

    def add(self, annotations: ImageAnnotations, bird: Annotation) -> None:
        """Keep a bird that has some area in the image, with its box clipped to it."""
        if bird.mask is not None:
            self._check_mask_limits(annotations, bird.mask, bird.place)
        if bird.box is not None:
            height, width = annotations.size
            left, top, right, bottom = np.clip(bird.box, 0, (width, height, width, height)).tolist()
            bird.box = (left, top, right, bottom) if right > left and bottom > top else None
        if not (bird.box if bird.mask is None else bird.mask.counts):
            self.remark(NO_AREA, bird.place)
            return
        if bird.mask is None:
            self.remark(BOX_ONLY, bird.place)
        annotations.birds.append(bird)

    def _check_mask_limits(self, annotations: ImageAnnotations, mask: Mask, place: Place) -> None:
        """Limit the size and the parts of masks, since a few bytes can describe a huge one."""
        height, width = annotations.size
        if (
            image := annotations.source if annotations.embedded else annotations.path
        ) and image not in self._images_seen:
            self._images_seen.add(image)
            self._excess_pixels -= _IMAGE_AREAS_ALLOWED * height * width
        columns = np.ptp(np.concatenate(mask.polygons)[:, 0]) if mask.polygons else mask.width
        self._excess_pixels += int(min(columns, width)) * height - _PIXELS_PER_BIRD
        if self._excess_pixels > SPARE_PIXELS:
            cause = (
                "the masks up to here are far too large for the images that were found. "
                "Check the sizes in the file, and put its images beside it."
            )
            raise TooLargeError(*dict.fromkeys(self.problems), place.problem(cause, "too_large"))
        parts = len(mask.polygons)
        if len(mask.counts) > 2 * MAX_PARTS and not parts:
            parts = len(
                cv2.findContours(mask.crop().view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
            )
        if parts > MAX_PARTS:
            raise BadValueError(
                f"has more than {MAX_PARTS:,} parts and holes, so it cannot be the outline of a bird. Draw "
                "it again.",
                "too_large",
            )

    def find_file(self, candidates: Iterable[Path]) -> Path | None:
        """The first that exists, in any letter case: labels made on Windows get read on Linux."""
        for path in candidates:
            files = self._files_in(path.parent)
            if (found := files.get(path.name) or files.get(fold_case(path.name))) and found.is_file():
                return found
        return None

    def find_moved(self, stated: str, label_file: Path, usual_folders: Iterable[Path]) -> Path | None:
        """An image that is in none of its `usual_folders`, by its base name."""
        found = self.moved_images and self.moved_images.find(stated, label_file, usual_folders)
        return self.find_file([found]) if found else None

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
        raise BadValueError(
            f"is in format {version}, from a newer mmhen. Upgrade mmhen to read it.", "newer_version"
        )


def read_origin(entry: Mapping[str, Any]) -> dict[str, Any]:
    given = {
        key: value for key, value in entry.items() if value != "" and isinstance(value, str | int | float)
    }
    names = [key for key in ("group", "video", "original", "cage") if key in given]
    origin: dict[str, Any] = {key: clean_text(given[key])[:MAX_NAME_BYTES] for key in names}
    if is_signature(str(given.get("signature"))):
        origin["signature"] = given["signature"]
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
    """The mark of simulated data, for formats that have no place for `info` and store it with each image."""
    return {"simulated": True} if labels.info.get("simulated") else {}


def origin_of(image: LabelledImage) -> dict[str, Any]:
    keys = ("split", "group", "video", "time_s", "original", "cage", "signature")
    values = {key: getattr(image, key) for key in keys}
    return {key: value for key, value in values.items() if value is not None}
