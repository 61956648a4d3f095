"""Something much larger than a bird that moves through the view, such as a person."""

from array import array
from typing import Any

import cv2
import numpy as np

from mmhen.recordings.observation.picture import CHECK_S, Picture
from mmhen.recordings.observation.stills import Moment
from mmhen.structures.spans import count_active, intersect_spans

_CHANGE_LEVELS = 20
_LEAST_SHARE = 0.015
"""Of the picture."""
_BIRDS = 3.0
"""A disturbance covers at least this many boxes of a bird of the usual size."""
_TIMES_USUAL = 4.0
"""It is also this many times the largest change in a usual second, as a model may not mark every bird."""
_PLAIN_BIRDS = 12.0
_PLAIN_SHARE = 0.05
"""What is larger than both is a disturbance however often it comes."""
_BEFORE_S = 1.0
_AFTER_S = 2.0
"""A person is partly in view before and after they are found."""
_BOX = ("change_left", "change_top", "change_right", "change_bottom")
_BINS = np.geomspace(1e-5, 1, 121)


def largest_change(picture: Picture, earlier: Picture, boxes: np.ndarray) -> dict[str, Any]:
    """The `PictureFacts` of the largest solid patch that has changed. Its share is without its birds.

    `boxes` are those of the birds in both pictures, in shares of the width and the height.
    """
    # A change of the light is taken out.
    before = cv2.convertScaleAbs(earlier.small, alpha=(picture.level + 20) / (earlier.level + 20))
    limit = _CHANGE_LEVELS / min(picture.gain, 2)
    changed = np.minimum(cv2.absdiff(picture.small, before), cv2.absdiff(picture.small, earlier.small))
    solid = (np.maximum(np.maximum(changed[..., 0], changed[..., 1]), changed[..., 2]) > limit).view(np.uint8)
    # Clothes match the floor here and there, and the edges of neighbouring birds join into thin nets.
    solid = cv2.morphologyEx(cv2.medianBlur(solid, 5), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    count, patches, stats, _ = cv2.connectedComponentsWithStats(solid)
    if len(boxes):
        areas = np.prod(boxes[:, 2:] - boxes[:, :2], axis=1)
        # A model may take a person for one large bird.
        usual = boxes[areas <= 3 * np.median(areas)] * np.tile(solid.shape[::-1], 2)
        for left, top, right, bottom in usual.round().clip(0).astype(int).tolist():
            patches[top:bottom, left:right] = 0
    areas = np.bincount(patches.ravel(), minlength=count)[1:]
    if not areas.any():
        return {"largest_change": 0}
    # Where a person was and where they are now may be separate patches.
    large = stats[1:][areas >= 0.25 * areas.max()]
    corners = np.r_[large[:, :2].min(axis=0), (large[:, :2] + large[:, 2:4]).max(axis=0)]
    box = (corners / np.tile(solid.shape[::-1], 2)).tolist()
    return {"largest_change": float(areas.max() / patches.size), **dict(zip(_BOX, box, strict=True))}


class DisturbanceFinder:
    def __init__(self) -> None:
        self._changes = np.zeros(len(_BINS) + 1)
        self._birds = np.zeros(len(_BINS) + 1)
        """These two are histograms of shares of the picture."""
        self._large = array("d")
        """The start, end, share and box of each change that may be a disturbance."""

    def add_birds(self, shares: np.ndarray) -> None:
        self._birds += np.bincount(np.searchsorted(_BINS, shares), minlength=len(self._birds))

    def add(self, moment: Moment) -> None:
        share = moment.facts.largest_change
        if share < 0:
            return
        self._changes[np.searchsorted(_BINS, share)] += 1
        if share >= _LEAST_SHARE:
            self._large.extend((moment.time_s, moment.end_s, share))
            self._large.extend(getattr(moment.facts, name) for name in _BOX)

    @property
    def bird_share(self) -> float:
        """Of the picture, in the usual bird's box."""
        return _quantile(self._birds, 0.5)

    def finish(self, unobserved: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The disturbed spans, and a row for each large change with its span and its box."""
        large: np.ndarray = np.array(self._large).reshape(-1, 7)
        if not self._birds.any():  # without a bird, nothing can be called larger than one
            large = large[:0]
        starts, ends, shares = large[:, :3].T
        bird = self.bird_share
        unusual = _TIMES_USUAL * _quantile(self._changes, 0.3)
        least = max(_BIRDS * bird, min(unusual, max(_PLAIN_BIRDS * bird, _PLAIN_SHARE)))
        # The picture changes at each edge of unobserved time.
        found = (shares >= least) & (count_active(unobserved + np.array([0, CHECK_S]), starts) == 0)
        spans = np.column_stack([starts - _BEFORE_S, np.maximum(ends, starts + _AFTER_S + 0.5)])
        return intersect_spans(spans[found], without=unobserved), np.hstack([spans, large[:, 3:]])[found]


def _quantile(histogram: np.ndarray, share: float) -> float:
    place = np.searchsorted(np.cumsum(histogram), share * histogram.sum())
    return float(_BINS[min(place, len(_BINS) - 1)])
