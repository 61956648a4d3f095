"""Simulated pens as a recorder and another tool would deliver them: video, MOT text and zones."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mmhen.io.files import write_json
from mmhen.io.mot.text import NO_CLASS, write_mot
from mmhen.io.video.writer import VideoWriter
from mmhen.progress import with_progress
from mmhen.simulate.pens import Pen, PenFrame
from mmhen.structures import NO_ID


def film_pen(pen: Pen, path: Path, fps: float) -> Iterator[PenFrame]:
    """Write H.264 of the whole recording, yielding each frame with its truth."""
    with VideoWriter(path, pen.size) as video:
        for index in with_progress(range(math.ceil(pen.duration_s * fps)), f"Simulating {path.name}"):
            frame = pen.frame(index / fps)
            video.write(frame.pixels, index / fps)
            yield frame


def write_pen(pen: Pen, video: Path, detections: Path, zones: Path, fps: float) -> None:
    """The video, the true boxes of its preening hens without their ids, and its feeders as a Labelme file."""
    with write_mot(detections) as rows:
        for number, frame in enumerate(film_pen(pen, video, fps), 1):
            hens = frame.instances
            rows.add(number, np.full(len(hens), NO_ID), hens.boxes, hens.scores, np.full(len(hens), NO_CLASS))
    circles = [
        {"label": "feeder", "shape_type": "circle", "points": [[x, y], [x + pen.feeder_radius, y]]}
        for x, y in pen.feeders
    ]
    size = {"imageHeight": pen.size.height, "imageWidth": pen.size.width}
    write_json(zones, {"shapes": circles, "imagePath": f"{video.stem}.png"} | size, indent=2)
