"""Birds that stay warmer or colder than their cage mates, or beyond a fixed limit.

Tracks break whenever hens huddle or trade places between frames. So the rules follow the most extreme
bird of each frame, then the second and the third, and a track only names the bird afterwards.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mmhen.progress import format_duration
from mmhen.temperature.episodes import (
    HYSTERESIS_C,
    STEP_S,
    Episode,
    downsample,
    robust_sd,
    running_median,
    spans_over,
)
from mmhen.temperature.mates import MIN_MATES, from_mates
from mmhen.temperature.options import AlertRules

RANKS = 3
OUTLIER_SD = 2.5
NOISE_MARGIN_SD = 0.6
USUAL_MARGIN_C = 0.3
USUAL_MARGIN_SD = 4.5
MIN_HISTORY_S = 6 * 3600
MIN_HISTORY_STEPS = 100
BODY_LAG_C = 0.5
"""A low hottest region counts only if the body is nearly as cold: a head that is turned away gives one."""
BODY_ALONE_C = 2.0
"""How much further the body must fall where no head stands out from it, as in a dead bird."""
_MIN_LONE_SHARE = 0.1
_MIN_TRACK_SHARE = 0.6


@dataclass(frozen=True)
class RuleResult:
    """One rule over one cage. `smooth` and `limit_c` are negative for birds colder than their mates."""

    kind: str
    smooth: pd.Series
    """The running median of each frame's most extreme bird, by time. NaN where nothing could be judged."""
    limit_c: float
    episodes: list[Episode] = field(default_factory=list)


def apply_bird_rules(readings: pd.DataFrame, rules: AlertRules) -> list[RuleResult]:
    """`readings` are one cage's, from `with_mates`, in the order of their seconds `t`."""
    lone = ~readings.group.to_numpy()
    hidden = readings.head_hidden.to_numpy()
    hottest, mates = _from_mates_without_outliers(readings, lone & ~hidden)
    # A huddle's hottest region reads high. So it may stand in for a scarce mate only in the warm rule.
    with_huddles, mates_with_huddles = from_mates(readings, "hottest_c", ~hidden)
    hottest[mates < MIN_MATES] = np.nan
    warm = np.where((mates < MIN_MATES) & (mates_with_huddles >= MIN_MATES), with_huddles, hottest)

    whole = lone & ~readings.partial.to_numpy() & ~readings.at_least.to_numpy()
    body, bodies = from_mates(readings, "median_c", lone, bounded=False)
    readings = readings.assign(body=body)
    body = np.where(bodies < MIN_MATES, np.nan, body)
    cold = np.where(hidden, -body - BODY_ALONE_C, np.minimum(-hottest, BODY_LAG_C - body))

    noise = robust_sd(warm[lone & ~hidden & ~readings.at_least.to_numpy()])
    relative = (
        _Rule("bird_warm", 1, readings, warm, warm),
        _Rule("bird_cold", -1, readings, np.where(whole, cold, np.nan), np.where(hidden, body, hottest)),
    )
    rule_results = [rule.apply(rules.hold_s, rules.mates_c, noise) for rule in relative]

    calibrated = readings.hottest_c.where(readings.calibrated).to_numpy()
    if rules.above_c is not None:
        rule_results.append(
            _Rule("hottest_above", 1, readings, calibrated, calibrated).apply(rules.hold_s, rules.above_c)
        )
    if rules.below_c is not None:
        scores = np.where(whole & ~hidden, -calibrated, np.nan)
        rule_results.append(
            _Rule("hottest_below", -1, readings, scores, calibrated).apply(rules.hold_s, -rules.below_c)
        )
    return rule_results


