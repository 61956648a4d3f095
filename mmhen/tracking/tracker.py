"""Follows birds from frame to frame. Every rule is in seconds and in body sizes, none in frames or pixels."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from mmhen.imaging.overlap import box_iou


class BirdTracker:
    """Gives each box the id of the bird that it continues, or a new one. Ids count from 1.

    A bird that goes unseen for more than `max_gap_s` is forgotten.
    """

    def __init__(self, max_gap_s: float = 2.0) -> None:
        self.max_gap_s = max_gap_s
        self.reset()

    def reset(self) -> None:
        self._boxes, self._seen, self._ids = np.empty((0, 4)), np.empty(0), np.empty(0, np.int64)
        self._next_id = 1

    def update(self, time_s: float, boxes: np.ndarray, scores: np.ndarray | None = None) -> np.ndarray:
        """An id for each left, top, right, bottom box, in their order. Call it for empty frames too."""
        overlap = box_iou(self._boxes, boxes)
        rows, columns = linear_sum_assignment(overlap, maximize=True)
        good = overlap[rows, columns] > 0.1
        ids = np.zeros(len(boxes), np.int64)
        ids[columns[good]] = self._ids[rows[good]]
        new = np.flatnonzero(ids == 0)
        ids[new] = self._next_id + np.arange(len(new))
        self._next_id += len(new)
        waiting = time_s - self._seen <= self.max_gap_s
        waiting[rows[good]] = False
        self._boxes = np.concatenate([boxes, self._boxes[waiting]])
        self._seen = np.concatenate([np.full(len(boxes), time_s), self._seen[waiting]])
        self._ids = np.concatenate([ids, self._ids[waiting]])
        return ids
