"""Frames that can show no bird: the lights are off, the lens is covered, or the camera has no signal."""

import cv2
import numpy as np

BLANK_LEVELS = 8
"""Of 255. It is contrast that shows a bird, so a dim or infrared picture is not blank."""
_CELLS = (48, 36)
"""Across and down. A cell's mean is rid of the noise that a camera makes in the dark."""
_ENOUGH_PX = 360
"""A side. More would only cost time."""
_MARGIN_ROWS = 4
"""At the top and the bottom, where recorders burn in their clock."""
_STRAY_PERCENT = 0.5
"""Of the cells, at either extreme: an indicator light, or dead pixels."""


def is_blank(pixels: np.ndarray) -> bool:
    """Whether no colour varies by `BLANK_LEVELS` across the picture."""
    step = max(1, min(pixels.shape[:2]) // _ENOUGH_PX)
    cells = cv2.resize(pixels[::step, ::step], _CELLS, interpolation=cv2.INTER_AREA)[
        _MARGIN_ROWS:-_MARGIN_ROWS
    ]
    low, high = np.percentile(cells.astype(np.float32), (_STRAY_PERCENT, 100 - _STRAY_PERCENT), axis=(0, 1))
    return bool((high - low).max() < BLANK_LEVELS)
