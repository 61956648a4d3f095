"""The spans for which a noisy series stays over a limit, and the episodes that they stand for."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

STEP_S = 10.0
"""Faster footage is thinned to this step, so that every frame rate gives the same alerts."""
MIN_STEPS = 10
HYSTERESIS_C = 0.2
"""An episode lasts until the series is this far back inside its limit."""
MERGE_GAP_S = 15 * 60
MAX_GAP_S = 2 * 3600


@dataclass(frozen=True)
class Episode:
    kind: str
    start_s: float
    end_s: float
    value_c: float
    """The median over the episode, of a difference or of the hottest region."""
    limit_c: float
    reason: str
    row: int
    """The label of a typical reading, for the picture."""
    track_id: int | None = None
    """Only if one track held for most of the episode."""
    at_least: bool = False
    group: bool = False
    """It was seen in a huddle, and hardly ever in a lone bird."""
    is_alert: bool = True
    """False where something other than the birds may explain it. The report lists these apart."""


class Span(NamedTuple):
    start_s: float
    end_s: float


def downsample(times: np.ndarray, values: np.ndarray) -> pd.Series:
    """The median of the known values in each step, indexed by the time of the first."""
    known = pd.DataFrame({"time": times, "value": values}).dropna()
    steps = known.groupby(np.floor(known.time / STEP_S + 1e-6))
    return pd.Series(steps.value.median().to_numpy(), index=steps.time.min().to_numpy())


def running_median(series: pd.Series, hold_s: float) -> pd.Series:
    """Over `hold_s` of observed time, and no fewer than ten steps. NaN in segments shorter than that."""
    window = _window(series, hold_s)
    segments = _segment_ids(series)
    smooth = series.groupby(segments).transform(
        lambda part: part.rolling(window | 1, center=True, min_periods=window // 2 + 1).median()
    )
    return smooth.where(np.bincount(segments)[segments] >= window)


def spans_over(smooth: pd.Series, limit: float, hold_s: float) -> list[Span]:
    """Where a running median reaches `limit`, and stays near it or over it for `hold_s`."""
    times = smooth.index.to_numpy()
    values = smooth.to_numpy()
    segments = _segment_ids(smooth)
    rows = np.flatnonzero(values >= limit - HYSTERESIS_C)
    runs = np.split(rows, np.flatnonzero((np.diff(rows) > 1) | (np.diff(segments[rows]) > 0)) + 1)
    spans: list[Span] = []
    window = _window(smooth, hold_s)
    for run in runs:
        if not len(run) or values[run].max() < limit:
            continue
        # The series may hover near the limit for long before it rises.
        core = run[values[run] >= min(limit, np.percentile(values[run], 25))]
        start_s = float(times[core[0]])
        end_s = float(times[core[-1]])
        if spans and start_s - spans[-1].end_s <= MERGE_GAP_S and len(run) >= window / 2:
            spans[-1] = Span(spans[-1].start_s, end_s)
        elif len(run) >= window:
            spans.append(Span(start_s, end_s))
    return spans


def robust_sd(values: np.ndarray) -> float:
    """A standard deviation that a few wild values leave alone. 0 for no values."""
    values = values[np.isfinite(values)]
    return float(1.4826 * np.median(np.abs(values - np.median(values)))) if len(values) else 0.0


def _window(series: pd.Series, hold_s: float) -> int:
    step_s = float(np.median(np.diff(series.index))) if len(series) > 1 else STEP_S
    return max(MIN_STEPS, round(hold_s / step_s))


def _segment_ids(series: pd.Series) -> np.ndarray:
    times = series.index.to_numpy(dtype=float)
    longest = max(MAX_GAP_S, 3 * np.median(np.diff(times))) if len(times) > 1 else MAX_GAP_S
    return (np.diff(times, prepend=times[:1]) > longest).cumsum()
