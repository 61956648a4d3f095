"""Shapes that a person drew, joined into birds."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from mmhen.io.checking import Place
from mmhen.io.labels import shapes
from mmhen.io.labels.reading import NO_AREA, Annotation, ImageAnnotations, ParseContext
from mmhen.structures import Mask, Size
from mmhen.structures.classes import class_key


@dataclass(frozen=True)
class Part:
    label: str | None
    place: Place
    area: np.ndarray | Mask | None
    """An outline, or painted pixels. None for a point or a line."""
    group_id: str | None = None
    flags: Collection[str] = ()
    points: np.ndarray | None = None
    """(n, 2), if it was drawn with a tool for points."""


def add_parts(context: ParseContext, annotations: ImageAnnotations, parts: Sequence[Part]) -> None:
    """Parts with one label and one group id are one bird."""
    birds: dict[object, list[Part]] = {}
    for index, part in enumerate(parts):
        if part.area is None or (isinstance(part.area, np.ndarray) and len(part.area) < 3):
            context.remark(NO_AREA, part.place)
            _keep_points(annotations, part)
        else:
            key = index if part.group_id is None else (class_key(part.label or ""), part.group_id)
            birds.setdefault(key, []).append(part)
    for group in birds.values():
        with context.checking(*group[0].place):
            context.add(annotations, _to_annotation(group, annotations.size))


def _keep_points(annotations: ImageAnnotations, part: Part) -> None:
    if part.points is None or part.label is None:
        return
    height, width = annotations.size
    for x, y in part.points.tolist():
        if 0 <= x <= width and 0 <= y <= height:
            annotations.points.append((part.label.strip(), x, y))


def _to_annotation(parts: list[Part], size: Size) -> Annotation:
    flags = {flag for part in parts for flag in part.flags}
    outlines = [part.area for part in parts if isinstance(part.area, np.ndarray)]
    painted = [part.area for part in parts if isinstance(part.area, Mask)]
    mask = Mask.union([*painted, *([shapes.fill(outlines, size)] if outlines else [])])
    bird = Annotation(
        parts[0].label, parts[0].place, mask, None, "ignored" in flags, "model_labelled" in flags
    )
    if "box_only" in flags and shapes.is_rectangle(mask):
        bird.mask = None
        bird.box = shapes.bounds(outlines[0])
    return bird
