"""A key frame's video and time. They are in its name, so they survive any move and any tool."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath

from mmhen.errors import InputError
from mmhen.io.files import read_json
from mmhen.structures import LabelSet

RECORD = ".frames.json"
"""In each video's folder: what it was made from, and how."""
PLOT_ENDING = "_differences.png"

_KEY_FRAME = re.compile(r"(?P<video>.+)_f\d{7,}_(?P<ms>\d{9,})ms(?![^\W_])")


def frame_name(video: str, index: int, time_s: float, suffix: str) -> str:
    return f"{video}_f{index:07}_{round(time_s * 1000):09}ms{suffix}"


def with_frame_times(labels: LabelSet) -> LabelSet:
    """Set `video` and `time_s` on the images that `frame_name` named."""
    read_source = cache(_read_source_digest)
    found = {}
    sources: dict[str, set[str | None]] = defaultdict(set)
    for image in labels.images:
        if not image.video and (match := _KEY_FRAME.match(PurePosixPath(image.name).name)):
            source = read_source(image.path.parent) if image.path else None
            found[image.name] = match["video"], int(match["ms"]) / 1000, source
            sources[match["video"]] |= {source} - {None}
    images = list(labels.images)
    for index, image in enumerate(images):
        if image.name in found:
            video, time_s, source = found[image.name]
            # Recorders give each day's file the same name.
            if source and len(sources[video]) > 1:
                video = str(PurePosixPath(image.name).parent)
            images[index] = replace(image, video=video, time_s=time_s)
    remarks = tuple(remark for remark in labels.remarks if not remark.place.endswith(PLOT_ENDING))
    return replace(labels, images=tuple(images), remarks=remarks)


def _read_source_digest(folder: Path) -> str | None:
    """The digest of the video that the frames in this folder came from, if the folder records it."""
    try:
        return str(read_json(folder / RECORD)["source"])
    except (InputError, KeyError, TypeError):
        return None
