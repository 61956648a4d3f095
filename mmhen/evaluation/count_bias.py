"""Whether a model counts too few birds or too many. Misses and false alarms cancel in a count."""

import numpy as np

from mmhen.evaluation.intervals import Estimate, Samples
from mmhen.evaluation.matching import Matches
from mmhen.evaluation.precision import ratio
from mmhen.evaluation.preening import count_outcomes

COUNT_BIAS = "count_bias"


def resample_count_bias(
    boxes: Matches, threshold: float, label: int | None, units: np.ndarray, weights: np.ndarray
) -> Samples:
    """The birds counted for each labelled bird, minus 1. Detections of ignored birds are not counted."""
    counts = count_outcomes(boxes, threshold, None, label)
    bias = ratio(weights @ (counts.hits + counts.false_alarms), weights @ counts.birds) - 1
    return Samples(bias[None], np.bincount(units, counts.birds))


def describe_count_bias(bias: Estimate, labelled: int) -> str | None:
    """Describe the error of the count in words. Returns None if no bird is labelled.

    Example:
        >>> describe_count_bias(Estimate(-0.06, -0.1, -0.02), 100)
        'It counts 6% too few birds: 94 where 100 are labelled (95% interval: 10% too few to 2% too few).'
    """
    if bias.value is None:
        return None
    counted = round(labelled * (1 + bias.value))
    verdict = f"{_in_words(bias.value)} birds" if counted != labelled else "the right number of birds"
    sentence = f"It counts {verdict}: {counted} where {labelled} are labelled"
    if bias.low is None or bias.high is None:
        return f"{sentence}. To get a 95% interval, label more frames."
    return f"{sentence} (95% interval: {_in_words(bias.low)} to {_in_words(bias.high)})."


def _in_words(bias: float) -> str:
    size = f"{abs(bias):.0%}" if abs(bias) >= 0.0095 else f"{abs(bias):.1%}"
    return f"{size} too {'few' if bias < 0 else 'many'}"
