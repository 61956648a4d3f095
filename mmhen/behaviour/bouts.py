"""From runs of frames to bouts, by a rule in seconds."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from mmhen.errors import InputError

SLACK_S = 0.0015
"""Some formats round their timestamps to milliseconds."""

RUN = np.dtype(
    [
        *((name, np.int64) for name in ("span", "track", "label")),
        *((name, np.float64) for name in ("start_s", "end_s", "x", "y", "shown_s")),
        ("box", np.float32, 4),
    ]
)
"""Frames in a row in which one track had one class, or a bout of such runs.

`span` numbers the unbroken stretches of observation. `x` and `y` are the bird's mean place, and `box` is
where she was at `shown_s`, a moment that shows the behaviour well.
"""


@dataclass(frozen=True, order=True)
class BoutRule:
    max_gap_s: float = 2.0
    """A bird that is not seen in a behaviour for up to this long is still in the same bout."""
    min_bout_s: float = 1.0

    def __post_init__(self) -> None:
        for option, seconds in ("--max-gap", self.max_gap_s), ("--min-bout", self.min_bout_s):
            if not 0 <= seconds <= 3600:
                raise InputError(f"{option} {seconds:g}: expected seconds, from 0 to 3600.")


class Runs:
    """Runs on one time axis, on which no gap of `widest_gap_s` leads from one track or span to another."""

    def __init__(self, runs: np.ndarray, widest_gap_s: float) -> None:
        self.runs = runs = runs[np.lexsort((runs["start_s"], runs["track"], runs["span"]))]
        self._widest_gap_s = widest_gap_s
        # Each track starts a little after the one before has ended.
        apart = np.r_[False, (np.diff(runs["track"]) != 0) | (np.diff(runs["span"]) != 0)]
        jumps = np.r_[0, runs["end_s"][:-1] - runs["start_s"][1:]] + widest_gap_s + 1
        self._shifts = np.cumsum(jumps * apart)
        self._starts, self._ends = runs["start_s"] + self._shifts, runs["end_s"] + self._shifts
        self._of_label = [np.flatnonzero(runs["label"] == label) for label in np.unique(runs["label"])]

    def bouts(self, rule: BoutRule) -> np.ndarray:
        """A row a bout, as `RUN`."""
        found = []
        for rows, first, last in self.groups(rule):
            runs, bouts = self.runs[rows], self.runs[rows[first]]
            bouts["end_s"] = runs["end_s"][last]
            seen = runs["end_s"] - runs["start_s"]
            edges = np.column_stack([first, last + 1]).ravel()
            total, x, y = (
                np.add.reduceat(np.r_[seen * factor, 0], edges)[::2] for factor in (1, runs["x"], runs["y"])
            )
            bouts["x"], bouts["y"] = x / total, y / total
            longest = [a + seen[a : b + 1].argmax() for a, b in zip(first, last, strict=True)]
            bouts["shown_s"], bouts["box"] = runs["shown_s"][longest], runs["box"][longest]
            found.append(bouts)
        return np.concatenate(found) if found else np.zeros(0, RUN)

    def groups(self, rule: BoutRule) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each class with bouts: rows of `runs`, and each bout's first and last place among those rows.

        A bird does one thing at a time. Where bridged gaps make two of her bouts overlap, the behaviour that
        was seen for longer in the overlap keeps it.
        """
        groups = [(rows, *self._bridged(rows, rule)) for rows in self._of_label]
        lost: list[list[np.ndarray]] = [[] for _ in groups]
        for (a, one), (b, other) in combinations(enumerate(groups), 2):
            shared = _overlaps(self._extents(*one), self._extents(*other))
            kept = self._seen_in(one[0], shared) >= self._seen_in(other[0], shared) - SLACK_S
            lost[a].append(shared[~kept])
            lost[b].append(shared[kept])
        for place, losses in enumerate(lost):
            if sum(map(len, losses)):
                rows = groups[place][0]
                middles = (self._starts[rows] + self._ends[rows]) / 2
                entered, left = (np.searchsorted(np.sort(edge), middles) for edge in np.concatenate(losses).T)
                rows, entered = rows[entered == left], entered[entered == left]
                groups[place] = (rows, *self._bridged(rows, rule, np.diff(entered) > 0))
        return [group for group in groups if len(group[1])]

    def settled(self, now_s: float) -> np.ndarray:
        """Which of `runs` can be in no bout with, and in no overlap with, anything seen from `now_s` on."""
        rule = BoutRule(self._widest_gap_s, 0)
        extents = np.concatenate([self._extents(rows, *self._bridged(rows, rule)) for rows in self._of_label])
        starts, ends = extents[np.argsort(extents[:, 0])].T
        knots = starts[np.r_[True, starts[1:] >= np.maximum.accumulate(ends)[:-1] - SLACK_S / 10]]
        knot = np.searchsorted(knots, self._starts, side="right")
        return ~np.isin(knot, knot[self.runs["end_s"] + rule.max_gap_s + SLACK_S >= now_s])

    def _bridged(
        self, rows: np.ndarray, rule: BoutRule, barred: np.ndarray | bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        if not len(rows):
            return rows, rows
        starts, ends = self._starts[rows], self._ends[rows]
        breaks = np.flatnonzero((starts[1:] - ends[:-1] > rule.max_gap_s + SLACK_S) | barred)
        first, last = np.r_[0, breaks + 1], np.r_[breaks, len(rows) - 1]
        long_enough = ends[last] - starts[first] >= rule.min_bout_s - SLACK_S
        return first[long_enough], last[long_enough]

    def _extents(self, rows: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        return np.column_stack([self._starts[rows[first]], self._ends[rows[last]]])

    def _seen_in(self, rows: np.ndarray, extents: np.ndarray) -> np.ndarray:
        starts, ends = self._starts[rows], self._ends[rows]
        so_far = np.r_[0, np.cumsum(ends - starts)]
        return np.diff(so_far[np.searchsorted((starts + ends) / 2, extents)]).ravel()


def _overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The stretches that two sorted lists of separate stretches share."""
    low = np.searchsorted(second[:, 1], first[:, 0] + SLACK_S / 10)
    counts = (np.searchsorted(second[:, 0], first[:, 1] - SLACK_S / 10) - low).clip(0)
    ones = np.repeat(np.arange(len(first)), counts)
    others = np.arange(counts.sum()) + np.repeat(low - (np.cumsum(counts) - counts), counts)
    return np.column_stack(
        [np.maximum(first[ones, 0], second[others, 0]), np.minimum(first[ones, 1], second[others, 1])]
    )
