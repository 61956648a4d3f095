"""One recording, from its files to its measures. Each job may run on another machine, and more than once."""

import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmhen.behaviour.bout_finder import widest_gap
from mmhen.behaviour.bouts import SLACK_S
from mmhen.behaviour.folder import Stage
from mmhen.behaviour.measures import MeasureCollector, Measures
from mmhen.behaviour.model_source import ModelSource
from mmhen.behaviour.mot_source import MotSource
from mmhen.behaviour.pictures import annotated_video, save_pictures
from mmhen.behaviour.places import pixels_under
from mmhen.errors import InputError
from mmhen.imaging.zones import Zone, outside_zones
from mmhen.io.boris.project import Event, Media, write_events
from mmhen.io.labels.zones import EXCLUDED
from mmhen.io.mot.text import write_mot
from mmhen.io.names import WINDOWS_DEVICE
from mmhen.io.video.sampling import HOLE_S, sample_slots
from mmhen.progress import with_progress
from mmhen.recordings.arrange import read_clip
from mmhen.structures import Clip, Detections, Mask, Recording
from mmhen.structures.spans import intersect_spans
from mmhen.tracking.tracker import BirdTracker
from mmhen.workflows.analyze_settings import Settings

_BLOCK = 1024
_EVENTS_PER_PROJECT = 20_000
_ROUNDING_S = 1e-6


class _Stretch(NamedTuple):
    from_s: float
    to_s: float
    """These two on the file's clock."""
    end_s: float
    """On the recording's."""


@dataclass(frozen=True)
class DetectionJob:
    """Running the model is nearly all the work, and needs no other file of the recording."""

    source: ModelSource
    clip: Clip
    stretches: list[_Stretch]
    stage: Stage

    def run(self) -> None:
        for stretch in self.stretches:
            self.source.make(self.clip, stretch.from_s, stretch.to_s, self.stage)


@dataclass(frozen=True)
class RecordingJob:
    recording: Recording
    source: ModelSource | MotSource
    settings: Settings
    behaviours: tuple[str, ...]
    zones: dict[str, Mask]
    stage: Stage
    alone: bool = True
    """It is the only recording, so its files need not carry its name."""
    annotate: bool = False
    failed: frozenset[Path] = frozenset()
    """Its files that the model could not be run on to the end."""

    @property
    def rate(self) -> float:
        """The frames a second that are analysed."""
        return min(max(clip.fps for clip in self.recording.clips), self.settings.sample_fps or math.inf)

    @property
    def spans(self) -> list[tuple[float, float]]:
        return self.settings.cut.spans(self.recording.start, self.recording.length_s)

    def counted(self) -> np.ndarray:
        """True for each pixel that is not excluded."""
        size = self.recording.size
        counted = outside_zones([Zone(*zone) for zone in self.settings.exclude], size, self.recording.name)
        if EXCLUDED in self.zones:
            counted &= ~self.zones[EXCLUDED].to_pixels(size)
        if not counted.any():
            raise InputError(f"{self.recording.name}: its whole frame is excluded. Exclude less.")
        return counted

    def stretches(self) -> Iterator[tuple[Clip, list[_Stretch]]]:
        """Each file that shows some of the time that counts."""
        spans = self.spans
        for clip in self.recording.clips:
            shift_s = clip.offset_s + _ROUNDING_S
            if own := [
                _Stretch(max(0, start - shift_s), end - shift_s, end)
                for start, end in spans
                if start < clip.offset_s + clip.length_s and end > clip.offset_s
            ]:
                yield clip, own

    def file_jobs(self) -> list[DetectionJob]:
        if isinstance(self.source, MotSource):
            return []
        return [DetectionJob(self.source, clip, own, self.stage) for clip, own in self.stretches()]

    def file(self, stem: str, suffix: str) -> Path:
        # Windows writes no file named CON, which is a common name for a control pen.
        name = "~" * bool(WINDOWS_DEVICE.match(self.recording.name)) + self.recording.name
        return self.stage.path / (stem + suffix if self.alone else f"{stem}/{name}{suffix}")

    def run(self) -> Measures:
        """Also writes its tracks, BORIS events and pictures."""
        try:
            # A network disk may be slow to show what another worker has saved.
            for job in self.file_jobs():
                if job.clip.path not in self.failed:
                    job.run()
            measures = _measure(self)
            thumbnails = self.stage.path / ".thumbnails" / f"of {self.recording.name}"
            save_pictures(measures, self.file("frame", ".png"), thumbnails)
            _write_boris(self, measures.tables["bouts"])
            return measures
        finally:
            self.stage.check()


