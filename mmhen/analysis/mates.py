"""Each bird against her cage mates in the same frame, which takes out the camera's drift and the hour."""

import numpy as np
import pandas as pd

HIDDEN_HEAD_C, SPELL_S = 2.0, 1800
"""A head is out of view if it stands out from the plumage by so much less than most in that half hour."""
FEWEST_MATES = 3
"""For an alert. Of two mates, one with a fever would make the healthy bird look cold."""


def with_mates(readings: pd.DataFrame) -> pd.DataFrame:
    """One cage's readings, with `head_hidden`, `mates`, and the differences from mates and background."""
    lone = ~readings.group.to_numpy()
    # A hen with her head out of sight shows only plumage, and would make every mate look feverish.
    contrast = (readings.head_c - readings.median_c).where(lone)
    spells = (readings.t // SPELL_S).fillna(-1.5 - readings.frame)
    usual = spells.map(contrast.groupby(spells).quantile(0.75))
    hidden = (contrast < usual - HIDDEN_HEAD_C).to_numpy()
    readings = readings.assign(head_hidden=hidden & ~readings.at_least.to_numpy())
    head, mates = from_mates(readings, "head_c", lone & ~readings.head_hidden.to_numpy())
    return readings.assign(
        mates=np.where(lone, mates, 0),
        head_vs_mates_c=np.where(lone, head, np.nan),
        mean_vs_mates_c=np.where(lone, from_mates(readings, "mean_c", lone)[0], np.nan),
        head_vs_background_c=readings.head_c - readings.background_c,
        mean_vs_background_c=readings.mean_c - readings.background_c,
    )


def from_mates(
    readings: pd.DataFrame, column: str, is_mate: np.ndarray, bounded: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Each value less the median of the other mates in its frame, and how many those are.

    With `bounded`, a reading that is only "at least" may be any higher: a median that rests on it is unknown.
    """
    values = readings[column].to_numpy(dtype=float)
    frames = pd.factorize(readings.frame)[0]
    rows = np.flatnonzero(is_mate & np.isfinite(values))
    if not len(rows):
        return np.full(len(values), np.nan), np.zeros(len(values), int)
    ranked = np.where(readings.at_least.to_numpy() & bounded, np.inf, values)
    rows = rows[np.lexsort((ranked[rows], frames[rows]))]
    counts = np.bincount(frames[rows], minlength=frames.max() + 1)
    first = (counts.cumsum() - counts)[frames]
    own = np.full(len(values), len(values))
    own[rows] = np.arange(len(rows)) - first[rows]
    others = counts[frames] - (own < len(values))
    low, high = (
        ranked[rows[np.clip(first + place + (place >= own), 0, len(rows) - 1)]]
        for place in ((others - 1) // 2, others // 2)
    )
    median = (low + high) / 2
    return np.where((others > 0) & np.isfinite(median), values - median, np.nan), others
