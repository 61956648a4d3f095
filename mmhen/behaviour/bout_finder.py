"""Finds bouts in a stream of tracked birds, under the user's rule and its neighbours at once."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from mmhen.behaviour.bouts import RUN, SLACK_S, BoutRule, Runs
from mmhen.structures import Detections

GAPS_S = (0.0, 1.0, 2.0, 5.0)
SHORTEST_S = (0.0, 0.5, 1.0, 2.0, 5.0)
"""The rules that are tried beside the user's own."""
_BATCH = 20_000


def widest_gap(rule: BoutRule) -> float:
    return max(rule.max_gap_s, *GAPS_S)


class BoutFinder:
    """It holds only the runs of bouts that may still grow."""

    def __init__(self, rule: BoutRule, labels: Sequence[int]) -> None:
        self.rule, self._labels = rule, labels
        gaps, shortest = sorted({*GAPS_S, rule.max_gap_s}), sorted({*SHORTEST_S, rule.min_bout_s})
        self.rules = [BoutRule(gap, length) for gap in gaps for length in shortest]
        self.totals: dict[tuple[BoutRule, int], np.ndarray] = defaultdict(lambda: np.zeros(2))
        """By rule and label: the count of bouts, and their seconds."""
        self.spans: list[list[float]] = []
        """The start and end of each unbroken stretch of observation."""
        self._waiting: list[np.ndarray] = [np.zeros(0, RUN)]
        self._bouts: list[np.ndarray] = [np.zeros(0, RUN)]
        self._limit = _BATCH

    def add(self, block: Detections) -> None:
        spans = self._spans_of(block)
        birds = block.of_birds(np.isin(block.labels, self._labels))
        if len(birds.ids):
            self._waiting.append(_runs(birds, spans))
        if sum(map(len, self._waiting)) >= self._limit:
            runs = Runs(np.concatenate(self._waiting), widest_gap(self.rule))
            settled = runs.settled(block.ends[-1])
            self._count(runs.runs[settled])
            self._waiting = [runs.runs[~settled]]
            self._limit = _BATCH + 2 * len(self._waiting[0])

    def finish(self) -> np.ndarray:
        """The bouts under the user's rule, as `RUN`, in order of their start."""
        self._count(np.concatenate(self._waiting))
        self._waiting = [np.zeros(0, RUN)]
        self._bouts = [np.concatenate(self._bouts)]
        return self._bouts[0][np.lexsort((self._bouts[0]["track"], self._bouts[0]["start_s"]))]

    def _spans_of(self, block: Detections) -> np.ndarray:
        opens = block.times - SLACK_S > np.r_[self.spans[-1][1] if self.spans else -np.inf, block.ends[:-1]]
        spans = len(self.spans) - 1 + np.cumsum(opens)
        self.spans += [[time_s, time_s] for time_s in block.times[opens].tolist()]
        for last in np.flatnonzero(np.r_[opens[1:], True]):
            self.spans[spans[last]][1] = float(block.ends[last])
        return spans

    def _count(self, settled: np.ndarray) -> None:
        if not len(settled):
            return
        runs = Runs(settled, widest_gap(self.rule))
        self._bouts.append(runs.bouts(self.rule))
        for rule in self.rules:
            for rows, first, last in runs.groups(rule):
                seconds = runs.runs["end_s"][rows[last]] - runs.runs["start_s"][rows[first]]
                self.totals[rule, int(runs.runs["label"][rows[0]])] += len(first), seconds.sum()


def _runs(birds: Detections, spans: np.ndarray) -> np.ndarray:
    order = np.argsort(birds.ids, kind="stable")
    frames, tracks, labels = birds.frames[order], birds.ids[order], birds.labels[order]
    changes = [np.diff(column) != 0 for column in (tracks, labels, spans[frames])]
    breaks = np.flatnonzero(np.logical_or.reduce([*changes, np.diff(frames) != 1]))
    first, last = np.r_[0, breaks + 1], np.r_[breaks, len(order) - 1]
    runs, middle = np.zeros(len(first), RUN), (first + last) // 2
    runs["span"], runs["track"], runs["label"] = spans[frames[first]], tracks[first], labels[first]
    runs["start_s"], runs["end_s"] = birds.times[frames[first]], birds.ends[frames[last]]
    places = np.add.reduceat(birds.centres[order].astype(np.float64), first)
    runs["x"], runs["y"] = places.T / (last - first + 1)
    runs["shown_s"], runs["box"] = birds.times[frames[middle]], birds.boxes[order[middle]]
    return runs
