"""The few frames in which the search for the scale looks."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2

from mmhen.errors import InputError
from mmhen.inference.frames import FrameSource
from mmhen.io.footage import Footage
from mmhen.io.video.reader import is_indexed, is_video
from mmhen.recordings.observation.picture import PictureInspector
from mmhen.structures import Frame

_CANDIDATES = 32
_UNINDEXED_S = 30
"""A file without an index must be decoded up to a frame, so only its start is sampled."""
_DULL_GAIN = 2


class Stretch(NamedTuple):
    path: Path
    from_s: float
    to_s: float


def spread_shares(count: int) -> list[float]:
    """1/2, 1/4, 3/4, 1/8 and so on: however few are taken, they are spread evenly."""
    return [int(f"{number:b}"[::-1], 2) / 2 ** number.bit_length() for number in range(1, count + 1)]


def sample_file(source: FrameSource, path: Path) -> Iterator[Frame]:
    with suppress(InputError):
        yield from sample_footage(source, [Stretch(path, 0, Footage(path).info.duration_s or _UNINDEXED_S)])


def sample_footage(source: FrameSource, stretches: Sequence[Stretch]) -> Iterator[Frame]:
    """Frames from all over the stretches, without nights and cards. Other readers name damaged files."""
    seen = set()
    for share in spread_shares(_CANDIDATES):
        place, within = divmod(share * len(stretches), 1)
        path, from_s, to_s = stretches[int(place)]
        with suppress(InputError):
            if not (is_video(path) and is_indexed(path)):
                from_s = 0
                to_s = min(to_s, _UNINDEXED_S)
            frame = next(source.footage(path, None, None, from_s + within * (to_s - from_s)), None)
            if frame is None or (path, frame.time_s) in seen:
                continue
            seen.add((path, frame.time_s))
            inspector = PictureInspector(is_thermal=source.grey_range is not None)
            picture = inspector.inspect(frame.pixels, 0, 1, keep_view=False).picture
            if picture.is_usable and picture.gain > _DULL_GAIN:
                yield replace(frame, pixels=cv2.convertScaleAbs(frame.pixels, alpha=picture.gain))
            elif picture.is_usable:
                yield frame
