"""One recording, from its files to its measures. A `Job` can be pickled, and run on another machine."""

import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from mmhen.analysis.bout_finder import widest_gap
from mmhen.analysis.bouts import SLACK_S
from mmhen.analysis.measures import Measures, Meter
from mmhen.analysis.places import pixels_under
from mmhen.errors import InputError
from mmhen.imaging.zones import Zone, outside_zones
from mmhen.io.boris import Event, Media, write_events
from mmhen.io.footage import video_clip
from mmhen.io.mot import write_mot
from mmhen.io.sampling import HOLE_S, slot_of
from mmhen.io.zones import EXCLUDED
from mmhen.progress import track
from mmhen.structures import Detections, Mask, Recording
from mmhen.tracking.tracker import BirdTracker
from mmhen.workflows.analyze_model import ModelSource
from mmhen.workflows.analyze_mot import MotSource
from mmhen.workflows.analyze_pictures import annotated_video, save_pictures
from mmhen.workflows.analyze_settings import Settings

_BLOCK = 1024
_EVENTS_PER_PROJECT = 20_000
_ROUNDING_S = 1e-6


@dataclass(frozen=True)
class Job:
    recording: Recording
    source: ModelSource | MotSource
    settings: Settings
    behaviours: tuple[str, ...]
    zones: dict[str, Mask]
    folder: Path
    alone: bool = True
    """It is the only recording, so its files need not carry its name."""
    annotate: bool = False

    @property
    def rate(self) -> float:
        """The frames a second that are analysed."""
        return min(max(clip.fps for clip in self.recording.clips), self.settings.sample_fps or math.inf)

    def file(self, stem: str, suffix: str) -> Path:
        return self.folder / (stem + suffix if self.alone else f"{stem}/{self.recording.name}{suffix}")


def measure_recording(job: Job) -> Measures:
    """Also writes its tracks, BORIS events and pictures. A file that cannot be read is unobserved time."""
    recording, settings, classes = job.recording, job.settings, job.source.classes
    spans = settings.cut.spans(recording.start, recording.length_s)
    zones = {name: mask for name, mask in job.zones.items() if name != EXCLUDED}
    counted = outside_zones([Zone(*zone) for zone in settings.exclude], recording.size, recording.name)
    if EXCLUDED in job.zones:
        counted &= ~job.zones[EXCLUDED].to_pixels(recording.size)
    problems: list[str] = []
    parts = _parts(job, spans, problems)
    wanted_s = sum(min(end, recording.length_s) - start for start, end in spans)
    meter = Meter(recording, classes, job.behaviours, settings.rule, zones, counted)
    # Each file numbers its birds afresh, so ids cannot be followed from one to the next.
    own_ids = len(recording.clips) == 1 and recording.clips[0].has_ids and not settings.retrack
    tracker = BirdTracker(widest_gap(settings.rule) + SLACK_S)
    numbers = np.array(job.source.numbers if isinstance(job.source, MotSource) else range(len(classes)))
    with ExitStack() as stack:
        tracks = stack.enter_context(write_mot(job.file("tracks", ".txt")))
        if job.annotate:
            draw = stack.enter_context(
                annotated_video(job.file("annotated", ".mp4"), recording, classes, zones)
            )
        number = 0
        for block in track(_blocks(parts), f"Following {recording.name}", wanted_s * job.rate // _BLOCK + 1):
            block = block.of_birds(counted[pixels_under(block.centres, recording.size)])
            block = block if own_ids else _tracked(block, tracker)
            meter.add(block)
            for time_s, rows in zip(block.times.tolist(), _rows_of_frames(block), strict=True):
                number = max(number + 1, slot_of(time_s, job.rate) + 1)
                tracks.add(
                    number,
                    block.ids[rows],
                    block.boxes[rows],
                    block.scores[rows],
                    numbers[block.labels[rows]],
                )
            if job.annotate:
                draw(block)
        if not meter.frames:
            raise InputError(*problems or [f"{recording.name}: has no frame between --from and --to."])
    measures = meter.finish(wanted_s, settings.sigma_px, settings.near_px)
    measures.own_ids, measures.problems = own_ids, problems
    save_pictures(measures, job.file("frame", ".png"), job.folder / ".thumbnails" / recording.name)
    _write_boris(job, measures.tables["bouts"])
    return measures


def _parts(job: Job, spans: list[tuple[float, float]], problems: list[str]) -> Iterator[Detections]:
    """Everything is detected before anything is read, so that each step has the screen to itself."""
    stretches = [
        (clip, max(0, start - clip.offset_s - _ROUNDING_S), end - clip.offset_s - _ROUNDING_S, end)
        for clip in job.recording.clips
        for start, end in spans
        if start < clip.offset_s + clip.length_s and end > clip.offset_s
    ]
    for clip, from_s, to_s, _ in stretches:
        try:
            job.source.make(clip, from_s, to_s)
        except InputError as error:
            if not str(error).startswith(str(clip.path)):
                raise
            problems += error.problems
    return (
        replace(part, times=part.times + clip.offset_s, ends=np.minimum(part.ends + clip.offset_s, end))
        for clip, from_s, to_s, end in stretches
        for part in job.source.read(clip, from_s, to_s)
    )


def _blocks(parts: Iterable[Detections]) -> Iterator[Detections]:
    """Blocks of one size, however the parts were saved. Time that two files show counts once."""
    held: Detections | None = None
    for part in parts:
        if held:
            part = Detections.joined([held, part.between(held.times[-1] + _ROUNDING_S, math.inf)])
        if not part:
            continue
        # A file's name gives its start only to the second.
        unbroken = part.times[1:] - part.ends[:-1] <= HOLE_S
        held = replace(part, ends=np.r_[np.where(unbroken, part.times[1:], part.ends[:-1]), part.ends[-1]])
        while len(held) > _BLOCK:
            yield held.of_frames(0, _BLOCK)
            held = held.of_frames(_BLOCK, len(held))
    if held:
        yield held


def _rows_of_frames(block: Detections) -> list[slice]:
    return [slice(*edges) for edges in pairwise([0, *np.cumsum(block.counts).tolist()])]


def _tracked(block: Detections, tracker: BirdTracker) -> Detections:
    ids = np.empty(len(block.ids), np.int64)
    for time_s, rows in zip(block.times.tolist(), _rows_of_frames(block), strict=True):
        ids[rows] = tracker.update(time_s, block.boxes[rows], block.scores[rows])
    return replace(block, ids=ids)


def _write_boris(job: Job, bouts: pd.DataFrame) -> None:
    name, clips = job.recording.name, job.recording.clips
    # Detections may be fewer a second, and end sooner, than their video's frames.
    videos = [clip if clip.video == clip.path else video_clip(clip.video) for clip in clips if clip.video]
    media = [Media(str(video.path), video.offset_s, video.length_s, video.fps) for video in videos]
    for number, first in enumerate(range(0, len(bouts) or 1, _EVENTS_PER_PROJECT), 1):
        rows = bouts.iloc[first : first + _EVENTS_PER_PROJECT][["track_id", "behaviour", "start_s", "end_s"]]
        events = [Event(str(bird), *rest) for bird, *rest in rows.itertuples(index=False)]
        path = job.file("events", ".boris" if number == 1 else f".{number}.boris")
        write_events(path, {name: events}, {name: media})
