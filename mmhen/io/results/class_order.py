"""Notices results whose class numbers follow another order than the data set's."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from mmhen.errors import InputError, option_name
from mmhen.imaging.overlap import box_iou, match
from mmhen.structures import Instances, LabelSet

MIN_GAIN = 0.4
"""How much more of each class, on average, must be right in the other order."""
CHANCE = 0.001
"""The most that a sign test may leave to chance. It is low because the best of all orders is tested."""
_DETECTIONS_PER_BIRD = 3
"""Only the best are matched, since results at a low threshold hold hundreds for each image."""


def check_class_order(truth: LabelSet, found: Mapping[str, Instances], path: Path) -> None:
    """Raises InputError if the birds that were found have the right classes only in another order."""
    if len(truth.classes) < 2:
        return
    confusion = _confusion(truth, found)
    if (confusion.diagonal() == confusion.max(axis=1)).all():
        return
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    # The half keeps a class where it is, if moving it gains nothing.
    _, numbers = linear_sum_assignment(confusion + np.eye(len(confusion)) / 2, maximize=True)
    if _is_other_order(confusion, numbers):
        order = ", ".join(truth.classes[label] for label in np.argsort(numbers))
        raise InputError(
            "its class numbers seem to follow another order than the data set's: the birds that it calls "
            f"{', '.join(truth.classes)} are labelled {order}. "
            f"Pass {option_name('names')} with the data.yaml that the model was trained on, "
            "or with a text file of its class names in order, one on each line.",
            code="mismatch",
            path=path,
            option="names",
        )


def _confusion(truth: LabelSet, found: Mapping[str, Instances]) -> np.ndarray:
    """A row for each labelled class, and a column for the class of the best detection on that bird."""
    confusion = np.zeros((len(truth.classes),) * 2, dtype=np.int64)
    for image in truth.images:
        birds = image.instances[~image.instances.ignored]
        detections = found[image.name]
        best = np.argsort(-detections.scores, kind="stable")[: _DETECTIONS_PER_BIRD * len(birds) + 20]
        if len(birds) and len(best):
            taken = match(box_iou(detections.boxes[best], birds.boxes))
            hit = taken >= 0
            np.add.at(confusion, (birds.labels[taken[hit]], detections.labels[best[hit]]), 1)
    return confusion


def _is_other_order(confusion: np.ndarray, numbers: np.ndarray) -> bool:
    from scipy.special import bdtr

    labels = np.arange(len(confusion))
    birds = confusion.sum(axis=1)
    moved = (numbers != labels) & (birds > 0)
    if not moved.any():
        return False
    right_now = confusion.diagonal()[moved]
    right_then = confusion[labels, numbers][moved]
    significant = bdtr(right_now.sum(), right_now.sum() + right_then.sum(), 0.5) < CHANCE
    if confusion[labels, numbers].sum() == birds.sum():
        return bool(moved.sum() > 1 or significant or right_then.sum() == birds.sum() > 1)
    # Each class counts alike, so a model that calls every bird by one class gains nothing. With a single
    # class among the birds, that cannot be told from another order.
    gain = np.mean((right_then - right_now) / birds[moved])
    return bool(significant and gain >= MIN_GAIN and (moved.sum() > 1 or np.count_nonzero(birds) == 1))
