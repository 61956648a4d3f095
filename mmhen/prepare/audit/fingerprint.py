"""The features by which near-duplicates are found. They take about 20 kB for an image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import msgspec
import numpy as np

from mmhen.errors import InputError
from mmhen.imaging.signature import make_signature
from mmhen.io.digest import file_digest
from mmhen.io.labels.unreadable import drop_unreadable, iterate_images
from mmhen.prepare.saved_work import SavedSteps, decode_error, encode_error
from mmhen.structures import Instances, LabelledImage, LabelSet

SIDE = 128
"""Every image is squashed to this square, so a resized copy looks like its original."""
BORDER_BLUR = 3
"""How far a border reaches into the smoothed thumbnail."""

_MAX_BIRDS = 8
_MAX_BLOBS = 10
_NEIGHBOURS = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
_PATCH_SIDE = 16
_FREQUENCIES = 6
_COSINES = np.cos(
    np.pi * np.outer(np.arange(_FREQUENCIES), np.arange(_PATCH_SIDE) + 0.5) / _PATCH_SIDE
).astype(np.float32)
_DOWN, _ACROSS = (axis.ravel()[1:] for axis in np.indices((_FREQUENCIES, _FREQUENCIES)))

FLIPS = np.array([(False, False), (True, False), (False, True), (True, True)])
"""Left to right, top to bottom."""
FLIP_SIGNS = ((-1.0) ** (FLIPS @ [_ACROSS, _DOWN])).astype(np.float32)
"""What each of `FLIPS` does to a pattern: it only turns the signs of the odd frequencies."""


@dataclass(frozen=True, eq=False, slots=True)
class Fingerprint:
    """Positions are in the thumbnail's pixels."""

    thumbnail: np.ndarray
    birds: np.ndarray
    """(n, 4) the labelled boxes."""
    content_box: np.ndarray
    """The box inside any flat border, such as the one that a shift leaves."""
    anchors: np.ndarray
    """(m, 2) the centres of the whole image, some birds, a small flock and some blobs, in that order."""
    patterns: np.ndarray
    """(m, 35) low-frequency DCT coefficients around each anchor, scaled so that brightness drops out."""
    weights: np.ndarray
    """(m,) a blob may be background, so it counts for less than a bird."""


class _Outcome(msgspec.Struct):
    """An image's fingerprint, or why it cannot be read."""

    fingerprint: Fingerprint | None
    error: str = ""
    signature: str | None = None


def fingerprint(pixels: np.ndarray, instances: Instances) -> Fingerprint:
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    # A lone black or white dot takes a neighbour's level. Thin bars stay.
    grey = cv2.min(cv2.max(grey, cv2.erode(grey, _NEIGHBOURS)), cv2.dilate(grey, _NEIGHBOURS))
    sharp = cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    smooth = cv2.GaussianBlur(sharp.astype(np.float32), (0, 0), 0.9)
    birds = instances.boxes * np.tile(SIDE / np.array(instances.size[::-1]), 2)
    content_box = _content_box(sharp)

    sides = (birds[:, 2:] - birds[:, :2]).max(axis=1)
    cut = ((birds[:, :2] < content_box[:2] + 1) | (birds[:, 2:] > content_box[2:] - 1)).any(axis=1)
    chosen = np.lexsort((-sides, cut))[:_MAX_BIRDS]
    blobs = _blobs(smooth, content_box)
    centres = (birds[chosen, :2] + birds[chosen, 2:]) / 2
    widths = np.clip(1.3 * sides[chosen], 16, 80)
    if 1 < len(birds) <= _MAX_BIRDS:
        # Birds that all look alike, on a plain floor, differ only in how they stand to each other.
        widths = np.append(widths, max(np.ptp(centres, axis=0).max(), 32))
        centres = np.vstack([centres, centres.mean(axis=0)])
    anchors = np.vstack([(SIDE / 2, SIDE / 2), centres, blobs])
    widths = np.append(widths, [20] * len(blobs))
    patches = [cv2.resize(smooth, (_PATCH_SIDE, _PATCH_SIDE), interpolation=cv2.INTER_AREA)]
    patches += [_patch(smooth, centre, width) for centre, width in zip(anchors[1:], widths, strict=True)]
    # Higher frequencies are weaker in any picture; unweighted, all birds would look alike.
    coefficients = (_COSINES @ np.array(patches) @ _COSINES.T).reshape(len(patches), -1)[:, 1:]
    coefficients *= np.sqrt(np.hypot(_DOWN, _ACROSS))
    patterns = coefficients / np.maximum(np.linalg.norm(coefficients, axis=1, keepdims=True), 1)
    weights = np.array([3] * (1 + len(centres)) + [1] * len(blobs), np.float32)
    return Fingerprint(smooth.round().astype(np.uint8), birds, content_box, anchors, patterns, weights)


