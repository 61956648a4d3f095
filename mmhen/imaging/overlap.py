"""How much birds overlap, and which detection is which bird."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from mmhen.structures import Mask


def box_areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)


def mask_areas(masks: Sequence[Mask]) -> np.ndarray:
    return np.array([mask.area for mask in masks], dtype=np.float64)


def box_intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(len(first), len(second)) shared areas of left, top, right, bottom boxes."""
    width, height = (
        np.minimum.outer(first[:, axis + 2], second[:, axis + 2])
        - np.maximum.outer(first[:, axis], second[:, axis])
        for axis in (0, 1)
    )
    return np.maximum(width, 0) * np.maximum(height, 0)


def mask_intersections(first: Sequence[Mask], second: Sequence[Mask]) -> np.ndarray:
    """(len(first), len(second)) shared pixels. Only masks whose boxes meet are decoded."""
    boxes = [np.array([mask.box for mask in masks]).reshape(-1, 4) for masks in (first, second)]
    shared = np.zeros((len(first), len(second)))
    meeting = box_intersections(*boxes) > 0
    crop_of = cache(lambda column: second[column].crop())
    for row in np.flatnonzero(meeting.any(axis=1)).tolist():
        one = first[row]
        crop = first[row].crop()
        for column in np.flatnonzero(meeting[row]).tolist():
            other = second[column]
            shared[row, column] = np.count_nonzero(
                crop[_under(one, other)] & crop_of(column)[_under(other, one)]
            )
    return shared


def _under(mask: Mask, other: Mask) -> tuple[slice, slice]:
    """The part of a mask's crop that lies in the other's box."""
    left, top = other.left - mask.left, other.top - mask.top
    return slice(max(top, 0), top + other.height), slice(max(left, 0), left + other.width)


def box_iou(first: np.ndarray, second: np.ndarray, crowds: ArrayLike = False) -> np.ndarray:
    """Against those of `second` that are `crowds`, it is the share of the first box that lies inside."""
    return _iou(box_intersections(first, second), box_areas(first), box_areas(second), crowds)


def mask_iou(first: Sequence[Mask], second: Sequence[Mask], crowds: ArrayLike = False) -> np.ndarray:
    """Against those of `second` that are `crowds`, it is the share of the first mask that lies inside."""
    return _iou(mask_intersections(first, second), mask_areas(first), mask_areas(second), crowds)


def _iou(shared: np.ndarray, first: np.ndarray, second: np.ndarray, crowds: ArrayLike) -> np.ndarray:
    union = np.where(crowds, first[:, None], first[:, None] + second - shared)
    return np.divide(shared, union, out=np.zeros(shared.shape), where=union > 0)


def match(
    iou: np.ndarray, at_least: ArrayLike = 0.5, last_resort: ArrayLike = False, crowds: ArrayLike = False
) -> np.ndarray:
    """COCO's rule: each row in turn, so put the best score first, takes the free column of highest IoU.

    Returns each row's column, or -1. A `last_resort` column is taken only if no other will do, and one of
    `crowds` stays free. Several limits are matched in one pass: `at_least` of shape (...) and `last_resort`
    of shape (..., columns) give a result of shape (..., rows).
    """
    rows, columns = iou.shape
    shape = np.broadcast_shapes(np.shape(at_least), np.shape(last_resort)[:-1])
    limits = np.broadcast_to(at_least, shape).reshape(-1, 1)
    first_choice = ~np.broadcast_to(last_resort, (*shape, columns)).reshape(len(limits), columns)
    shared = np.broadcast_to(crowds, columns)
    cases = np.arange(len(limits))
    free = np.ones((len(limits), columns), dtype=bool)
    taken = np.full((len(limits), rows), -1)
    near = iou >= limits.min()
    for row in np.flatnonzero(near.any(axis=1)):
        # Reversed, since of equal overlaps COCO takes the last.
        candidates = np.flatnonzero(near[row])[::-1]
        overlaps = iou[row, candidates]
        allowed = free[:, candidates] & (overlaps >= limits)
        preferred = allowed & first_choice[:, candidates]
        allowed = np.where(preferred.any(axis=1, keepdims=True), preferred, allowed)
        best = np.where(allowed, overlaps, -1).argmax(axis=1)
        found = allowed[cases, best]
        chosen = candidates[best[found]]
        taken[found, row] = chosen
        free[found, chosen] = shared[chosen]
    return taken.reshape(*shape, rows)
