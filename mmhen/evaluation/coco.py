"""The caged-chicken paper's eight COCO metrics. The tests compare them with pycocotools."""

from collections.abc import Mapping

import numpy as np

from mmhen.evaluation.matching import (
    ANY_SIZE,
    AT_50,
    AT_75,
    COCO_THRESHOLDS,
    HIT,
    KINDS,
    LARGE,
    MEDIUM,
    SCORE_FLOOR,
    Matches,
    match_images,
    measure_overlaps,
    scorable_kinds,
)
from mmhen.evaluation.precision import interpolated_precision, nan_mean, ratio
from mmhen.structures import Instances, LabelSet

__all__ = ["COCO_METRICS", "SCORE_FLOOR", "coco_by_class", "coco_metrics", "max_detections"]

SIZE_BIN_OF = {
    "AP": ANY_SIZE,
    "AP50": ANY_SIZE,
    "AP75": ANY_SIZE,
    "APM": MEDIUM,
    "APL": LARGE,
    "AR10": ANY_SIZE,
    "ARM": MEDIUM,
    "ARL": LARGE,
}
COCO_METRICS = tuple(SIZE_BIN_OF)
RECALL_LEVELS = np.linspace(0, 1, 101)


def max_detections(truth: LabelSet) -> int:
    """How many detections of a class count in an image: COCO's 100, or twice the fullest image's birds."""
    return max([100, *(2 * len(image.instances) for image in truth.images)])


def coco_metrics(truth: LabelSet, predictions: Mapping[str, Instances]) -> dict[str, dict[str, float | None]]:
    """`{"bbox": {"AP": ...}, "segm": {...}}` as fractions, with None for what cannot be computed."""
    metrics: dict[str, dict[str, float | None]] = {kind: dict.fromkeys(COCO_METRICS) for kind in KINDS}
    for kind in scorable_kinds(truth, predictions):
        matches = match_images(measure_overlaps(truth, predictions, kind), len(truth.classes))
        by_class = coco_by_class(matches, np.ones((1, len(truth.images))), max_detections(truth))
        for name, values in by_class.items():
            mean = float(nan_mean(values)[0])
            metrics[kind][name] = None if np.isnan(mean) else mean
    return metrics


def coco_by_class(matches: Matches, weights: np.ndarray, limit: int) -> dict[str, np.ndarray]:
    """Each metric as a (classes, resamples) array, NaN where a class has no bird of that size."""
    classes = matches.birds.shape[1]
    metrics = {name: np.full((classes, len(weights)), np.nan) for name in COCO_METRICS}
    for label in range(classes):
        for size, suffix in ((ANY_SIZE, ""), (MEDIUM, "M"), (LARGE, "L")):
            birds = matches.birds[size, label]
            if not birds.any():
                continue
            kept = (matches.labels == label) & (matches.ranks < limit)
            outcomes = matches.outcomes[size][COCO_THRESHOLDS][:, kept]
            images = matches.images[kept]
            ap = [
                interpolated_precision(row, images, birds, weights, RECALL_LEVELS).mean(axis=1)
                for row in outcomes
            ]
            metrics[f"AP{suffix}"][label] = np.mean(ap, axis=0)
            hit_share = (outcomes == HIT).mean(axis=0)
            if size == ANY_SIZE:
                metrics["AP50"][label] = ap[AT_50]
                metrics["AP75"][label] = ap[AT_75]
                hit_share *= matches.ranks[kept] < 10
            hits = np.bincount(images, hit_share, minlength=len(birds))
            metrics[f"AR{suffix or 10}"][label] = ratio(weights @ hits, weights @ birds)
    return metrics
