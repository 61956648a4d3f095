"""The frames of about a second of video, around a moment. They do not depend on any sampling rate."""

import math
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from mmhen.errors import InputError
from mmhen.io.video.reader import DecodedFrame, decode_video, is_indexed

MAX_FRAMES = 9
MIN_FRAMES = 3
LONGEST_S = 1.0
LOWEST_FPS = 2.0
_SIDE = 96
_DETAILED_SIDE = 160
_SLOWER = 1.3
"""A video's frames may be this much further apart than those that a classifier learnt from."""
_SEEK_OVER_S = 8.0
_ROUNDING_S = 0.01


class ClipFormat(msgspec.Struct, frozen=True):
    """How a classifier's clips are cut."""

    frames: Annotated[int, Meta(ge=MIN_FRAMES, le=MAX_FRAMES)]
    step_s: Annotated[float, Meta(ge=0.001, le=1)]
    side: Annotated[int, Meta(ge=32, le=256, multiple_of=32)]
    """Of the picture that the network sees, in pixels."""

    @classmethod
    def fitting(cls, fps: float, length_s: float, animal_px: float) -> "ClipFormat":
        """The longest clip that videos of this rate and length allow, in as much detail as they hold."""
        gaps = max(MIN_FRAMES - 1, math.floor(min(LONGEST_S, length_s - 1 / fps) * fps + 0.05))
        stride = max(1, round(gaps / (MAX_FRAMES - 1) - 0.01))
        side = _DETAILED_SIDE if animal_px >= _DETAILED_SIDE else _SIDE
        return cls(min(MAX_FRAMES, gaps // stride + 1), stride / fps, side)

    @property
    def is_detailed(self) -> bool:
        return self.side >= _DETAILED_SIDE

    @property
    def span_s(self) -> float:
        return (self.frames - 1) * self.step_s

    def check_rate(self, fps: float, video: Path) -> None:
        if fps and fps * self.step_s * _SLOWER < 1:
            cause = (
                f"has {fps:.3g} frames per second, but the classifier learned motion from "
                f"{1 / self.step_s:.3g} frames per second. Teach a classifier with clips of this footage."
            )
            raise InputError(cause, code="mismatch", path=video, option="classifier")


@dataclass(frozen=True)
class Window:
    frames: Sequence[DecodedFrame]
    key: int
    """The frame of the moment itself. It is the middle one, except near the ends of the footage."""


def read_windows(video: Path, times_s: Iterable[float], form: ClipFormat) -> Iterator[Window | None]:
    """A window for each of the rising times, or None where the video has too few frames around it."""
    can_seek = is_indexed(video)
    held: deque[DecodedFrame] = deque()
    frames: Generator[DecodedFrame, None, None] | None = None
    try:
        for time_s in times_s:
            from_s = time_s - form.span_s - form.step_s
            if frames is None or (can_seek and held and from_s > held[-1].time_s + _SEEK_OVER_S):
                if frames:
                    frames.close()
                held.clear()
                frames = decode_video(video, max(0, from_s))
            while held and held[0].time_s < from_s:
                held.popleft()
            while not (held and held[-1].time_s >= _needed_until_s(time_s, held[0].time_s, form)):
                if (frame := next(frames, None)) is None:
                    break
                if frame.time_s >= from_s:
                    held.append(frame)
            yield _pick(list(held), time_s, form)
    finally:
        if frames:
            frames.close()


def _needed_until_s(time_s: float, first_s: float, form: ClipFormat) -> float:
    centred_s = time_s + (form.frames - 1 - form.frames // 2) * form.step_s
    return max(centred_s, first_s + form.span_s + form.step_s) - _ROUNDING_S


def _pick(frames: Sequence[DecodedFrame], time_s: float, form: ClipFormat) -> Window | None:
    if not frames:
        return None
    times = np.array([frame.time_s for frame in frames])
    # The frames are counted from a real one, so that a time between two does not make the steps uneven.
    key_s = times[np.abs(times - time_s).argmin()]
    if abs(key_s - time_s) > form.step_s:
        return None
    for key in sorted(range(form.frames), key=lambda key: abs(key - form.frames // 2)):
        wanted = key_s + (np.arange(form.frames) - key) * form.step_s
        # The small amount decides between two frames that are equally near.
        errors = np.abs(times - wanted[:, None] + 1e-4)
        is_inside = times[0] - _ROUNDING_S <= wanted[0] and wanted[-1] <= times[-1] + _ROUNDING_S
        if is_inside and errors.min(axis=1).max() <= _SLOWER * form.step_s / 2:
            return Window([frames[index] for index in errors.argmin(axis=1)], key)
    return None
