"""A video or a FLIR sequence, behind one interface."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from mmhen.io.thermal.options import ThermalOptions
from mmhen.io.thermal.sequence import SequenceFrame, decode_sequence, is_sequence, sequence_info
from mmhen.io.video.reader import DecodedFrame, VideoInfo, decode_video, is_video, video_info
from mmhen.io.video.sampling import Sample, sample_frames, sample_video

FootageFrame = DecodedFrame | SequenceFrame


def is_footage(path: Path) -> bool:
    return is_video(path) or is_sequence(path)


@dataclass(frozen=True)
class Footage:
    path: Path
    thermal: ThermalOptions = field(default_factory=ThermalOptions)

    @cached_property
    def info(self) -> VideoInfo:
        return sequence_info(self.path) if is_sequence(self.path) else video_info(self.path)

    def decode(self, from_s: float = 0) -> Iterator[FootageFrame]:
        """The frames from `from_s` on. After a seek, their `index` does not count from the file's start."""
        sequence = is_sequence(self.path)
        frames = decode_sequence(self.path, self.thermal) if sequence else decode_video(self.path, from_s)
        return (frame for frame in frames if frame.time_s >= from_s)

    def sample(
        self, fps: float | None = None, from_s: float = 0, to_s: float = math.inf
    ) -> Iterator[Sample[FootageFrame]]:
        """As `sample_frames`."""
        if is_sequence(self.path):
            return sample_frames(decode_sequence(self.path, self.thermal), fps, None, from_s, to_s)
        return sample_video(self.path, fps, from_s, to_s)

    def count_samples(
        self, fps: float | None = None, from_s: float = 0, to_s: float = math.inf
    ) -> int | None:
        """About how many frames `sample` gives, for a progress bar."""
        if not self.info.duration_s:
            return None if fps or from_s else self.info.frames
        seconds = min(to_s, self.info.duration_s) - from_s
        return max(0, math.ceil(seconds * min(fps or math.inf, self.info.fps))) or None
