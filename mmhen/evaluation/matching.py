"""Matches each detection with the labels, once. All metrics and intervals are counted from the matches."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Literal

import numpy as np

from mmhen.imaging.overlap import box_areas, box_iou, mask_areas, mask_iou, match
from mmhen.structures import UNSURE, Instances, LabelSet, Mask

Kind = Literal["bbox", "segm"]
KINDS: tuple[Kind, ...] = ("bbox", "segm")

SCORE_FLOOR = 0.001
"""Every model's AP is computed from its detections of this score or more."""

IOU_THRESHOLDS = np.append(np.linspace(0.5, 0.95, 10), np.nextafter(0.5, 1))
"""COCO's ten thresholds, which an IoU must reach, then the preening paper's 0.5, which it must exceed."""
# Indices into IOU_THRESHOLDS.
COCO_THRESHOLDS = range(10)
AT_50 = 0
AT_75 = 5
ABOVE_HALF = 10

SIZE_BINS = np.array([[0, 1e10], [32**2, 96**2], [96**2, 1e10]])
ANY_SIZE, MEDIUM, LARGE = range(3)

HIT = 1
FALSE_ALARM = 0
IGNORED = -1


@dataclass(frozen=True, eq=False)
class Matches:
    """The detections of a whole test set, best score first, and the counts of its labelled birds."""

    images: np.ndarray
    labels: np.ndarray
    scores: np.ndarray
    ranks: np.ndarray
    """A detection's place among those of its image and class, from 0."""
    outcomes: np.ndarray
    """(size bins, IoU thresholds, detections): `HIT`, `FALSE_ALARM` or `IGNORED`."""
    ious: np.ndarray
    """With the bird that a detection hit at `ABOVE_HALF`; 0 for the others."""
    birds: np.ndarray
    """(size bins, classes, images): labelled birds that count."""
    ignored_birds: np.ndarray
    """(images,): labelled birds that do not."""


@dataclass(frozen=True, eq=False)
class Overlaps:
    """One image's detections, best first, against its labelled birds, whatever their classes."""

    truth: Instances
    found: Instances
    iou: np.ndarray
    ignored: np.ndarray
    """Of the labelled birds. For masks, also those that have only a box."""
    truth_areas: np.ndarray
    found_areas: np.ndarray

    @property
    def iou_within_class(self) -> np.ndarray:
        """0 between different classes. An unsure bird may be of any."""
        labels = self.truth.labels
        return self.iou * ((self.found.labels[:, None] == labels) | (labels == UNSURE))


def scorable_kinds(truth: LabelSet, predictions: Mapping[str, Instances]) -> tuple[Kind, ...]:
    """Boxes, and masks unless the labels or the detections have none. Finding nothing scores 0 on both."""
    sides = (
        [image.instances for image in truth.images],
        [predictions[image.name] for image in truth.images if image.name in predictions],
    )
    boxes_alone = [any(map(len, side)) and not any(part.has_mask.any() for part in side) for side in sides]
    return ("bbox",) if any(boxes_alone) else KINDS


def measure_overlaps(truth: LabelSet, predictions: Mapping[str, Instances], kind: Kind) -> Iterator[Overlaps]:
    """One image at a time, to save memory. An image that is not in `predictions` has no detections."""
    for image in truth.images:
        yield _overlaps(
            image.instances, predictions.get(image.name, Instances.of(image.instances.size)), kind
        )


def _overlaps(truth: Instances, found: Instances, kind: Kind) -> Overlaps:
    usable = (found.scores >= SCORE_FLOOR) & ~found.ignored & (found.has_mask | (kind == "bbox"))
    found = found[usable]
    found = found[np.argsort(-found.scores, kind="stable")]
    # As in COCO, a labelled bird's size is its mask's, for boxes too.
    truth_areas = box_areas(truth.boxes)
    truth_areas[truth.has_mask] = mask_areas([mask for mask in truth.masks if mask is not None])
    if kind == "bbox":
        iou = box_iou(found.boxes, truth.boxes, truth.ignored)
        return Overlaps(truth, found, iou, truth.ignored, truth_areas, box_areas(found.boxes))
    ignored = truth.ignored | ~truth.has_mask
    masks = [mask for mask in found.masks if mask is not None]
    regions = [
        mask or Mask.from_polygons([box[[0, 1, 2, 1, 2, 3, 0, 3]]], truth.size)
        for mask, box in zip(truth.masks, truth.boxes, strict=True)
    ]
    return Overlaps(truth, found, mask_iou(masks, regions, ignored), ignored, truth_areas, mask_areas(masks))


def match_images(images: Iterable[Overlaps], classes: int) -> Matches:
    none = Instances.of((0, 0))
    # One more, empty, image gives every array its shape when there are no others.
    matched = [
        (image.found.labels, image.found.scores, image.ignored.sum(), *_match_image(image, classes))
        for image in chain(images, [_overlaps(none, none, "bbox")])
    ]
    labels, scores, ignored, outcomes, ious, birds = zip(*matched, strict=True)
    order = np.argsort(-np.concatenate(scores), kind="stable")
    return Matches(
        np.repeat(np.arange(len(matched)), list(map(len, labels)))[order],
        np.concatenate(labels)[order],
        np.concatenate(scores)[order],
        np.concatenate(list(map(_ranks, labels)))[order],
        np.concatenate(outcomes, axis=2)[:, :, order],
        np.concatenate(ious)[order],
        np.stack(birds, axis=2)[:, :, :-1],
        np.array(ignored[:-1], dtype=np.int64),
    )


def _match_image(image: Overlaps, classes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    labels = image.truth.labels
    iou = image.iou_within_class
    uncounted = image.ignored | _outside_bins(image.truth_areas)
    columns = match(iou, IOU_THRESHOLDS, uncounted[:, None], image.ignored)
    # Column -1, for no match, reads the padding.
    on_uncounted = np.take_along_axis(np.pad(uncounted, ((0, 0), (0, 1)))[:, None], columns, axis=2)
    ignored = np.where(columns >= 0, on_uncounted, _outside_bins(image.found_areas)[:, None])
    outcomes = np.where(ignored, IGNORED, np.where(columns >= 0, HIT, FALSE_ALARM)).astype(np.int8)
    hits = np.flatnonzero(outcomes[ANY_SIZE, ABOVE_HALF] == HIT)
    ious = np.zeros(len(iou))
    ious[hits] = iou[hits, columns[ANY_SIZE, ABOVE_HALF, hits]]
    birds = np.array([np.bincount(labels[~row], minlength=classes) for row in uncounted])
    return outcomes, ious, birds


def _outside_bins(areas: np.ndarray) -> np.ndarray:
    return (areas < SIZE_BINS[:, :1]) | (areas > SIZE_BINS[:, 1:])


def _ranks(labels: np.ndarray) -> np.ndarray:
    ranks = np.zeros(len(labels), dtype=np.int64)
    for label in np.unique(labels):
        ranks[labels == label] = np.arange(np.count_nonzero(labels == label))
    return ranks
