"""A time budget: how many bouts there were, and how long."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Budget:
    """What cannot be computed is NaN."""

    count: int
    total_s: float
    mean_s: float
    sd_s: float
    """The sample deviation, with n − 1."""

    @classmethod
    def of(cls, durations_s: ArrayLike) -> "Budget":
        lengths = np.asarray(durations_s, dtype=np.float64)
        return cls(
            len(lengths),
            float(lengths.sum()),
            float(lengths.mean()) if len(lengths) else math.nan,
            float(lengths.std(ddof=1)) if len(lengths) > 1 else math.nan,
        )


def median_length(durations_s: np.ndarray, cut_start: np.ndarray, cut_end: np.ndarray) -> float:
    """Kaplan and Meier's median, for which a bout cut at its end lasted at least that long.

    Bouts whose start was not seen are left out: long bouts are the likeliest to be under way.
    """
    from scipy import stats

    if not (~cut_start & ~cut_end).any():
        return math.nan
    lengths = stats.CensoredData.right_censored(durations_s[~cut_start], cut_end[~cut_start])
    lasting = stats.ecdf(lengths).sf
    below_half = lasting.quantiles[lasting.probabilities <= 0.5 + 1e-12]
    return float(below_half[0]) if len(below_half) else math.nan
