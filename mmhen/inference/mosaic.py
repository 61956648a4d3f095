"""Small parts of a picture side by side on a canvas, so that the network sees them in one pass."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mmhen.structures import Size

STRIDE_PX = 32
_GAP_PX = 4
"""Black, so that birds in neighbouring parts do not join."""
_CANVASES = ((1.7, 1.7), (1.7, 3.2), (2.8, 3.2), (3.6, 4.7))
"""Heights and widths in birds' lengths. They are few, since the network must be prepared for each."""


class Placed(NamedTuple):
    part: int
    left: int
    top: int


class Canvas(NamedTuple):
    size: Size
    parts: list[Placed]

    def paint(self, picture: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        pixels = np.zeros((*self.size, 3), np.uint8)
        for part, x, y in self.parts:
            left, top, right, bottom = boxes[part].tolist()
            pixels[y : y + bottom - top, x : x + right - left] = picture[top:bottom, left:right]
        return pixels


def arrange(boxes: np.ndarray, bird_px: float) -> list[Canvas] | None:
    """Small canvases that hold all these boxes of whole pixels, or None if one box is too large for any."""
    sizes = [
        Size(*(STRIDE_PX * math.ceil(side * bird_px / STRIDE_PX) for side in sides)) for sides in _CANVASES
    ]
    shapes = (boxes[:, 2:] - boxes[:, :2]).tolist()
    waiting = sorted(range(len(boxes)), key=lambda part: -math.prod(shapes[part]))
    canvases = []
    while waiting:
        for size in sizes:
            canvas = Canvas(size, _pack(waiting, shapes, size))
            if len(canvas.parts) == len(waiting):
                break
        if not canvas.parts:
            return None
        canvases.append(canvas)
        placed = {one.part for one in canvas.parts}
        waiting = [part for part in waiting if part not in placed]
    return canvases


def _pack(parts: Sequence[int], shapes: Sequence[Sequence[int]], size: Size) -> list[Placed]:
    """Each part goes to the smallest free space that holds it, and cuts the rest of that space in two."""
    spaces = [(size.width + _GAP_PX, size.height + _GAP_PX, 0, 0)]
    placed = []
    for part in parts:
        width, height = (side + _GAP_PX for side in shapes[part])
        if fitting := [space for space in spaces if space[0] >= width and space[1] >= height]:
            space = min(fitting, key=lambda space: space[0] * space[1])
            spaces.remove(space)
            across, down, left, top = space
            is_wide = across - width > down - height
            spaces.append((across - width, down if is_wide else height, left + width, top))
            spaces.append((width if is_wide else across, down - height, left, top + height))
            placed.append(Placed(part, left, top))
    return placed
