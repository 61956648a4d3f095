"""A frame as the foundation models see it: brightened, scaled to suit the birds, and cut into tiles."""

import math

import cv2
import numpy as np

from mmhen.imaging.tiling import Tile, tile_grid, tiles_along
from mmhen.structures import Size

_DIM_LEVEL = 0.35
_STRONGEST_GAMMA = 0.5


def brightened(pixels: np.ndarray) -> np.ndarray:
    """Both models learnt from photographs, and miss what lies in deep shade."""
    level = np.median(pixels[::8, ::8]).clip(1, 254) / 255
    gamma = np.clip(math.log(_DIM_LEVEL) / math.log(level), _STRONGEST_GAMMA, 1)
    return cv2.LUT(pixels, (255 * np.linspace(0, 1, 256) ** gamma).round().astype(np.uint8))


def snug_tiles(frame: Size, largest: int, overlap: int) -> list[Tile]:
    """Tiles no larger than they have to be, since the models' time follows the count of pixels."""
    counts = [tiles_along(length, largest, overlap) for length in frame]
    sides = [math.ceil((length + (n - 1) * overlap) / n) for length, n in zip(frame, counts, strict=True)]
    return tile_grid(frame, Size(*(max(side, overlap + 1) for side in sides)), overlap)


def nearest_tile(tiles: list[Tile], points: np.ndarray) -> np.ndarray:
    """For each x, y, the number of the tile in which it lies deepest."""
    centres = np.array([(tile.left + tile.size.width / 2, tile.top + tile.size.height / 2) for tile in tiles])
    return np.square(points[:, None] - centres).sum(axis=2).argmin(axis=1)
