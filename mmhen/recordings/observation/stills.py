"""Stretches in which nothing moves, and whether the birds sit still in them or the picture does.

A codec repeats a still scene exactly, and rounds a frozen one anew at each key frame. So equal frames prove
little, and most of the evidence is in how the stretch begins and ends.
"""

import math
from collections import deque
from dataclasses import KW_ONLY, dataclass, field
from statistics import fmean, median
from typing import NamedTuple

from mmhen.io.video.sampling import HOLE_S
from mmhen.recordings.observation.picture import BARE_DETAIL, same_light
from mmhen.structures.detections import PictureFacts

_SHORTEST_S = 2.0
_CONTEXT_S = 2.0
_CONTEXT_FRAMES = 3
"""What happened before and after a stretch is judged from at least this time and this many frames."""
REPEAT = 0.01
"""A frame in which a smaller share of the pixels is renewed is a repeat."""
NOISY = 0.2
_ROUNDING = 0.002
_SETTLING_S = 1.0
"""At a key frame and for this long after it, a codec's corrections can look like that much motion."""
_COARSE_ROUNDING = 0.05
_JUMP = 3
"""Times the motion of the frames that follow."""
_CUT = 0.5
"""If this share of the picture changes at once, it is another picture."""
_FLOCK_PLACES = 3
SUDDEN_STOP_S = 15.0
_NEVER_RENEWED_S = 60.0
"""A live camera brings new noise with each key frame, and those come more often than this."""
_MOTIONLESS_BIRDS_S = 1800.0
EMPTY_S = 5.0
STRAY_BIRDS = 2
"""A model may take a logo or a lit window for this many birds."""


class Moment(NamedTuple):
    """One frame, on the recording's clock."""

    time_s: float
    end_s: float
    facts: PictureFacts
    birds: int


@dataclass
class FrameCounts:
    """How many frames of a stretch are repeats, are bare, or show a flock."""

    start_s: float
    _: KW_ONLY
    end_s: float = 0
    frames: int = 0
    repeats: int = 0
    bare: int = 0
    with_flock: int = 0

    def count(self, moment: Moment) -> None:
        self.end_s = moment.end_s
        self.frames += 1
        self.repeats += moment.facts.renewed < REPEAT
        self.bare += moment.facts.detail <= BARE_DETAIL
        self.with_flock += moment.birds > STRAY_BIRDS

    @property
    def length_s(self) -> float:
        return self.end_s - self.start_s

    @property
    def is_bare(self) -> bool:
        return self.bare > 0.9 * self.frames


@dataclass
class _Still(FrameCounts):
    before: list[Moment]
    after: list[Moment] = field(default_factory=list)
    level: int = 0
    with_birds: int = 0
    renewed_at_s: float = -math.inf
    never_renewed_s: float = 0

    def add(self, moment: Moment) -> None:
        facts = moment.facts
        self.count(moment)
        self.level = facts.level
        self.with_birds += moment.birds > 0
        if facts.renewed >= REPEAT or self.frames == 1:
            self.renewed_at_s = moment.time_s
        self.never_renewed_s = max(self.never_renewed_s, moment.end_s - self.renewed_at_s)

    def shows_nothing(self) -> bool:
        """A bare picture without birds that replaces another, or is all there is: a card, or a night."""
        edges = [*self.before[-1:], *self.after[:1]]
        replaces_pen = any(moment.facts.detail > 2 * BARE_DETAIL for moment in self.before + self.after)
        return (
            self.length_s >= EMPTY_S
            and self.is_bare
            and (self.with_flock if replaces_pen else self.with_birds) < 0.1 * self.frames
            and (not edges or any(moment.facts.motion >= _CUT for moment in edges))
        )

    def follows_key_frame(self, frozen_until_s: float) -> bool:
        """Whether only a key frame parts it from a freeze. In a small picture that looks like motion."""
        between = [moment for moment in self.before if moment.time_s >= frozen_until_s - 1e-6]
        is_brief = 0 < len(between) < len(self.before) and between[-1].time_s <= frozen_until_s + _SETTLING_S
        return is_brief and may_be_key_frame(between[0].facts) and self.repeats >= 0.6 * self.frames

    def is_frozen(self) -> bool:
        stops_at_once = self._stops_at_once()
        # Where the footage starts with the stretch, only its end is evidence.
        opens_footage = not self.before and _is_lively(self.after[1:])
        if self._ends_in_jump() and (stops_at_once or opens_footage):
            return True
        if 3 * self.repeats < self.frames:
            return False
        if opens_footage and same_light(self.level, self.after[0].facts.level) and _is_noisy(self.after):
            return True
        if stops_at_once:
            was_flock = median(moment.facts.places for moment in self.before) >= _FLOCK_PLACES
            if _is_noisy(self.before) or (was_flock and self.length_s >= SUDDEN_STOP_S):
                return True
        if self.bare > 0.5 * self.frames:
            return False
        has_birds = self.with_birds > 0.5 * self.frames
        return self.never_renewed_s >= _NEVER_RENEWED_S or (
            has_birds and self.length_s >= _MOTIONLESS_BIRDS_S
        )

    def _stops_at_once(self) -> bool:
        """Birds come to rest one by one, and a change of light is no stop."""
        if not _is_lively(self.before) or not same_light(self.before[0].facts.level, self.level):
            return False
        motions = [moment.facts.motion for moment in self.before]
        return max(motions[-2:]) >= 0.3 * median(motions)

    def _ends_in_jump(self) -> bool:
        """When a frozen picture comes back, the birds are all somewhere else."""
        if len(self.after) < _CONTEXT_FRAMES:
            return False
        first, *others = (moment.facts for moment in self.after)
        usual = fmean(facts.motion for facts in others)
        is_plain_step = same_light(self.level, first.level) and not first.camera_moved
        return is_plain_step and first.places >= 2 and first.motion >= _JUMP * usual