def _from_mates_without_outliers(
    readings: pd.DataFrame, is_mate: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One fever shifts the median by enough to tip the coolest healthy bird into an alert too."""
    rough, mates = from_mates(readings, "hottest_c", is_mate)
    is_outlier = np.abs(rough) > OUTLIER_SD * robust_sd(rough[is_mate])
    fine, left = from_mates(readings, "hottest_c", is_mate & ~is_outlier)
    return np.where(left >= MIN_MATES, fine, rough), mates


class _Rule:
    """`scores` rise with the cause for alarm, and `values` are what an alert quotes."""

    def __init__(
        self, kind: str, sign: int, readings: pd.DataFrame, scores: np.ndarray, values: np.ndarray
    ) -> None:
        self.kind = kind
        self.sign = sign
        columns = ["t", "frame", "track_id", "group", "at_least", "body"]
        table = readings[columns].assign(score=scores, value=values, confidence=readings.get("score", 1))
        table = table[np.isfinite(scores)]
        table = table.iloc[np.lexsort((-table.score.to_numpy(), table.frame.to_numpy(), table.t.to_numpy()))]
        self.table = table.assign(place=table.groupby("frame").cumcount())

    def apply(self, hold_s: float, min_limit: float, noise: float | None = None) -> RuleResult:
        """With the `noise` of single readings, the limit rises from `min_limit` to stay clear of it."""
        episodes: list[Episode] = []
        for place in range(RANKS):
            picks = self.table[self.table.place == place]
            smooth = running_median(downsample(picks.t.to_numpy(), picks.score.to_numpy()), hold_s)
            if place == 0:
                first = smooth
                limit = min_limit if noise is None else self._limit(smooth, min_limit, noise)
            spans = spans_over(smooth, limit, hold_s)
            if not spans:
                break
            for start_s, end_s in spans:
                overlapping = [
                    other for other in episodes if other.start_s <= end_s and start_s <= other.end_s
                ]
                if len(overlapping) >= place:
                    episodes.append(self._episode(place, start_s, end_s, limit, overlapping))
        return RuleResult(self.kind, self.sign * first, self.sign * limit, episodes)

    def _limit(self, smooth: pd.Series, min_limit: float, noise: float) -> float:
        """A limit above what the most extreme bird usually reaches or, in a short record, would by chance."""
        birds = max(1, len(self.table) / max(1, self.table.frame.nunique()))
        by_chance = max(min_limit, float(ndtri(0.5 ** (1 / birds)) + NOISE_MARGIN_SD) * noise)
        known = smooth.dropna()
        if len(known) < MIN_HISTORY_STEPS or known.index[-1] - known.index[0] < MIN_HISTORY_S:
            return by_chance
        # The quiet end of the record gives its mean and SD, however long a bird was ill.
        tenth, quarter = np.percentile(known, (10, 25))
        sd = (quarter - tenth) / (ndtri(0.25) - ndtri(0.1))
        # The two caps keep a bird that is ill throughout from passing for usual.
        usual = min(quarter - ndtri(0.25) * sd, by_chance)
        return max(min_limit, float(usual + max(USUAL_MARGIN_C, min(USUAL_MARGIN_SD * sd, noise))))

    def _episode(
        self, place: int, start_s: float, end_s: float, limit: float, others: list[Episode]
    ) -> Episode:
        during = self.table.iloc[slice(*self.table.t.searchsorted([start_s, end_s + STEP_S - 1e-3]))]
        beyond = during[during.score >= limit - HYSTERESIS_C]
        picks = beyond[beyond.place == place]
        group = bool((~picks.group).mean() < _MIN_LONE_SHARE)
        track_id = None
        picks = picks[picks.group == group]
        held = beyond.track_id.value_counts() / during.frame.nunique()
        free = held[(held >= _MIN_TRACK_SHARE) & ~held.index.isin([other.track_id for other in others])]
        if len(free) and not group:
            track_id = int(free.index[0])
            picks = during[during.track_id.isin([track_id])]
        value = float(picks.value.median())
        at_least = bool(picks.at_least.mean() >= 0.5)
        # Of the more typical half, the picture shows the one that the model was surest of.
        off = (picks.value - value).abs().sort_values(kind="stable")
        row = int(picks.confidence[off.index[: len(off) // 2 + 1]].idxmax())
        episode = Episode(
            self.kind, start_s, end_s, value, self.sign * limit, "", row, track_id, at_least, group
        )
        if group and self.kind == "bird_warm":
            stands_out = value - max(0, picks.body.fillna(0).median()) >= limit - HYSTERESIS_C
            episode = replace(episode, kind="group_warm", is_alert=bool(stands_out))
        return replace(episode, reason=_reason(episode, again=any(other.is_alert for other in others)))


def _reason(episode: Episode, again: bool) -> str:
    bound = "at least " * episode.at_least
    lasting = format_duration(episode.end_s - episode.start_s)
    if episode.kind.startswith("hottest"):
        side = episode.kind.removeprefix("hottest_")
        what = (
            f"at {bound}{episode.value_c:.1f} °C for {lasting}, which is {side} the limit of "
            f"{episode.limit_c:g} °C"
        )
    else:
        side = "above" if episode.limit_c > 0 else "below"
        what = (
            f"{bound}{abs(episode.value_c):.1f} °C {side} the median of the other birds in the cage for "
            f"{lasting} (limit {abs(episode.limit_c):.1f} °C)"
        )
    if not episode.is_alert:
        return (
            f"A huddle's hottest spot stayed {what}, but the whole huddle was warm, which is normal for a "
            "huddle."
        )
    if episode.group:
        return f"The hottest region of a huddle stayed {what}. It is not known which bird this was."
    if episode.track_id is not None:
        return f"The hottest region of the bird with track {episode.track_id} stayed {what}."
    return (
        f"The hottest region of {'one more' if again else 'a'} bird stayed {what}. The bird could not be "
        "tracked, so it may not have been the same bird all the time."
    )
