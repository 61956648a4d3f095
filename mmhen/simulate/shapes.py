"""Smooth shapes in a bird's own coordinates, which stay sharp at any image size.

A shape is an array of signed distances: negative inside, in bird lengths.
"""

import cv2
import numpy as np

from mmhen.structures import Mask, Size

Point = tuple[float, float]


class Stencil:
    """The pixels around one bird. Its `x` points the way that the bird faces, and one unit is its length."""

    def __init__(
        self, size: Size, centre: Point, length: float, angle: float = 0, mirrored: bool = False
    ) -> None:
        reach = 0.72 * length
        left, right = np.clip([centre[0] - reach, centre[0] + reach + 1], 0, size.width).astype(int)
        top, bottom = np.clip([centre[1] - reach, centre[1] + reach + 1], 0, size.height).astype(int)
        self.window = slice(top, bottom), slice(left, right)
        self.length = float(length)
        across = ((np.arange(left, right) + 0.5 - centre[0]) / length).astype(np.float32)[None]
        down = ((np.arange(top, bottom) + 0.5 - centre[1]) / length).astype(np.float32)[:, None]
        self.x, self.y = _turned(-across if mirrored else across, down, angle)

    def ellipse(self, centre: Point, radii: Point, angle: float = 0) -> np.ndarray:
        x, y = _turned(self.x - centre[0], self.y - centre[1], angle)
        return (np.sqrt((x / radii[0]) ** 2 + (y / radii[1]) ** 2) - 1) * min(radii)

    def disc(self, centre: Point, radius: float) -> np.ndarray:
        return np.sqrt((self.x - centre[0]) ** 2 + (self.y - centre[1]) ** 2) - radius

    def cone(self, start: Point, end: Point, radii: Point) -> np.ndarray:
        """A stroke with round ends, whose radius goes from the first of `radii` to the second."""
        dx, dy = end[0] - start[0], end[1] - start[1]
        x, y = self.x - start[0], self.y - start[1]
        along = np.clip((x * dx + y * dy) / (dx * dx + dy * dy + 1e-9), 0, 1)
        return (
            np.sqrt((x - along * dx) ** 2 + (y - along * dy) ** 2) - radii[0] - along * (radii[1] - radii[0])
        )

    def cover(self, shape: np.ndarray, softness: float = 0) -> np.ndarray:
        """How much of each pixel the shape covers, from 0 to 1. `softness` widens its edge."""
        return np.clip(0.5 - shape / max(softness, 1 / self.length), 0, 1)


def _turned(x: np.ndarray, y: np.ndarray, angle: float) -> tuple[np.ndarray, np.ndarray]:
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    return x * cos + y * sin, y * cos - x * sin


def merged(first: np.ndarray, *others: np.ndarray, fillet: float = 0.08) -> np.ndarray:
    """The union of shapes, with the corners between them rounded."""
    for other in others:
        closeness = np.maximum(fillet - np.abs(first - other), 0)
        first = np.minimum(first, other) - closeness**2 / (4 * fillet)
    return first


def paint(canvas: np.ndarray, value: np.ndarray | float | tuple[float, ...], cover: np.ndarray) -> None:
    """Lay `value` over a grey or colour canvas, in place."""
    canvas += (np.asarray(value, np.float32) - canvas) * (cover if canvas.ndim == 2 else cover[..., None])


def mottle(rng: np.random.Generator, size: Size, cells: float) -> np.ndarray:
    """Smooth noise with a deviation near 1, and about `cells` patches down the image."""
    grid = rng.standard_normal((round(cells) + 2, round(cells * size.width / size.height) + 2), np.float32)
    return cv2.resize(grid, size[::-1], interpolation=cv2.INTER_CUBIC)


def visible_mask(owners: np.ndarray, bird: int, stencil: Stencil) -> Mask:
    """The pixels that a map of each pixel's topmost bird gives to `bird`."""
    rows, columns = stencil.window
    return Mask.from_pixels(owners[stencil.window] == bird, int(columns.start), int(rows.start))
