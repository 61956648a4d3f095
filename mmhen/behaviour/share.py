"""The share of the flock's time in a behaviour, with an interval that respects its autocorrelation."""

import math

import numpy as np
from scipy import fft, special

FEWEST_STEPS = 30
_MOST_STEPS = 360
_WAVES = (2, 12)
_SPELLS_PER_WAVE = 15


def share_interval(seconds: np.ndarray, possible: np.ndarray) -> tuple[float, float, float]:
    """The share and its 95% interval, from bird-seconds in the behaviour and in all, step by step in time.

    The variance comes from the series' slowest cosine waves, which are nearly independent however alike
    neighbouring frames are. The longer the series' memory, the fewer are used, and Student's t allows for
    how few. The interval is made on the logit scale. It is NaN for too short or steady a series.
    """
    share = float(seconds.sum() / possible.sum())
    if len(seconds) < FEWEST_STEPS or not 0 < share < 1:
        return share, math.nan, math.nan
    edges = np.unique(np.linspace(0, len(seconds), _MOST_STEPS, endpoint=False).astype(int))
    residuals = np.add.reduceat(seconds - share * possible, edges) * len(edges) / possible.sum()
    if np.abs(residuals).max() < 1e-9:
        return share, math.nan, math.nan
    waves = int(np.clip(len(residuals) / _memory(residuals) / _SPELLS_PER_WAVE, *_WAVES))
    error = math.sqrt(np.mean(fft.dct(residuals, norm="ortho")[1 : waves + 1] ** 2) / len(residuals))
    reach = special.stdtrit(waves, 0.975) * error / (share * (1 - share))
    low, high = special.expit(special.logit(share) + np.array([-reach, reach])).tolist()
    return share, low, high


def _memory(residuals: np.ndarray) -> float:
    """How many steps are worth one independent one: the autocorrelations, summed while they are positive."""
    likeness = np.correlate(residuals, residuals, "full")[len(residuals) - 1 :] / (residuals @ residuals)
    return float(2 * likeness[: np.argmax(np.r_[likeness, 0] <= 0)].sum() - 1)
