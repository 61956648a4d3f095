"""Frames that can show no bird: the lights are off, the lens is covered, or the camera has no signal."""

import cv2
import numpy as np

BLANK_LEVELS = 8
"""Of 255. It is contrast that shows a bird, so a dim or infrared picture is not blank."""
_GRID_SIZE = (48, 36)
"""Across and down. Averaging over a cell removes the noise that a camera makes in the dark."""
_SAMPLED_SIDE_PX = 360
"""A larger frame is subsampled to about this many pixels on its shorter side."""
_MARGIN_ROWS = 4
"""At the top and the bottom, where recorders burn in their clock."""
_OUTLIER_PERCENT = 0.5
"""Of the cells, at either extreme: an indicator light, or dead pixels."""


def is_blank(pixels: np.ndarray) -> bool:
    """Whether no colour varies by `BLANK_LEVELS` across the picture."""
    step = max(1, min(pixels.shape[:2]) // _SAMPLED_SIDE_PX)
    cells = cv2.resize(pixels[::step, ::step], _GRID_SIZE, interpolation=cv2.INTER_AREA)
    cells = cells[_MARGIN_ROWS:-_MARGIN_ROWS].astype(np.float32)
    low, high = np.percentile(cells, (_OUTLIER_PERCENT, 100 - _OUTLIER_PERCENT), axis=(0, 1))
    return bool((high - low).max() < BLANK_LEVELS)
