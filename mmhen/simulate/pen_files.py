"""Simulated pens as a recorder would deliver them."""

import math
from collections.abc import Iterator
from pathlib import Path

from mmhen.io.video.writer import VideoWriter
from mmhen.progress import with_progress
from mmhen.simulate.ethogram_pen import EthogramFrame, EthogramPen
from mmhen.simulate.pens import Pen, PenFrame


def film_pen(pen: Pen | EthogramPen, path: Path, fps: float) -> Iterator[PenFrame | EthogramFrame]:
    """Write H.264 of the whole recording, yielding each frame with its truth."""
    with VideoWriter(path, pen.size) as video:
        for index in with_progress(range(math.ceil(pen.duration_s * fps)), f"Simulating {path.name}"):
            frame = pen.frame(index / fps)
            video.write(frame.pixels, index / fps)
            yield frame
