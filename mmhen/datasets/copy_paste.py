"""The birds that copy-paste draws from."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmhen.structures import Instances, LabelSet

EDGE_PX = 2


@dataclass(frozen=True, eq=False)
class CopyPastePool:
    """The outlined birds that no edge of their image cuts."""

    images: list[tuple[Path, Instances]]
    class_counts: np.ndarray
    probabilities: np.ndarray
    """How often to draw each image, so that the classes come up more evenly."""

    @classmethod
    def of(cls, labels: LabelSet) -> "CopyPastePool":
        # Where birds are always shown alone, their place in the picture is a clue that pasting would spoil.
        in_flocks = any(len(image.instances) > 1 for image in labels.images)
        images = [
            (image.path, birds)
            for image in labels.images
            if in_flocks and image.path and len(birds := _uncut_birds(image.instances))
        ]
        counts: np.ndarray = np.zeros(len(labels.classes))
        for _, birds in images:
            np.add.at(counts, birds.labels, 1)
        # A class of a few birds would otherwise be learnt by heart.
        counts = np.sqrt(counts)
        weights = np.array([(1 / counts[birds.labels]).sum() for _, birds in images])
        return cls(images, counts, weights / (weights.sum() or 1))


def _uncut_birds(birds: Instances) -> Instances:
    clearance = np.hstack([birds.boxes[:, :2], birds.size[::-1] - birds.boxes[:, 2:]])
    return birds[birds.has_mask & ~birds.ignored & (clearance > EDGE_PX).all(axis=1)]
