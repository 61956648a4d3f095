"""Runs the model on each input of `mmhen predict`, and saves the results as they come."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mmhen.errors import InputError, Problem
from mmhen.imaging.draw import draw_instances
from mmhen.imaging.exclusion import clip_to_region
from mmhen.imaging.zones import outside_zones
from mmhen.inference.frames import FrameSource
from mmhen.inference.loop import Detected, DetectionLoop
from mmhen.inference.model import Model
from mmhen.inference.prediction.folder import OVERLAYS
from mmhen.inference.prediction.options import PredictOptions
from mmhen.inference.scaling.choice import ScaleChoice
from mmhen.inference.scaling.sampling import sample_file
from mmhen.inference.scaling.saved import saved_choice
from mmhen.inference.scaling.scaled import ScaledModel
from mmhen.inference.scaling.search import find_scale
from mmhen.inference.scaling.stills import StillsModel, header_sizes
from mmhen.inference.spec import with_tiling
from mmhen.io.footage import Footage, is_footage
from mmhen.io.image import write_image
from mmhen.io.results import ResultEntry, result_rows
from mmhen.io.video.writer import PIECE_SUFFIX, VideoWriter, join_videos
from mmhen.jobs.chunks import Chunk, ChunkStore
from mmhen.jobs.fingerprint import digest_of_json
from mmhen.progress import with_progress
from mmhen.structures import Detector, Frame, Instances

CHUNK_FRAMES = 100


@dataclass
class SavedFrame:
    """A line of a chunk."""

    name: str
    size: list[int]
    rows: list[dict[str, Any]] = field(default_factory=list)
    """As in results.json, but not yet numbered."""
    problems: list[dict[str, Any]] = field(default_factory=list)
    """Why an image could not be used, as the fields of each `Problem`."""


class _Output(NamedTuple):
    birds: Instances
    overlay: np.ndarray | None


class PredictionJob:
    """The images share one chunk store, counted in images. Each video has its own, counted in seconds.

    Args:
        model: The model.
        files: The inputs by name, with the images first.
        options: The command's options.
        work: The folder for the saved work. `results` in it gets the overlays.
    """

    def __init__(self, model: Model, files: dict[str, Path], options: PredictOptions, work: Path) -> None:
        self.results = work / "new"
        self.scales: dict[str, ScaleChoice] = {}
        """What was found for each video, and for each camera's images by the name of the first."""
        self._model = model
        self._classes = model.classes
        self._files = files
        self._options = options
        self._work = work
        self._images = [name for name, path in files.items() if not is_footage(path)]
        self._videos = [name for name, path in files.items() if is_footage(path)]
        self._source = FrameSource.for_model(model, options.thermal)
        self._video_problems: list[Problem] = []
        stems = {Path(name).with_suffix("").as_posix().lower() for name in files}
        self._stems_differ = len(stems) == len(files)

    def run(self) -> None:
        """Do what is not yet saved."""
        loop = self._make_loop(self._detector_for_images())
        for start, stop in self._store(None).missing(0, len(self._images)):
            self._run_images(loop, int(start), int(stop))
        for name in self._videos:
            self._run_video(
                self._make_loop(self._detector_for_video(name)) if self._options.finds_scale else loop, name
            )
        loop.finish()

    def _make_loop(self, detector: Detector) -> DetectionLoop:
        return DetectionLoop(detector, self._options.threshold or detector.threshold, then=self._finish_frame)

    def _detector_for_images(self) -> Detector:
        if not self._options.finds_scale:
            return with_tiling(self._model, self._options.tile, self._options.scale)
        sizes = header_sizes({name: self._files[name] for name in self._images})
        detector = StillsModel(
            self._model, sizes, lambda name: self._source.still(self._files[name], name), self._saved_scale
        )
        self.scales |= detector.choices
        return detector

    def _detector_for_video(self, name: str) -> Detector:
        frames = sample_file(self._source, self._files[name])
        self.scales[name] = self._saved_scale(name, partial(find_scale, self._model, frames))
        return ScaledModel(self._model, self.scales[name])

    def _saved_scale(self, name: str, search: Callable[[], ScaleChoice]) -> ScaleChoice:
        return saved_choice(self._work / "scales" / f"{digest_of_json(name)}.json", search)

    def saved_frames(self, problems: list[Problem]) -> Iterator[SavedFrame]:
        """Every frame, in the order of the inputs. What could not be read is added to `problems`."""
        for name in None, *self._videos:
            first = 0
            for chunk in self._store(name).chunks():
                for number, frame in enumerate(_read_chunk(chunk), first):
                    first = number + 1
                    problems += map(Problem.from_fields, frame.problems)
                    if name:
                        frame.rows = [row | {"frame": number} for row in frame.rows]
                    if not frame.problems:
                        yield frame
        problems += self._video_problems

    def _store(self, video: str | None) -> ChunkStore:
        return ChunkStore(self._work / (digest_of_json(video) if video else "images"), ".jsonl")

    def _run_images(self, loop: DetectionLoop, start: int, stop: int) -> None:
        names = self._images[start:stop]
        readers = (partial(self._source.still, self._files[name], name) for name in names)
        outcomes = with_progress(loop.run_stills(readers), "Predicting", len(names))
        items = zip(outcomes, range(start + 1, stop + 1), strict=True)
        self._store(None).fill(items, partial(self._write_chunk, None), start, stop, capacity=CHUNK_FRAMES)

    def _run_video(self, loop: DetectionLoop, name: str) -> None:
        store = self._store(name)
        try:
            for from_s, to_s in store.missing():
                frames = self._source.footage(self._files[name], name, None, from_s, to_s)
                total = Footage(self._files[name]).count_samples(None, from_s, to_s)
                found = with_progress(loop.run(frames), name, total)
                items = ((one, one.frame.end_s or 0) for one in found)
                store.fill(items, partial(self._write_chunk, store), from_s, to_s, capacity=CHUNK_FRAMES)
        except InputError as error:
            # Where a file breaks off, what came before is kept.
            self._video_problems += error.problems
        chunks = [chunk for chunk in store.chunks() if next(_read_chunk(chunk), None)]
        if self._options.overlays and chunks:
            pieces = [_overlay_piece(store, chunk.start) for chunk in chunks]
            try:
                join_videos(pieces, self._overlay_path(name, ".mp4"))
            except (ValueError, EOFError, FileNotFoundError) as error:
                raise _damaged(store.folder) from error

    def _finish_frame(self, frame: Frame, birds: Instances) -> _Output:
        if zones := self._options.thermal.exclude:
            birds = clip_to_region(birds, outside_zones(zones, birds.size, frame.name))
        if not self._options.overlays:
            return _Output(birds, None)
        overlay = draw_instances(frame.pixels, birds, self._classes, scores=True)
        if frame.time_s is not None:
            return _Output(birds, overlay)
        write_image(self._overlay_path(frame.name, ".jpg"), overlay)
        return _Output(birds, None)

    def _write_chunk(
        self,
        store: ChunkStore | None,
        path: Path,
        outcomes: Iterator[Detected[Frame] | InputError],
        start: float,
    ) -> None:
        with path.open("w", encoding="ascii") as file, ExitStack() as stack:
            video = None
            # A chunk without frames must not be an empty file, which would count as missing.
            file.write("\n")
            for outcome in outcomes:
                file.write(json.dumps(vars(self._to_saved(outcome))) + "\n")
                if store and isinstance(outcome, Detected) and outcome.output.overlay is not None:
                    size = outcome.output.birds.size
                    video = video or stack.enter_context(VideoWriter(_overlay_piece(store, start), size))
                    video.write(outcome.output.overlay, outcome.frame.time_s or 0)

    def _to_saved(self, outcome: Detected[Frame] | InputError) -> SavedFrame:
        if isinstance(outcome, InputError):
            return SavedFrame("", [], problems=[problem.to_fields() for problem in outcome.problems])
        frame = outcome.frame
        birds = outcome.output.birds
        entry = ResultEntry(frame.name, birds, 0, frame.index, frame.time_s)
        return SavedFrame(frame.name, list(birds.size), list(result_rows([entry], self._classes)))

    def _overlay_path(self, name: str, suffix: str) -> Path:
        return (
            self.results
            / OVERLAYS
            / (Path(name).with_suffix(suffix) if self._stems_differ else name + suffix)
        )


def _overlay_piece(store: ChunkStore, start: float) -> Path:
    return store.folder / f"{float(start)!r}{PIECE_SUFFIX}"


def _read_chunk(chunk: Chunk) -> Iterator[SavedFrame]:
    try:
        with chunk.path.open("rb") as file:
            yield from (SavedFrame(**json.loads(line)) for line in file if line.strip())
    except (ValueError, TypeError) as error:
        raise _damaged(chunk.path.parent) from error


def _damaged(folder: Path) -> InputError:
    return InputError(
        "contains damaged work. Delete this folder, and resume the run.", code="damaged", path=folder
    )
