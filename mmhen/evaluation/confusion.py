"""Which classes a model mixes up."""

from collections.abc import Iterable

import numpy as np

from mmhen.evaluation.matching import ABOVE_HALF, IOU_THRESHOLDS, Overlaps
from mmhen.imaging.overlap import match


def confusion_matrix(images: Iterable[Overlaps], classes: int) -> np.ndarray:
    """Rows are labelled classes, then "no bird"; columns are detected classes, then "missed".

    Birds are first matched within their class, so the diagonal holds the hits that recall counts.
    """
    matrix = np.zeros((classes + 1, classes + 1), dtype=np.int64)
    for image in images:
        found = image.found.labels
        truth = image.truth.labels
        columns = match(image.iou_within_class, IOU_THRESHOLDS[ABOVE_HALF], image.ignored, image.ignored)
        unmatched = ~image.ignored & ~np.isin(np.arange(len(truth)), columns)
        columns[columns < 0] = match(image.iou[columns < 0] * unmatched, IOU_THRESHOLDS[ABOVE_HALF])
        # Column -1, for no match, reads what is appended.
        counted = ~np.append(image.ignored, False)[columns]
        np.add.at(matrix, (np.append(truth, classes)[columns][counted], found[counted]), 1)
        missed = ~image.ignored & ~np.isin(np.arange(len(truth)), columns)
        np.add.at(matrix, (truth[missed], classes), 1)
    return matrix
