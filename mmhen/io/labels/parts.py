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
    annotations.touched |= bool(parts)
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
    bird = Annotation(
        parts[0].label, parts[0].place, None, None, "ignored" in flags, "model_labelled" in flags
    )
    # A box that is grouped with an outline only frames it.
    areas = [part.area for part in parts if not _is_box(part)]
    outlines = [area for area in areas if isinstance(area, np.ndarray)]
    painted = [area for area in areas if isinstance(area, Mask)]
    if areas:
        bird.mask = Mask.union([*painted, *([shapes.fill(outlines, size)] if outlines else [])])
    else:
        bird.box = shapes.bounds(np.concatenate([np.asarray(part.area) for part in parts]))
    return bird


def _is_box(part: Part) -> bool:
    is_marked = "box_only" in part.flags
    return is_marked and isinstance(part.area, np.ndarray) and shapes.is_upright_rectangle(part.area)
