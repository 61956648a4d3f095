"""Key frames by grey-level difference, chosen in one pass over the video.

A frame is compared with the last key frame, not with its neighbour. Neighbours differ most while a bird
is a blur, and never show a flock that drifts slowly.
"""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from mmhen.errors import InputError, option_name
from mmhen.imaging.zones import Zone, outside_zones
from mmhen.io.footage import FootageFrame
from mmhen.structures import Size

_SAMPLED_SIDE = 320
_NOISE_LEVELS = 12
"""Grey levels by which a spot must change to be more than the sensor's noise."""
_SLACK_S = 1e-6
_AUTOMATIC_STEP_S = 0.07
"""Automatic picks lie a second apart, so frames that are closer than this need not all be compared."""
_MAX_PEAKS = 2000


@dataclass(frozen=True)
class KeyFrameRule:
    """The options that decide which frames are picked."""

    threshold: float | None = None
    count: int | None = None
    min_interval_s: float | None = None
    exclude: tuple[Zone, ...] = ()
    edges_s: tuple[float, ...] = ()
    """The starts and ends of the spans within which frames may be picked. Without any, all may be."""

    def allows(self, time_s: float) -> bool:
        return not self.edges_s or bisect_right(self.edges_s, time_s) % 2 == 1

    @property
    def automatic(self) -> bool:
        return self.threshold is None and self.count is None

    @property
    def interval_s(self) -> float:
        return float(self.automatic) if self.min_interval_s is None else self.min_interval_s


@dataclass(eq=False, slots=True)
class Pick:
    index: int
    time_s: float
    thumbnail: np.ndarray
    """Empty once no frame will be compared with it again."""
    difference: float | None = None
    """From the key frame before it."""
    score: float = math.inf
    """Where a number of frames is wanted, the pick with the lowest score gives way to a better one."""


@dataclass
class Trace:
    """The difference between neighbouring frames. To stay short, it keeps the peak of each window."""

    peaks: list[tuple[float, float]] = field(default_factory=list)
    """Difference and time."""
    window: int = 1
    added: int = 0

    def add(self, time_s: float, difference: float) -> None:
        if self.added % self.window:
            self.peaks[-1] = max(self.peaks[-1], (difference, time_s))
        else:
            if len(self.peaks) == _MAX_PEAKS:
                self.peaks = list(map(max, self.peaks[::2], self.peaks[1::2]))
                self.window *= 2
            self.peaks.append((difference, time_s))
        self.added += 1


