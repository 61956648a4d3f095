"""What a person did in one frame, kept as a Labelme file beside it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from mmhen.errors import InputError
from mmhen.imaging.outline import EDITABLE, outlines
from mmhen.imaging.overlap import mask_iou
from mmhen.io.digest import digest_of
from mmhen.io.files import write_json
from mmhen.io.labels.labelme import LABELME_VERSION
from mmhen.io.labels.reading import FORMAT_VERSION, check_label_version, read_label_json
from mmhen.structures import Instances, Mask, Size
from mmhen.structures.classes import class_key

BIRD = "bird"
NOT_A_BIRD = "not a bird"
CHECKED = "fully checked"
SAME_BIRD_IOU = 0.5

Point = tuple[float, float]
Polygon = tuple[Point, ...]
Action = Literal["click", "box", "outline", "added", "removed", "accepted"]

_DRAWN = {"point": 1, "rectangle": 2, "polygon": 3}
_NEGATIVE = re.compile(
    "(nota?|non?)(bird|chicken|hen)|background|drinker|feeder|floor|litter|negative|shadow"
)


class Mark(msgspec.Struct, frozen=True):
    """One action. Places are in the frame's pixels."""

    action: Action
    """`click`, `box` and `outline` mark an example. `added` and `removed` correct the model. `accepted` is
    a bird of the model's that was left standing in a fully checked frame."""
    points: tuple[Point, ...] = ()
    """What the person drew: a point, two corners of a box, or the vertices of an outline."""
    outline: tuple[Polygon, ...] = ()
    """What a model drew: SAM's answer to `points`, or the bird that was removed or accepted."""
    is_bird: bool = True
    id: str = ""
    """Stays with the mark. One that was drawn in Labelme gets an id from its points."""

    def mask(self, size: Size) -> Mask | None:
        """None for a click or a box that has no outline yet."""
        polygons = (self.points,) if len(self.points) > 2 else self.outline
        mask = Mask.from_polygons(polygons, size) if polygons else None
        return mask if mask and mask.counts else None

    @property
    def is_correction(self) -> bool:
        return self.action in ("added", "removed")

    @property
    def length_px(self) -> float | None:
        """The longer side of its box, if it has more than a point."""
        points = [point for polygon in self.outline for point in polygon] or self.points
        return float(np.ptp(points, axis=0).max()) if len(points) > 1 else None


@dataclass(frozen=True)
class FrameMarks:
    marks: tuple[Mark, ...] = ()
    checked: bool = False
    """The person says that the birds among `marks` are all the birds in the frame."""


class _Shape(msgspec.Struct):
    label: str | int | None
    points: tuple[Point, ...]
    shape_type: str | None = None
    group_id: int | str | None = None
    flags: dict[str, Any] | None = None
    mmhen_id: str = ""

    @property
    def kind(self) -> str:
        return self.shape_type or "polygon"

    @property
    def is_mark(self) -> bool:
        return len(self.points) >= _DRAWN.get(self.kind, np.inf) and bool(np.isfinite(self.points).all())

    def has(self, flag: str) -> bool:
        return bool((self.flags or {}).get(flag))


class _File(msgspec.Struct):
    shapes: list[_Shape]
    flags: dict[str, Any] | None = None
    mmhen: dict[str, Any] | None = None


def read_marks(path: Path) -> FrameMarks:
    """A file that the page or Labelme saved. A frame without a file has no marks."""
    if not path.exists():
        return FrameMarks()
    file = _parse(read_label_json(path), path)
    groups: dict[object, list[_Shape]] = {}
    for number, shape in enumerate(file.shapes):
        if shape.is_mark:
            key = number if shape.group_id in (None, "") else (shape.label, shape.group_id)
            groups.setdefault(key, []).append(shape)
    return FrameMarks(tuple(map(_to_mark, groups.values())), bool((file.flags or {}).get(CHECKED)))


