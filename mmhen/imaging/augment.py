"""The caged-chicken paper's five augmentations, for training and for `prepare` alike."""

from dataclasses import replace

import cv2
import numpy as np

from mmhen.imaging.crop import crop_instances
from mmhen.structures import Instances, Mask

AUGMENTATIONS = ("mirror", "brightness", "noise", "dots", "shift")


def augment(
    pixels: np.ndarray, instances: Instances, kind: str, rng: np.random.Generator
) -> tuple[np.ndarray, Instances]:
    """Apply one of `AUGMENTATIONS`, at a random strength."""
    if kind == "mirror":
        return mirror(pixels, instances)
    if kind == "shift":
        dy, dx = (rng.uniform(-0.15, 0.15, 2) * instances.size).astype(int).tolist()
        return shift(pixels, instances, dx, dy)
    if kind == "brightness":
        return cv2.convertScaleAbs(pixels, alpha=rng.uniform(0.65, 1.35)), instances
    if kind == "noise":
        noise = rng.standard_normal((*pixels.shape[:2], 1), dtype=np.float32) * rng.uniform(3, 12)
        return (pixels + noise).round().clip(0, 255).astype(np.uint8), instances
    if kind == "dots":
        draw = rng.random(pixels.shape[:2], dtype=np.float32)
        share = rng.uniform(0.002, 0.01)
        dotted = pixels.copy()
        dotted[draw < share] = 0
        dotted[draw > 1 - share] = 255
        return dotted, instances
    raise ValueError(f"{kind!r} is none of {AUGMENTATIONS}")


def mirror(pixels: np.ndarray, instances: Instances) -> tuple[np.ndarray, Instances]:
    width = instances.size.width
    boxes = instances.boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (width, 0, width, 0)
    masks = tuple(
        mask and Mask.from_pixels(mask.crop()[:, ::-1], width - mask.left - mask.width, mask.top)
        for mask in instances.masks
    )
    return np.ascontiguousarray(pixels[:, ::-1]), replace(instances, boxes=boxes, masks=masks)


def shift(pixels: np.ndarray, instances: Instances, dx: int, dy: int) -> tuple[np.ndarray, Instances]:
    """Move the picture right and down, over black."""
    height, width = instances.size
    moved = cv2.warpAffine(
        pixels, np.array([[1.0, 0, dx], [0, 1, dy]]), (width, height), flags=cv2.INTER_NEAREST
    )
    return moved, crop_instances(instances, -dx, -dy, instances.size)
