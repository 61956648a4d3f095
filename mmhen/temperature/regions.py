"""Named parts of a bird, such as an eye or a foot: which shapes are parts, and whose they are."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from mmhen.imaging.overlap import mask_areas, mask_intersections
from mmhen.structures import Instances, Mask

Point = tuple[str, float, float]
"""A label, x and y."""
REGION = "region"
SPOT = "spot"
"""The two kinds of named reading: of a shape, and of a point."""
GROUP = re.compile(r"few|many|huddl|group|cluster|crowd|pile|piling|multi|several", re.IGNORECASE)

_HEAD = {"head", "face", "facial", "eye", "orbital", "periorbital", "comb", "wattle", "earlobe"}
_HEAD |= {"头", "头部", "鸡头", "眼", "眼睛", "鸡冠", "肉髯"}
_OTHER_PARTS = {"beak", "bill", "ear", "neck", "breast", "wing", "tail", "vent", "cloaca", "footpad"}
_OTHER_PARTS |= {"leg", "shank", "hock", "foot", "feet", "toe", "claw", "喙", "翅膀", "腿", "脚", "爪"}
_BIRDS = {"bird", "hen", "chick", "chicken", "broiler", "layer", "pullet", "rooster", "cock", "duck"}
_QUALIFIERS = {"left", "right", "l", "r", "upper", "lower", "region", "area", "roi", "spot", "pad", "skin"}
_PLACES = {"cage", "pen", "zone", "floor", "litter", "wall", "background", "feeder", "perch", "nest"}
_MIN_SHARE_INSIDE = 0.7
_MAX_SHARE_OF_BIRD = 0.5
_MAX_OF_A_KIND = 4
"""A shape that holds more shapes of one class is a cage or a huddle."""
_REACH = 0.5
"""Of a bird's breadth. An outline often leaves out the feet or the comb."""


def _words(name: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"[^\W\d_]+", name.casefold())}


def _names_one_of(name: str, parts: set[str]) -> bool:
    """Every word must fit, since "wing flapping" and "head down" are behaviours of a whole bird."""
    words = _words(name) - _QUALIFIERS - _BIRDS
    return bool(words) and words <= parts


def is_head(name: str) -> bool:
    return _names_one_of(name, _HEAD)


def is_body_part(name: str) -> bool:
    return _names_one_of(name, _HEAD | _OTHER_PARTS)


def column_name(name: str) -> str:
    """The start of a region's columns: "Left eye" gives left_eye."""
    return "_".join(re.findall(r"[^\W_]+", name.casefold())) or "region"


def shapes_of(found: Instances) -> list[Mask]:
    """The masks, with its box for each shape that has none."""
    return [
        mask or Mask.from_polygons([box[[0, 1, 2, 1, 2, 3, 0, 3]]], found.size)
        for mask, box in zip(found.masks, found.boxes, strict=True)
    ]


def find_region_classes(
    images: Iterable[Instances], classes: Sequence[str], not_birds: Sequence[str]
) -> tuple[str, ...]:
    """The classes of which most labelled shapes lie inside a bird, whatever their names and language."""
    is_bird_name = np.array([bool(_words(name) & _BIRDS) and not is_body_part(name) for name in classes])
    is_other = np.array([name in not_birds or bool(GROUP.search(name)) for name in classes])
    is_place = np.array([_names_one_of(name, _PLACES) for name in classes])
    inside = np.zeros(len(classes))
    totals = np.zeros(len(classes))
    for found in images if len(classes) > 1 else ():
        found = found[~found.ignored]
        labels = found.labels
        shapes = shapes_of(found)
        areas = mask_areas(shapes)
        holds = mask_intersections(shapes, shapes) > _MIN_SHARE_INSIDE * areas
        holds &= (areas < _MAX_SHARE_OF_BIRD * areas[:, None]) & (labels != labels[:, None])
        holds &= ~(is_other | is_place)[labels, None]
        for row in np.flatnonzero(holds.sum(axis=1) > _MAX_OF_A_KIND):
            holds[row] &= np.bincount(labels[holds[row]]).max() <= _MAX_OF_A_KIND
        np.add.at(inside, labels, holds.any(axis=0))
        np.add.at(totals, labels, 1)
    return tuple(
        name
        for place, name in enumerate(classes)
        if 2 * inside[place] >= totals[place] > 0 and not is_bird_name[place] and not is_other[place]
    )


def owner_of(shape: Mask, birds: Sequence[Mask], may_lie_outside: bool) -> int | None:
    """The bird that holds most of the shape, the smallest of several, or else the nearest within reach."""
    if not birds or not shape.area:
        return None
    shared = mask_intersections([shape], birds)[0]
    areas = mask_areas(birds)
    if shared.any():
        return int(np.lexsort((areas, -shared))[0])
    if not may_lie_outside:
        return None
    middle = (shape.left + shape.width / 2, shape.top + shape.height / 2)
    gaps = np.array([_distance(middle, bird) for bird in birds]) - max(shape.width, shape.height) / 2
    nearest = int(gaps.argmin())
    return nearest if gaps[nearest] <= _REACH * np.sqrt(areas[nearest]) else None


def _distance(point: tuple[float, float], mask: Mask) -> float:
    if not mask.area:
        return np.inf
    cells = np.argwhere(mask.crop())[:, ::-1] + np.array([mask.left, mask.top])
    return float(np.linalg.norm(cells - point, axis=1).min())
