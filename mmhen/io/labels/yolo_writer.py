"""Writing a data set that Ultralytics can train on without changes."""

from pathlib import Path

import numpy as np
import yaml

from mmhen.imaging.outline import single_outline
from mmhen.io.files import write_json, write_text
from mmhen.io.image import write_image
from mmhen.io.labels.assemble import written_info
from mmhen.io.labels.embedded import copy_image, has_high_bit_depth, has_pixels, load_pixels
from mmhen.io.labels.reading import FORMAT_VERSION, origin_of
from mmhen.io.names import flat_names, without_suffix
from mmhen.progress import with_progress
from mmhen.structures import SPLITS, Instances, LabelSet, Remark
from mmhen.structures.classes import DEFAULT_CLASS

DATA_YAML = "data.yaml"
NOTES = "mmhen.json"
"""Beside data.yaml: each image's name and origin, and which rows a model drew. YOLO has no place for them."""

BOX_LEFT_OUT = "birds with only a box: left out, because Ultralytics refuses boxes among outlines"
IGNORED_LEFT_OUT = "birds marked as unsure or as a crowd: left out, because YOLO cannot ignore a region"
NO_SPLIT = "images with no split: put in train; run mmhen prepare first to get a val and a test split"


def write_yolo(labels: LabelSet, folder: Path) -> list[Remark]:
    """A set with no outline at all is written as boxes, for a detection model."""
    names = flat_names(image.name for image in labels.images)
    outlined = any((image.instances.has_mask & ~image.instances.ignored).any() for image in labels.images)
    splits = [s for s in SPLITS if s != "test" or any(image.split == s for image in labels.images)]
    for split in splits:
        (folder / "images" / split).mkdir(parents=True, exist_ok=True)
    remarks = []
    notes = {}
    for image in with_progress(labels.images, "Writing YOLO files"):
        instances = image.instances
        split = image.split or "train"
        stem = without_suffix(names[image.name])
        boxes = ~instances.has_mask & ~instances.ignored & outlined
        remarks += [Remark(BOX_LEFT_OUT, image.name)] * int(boxes.sum())
        remarks += [Remark(IGNORED_LEFT_OUT, image.name)] * int(instances.ignored.sum())
        remarks += [Remark(NO_SPLIT, image.name)] * (image.split is None)
        empty = np.array([mask is not None and not mask.counts for mask in instances.masks], dtype=bool)
        kept = instances[~(boxes | instances.ignored | empty)]
        path = folder / "images" / split / names[image.name]
        if has_pixels(image) and has_high_bit_depth(image):
            # So that both models see the same pixels.
            write_image(path, load_pixels(image))
        elif has_pixels(image):
            copy_image(image, path)
        write_text(
            folder / "labels" / split / f"{stem}.txt", "".join(_row(kept, n) for n in range(len(kept)))
        )
        notes[stem] = {"name": image.name, **instances.size._asdict()} | origin_of(image)
        if kept.model_labelled.any():
            notes[stem]["model_labelled"] = np.flatnonzero(kept.model_labelled).tolist()
    head = {"version": FORMAT_VERSION, "augmented": labels.augmented, "info": written_info(labels)}
    write_json(folder / NOTES, head | {"images": notes})
    # With no `path`, Ultralytics looks beside this file, so the folder can be moved.
    classes = dict(enumerate(labels.classes or [DEFAULT_CLASS]))
    content = {split: f"images/{split}" for split in splits} | {"names": classes}
    write_text(folder / DATA_YAML, yaml.safe_dump(content, allow_unicode=True, sort_keys=False))
    return remarks


def _row(instances: Instances, row: int) -> str:
    mask = instances.masks[row]
    corners = instances.boxes[row].reshape(2, 2)
    if mask is None:
        points = np.array([corners.mean(axis=0), corners[1] - corners[0]])
    else:
        points = single_outline(mask, instances.size)
    shares = (points / instances.size[::-1]).ravel().tolist()
    return f"{instances.labels[row]} " + " ".join(f"{share:.8f}" for share in shares) + "\n"
