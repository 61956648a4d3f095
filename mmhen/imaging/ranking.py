"""Two detections of one bird."""

import math
from dataclasses import replace

import numpy as np

from mmhen.imaging.overlap import box_intersections, mask_areas, mask_intersections
from mmhen.structures import Instances

SAME_PIXELS = 0.7
DOUBLE_FACTOR = 0.05


def downweight_duplicates(birds: Instances, threshold: float = math.inf) -> Instances:
    """Best first, with no bird counted twice: under two labels, or both alone and in its huddle.

    Of two that reach `threshold` and share most of the smaller mask, the one with the higher score times
    area stays. Below it, a mask that lies mostly in a better one gives way. The loser keeps a twentieth
    of its score or less, so AP still sees that second guess.
    """
    masks = [mask for mask in birds.masks if mask is not None]
    scores = birds.scores.copy()
    if len(masks) == len(birds) > 1:
        areas = mask_areas(masks)
        counted = scores >= threshold
        smaller = np.where(counted[:, None], np.minimum.outer(areas, areas), areas[:, None])
        boxes = np.array([mask.box for mask in masks])
        # Few pairs need their pixels compared.
        suspects = box_intersections(boxes, boxes) > SAME_PIXELS * smaller
        stays = np.zeros(len(birds), dtype=bool)
        for row in np.lexsort((-scores * np.where(counted, areas, 1), ~counted)):
            stays[row] = not any(
                mask_intersections([masks[row]], [masks[other]])[0, 0] > SAME_PIXELS * smaller[row, other]
                for other in (suspects[row] & stays).nonzero()[0]
            )
        scores[~stays] *= min(DOUBLE_FACTOR, threshold / 2)
    return replace(birds, scores=scores)[np.argsort(-scores, kind="stable")]
