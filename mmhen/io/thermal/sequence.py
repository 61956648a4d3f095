"""A FLIR sequence as footage, whose frames can be picked like a video's."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from mmhen.io.thermal.flir import FlirFrame, read_sequence
from mmhen.io.thermal.grid import Grid
from mmhen.io.thermal.options import ThermalOptions
from mmhen.io.video.reader import VideoInfo
from mmhen.structures.thermal import DEFAULT_GREY_RANGE, grey_picture


@dataclass(frozen=True, eq=False)
class SequenceFrame:
    """Stands in for a video's `DecodedFrame`."""

    index: int
    time_s: float
    records: FlirFrame
    options: ThermalOptions

    @cached_property
    def grid(self) -> Grid:
        """The temperatures are computed only for the frames that are used."""
        return self.records.grid(self.options)

    def small_grey(self, step: int) -> np.ndarray:
        return cv2.pyrDown(grey_picture(self.grid.celsius[::step, ::step], DEFAULT_GREY_RANGE)[..., 0].copy())


def decode_sequence(path: Path, options: ThermalOptions) -> Iterator[SequenceFrame]:
    for index, time_s, records in read_sequence(path):
        yield SequenceFrame(index, time_s, records, options)


def sequence_info(path: Path) -> VideoInfo:
    """From the first frame. The file has no index, so its length in time is not known."""
    _, _, first = next(read_sequence(path))
    frames = round(path.stat().st_size / (len(first.signal) + len(first.camera)))
    return VideoInfo(first.size, frames, 0, 0)
