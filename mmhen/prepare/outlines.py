"""Giving birds that have only a box a model's outline. Each image's masks are saved as they are made."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from mmhen.errors import InputError
from mmhen.io.digest import digest_of
from mmhen.io.files import read_json, write_json
from mmhen.io.labels import load_pixels
from mmhen.io.labels.reading import BOX_ONLY
from mmhen.io.labels.shapes import rle_mask
from mmhen.jobs.manifest import HIDDEN
from mmhen.progress import with_progress
from mmhen.structures import Instances, LabelSet, Mask, Remark, Size

Outliner = Callable[[np.ndarray, np.ndarray], list[Mask]]
"""From an image and its boxes, a mask for each box."""

_VERSION = 2
_NOTHING_SEEN = "boxes in which the model found no outline: kept as boxes, with no outline"


def outlines_folder(dataset: Path) -> Path:
    """Where the masks are kept. Unlike other saved work, they stay valid when a setting or a label changes.

    mmhen 0.1.0 kept them beside the data set. If such a folder is there, it is used.
    """
    released = dataset.resolve().with_name(f".{dataset.resolve().name}-outlines")
    return released if released.is_dir() else dataset / HIDDEN / "outlines"


def outline_with_sam(labels: LabelSet, model: str | None, device: str | None, cache: Path) -> LabelSet:
    if not any(_needs_outline(image.instances).any() for image in labels.images):
        return labels
    from mmhen.engine.foundation.sam import SAM_MODEL, Sam

    model = model or SAM_MODEL
    labels = replace(labels, remarks=tuple(remark for remark in labels.remarks if remark.reason != BOX_ONLY))
    return outline_boxes(labels, Sam(model, device).outline, model, cache)


def outline_boxes(labels: LabelSet, outliner: Outliner, model: str, cache: Path) -> LabelSet:
    """Each image's masks are kept in the folder `cache`, under a digest of its pixels, boxes and model."""
    images = list(labels.images)
    remarks = list(labels.remarks)
    numbers = [number for number, image in enumerate(images) if _needs_outline(image.instances).any()]
    for number in with_progress(numbers, "Outlining boxes"):
        image = images[number]
        rows = np.flatnonzero(_needs_outline(image.instances))
        masks = list(image.instances.masks)
        model_labelled = image.instances.model_labelled.copy()
        drawn = _cached_outlines(outliner, load_pixels(image), image.instances.boxes[rows], model, cache)
        for row, mask in zip(rows, drawn, strict=True):
            if mask.counts:
                masks[row] = mask
                model_labelled[row] = True
            else:
                remarks.append(Remark(_NOTHING_SEEN, f"{image.name}, bird {row + 1}"))
        birds = replace(image.instances, masks=tuple(masks), model_labelled=model_labelled)
        images[number] = replace(image, instances=birds)
    info = labels.info | ({"model_labelled_by": model} if numbers else {})
    return replace(labels, images=tuple(images), remarks=tuple(remarks), info=info)


def _needs_outline(instances: Instances) -> np.ndarray:
    return ~instances.has_mask & ~instances.ignored


def _cached_outlines(
    outliner: Outliner, pixels: np.ndarray, boxes: np.ndarray, model: str, cache: Path
) -> list[Mask]:
    key = f"{_VERSION} {model} {pixels.shape} {boxes.tolist()}".encode() + pixels.tobytes()
    path = cache / f"{digest_of(key, 32)}.json"
    size = Size(*pixels.shape[:2])
    # A power cut can leave a damaged file. Its masks are then made again.
    with suppress(InputError, ValueError, TypeError, LookupError):
        return [rle_mask(rle, size) for rle, _ in zip(read_json(path), boxes, strict=True)]
    masks = outliner(pixels, boxes)
    write_json(path, [mask.to_rle(size) for mask in masks])
    return masks
