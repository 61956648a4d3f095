"""A FLIR sequence, or a CSV file of several frames, as footage."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from mmhen.io.thermal.csv_sequence import CsvFrame, is_csv_sequence, read_csv_sequence
from mmhen.io.thermal.flir import FlirFrame, is_flir_sequence, read_flir_sequence
from mmhen.io.thermal.grid import Grid
from mmhen.io.thermal.options import ThermalOptions
from mmhen.io.video.reader import VideoInfo
from mmhen.structures.thermal import DEFAULT_GREY_RANGE, grey_picture


@dataclass(frozen=True, eq=False)
class SequenceFrame:
    """Stands in for a video's `DecodedFrame`."""

    index: int
    time_s: float
    records: FlirFrame | CsvFrame
    options: ThermalOptions

    @cached_property
    def grid(self) -> Grid:
        """The temperatures are computed only for the frames that are used."""
        return self.records.grid(self.options)

    def small_grey(self, step: int) -> np.ndarray:
        return cv2.pyrDown(grey_picture(self.grid.celsius[::step, ::step], DEFAULT_GREY_RANGE)[..., 0].copy())


def is_sequence(path: Path) -> bool:
    return is_flir_sequence(path) or is_csv_sequence(path)


def read_sequence(path: Path) -> Iterator[tuple[int, float, FlirFrame | CsvFrame]]:
    return read_flir_sequence(path) if is_flir_sequence(path) else read_csv_sequence(path)


def decode_sequence(path: Path, options: ThermalOptions) -> Iterator[SequenceFrame]:
    for index, time_s, records in read_sequence(path):
        yield SequenceFrame(index, time_s, records, options)


def sequence_info(path: Path) -> VideoInfo:
    """From the first frame. The file has no index, so its length in time is not known."""
    _, _, first = next(read_sequence(path))
    if isinstance(first, CsvFrame):
        frame_bytes = sum(len(cell) + 1 for _, cells in first.block.rows for cell in cells)
    else:
        frame_bytes = len(first.signal) + len(first.camera)
    return VideoInfo(first.size, round(path.stat().st_size / frame_bytes), 0, 0)
