"""What each split of a data set holds."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mmhen.io.names import natural_order
from mmhen.structures import SPLITS, LabelSet


@dataclass(frozen=True)
class SplitCounts:
    groups: list[str]
    images: int
    without_birds: int
    birds: dict[str, int]
    """By class. Ignored birds are not among them."""
    box_only: int
    model_labelled: int
    ignored: int


def count_splits(labels: LabelSet) -> dict[str, SplitCounts]:
    return {split: _count(labels.of_split(split)) for split in SPLITS}


def _count(labels: LabelSet) -> SplitCounts:
    counted = [image.instances[~image.instances.ignored] for image in labels.images]
    classes = np.concatenate([np.zeros(0, int), *(birds.labels for birds in counted)])
    return SplitCounts(
        groups=sorted({image.group for image in labels.images if image.group}, key=natural_order),
        images=len(labels.images),
        without_birds=sum(not len(birds) for birds in counted),
        birds=dict(
            zip(labels.classes, np.bincount(classes, minlength=len(labels.classes)).tolist(), strict=True)
        ),
        box_only=sum(int((~birds.has_mask).sum()) for birds in counted),
        model_labelled=sum(int(birds.model_labelled.sum()) for birds in counted),
        ignored=sum(int(image.instances.ignored.sum()) for image in labels.images),
    )


def describe_missing_classes(counts: Mapping[str, SplitCounts]) -> list[str]:
    """A sentence for each class that some split lacks."""
    notes = []
    for name in counts["train"].birds:
        if lacking := [split for split, held in counts.items() if not held.birds[name]]:
            notes.append(f'There is no "{name}" in {" or ".join(lacking)}. Label it in more groups.')
    return notes
