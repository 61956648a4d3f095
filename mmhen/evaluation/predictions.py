"""A model's timed detections on one split. They are saved in chunks, so that a killed command can go on."""

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import msgspec

from mmhen.evaluation.matching import SCORE_FLOOR
from mmhen.inference.loop import Detected, DetectionLoop
from mmhen.inference.model import Predictor
from mmhen.io.labels.assemble import COCO_IDS
from mmhen.io.labels.grey_range import load_model_input
from mmhen.io.results import ResultEntry, result_rows
from mmhen.jobs.chunks import ChunkStore
from mmhen.progress import with_progress
from mmhen.structures import Frame, Instances, LabelledImage, LabelSet, Mask


@dataclass(frozen=True)
class SplitPredictions:
    """A model's detections down to the score floor, with the labels of the same images."""

    truth: LabelSet
    predictions: dict[str, Instances]
    threshold: float
    ms_per_image: float
    timed_on: str
    """A run keeps its predictions, so this may be another machine."""


class _SavedImage(msgspec.Struct):
    """A line of a chunk."""

    name: str
    size: tuple[int, int]
    seconds: float
    machine: str
    rows: list[dict[str, Any]]
    """As in results.json."""
    boxes: list[list[float]]
    """The rows have rounded boxes. With these, the scores do not depend on whether a run was resumed."""

    def to_instances(self) -> Instances:
        labels = [row["category_id"] - 1 for row in self.rows]
        masks = [Mask.from_rle(row["segmentation"]) if "segmentation" in row else None for row in self.rows]
        return Instances.of(self.size, labels, masks, self.boxes, [row["score"] for row in self.rows])


class _ImageResult(NamedTuple):
    birds: Instances
    saved: _SavedImage


class _TimedDetector:
    """Times each call of a model, after one untimed call, since the first is slow.

    It has no `workers`, so the loop reads, detects and encodes one image after another, on one thread.
    """

    def __init__(self, model: Predictor) -> None:
        self.classes = model.classes
        self.threshold = model.threshold
        self.last_seconds = 0.0
        self._model = model
        self._warmed_up = False

    def detect(self, frame: Frame, min_score: float | None = None) -> Instances:
        if not self._warmed_up:
            self._model.detect(frame)
            self._warmed_up = True
        start = time.perf_counter()
        birds = self._model.detect(frame, min_score)
        self.last_seconds = time.perf_counter() - start
        return birds


class SplitPredictor:
    """Runs a model on the images of a split.

    Args:
        model: The model, or the model in tiles. It must know every class that has labels.
        truth: The labels of the split.
        machine: Names the machine and the device, for the tables.
        work: The folder for the saved chunks. With None, nothing is saved.
        class_names: What the labels call the model's classes, if they call them otherwise.
    """

    def __init__(
        self,
        model: Predictor,
        truth: LabelSet,
        machine: str,
        work: Path | None,
        class_names: Sequence[str] = (),
    ) -> None:
        self._class_names = tuple(class_names or model.classes)
        # This refuses labels of a class that the model lacks.
        truth.with_classes(self._class_names)
        # The data's order of classes is kept, so that models with different orders can be in one table.
        self._truth = truth.with_classes(tuple(dict.fromkeys([*truth.classes, *self._class_names])))
        self._image_ids = cast(dict[str, dict], truth.info.get(COCO_IDS, {})).get("images", {})
        self._numbers = {image.name: number for number, image in enumerate(truth.images, 1)}
        self._grey_range = model.card.grey_range
        self._detector = _TimedDetector(model)
        self._machine = machine
        self._store = ChunkStore(work, ".jsonl") if work else None
        self._results: dict[str, _ImageResult] = {}

    def run(self) -> SplitPredictions:
        """Predict the images that are not yet saved, and return the predictions for all."""
        images = self._truth.images
        if self._store is None:
            self._results = {result.saved.name: result for result in self._predict(images)}
        else:
            self._results = {result.saved.name: result for result in _read_chunks(self._store)}
            for start, stop in self._store.missing(0, len(images)):
                results = self._predict(images[int(start) : int(stop)])
                items = zip(results, range(int(start) + 1, int(stop) + 1), strict=True)
                self._store.fill(items, self._write_chunk, start, stop)
        saved = [self._results[image.name].saved for image in images]
        # The work may have begun on another machine. The times of two machines are not mixed.
        machine = saved[-1].machine
        seconds = [image.seconds for image in saved if image.machine == machine]
        predictions = {image.name: self._results[image.name].birds for image in images}
        ms_per_image = 1000 * sum(seconds) / len(seconds)
        return SplitPredictions(self._truth, predictions, self._detector.threshold, ms_per_image, machine)

    def result_rows(self) -> Iterator[dict[str, Any]]:
        """The rows of results.json, after a `run` with a folder for its work."""
        for image in self._truth.images:
            yield from self._results[image.name].saved.rows

    def _predict(self, images: Sequence[LabelledImage]) -> Iterator[_ImageResult]:
        loop = DetectionLoop(self._detector, SCORE_FLOOR, then=self._finish_image)
        outcomes = loop.run_stills(partial(self._read_image, image) for image in images)
        for outcome in with_progress(outcomes, "Predicting", len(images)):
            if not isinstance(outcome, Detected):
                raise outcome
            yield outcome.output

    def _read_image(self, image: LabelledImage) -> Frame:
        return Frame(image.name, load_model_input(image, self._grey_range))

    def _finish_image(self, frame: Frame, birds: Instances) -> _ImageResult:
        classes = self._truth.classes
        birds = birds.renumbered(self._class_names, classes)
        entry = ResultEntry(frame.name, birds, self._image_ids.get(frame.name, self._numbers[frame.name]))
        rows = list(result_rows([entry], classes)) if self._store else []
        seconds = self._detector.last_seconds
        saved = _SavedImage(frame.name, birds.size, seconds, self._machine, rows, birds.boxes.tolist())
        return _ImageResult(birds, saved)

    def _write_chunk(self, path: Path, results: Iterator[_ImageResult], _start: float) -> None:
        # The chunk is written when it is complete, so that writing does not slow the model that is timed.
        finished = list(results)
        self._results |= {result.saved.name: result for result in finished}
        with path.open("w", encoding="ascii") as file:
            file.writelines(json.dumps(msgspec.structs.asdict(result.saved)) + "\n" for result in finished)


def _read_chunks(store: ChunkStore) -> Iterator[_ImageResult]:
    for chunk in store.chunks():
        try:
            lines = chunk.path.read_bytes().splitlines()
            images = [msgspec.convert(json.loads(line), _SavedImage) for line in lines]
            results = [_ImageResult(image.to_instances(), image) for image in images]
        except (ValueError, TypeError, KeyError):
            results = []
        if len(results) >= chunk.stop - chunk.start:
            yield from results
        else:
            # It is damaged. Without it, its images count as missing and are predicted again.
            chunk.path.unlink()
