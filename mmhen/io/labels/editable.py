"""Birds as the shapes that Labelme and VIA show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mmhen.imaging.outline import EDITABLE, FAITHFUL, outlines
from mmhen.io.labels.reading import FLAGS
from mmhen.io.labels.shapes import DECIMALS, is_rectangle
from mmhen.structures import UNSURE, Instances
from mmhen.structures.classes import UNSURE_LABEL


@dataclass(frozen=True)
class Shape:
    label: str
    points: list[list[float]]
    """A polygon's vertices, or two corners of a rectangle."""
    group_id: int | None
    """Shared by the parts of one bird."""
    flags: list[str]


def shapes_of(instances: Instances, classes: Sequence[str]) -> Iterator[Shape]:
    for row, (mask, label) in enumerate(zip(instances.masks, instances.labels.tolist(), strict=True)):
        if mask is None:
            parts = [instances.boxes[row].reshape(2, 2)]
        elif not mask.counts:
            continue
        elif is_rectangle(mask):
            parts = [np.array([mask.polygons[0].min(axis=0), mask.polygons[0].max(axis=0)])]
        else:
            parts = outlines(mask, instances.size, EDITABLE if instances.model_labelled[row] else FAITHFUL)
        marks = (instances.ignored[row] and label != UNSURE, instances.model_labelled[row], mask is None)
        flags = [flag for flag, marked in zip(FLAGS, marks, strict=True) if marked]
        name = UNSURE_LABEL if label == UNSURE else classes[label]
        for part in parts:
            yield Shape(name, part.round(DECIMALS).tolist(), row + 1 if len(parts) > 1 else None, flags)
