"""Frames whose outlines have behaviours as classes. Each outline gives the clip of the video around it."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from mmhen.errors import InputError, option_name
from mmhen.io.labels import read_labels
from mmhen.io.video.reader import video_info
from mmhen.prepare.frames.folder import read_frames_record
from mmhen.prepare.frames.names import with_frame_times
from mmhen.progress import notice
from mmhen.structures import LabelledImage
from mmhen.structures.classes import single_bird_labels
from mmhen.teach.behaviours.examples import Example
from mmhen.teach.behaviours.videos import VideoFinder

_SAME_SHAPE = 0.02


def frame_examples(source: Path, videos: Sequence[Path]) -> list[Example]:
    labels = with_frame_times(read_labels(source))
    single = single_bird_labels(labels.classes)
    find = cache(VideoFinder(videos, source).find)
    size_of = cache(lambda video: video_info(video).size)
    examples = []
    left_out: Counter[str] = Counter()
    for image in labels.images:
        birds = image.instances
        if image.original or not np.isin(birds.labels, single).any():
            continue
        if not image.video or image.time_s is None:
            left_out["their names do not give a video and a time, as the names from mmhen frames do"] += 1
        elif not (video := find(image.video, _digest_of_video(image))):
            left_out[f"the video {image.video} was not found. Give it with {option_name('videos')}"] += 1
        elif np.ptp(np.log(factors := np.divide(size_of(video), birds.size)[::-1])) > _SAME_SHAPE:
            left_out[f"they have a different shape from the frames of {video.name}"] += 1
        else:
            examples += [
                Example(labels.classes[label], video, str(video), image.time_s, tuple(box.tolist()))
                for label, box in zip(birds.labels, birds.boxes * np.tile(factors, 2), strict=True)
                if label in single
            ]
    reasons = [
        f"{count} frames cannot be used, because {reason}." for reason, count in left_out.most_common(3)
    ]
    if not examples:
        cause = (
            " ".join(reasons)
            or "has no outlined bird. Outline some birds, and give each its behaviour as its class."
        )
        raise InputError(cause, code="not_found" if reasons else "empty", path=source)
    for reason in reasons:
        notice(f"{source}: {reason}")
    return examples


def _digest_of_video(image: LabelledImage) -> str | None:
    record = read_frames_record(image.path.parent) if image.path else None
    return record.source if record and image.path and image.path.name in record.times_s else None
