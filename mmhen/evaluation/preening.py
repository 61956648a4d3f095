"""The preening paper's metrics. A hit is a detection of a bird's own class with an IoU above 0.5."""

from dataclasses import dataclass

import numpy as np

from mmhen.evaluation.intervals import Samples, estimate
from mmhen.evaluation.matching import ABOVE_HALF, ANY_SIZE, FALSE_ALARM, HIT, Matches
from mmhen.evaluation.precision import interpolated_precision, ratio

PREENING_METRICS = ("MIoU", "precision", "recall", "specificity", "accuracy", "F1", "AP11")
ELEVEN_LEVELS = np.arange(11) / 10


@dataclass(frozen=True, eq=False)
class ImageCounts:
    """Arrays with one entry for each image."""

    hits: np.ndarray
    false_alarms: np.ndarray
    birds: np.ndarray
    summed_iou: np.ndarray
    true_negatives: np.ndarray | None

    def ratios(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Each metric that can be computed, as the part and the whole that each image adds."""
        ratios = {
            "MIoU": (self.summed_iou, self.hits),
            "precision": (self.hits, self.hits + self.false_alarms),
            "recall": (self.hits, self.birds),
            "F1": (self.hits, (self.hits + self.false_alarms + self.birds) / 2),
        }
        if (negatives := self.true_negatives) is not None:
            ratios["specificity"] = (negatives, negatives + self.false_alarms)
            ratios["accuracy"] = (self.hits + negatives, self.birds + self.false_alarms + negatives)
        return ratios


def count_outcomes(
    matches: Matches, threshold: float, flock: int | None, label: int | None = None
) -> ImageCounts:
    """One class's counts, or those of all classes together.

    True negatives are the other birds minus the false alarms. The other birds are the rest of the `flock`
    or, without a flock size, those labelled as another class.
    """
    by_class = matches.birds[ANY_SIZE]
    classes, images = by_class.shape
    kept = matches.scores >= threshold
    if label is not None:
        kept &= matches.labels == label
    outcomes = matches.outcomes[ANY_SIZE, ABOVE_HALF, kept]
    image_indices = matches.images[kept]
    false_alarms = np.bincount(image_indices[outcomes == FALSE_ALARM], minlength=images)
    birds = by_class.sum(axis=0) if label is None else by_class[label]
    all_birds = None
    if flock is not None:
        all_birds = flock - matches.ignored_birds
    elif label is not None and classes > 1:
        all_birds = by_class.sum(axis=0)
    return ImageCounts(
        np.bincount(image_indices[outcomes == HIT], minlength=images),
        false_alarms,
        birds,
        np.bincount(image_indices, matches.ious[kept], minlength=images),
        None if all_birds is None else (all_birds - birds - false_alarms).clip(0),
    )


def precision_curve(matches: Matches, label: int, weights: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """(resamples, levels), from all detections whatever the threshold."""
    kept = matches.labels == label
    outcomes = matches.outcomes[ANY_SIZE, ABOVE_HALF, kept]
    birds = matches.birds[ANY_SIZE, label]
    return interpolated_precision(outcomes, matches.images[kept], birds, weights, levels)


def eleven_point_step(matches: Matches, label: int, units: np.ndarray, weights: np.ndarray) -> float:
    """What 11-point AP gains or loses at once if the highest recall passes a level; 0 if none is in reach."""
    counts = count_outcomes(matches, 0, None, label)
    recall = ratio(weights @ counts.hits, weights @ counts.birds)
    highest, low, high, _ = estimate(Samples(recall[None], np.bincount(units, counts.birds), is_share=True))
    if not highest or low is None or not ((low < ELEVEN_LEVELS) & (high >= ELEVEN_LEVELS)).any():
        return 0
    return float(precision_curve(matches, label, weights[:1], np.array([highest]))[0, 0]) / 11
