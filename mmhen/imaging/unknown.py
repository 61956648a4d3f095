"""Boxes that may hold a bird that nobody labelled."""

import cv2
import numpy as np

from mmhen.imaging.overlap import box_areas, box_intersections

MIN_UNKNOWN_SHARE = 0.25
SAME_BIRD_IOU = 0.3
MOSTLY = 0.7


def may_be_unlabelled(boxes: np.ndarray, labelled: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """For each box, whether it lies on the pixels of `unknown` and is no attempt at a `labelled` box.

    A box that fits a labelled bird badly, or holds it with its neighbours, is known to be wrong.
    """
    height, width = unknown.shape
    left, top, right, bottom = boxes.round().clip(0, (width, height) * 2).astype(int).T
    sums = cv2.integral(unknown.astype(np.uint8))
    covered = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    maybe = covered > MIN_UNKNOWN_SHARE * (right - left) * (bottom - top)
    shared = box_intersections(boxes[maybe], labelled)
    union = box_areas(boxes[maybe])[:, None] + box_areas(labelled) - shared
    maybe[maybe] = ~((shared > SAME_BIRD_IOU * union) | (shared > MOSTLY * box_areas(labelled))).any(axis=1)
    return maybe
