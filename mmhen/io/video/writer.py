"""H.264 video with the times that it is given."""

from collections.abc import Iterable
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import av
import numpy as np

from mmhen.io.atomic import atomic_file
from mmhen.structures import Size

PIECE_SUFFIX = ".nut"
"""A container that keeps a late first time to the tick, which MP4 does not."""
_TICK = Fraction(1, 90_000)
_LONGEST_STEP = int(6 * 3600 / _TICK)
"""MP4 cannot show one frame for much longer."""
_ENCODER = {
    "preset": "veryfast",
    # Without B-frames, a file with uneven times states its true length.
    "bf": "0",
    # Otherwise the same frames now and then give other bytes.
    "x264-params": "cpu-independent=1",
}


class VideoWriter:
    """The file appears only if the block ends well.

    Players need even sides, so an odd side grows by a pixel. A pause of over six hours is cut to six.
    """

    def __init__(self, path: Path, size: tuple[int, int]) -> None:
        self._path = path
        self._size = Size(*size)
        self._last = -1

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            temporary = stack.enter_context(atomic_file(self._path))
            container = stack.enter_context(av.open(str(temporary.resolve()), "w"))
            self._stream = container.add_stream("libx264", options=dict(_ENCODER))
            codec = self._stream.codec_context
            codec.height, codec.width = (side + side % 2 for side in self._size)
            codec.pix_fmt = "yuv420p"
            self._stream.time_base = codec.time_base = _TICK
            self._muxer = _Muxer(container, cut_pauses=self._path.suffix != PIECE_SUFFIX)
            self._stack = stack.pop_all()
        return self

    def write(self, pixels: np.ndarray, time_s: float) -> None:
        height, width = self._size
        if height % 2 or width % 2:
            pixels = np.pad(pixels, ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
        picture = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
        picture.pts = self._last = max(round(time_s / _TICK), self._last + 1)
        picture.time_base = _TICK
        self._muxer.add(self._stream.encode(picture))

    def __exit__(self, *error: Any) -> None:
        if error[0]:
            self._stack.__exit__(*error)
            return
        with self._stack:
            self._muxer.add(self._stream.encode(None))


def join_videos(pieces: Iterable[Path], path: Path) -> None:
    """From `VideoWriter`, of one size and with times that follow on. Nothing is encoded again."""
    with atomic_file(path) as temporary, av.open(str(temporary.resolve()), "w") as joined:
        muxer = _Muxer(joined, cut_pauses=True)
        for piece in pieces:
            with av.open(str(piece.resolve()), format=PIECE_SUFFIX[1:]) as source:
                if not joined.streams:
                    joined.add_stream_from_template(source.streams.video[0]).time_base = _TICK
                muxer.add(packet for packet in source.demux() if packet.size)


class _Muxer:
    """Gives each packet the length of the one before, so that the file states its whole length."""

    def __init__(self, container: Any, cut_pauses: bool) -> None:
        self._container = container
        self._longest = _LONGEST_STEP if cut_pauses else float("inf")
        self._last: int | None = None
        self._cut = 0

    def add(self, packets: Iterable[Any]) -> None:
        for packet in packets:
            stamp = packet.pts - self._cut
            if self._last is not None:
                packet.duration = min(max(stamp - self._last, 1), self._longest)
                self._cut += max(0, stamp - self._last - packet.duration)
                stamp = self._last + packet.duration
            packet.pts = packet.dts = self._last = stamp
            packet.stream = self._container.streams.video[0]
            self._container.mux(packet)
