"""Finds bouts in a stream of tracked birds, under the user's rule and under other rules for comparison."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from mmhen.behaviour.bouts import RUN, BoutRule, Runs
from mmhen.behaviour.observed import ObservedSpans
from mmhen.structures import Detections

MAX_GAPS_S = (0.0, 1.0, 2.0, 5.0)
MIN_BOUTS_S = (0.0, 0.5, 1.0, 2.0, 5.0)
"""The rules that are tried beside the user's own."""
_BATCH_RUNS = 20_000


def widest_gap(rule: BoutRule) -> float:
    return max(rule.max_gap_s, *MAX_GAPS_S)


class BoutFinder:
    """It holds only the runs of bouts that may still grow."""

    def __init__(self, rule: BoutRule, labels: Sequence[int]) -> None:
        self.rule = rule
        self._labels = labels
        gaps = sorted({*MAX_GAPS_S, rule.max_gap_s})
        shortest = sorted({*MIN_BOUTS_S, rule.min_bout_s})
        self.rules = [BoutRule(gap, length) for gap in gaps for length in shortest]
        self.totals: dict[tuple[BoutRule, int], np.ndarray] = defaultdict(lambda: np.zeros(2))
        """By rule and label: the count of bouts, and their seconds."""
        self.observed = ObservedSpans()
        self._open_runs: list[np.ndarray] = [np.zeros(0, RUN)]
        self._bouts: list[np.ndarray] = [np.zeros(0, RUN)]
        self._limit = _BATCH_RUNS

    def add(self, block: Detections) -> None:
        spans = self.observed.add(block)
        birds = block.of_birds(np.isin(block.labels, self._labels))
        if len(birds.ids):
            self._open_runs.append(_find_runs(birds, spans))
        if sum(map(len, self._open_runs)) >= self._limit:
            runs = Runs(np.concatenate(self._open_runs), widest_gap(self.rule))
            finished = runs.finished(block.ends[-1])
            self._count(runs.runs[finished])
            self._open_runs = [runs.runs[~finished]]
            self._limit = _BATCH_RUNS + 2 * len(self._open_runs[0])

    def finish(self) -> np.ndarray:
        """The bouts under the user's rule, as `RUN`, in order of their start."""
        self._count(np.concatenate(self._open_runs))
        self._open_runs = [np.zeros(0, RUN)]
        self._bouts = [np.concatenate(self._bouts)]
        return self._bouts[0][np.lexsort((self._bouts[0]["track"], self._bouts[0]["start_s"]))]

    def _count(self, finished: np.ndarray) -> None:
        if not len(finished):
            return
        runs = Runs(finished, widest_gap(self.rule))
        self._bouts.append(runs.bouts(self.rule))
        for rule in self.rules:
            for rows, first, last in runs.groups(rule):
                seconds = runs.runs["end_s"][rows[last]] - runs.runs["start_s"][rows[first]]
                self.totals[rule, int(runs.runs["label"][rows[0]])] += len(first), seconds.sum()


def _find_runs(birds: Detections, spans: np.ndarray) -> np.ndarray:
    order = np.argsort(birds.ids, kind="stable")
    frames = birds.frames[order]
    tracks = birds.ids[order]
    labels = birds.labels[order]
    changes = [np.diff(column) != 0 for column in (tracks, labels, spans[frames])]
    breaks = np.flatnonzero(np.logical_or.reduce([*changes, np.diff(frames) != 1]))
    first = np.r_[0, breaks + 1]
    last = np.r_[breaks, len(order) - 1]
    runs = np.zeros(len(first), RUN)
    middle = (first + last) // 2
    runs["span"] = spans[frames[first]]
    runs["track"] = tracks[first]
    runs["label"] = labels[first]
    runs["start_s"] = birds.times[frames[first]]
    runs["end_s"] = birds.ends[frames[last]]
    centre_sums = np.add.reduceat(birds.centres[order].astype(np.float64), first)
    runs["x"], runs["y"] = centre_sums.T / (last - first + 1)
    runs["example_s"] = birds.times[frames[middle]]
    runs["box"] = birds.boxes[order[middle]]
    return runs