class StillFinder:
    """Takes a recording's frames in order."""

    def __init__(self) -> None:
        self.frozen: list[tuple[float, float]] = []
        self.empty: list[tuple[float, float]] = []
        self._recent: deque[Moment] = deque()
        self._open: _Still | None = None
        self._key_frame_s = -math.inf
        self._closed: list[_Still] = []
        """They wait for the frames that follow them."""

    def add(self, moment: Moment, starts_file: bool) -> bool:
        """Returns whether something moved."""
        facts = moment.facts
        recent = self._recent
        if recent and moment.time_s > recent[-1].end_s + HOLE_S:
            self.finish()
        if starts_file or (self._open and self._open.repeats and facts.renewed >= NOISY):
            self._key_frame_s = moment.time_s
        is_settling = self._open is not None and moment.time_s <= self._key_frame_s + _SETTLING_S
        moved = facts.motion > (_ROUNDING if is_settling else 0)
        if moved:
            self._close()
        else:
            if self._open is None:
                # A first frame has nothing to differ from, so it tells nothing of what went before.
                self._open = _Still(moment.time_s, list(recent) if len(recent) > 1 else [])
            self._open.add(moment)
        for still in self._closed:
            still.after.append(moment)
        while self._closed and _is_enough(self._closed[0].after[0], moment, len(self._closed[0].after)):
            self._judge(self._closed.pop(0))
        recent.append(moment)
        while len(recent) > 1 and _is_enough(recent[1], moment, len(recent) - 1):
            recent.popleft()
        return moved

    def finish(self) -> None:
        """Call this at each break in the footage, and at its end."""
        self._close()
        for still in self._closed:
            self._judge(still)
        self._closed = []
        self._recent.clear()

    def _close(self) -> None:
        if self._open and self._open.length_s >= _SHORTEST_S and self._open.frames > 1:
            self._closed.append(self._open)
        self._open = None

    def _judge(self, still: _Still) -> None:
        if still.shows_nothing():
            self.empty.append((still.before[-1].time_s if still.before else still.start_s, still.end_s))
        elif self.frozen and still.follows_key_frame(self.frozen[-1][1]):
            self.frozen[-1] = self.frozen[-1][0], still.end_s
        elif still.is_frozen():
            self.frozen.append((still.start_s, still.end_s))


def may_be_key_frame(facts: PictureFacts) -> bool:
    """Much of the picture is rounded anew, and little of it changes."""
    return facts.renewed >= NOISY / 2 and facts.motion <= min(_COARSE_ROUNDING, facts.renewed / 10)


def _is_enough(first: Moment, last: Moment, frames: int) -> bool:
    return frames >= _CONTEXT_FRAMES and last.end_s - first.time_s >= _CONTEXT_S


def _is_noisy(moments: list[Moment]) -> bool:
    return median(moment.facts.renewed for moment in moments) >= NOISY


def _is_lively(moments: list[Moment]) -> bool:
    """Most of these frames show motion, or noise. A slow flock may show no motion between quick frames."""
    if len(moments) < 2 or sum(moment.facts.motion > 0 for moment in moments) < 2:
        return False
    return fmean(moment.facts.motion > 0 or moment.facts.renewed >= NOISY for moment in moments) > 0.6
