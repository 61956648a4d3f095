"""Birds that stay warmer or colder than their cage mates, or beyond a fixed limit.

Tracks break whenever hens huddle or trade places between frames. So the rules follow the most extreme
bird of each frame, then the second and the third, and a track only names her afterwards.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mmhen.progress import format_duration
from mmhen.temperature.episodes import (
    RELEASE_C,
    STEP_S,
    AlertRules,
    Episode,
    robust_sd,
    running_median,
    spans_over,
    thinned,
)
from mmhen.temperature.mates import FEWEST_MATES, from_mates

RANKS = 3
ODD_MATE_SD = 2.5
CLEAR_OF_NOISE_SD = 0.6
CLEAR_OF_USUAL_C, CLEAR_OF_USUAL_SD = 0.3, 4.5
USUAL_FROM_S, USUAL_FROM_STEPS = 6 * 3600, 100
BODY_LAG_C = 0.5
"""A cold head counts only if the body is nearly as cold: a head that is turned away reads low as well."""
BODY_ALONE_C = 2.0
"""How much further the body must fall where no head stands out from it, as in a dead bird."""
_FEWEST_ALONE = 0.1
_HELD = 0.6


@dataclass(frozen=True)
class Watch:
    """One rule over one cage. `smooth` and `limit_c` are negative for birds colder than their mates."""

    kind: str
    smooth: pd.Series
    """The running median of each frame's most extreme bird, by time. NaN where nothing could be judged."""
    limit_c: float
    episodes: list[Episode] = field(default_factory=list)


def watch_birds(readings: pd.DataFrame, rules: AlertRules) -> list[Watch]:
    """`readings` are one cage's, from `with_mates`, in the order of their seconds `t`."""
    lone, hidden = ~readings.group.to_numpy(), readings.head_hidden.to_numpy()
    head, mates = _from_ordinary_mates(readings, lone & ~hidden)
    # A huddle's hottest head reads high. So huddles may stand in for scarce mates, but only in the warm rule.
    with_huddles, company = from_mates(readings, "head_c", ~hidden)
    head[mates < FEWEST_MATES] = np.nan
    warm = np.where((mates < FEWEST_MATES) & (company >= FEWEST_MATES), with_huddles, head)

    whole = lone & ~readings.partial.to_numpy() & ~readings.at_least.to_numpy()
    body, bodies = from_mates(readings, "median_c", lone, bounded=False)
    readings, body = readings.assign(body=body), np.where(bodies < FEWEST_MATES, np.nan, body)
    cold = np.where(hidden, -body - BODY_ALONE_C, np.minimum(-head, BODY_LAG_C - body))

    noise = robust_sd(warm[lone & ~hidden & ~readings.at_least.to_numpy()])
    relative = (
        _Rule("bird_warm", 1, readings, warm, warm),
        _Rule("bird_cold", -1, readings, np.where(whole, cold, np.nan), np.where(hidden, body, head)),
    )
    watches = [rule.watch(rules.hold_s, rules.mates_c, noise) for rule in relative]

    heads = readings.head_c.where(readings.calibrated).to_numpy()
    if rules.above_c is not None:
        watches.append(_Rule("head_above", 1, readings, heads, heads).watch(rules.hold_s, rules.above_c))
    if rules.below_c is not None:
        scores = np.where(whole & ~hidden, -heads, np.nan)
        watches.append(_Rule("head_below", -1, readings, scores, heads).watch(rules.hold_s, -rules.below_c))
    return watches


