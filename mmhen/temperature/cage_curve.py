"""A cage's normal curve by time of day, and the episodes in which the whole cage leaves it."""

from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmhen.progress import format_duration
from mmhen.structures.recording import DAY_S
from mmhen.temperature.episodes import (
    STEP_S,
    Episode,
    downsample,
    robust_sd,
    running_median,
    spans_over,
)
from mmhen.temperature.options import AlertRules

SLOT_S = 900
HALF_WINDOW_S = 3600
"""A slot takes the median from this far on both sides, so that a short upset is not learnt."""
NOISE_MARGIN_SD = 4
DRIFT_MARGIN_C = 0.3
_MIN_BIRDS = 3
_MIN_STEPS = 3


class _Swings(NamedTuple):
    """How far the readings strayed from their normal curves in the baseline, with the camera's drift."""

    birds_c: float
    background_c: float


@dataclass(frozen=True)
class CageCurve:
    against_background: bool
    """The level is the hottest region minus the background, in which the camera's drift cancels."""
    baseline_s: tuple[float, float]
    normal: pd.Series
    """By the second of the day in the middle of each slot. NaN where the baseline has no readings."""
    level: pd.Series
    """The cage's running median, by time."""
    limit_c: float
    judged: bool
    """Some readings lie outside the baseline, at a time of day that it covers."""
    episodes: list[Episode]

    def expected(self, times: np.ndarray) -> np.ndarray:
        return _expected(self.normal, times)


def fit_cage_curve(readings: pd.DataFrame, rules: AlertRules, referenced: bool = False) -> CageCurve | None:
    """`referenced` frames were each set against a patch of known temperature, and so have no drift.

    With clock times, `t` counts from midnight on 1 January 1970. None if the baseline has too few readings.
    """
    lone = readings[~readings.group & ~readings.head_hidden & readings.hottest_c.notna()]
    frames = (
        lone.assign(hottest_c=lone.hottest_c.mask(lone.at_least, np.inf))
        .groupby("frame")
        .agg(
            t=("t", "first"),
            hottest_c=("hottest_c", "median"),
            back=("background_c", "first"),
            n=("t", "size"),
        )
    )
    # A median that rests on the end of the scale still shows a rise, at that end's value.
    frames["at_least"] = ~np.isfinite(frames.hottest_c)
    frames["hottest_c"] = lone.groupby("frame").hottest_c.median()
    frames["level"] = frames.hottest_c if referenced else frames.hottest_c - frames.back
    frames = frames[(frames.n >= _MIN_BIRDS) & frames.level.notna()].sort_values("t")
    if frames.empty:
        return None
    baseline_s = _baseline(rules.baseline, frames.t.iloc[0], frames.t.iloc[-1])
    in_baseline = frames.t.between(*baseline_s, inclusive="left")
    learnt = frames[in_baseline & ~frames.at_least]
    normal, normal_hottest = (
        _normal(downsample(learnt.t, learnt[column])) for column in ("level", "hottest_c")
    )
    if normal.isna().all():
        return None

    hold_s = 2 * rules.hold_s
    frames["off"] = frames.level - _expected(normal, frames.t)
    frames["bird_change"] = frames.hottest_c - _expected(normal_hottest, frames.t)
    noise = robust_sd(running_median(downsample(learnt.t, frames.off[learnt.index]), hold_s).to_numpy())
    limit_c = max(rules.cage_c, NOISE_MARGIN_SD * noise)
    usual = frames.loc[learnt.index]
    swings = _Swings(
        *(
            np.abs(running_median(downsample(usual.t, change), hold_s)).max()
            for change in (usual.bird_change, usual.bird_change - usual.off)
        )
    )
    later = frames[~in_baseline]
    episodes = []
    judged = False
    for sign, part in ((1, later), (-1, later[~later.at_least])):
        smooth = running_median(downsample(part.t, sign * part.off), hold_s)
        judged |= bool(smooth.notna().any())
        for start_s, end_s in spans_over(smooth, limit_c, hold_s):
            during = part[part.t.between(start_s, end_s + STEP_S, inclusive="left") & part.off.notna()]
            episodes.append(_episode(during, lone, sign * limit_c, referenced, swings))
    level = running_median(downsample(frames.t, frames.level), hold_s)
    return CageCurve(not referenced, baseline_s, normal, level, limit_c, judged, episodes)


def _baseline(
    baseline: float | tuple[date, date] | None, first_s: float, last_s: float
) -> tuple[float, float]:
    if isinstance(baseline, tuple):
        first, last = ((day - date(1970, 1, 1)).days for day in baseline)
        return first * DAY_S, (last + 1) * DAY_S
    days = baseline or float(np.clip(round((last_s - first_s) / DAY_S) // 2, 1, 3))
    return first_s, first_s + days * DAY_S


def _normal(series: pd.Series) -> pd.Series:
    of_day = series.index.to_numpy(dtype=float) % DAY_S
    values = series.to_numpy()
    middles = np.arange(SLOT_S / 2, DAY_S, SLOT_S)
    normal = np.full(len(middles), np.nan)
    for slot, middle in enumerate(middles):
        away = np.abs((of_day - middle + DAY_S / 2) % DAY_S - DAY_S / 2)
        if (away <= HALF_WINDOW_S / 2).any() and (near := away <= HALF_WINDOW_S).sum() >= _MIN_STEPS:
            normal[slot] = np.median(values[near])
    return pd.Series(normal, index=middles)


def _expected(normal: pd.Series, times: np.ndarray) -> np.ndarray:
    return normal.to_numpy()[(np.asarray(times) % DAY_S // SLOT_S).astype(int)]


def _episode(
    during: pd.DataFrame, lone: pd.DataFrame, limit_c: float, referenced: bool, swings: _Swings
) -> Episode:
    off = float(during.off.median())
    bird_change = float(during.bird_change.median())
    start_s = during.t.iloc[0]
    end_s = during.t.iloc[-1]
    at_least = bool(during.at_least.mean() >= 0.5)
    row = (lone.frame == (during.off - off).abs().idxmin()).idxmax()
    kind, side = ("cage_warm", "above") if limit_c > 0 else ("cage_cold", "below")
    what = (
        f"{'at least ' * at_least}{abs(off):.1f} °C {side} the normal curve for "
        f"{format_duration(end_s - start_s)} (limit {abs(limit_c):.1f} °C)"
    )
    # A house that cools under a camera that drifts up looks like a warm cage. It is the birds only if they
    # moved further than drift has taken them before, and the background did not move the other way.
    sign = np.sign(limit_c)
    birds_moved = sign * bird_change >= max(abs(limit_c), swings.birds_c + DRIFT_MARGIN_C)
    house_moved = sign * (off - bird_change) > swings.background_c + DRIFT_MARGIN_C
    is_alert = referenced or (birds_moved and not house_moved)
    if referenced:
        reason = f"The birds' hottest regions stayed {what}."
    else:
        reason = (
            f"Relative to the background, the birds' hottest regions stayed {what}. The raw readings, which "
            f"include any drift of the camera, show that the birds changed by {bird_change:+.1f} °C and the "
            f"background by {bird_change - off:+.1f} °C"
            + ("." if is_alert else ", so the change may be in the house rather than in the birds.")
        )
    return Episode(
        kind, start_s, end_s, off, limit_c, reason, int(row), None, at_least, is_alert=bool(is_alert)
    )
