"""Detections from another tool, as MOT text."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np

from mmhen.errors import InputError
from mmhen.io.footage import quick_digest, video_clip
from mmhen.io.image import MAX_PIXELS
from mmhen.io.mot import NO_CLASS, MotFile, MotFrame, read_mot
from mmhen.io.sampling import slot_of
from mmhen.structures import Clip, Detections, Size
from mmhen.workflows.analyze_settings import Settings

DEFAULT_BEHAVIOUR = "preening"
_BLOCK = 512


@lru_cache(maxsize=1)
def _opened(path: Path, fps: float, duration_s: float | None, _changed: tuple[str, int]) -> MotFile:
    """Reading a day of rows takes many seconds, and both the check and the analysis need them."""
    return read_mot(path, fps, duration_s)


def mot_clip(path: Path, settings: Settings, video: Path | None = None) -> Clip:
    """`video` is the footage that the detections were made in, for the report's pictures."""
    if not path.is_file():
        raise InputError(f"{path}: the detections are missing. Check the path.")
    fps, digest = float(settings.fps or 0), quick_digest(path)
    rows = _opened(path, fps, settings.duration_s, (digest, path.stat().st_mtime_ns))
    size = Size(*(max(1, math.ceil(side)) for side in rows.extent[::-1]))
    if math.prod(size) > MAX_PIXELS:
        raise InputError(
            f"{path}: has boxes as far out as {size.width}×{size.height}. They should be in pixels."
        )
    size = video_clip(video).size if video else size
    return Clip(path, rows.duration_s, fps, size, digest, video=video, class_numbers=rows.classes)


@dataclass(frozen=True)
class MotSource:
    settings: Settings
    numbers: tuple[int, ...]
    classes: tuple[str, ...]

    @classmethod
    def of(cls, clips: Sequence[Clip], settings: Settings) -> "MotSource":
        names, found = settings.classes, {number for clip in clips for number in clip.class_numbers}
        if names and (unnamed := [number for number in found if number >= len(names)]):
            raise InputError(
                f"--classes: names the numbers 0 to {len(names) - 1}, but the detections have "
                f"{max(unnamed)}. Give a name for every number from 0."
            )
        if found == {NO_CLASS} and len(names) <= 1:
            return cls(settings, (NO_CLASS,), (names or settings.behaviours or (DEFAULT_BEHAVIOUR,))[:1])
        if len(found) == len(settings.behaviours) == 1 and not names:
            return cls(settings, tuple(found), tuple(settings.behaviours))
        numbers = tuple(sorted(found | set(range(len(names)))))
        named = {NO_CLASS: "no class" if names else DEFAULT_BEHAVIOUR} | dict(enumerate(names))
        return cls(settings, numbers, tuple(named.get(number, f"class {number}") for number in numbers))

    def make(self, clip: Clip, from_s: float, to_s: float) -> None:
        """They are made already."""

    def read(self, clip: Clip, from_s: float, to_s: float) -> Iterator[Detections]:
        samples = self._samples(clip)
        while batch := list(islice(samples, _BLOCK)):
            frames, ends = zip(*batch, strict=True)
            times, boxes, scores, numbers, ids = zip(*frames, strict=True)
            block = Detections.of_boxes(
                np.array(times),
                np.array(ends),
                np.array(list(map(len, scores))),
                np.concatenate(boxes),
                np.concatenate(scores),
                np.searchsorted(self.numbers, np.concatenate(numbers)),
                np.concatenate(ids),
            ).between(from_s, to_s)
            threshold = self.settings.threshold
            yield block if threshold is None else block.of_birds(block.scores >= np.float32(threshold))
            if ends[-1] >= to_s:
                return

    def _samples(self, clip: Clip) -> Iterator[tuple[MotFrame, float]]:
        rate, held = self.settings.sample_fps, None
        changed = clip.digest, clip.path.stat().st_mtime_ns
        for frame in _opened(clip.path, clip.fps, self.settings.duration_s, changed):
            if held is None or not rate or slot_of(frame.time_s, rate) > slot_of(held.time_s, rate):
                if held:
                    yield held, frame.time_s
                held = frame
        if held:
            yield held, clip.length_s
