"""The birds of one image, labelled or predicted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from mmhen.structures.mask import Mask, Size

UNSURE = -1
"""The label of a bird whose class nobody could tell. It is ignored for every class."""


@dataclass(frozen=True, eq=False, slots=True)
class Instances:
    """Parallel arrays with a row a bird. Make one with `Instances.of`."""

    size: Size
    boxes: np.ndarray
    """(n, 4) left, top, right, bottom, in pixels."""
    labels: np.ndarray
    """Indexes into the class names, or `UNSURE`."""
    masks: tuple[Mask | None, ...]
    """None where only a box was drawn."""
    scores: np.ndarray
    """A model's confidence; 1 for labels."""
    ignored: np.ndarray
    """Counts neither for nor against a model: a COCO crowd, or an unsure bird."""
    model_labelled: np.ndarray
    """A label that a model drew."""

    @classmethod
    def of(
        cls,
        size: tuple[int, int],
        labels: ArrayLike = (),
        masks: Sequence[Mask | None] | None = None,
        boxes: ArrayLike | None = None,
        scores: ArrayLike = 1.0,
        ignored: ArrayLike = False,
        model_labelled: ArrayLike = False,
    ) -> "Instances":
        """Boxes default to the masks' own. A single score or flag stands for every bird."""
        labels = np.asarray(labels, dtype=np.int64)
        count = len(labels)
        masks = (None,) * count if masks is None else tuple(masks)
        if boxes is None:
            boxes = [mask.box for mask in masks if mask is not None]
        boxes = np.asarray(boxes, dtype=np.float64).reshape(-1, 4)
        if not len(masks) == len(boxes) == count:
            raise ValueError(f"{count} labels, {len(masks)} masks and {len(boxes)} boxes")
        return cls(
            Size(int(size[0]), int(size[1])),
            boxes,
            labels,
            masks,
            np.full(count, scores, dtype=np.float64),
            np.full(count, ignored, dtype=bool) | (labels == UNSURE),
            np.full(count, model_labelled, dtype=bool),
        )

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, keep: np.ndarray | Sequence[int] | slice) -> "Instances":
        rows = np.arange(len(self))[keep]
        return Instances(
            self.size,
            self.boxes[rows],
            self.labels[rows],
            tuple(self.masks[row] for row in rows),
            self.scores[rows],
            self.ignored[rows],
            self.model_labelled[rows],
        )

    @property
    def has_mask(self) -> np.ndarray:
        return np.array([mask is not None for mask in self.masks], dtype=bool)

    def above(self, threshold: float) -> "Instances":
        return self[self.scores >= threshold]

    def renumbered(self, old: Sequence[str], new: Sequence[str]) -> "Instances":
        """Labels that index `new` where they indexed `old`."""
        labels = [UNSURE if label == UNSURE else new.index(old[label]) for label in self.labels]
        return replace(self, labels=np.array(labels, dtype=np.int64))
