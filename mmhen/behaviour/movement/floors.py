"""The floor of each recording."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from mmhen.errors import InputError, Problem
from mmhen.io.video.reader import MAX_FRAME_PIXELS
from mmhen.recordings.floor.calibration import Floor, calibrate
from mmhen.recordings.floor.points import FloorPoints, read_floor_points
from mmhen.structures import Recording, Size

_USUAL_FRAMES = [Size(height, height * 16 // 9) for height in (360, 720, 1080, 1440, 2160)]
_OVERHANG = 1.1
"""Boxes may reach a little past the frame's edge."""


def floors_of(recordings: Sequence[Recording]) -> list[Floor | None]:
    """The InputError names each file of points that gives no floor."""

    @cache
    def floor_in(path: Path, size: Size, has_video: bool) -> Floor:
        points = read_floor_points(path)
        return calibrate(points, size if has_video or points.frame else _likely_frame(size, points))

    floors = []
    problems: list[Problem] = []
    for one in recordings:
        try:
            floors.append(floor_in(one.floor, one.size, bool(one.clips[0].video)) if one.floor else None)
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*dict.fromkeys(problems))
    return floors


def _likely_frame(boxes: Size, points: FloorPoints) -> Size:
    """MOT text does not state its frame. Only the allowance for the birds' height depends on it."""
    marked = np.ceil(points.pixels.max(axis=0)[::-1]).astype(int)
    least = np.maximum(np.divide(boxes, _OVERHANG), marked)
    largest = Size(*np.maximum(boxes, marked).clip(1, int(2 * MAX_FRAME_PIXELS**0.5)).tolist())
    return next((frame for frame in _USUAL_FRAMES if (least <= frame).all()), largest)