class Picker:
    """Offer it every frame, then call `finish`. Until then a pick may be withdrawn."""

    def __init__(self, rule: KeyFrameRule, size: Size, video: Path) -> None:
        self.rule = rule
        self.threshold = rule.threshold
        self.picks: list[Pick] = []
        self.trace = Trace()
        self._step = math.ceil(max(size) / _SAMPLED_SIDE)
        included = outside_zones(rule.exclude, size, video)[:: self._step, :: self._step]
        self._included = (cv2.pyrDown((~included).astype(np.float32)) == 0).astype(np.uint8)
        self._area = int(self._included.sum())
        if not self._area:
            cause = (
                f"{option_name('exclude')} covers the whole frame. "
                "Give left, top, width and height in pixels."
            )
            raise InputError(cause, code="mismatch", path=video, option="exclude")
        self._previous = np.empty(0, np.uint8)
        self._lowest_score = 0.0
        self._next_time_s = 0.0
        self._recent: deque[tuple[float, np.ndarray]] = deque(maxlen=600)
        self._difference_histogram = np.zeros(255 * 100 + 1, np.int64)

    def offer(self, frame: FootageFrame) -> tuple[bool, Pick | None]:
        """Whether the frame is picked, and the pick that is withdrawn for it."""
        if frame.time_s < self._next_time_s or not self.rule.allows(frame.time_s):
            return False, None
        if self.rule.automatic and self.rule.min_interval_s is None:
            self._next_time_s = frame.time_s + _AUTOMATIC_STEP_S
        # Smoothing takes out most of the noise of sensor and codec.
        thumbnail = frame.small_grey(self._step) * self._included
        if self._previous.size:
            self.trace.add(frame.time_s, self._difference(thumbnail, self._previous))
        self._previous = thumbnail
        if self.rule.automatic:
            self._update_threshold(frame.time_s, thumbnail)
        pick = Pick(frame.index, frame.time_s, thumbnail)
        if self.picks and not self._may_follow(self.picks[-1], pick):
            return False, None
        if self.picks and self.rule.threshold is not None:
            self.picks[-1].thumbnail = np.empty(0, np.uint8)
        self.picks.append(pick)
        return True, self._withdraw_surplus() if self.rule.count else None

    def finish(self) -> None:
        """Withdraw the early picks that miss the whole video's threshold. A second call changes nothing."""
        if not self.rule.automatic:
            return
        kept = self.picks[:1]
        for pick in self.picks[1:]:
            if self._may_follow(kept[-1], pick):
                kept.append(pick)
        self.picks = kept

    def state(self) -> dict[str, np.ndarray]:
        """Everything that `offer` has changed, as plain arrays. NaN stands for None."""
        picks = [(pick.index, pick.time_s, pick.difference, pick.score) for pick in self.picks]
        return {
            "picks": np.array(picks, float),
            "pick_thumbnails": np.array([pick.thumbnail for pick in self.picks if pick.thumbnail.size]),
            "trace_peaks": np.array(self.trace.peaks),
            "trace_counts": np.array([self.trace.window, self.trace.added]),
            "threshold": np.array(self.threshold, float),
            "previous": self._previous,
            "lowest_score": np.array(self._lowest_score),
            "next_time_s": np.array(self._next_time_s),
            "recent_times_s": np.array([time_s for time_s, _ in self._recent]),
            "recent_thumbnails": np.array([thumbnail for _, thumbnail in self._recent]),
            "difference_histogram": self._difference_histogram,
        }

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Continue from what `state` returned, with the same rule and video."""
        rows = state["picks"].tolist()
        kept = list(state["pick_thumbnails"])
        thumbnails = [np.empty(0, np.uint8)] * (len(rows) - len(kept)) + kept
        self.picks = [
            Pick(int(index), time_s, thumbnail, _none_for_nan(difference), score)
            for (index, time_s, difference, score), thumbnail in zip(rows, thumbnails, strict=True)
        ]
        self.trace = Trace(list(map(tuple, state["trace_peaks"].tolist())), *state["trace_counts"].tolist())
        self.threshold = _none_for_nan(float(state["threshold"]))
        self._previous = state["previous"]
        self._lowest_score = float(state["lowest_score"])
        self._next_time_s = float(state["next_time_s"])
        self._recent.clear()
        self._recent.extend(zip(state["recent_times_s"].tolist(), state["recent_thumbnails"], strict=True))
        self._difference_histogram = state["difference_histogram"].copy()

    def _may_follow(self, last: Pick, pick: Pick) -> bool:
        if pick.time_s - last.time_s < self.rule.interval_s - _SLACK_S:
            return False
        difference = self._set_score(last, pick)
        if self.rule.count:
            return pick.score > self._lowest_score
        if difference < (self.threshold or 0):
            return False
        return not self.rule.automatic or _something_moved(pick.thumbnail, last.thumbnail)

    def _set_score(self, last: Pick, pick: Pick) -> float:
        """Set the pick's difference from `last` and its score. Returns the difference."""
        pick.difference = self._difference(pick.thumbnail, last.thumbnail)
        # Differences level off once every bird has moved. Time keeps the picks from bunching.
        pick.score = pick.difference * (pick.time_s - last.time_s) ** 0.25
        return pick.difference

    def _withdraw_surplus(self) -> Pick | None:
        withdrawn = None
        if len(self.picks) > (self.rule.count or 0):
            lowest = min(range(len(self.picks)), key=lambda number: self.picks[number].score)
            withdrawn = self.picks.pop(lowest)
            if lowest < len(self.picks):
                self._set_score(self.picks[lowest - 1], self.picks[lowest])
        if len(self.picks) == self.rule.count:
            self._lowest_score = min(pick.score for pick in self.picks)
        return withdrawn

    def _update_threshold(self, time_s: float, thumbnail: np.ndarray) -> None:
        """Half the median difference between frames five minutes apart, or as far apart as there are."""
        if self._recent and time_s < self._recent[-1][0] + 0.5:
            return
        if self._recent:
            self._difference_histogram[round(100 * self._difference(thumbnail, self._recent[0][1]))] += 1
            below = self._difference_histogram.cumsum()
            self.threshold = float(np.searchsorted(below, below[-1] / 2)) / 100 / 2
        self._recent.append((time_s, thumbnail))

    def _difference(self, one: np.ndarray, other: np.ndarray) -> float:
        return cv2.norm(one, other, cv2.NORM_L1) / self._area


def _none_for_nan(value: float) -> float | None:
    return None if math.isnan(value) else value


def _something_moved(one: np.ndarray, other: np.ndarray) -> bool:
    change = np.abs(cv2.blur(cv2.subtract(one, other, dtype=cv2.CV_16S), (3, 3)))
    return bool(np.count_nonzero(change > _NOISE_LEVELS) > 0.001 * change.size)
