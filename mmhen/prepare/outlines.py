"""Giving birds that have only a box a model's outline, image by image, so that the work can be resumed."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from mmhen.errors import InputError
from mmhen.io.files import read_json, write_json
from mmhen.io.labels import load_pixels
from mmhen.io.labels.shapes import rle_mask
from mmhen.progress import with_progress
from mmhen.structures import Instances, LabelSet, Mask, Remark, Size

Outliner = Callable[[np.ndarray, np.ndarray], list[Mask]]
"""From an image and its boxes, a mask for each box."""

_VERSION = 2


def needs_outline(instances: Instances) -> np.ndarray:
    return ~instances.has_mask & ~instances.ignored


def outline_boxes(labels: LabelSet, outliner: Outliner, model: str, kept_in: Path) -> LabelSet:
    """Each image's masks are kept in the folder `kept_in`, under a hash of its pixels, boxes and model."""
    images, remarks = list(labels.images), list(labels.remarks)
    places = [place for place, image in enumerate(images) if needs_outline(image.instances).any()]
    for place in with_progress(places, "Outlining boxes"):
        image = images[place]
        rows = np.flatnonzero(needs_outline(image.instances))
        masks, marks = list(image.instances.masks), image.instances.model_labelled.copy()
        drawn = _remembered(outliner, load_pixels(image), image.instances.boxes[rows], model, kept_in)
        for row, mask in zip(rows, drawn, strict=True):
            masks[row], marks[row] = (mask, True) if mask.counts else (None, marks[row])
            if not mask.counts:
                reason = "boxes in which the model saw nothing: kept as boxes, with no outline"
                remarks.append(Remark(reason, f"{image.name}, bird {row + 1}"))
        images[place] = replace(
            image, instances=replace(image.instances, masks=tuple(masks), model_labelled=marks)
        )
    info = labels.info | ({"model_labelled_by": model} if places else {})
    return replace(labels, images=tuple(images), remarks=tuple(remarks), info=info)


def _remembered(
    outliner: Outliner, pixels: np.ndarray, boxes: np.ndarray, model: str, folder: Path
) -> list[Mask]:
    key = hashlib.sha256(f"{_VERSION} {model} {pixels.shape} {boxes.tolist()}".encode() + pixels.tobytes())
    path = folder / f"{key.hexdigest()[:32]}.json"
    size = Size(*pixels.shape[:2])
    # A power cut can leave a damaged file, which is then as good as none.
    with suppress(InputError, ValueError, TypeError, LookupError):
        return [rle_mask(rle, size) for rle, _ in zip(read_json(path), boxes, strict=True)]
    masks = outliner(pixels, boxes)
    write_json(path, [mask.to_rle(size) for mask in masks])
    return masks
