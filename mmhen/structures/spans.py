"""Stretches of time, as rows of a start and an end."""

import numpy as np
from numpy.typing import ArrayLike


def as_spans(spans: ArrayLike) -> np.ndarray:
    """A row each: start and end in seconds."""
    return np.asarray(spans, dtype=np.float64).reshape(-1, 2)


def count_active(spans: np.ndarray, times: np.ndarray) -> np.ndarray:
    begun, ended = (np.searchsorted(np.sort(edges), times, side="right") for edges in spans.T)
    return begun - ended


def intersect_spans(first: ArrayLike, second: ArrayLike | None = None, without: ArrayLike = ()) -> np.ndarray:
    """The time in both `first` and `second` but not in `without`, as spans that don't touch."""
    sets = [as_spans(spans) for spans in (first, first if second is None else second, without)]
    edges = np.unique(np.concatenate(sets))
    one, other, left_out = (count_active(spans, edges) > 0 for spans in sets)
    return as_spans(edges[np.diff(one & other & ~left_out, prepend=False)])


def seconds_before(spans: np.ndarray, times_s: np.ndarray) -> np.ndarray:
    """How much of the spans lies before each time."""
    if not len(spans):
        return np.zeros(len(times_s))
    totals = np.r_[0, np.cumsum(np.diff(spans))]
    return np.interp(times_s, spans.ravel(), np.column_stack([totals[:-1], totals[1:]]).ravel())
