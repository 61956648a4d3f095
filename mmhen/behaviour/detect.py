"""Runs a model on a video, and keeps of each bird what the measures need."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from mmhen.behaviour.activity import LAG_S, MaskChange
from mmhen.errors import InputError
from mmhen.inference.frames import FrameSource
from mmhen.inference.loop import DetectionLoop
from mmhen.io.video.sampling import sample_slot
from mmhen.progress import with_progress
from mmhen.recordings.blank import is_blank
from mmhen.structures import NO_ID, Clip, Detections, Detector, Frame, Instances

CHUNK_FRAMES = 500
"""The most frames whose detections are held one by one, before they are joined."""


@dataclass(frozen=True, eq=False, kw_only=True)
class _SampledFrame(Frame):
    span_s: tuple[float, float]
    for_activity: bool
    after_break: bool


def detect_frames(
    detector: Detector, threshold: float, clip: Clip, sample_fps: float | None, from_s: float, to_s: float
) -> Iterator[Detections]:
    """The detections of each sampled frame in a range. They do not depend on where the range starts."""
    loop = DetectionLoop(detector, threshold, skip=lambda frame: is_blank(frame.pixels))
    frames = _sample(FrameSource.for_model(detector), clip, sample_fps, from_s, to_s)
    total = math.ceil((min(to_s, clip.length_s) - from_s) * min(clip.fps, sample_fps or math.inf))
    change = MaskChange()
    for detected in with_progress(loop.run(frames), clip.path.name, total):
        frame = detected.frame
        birds = detected.birds
        if frame.after_break or (birds is None and frame.for_activity):
            change.reset()
        activity = None
        if birds is not None and frame.for_activity:
            activity = change.since_last(frame.pixels, birds)
        if frame.span_s[0] >= from_s:
            yield _to_detections(*frame.span_s, birds, activity)
    loop.finish()


def join_frames(frames: Iterable[Detections]) -> Detections:
    """There may be none."""
    no_frames = _to_detections(0, 0, None).of_frames(0, 0)
    return Detections.joined([no_frames, *frames])


def is_about(error: InputError, clip: Clip) -> bool:
    """Whether the file is at fault, and not the model or an option. Then other files can still be used."""
    return str(error.problems[0].path) == str(clip.path)


def _sample(
    source: FrameSource, clip: Clip, fps: float | None, from_s: float, to_s: float
) -> Iterator[_SampledFrame]:
    """Also yields the frames before `from_s` that activity is measured against."""
    lead_in_s = max(0, math.floor(from_s - max(LAG_S, 1 / (fps or clip.fps))) - 1.5)
    last_slot = -1
    reached_s = 0.0
    after_break = True
    for frame in source.footage(clip.path, None, fps, lead_in_s, to_s):
        time_s = frame.time_s or 0.0
        after_break |= time_s > reached_s
        reached_s = frame.end_s or 0.0
        slot = sample_slot(time_s, 1 / LAG_S)
        for_activity = slot > last_slot
        last_slot = slot
        if for_activity or time_s >= from_s:
            yield _SampledFrame(
                **vars(frame), span_s=(time_s, reached_s), for_activity=for_activity, after_break=after_break
            )
            after_break = False


def _to_detections(
    time_s: float,
    end_s: float,
    found: Instances | None,
    activity: tuple[np.ndarray, np.ndarray] | None = None,
) -> Detections:
    """`found` is None for a blank frame. `activity` is from `MaskChange`."""
    birds = Instances.of((1, 1)) if found is None else found
    centres = (birds.boxes[:, :2] + birds.boxes[:, 2:]) / 2
    for row, mask in enumerate(birds.masks):
        if mask is not None and mask.counts:
            rows, columns = np.nonzero(mask.crop())
            centres[row] = mask.left + columns.mean() + 0.5, mask.top + rows.mean() + 0.5
    return Detections(
        np.array([time_s], np.float64),
        np.array([end_s], np.float64),
        np.array([len(birds)]),
        np.array([found is None]),
        _quantize(birds.boxes, 4),
        _quantize(birds.scores, 1024),
        birds.labels.astype(np.int32),
        np.full(len(birds), NO_ID, np.int32),
        _quantize(centres, 2),
        *(activity or np.zeros((2, len(birds)), np.int32)),
    )


def _quantize(values: np.ndarray, steps_per_unit: int) -> np.ndarray:
    """Digits that mean nothing would double the size of the saved detections."""
    return (np.round(values * steps_per_unit) / steps_per_unit).astype(np.float32)
