"""What footage each scan stands for, and whether the scans are a fair sample of it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from mmhen.structures.spans import count_active
from mmhen.validation.scans.coverage import find_coverage, has_several_rates
from mmhen.validation.scans.estimator import MIN_SCANS

_MIN_SHARED_HOLE = 0.15
"""Of the day. Shorter holes lie between scans that are made at the same times in every recording."""
_SCANS_PER_RECORDING = 3
"""With this many, a recording is sampled on its own. With fewer, a pen's recordings are sampled as one."""
_SLOT_S = 900
_LONG_DAY_S = 4 * 3600
_UNEVEN = 0.01
_UNFAIR = 3.9
_UNFAIR_TOGETHER = 4.5
_UNFAIR_AMONG_OTHERS = 2
"""These three are in standard errors."""
_TILTS = np.geomspace(0.02, 50, 60)
_WINDOW_GRID = 32


@dataclass(frozen=True)
class Sample:
    """Scans of some recordings, whose observed time is cut into short steps."""

    durations_s: np.ndarray
    recordings: np.ndarray
    """The number of each step's recording."""
    stretches: np.ndarray
    """A number for each step, which changes with the recording and after a long break, such as a night."""
    phases: np.ndarray
    """Each step's time of day, or without clocks how far into its recording it lies."""
    steps: np.ndarray
    """Each scan's step."""
    fractions: np.ndarray
    """How far into its step each scan lies, from 0 to 1."""


class Design(NamedTuple):
    covered: np.ndarray
    """True for each step that the scans stand for."""
    weights: np.ndarray
    """The seconds that each scan stands for."""
    bursts: np.ndarray
    """Scans with one number count as a single scan."""