def _from_ordinary_mates(readings: pd.DataFrame, is_mate: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One fever shifts the median by enough to tip the coolest healthy bird into an alert of her own."""
    rough, mates = from_mates(readings, "head_c", is_mate)
    odd = np.abs(rough) > ODD_MATE_SD * robust_sd(rough[is_mate])
    fine, left = from_mates(readings, "head_c", is_mate & ~odd)
    return np.where(left >= FEWEST_MATES, fine, rough), mates


class _Rule:
    """`scores` rise with the cause for alarm, and `values` are what an alert quotes."""

    def __init__(
        self, kind: str, sign: int, readings: pd.DataFrame, scores: np.ndarray, values: np.ndarray
    ) -> None:
        self.kind, self.sign = kind, sign
        columns = ["t", "frame", "track_id", "group", "at_least", "body"]
        table = readings[columns].assign(score=scores, value=values, sureness=readings.get("score", 1))
        table = table[np.isfinite(scores)]
        table = table.iloc[np.lexsort((-table.score.to_numpy(), table.frame.to_numpy(), table.t.to_numpy()))]
        self.table = table.assign(place=table.groupby("frame").cumcount())

    def watch(self, hold_s: float, least: float, noise: float | None = None) -> Watch:
        """With the `noise` of single readings, the limit rises from `least` to stay clear of it."""
        episodes: list[Episode] = []
        for place in range(RANKS):
            picks = self.table[self.table.place == place]
            smooth = running_median(thinned(picks.t.to_numpy(), picks.score.to_numpy()), hold_s)
            if place == 0:
                first, limit = smooth, least if noise is None else self._limit(smooth, least, noise)
            spans = spans_over(smooth, limit, hold_s)
            if not spans:
                break
            for start_s, end_s in spans:
                overlapping = [
                    other for other in episodes if other.start_s <= end_s and start_s <= other.end_s
                ]
                if len(overlapping) >= place:
                    episodes.append(self._episode(place, start_s, end_s, limit, overlapping))
        return Watch(self.kind, self.sign * first, self.sign * limit, episodes)

    def _limit(self, smooth: pd.Series, least: float, noise: float) -> float:
        """Clear of what the most extreme bird usually reaches here or, in a short record, would by chance."""
        birds = max(1, len(self.table) / max(1, self.table.frame.nunique()))
        by_chance = max(least, float(ndtri(0.5 ** (1 / birds)) + CLEAR_OF_NOISE_SD) * noise)
        known = smooth.dropna()
        if len(known) < USUAL_FROM_STEPS or known.index[-1] - known.index[0] < USUAL_FROM_S:
            return by_chance
        # The quiet end of the record gives its mean and SD, however long a bird was ill.
        tenth, quarter = np.percentile(known, (10, 25))
        sd = (quarter - tenth) / (ndtri(0.25) - ndtri(0.1))
        # The two caps keep a bird that is ill throughout from passing for usual.
        usual = min(quarter - ndtri(0.25) * sd, by_chance)
        return max(least, float(usual + max(CLEAR_OF_USUAL_C, min(CLEAR_OF_USUAL_SD * sd, noise))))

    def _episode(
        self, place: int, start_s: float, end_s: float, limit: float, others: list[Episode]
    ) -> Episode:
        during = self.table.iloc[slice(*self.table.t.searchsorted([start_s, end_s + STEP_S - 1e-3]))]
        beyond = during[during.score >= limit - RELEASE_C]
        picks = beyond[beyond.place == place]
        group, track_id = bool((~picks.group).mean() < _FEWEST_ALONE), None
        picks = picks[picks.group == group]
        held = beyond.track_id.value_counts() / during.frame.nunique()
        free = held[(held >= _HELD) & ~held.index.isin([other.track_id for other in others])]
        if len(free) and not group:
            track_id = int(free.index[0])
            picks = during[during.track_id.isin([track_id])]
        value, at_least = float(picks.value.median()), bool(picks.at_least.mean() >= 0.5)
        # Of the more typical half, the picture shows the one that the model was surest of.
        off = (picks.value - value).abs().sort_values(kind="stable")
        row = int(picks.sureness[off.index[: len(off) // 2 + 1]].idxmax())
        episode = Episode(
            self.kind, start_s, end_s, value, self.sign * limit, "", row, track_id, at_least, group
        )
        if group and self.kind == "bird_warm":
            stands_out = value - max(0, picks.body.fillna(0).median()) >= limit - RELEASE_C
            episode = replace(episode, kind="group_warm", is_alert=bool(stands_out))
        return replace(episode, reason=_reason(episode, again=any(other.is_alert for other in others)))


def _reason(episode: Episode, again: bool) -> str:
    bound, lasting = "at least " * episode.at_least, format_duration(episode.end_s - episode.start_s)
    if episode.kind.startswith("head"):
        side = episode.kind.removeprefix("head_")
        what = f"at {bound}{episode.value_c:.1f} °C for {lasting}, {side} the limit of {episode.limit_c:g} °C"
    else:
        side = "above" if episode.limit_c > 0 else "below"
        what = (
            f"{bound}{abs(episode.value_c):.1f} °C {side} its cage mates "
            f"for {lasting} (limit {abs(episode.limit_c):.1f} °C)"
        )
    if not episode.is_alert:
        return f"A huddle's hottest spot stayed {what}, but the whole huddle was warm, as huddles are."
    if episode.group:
        return f"The hottest head in a huddle stayed {what}. It cannot be put down to one bird."
    if episode.track_id is not None:
        return f"The bird of track {episode.track_id} stayed {what}."
    return (
        f"{'One more' if again else 'A'} bird stayed {what}. No track held, so it may not always be the same."
    )
