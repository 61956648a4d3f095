"""The ids that another tool gave its boxes: whether they follow birds, and which of them are one bird."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mmhen.imaging.overlap import box_iou

_BRIEF_S = 0.5
_MOST_JUMPS = 0.1
"""The share of brief steps in which an id may leave its box. Boxes numbered in each frame do so far more."""
_SAME_PLACE = 0.5
"""The IoU of one id's last box and another's first."""
_MANY_ROWS = 1000


class Birds(NamedTuple):
    ids: np.ndarray
    """The tool's own, in rising order."""
    first_ids: np.ndarray
    """For each, the first id that its bird had."""

    def of(self, ids: np.ndarray) -> np.ndarray:
        return self.first_ids[np.searchsorted(self.ids, ids)]


def birds_behind(blocks: Iterable[np.ndarray], fps: float, max_gap_s: float) -> Birds | None:
    """From rows with a `frame`, an `id` and a `box`, in blocks of whole frames. None if the ids are no use.

    Trackers give up on a bird sooner than a bout rule does. So an id that begins where another ended, within
    `max_gap_s`, is the same bird.
    """
    ends, steps, jumps = [], 0, 0
    for block in filter(len, blocks):
        if block["id"].min() < 0:
            return None
        rows = block[np.lexsort((block["frame"], block["id"]))]
        same, frames = np.diff(rows["id"]) == 0, np.diff(rows["frame"])
        # One id twice in a frame, or a running number for each row.
        if (same & (frames == 0)).any() or (not same.any() and len(rows) > _MANY_ROWS):
            return None
        before, after = rows["box"][:-1], rows["box"][1:]
        apart = ((after[:, :2] > before[:, 2:]) | (after[:, 2:] < before[:, :2])).any(axis=1)
        brief = same & (frames <= _BRIEF_S * fps)
        steps, jumps = steps + int(brief.sum()), jumps + int((brief & apart).sum())
        ends.append(rows[np.r_[True, ~same] | np.r_[~same, True]])
    if not ends or jumps > _MOST_JUMPS * steps:
        return None
    rows = np.concatenate(ends)
    rows = rows[np.lexsort((rows["frame"], rows["id"]))]
    ids, firsts, counts = np.unique(rows["id"], return_index=True, return_counts=True)
    # A column of zeros holds the place of ids.
    return (
        Birds(ids, _joined(rows[firsts], rows[firsts + counts - 1], max_gap_s * fps)) if ids.any() else None
    )


def _joined(firsts: np.ndarray, lasts: np.ndarray, most_missed: float) -> np.ndarray:
    first_ids, continued = firsts["id"].copy(), np.zeros(len(lasts), bool)
    by_end = np.argsort(lasts["frame"], kind="stable")
    lows, highs = np.searchsorted(
        lasts["frame"][by_end], [firsts["frame"] - 1 - most_missed, firsts["frame"]]
    )
    for new in np.argsort(firsts["frame"], kind="stable").tolist():
        if len(ended := by_end[lows[new] : highs[new]]):
            fits = box_iou(firsts["box"][new, None], lasts["box"][ended])[0] * ~continued[ended]
            if fits.max() > _SAME_PLACE:
                old = ended[fits.argmax()]
                first_ids[new], continued[old] = first_ids[old], True
    return first_ids
