"""One bird's pixels, stored no larger than its box."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pycocotools import mask as coco_mask

Rle = dict[str, Any]

# pycocotools' decode predates NumPy 2's copy keyword, and works all the same.
warnings.filterwarnings("ignore", message="__array__ implementation doesn't accept a copy keyword")


class Size(NamedTuple):
    """An image's size, in the order of `pixels.shape`."""

    height: int
    width: int


@dataclass(frozen=True, slots=True)
class Mask:
    """The run lengths of the tight box around a bird, and that box's place in the image.

    `polygons` keeps the outlines that the mask was drawn as, each (n, 2) in x, y, so that a label goes
    back to its tool with the same vertices. As in COCO, a pixel's centre lies at x + 0.5, y + 0.5.
    """

    left: int
    top: int
    width: int
    height: int
    counts: bytes
    polygons: tuple[np.ndarray, ...] = field(default=(), compare=False)

    @classmethod
    def from_pixels(cls, pixels: np.ndarray, left: int = 0, top: int = 0) -> "Mask":
        """From a whole-image array, or from a crop whose corner lies at `left`, `top`."""
        rows, columns = np.nonzero(pixels.any(axis=1))[0], np.nonzero(pixels.any(axis=0))[0]
        if not len(rows):
            return cls(0, 0, 0, 0, b"")
        crop = pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1] != 0
        counts = coco_mask.encode(np.asfortranarray(crop, dtype=np.uint8))["counts"]
        return cls(left + int(columns[0]), top + int(rows[0]), crop.shape[1], crop.shape[0], counts)

    @classmethod
    def from_polygons(cls, polygons: Sequence[ArrayLike], size: Size) -> "Mask":
        """The union of outlines of three or more points, clipped to the image, as pycocotools fills them."""
        outlines = tuple(np.asarray(polygon, dtype=np.float64).reshape(-1, 2) for polygon in polygons)
        points = np.concatenate(outlines)
        # Only the rows and columns that the outlines span are decoded.
        left, top = np.maximum(np.floor(points.min(axis=0)) - 1, 0).astype(int).tolist()
        right, bottom = np.minimum(np.ceil(points.max(axis=0)) + 1, size[::-1]).astype(int).tolist()
        if right <= left or bottom <= top:
            return cls(0, 0, 0, 0, b"")
        # pycocotools rounds to fifths of a pixel. Doing that before the move keeps its ties as they fall.
        rounded = [np.where(outline > 0, np.floor(outline * 5 + 0.5) / 5, outline) for outline in outlines]
        moved = [(outline - (left, top)).ravel().tolist() for outline in rounded]
        crop = coco_mask.decode(coco_mask.merge(coco_mask.frPyObjects(moved, bottom - top, right - left)))
        return replace(cls.from_pixels(crop, left, top), polygons=outlines)

    @classmethod
    def from_rle(cls, rle: Rle) -> "Mask":
        """From a whole-image COCO RLE, compressed or not. Raises ValueError unless its runs fill the image.

        Only the bird's columns are decoded, and not by pycocotools, which takes the runs on trust.
        """
        (height, width) = rle["size"]
        counts = rle["counts"]
        counts = counts.encode() if isinstance(counts, str) else counts
        runs = _unpack(counts) if isinstance(counts, bytes) else np.array(counts, dtype=np.int64, ndmin=1)
        if runs.ndim != 1 or ((runs < 0) | (runs > height * width)).any() or runs.sum() != height * width:
            raise ValueError("its runs do not fill the image")
        spans = runs.cumsum()[: len(runs) // 2 * 2].reshape(-1, 2)
        edges = spans[spans[:, 1] > spans[:, 0]].ravel()
        if not len(edges):
            return cls(0, 0, 0, 0, b"")
        first = int(edges[0]) // height
        last = -(-int(edges[-1]) // height)
        lengths = np.diff(edges, prepend=first * height, append=last * height)
        columns = np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(-1, height)
        return cls.from_pixels(columns.T, left=first)

    @classmethod
    def union(cls, masks: Sequence["Mask"]) -> "Mask":
        """Of one or more. If only one has pixels, it keeps its polygons."""
        filled = [mask for mask in masks if mask.counts] or masks[:1]
        if len(filled) == 1:
            return filled[0]
        boxes = np.array([mask.box for mask in filled])
        (left, top) = boxes[:, :2].min(axis=0).tolist()
        (right, bottom) = boxes[:, 2:].max(axis=0).tolist()
        pixels = np.zeros((bottom - top, right - left), dtype=bool)
        for mask in filled:
            pixels[mask.moved(-left, -top).window] |= mask.crop()
        return cls.from_pixels(pixels, left, top)

    @property
    def box(self) -> tuple[int, int, int, int]:
        return self.left, self.top, self.left + self.width, self.top + self.height

    @property
    def window(self) -> tuple[slice, slice]:
        """Indexes the part of an image that `crop` covers."""
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    @property
    def area(self) -> int:
        return int(coco_mask.area(self._crop_rle())) if self.counts else 0

    def crop(self) -> np.ndarray:
        if not self.counts:
            return np.zeros((0, 0), dtype=bool)
        return coco_mask.decode(self._crop_rle()).view(bool)

    def moved(self, dx: int, dy: int) -> "Mask":
        """The same pixels elsewhere. The caller keeps them inside the image."""
        polygons = tuple(np.add(polygon, (dx, dy)) for polygon in self.polygons)
        return replace(self, left=self.left + dx, top=self.top + dy, polygons=polygons)

    def to_pixels(self, size: Size) -> np.ndarray:
        pixels = np.zeros(size, dtype=bool)
        pixels[self.window] = self.crop()
        return pixels

    def to_rle(self, size: Size) -> Rle:
        """A whole-image COCO RLE with text counts, made without a whole-image array."""
        height, width = size
        padded = np.zeros(self.width * height + 2, dtype=bool)
        padded[1:-1].reshape(self.width, height)[:, self.top : self.top + self.height] = self.crop().T
        changes = (padded[1:] != padded[:-1]).nonzero()[0] + self.left * height
        runs = np.diff(np.concatenate([[0], changes, [height * width]]))
        counts = (runs if runs[-1] else runs[:-1]).tolist()
        rle = coco_mask.frPyObjects({"size": [height, width], "counts": counts}, height, width)
        return {"size": [int(height), int(width)], "counts": rle["counts"].decode("ascii")}

    def _crop_rle(self) -> Rle:
        return {"size": [self.height, self.width], "counts": self.counts}


def _unpack(text: bytes) -> np.ndarray:
    """COCO's text form: signed numbers, 5 bits a letter; from the fourth on, less the run two before."""
    letters = np.frombuffer(text, dtype=np.uint8).astype(np.int64) - 48
    ends = np.flatnonzero(letters & 32 == 0)
    if not len(ends) or ends[-1] != len(letters) - 1:
        return np.zeros(0, dtype=np.int64)
    lengths = np.diff(ends, prepend=-1)
    starts = ends - lengths + 1
    runs = np.add.reduceat((letters & 31) << 5 * (np.arange(len(letters)) - starts.repeat(lengths)), starts)
    runs -= (letters[ends] >> 4 & 1) << 5 * lengths
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    return runs
