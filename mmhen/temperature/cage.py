"""All that is found in one cage's readings."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mmhen.temperature.bird_alerts import Watch, watch_birds
from mmhen.temperature.cage_curve import CageCurve, watch_cage
from mmhen.temperature.episodes import AlertRules, Episode


@dataclass(frozen=True)
class Timeline:
    """A cage's readings that share one axis of time."""

    name: str
    """Empty for the clock. Otherwise the recording from whose start the seconds count."""
    readings: pd.DataFrame
    watches: list[Watch]
    curve: CageCurve | None

    @property
    def episodes(self) -> list[Episode]:
        found = [episode for watch in self.watches for episode in watch.episodes]
        return sorted(
            found + (self.curve.episodes if self.curve else []), key=lambda one: (one.start_s, one.kind)
        )

    @property
    def birds_judged(self) -> bool:
        return bool(self.watches[0].smooth.notna().any())


def timelines(readings: pd.DataFrame, rules: AlertRules, referenced: bool) -> list[Timeline]:
    """`readings` come from `with_mates`, with a `timeline` and their seconds `t` on it, or NaN."""
    timed = readings[np.isfinite(readings.t) & readings.head_c.notna()].sort_values("t", kind="stable")
    return [
        Timeline(str(name), part, watch_birds(part, rules), watch_cage(part, rules, referenced))
        for name, part in timed.groupby("timeline")
    ]
