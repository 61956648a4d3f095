"""A recorder's card, such as "NO VIDEO": a few lines of text on a plain ground."""

import cv2
import numpy as np

_INK_LEVELS = 30
_FEWEST_LETTERS = 4
_SMALLEST_LETTER_PX = 6
_STROKE = 0.33
"""A letter's strokes are thinner than this share of its length. A bird's body is thicker."""
_THICKEST_STROKE = 0.06
_MOST_ROWS = 0.45
"""These two are shares of the picture's height."""


def is_only_lettering(grey: np.ndarray) -> bool:
    """Whether all that stands out from the ground is thin strokes, in a few rows."""
    ground = np.full_like(grey, np.median(grey[::4, ::4]))
    ink = (cv2.absdiff(grey, ground) > _INK_LEVELS).view(np.uint8)
    if not 0 < ink.any(axis=1).mean() <= _MOST_ROWS:
        return False
    count, marks, stats, _ = cv2.connectedComponentsWithStats(ink)
    depths = cv2.distanceTransform(ink, cv2.DIST_L2, 3)
    strokes = np.zeros(count, np.float32)
    np.maximum.at(strokes, marks[ink > 0].astype(int), 2 * depths[ink > 0] - 1)
    lengths = stats[:, 2:4].max(axis=1)
    limits = np.minimum(_STROKE * lengths, _THICKEST_STROKE * len(grey))
    is_letter = ((strokes <= limits) & (lengths >= _SMALLEST_LETTER_PX))[1:]
    areas = stats[1:, cv2.CC_STAT_AREA]
    return bool(is_letter.sum() >= _FEWEST_LETTERS and areas[is_letter].sum() >= 0.9 * areas.sum())
