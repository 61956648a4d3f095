"""Applies the alert rules to one cage's readings."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mmhen.temperature.bird_alerts import RuleResult, apply_bird_rules
from mmhen.temperature.cage_curve import CageCurve, fit_cage_curve
from mmhen.temperature.episodes import Episode
from mmhen.temperature.options import AlertRules


@dataclass(frozen=True)
class Timeline:
    """A cage's readings that share one axis of time."""

    name: str
    """Empty for the clock. Otherwise the recording from whose start the seconds count."""
    readings: pd.DataFrame
    rule_results: list[RuleResult]
    curve: CageCurve | None

    @property
    def episodes(self) -> list[Episode]:
        found = [episode for result in self.rule_results for episode in result.episodes]
        return sorted(
            found + (self.curve.episodes if self.curve else []), key=lambda one: (one.start_s, one.kind)
        )

    @property
    def birds_judged(self) -> bool:
        return bool(self.rule_results[0].smooth.notna().any())


def timelines(readings: pd.DataFrame, rules: AlertRules, referenced: bool) -> list[Timeline]:
    """`readings` come from `with_mates`, with a `timeline` and their seconds `t` on it, or NaN."""
    timed = readings[np.isfinite(readings.t) & readings.hottest_c.notna()].sort_values("t", kind="stable")
    return [
        Timeline(str(name), part, apply_bird_rules(part, rules), fit_cage_curve(part, rules, referenced))
        for name, part in timed.groupby("timeline")
    ]