def fingerprint_all(labels: LabelSet, steps: SavedSteps) -> tuple[LabelSet, list[Fingerprint]]:
    """The labels without the images that cannot be read, and a fingerprint for each of the others.

    Each image that has no signature yet is given its own.
    """

    def read_rest(saved: Sequence[_Outcome]) -> Iterator[_Outcome]:
        images = labels.images[len(saved) :]
        for result in iterate_images(images, _examine):
            yield _Outcome(None, encode_error(result)) if isinstance(result, InputError) else result

    outcomes = steps.run(len(labels.images), _Outcome, read_rest)
    faults = {
        image.name: decode_error(outcome.error)
        for image, outcome in zip(labels.images, outcomes, strict=True)
        if outcome.error
    }
    signed = tuple(
        replace(image, signature=outcome.signature)
        for image, outcome in zip(labels.images, outcomes, strict=True)
    )
    readable = drop_unreadable(replace(labels, images=signed), faults)
    return readable, [one.fingerprint for one in outcomes if one.fingerprint]


def _examine(pixels: np.ndarray, image: LabelledImage) -> _Outcome:
    signature = image.signature or make_signature(pixels, file_digest(image.path))
    return _Outcome(fingerprint(pixels, image.instances), signature=signature)


def _content_box(sharp: np.ndarray) -> np.ndarray:
    def border(lines: np.ndarray) -> int:
        level = lines[0].mean()
        flat = np.abs(lines[: SIDE // 3] - level).mean(axis=1) < 2.5
        count = len(flat) if flat.all() else int(flat.argmin())
        # What goes on between the birds is a plain floor, and no border.
        if not count or (np.abs(lines[count : SIDE - count] - level) < 2.5).mean() > 0.5:
            return 0
        return count + BORDER_BLUR

    return np.array(
        [border(sharp.T), border(sharp), SIDE - border(sharp.T[::-1]), SIDE - border(sharp[::-1])]
    )


def _blobs(smooth: np.ndarray, content_box: np.ndarray) -> np.ndarray:
    """The strongest light and dark spots. They find copies whose labels differ, or that have none."""
    strength = np.abs(cv2.GaussianBlur(smooth, (0, 0), 1.6) - cv2.GaussianBlur(smooth, (0, 0), 3.2))
    peaks = (strength == cv2.dilate(strength, np.ones((7, 7), np.uint8))) & (strength > 0.5)
    left, top, right, bottom = content_box + np.array([10, 10, -10, -10])
    rows, columns = np.nonzero(peaks[top:bottom, left:right])
    best = np.argsort(-strength[rows + top, columns + left], kind="stable")[:_MAX_BLOBS]
    y = rows[best] + top
    x = columns[best] + left
    dx = parabola_peak(strength[y, x - 1], strength[y, x], strength[y, x + 1])
    dy = parabola_peak(strength[y - 1, x], strength[y, x], strength[y + 1, x])
    return np.column_stack([x + dx, y + dy]) + 0.5


def parabola_peak(before: np.ndarray, peak: np.ndarray, after: np.ndarray) -> np.ndarray:
    """How far from the middle of three samples their parabola peaks."""
    return (after - before) / np.maximum(2 * (2 * peak - before - after), 1e-6)


def _patch(smooth: np.ndarray, centre: np.ndarray, width: float) -> np.ndarray:
    step = width / _PATCH_SIDE
    x, y = centre - 0.5 - step * (_PATCH_SIDE - 1) / 2
    return cv2.warpAffine(
        smooth,
        np.array([[step, 0, x], [0, step, y]]),
        (_PATCH_SIDE, _PATCH_SIDE),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
