"""Where two pictures differ."""

import cv2
import numpy as np


def changed_pixels(picture: np.ndarray, other: np.ndarray, levels: int) -> np.ndarray:
    """True where any colour differs by more than `levels`."""
    over = cv2.threshold(cv2.absdiff(picture, other), levels, 255, cv2.THRESH_BINARY)[1]
    # Any colour at 255 leaves some grey, and this is several times quicker than NumPy's `any`.
    return cv2.cvtColor(over, cv2.COLOR_RGB2GRAY) > 0
