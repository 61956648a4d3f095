"""Whether two images show the same birds in the same places.

Each bird is compared on its own, since any two frames from a fixed camera agree over most of their pixels.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from mmhen.prepare.audit.fingerprint import BORDER_BLUR, FLIPS, SIDE, Fingerprint, parabola_peak

STILL_BIRDS = 0.7
"""The share of the labelled birds that must have stayed."""
_MOVED = 0.4
"""A bird has moved if the two images differ in its box by this share of the contrast there."""
_CHANGED_WITHOUT_BIRDS = 0.002
"""The share of the picture that may change where no label says what to look at: about a clock's digits."""
_SEARCH_RADIUS = 3
_KERNEL = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, slots=True)
class Match:
    """How the second image differs from the first."""

    mirrored: bool = False
    shifted: bool = False
    relit: bool = False

    def __str__(self) -> str:
        ways = {"mirrored": self.mirrored, "shifted": self.shifted, "brighter or darker": self.relit}
        return ", ".join(["same birds in the same places", *(way for way, so in ways.items() if so)])


def compare(first: Fingerprint, second: Fingerprint, flip: int, shift: np.ndarray) -> Match | None:
    """None unless `second`, flipped and moved by about `shift`, is a near-duplicate of `first`."""
    across, down = FLIPS[flip]
    picture = np.ascontiguousarray(second.thumbnail[:: -1 if down else 1, :: -1 if across else 1])
    birds = _flip_boxes(second.birds, flip)
    content_box = _flip_boxes(second.content_box[None], flip)[0]
    if not _roughly_similar(first, picture, shift):
        return None
    shift = _refine_shift(first, picture, content_box, shift)
    window = np.array([0, 0, SIDE, SIDE])
    if shifted := bool(shift.any()):
        window = _overlap(first.content_box, content_box, shift, margin=1)
        picture = _translate(picture, shift)
    if (window[2:] - window[:2]).clip(0).prod() < 0.3 * _area(first.content_box):
        return None
    one = _crop(first.thumbnail, window)
    other = _crop(picture, window)
    if min(np.ptp(one), np.ptp(other)) < 8:
        return None  # blank images say nothing
    relit = abs(one.mean() - other.mean()) > 0.05 * one.mean() + 2
    one, other = _match_histograms(one, other)

    boxes = _boxes_within(np.vstack([first.birds, birds + np.tile(shift, 2)]), window)
    on_birds = _box_mask(boxes, one.shape)
    if not len(boxes) and len(first.birds) + len(birds):
        return None
    if len(boxes) and _have_stayed(one, other, boxes).mean() < STILL_BIRDS:
        return None
    if _changed_pixels(one, other).mean() > _CHANGED_WITHOUT_BIRDS + min(0.05, on_birds.mean() / 4):
        return None
    # Birds that walked and kept their pose are no shifted copy: the floor must have shifted too.
    doubtful = len(boxes) <= 4 and not _borders_match_shift(shift, first.content_box, content_box)
    if shifted and len(boxes) and not _floor_shifted_too(one, other, on_birds, doubtful):
        return None
    return Match(bool(flip), bool(np.abs(shift).max() > 1), bool(relit))


def is_background_of(empty: Fingerprint, with_birds: Fingerprint) -> bool:
    """Whether `with_birds` is `empty` but for its labelled birds."""
    whole = np.array([0, 0, SIDE, SIDE])
    near_birds = _box_mask(_boxes_within(with_birds.birds + np.array([-3, -3, 3, 3]), whole), (SIDE, SIDE))
    if near_birds.mean() > 0.9:
        return False
    one = empty.thumbnail.astype(np.float32)
    other = with_birds.thumbnail.astype(np.float32)
    changed = _changed_pixels(one * (other[~near_birds].mean() / max(one[~near_birds].mean(), 1)), other)
    return bool(changed[~near_birds].sum() < 0.1 * changed[near_birds].sum())


def _flip_boxes(boxes: np.ndarray, flip: int) -> np.ndarray:
    return np.where(np.tile(FLIPS[flip], 2), SIDE - boxes[:, [2, 3, 0, 1]], boxes)


def _area(box: np.ndarray) -> float:
    return float((box[2:] - box[:2]).prod())


def _crop(picture: np.ndarray, box: np.ndarray) -> np.ndarray:
    return picture[box[1] : box[3], box[0] : box[2]]


def _translate(picture: np.ndarray, shift: np.ndarray) -> np.ndarray:
    move = np.array([[1.0, 0, shift[0]], [0, 1, shift[1]]])
    return cv2.warpAffine(picture, move, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)


def _overlap(content_box: np.ndarray, other: np.ndarray, shift: np.ndarray, margin: int) -> np.ndarray:
    start = np.maximum(content_box[:2], other[:2] + shift)
    end = np.minimum(content_box[2:], other[2:] + shift)
    return np.concatenate([np.ceil(start) + margin, np.floor(end) - margin]).astype(int)


