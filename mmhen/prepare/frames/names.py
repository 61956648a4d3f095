"""A key frame's video and time. They are in its name, so they survive any move and any tool."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath

from mmhen.errors import InputError
from mmhen.io.files import read_json
from mmhen.io.text import clean_text
from mmhen.recordings.cages import without_hashes
from mmhen.structures import LabelSet

RECORD = ".frames.json"
"""In each video's folder: what it was made from, and how."""
PLOT_ENDING = "_differences.png"

_KEY_FRAME = re.compile(r"(?P<video>.+)_f\d{7,}_(?P<ms>\d{9,})ms(?![^\W_])")
_OTHER_TOOLS_FRAME = re.compile(
    r"(?P<video>.+?)[-_ .]+(?:(?:mp4|avi|mov|mkv)[-_ #]+(?:t=)?|(?:key)?frame[-_ ]?)\d+", re.IGNORECASE
)
"""Roboflow's `pen1_mp4-12_jpg`, and the `pen1_frame_0012` of many scripts."""


def frame_name(video: str, index: int, time_s: float, suffix: str) -> str:
    return f"{video}_f{index:07}_{round(time_s * 1000):09}ms{suffix}"


def with_frame_times(labels: LabelSet) -> LabelSet:
    """Set `video` on the images whose names give one, and `time_s` and `cage` where they are known."""
    read_record = cache(_read_record)
    images = list(labels.images)
    found = {}
    sources: dict[str, set[str | None]] = defaultdict(set)
    for index, image in enumerate(images):
        if image.video:
            continue
        name = PurePosixPath(without_hashes(image.name)).name
        if match := _KEY_FRAME.match(name):
            source, cage = read_record(image.path.parent) if image.path else (None, None)
            images[index] = replace(image, video=match["video"], time_s=int(match["ms"]) / 1000, cage=cage)
            found[index] = match["video"], source
            sources[match["video"]] |= {source} - {None}
        elif match := _OTHER_TOOLS_FRAME.match(name):
            images[index] = replace(image, video=match["video"])
    for index, (video, source) in found.items():
        # Recorders give each day's file the same name.
        if source and len(sources[video]) > 1:
            images[index] = replace(images[index], video=str(PurePosixPath(images[index].name).parent))
    remarks = tuple(remark for remark in labels.remarks if not remark.place.endswith(PLOT_ENDING))
    return replace(labels, images=tuple(images), remarks=remarks)


def _read_record(folder: Path) -> tuple[str | None, str | None]:
    """The digest and the cage of the video that the frames in this folder came from, if it records them."""
    try:
        record = read_json(folder / RECORD)
        return str(record["source"]), clean_text(record.get("cage") or "") or None
    except (InputError, KeyError, TypeError, ValueError):
        return None, None
