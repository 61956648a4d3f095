"""DINOv2's description of each patch of a frame."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import sparse

from mmhen.structures import Mask, Size
from mmhen.teach.birds.models import Describer
from mmhen.teach.birds.tiles import nearest_tile, snug_tiles

_TILE_PATCHES = 30
"""The time of a patch grows with the size of its tile."""
_OVERLAP_PATCHES = 2
FINE = 3
"""Masks are compared on a grid that is this many times as fine as the patches."""


@dataclass(frozen=True, eq=False)
class Patches:
    """The patches cover the frame exactly."""

    size: Size
    vectors: np.ndarray
    """(rows, columns, channels)."""

    @property
    def grid(self) -> Size:
        return Size(*self.vectors.shape[:2])

    @property
    def flat(self) -> np.ndarray:
        return self.vectors.reshape(-1, self.vectors.shape[2])

    @property
    def fine_grid(self) -> Size:
        return Size(FINE * self.grid.height, FINE * self.grid.width)

    def fine_cells(self, mask: Mask) -> np.ndarray:
        """The flat indexes of the fine cells whose centres lie in a mask."""
        grid = self.fine_grid
        xs = ((np.arange(grid.width) + 0.5) * self.size.width / grid.width).astype(int) - mask.left
        ys = ((np.arange(grid.height) + 0.5) * self.size.height / grid.height).astype(int) - mask.top
        columns = np.flatnonzero((xs >= 0) & (xs < mask.width))
        rows = np.flatnonzero((ys >= 0) & (ys < mask.height))
        return (rows[:, None] * grid.width + columns)[mask.crop()[np.ix_(ys[rows], xs[columns])]]

    def coverage(self, masks: Iterable[Mask]) -> np.ndarray:
        """(rows, columns): the share of each patch that the masks cover."""
        fine = np.zeros(self.fine_grid, np.float32)
        for mask in masks:
            fine.flat[self.fine_cells(mask)] = 1
        return cv2.resize(fine, self.grid[::-1], interpolation=cv2.INTER_AREA)

    def cell_matrix(self, masks: Iterable[Mask]) -> sparse.csr_array:
        """(masks, fine cells), with 1 where a mask holds a cell."""
        cells = [self.fine_cells(mask) for mask in masks]
        starts = np.cumsum([0, *map(len, cells)])
        content = (np.ones(starts[-1], np.float32), np.concatenate([np.zeros(0, int), *cells]), starts)
        return sparse.csr_array(content, shape=(len(cells), math.prod(self.fine_grid)))

    def refined(self, values: np.ndarray) -> np.ndarray:
        """A map of the patches, on the fine grid."""
        return cv2.resize(values.astype(np.float32), self.fine_grid[::-1], interpolation=cv2.INTER_LINEAR)


def describe_patches(describer: Describer, pixels: np.ndarray, patch_px: float) -> Patches:
    """Each patch stands for about `patch_px` pixels of the frame."""
    size = Size(*pixels.shape[:2])
    grid = Size(*(max(2, round(side / patch_px)) for side in size))
    side = describer.patch_px
    method = cv2.INTER_AREA if patch_px > side else cv2.INTER_CUBIC
    scaled = cv2.resize(pixels, (grid.width * side, grid.height * side), interpolation=method)
    tiles = snug_tiles(grid, _TILE_PATCHES, _OVERLAP_PATCHES)
    owners = nearest_tile(tiles, np.indices(grid)[::-1].reshape(2, -1).T + 0.5).reshape(grid)
    vectors = None
    for number, tile in enumerate(tiles):
        rows, columns = (slice(part.start * side, part.stop * side) for part in tile.window)
        described = describer.describe(scaled[rows, columns])
        if vectors is None:
            vectors = np.zeros((*grid, described.shape[2]), np.float32)
        own = owners[tile.window] == number
        vectors[tile.window][own] = described[own]
    assert vectors is not None
    return Patches(size, vectors)
