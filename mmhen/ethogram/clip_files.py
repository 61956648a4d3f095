"""Video files that each show one animal doing one thing."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmhen.errors import InputError
from mmhen.ethogram.locate import Sighting, locate_animal
from mmhen.ethogram.windows import ClipFormat, Window, read_windows
from mmhen.io.video.reader import decode_video, video_info

MAX_CLIP_S = 600
_MOST_MOMENTS = 4


@dataclass(frozen=True)
class Timing:
    fps: float
    length_s: float

    @classmethod
    def of(cls, video: Path) -> "Timing":
        info = video_info(video)
        if info.fps and info.duration_s:
            return cls(info.fps, info.duration_s)
        times_s = [frame.time_s for frame in decode_video(video)]
        fps = (len(times_s) - 1) / times_s[-1] if times_s[-1] else 25
        return cls(fps, len(times_s) / fps)


def clip_windows(video: Path, timing: Timing, form: ClipFormat) -> list[Window]:
    """Evenly spaced ones, which stand for the whole clip."""
    if timing.length_s > MAX_CLIP_S:
        cause = (
            f"is more than {MAX_CLIP_S // 60} minutes long, so it is no clip of one behaviour. Analyse it."
        )
        raise InputError(cause, code="too_large", path=video)
    count = int(np.clip(timing.length_s // (form.span_s + form.step_s), 1, _MOST_MOMENTS))
    times_s = (np.arange(count) + 0.5) * timing.length_s / count
    if not (windows := list(filter(None, read_windows(video, times_s.tolist(), form)))):
        cause = (
            f"is too short. The classifier needs {form.span_s + 1 / timing.fps:.2f} s of video without gaps."
        )
        raise InputError(cause, code="empty", path=video)
    return windows


def animal_in(window: Window) -> Sighting:
    """In the window's key frame."""
    return locate_animal([frame.pixels() for frame in window.frames], window.key)
