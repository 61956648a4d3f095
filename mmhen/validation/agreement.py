"""How well two scorings of one behaviour agree, exactly and without sampling the time.

A model's tracks are not a person's subjects, so what is compared is the number of birds at each moment.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from mmhen.structures.spans import as_spans, count_active, intersect_spans

FEWEST_BLOCKS = 10
_MOST_BLOCKS = 30
_BOUTS_A_BLOCK = 3
_SHORTEST_BLOCK_S = 90.0


@dataclass(frozen=True)
class Timeline:
    """Stretches of observed time in which neither count of birds changes."""

    spans: np.ndarray
    person: np.ndarray
    model: np.ndarray
    person_bouts: np.ndarray
    """The length of each bout that reaches into the observed time."""
    model_bouts: np.ndarray

    @classmethod
    def of(cls, person: ArrayLike, model: ArrayLike, observed: ArrayLike) -> "Timeline":
        """From each side's bouts, and the spans that both observed."""
        bouts, seen = (as_spans(person), as_spans(model)), intersect_spans(observed)
        edges = np.unique(np.concatenate([*bouts, seen]))
        kept = count_active(seen, edges[:-1]) > 0
        spans = np.column_stack([edges[:-1], edges[1:]])[kept]
        elapsed = np.concatenate([[0], np.cumsum(np.diff(edges) * kept)])
        lengths = [np.diff(elapsed[np.searchsorted(edges, own)]).ravel() for own in bouts]
        by_person, by_model = (count_active(own, spans[:, 0]) for own in bouts)
        return cls(spans, by_person, by_model, *(own[own > 1e-6] for own in lengths))

    @classmethod
    def joined(cls, parts: Sequence["Timeline"]) -> "Timeline":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    @property
    def durations_s(self) -> np.ndarray:
        return self.spans[:, 1] - self.spans[:, 0]


class Figure(NamedTuple):
    """A value and its 95% interval. What cannot be computed, or not soundly, is NaN."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan


@dataclass(frozen=True)
class Agreement:
    observed_s: float
    person_s: float
    """Summed over the birds."""
    model_s: float
    both_s: float
    """The part of either that the other has too."""
    person_bouts: float
    model_bouts: float
    kappa: Figure
    """Cohen's, on the number of birds at once, with linear weights."""
    kappa_any: Figure
    """Cohen's, on whether any bird shows the behaviour."""
    bias_s: Figure
    """The model's time less the person's."""
    bias_percent: Figure


def measure_agreement(timeline: Timeline, share_of_flock: float | None = None) -> Agreement:
    """If the person followed a `share_of_flock`, the model's totals are scaled to it, without kappa."""
    person_s, model_s = (float(timeline.durations_s @ count) for count in (timeline.person, timeline.model))
    observed_s, scale = float(timeline.durations_s.sum()), share_of_flock or 1.0
    tallies = _tallies(timeline, _count_blocks(timeline))
    whole = tallies.sum(axis=0)
    # The jackknife: each row after the first leaves one block out.
    kappa, kappa_any, person_rate, model_rate = _figures(np.concatenate([whole[None], whole - tallies]))
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.where(person_rate > 1e-12, scale * model_rate / person_rate, np.nan)
    # Errors that fall in a few blocks say too little about their spread.
    erring = np.count_nonzero(tallies[:, 2].sum(axis=1) > 1e-6)
    erring_any = np.count_nonzero(tallies[:, 2, 1] > 1e-6)
    sound = erring >= FEWEST_BLOCKS and share_of_flock is None
    relative = _by_logarithm(ratio, sound)
    return Agreement(
        observed_s,
        person_s,
        scale * model_s,
        float(timeline.durations_s @ np.minimum(timeline.person, timeline.model)) if scale == 1 else math.nan,
        len(timeline.person_bouts),
        scale * len(timeline.model_bouts),
        Figure() if share_of_flock else _kappa(kappa, sound),
        Figure() if share_of_flock else _kappa(kappa_any, erring_any >= FEWEST_BLOCKS),
        _jackknife(observed_s * (scale * model_rate - person_rate), sound),
        Figure(*(100 * (value - 1) for value in relative)),
    )


def _count_blocks(timeline: Timeline) -> int:
    """Neighbouring moments are alike, so a block is several times the bout that most time is spent in."""
    bouts = np.concatenate([timeline.person_bouts, timeline.model_bouts])
    typical_s = bouts @ bouts / bouts.sum() if len(bouts) else 0.0
    block_s = max(_SHORTEST_BLOCK_S, _BOUTS_A_BLOCK * typical_s)
    return int(np.clip(timeline.durations_s.sum() // block_s, 1, _MOST_BLOCKS))


def _tallies(timeline: Timeline, blocks: int) -> np.ndarray:
    """By block and k from 0: the time with k birds or more for the person, the model, and just one."""
    ends = np.cumsum(timeline.durations_s)
    borders = np.linspace(0, ends[-1], blocks + 1)
    cuts = np.union1d(ends, borders)
    stretch = np.searchsorted(ends, cuts[:-1], side="right")
    block = np.searchsorted(borders, cuts[:-1], side="right") - 1
    person, model = timeline.person[stretch], timeline.model[stretch]
    exactly = np.zeros((blocks, 3, max(person.max(), model.max(), 1) + 1))
    larger, smaller = np.maximum(person, model), np.minimum(person, model)
    for side, count, sign in (0, person, 1), (1, model, 1), (2, larger, 1), (2, smaller, -1):
        np.add.at(exactly[:, side], (block, count), sign * np.diff(cuts))
    return exactly[..., ::-1].cumsum(axis=-1)[..., ::-1]


def _figures(tallies: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Both kappas and both mean counts. Linear weights sum the yes-or-no tables of "k birds or more"."""
    with np.errstate(divide="ignore", invalid="ignore"):
        person, model, differing = (tallies[:, side, 1:] / tallies[:, 0, :1] for side in range(3))
        by_chance = person * (1 - model) + model * (1 - person)
        kappa, kappa_any = (
            np.where(chance > 1e-9, 1 - seen / chance, np.nan)
            for seen, chance in ((differing.sum(1), by_chance.sum(1)), (differing[:, 0], by_chance[:, 0]))
        )
    return kappa, kappa_any, person.sum(axis=1), model.sum(axis=1)


def _jackknife(values: np.ndarray, sound: bool) -> Figure:
    value, others = float(values[0]), values[1:]
    if not sound or not np.isfinite(values).all():
        return Figure(value)
    reach = float(special.stdtrit(len(others) - 1, 0.975) * others.std() * math.sqrt(len(others) - 1))
    return Figure(value, value - reach, value + reach)


def _by_logarithm(values: np.ndarray, sound: bool) -> Figure:
    """For what cannot be negative, and is skewed."""
    if not sound or not (values > 0).all():
        return Figure(float(values[0]))
    return Figure(*map(math.exp, _jackknife(np.log(values), sound)))


def _kappa(values: np.ndarray, sound: bool) -> Figure:
    shortfall = _by_logarithm(1 - values, sound)
    return Figure(1 - shortfall.value, float(np.maximum(1 - shortfall.high, -1)), 1 - shortfall.low)
