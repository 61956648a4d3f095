"""The coloured crosses and triangles with which a camera follows the hottest spot.

Their colours may be on the bar. A head is a small spot of one colour too, so only the shape can tell.
"""

import cv2
import numpy as np

_SIDES = range(7, 41)
"""Of a marker, in pixels."""
_MIN_RED = 60
_MIN_YELLOW = 150
"""By how much its own channels exceed the others."""
_MIN_JUMP = 0.25
"""As a share of the bar. The scene's own spots fade through the colours between, and a marker does not."""
_RIM = 2


def blank_markers(pixels: np.ndarray, levels: np.ndarray) -> None:
    """Make the levels under red or yellow markers unknown."""
    red, green, blue = cv2.split(pixels)
    purities = (
        cv2.subtract(red, cv2.max(green, blue)),
        cv2.subtract(cv2.min(red, green), blue),
    )
    for purity, least in zip(purities, (_MIN_RED, _MIN_YELLOW), strict=True):
        _, pure = cv2.threshold(purity, least, 1, cv2.THRESH_BINARY)
        outlines, _ = cv2.findContours(pure, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        for left, top, width, height in map(cv2.boundingRect, outlines):
            if width not in _SIDES or height not in _SIDES or max(width, height) > 1.5 * min(width, height):
                continue
            shape = pure[top : top + height, left : left + width] > 0
            if _is_cross(shape) or _is_triangle(shape) or _is_triangle(shape[::-1]):
                rows = slice(max(top - _RIM, 0), top + height + _RIM)
                columns = slice(max(left - _RIM, 0), left + width + _RIM)
                _blank_if_it_stands_out(pure[rows, columns], levels[rows, columns])


def _is_cross(shape: np.ndarray) -> bool:
    height, width = shape.shape
    arms = min(shape[height // 2].mean(), shape[:, width // 2].mean())
    return bool(arms > 0.9 and shape.mean() < 0.45)


def _is_triangle(shape: np.ndarray) -> bool:
    """With its tip at the top."""
    height, width = shape.shape
    rows, columns = np.ogrid[:height, :width]
    ideal = 2 * abs(columns + 0.5 - width / 2) / width < (rows + 1) / height
    return bool((shape & ideal).sum() > 0.78 * (shape | ideal).sum())


def _blank_if_it_stands_out(shape: np.ndarray, levels: np.ndarray) -> None:
    near, with_rim = (cv2.dilate(shape, np.ones((2 * rim + 1,) * 2, np.uint8)) > 0 for rim in (1, _RIM))
    known = np.isfinite(levels)
    around = levels[with_rim & ~near & known]
    own = levels[(shape > 0) & known]
    is_off_bar = 2 * len(own) < shape.sum()
    if is_off_bar or (len(around) and abs(np.median(own) - np.median(around)) > _MIN_JUMP):
        levels[with_rim] = np.nan
