"""The spans for which a noisy series stays over a limit, and the rules and findings of the alerts."""

import math
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmhen.errors import InputError

STEP_S = 10.0
"""Faster footage is thinned to this step, so that every frame rate gives the same alerts."""
FEWEST_STEPS = 10
RELEASE_C = 0.2
"""An episode lasts until the series is this far back inside its limit."""
REJOIN_S = 15 * 60
LONGEST_GAP_S = 2 * 3600


@dataclass(frozen=True)
class AlertRules:
    mates_c: float = 0.9
    """The least difference from cage mates that counts. A noisy cage gets a wider limit."""
    cage_c: float = 1.0
    """The same for a cage against its normal curve."""
    hold_s: float = 300.0
    """How long a bird must stay beyond her limit. A cage must stay for twice as long."""
    baseline: float | tuple[date, date] | None = None
    """So many days from the first reading, or a first and last day. By default half the days, from 1 to 3."""
    above_c: float | None = None
    """Limits on the head temperature itself, for calibrated frames."""
    below_c: float | None = None

    def __post_init__(self) -> None:
        positive = {"--mates-limit": self.mates_c, "--cage-limit": self.cage_c, "--hold": self.hold_s / 60}
        if isinstance(self.baseline, int | float):
            positive["--baseline"] = self.baseline
        problems = [
            f"{option} {value:g}: give a number above 0."
            for option, value in positive.items()
            if not 0 < value < math.inf
        ]
        for option, value in (("--above", self.above_c), ("--below", self.below_c)):
            if value is not None and not -50 < value < 70:
                problems.append(f"{option} {value:g}: is no head temperature. Give it in °C.")
        if self.above_c is not None and self.below_c is not None and self.below_c >= self.above_c:
            problems.append(f"--below {self.below_c:g}: must lie under --above {self.above_c:g}.")
        if isinstance(self.baseline, tuple) and self.baseline[0] > self.baseline[1]:
            problems.append(f"--baseline {self.baseline[0]},{self.baseline[1]}: give the first day first.")
        if problems:
            raise InputError(*problems)


@dataclass(frozen=True)
class Episode:
    kind: str
    start_s: float
    end_s: float
    value_c: float
    """The median over the episode, of a difference or of the head temperature."""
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


def thinned(times: np.ndarray, values: np.ndarray) -> pd.Series:
    """The median of the known values in each step, indexed by the time of the first."""
    known = pd.DataFrame({"time": times, "value": values}).dropna()
    steps = known.groupby(np.floor(known.time / STEP_S + 1e-6))
    return pd.Series(steps.value.median().to_numpy(), index=steps.time.min().to_numpy())


def running_median(series: pd.Series, hold_s: float) -> pd.Series:
    """Over `hold_s` of observed time, and no fewer than ten steps. NaN in stretches shorter than that."""
    window, stretches = _window(series, hold_s), _stretches(series)
    smooth = series.groupby(stretches).transform(
        lambda part: part.rolling(window | 1, center=True, min_periods=window // 2 + 1).median()
    )
    return smooth.where(np.bincount(stretches)[stretches] >= window)


def spans_over(smooth: pd.Series, limit: float, hold_s: float) -> list[Span]:
    """Where a running median reaches `limit`, and stays near it or over it for `hold_s`."""
    times, values, stretches = smooth.index.to_numpy(), smooth.to_numpy(), _stretches(smooth)
    rows = np.flatnonzero(values >= limit - RELEASE_C)
    runs = np.split(rows, np.flatnonzero((np.diff(rows) > 1) | (np.diff(stretches[rows]) > 0)) + 1)
    spans: list[Span] = []
    window = _window(smooth, hold_s)
    for run in runs:
        if not len(run) or values[run].max() < limit:
            continue
        # The series may hover near the limit for long before it rises.
        core = run[values[run] >= min(limit, np.percentile(values[run], 25))]
        start_s, end_s = float(times[core[0]]), float(times[core[-1]])
        if spans and start_s - spans[-1].end_s <= REJOIN_S and len(run) >= window / 2:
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
    return max(FEWEST_STEPS, round(hold_s / step_s))


def _stretches(series: pd.Series) -> np.ndarray:
    times = series.index.to_numpy(dtype=float)
    longest = max(LONGEST_GAP_S, 3 * np.median(np.diff(times))) if len(times) > 1 else LONGEST_GAP_S
    return (np.diff(times, prepend=times[:1]) > longest).cumsum()
