"""Key frames by grey-level difference, chosen in one pass over the video.

A frame is held against the last key frame, not against its neighbour. Neighbours differ most while a bird
is a blur, and never show a flock that drifts slowly.
"""

import math
from collections import deque
from dataclasses import dataclass, field

import cv2
import numpy as np

from mmhen.errors import InputError
from mmhen.imaging.zones import Zone, outside_zones
from mmhen.io.thermal.sequence import SequenceFrame
from mmhen.io.video.reader import DecodedFrame
from mmhen.structures import Size

_SAMPLED_SIDE = 320
_MOVEMENT = 12
"""Grey levels by which a spot must change to be more than the sensor's noise."""
_SLACK_S = 1e-6
_GLANCE_S = 0.07
"""Automatic picks lie a second apart, so frames that are closer than this need not all be looked at."""


@dataclass(frozen=True)
class KeyFrameRule:
    threshold: float | None = None
    count: int | None = None
    min_interval_s: float | None = None
    exclude: tuple[Zone, ...] = ()

    def __post_init__(self) -> None:
        if self.threshold is not None and self.count is not None:
            raise InputError("--count: cannot go with --threshold. Give one of them, or neither.")
        if not 0 <= (self.threshold or 0) <= 255:
            raise InputError(f"--threshold {self.threshold}: expected grey levels, from 0 to 255.")
        if self.count is not None and self.count < 1:
            raise InputError(f"--count {self.count}: expected 1 or more.")
        if not 0 <= (self.min_interval_s or 0) < math.inf:
            raise InputError(f"--min-interval {self.min_interval_s}: expected seconds, 0 or more.")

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
    sample: np.ndarray
    difference: float | None = None
    """From the key frame before it."""
    worth: float = math.inf
    """Where a number of frames is wanted, the least worthy gives way to a better."""


@dataclass
class Trace:
    """The difference between neighbouring frames: the highest of each stretch, so that it stays short."""

    peaks: list[tuple[float, float]] = field(default_factory=list)
    """Difference and time."""
    _stretch: int = 1
    _seen: int = 0

    def add(self, time_s: float, difference: float) -> None:
        if self._seen % self._stretch:
            self.peaks[-1] = max(self.peaks[-1], (difference, time_s))
        else:
            if len(self.peaks) == 2000:
                self.peaks = list(map(max, self.peaks[::2], self.peaks[1::2]))
                self._stretch *= 2
            self.peaks.append((difference, time_s))
        self._seen += 1


class Picker:
    """Offer it every frame, then call `finish`. Until then a pick may be withdrawn."""

    def __init__(self, rule: KeyFrameRule, size: Size, place: object) -> None:
        self.rule, self.threshold = rule, rule.threshold
        self.picks: list[Pick] = []
        self.trace = Trace()
        self._step = math.ceil(max(size) / _SAMPLED_SIDE)
        counts = outside_zones(rule.exclude, size, place)[:: self._step, :: self._step]
        self._counts = (cv2.pyrDown((~counts).astype(np.float32)) == 0).astype(np.uint8)
        self._area = int(self._counts.sum())
        if not self._area:
            raise InputError(
                f"{place}: --exclude covers the whole frame. Give LEFT,TOP,WIDTH,HEIGHT in pixels."
            )
        self._previous: np.ndarray | None = None
        self._least = self._next_look_s = 0.0
        self._recent: deque[tuple[float, np.ndarray]] = deque(maxlen=600)
        self._far_differences = np.zeros(255 * 100 + 1, np.int64)

    def offer(self, frame: DecodedFrame | SequenceFrame) -> tuple[bool, Pick | None]:
        """Whether the frame is picked, and the earlier pick that it replaces."""
        if frame.time_s < self._next_look_s:
            return False, None
        if self.rule.automatic and self.rule.min_interval_s is None:
            self._next_look_s = frame.time_s + _GLANCE_S
        # Smoothing takes out most of the noise of sensor and codec.
        sample = frame.small_grey(self._step) * self._counts
        if self._previous is not None:
            self.trace.add(frame.time_s, self._difference(sample, self._previous))
        self._previous = sample
        if self.rule.automatic:
            self._learn_threshold(frame.time_s, sample)
        pick = Pick(frame.index, frame.time_s, sample)
        if self.picks and not self._follows(self.picks[-1], pick):
            return False, None
        if self.picks and self.rule.threshold is not None:
            self.picks[-1].sample = np.empty(0)  # it is never weighed again
        self.picks.append(pick)
        return True, self._make_room() if self.rule.count else None

    def finish(self) -> list[Pick]:
        """Hold the early picks to the threshold that the whole video gave. Returns those withdrawn."""
        if not self.rule.automatic:
            return []
        kept, withdrawn = self.picks[:1], list[Pick]()
        for pick in self.picks[1:]:
            (kept if self._follows(kept[-1], pick) else withdrawn).append(pick)
        self.picks = kept
        return withdrawn

    def _follows(self, last: Pick, pick: Pick) -> bool:
        if pick.time_s - last.time_s < self.rule.interval_s - _SLACK_S:
            return False
        difference = self._weigh(last, pick)
        if self.rule.count:
            return pick.worth > self._least
        if difference < (self.threshold or 0):
            return False
        return not self.rule.automatic or _something_moved(pick.sample, last.sample)

    def _weigh(self, last: Pick, pick: Pick) -> float:
        pick.difference = self._difference(pick.sample, last.sample)
        # Differences level off once every bird has moved. Time keeps the picks from bunching.
        pick.worth = pick.difference * (pick.time_s - last.time_s) ** 0.25
        return pick.difference

    def _make_room(self) -> Pick | None:
        withdrawn = None
        if len(self.picks) > (self.rule.count or 0):
            place = min(range(len(self.picks)), key=lambda place: self.picks[place].worth)
            withdrawn = self.picks.pop(place)
            if place < len(self.picks):
                self._weigh(self.picks[place - 1], self.picks[place])
        if len(self.picks) == self.rule.count:
            self._least = min(pick.worth for pick in self.picks)
        return withdrawn

    def _learn_threshold(self, time_s: float, sample: np.ndarray) -> None:
        """Half the median difference between frames five minutes apart, or as far apart as there are."""
        if self._recent and time_s < self._recent[-1][0] + 0.5:
            return
        if self._recent:
            self._far_differences[round(100 * self._difference(sample, self._recent[0][1]))] += 1
            below = self._far_differences.cumsum()
            self.threshold = float(np.searchsorted(below, below[-1] / 2)) / 100 / 2
        self._recent.append((time_s, sample))

    def _difference(self, one: np.ndarray, other: np.ndarray) -> float:
        return cv2.norm(one, other, cv2.NORM_L1) / self._area


def _something_moved(one: np.ndarray, other: np.ndarray) -> bool:
    change = np.abs(cv2.blur(cv2.subtract(one, other, dtype=cv2.CV_16S), (3, 3)))
    return bool(np.count_nonzero(change > _MOVEMENT) > 0.001 * change.size)
