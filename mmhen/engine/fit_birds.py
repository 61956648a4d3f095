"""The settings that follow the size, shape and number of a data set's birds."""

import math
from typing import Any

import numpy as np

from mmhen.inference.model import PROPOSALS_PER_BIRD
from mmhen.structures import LabelSet

TRAINING_PROPOSALS_PER_BIRD = 8
"""More than in use, since the poorer ones are the box head's negatives."""


def box_sides(labels: LabelSet, image_size: tuple[int, int]) -> np.ndarray:
    """The width and height of each training bird, with each image at the typical size."""
    return np.concatenate(
        [
            (birds.boxes[:, 2:] - birds.boxes[:, :2]) * max(image_size) / max(birds.size)
            for birds in (image.instances for image in labels.of_split("train").images)
        ]
    )


def bird_sizes(sides: np.ndarray) -> tuple[float, float]:
    """The median and the 98th percentile of the longer sides."""
    median, large = np.percentile(sides.max(axis=1).tolist() or [0], [50, 98]).round(1).tolist()
    return median, large


def fit_anchors(generator: Any, sides: np.ndarray) -> None:
    """The finest anchors suit the smallest birds, and the longest most of the thin ones."""
    if not len(sides):
        return
    sides = sides.clip(min=1)
    smallest = np.percentile(np.sqrt(sides.prod(axis=1)), 5) / generator.strides[0]
    scale = float(np.clip(smallest, 2, 6))
    ratio = float(np.percentile(sides.max(axis=1) / sides.min(axis=1), 85).clip(1.3, 3))
    generator.scales = [round(scale, 1), round(scale * math.sqrt(2), 1)]
    generator.ratios = [round(1 / ratio, 2), 1.0, round(ratio, 2)]


def fit_limits(model: Any, labels: LabelSet, birds_per_label: int = 1) -> None:
    """Room for the largest flock in a training or validation image."""
    seen = [image for image in labels.images if image.split != "test"]
    flock = birds_per_label * max((len(image.instances) for image in seen), default=0)
    for stage, per_bird in (
        ((model.get("train_cfg") or {}).get("rpn_proposal"), TRAINING_PROPOSALS_PER_BIRD),
        (model.test_cfg.get("rpn"), PROPOSALS_PER_BIRD),
    ):
        if stage:
            stage["max_per_img"] = max(stage["max_per_img"], per_bird * flock)
            stage["nms_pre"] = max(stage["nms_pre"], 2 * per_bird * flock)
    final = model.test_cfg.get("rcnn", model.test_cfg)
    for limit in {"max_per_img", "top_k"} & set(final):
        final[limit] = max(final[limit], 3 * flock)
