"""A video's birds from a full pass on its key frames, and a look at what has changed between them."""

import math
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, TypeVar

import numpy as np

from mmhen.errors import InputError
from mmhen.imaging.bird_grids import BirdGrids
from mmhen.inference.between import GapFiller, Moment, tolerance_for
from mmhen.inference.views import ViewModel
from mmhen.io.video.sampling import sample_slot
from mmhen.structures import Frame, Size

_MOST_FRAMES = 6
_MOST_PIXELS = 30_000_000
"""From one key frame to the next. Each worker holds that many frames."""


@dataclass(frozen=True, eq=False, kw_only=True)
class JudgedFrame(Frame):
    is_usable: bool = True
    gain: float = 1
    """What would bring a dull picture to the usual brightness."""


AnyFrame = TypeVar("AnyFrame", bound=JudgedFrame)


def key_frame_rate(sample_fps: float, size: Size) -> int | None:
    """A whole number, so that the first frame of every second is a key frame. None if all frames are."""
    frames = max(1, min(_MOST_FRAMES, _MOST_PIXELS // math.prod(size)))
    rate = max(1, math.ceil(sample_fps / frames - 0.02))
    return rate if rate < sample_fps else None


@dataclass(eq=False)
class KeyFrame(Generic[AnyFrame]):
    """The stretches on both sides need its birds. Whichever thread comes first finds them."""

    frame: AnyFrame
    moments: list[Moment] | None = None
    gain: float = 1
    """The gain at which the model saw it."""
    lock: threading.Lock = field(default_factory=threading.Lock)


@dataclass(eq=False)
class Stretch(Generic[AnyFrame]):
    """A key frame, the frames after it, and the next key frame if the footage goes on without a break."""

    first: KeyFrame[AnyFrame]
    inner: list[AnyFrame] = field(default_factory=list)
    last: KeyFrame[AnyFrame] | None = None


def stretches(
    frames: Iterable[AnyFrame], key_fps: float | None, to_s: float = math.inf
) -> Iterator[Stretch[AnyFrame]]:
    """Key frames follow from the frames' times, and not from where a run began. With None, all are.

    The last stretch begins before `to_s`. If `frames` ends in an InputError, the stretch up to there comes
    first.
    """
    stretch: Stretch[AnyFrame] | None = None
    try:
        for frame in frames:
            if stretch is None:
                stretch = Stretch(KeyFrame(frame))
                continue
            previous = (stretch.inner or [stretch.first.frame])[-1]
            goes_on = previous.is_usable and frame.is_usable and previous.end_s == frame.time_s
            if goes_on and key_fps and _slot(frame, key_fps) == _slot(previous, key_fps):
                stretch.inner.append(frame)
                continue
            key = KeyFrame(frame)
            stretch.last = key if goes_on else None
            yield stretch
            if (frame.time_s or 0) >= to_s:
                return
            stretch = Stretch(key)
    except InputError:
        if stretch:
            yield stretch
        raise
    if stretch:
        yield stretch


def _slot(frame: Frame, key_fps: float) -> int:
    return sample_slot(frame.time_s or 0, key_fps)


@dataclass(frozen=True)
class StretchDetector:
    """Any number of threads may call `detect`, in any order, and get the same birds."""

    model: ViewModel
    threshold: float

    def detect(self, stretch: Stretch[AnyFrame]) -> list[tuple[AnyFrame, BirdGrids | None]]:
        """The birds of each frame but the next key frame. A frame that is not usable has None."""
        frames = [stretch.first.frame, *stretch.inner]
        if not frames[0].is_usable:
            return [(frames[0], None)]
        if stretch.inner:
            # The later one comes first, since another thread may be busy with the earlier one.
            last = self._full_pass(stretch.last or KeyFrame(frames[-1]))
            first = self._full_pass(stretch.first)
            inner = stretch.inner if stretch.last else stretch.inner[:-1]
            rows = self._fill(first, inner, last)[: len(frames)]
        else:
            rows = [self._full_pass(stretch.first).moments or []]
        size = Size(*frames[0].pixels.shape[:2])
        found = ([moment.birds for moment in row if moment.birds is not None] for row in rows)
        return [(frame, self.model.join(birds, size)) for frame, birds in zip(frames, found, strict=True)]

    def _full_pass(self, key: KeyFrame[AnyFrame]) -> KeyFrame[AnyFrame]:
        """Most models miss birds in a dull picture, but one that learnt from such pictures may not."""
        frame = key.frame
        size = Size(*frame.pixels.shape[:2])
        with key.lock:
            if key.moments is None:
                tries = {gain: self._moments(frame, gain) for gain in sorted({1, frame.gain})}
                totals = dict.fromkeys(tries, 0.0)
                for gain, moments in tries.items():
                    for moment in moments:
                        moment.birds = self.model.look(moment.picture, size, self.threshold)
                        totals[gain] += moment.birds.scores.sum()
                key.gain = max(totals, key=totals.__getitem__)
                key.moments = tries[key.gain]
        return key

    def _fill(
        self, first: KeyFrame[AnyFrame], inner: list[AnyFrame], last: KeyFrame[AnyFrame]
    ) -> list[list[Moment]]:
        """The moments of each frame, one for each view. All are as bright as the first."""
        assert first.moments is not None and last.moments is not None
        size = Size(*first.frame.pixels.shape[:2])
        end = last.moments
        if last.gain != first.gain:
            end = self._moments(last.frame, first.gain)
            for moment, seen in zip(end, last.moments, strict=True):
                moment.birds = seen.birds
        rows = [first.moments, *(self._moments(frame, first.gain) for frame in inner), end]

        def look(picture: np.ndarray, birds: int) -> BirdGrids:
            return self.model.look(picture, size, self.threshold, birds)

        tolerance = tolerance_for(self.model.classes)
        dullness = min(first.frame.gain, 2) / first.gain
        tolerance = tolerance._replace(levels=round(tolerance.levels / dullness))
        filler = GapFiller(look, self.model.bird_px, self.model.threshold, tolerance)
        for moments in zip(*rows, strict=True):
            filler.fill(moments)
        return rows

    def _moments(self, frame: Frame, gain: float) -> list[Moment]:
        views = self.model.views(Size(*frame.pixels.shape[:2]), frame.name)
        return [Moment(frame.time_s or 0, partial(view.cut, frame.pixels, gain)) for view in views]
