"""Which part of a stretch of time some moments are a sample of. Time runs from 0 to 1 here."""

from typing import NamedTuple

import numpy as np
from scipy import special

from mmhen.structures.spans import as_spans

NEARLY_ALL = 0.9
"""Scans that cover this share of the time stand for all of it."""
_FALSE_ALARM = 1e-4
"""The chance with which each test finds a hole between random moments."""
_MIN_EVEN = 5
_EVEN_GAPS = 0.6
_EVEN_TOLERANCE = 0.08
"""Moments are evenly spaced if `_EVEN_GAPS` of their gaps are within this share of the median."""
_SMALL_HOLE = 0.05
_HOLE_STEPS = 3.5
_END_HOLE_STEPS = 2.5


class Coverage(NamedTuple):
    spans: np.ndarray
    bursts: np.ndarray
    """A number for each moment. Moments with one number are so close that they count as a single scan."""


def find_coverage(moments: np.ndarray, min_hole: float = 0) -> Coverage:
    """A hole is a gap that neither random nor evenly spaced moments would leave."""
    distinct, bursts = np.unique(moments.round(9), return_inverse=True)
    whole = as_spans([0, 1])
    gaps = np.diff(np.r_[0, distinct, 1])
    holes = _holes(gaps) & (gaps > min_hole)
    inner = gaps[1:-1][~holes[1:-1]]
    margin = _even_step(gaps[1:-1]) / 2 or (inner.mean() if len(inner) else 0)
    edges = np.r_[-margin, distinct, 1 + margin]
    starts = np.r_[0, edges[1:][holes] - margin]
    ends = np.r_[edges[:-1][holes] + margin, 1]
    spans = np.column_stack([starts, ends]).clip(0, 1)
    spans = spans[int(holes[0]) : len(spans) - int(holes[-1])]
    if np.diff(spans).sum() >= NEARLY_ALL:
        return Coverage(whole, bursts)
    # Sessions all through the time, such as five scans in each hour, are a sample of it as single scans are.
    sessions = np.r_[0, np.cumsum(holes[1:-1])]
    between = gaps[np.r_[True, holes[1:-1], True]]
    is_spread = sessions[-1] + 1 >= _MIN_EVEN and not _holes(between / between.sum()).any()
    if is_spread or between.max() < _SMALL_HOLE:
        is_long = np.diff(spans).ravel() > 2 * between.max()
        starts_burst = np.r_[False, holes[1:-1] | is_long[sessions[1:]]]
        return Coverage(whole, np.cumsum(starts_burst)[bursts])
    return Coverage(spans, bursts)


def has_several_rates(moments: np.ndarray) -> bool:
    """Whether rising moments are evenly spaced, but with other steps in other parts."""
    gaps = np.diff(moments)
    repeats = np.abs(np.diff(gaps)) <= _EVEN_TOLERANCE * gaps[1:]
    steps = gaps[1:][repeats]
    if len(steps) < max(_MIN_EVEN, _EVEN_GAPS * len(gaps)):
        return False
    return bool(steps.max() > (1 + 3 * _EVEN_TOLERANCE) * steps.min())


def _holes(gaps: np.ndarray) -> np.ndarray:
    """`gaps` has those between the moments, and the two at the ends."""
    if step := _even_step(gaps[1:-1]):
        return gaps > step * np.r_[_END_HOLE_STEPS, np.full(len(gaps) - 2, _HOLE_STEPS), _END_HOLE_STEPS]
    return _random_holes(gaps)


def _even_step(gaps: np.ndarray) -> float:
    """The usual gap if the moments are evenly spaced, or else 0."""
    if len(gaps) + 1 < _MIN_EVEN:
        return 0
    step = float(np.quantile(gaps, 0.5, method="lower"))
    even = np.abs(gaps - step) <= _EVEN_TOLERANCE * step
    return step if even.sum() >= max(_MIN_EVEN - 1, _EVEN_GAPS * len(gaps)) else 0


def _random_holes(gaps: np.ndarray) -> np.ndarray:
    """Any k of the gaps between n random moments sum to a share that follows Beta(k, n + 1 - k)."""
    holes = np.zeros(len(gaps), bool)
    ends = np.array([0, len(gaps) - 1])
    while (count := np.count_nonzero(~holes)) > 2:
        shares = np.where(holes, 0, gaps) / gaps[~holes].sum()
        # A person most often leaves out the start or the end, so those two get tests of their own.
        for candidates in ends[~holes[ends]], np.flatnonzero(~holes):
            largest = candidates[np.argsort(-shares[candidates])][: (count + 1) // 2]
            k = np.arange(1, len(largest) + 1)
            choices = -np.log(len(candidates) + 1) - special.betaln(k + 1, len(candidates) - k + 1)
            chances = special.betainc(count - k, k, (1 - np.cumsum(shares[largest])).clip(0))
            found = np.flatnonzero(np.log(np.maximum(chances, 1e-300)) + choices < np.log(_FALSE_ALARM))
            if len(found):
                holes[largest[: found[0] + 1]] = True
                break
        else:
            break
        if not gaps[~holes].any():
            break
    return holes
