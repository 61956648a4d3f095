"""The ids that another tool gave its boxes: whether they follow birds, and which of them are one bird."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mmhen.imaging.overlap import box_iou

_SHORT_STEP_S = 0.5
_MAX_JUMP_SHARE = 0.1
"""The share of short steps in which an id may leave its box. Boxes numbered in each frame do so far more."""
_JOIN_IOU = 0.5
"""Two ids are joined only if the last box of one and the first box of the other have a higher IoU."""
_MAX_ROWS_WITHOUT_REPEAT = 1000
"""If no id recurs in more rows than this, the ids are row numbers."""


class BirdIds(NamedTuple):
    """Maps each of a tool's ids to one id for the bird."""

    ids: np.ndarray
    """The tool's own, in rising order."""
    first_ids: np.ndarray
    """For each, the first id that its bird had."""

    def of(self, ids: np.ndarray) -> np.ndarray:
        return self.first_ids[np.searchsorted(self.ids, ids)]


def join_given_ids(blocks: Iterable[np.ndarray], fps: float, max_gap_s: float) -> BirdIds | None:
    """Find which of a tool's ids are one bird, or return None if the ids do not follow birds.

    The rows have a `frame`, an `id` and a `box`, and come in blocks of whole frames.

    Trackers give up on a bird sooner than a bout rule does. So an id that begins where another ended, within
    `max_gap_s`, is the same bird.
    """
    ends = []
    steps = 0
    jumps = 0
    for block in filter(len, blocks):
        if block["id"].min() < 0:
            return None
        rows = block[np.lexsort((block["frame"], block["id"]))]
        same = np.diff(rows["id"]) == 0
        frame_steps = np.diff(rows["frame"])
        # One id twice in a frame, or a running number for each row.
        if (same & (frame_steps == 0)).any() or (not same.any() and len(rows) > _MAX_ROWS_WITHOUT_REPEAT):
            return None
        before = rows["box"][:-1]
        after = rows["box"][1:]
        apart = ((after[:, :2] > before[:, 2:]) | (after[:, 2:] < before[:, :2])).any(axis=1)
        short = same & (frame_steps <= _SHORT_STEP_S * fps)
        steps += int(short.sum())
        jumps += int((short & apart).sum())
        ends.append(rows[np.r_[True, ~same] | np.r_[~same, True]])
    if not ends or jumps > _MAX_JUMP_SHARE * steps:
        return None
    rows = np.concatenate(ends)
    rows = rows[np.lexsort((rows["frame"], rows["id"]))]
    ids, firsts, counts = np.unique(rows["id"], return_index=True, return_counts=True)
    # A column of zeros holds the place of ids.
    if not ids.any():
        return None
    return BirdIds(ids, _join_tracks(rows[firsts], rows[firsts + counts - 1], max_gap_s * fps))


def _join_tracks(firsts: np.ndarray, lasts: np.ndarray, max_gap_frames: float) -> np.ndarray:
    """From the first and last row of each id: the first id that its bird had."""
    first_ids = firsts["id"].copy()
    continued = np.zeros(len(lasts), bool)
    by_end = np.argsort(lasts["frame"], kind="stable")
    lows, highs = np.searchsorted(
        lasts["frame"][by_end], [firsts["frame"] - 1 - max_gap_frames, firsts["frame"]]
    )
    for new in np.argsort(firsts["frame"], kind="stable").tolist():
        if len(ended := by_end[lows[new] : highs[new]]):
            ious = box_iou(firsts["box"][new, None], lasts["box"][ended])[0] * ~continued[ended]
            if ious.max() > _JOIN_IOU:
                old = ended[ious.argmax()]
                first_ids[new] = first_ids[old]
                continued[old] = True
    return first_ids