def _boxes_within(boxes: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Whole-pixel boxes with a rim, in the window's coordinates, of the birds whose centres it holds."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    inside = boxes[((centres >= window[:2]) & (centres < window[2:])).all(axis=1)] - np.tile(window[:2], 2)
    return (inside + np.array([-1.0, -1, 2, 2])).astype(int).clip(0, np.tile(window[2:] - window[:2], 2))


def _box_mask(boxes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    covered = np.zeros(shape, bool)
    for left, top, right, bottom in boxes.tolist():
        covered[top:bottom, left:right] = True
    return covered


def _correlation(one: np.ndarray, other: np.ndarray) -> float:
    if not one.size:
        return 0
    one = one - one.mean()
    other = other - other.mean()
    return float(one @ other / np.sqrt((one @ one) * (other @ other) + 1e-6))


def _roughly_similar(first: Fingerprint, picture: np.ndarray, shift: np.ndarray) -> bool:
    """A quick comparison of the birds, which rejects most candidates."""
    window = _overlap(first.content_box, np.array([0, 0, SIDE, SIDE]), shift, margin=0)
    one = _crop(first.thumbnail, window)
    other = _crop(_translate(picture, shift), window)
    boxes = _boxes_within(first.birds, window)
    where = _box_mask(boxes, one.shape) if len(boxes) else np.ones(one.shape, bool)
    return _correlation(one[where], other[where]) > 0.6


def _refine_shift(
    first: Fingerprint, picture: np.ndarray, content_box: np.ndarray, shift: np.ndarray
) -> np.ndarray:
    """The shift nearby that fits the whole picture best, to a fraction of a pixel."""
    whole = shift.round().astype(int)
    window = _overlap(first.content_box, content_box, whole, margin=_SEARCH_RADIUS)
    if (window[2:] - window[:2]).min() < 8:
        return shift
    around = _crop(first.thumbnail, window + np.array([-1, -1, 1, 1]) * _SEARCH_RADIUS)
    fit = cv2.matchTemplate(around, _crop(picture, window - np.tile(whole, 2)), cv2.TM_CCOEFF_NORMED)
    y, x = np.add(np.unravel_index(fit[1:-1, 1:-1].argmax(), (2 * _SEARCH_RADIUS - 1,) * 2), 1)
    fraction = np.clip(
        [parabola_peak(*fit[y, x - 1 : x + 2]), parabola_peak(*fit[y - 1 : y + 2, x])], -0.5, 0.5
    )
    best = whole + np.array([x, y]) - _SEARCH_RADIUS + fraction
    return best if np.abs(best).max() > 0.2 else np.zeros(2)


def _match_histograms(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give one image the other's grey levels. Clipping cannot be undone, so the less clipped one changes."""
    counts = [np.bincount(picture.ravel(), minlength=256) for picture in (one, other)]
    clipped = [count[:3].sum() + count[-8:].sum() for count in counts]
    if clipped[0] > clipped[1]:
        return _match_histograms(other, one)[::-1]
    ranks = [count.cumsum() - count / 2 for count in counts]
    levels = np.flatnonzero(counts[1])
    curve = np.interp(ranks[0], ranks[1][levels], levels).astype(np.float32)
    return curve[one], other.astype(np.float32)


def _have_stayed(one: np.ndarray, other: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    left, top, right, bottom = boxes.T

    def mean(values: np.ndarray) -> np.ndarray:
        sums = cv2.integral(values, sdepth=cv2.CV_64F)
        inside = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
        return inside / ((right - left) * (bottom - top))

    contrast = (mean(one * one) - mean(one) ** 2 + mean(other * other) - mean(other) ** 2) / 2
    return mean((one - other) ** 2) < _MOVED**2 * contrast + 2


def _changed_pixels(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Where neither image has the other's grey level within a pixel, beyond their noise."""
    beyond = np.maximum.reduce(
        [
            *(a - cv2.dilate(b, _KERNEL) for a, b in ((one, other), (other, one))),
            *(cv2.erode(b, _KERNEL) - a for a, b in ((one, other), (other, one))),
        ]
    )
    return beyond > min(12 + 2 * np.median(np.abs(one - other)[::2, ::2]), 24)


def _borders_match_shift(shift: np.ndarray, content_box: np.ndarray, other: np.ndarray) -> bool:
    """Whether the flat borders are those that this shift would leave."""
    widths = (np.abs(np.array([content_box, other]) - (0, 0, SIDE, SIDE)) - BORDER_BLUR).clip(0)
    mine, theirs = widths[:, :2] - widths[:, 2:]
    return bool((mine != theirs).any() and np.abs(mine - theirs - shift).max() < 2)


def _floor_shifted_too(one: np.ndarray, other: np.ndarray, on_birds: np.ndarray, doubtful: bool) -> bool:
    """The floor must confirm a `doubtful` shift. Any other is accepted unless the floor contradicts it."""
    floor = ~cv2.dilate(on_birds.view(np.uint8), _KERNEL, iterations=5).view(bool)
    if floor.mean() < 0.1:
        return not doubtful or bool(on_birds.sum() > 0.3 * SIDE**2)
    details = [(picture - cv2.blur(picture, (9, 9)))[floor] for picture in (one, other)]
    texture = min(np.std(detail) for detail in details)
    agreement = _correlation(*details)
    return bool(texture > 0.3 and agreement > 0.5 if doubtful else texture < 1.5 or agreement > 0.25)