def write_marks(path: Path, marks: FrameMarks, image_name: str, size: Size) -> None:
    """Replace the marks in a file. What else somebody put there, such as lines and flags, stays."""
    content = read_label_json(path) if path.exists() else {"version": LABELME_VERSION, "shapes": []}
    file = _parse(content, path)
    others = [raw for raw, shape in zip(content["shapes"], file.shapes, strict=True) if not shape.is_mark]
    shapes = [shape for number, mark in enumerate(marks.marks, 1) for shape in _to_shapes(mark, number)]
    content |= {
        "flags": (file.flags or {}) | {CHECKED: marks.checked},
        "shapes": shapes + others,
        "imagePath": image_name,
        "imageData": None,
        "imageHeight": size.height,
        "imageWidth": size.width,
        "mmhen": {"version": FORMAT_VERSION},
    }
    write_json(path, content)


def is_bird_label(label: object) -> bool:
    return not _NEGATIVE.fullmatch(class_key(str(label)))


def outline_of(mask: Mask, size: Size) -> tuple[Polygon, ...]:
    """A mask as the polygons of `Mark.outline`."""
    parts = outlines(mask, size, EDITABLE) if mask.counts else []
    return tuple(tuple(map(tuple, part.round(1).tolist())) for part in parts)


def left_standing(birds: Instances, marks: Sequence[Mark]) -> np.ndarray:
    """Which of a model's birds no mark has removed or replaced."""
    masks = [mask for mask in birds.masks if mask is not None]
    standing = np.ones(len(birds), bool)
    drawn = [mark.mask(birds.size) for mark in marks]
    if outlined := [mask for mask in drawn if mask]:
        standing &= mask_iou(masks, outlined).max(axis=1) < SAME_BIRD_IOU
    for mark, outline in zip(marks, drawn, strict=True):
        if outline is None and mark.points:
            standing &= [not covers(mask, *np.mean(mark.points, axis=0)) for mask in masks] or True
    return standing


def covers(mask: Mask, x: float, y: float) -> bool:
    left, top, right, bottom = mask.box
    return bool(left <= x < right and top <= y < bottom and mask.crop()[int(y) - top, int(x) - left])


def _parse(content: Any, path: Path) -> _File:
    try:
        file = msgspec.convert(content, _File)
        check_label_version((file.mmhen or {}).get("version", FORMAT_VERSION))
    except (msgspec.ValidationError, ValueError) as error:
        cause = f"is not a Labelme file that mmhen can read ({error!s:.160}). Correct it, or move it away."
        raise InputError(cause, code=getattr(error, "code", "malformed"), path=path) from error
    return file


def _to_mark(shapes: Sequence[_Shape]) -> Mark:
    by_model = [shape for shape in shapes if shape.kind == "polygon" and shape.has("model_labelled")]
    by_person = [shape for shape in shapes if shape not in by_model]
    polygons = [shape.points for shape in by_person if shape.kind == "polygon"]
    outline = tuple(shape.points for shape in by_model)
    points: tuple[Point, ...] = ()
    action: Action = "outline"
    if len(polygons) == 1:
        points = polygons[0]
    elif polygons:
        outline = tuple(polygons)
    elif by_person and by_person[0].kind == "point":
        points = by_person[0].points[:1]
        action = "click"
    elif by_person:
        corners = np.array(by_person[0].points)
        points = (tuple(corners.min(axis=0).tolist()), tuple(corners.max(axis=0).tolist()))
        action = "box"
    corrections: tuple[Action, ...] = ("added", "removed", "accepted")
    action = next((name for name in corrections if any(shape.has(name) for shape in shapes)), action)
    identity = shapes[0].mmhen_id or digest_of(repr(shapes), 12)
    return Mark(action, points, outline, is_bird_label(shapes[0].label), identity)


def _to_shapes(mark: Mark, group_id: int) -> list[dict[str, Any]]:
    def shape(kind: str, points: Sequence[Point], *flags: str) -> dict[str, Any]:
        return {
            "label": BIRD if mark.is_bird else NOT_A_BIRD,
            "points": [list(map(float, point)) for point in points],
            "group_id": group_id,
            "description": "",
            "shape_type": kind,
            "flags": dict.fromkeys([mark.action, *flags], True),
            "mmhen_id": mark.id,
        }

    shapes = [shape("polygon", polygon, "model_labelled") for polygon in mark.outline]
    if len(mark.points) == 2:
        shapes.insert(0, shape("rectangle", mark.points, "box_only"))
    elif mark.points:
        shapes.insert(0, shape("point" if len(mark.points) == 1 else "polygon", mark.points))
    return shapes
