"""The labels of one teaching, and how they compare with the person's marks."""

from dataclasses import dataclass

import numpy as np

from mmhen.imaging.overlap import box_iou, mask_iou
from mmhen.structures import Instances
from mmhen.teach.birds.lesson import FEWEST_EXAMPLES, Example

_BOX_SCALES = (0.85, 1.3)
_USUAL_LOOSENESS = 0.1
"""How far people's boxes usually are from the outline's, as a logarithm."""


@dataclass(frozen=True)
class Labelled:
    birds: dict[str, Instances]
    """By frame: the teacher's birds, and the person's in their place."""
    found: dict[str, Instances]
    """The teacher's own."""
    examples: list[Example]
    """The person's birds that it learnt from."""
    warnings: list[str]

    @property
    def refound(self) -> float:
        """The share of the examples that the teacher outlines by itself."""
        overlaps = [
            mask_iou([mask], list(filter(None, self.found[name].masks))).max(initial=0)
            for name, mark, mask in self.examples
            if mask and not mark.is_correction
        ]
        return float(np.mean(np.array(overlaps) >= 0.5)) if overlaps else 1

    @property
    def box_scale(self) -> float:
        """How much larger than a bird's outline the person draws her box. Some leave out legs and tail."""
        logs = []
        for name, mark, _ in self.examples:
            if len(mark.points) == 2 and len(boxes := self.found[name].boxes):
                drawn = np.sort(mark.points, axis=0).reshape(1, 4)
                if (iou := box_iou(drawn, boxes)[0]).max() > 0.3:
                    sides = np.diff(np.stack([drawn[0], boxes[iou.argmax()]]).reshape(2, 2, 2), axis=1)
                    logs.append(np.log(sides[0] / sides[1]).mean())
        if len(logs) < FEWEST_EXAMPLES:
            return 1
        # A few boxes that differ among themselves say little.
        centre = np.median(logs)
        weight = _USUAL_LOOSENESS**2 / (_USUAL_LOOSENESS**2 + np.var(logs) / len(logs))
        return round(float(np.exp(centre * weight).clip(*_BOX_SCALES)), 2)
