"""The score from which a detection counts as a bird."""

from collections.abc import Mapping

import numpy as np

from mmhen.evaluation.matching import (
    ABOVE_HALF,
    ANY_SIZE,
    HIT,
    IGNORED,
    match_images,
    measure_overlaps,
    scorable_kinds,
)
from mmhen.structures import Instances, LabelSet

DEFAULT_THRESHOLD = 0.5
F1_TOLERANCE = 0.015


def choose_threshold(
    truth: LabelSet, predictions: Mapping[str, Instances], for_counting: bool = False
) -> float:
    """The threshold of best F1. Give it validation data, never test data.

    F1 is nearly flat around its peak, where the count still changes by several per cent. With `for_counting`,
    it is the threshold near that peak at which the count is closest to the truth.

    It lies midway between the last score kept and the first one dropped, so that it suits new images too.
    If no bird was found, it is `DEFAULT_THRESHOLD`.
    """
    overlaps = measure_overlaps(truth, predictions, scorable_kinds(truth, predictions)[-1])
    matches = match_images(overlaps, len(truth.classes))
    outcomes = matches.outcomes[ANY_SIZE, ABOVE_HALF]
    hit = outcomes[outcomes != IGNORED] == HIT
    scores = matches.scores[outcomes != IGNORED]
    if not hit.any():
        return DEFAULT_THRESHOLD
    counts = np.arange(1, len(hit) + 1)
    labelled = matches.birds[ANY_SIZE].sum()
    f1 = 2 * np.cumsum(hit) / (counts + labelled)
    next_scores = np.append(scores[1:], 0)
    # No threshold separates detections of equal score.
    f1 = np.where(scores > next_scores, f1, -1)
    best = f1.argmax()
    if for_counting:
        best = np.where(f1 >= f1.max() - F1_TOLERANCE, np.abs(counts - labelled), np.inf).argmin()
    return float(scores[best] + next_scores[best]) / 2
