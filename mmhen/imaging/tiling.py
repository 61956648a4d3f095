"""The grid of tiles that covers a large frame."""

import math
from typing import NamedTuple

import numpy as np

from mmhen.structures import Size


class Tile(NamedTuple):
    row: int
    column: int
    left: int
    top: int
    size: Size

    @property
    def window(self) -> tuple[slice, slice]:
        """Indexes the tile in its frame."""
        return slice(self.top, self.top + self.size.height), slice(self.left, self.left + self.size.width)


def tiles_along(length: int, side: int, overlap: int) -> int:
    return math.ceil(max(length - side, 0) / (side - overlap)) + 1


def tile_grid(frame: Size, side: int | Size, overlap: int = 0) -> list[Tile]:
    """The fewest tiles that overlap by `overlap` pixels or more, evenly spread, row by row.

    None reaches past the frame: where the frame is shorter than `side`, so are its tiles.
    """
    tile = Size(side, side) if isinstance(side, int) else side
    if not 0 <= overlap < min(tile):
        raise ValueError(f"an overlap of {overlap} does not fit tiles of {side}")

    def starts(length: int, side: int) -> list[int]:
        spare = max(length - side, 0)
        return np.linspace(0, spare, tiles_along(length, side, overlap)).round().astype(int).tolist()

    size = Size(min(tile.height, frame.height), min(tile.width, frame.width))
    return [
        Tile(row, column, left, top, size)
        for row, top in enumerate(starts(frame.height, tile.height))
        for column, left in enumerate(starts(frame.width, tile.width))
    ]
