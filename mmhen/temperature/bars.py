"""Finds the cage bars in front of a bird.

A fold of plumage, a wing's edge or a vein is a thin line too. Only a bar goes on outside the bird.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from mmhen.structures import Mask

MAX_WIDTH_SHARE = 0.16
"""Of a bird's breadth."""
MAX_WIDTH_SHARE_OF_FRAME = 0.03
MIN_CONTRAST_C = 0.3
_THIN = 5
"""Most bars are narrower than so many cells. Wider ones are sought apart, and need more evidence."""
_PIECE = 6
"""A line is judged in pieces of so many cells, each at its own best offset, so that it may bend a little."""
_SLACK = 2
_PIECES_OUTSIDE = 4
_MIN_SHARE_SEEN = 0.75
_MAX_LINES = 8
_BLENDS_IN_C = 1.0
_STANDS_OUT_C = 2.0


def find_bars(celsius: np.ndarray, mask: Mask, breadth: float) -> np.ndarray:
    """Which cells of the mask's crop lie on a bar, or on its blurred rim."""
    widest = min(MAX_WIDTH_SHARE * breadth, max(7, MAX_WIDTH_SHARE_OF_FRAME * max(celsius.shape)))
    side = max(_THIN, round(widest) | 1)
    # Compression leaves colours on a thin bar that are on no scale. They must not break its line.
    unknown_c = np.nanmin(celsius[mask.window]) - _STANDS_OUT_C
    celsius = celsius.astype(np.float32)
    cv2.patchNaNs(celsius, float(unknown_c))
    inside = mask.crop()
    bars = np.zeros(inside.shape, bool)
    for width in sorted({_THIN, side}):
        for is_warm in (False, True):
            search = _Search(celsius, mask, inside, width, is_warm)
            bars |= search.find(breadth, bars)
    return bars


