"""Two detections of one bird."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from mmhen.imaging.overlap import box_intersections, mask_areas, mask_intersections
from mmhen.structures import Instances

SAME_PIXELS = 0.7
DOUBLE_FACTOR = 0.05


def downweight_duplicates(birds: Instances, threshold: float = math.inf) -> Instances:
    """Best first, with no bird counted twice: under two labels, or both alone and in its huddle.

    A duplicate keeps a twentieth of its score or less, so AP still sees that second guess.
    """
    masks = [mask for mask in birds.masks if mask is not None]
    scores = birds.scores.copy()
    if len(masks) == len(birds) > 1:

        def shared_area(row: int, other: int) -> float:
            return mask_intersections([masks[row]], [masks[other]])[0, 0]

        boxes = np.array([mask.box for mask in masks])
        doubles = find_duplicates(scores, mask_areas(masks), boxes, shared_area, threshold)
        scores[doubles] *= min(DOUBLE_FACTOR, threshold / 2)
    return replace(birds, scores=scores)[np.argsort(-scores, kind="stable")]


def find_duplicates(
    scores: np.ndarray,
    areas: np.ndarray,
    boxes: np.ndarray,
    shared_area: Callable[[int, int], float],
    threshold: float,
    same_share: ArrayLike = SAME_PIXELS,
) -> np.ndarray:
    """True for each detection that gives way to another.

    Of two that reach `threshold` and share most of the smaller mask, the one with the higher score times
    area stays. Below it, a mask that lies mostly in a better one gives way. `same_share` says what most
    is, for all pairs or for each.
    """
    counted = scores >= threshold
    limits = np.where(counted[:, None], np.minimum.outer(areas, areas), areas[:, None]) * same_share
    # Few pairs need their pixels compared.
    suspects = box_intersections(boxes, boxes) > limits
    np.fill_diagonal(suspects, False)
    has_suspects = suspects.any(axis=1).tolist()
    stays = np.zeros(len(scores), dtype=bool)
    for row in np.lexsort((-scores * np.where(counted, areas, 1), ~counted)).tolist():
        others = (suspects[row] & stays).nonzero()[0] if has_suspects[row] else ()
        stays[row] = not any(shared_area(row, other) > limits[row, other] for other in others)
    return ~stays
