"""Finding the colour bar that a thermal camera burns into its pictures."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from mmhen.imaging.zones import Zone

_SEARCH_SIDE = 960
_SHORTEST = 0.2
"""Of the frame's side."""
_BORDER = 0.25
"""A bar lies within this share of the frame from one of its sides."""
_EDGE = 14
_FLAT = 7
_SMOOTH = 22
"""In levels of brightness: a step at the bar's side, and the most that it changes across and along."""


@dataclass(frozen=True)
class ColourBar:
    zone: Zone
    """The colours alone, without an outline. The top or the right is the hot end."""

    @property
    def upright(self) -> bool:
        return self.zone.height >= self.zone.width

    def colours(self, pixels: np.ndarray) -> np.ndarray:
        """(n, 3) RGB from cold to hot. Compression smears the scene into the sides, so they do not count."""
        left, top, width, height = self.zone
        strip = pixels[top : top + height, left : left + width]
        strip = strip[::-1] if self.upright else strip.swapaxes(0, 1)
        side = strip.shape[1] // 3
        return strip[:, side : strip.shape[1] - side].mean(axis=1, dtype=np.float32)


def is_scale(colours: np.ndarray) -> bool:
    """Whether the colours run a long way, evenly, and for the most part without coming back."""
    path = cv2.resize(colours[:, None], (1, 32), interpolation=cv2.INTER_AREA)[:, 0]
    apart = np.linalg.norm(path[:, None] - path, axis=2)
    steps = np.diagonal(apart, 1)
    returns = np.triu(apart < 16, 6).any(axis=1).mean()
    return bool(apart.max() > 200 and returns < 0.2 and np.median(steps) > 0.4 * steps.mean())


def find_bars(pixels: np.ndarray, near: Zone | None = None) -> list[ColourBar]:
    """The strips near a side of the frame that may be a bar, likeliest first; or those at `near`."""
    left = top = 0
    if near:
        slack = 6 + max(near.width, near.height) // 10
        left, top = max(near.left - slack, 0), max(near.top - slack, 0)
        pixels = pixels[top : near.top + near.height + slack, left : near.left + near.width + slack]
    shrink = -(-max(pixels.shape[:2]) // _SEARCH_SIDE)
    if shrink > 1:
        pixels = cv2.resize(pixels, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    border = 0.5 if near else _BORDER
    strips = list(_upright_strips(pixels, border))
    strips += [
        (score, Zone(y, x, height, width))
        for score, (x, y, width, height) in _upright_strips(cv2.transpose(pixels), border)
    ]
    return [
        ColourBar(Zone(left + x * shrink, top + y * shrink, width * shrink, height * shrink))
        for _, (x, y, width, height) in sorted(strips, reverse=True)
    ]


def _upright_strips(pixels: np.ndarray, border: float) -> Iterator[tuple[float, Zone]]:
    """A bar is of one colour across, changes smoothly along, and has straight sides and ends."""
    height, width = pixels.shape[:2]
    if min(height, width) < 3:
        return
    luma = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.int16)
    found: list[Zone] = []
    for column, top, bottom in _smooth_runs(luma):
        known = any(
            0 <= column - bar.left < bar.width and 0 <= (top + bottom) / 2 - bar.top < bar.height
            for bar in found
        )
        if known or min(column, width - column) > border * width or np.ptp(luma[top:bottom, column]) < 90:
            continue
        left, right = _sides(luma[top:bottom], column)
        if not 3 <= right - left <= (bottom - top) / 3:
            continue
        sided = _side_rows(pixels, left) & _side_rows(pixels, right)
        if sided[top:bottom].mean() < 0.6:
            continue
        middle = pixels[:, left + (right - left) // 4 : right - (right - left) // 4]
        end = _end(middle, sided, bottom - 1, bottom - top)
        start = _end(middle[::-1], sided[::-1], height - 1 - top, bottom - top)
        if end is None or start is None:
            continue
        zone = Zone(left, height - start, right - left, end - height + start)
        if zone.height >= 4 * zone.width and is_scale(ColourBar(zone).colours(pixels)):
            found.append(zone)
            yield float(sided[zone.top : end].mean() * zone.height**0.25), zone


def _smooth_runs(luma: np.ndarray) -> list[list[int]]:
    """Column, top and bottom of each long stretch that is flat across and smooth along, longest first."""
    flat = np.zeros(luma.shape, dtype=np.uint8)
    flat[:, 1:-1] = np.abs(luma[:, 2:] - luma[:, :-2]) <= _FLAT
    # Ringing breaks a run for a row or two.
    mended = cv2.morphologyEx(flat, cv2.MORPH_CLOSE, np.ones((5, 1), np.uint8)).astype(bool)
    joined = mended[1:] & mended[:-1] & ~_steps(luma)
    columns, rows = np.nonzero(np.diff(joined.T, axis=1, prepend=False, append=False))
    runs = np.column_stack([columns[::2], rows[::2], rows[1::2] + 1])
    runs = runs[runs[:, 2] - runs[:, 1] >= max(_SHORTEST * len(luma), 32)]
    return runs[np.argsort(runs[:, 1] - runs[:, 2], kind="stable")].tolist()


def _steps(luma: np.ndarray) -> np.ndarray:
    """Whether a step follows each row but the last. In an enlarged picture, one takes a few rows."""
    change = np.abs(np.diff(luma, axis=0))
    ahead = luma[np.minimum(np.arange(len(change)) + 4, len(luma) - 1)]
    return (change > _SMOOTH) | ((change > _SMOOTH / 2) & (np.abs(ahead - luma[:-1]) > 2.5 * _SMOOTH))


def _sides(luma: np.ndarray, column: int) -> tuple[int, int]:
    """The columns around `column` that repeat it."""
    reach = len(luma) // 3 + 1
    start = max(column - reach, 0)
    off = np.abs(luma[:, start : column + reach] - luma[:, column, None])
    differing = start + np.flatnonzero((off > _EDGE).mean(axis=0) > 0.25)
    before = differing[differing < column]
    after = differing[differing > column]
    left = int(before[-1]) + 1 if len(before) else start
    return left, int(after[0]) if len(after) else start + off.shape[1]


def _side_rows(pixels: np.ndarray, x: int) -> np.ndarray:
    """Row by row, whether the colour steps at `x`. The frame's own edge counts as a step."""
    if not 2 <= x <= pixels.shape[1] - 2:
        return np.ones(len(pixels), dtype=bool)
    return np.ptp(pixels[:, x - 2 : x + 2], axis=1).max(axis=1) > _EDGE


def _end(strip: np.ndarray, sided: np.ndarray, row: int, height: int) -> int | None:
    """The row after the bar's last, from one near it. None if the strip fades out, as no bar does."""
    luma = cv2.cvtColor(np.ascontiguousarray(strip[row:]), cv2.COLOR_RGB2GRAY)
    length = 1 + int(np.append(_steps(luma.mean(axis=1)), True).argmax())
    if (np.ptp(luma[:length], axis=1) > 2 * _EDGE).sum() > 3:
        return None
    colours = strip[: row + length].mean(axis=1)
    apart = np.abs(colours - np.median(colours[-3:], axis=0)).sum(axis=1)
    tail = int(np.flatnonzero(np.append(True, apart[:-2] > 2 * _FLAT))[-1])
    if sided[tail : len(colours)].mean() >= 0.7:
        return len(colours)
    # A black outline or panel prolongs a black end, but not the bar's sides. The last 2% look black too.
    return min(tail + 1 + round(0.02 * height), len(colours) - 1)