@dataclass(frozen=True)
class _Search:
    """For the bars that are narrower than `width` cells, and either colder or warmer than the bird."""

    celsius: np.ndarray
    mask: Mask
    inside: np.ndarray
    """The mask's crop, in whose coordinates the lines are."""
    width: int
    is_warm: bool

    @property
    def _is_usual(self) -> bool:
        return self.width == _THIN and not self.is_warm

    def find(self, breadth: float, found: np.ndarray) -> np.ndarray:
        thin = self._thin_cells()
        shortest = max(_PIECE, round((0.25 if self._is_usual else 0.5) * breadth))
        if self.is_warm and found.any():
            # A strip of the head between a cold bar and the bird's edge looks like a warm bar.
            thin &= cv2.dilate(found.astype(np.uint8), np.ones((_THIN, _THIN), np.uint8)) == 0
        candidates = (thin & ~found).astype(np.uint8)
        if cv2.countNonZero(candidates) < shortest:
            return found
        lines = cv2.HoughLinesP(candidates, 1, math.pi / 90, shortest, minLineLength=shortest, maxLineGap=2)
        if lines is None:
            return found
        segments = lines.reshape(-1, 2, 2)
        lengths = np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1)
        points = cv2.findNonZero(thin.view(np.uint8)).reshape(-1, 2).astype(np.float32)
        bars = np.zeros(thin.shape, np.uint8)
        tried = np.zeros(thin.shape, np.uint8)
        for start, end in segments[np.argsort(-lengths, kind="stable")[:_MAX_LINES]]:
            if tried[start[1], start[0]] and tried[end[1], end[0]]:
                continue
            middle = start
            along = (end - start) / np.linalg.norm(end - start)
            for _ in range(2):
                near = points[_offsets(points, middle, along) <= self.width / 3]
                along, middle = cv2.fitLine(near, cv2.DIST_L2, 0, 0.01, 0.01).reshape(2, 2)
            first, last = ((middle + far * along).round().astype(int).tolist() for far in (-5000, 5000))
            cv2.line(tried, first, last, 1, 2)
            if self._is_bar(middle, along, breadth):
                on_bar = _offsets(points, middle, along) <= self.width / 2 - 0.9
                columns, rows = points[on_bar].astype(int).T
                bars[rows, columns] = 1
                cv2.line(bars, first, last, 1)
        rim = 2 * max(1, self.width // 10) + 1
        return cv2.dilate(bars, np.ones((rim, rim), np.uint8)) > 0

    def _thin_cells(self) -> np.ndarray:
        """The bird's cells that are colder, or warmer, than those on both sides."""
        # With this surround, the bird's own rim is no line.
        celsius = self.celsius[self.mask.window]
        bird = np.where(self.inside, -celsius if self.is_warm else celsius, np.float32(-1e3))
        depth = cv2.morphologyEx(bird, cv2.MORPH_BLACKHAT, np.ones((self.width, self.width), np.uint8))
        least_c = MIN_CONTRAST_C if self.width == _THIN else _BLENDS_IN_C
        return self.inside & (depth > max(least_c, 2.5 * _median(depth[self.inside][::3])))

    def _is_bar(self, middle: np.ndarray, along: np.ndarray, breadth: float) -> bool:
        strip, in_bird, in_view = self._strip(middle, along)
        gap = self.width // 2 + 1
        centre = strip[gap:-gap]
        sides = np.array([strip[: -2 * gap], strip[2 * gap :]])
        colder = np.minimum(*sides) - centre
        warmer = centre - np.maximum(*sides)
        across = np.flatnonzero(in_bird[_SLACK:-_SLACK].all(axis=0) & in_view)
        if len(across) < _PIECE:
            return False
        contrasts = self._contrasts(warmer if self.is_warm else colder, across)
        contrast_c = _median(contrasts)
        # A loose outline also holds some background, before which a plain bar may fade.
        is_seen = (
            _is_mostly(contrasts > contrast_c / 4)
            or np.count_nonzero(contrasts > _BLENDS_IN_C) / len(contrasts) > 0.6
        )
        if contrast_c < MIN_CONTRAST_C or not is_seen:
            return False
        line_c = _median(centre[:, across].max(axis=0) if self.is_warm else centre[:, across].min(axis=0))
        bird_c = _median(sides[:, _SLACK, across])

        goes_on = []
        bird_ends = []
        blends_in = []
        for end in self._ends(in_bird, in_view):
            behind_c = _median(sides[:, _SLACK, end])
            bird_ends.append(bird_c - behind_c > _STANDS_OUT_C)
            # Against a cold wall, even a bar that is colder than the bird may be the warmer of the two.
            kinds = [warmer] if self.is_warm else [colder, warmer] if bird_ends[-1] else [colder]
            least_c = max(MIN_CONTRAST_C, min(contrast_c, abs(line_c - behind_c)) / 6)
            if self.is_warm:
                least_c = contrast_c
            goes_on.append(any(_goes_on(self._contrasts(kind, end), least_c) for kind in kinds))
            blends_in.append(np.abs(strip[:, end] - line_c).max() < _BLENDS_IN_C)
        # A bar that is as cold as the wall cannot be seen against it.
        if len(blends_in) == 2 and all(blends_in) and contrasts.min() > _STANDS_OUT_C:
            return True
        # A leg in a loose outline, or a gap between branches, goes on too. But so does what lies beside it.
        if not self._is_usual:
            return all(goes_on) and any(bird_ends)
        is_plain = contrast_c > _STANDS_OUT_C and len(across) > 0.6 * breadth
        return any(goes_on) and (any(bird_ends) or is_plain)

    def _strip(self, middle: np.ndarray, along: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The temperatures with the line as their middle row, the bird's cells, and the columns in view."""
        half_length = round(math.hypot(*self.inside.shape)) + self._reach
        half_width = self.width // 2 + 1 + _SLACK
        across = np.array([-along[1], along[0]])
        matrix = np.column_stack([along, across, middle - half_length * along - half_width * across])
        size = 2 * half_length + 1, 2 * half_width + 1
        inside = self.inside.view(np.uint8)
        in_bird = cv2.warpAffine(inside, matrix, size, flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)
        matrix[:, 2] += self.mask.left, self.mask.top
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        strip = cv2.warpAffine(self.celsius, matrix, size, flags=flags, borderValue=math.nan)
        return strip, in_bird > 0, np.asarray(np.isfinite(strip).all(axis=0))

    @property
    def _reach(self) -> int:
        return _PIECES_OUTSIDE * max(_PIECE, self.width)

    def _ends(self, in_bird: np.ndarray, in_view: np.ndarray) -> Iterator[np.ndarray]:
        """The strip's columns just beyond each edge of the bird, where enough of them are in view."""
        crossed = np.flatnonzero(in_bird[len(in_bird) // 2])
        steps = 2 + np.arange(self._reach)
        for end in crossed[0] - steps, crossed[-1] + steps:
            end = end[(end >= 0) & (end < len(in_view))]
            if in_view[end].sum() >= _PIECE:
                yield end[in_view[end]]

    def _contrasts(self, contrast: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """For each piece of the line, the contrast that two thirds of it reach."""
        length = min(max(_PIECE, self.width), len(columns))
        pieces = contrast[:, columns[: len(columns) // length * length]].reshape(len(contrast), -1, length)
        return np.sort(pieces, axis=2)[:, :, length // 3].max(axis=0)


def _goes_on(contrasts: np.ndarray, least_c: float) -> bool:
    """A wide lens bends a bar away from the line, so a plain one need only be followed half as far."""
    return _is_mostly(contrasts > least_c) or bool(contrasts[:2].min() > max(least_c, _STANDS_OUT_C))


def _median(values: np.ndarray) -> float:
    """As numpy's, whose checks take several times longer than sorting so few values."""
    ordered = np.sort(values, axis=None)
    return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def _is_mostly(seen: np.ndarray) -> bool:
    return np.count_nonzero(seen) >= _MIN_SHARE_SEEN * len(seen)


def _offsets(points: np.ndarray, on_line: np.ndarray, along: np.ndarray) -> np.ndarray:
    """Each point's distance from a line."""
    return np.abs((points - on_line) @ (-along[1], along[0]))
