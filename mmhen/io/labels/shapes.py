"""Geometry from label files, checked before it is filled. A bad value raises BadValueError."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mmhen.errors import BadValueError
from mmhen.io.image import MAX_PIXELS, MAX_SIDE
from mmhen.structures import Mask, Size

Box = tuple[float, float, float, float]

MAX_COORDINATE = 100_000
MAX_OUTLINE_LENGTH = 1_000_000
"""Filling an outline takes memory in proportion to its length in pixels."""
DECIMALS = 3
"""The decimals of the pixel coordinates that are written."""


def numbers(values: Any) -> np.ndarray:
    try:
        array = np.asarray(values, dtype=np.float64)
    except (ValueError, TypeError, OverflowError) as error:
        raise BadValueError("has a coordinate that is not a number. Draw it again.") from error
    if not (np.abs(array) <= MAX_COORDINATE).all():
        raise BadValueError(
            f"has a coordinate that is missing or larger than {MAX_COORDINATE:,}. Draw it again."
        )
    return array


def points(values: Any) -> np.ndarray:
    """(n, 2) from pairs, or from x and y in turn."""
    array = numbers(values)
    if array.size % 2 or array.ndim == 0 or array.shape[1:] not in ((), (2,)):
        raise BadValueError("has coordinates that are not pairs of x and y. Draw it again.")
    return array.reshape(-1, 2)


def checked_size(height: Any, width: Any) -> Size | None:
    """None where the file leaves the size out, or gives 0."""
    if not height or not width:
        return None
    size = Size(int(float(height)), int(float(width)))
    if min(size) < 1 or max(size) > MAX_SIDE or size.height * size.width > MAX_PIXELS:
        raise BadValueError(
            f"states an image of {size.width}×{size.height}, but the limit is {MAX_PIXELS // 10**6} "
            f"megapixels, and {MAX_SIDE:,} pixels on each side. Correct the size, or scale the image down.",
            "too_large",
        )
    return size


def fill(outlines: Sequence[np.ndarray], size: Size) -> Mask:
    if sum(np.abs(np.diff(outline, axis=0)).sum() for outline in outlines) > MAX_OUTLINE_LENGTH:
        raise BadValueError(
            f"has an outline that is more than {MAX_OUTLINE_LENGTH:,} pixels long. Draw it again.",
            "too_large",
        )
    return Mask.from_polygons(outlines, size)


def bounds(corners: np.ndarray) -> Box:
    left, top = corners.min(axis=0).tolist()
    right, bottom = corners.max(axis=0).tolist()
    return left, top, right, bottom


def rectangle(corners: np.ndarray) -> np.ndarray:
    left, top, right, bottom = bounds(corners)
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])


def is_rectangle(mask: Mask) -> bool:
    """Whether it was drawn as one upright rectangle."""
    return len(mask.polygons) == 1 and is_upright_rectangle(mask.polygons[0])


def is_upright_rectangle(outline: np.ndarray) -> bool:
    if len(outline) > 5:
        return False
    return set(map(tuple, outline.tolist())) == set(map(tuple, rectangle(outline).tolist()))


def ellipse(centre: ArrayLike, radii: ArrayLike, theta: float = 0.0) -> np.ndarray:
    """`theta` turns it clockwise on the screen, in radians. 72 sides miss 0.13% of the area."""
    angles = np.linspace(0, 2 * np.pi, 72, endpoint=False)
    upright = np.column_stack([np.cos(angles), np.sin(angles)]) * numbers(radii)
    return _turn(upright, theta) + numbers(centre)


def turned_corners(box: Box, theta: float) -> np.ndarray:
    """The corners of a box that is turned about its centre, clockwise on the screen, in radians."""
    corners = rectangle(np.reshape(box, (2, 2)))
    centre = corners.mean(axis=0)
    return (_turn(corners - centre, theta) + centre).round(DECIMALS)


def _turn(offsets: np.ndarray, theta: float) -> np.ndarray:
    cos = np.cos(numbers(theta))
    sin = np.sin(numbers(theta))
    return np.asarray(offsets @ np.array([[cos, sin], [-sin, cos]]))


def coco_box(bbox: Any) -> Box:
    values = numbers(bbox)
    if values.shape != (4,):
        raise BadValueError("has a bbox that is not x, y, width and height. Export the file again.")
    left, top, width, height = values.tolist()
    return left, top, left + width, top + height


def rle_mask(rle: dict[str, Any], size: Size) -> Mask:
    height, width = map(int, rle["size"])
    if (height, width) != size:
        raise BadValueError(
            f"has a mask of {width}×{height} for an image of {size.width}×{size.height}. "
            "Export it at the image's own size.",
            "mismatch",
        )
    try:
        return Mask.from_rle({"size": size, "counts": rle["counts"]})
    except ValueError as error:
        raise BadValueError(f"has a damaged RLE mask: {error}. Export the file again.") from error