def _measure(job: RecordingJob) -> Measures:
    recording, settings, classes = job.recording, job.settings, job.source.classes
    zones, counted = {name: mask for name, mask in job.zones.items() if name != EXCLUDED}, job.counted()
    wanted_s = sum(min(end, recording.length_s) - start for start, end in job.spans)
    meter = MeasureCollector(recording, classes, job.behaviours, settings.rule, zones, counted)
    # Each file numbers its birds afresh, so ids cannot be followed from one to the next.
    own_ids = len(recording.clips) == 1 and recording.clips[0].has_ids and not settings.retrack
    tracker, numbers = BirdTracker(widest_gap(settings.rule) + SLACK_S), np.array(job.source.numbers)
    blank, frames = [np.zeros((0, 2))], np.zeros(1, np.int64)
    with ExitStack() as stack:
        tracks = stack.enter_context(write_mot(job.file("tracks", ".txt")))
        if job.annotate:
            draw = stack.enter_context(
                annotated_video(job.file("annotated", ".mp4"), recording, classes, zones)
            )
        blocks = _blocks(_parts(job, blank))
        for block in with_progress(blocks, f"Following {recording.name}", wanted_s * job.rate // _BLOCK + 1):
            job.stage.check()
            block = block.of_birds(counted[pixels_under(block.centres, recording.size)])
            block = block if own_ids else _tracked(block, tracker)
            meter.add(block)
            frames = _numbered(block.times, job.rate, frames[-1])
            tracks.add(frames[block.frames], block.ids, block.boxes, block.scores, numbers[block.labels])
            if job.annotate:
                draw(block)
        if not meter.frames:
            cause = "is dark or blank throughout. Leave it out"
            if not sum(map(len, blank)):
                cause = "has no frame that can be read between --from and --to. Check its files"
            raise InputError(f"{recording.name}: {cause}.")
    measures = meter.finish(wanted_s, settings.sigma_px, settings.near_px)
    observed = measures.tables["observed"][["start_s", "end_s"]]
    blank_s = np.diff(intersect_spans(np.concatenate(blank), without=observed)).sum()
    # Another tool's detections don't show what the picture was like.
    measures.tables["recordings"].insert(
        3, "blank_s", blank_s if isinstance(job.source, ModelSource) else math.nan
    )
    measures.own_ids = own_ids
    return measures


def _parts(job: RecordingJob, blank: list[np.ndarray]) -> Iterator[Detections]:
    """On the recording's clock. Blank frames are left out, and their times added to `blank`."""
    for clip, stretches in job.stretches():
        for from_s, to_s, end_s in stretches:
            for part in job.source.read(clip, from_s, to_s):
                times, ends = part.times + clip.offset_s, np.minimum(part.ends + clip.offset_s, end_s)
                if part.blank.any():
                    blank.append(intersect_spans(np.column_stack([times, ends])[part.blank]))
                yield replace(part, times=times, ends=ends).where(~part.blank)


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


def _numbered(times: np.ndarray, rate: float, last: int) -> np.ndarray:
    """MOT's frame numbers, which follow the time but never repeat."""
    steps = np.arange(1, len(times) + 1)
    return np.maximum.accumulate(np.maximum(sample_slots(times, rate) + 1 - steps, last)) + steps


def _tracked(block: Detections, tracker: BirdTracker) -> Detections:
    ids = np.empty(len(block.ids), np.int64)
    frames = zip(block.times.tolist(), pairwise([0, *np.cumsum(block.counts).tolist()]), strict=True)
    # Of a long run of empty frames, the tracker needs only the last two times.
    for time_s, (first, stop) in frames if len(ids) else list(frames)[-2:]:
        ids[first:stop] = tracker.update(time_s, block.boxes[first:stop], block.scores[first:stop])
    return replace(block, ids=ids)


def _write_boris(job: RecordingJob, bouts: pd.DataFrame) -> None:
    name, clips = job.recording.name, job.recording.clips
    # Detections may be fewer a second, and end sooner, than their video's frames.
    videos = [clip if clip.video == clip.path else read_clip(clip.video) for clip in clips if clip.video]
    media = [Media(str(video.path), video.offset_s, video.length_s, video.fps) for video in videos]
    for number, first in enumerate(range(0, len(bouts) or 1, _EVENTS_PER_PROJECT), 1):
        rows = bouts.iloc[first : first + _EVENTS_PER_PROJECT][["track_id", "behaviour", "start_s", "end_s"]]
        events = [Event(str(bird), *rest) for bird, *rest in rows.itertuples(index=False)]
        path = job.file("events", ".boris" if number == 1 else f"~{number}.boris")
        write_events(path, {name: events}, {name: media})
