"""Keeping a burnt-in bar, logo or clock out of the masks."""

from dataclasses import replace

import numpy as np

from mmhen.structures import Instances, Mask


def clip_to_region(birds: Instances, counts: np.ndarray) -> Instances:
    """Each mask cut to the pixels that count. A bird that lies mostly elsewhere is left out."""
    masks = list(birds.masks)
    boxes = birds.boxes.copy()
    kept = np.ones(len(birds), dtype=bool)
    for row, mask in enumerate(birds.masks):
        if mask is not None and not counts[mask.window].all():
            masks[row] = cut = Mask.from_pixels(mask.crop() & counts[mask.window], mask.left, mask.top)
            boxes[row] = cut.box
            kept[row] = cut.area > mask.area / 2
    return replace(birds, masks=tuple(masks), boxes=boxes)[kept]