def covered_phases(sample: Sample, allowed: np.ndarray) -> np.ndarray:
    """Of the `allowed` steps, those at times of day that the scans of all these recordings cover."""
    if not len(sample.steps):
        return allowed
    # Scans at noon on every day are evenly spaced, but say nothing of the rest of a long day.
    slots = np.unique(sample.phases[sample.steps] // _SLOT_S)
    is_repeated = len(slots) < MIN_SCANS and len(sample.steps) >= max(MIN_SCANS, 2 * len(slots))
    if is_repeated and np.ptp(sample.phases[allowed]) > _LONG_DAY_S:
        allowed = allowed & np.isin(sample.phases // _SLOT_S, slots)
    durations_s = sample.durations_s * allowed
    observed_s = np.bincount(sample.recordings, durations_s)
    scans = np.bincount(sample.recordings[sample.steps], minlength=len(observed_s))
    # Recordings may have been scanned more or less densely.
    expected = durations_s * (scans / np.maximum(observed_s, 1e-9))[sample.recordings]
    order = np.argsort(sample.phases)
    places = np.interp(sample.phases, sample.phases[order], np.cumsum(expected[order]) / expected.sum())
    places = places.clip(0, 1 - 1e-9)
    spans = find_coverage(places[sample.steps], _MIN_SHARED_HOLE).spans
    covered = allowed & (count_active(spans, places) > 0)
    covered[sample.steps] = True
    return covered


def design_of(sample: Sample, allowed: np.ndarray) -> Design:
    """For the recordings of one pen. The scans stand for no step outside `allowed`."""
    own = sample.recordings[sample.steps]
    scanned, scans = np.unique(own, return_counts=True)
    covered = allowed.copy()
    if scans.mean() >= _SCANS_PER_RECORDING:
        covered &= np.isin(sample.recordings, scanned)
    covered = covered_phases(sample, covered)
    strata = np.zeros_like(sample.recordings)
    for parts in sample.recordings, sample.stretches:
        if (
            np.bincount(parts[sample.steps], minlength=parts[-1] + 1)[parts[covered]].min()
            >= _SCANS_PER_RECORDING
        ):
            strata = parts
    weights = np.zeros(len(own))
    bursts = np.zeros(len(own), int)
    for stratum in np.unique(strata[sample.steps]):
        members = strata[sample.steps] == stratum
        inside = strata == stratum
        places, moments = _places(sample, covered & inside, members)
        spans, own_bursts = find_coverage(moments)
        covered &= ~inside | (count_active(spans, places) > 0)
        covered[sample.steps] = True
        _, moments = _places(sample, covered & inside, members)
        weights[members] = _shares_of_time(moments, own_bursts) * sample.durations_s[covered & inside].sum()
        bursts[members] = own_bursts + bursts.max() + 1
    return Design(covered, weights, bursts)


def _places(sample: Sample, kept: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From 0 to 1 along the `kept` steps: the middle of each step, and each of the scans in `members`."""
    lengths = sample.durations_s * kept
    lengths = lengths / lengths.sum()
    starts = np.cumsum(lengths) - lengths
    steps = sample.steps[members]
    return starts + lengths / 2, starts[steps] + sample.fractions[members] * lengths[steps]


def _shares_of_time(moments: np.ndarray, bursts: np.ndarray) -> np.ndarray:
    """Equal shares, unless some parts have denser scans. Then each has the time that is nearest to it."""
    sizes = np.bincount(bursts)
    count = len(sizes)
    middles = np.bincount(bursts, moments) / sizes
    distance = np.abs(middles - (np.arange(count) + 0.5) / count).max() + 0.5 / count
    # Kolmogorov and Smirnov's test.
    if 2 * special.smirnov(count, distance) < _UNEVEN or has_several_rates(middles):
        return (np.diff(np.r_[0, (middles[1:] + middles[:-1]) / 2, 1]) / sizes)[bursts]
    return 1 / (count * sizes[bursts])


def selection(
    at_scans: np.ndarray, weights: np.ndarray, values: np.ndarray, durations_s: np.ndarray
) -> float:
    """By how many standard errors the scans' mean lies above that of a fair sample of `values`.

    It is the signed root of the log likelihood ratio, which suits the skewed counts of rare behaviours.
    """
    # The scans are frames of the footage too, and may be the only ones of their kind.
    values, places = np.unique(np.r_[values, at_scans].round(2), return_inverse=True)
    chances = np.bincount(places, np.r_[durations_s, np.full(len(at_scans), np.median(durations_s))])
    chances = chances / chances.sum()
    mean = chances @ values
    deviation = np.sqrt(chances @ (values - mean) ** 2)
    if deviation < 1e-6:
        return 0
    distance = (np.average(at_scans.round(2), weights=weights) - mean) / deviation
    tilts = np.sign(distance) * _TILTS
    log_moments = special.logsumexp(np.outer(tilts, (values - mean) / deviation), b=chances, axis=1)
    count = weights.sum() ** 2 / (weights @ weights)
    return float(np.sign(distance) * np.sqrt(2 * count * (tilts * distance - log_moments).max(initial=0)))


def unfair_pens(selections: np.ndarray) -> np.ndarray:
    """From the `selection` of each pen and behaviour. A lean that pens share shows best in their sum."""
    together = selections.sum(axis=0) / np.sqrt(np.count_nonzero(selections, axis=0).clip(1))
    shares_lean = (np.abs(together) > _UNFAIR_TOGETHER) & (
        np.sign(together) * selections > _UNFAIR_AMONG_OTHERS
    )
    return np.asarray(((np.abs(selections) > _UNFAIR) | shares_lean).any(axis=1))


def are_fixed_windows(windows: np.ndarray) -> bool:
    """Whether windows keep to one part of the frame. They are left, top, right, bottom, from 0 to 1."""
    middles = (np.arange(_WINDOW_GRID) + 0.5) / _WINDOW_GRID
    distinct = np.unique(windows, axis=0)
    across, down = (
        (distinct[:, [side]] <= middles) & (middles <= distinct[:, [side + 2]]) for side in (0, 1)
    )
    seen = (down.T.astype(float) @ across > 0).mean()
    areas = np.prod(windows[:, 2:] - windows[:, :2], axis=1)
    by_chance = 1 - np.prod(1 - areas)
    # Small windows fall between the points of the grid.
    seen = max(seen, min(len(distinct) * areas.mean(), 1) * (areas.mean() < 4 / _WINDOW_GRID**2))
    return bool(seen < 0.6 * by_chance)
