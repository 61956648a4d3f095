"""Polygons for a mask, for formats that hold nothing else. Each result is filled again and checked."""

from collections.abc import Iterator, Sequence
from functools import reduce

import cv2
import numpy as np

from mmhen.imaging.overlap import mask_iou
from mmhen.structures import Mask, Size

FAITHFUL = 0.99
"""The least IoU between a label and its outline."""
EDITABLE = 0.98
"""The same for a model's mask, which a person will correct."""

_SPECK = 0.005
"""A part or hole below this share of a model's mask is noise, which a person would only have to delete."""
_TOLERANCES = (2.0, 1.4, 1.0, 0.8, 0.65, 0.5, 0.35)
_BRIDGE_CANDIDATES = 200


def outlines(mask: Mask, size: Size, least_iou: float = FAITHFUL) -> list[np.ndarray]:
    """A polygon for each part: as it was drawn, or else traced. A hole hangs on a cut of no width."""
    speck = _SPECK * mask.area if least_iou < FAITHFUL else 0
    return _first_fit(_candidates(mask, speck), mask, size, least_iou)


def single_outline(mask: Mask, size: Size) -> np.ndarray:
    """One polygon inside the image, with the parts joined by bridges of no width, as YOLO needs."""
    joined = ([reduce(_join, parts).clip(0, size[::-1])] for parts in _candidates(mask))
    return _first_fit(joined, mask, size, FAITHFUL)[0]


def _first_fit(
    candidates: Iterator[list[np.ndarray]], mask: Mask, size: Size, least_iou: float
) -> list[np.ndarray]:
    for polygons in candidates:
        if mask_iou([Mask.from_polygons(polygons, size)], [mask])[0, 0] >= least_iou:
            break
    return polygons


def _candidates(mask: Mask, speck: float = 0) -> Iterator[list[np.ndarray]]:
    """From the fewest vertices to the pixels' own edges, which fill to exactly the mask."""
    if mask.polygons:
        yield [polygon.round(3) for polygon in mask.polygons]
    parts = _trace(mask)
    large = [[ring for ring in rings if cv2.contourArea(ring.astype(np.float32)) > speck] for rings in parts]
    for kept in (list(filter(None, large)) or parts, parts) if speck else (parts,):
        for tolerance in _TOLERANCES:
            yield [reduce(_join, [_simplify(ring, tolerance) for ring in rings]) for rings in kept]
    yield [reduce(_join, map(_corners, rings)) for rings in parts]


def _trace(mask: Mask) -> list[list[np.ndarray]]:
    """For each part, largest first, its outer ring and then its holes, along the edges of the pixels."""
    # OpenCV follows the centres of border pixels; at twice the size those round to the pixels' corners.
    doubled = np.pad(mask.crop().repeat(2, axis=0).repeat(2, axis=1), 2).astype(np.uint8)
    contours, hierarchy = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    parts: dict[int, list[np.ndarray]] = {}
    for index, (contour, parent) in enumerate(zip(contours, hierarchy[0, :, 3].tolist(), strict=True)):
        ring = (contour[:, 0] - 1) // 2 + np.array([mask.left, mask.top], dtype=np.float64)
        ring = ring[(ring != np.roll(ring, 1, axis=0)).any(axis=1)]
        rings = parts.setdefault(index if parent < 0 else parent, [])
        rings.insert(0 if parent < 0 else len(rings), ring)
    return sorted(parts.values(), key=lambda rings: -len(rings[0]))


def _corners(ring: np.ndarray) -> np.ndarray:
    return ring[(np.roll(ring, 1, axis=0) + np.roll(ring, -1, axis=0) != 2 * ring).any(axis=1)]


def _simplify(ring: np.ndarray, tolerance: float) -> np.ndarray:
    middles = (ring + np.roll(ring, 1, axis=0)) / 2
    simple = cv2.approxPolyDP(middles.astype(np.float32), tolerance, closed=True)[:, 0].astype(np.float64)
    return simple if len(simple) >= 3 else _corners(ring)


def _join(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One ring that goes from `first` to `second`, round it, and back the same way."""
    steps: Sequence[int] = [len(ring) // _BRIDGE_CANDIDATES + 1 for ring in (first, second)]
    gaps = np.square(first[:: steps[0], None] - second[:: steps[1]]).sum(axis=2)
    start, end = np.multiply(np.unravel_index(gaps.argmin(), gaps.shape), steps)
    return np.concatenate([first[: start + 1], second[end:], second[: end + 1], first[start:]])
