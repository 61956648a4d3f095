"""Weeks of simulated readings from one cage, with no pictures: what a detector and a tracker would give."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmhen.structures.recording import DAY_S

ALONE, HUDDLED, HEAD_HIDDEN, UNSEEN = range(4)


@dataclass(frozen=True)
class Conditions:
    birds: int = 10
    step_s: float = 10
    spread_c: float = 0.3
    """The SD between birds. Each keeps her own level throughout."""
    noise_c: float = 0.3
    rhythm_c: float = 0.5
    drift_c: float = 1.0
    shares: tuple[float, float, float, float] = (0.65, 0.2, 0.1, 0.05)
    """Of a hen's time: alone, in the huddle, with her head out of sight, and missed by the detector."""
    spell_s: float = 60
    """The mean time until she chooses anew among those."""
    track_s: float = 120
    """The mean time until a track breaks, and until it jumps to another bird. It also ends with her spell."""


class Fever(NamedTuple):
    bird: int | slice
    start_s: float
    end_s: float
    rise_c: float


def daily_rhythm(times: np.ndarray, reach_c: float) -> np.ndarray:
    """Highest at two in the afternoon."""
    return reach_c * np.cos(2 * np.pi * (times / DAY_S - 14 / 24))


def camera_drift(
    rng: np.random.Generator, times: np.ndarray, reach_c: float, turn_s: float = 1800
) -> np.ndarray:
    """Wanders anywhere within ±`reach_c`, and jumps now and then, as when the shutter recalibrates."""
    turns = np.concatenate([[0], rng.exponential(turn_s, int(3 * times[-1] / turn_s) + 9).cumsum()])
    turns = np.sort(np.concatenate([turns, turns[1::4] + 1e-3]))
    return np.interp(times, turns, rng.uniform(-reach_c, reach_c, len(turns)))


def simulate_readings(
    seed: int, seconds: float, fevers: tuple[Fever, ...] = (), conditions: Conditions | None = None
) -> pd.DataFrame:
    """A row a lone bird or huddle and frame. `bird` is the truth, and -1 for a huddle."""
    given = conditions or Conditions()
    rng = np.random.default_rng(seed)
    times = np.arange(0, seconds, given.step_s)
    shape = len(times), given.birds
    drift = camera_drift(rng, times, given.drift_c)
    shift = (daily_rhythm(times, given.rhythm_c) + drift)[:, None] + np.zeros(shape)
    for bird, start_s, end_s, rise_c in fevers:
        shift[(times >= start_s) & (times < end_s), bird] += rise_c
    head = 38.6 + rng.normal(0, given.spread_c, given.birds) + shift + rng.normal(0, given.noise_c, shape)
    body = 30 + rng.normal(0, 2 * given.spread_c, given.birds) + shift + rng.normal(0, given.noise_c, shape)

    spells = (rng.random(shape) < given.step_s / given.spell_s).cumsum(axis=0)
    states = np.take_along_axis(
        rng.choice(4, (spells.max() + 1, given.birds), p=given.shares), spells, axis=0
    )
    states[(states == HUDDLED) & ((states == HUDDLED).sum(axis=1, keepdims=True) < 2)] = ALONE
    head -= (states == HEAD_HIDDEN) * rng.uniform(1, 7, shape)
    tracks = _tracks(rng, np.isin(states, (ALONE, HEAD_HIDDEN)), given.step_s / given.track_s)

    # The last column is the huddle, which shows its hottest head.
    huddled = states == HUDDLED
    head = np.column_stack([head, np.where(huddled, head, -np.inf).max(axis=1)])
    body = np.column_stack([body, (body * huddled).sum(axis=1) / np.maximum(huddled.sum(axis=1), 1)])
    frames, columns = np.nonzero(np.column_stack([tracks > 0, huddled.any(axis=1)]))
    group = columns == given.birds
    background = 22 + daily_rhythm(times - 7200, 1.0) + drift + rng.normal(0, 0.1, len(times))
    return pd.DataFrame(
        {
            "frame": frames,
            "t": times[frames],
            "bird": np.where(group, -1, columns),
            "track_id": pd.Series(tracks[frames, columns % given.birds], dtype="Int64").mask(group),
            "group": group,
            "partial": False,
            "hottest_c": head[frames, columns],
            "median_c": body[frames, columns],
            "mean_c": body[frames, columns] + 0.4,
            "at_least": False,
            "background_c": background[frames],
            "calibrated": False,
        }
    )


def _tracks(rng: np.random.Generator, seen: np.ndarray, rate: float) -> np.ndarray:
    """An id for each frame and bird, or 0 where she is not seen alone."""
    frames, birds = seen.shape
    breaks = (rng.random(seen.shape) < rate) | ~np.roll(seen, 1, axis=0)
    swaps = rng.random(frames) < rate * birds / 2
    pairs = rng.integers(birds, size=(frames, 2))
    fresh = np.arange(seen.size).reshape(seen.shape) + birds + 1
    tracks = np.zeros(seen.shape, int)
    now = np.arange(birds) + 1
    for frame in range(frames):
        if swaps[frame]:
            now[pairs[frame]] = now[pairs[frame, ::-1]]
        tracks[frame] = now = np.where(breaks[frame], fresh[frame], now)
        now = now.copy()
    return tracks * seen
