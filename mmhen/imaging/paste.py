"""Copy-paste: birds of one image, turned and set down in another."""

from collections.abc import Iterable

import cv2
import numpy as np

from mmhen.imaging.warp import warp_box, warp_pixels
from mmhen.structures import Instances, Mask, Size

TRIES = 12
APART_PX = 8
MOST_HIDDEN = 0.3


def paste_birds(
    pixels: np.ndarray,
    birds: Instances,
    source: np.ndarray,
    copies: Iterable[tuple[int, Mask, np.ndarray]],
    touching: bool,
    rng: np.random.Generator,
    over_ignored: bool = False,
) -> tuple[np.ndarray, Instances]:
    """Each copy is a label, a mask in `source` and a 2×2 matrix to turn it by. One with no room is left out.

    With `touching` it is tucked under its neighbours, which makes a crowd. Otherwise it stays clear of them.
    With `over_ignored`, ignored birds count as free room.
    """
    pixels = pixels.copy()
    taken = np.zeros(birds.size, dtype=np.uint8)
    in_the_way = birds[~birds.ignored] if over_ignored else birds
    for box, mask in zip(in_the_way.boxes.round().astype(int), in_the_way.masks, strict=True):
        if mask is None:
            taken[box[1] : box[3], box[0] : box[2]] = 1
        else:
            taken[mask.window] |= mask.crop()
    labels = []
    masks = []
    for label, mask, linear in copies:
        patch, shape = _turned(source, mask, linear)
        if (corner := _find_room(taken, shape, touching, rng)) is None:
            continue
        window = np.s_[corner[0] : corner[0] + shape.shape[0], corner[1] : corner[1] + shape.shape[1]]
        free = taken[window] == 0
        alpha = cv2.GaussianBlur(shape.astype(np.float32), (3, 3), 0) * free
        pixels[window] = cv2.blendLinear(patch, pixels[window], alpha, 1 - alpha)
        taken[window] |= shape
        labels.append(label)
        masks.append(Mask.from_pixels(shape & free, corner[1], corner[0]))
    return pixels, Instances.of(
        birds.size,
        [*birds.labels, *labels],
        [*birds.masks, *masks],
        [*birds.boxes, *(mask.box for mask in masks)],
        ignored=[*birds.ignored, *[False] * len(labels)],
    )


def _turned(source: np.ndarray, mask: Mask, linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bird's pixels and its shape, with `APART_PX` of room around them."""
    span = warp_box(np.array(mask.box), np.column_stack([linear, (0, 0)]))
    matrix = np.column_stack([linear, APART_PX - span[:2]])
    size = Size(*(np.ceil(span[2:] - span[:2]).astype(int)[::-1] + 2 * APART_PX).tolist())
    placed = np.column_stack([linear, matrix @ (mask.left, mask.top, 1)])
    return warp_pixels(source, matrix, size), warp_pixels(mask.crop().astype(np.float32), placed, size) >= 0.5


def _find_room(
    taken: np.ndarray, shape: np.ndarray, touching: bool, rng: np.random.Generator
) -> tuple[int, int] | None:
    """The top and left of the best of a few random places."""
    spare = np.subtract(taken.shape, shape.shape)
    if spare.min() < 0 or not shape.any():
        return None
    if not touching:
        shape = cv2.dilate(shape.astype(np.uint8), np.ones((2 * APART_PX + 1,) * 2, dtype=np.uint8)) > 0
    height, width = shape.shape
    area = np.count_nonzero(shape)
    hidden = {
        (top, left): np.count_nonzero(taken[top : top + height, left : left + width] & shape) / area
        for top, left in rng.integers(spare + 1, size=(TRIES, 2)).tolist()
    }
    fitting = [place for place, share in hidden.items() if share <= (MOST_HIDDEN if touching else 0)]
    return max(fitting, key=hidden.__getitem__, default=None)
