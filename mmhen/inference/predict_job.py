"""The work of `mmhen predict` on each input, saved as it comes."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmhen.errors import InputError
from mmhen.imaging.draw import draw_instances
from mmhen.imaging.exclusion import clip_to_region
from mmhen.imaging.zones import outside_zones
from mmhen.inference.model import Model, map_in_order
from mmhen.inference.predictions import OVERLAYS, PredictionFolder, Saved
from mmhen.inference.scale import ScaleMonitor
from mmhen.inference.tiled import TiledModel
from mmhen.io.image import write_image
from mmhen.io.partials import delete
from mmhen.io.results import ResultEntry, write_results
from mmhen.io.thermal import ThermalOptions
from mmhen.io.thermal.pictures import footage_pictures, read_picture, warn_of_bare_temperatures
from mmhen.io.video.reader import decode_after, is_video
from mmhen.io.video.writer import PIECE_SUFFIX, VideoWriter
from mmhen.progress import with_progress
from mmhen.recordings.media import is_footage
from mmhen.structures import Frame

PART_FRAMES = 100
"""A video is saved after so many frames. By count and not by the clock, so that any run gives one overlay."""


class _Found(NamedTuple):
    entry: ResultEntry
    drawn: np.ndarray | None


@dataclass
class Job:
    """Reading, finding and drawing run on the model's threads, while this one decodes video and writes."""

    detector: Model | TiledModel
    files: dict[str, Path]
    folder: PredictionFolder
    threshold: float
    overlays: bool
    thermal: ThermalOptions

    def __post_init__(self) -> None:
        stems = {Path(name).with_suffix("").as_posix().lower() for name in self.files}
        self._stems_differ = len(stems) == len(self.files)
        self._names = list(self.files)
        warn_of_bare_temperatures(self.files.values(), self.detector.card.grey_range)
        self._watch = ScaleMonitor(self.detector.card, getattr(self.detector, "scale", None))

    def run(self) -> list[Saved]:
        """Do what is not yet saved. An input of which nothing could be read is tried again each time."""
        inputs = [self.folder.saved(number) for number in range(len(self.files))]
        left = {
            n: is_footage(self.files[name]) for n, name in enumerate(self._names) if not inputs[n].finished
        }
        images = [number for number, footage in left.items() if not footage]
        outcomes = zip(images, map_in_order(self._image, images, self.detector.workers), strict=True)
        for number, outcome in with_progress(outcomes, "Predicting", len(images)):
            if isinstance(outcome, InputError):
                inputs[number].problems += outcome.problems
            else:
                inputs[number].finished = True
                self._save_part(number, inputs[number], [outcome])
        for number in [number for number, footage in left.items() if footage]:
            self._video(number, inputs[number])
        self._watch.finish()
        return inputs

    def _image(self, number: int) -> _Found | InputError:
        name = self._names[number]
        try:
            pixels = read_picture(self.files[name], self.thermal, self.detector.card.grey_range)
            entry, drawn = self._frame(Frame(name, pixels))
        except InputError as error:
            return InputError(*error.problems)  # without its traceback, which holds the pixels
        if drawn is not None:
            write_image(self._overlay(name, ".jpg"), drawn)
        return _Found(entry, None)

    def _video(self, number: int, saved: Saved) -> None:
        problems: list[str] = []
        found = self._video_frames(self._names[number], saved, problems)
        for _, part in groupby(found, lambda one: (one.entry.frame or 0) // PART_FRAMES):
            self._save_part(number, saved, part)
        saved.finished, saved.problems = True, problems
        if saved.frames:
            if self.overlays:
                self.folder.join_overlay(number, saved, self._overlay(self._names[number], ".mp4"))
            self.folder.save(number, saved)
            delete(*(self.folder.part(number, part, PIECE_SUFFIX) for part in range(saved.parts)))

    def _video_frames(self, name: str, saved: Saved, problems: list[str]) -> Iterator[_Found]:
        """Those after the saved ones. Where the file breaks off, what came before is kept."""
        path, first = self.files[name], saved.frames
        try:
            info, frames = footage_pictures(path, self.thermal, self.detector.card.grey_range)
            if saved.time_s is not None and is_video(path):
                frames = (
                    Frame(name, one.pixels(), 0, one.time_s) for one in decode_after(path, saved.time_s)
                )
            else:
                frames = islice(frames, first, None)
            numbered = (replace(frame, name=name, index=index) for index, frame in enumerate(frames, first))
            found = map_in_order(self._frame, numbered, self.detector.workers)
            yield from with_progress(found, name, info.frames and info.frames - first)
        except InputError as error:
            problems += error.problems

    def _frame(self, frame: Frame) -> _Found:
        birds = self.detector.detect(frame, self.threshold)
        if self.thermal.exclude:
            birds = clip_to_region(birds, outside_zones(self.thermal.exclude, birds.size, frame.name))
        entry = ResultEntry(frame.name, birds, (frame.index or 0) + 1, frame.index, frame.time_s)
        if not self.overlays:
            return _Found(entry, None)
        return _Found(entry, draw_instances(frame.pixels, birds, self.detector.classes, scores=True))

    def _save_part(self, number: int, saved: Saved, part: Iterable[_Found]) -> None:
        def entries(videos: ExitStack) -> Iterator[ResultEntry]:
            writer = None
            for entry, drawn in part:
                if drawn is not None:
                    piece = self.folder.part(number, saved.parts, PIECE_SUFFIX)
                    writer = writer or videos.enter_context(VideoWriter(piece, entry.instances.size))
                    writer.write(drawn, entry.time_s or 0)
                self._watch.see(entry.file_name, entry.instances)
                saved.frames, saved.time_s, saved.size = saved.frames + 1, entry.time_s, entry.instances.size
                yield entry

        with ExitStack() as videos:
            write_results(self.folder.part(number, saved.parts), entries(videos), self.detector.classes)
        saved.parts += 1
        self.folder.save(number, saved)

    def _overlay(self, name: str, suffix: str) -> Path:
        return (
            self.folder.work
            / OVERLAYS
            / (Path(name).with_suffix(suffix) if self._stems_differ else name + suffix)
        )
