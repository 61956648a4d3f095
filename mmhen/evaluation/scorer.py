"""The one scorer, for our models and everyone else's."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from mmhen.errors import InputError
from mmhen.evaluation.coco import RECALL_LEVELS, SIZE_BIN_OF, coco_by_class, max_detections
from mmhen.evaluation.confusion import confusion_matrix
from mmhen.evaluation.count_bias import COUNT_BIAS, resample_count_bias
from mmhen.evaluation.intervals import Resampling, Samples
from mmhen.evaluation.matching import ANY_SIZE, Kind, Matches, match_images, measure_overlaps, scorable_kinds
from mmhen.evaluation.precision import nan_mean, ratio
from mmhen.evaluation.preening import (
    ELEVEN_LEVELS,
    PREENING_METRICS,
    count_outcomes,
    eleven_point_step,
    precision_curve,
)
from mmhen.evaluation.scores import DetectionCounts, MetricKey, Scores
from mmhen.evaluation.truth import TAUGHT
from mmhen.structures import Instances, LabelSet

__all__ = ["Scores", "check_flock_size", "resample_metrics", "score"]

_FOUND_OR_MISSED = {"bbox_AP50", "segm_AP50", COUNT_BIAS, *PREENING_METRICS} - {"MIoU"}
"""The metrics that ask only whether a bird was found, and not how closely it was outlined."""


def score(
    truth: LabelSet,
    predictions: Mapping[str, Instances],
    threshold: float,
    birds: int | None = None,
    ms_per_image: float | None = None,
) -> Scores:
    """Both papers' metrics with their intervals, for all classes and for each.

    `predictions` are keyed by the names of `truth`'s images and hold everything down to the score floor.
    `threshold` is for precision, recall and F1. `birds` is the flock size, for true negatives.
    """
    check_flock_size(truth, birds)
    if not 0 <= threshold <= 1:
        cause = "is not a score. Give a number from 0 to 1."
        raise InputError(cause, code="invalid_value", option="threshold", value=threshold)
    classes = truth.classes
    kinds = scorable_kinds(truth, predictions)
    matches = {kind: match_images(measure_overlaps(truth, predictions, kind), len(classes)) for kind in kinds}
    confident = {name: found.above(threshold) for name, found in predictions.items()}
    resampling = Resampling.of(truth.images)
    limit = max_detections(truth)
    weights = resampling.weights()
    main = matches[kinds[-1]]
    counts = count_outcomes(main, threshold, birds)
    samples = resample_metrics(matches, classes, resampling.units, weights, threshold, birds, limit)
    if _has_accepted_outlines(truth):
        samples = {key: one for key, one in samples.items() if key[0] in _FOUND_OR_MISSED}
    return Scores(
        classes=classes,
        images=len(truth.images),
        labelled=tuple(matches["bbox"].birds[ANY_SIZE].sum(axis=1).tolist()),
        flock=birds,
        max_detections=limit,
        matched_on=kinds[-1],
        resampling=resampling,
        thresholds=(threshold,),
        ms_per_image=ms_per_image,
        samples=samples,
        tally=DetectionCounts(
            int(counts.hits.sum()),
            int(counts.false_alarms.sum()),
            int((counts.birds - counts.hits).sum()),
            None if counts.true_negatives is None else int(counts.true_negatives.sum()),
        ),
        confusion=confusion_matrix(measure_overlaps(truth, confident, kinds[-1]), len(classes)),
        curves=np.vstack([precision_curve(main, k, weights[:1], RECALL_LEVELS) for k in range(len(classes))]),
        notes=tuple(_notes(truth, kinds)),
    )


def resample_metrics(
    matches: Mapping[Kind, Matches],
    classes: Sequence[str],
    units: np.ndarray,
    weights: np.ndarray,
    threshold: float,
    flock: int | None,
    limit: int,
) -> dict[MetricKey, Samples]:
    """Every metric under every row of `weights`. `units` says which images are drawn together."""
    samples: dict[MetricKey, Samples] = {}

    def add(key: MetricKey, values: np.ndarray, cases: np.ndarray, is_share: bool = False) -> None:
        samples[key] = Samples(values[None], np.bincount(units, cases), is_share)

    def add_averaged(metric: str, by_class: np.ndarray, birds: np.ndarray) -> None:
        add((metric, None), nan_mean(by_class), birds.sum(axis=0))
        for name, values, cases in zip(classes, by_class, birds, strict=True):
            add((metric, name), values, cases)

    for kind, of_kind in matches.items():
        for metric, by_class in coco_by_class(of_kind, weights, limit).items():
            add_averaged(f"{kind}_{metric}", by_class, of_kind.birds[SIZE_BIN_OF[metric]])
    main = matches.get("segm") or matches["bbox"]
    curves = [precision_curve(main, label, weights, ELEVEN_LEVELS) for label in range(len(classes))]
    add_averaged("AP11", np.mean(curves, axis=2), main.birds[ANY_SIZE])
    steps = [eleven_point_step(main, label, units, weights) for label in range(len(classes))]
    overall = max(steps) / max(np.count_nonzero(main.birds[ANY_SIZE].any(axis=1)), 1)
    for name, step in [(None, overall), *zip(classes, steps, strict=True)]:
        samples["AP11", name] = replace(samples["AP11", name], step=float(step))
    counted = matches.get("bbox") or main
    for label, name in [(None, None), *enumerate(classes)]:
        samples[COUNT_BIAS, name] = resample_count_bias(counted, threshold, label, units, weights)
        for metric, (part, whole) in count_outcomes(main, threshold, flock, label).ratios().items():
            if metric != "MIoU" or "segm" in matches:
                is_share = metric not in ("MIoU", "F1")
                add((metric, name), ratio(weights @ part, weights @ whole), whole, is_share)
    return samples


def check_flock_size(truth: LabelSet, flock: int | None) -> None:
    """Refuse an empty split, and a flock that is smaller than the number of labels in one image."""
    if not truth.images or not truth.classes:
        cause = "The split to score has no labelled images. Choose another split, or add images to this one."
        raise InputError(cause, code="empty")
    counts = {image.name: np.count_nonzero(~image.instances.ignored) for image in truth.images}
    fullest = max(counts, key=counts.__getitem__)
    if flock is not None and flock < max(counts[fullest], 1):
        raise InputError(
            f"is too small, because {fullest} has {counts[fullest]} labelled birds. Give the number of "
            "birds in the pen.",
            code="invalid_value",
            option="birds",
            value=flock,
        )


def _has_accepted_outlines(truth: LabelSet) -> bool:
    """In a teaching, a person accepts the model's own outlines, which that model then matches exactly."""
    labels = (image.instances for image in truth.images)
    return bool(truth.info.get(TAUGHT)) and any((one.model_labelled & ~one.ignored).any() for one in labels)


def _notes(truth: LabelSet, kinds: tuple[Kind, ...]) -> Iterator[str]:
    labels = [image.instances for image in truth.images]
    ignored = sum(birds.ignored.sum() for birds in labels)
    counted = sum(map(len, labels)) - ignored
    by_model = sum((birds.model_labelled & ~birds.ignored).sum() for birds in labels)
    boxes = sum((~birds.has_mask & ~birds.ignored).sum() for birds in labels)
    if _has_accepted_outlines(truth):
        yield (
            f"A person checked every bird, but a model drew {by_model} of the {counted} outlines. So the "
            "scores that measure how closely the outlines fit are not reported."
        )
    elif by_model:
        yield (
            f"{by_model} of the {counted} labelled birds are model-labelled, "
            "so their scores measure agreement with the model that drew them."
        )
    if ignored:
        yield f"Labels that are marked as unsure or as a crowd are ignored in the scores: {ignored}."
    if "segm" not in kinds:
        side = "labels" if boxes and boxes == counted else "results"
        yield (
            f"The {side} have no masks, so precision, recall and the related scores are calculated from "
            "boxes."
        )
    elif boxes:
        yield f"Labelled birds that have only a box count only in the box metrics: {boxes}."
