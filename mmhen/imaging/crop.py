"""The labels that a window cut from an image keeps."""

from dataclasses import replace

import numpy as np

from mmhen.imaging.overlap import box_areas
from mmhen.structures import Instances, Mask, Size

SLIVER = 0.1
"""With less than this share of itself in view, a bird is too little to learn from or to be scored on."""


def crop_instances(instances: Instances, left: int, top: int, size: Size) -> Instances:
    """The birds in a window, in its coordinates. The window may reach past the image. Slivers are ignored."""
    boxes = (instances.boxes - (left, top, left, top)).clip(0, (size.width, size.height) * 2)
    in_view = box_areas(boxes) / np.maximum(box_areas(instances.boxes), 1e-9)
    masks = list(instances.masks)
    for row in np.flatnonzero(in_view > 0):
        if (mask := masks[row]) is not None:
            masks[row] = cut = cut_mask(mask.moved(-left, -top), size)
            if cut.counts != mask.counts:
                boxes[row] = cut.box
                in_view[row] = cut.area / mask.area
    ignored = instances.ignored | (in_view < SLIVER)
    return replace(instances, size=size, boxes=boxes, masks=tuple(masks), ignored=ignored)[in_view > 0]


def cut_mask(mask: Mask, size: Size) -> Mask:
    """The part of a mask that lies in an image of this size."""
    left, top, right, bottom = mask.box
    if left >= 0 and top >= 0 and right <= size.width and bottom <= size.height:
        return mask
    rows = slice(max(-top, 0), max(size.height - top, 0))
    columns = slice(max(-left, 0), max(size.width - left, 0))
    return Mask.from_pixels(mask.crop()[rows, columns], max(left, 0), max(top, 0))
