"""Detections from a model: made once, saved as they come, and read back for every analysis."""

import hashlib
import json
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mmhen.analysis.activity import LAG_S, MaskChange
from mmhen.errors import InputError
from mmhen.io.detection_store import VERSION, DetectionStore
from mmhen.io.files import read_json, write_json
from mmhen.io.sampling import sample_video, slot_of
from mmhen.progress import track
from mmhen.runtime.model import Model, in_order
from mmhen.runtime.scale import ScaleWatch
from mmhen.structures import NO_ID, Clip, Detections, Detector, Frame, Instances
from mmhen.workflows.analyze_settings import Settings
from mmhen.workflows.models import in_tiles, load_model

_SAVE_EVERY_S = (3, 120)
"""Of running time: often at first, and then so that a week of video is not a heap of tiny files."""
_LONGEST_PART = 10_000


class _Sampled(NamedTuple):
    frame: Frame
    time_s: float
    end_s: float
    for_activity: bool
    after_break: bool


@dataclass
class ModelSource:
    """The model is opened only if some stretch has no saved detections. Once opened, it is not pickled."""

    model: Path | Detector | None
    """None if that of an earlier analysis is gone or has changed."""
    digest: str
    settings: Settings
    root: Path
    device: str | None = None
    runtime: str | None = None
    _detector: Any = field(default=None, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_detector": None}

    @property
    def folder(self) -> Path:
        """Detections from other models or with other settings lie beside these, and are never lost."""
        return self.root / hashlib.sha256(json.dumps(self._made_with()).encode()).hexdigest()[:12]

    @property
    def facts(self) -> dict[str, Any]:
        """The model's name, classes and threshold."""
        if not (path := self.folder / "model.json").is_file():
            detector = self._opened()
            name = detector.card.name if hasattr(detector, "card") else type(detector).__name__
            threshold = self.settings.threshold or float(detector.threshold)
            facts = {"name": name, "classes": list(detector.classes), "threshold": threshold}
            write_json(path, self._made_with() | facts, indent=1)
        return read_json(path)

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.facts["classes"])

    def make(self, clip: Clip, from_s: float, to_s: float) -> None:
        """Run the model on what is not yet saved of this stretch of the file."""
        store = DetectionStore(self.folder / clip.digest)
        for hole in store.missing(from_s, to_s):
            self._fill(store, clip, *hole)

    def read(self, clip: Clip, from_s: float, to_s: float) -> Iterator[Detections]:
        return DetectionStore(self.folder / clip.digest).read(from_s, to_s)

    def _made_with(self) -> dict[str, Any]:
        numbers = {name: getattr(self.settings, name) for name in ("sample_fps", "threshold", "scale")}
        numbers["scale"] = numbers["scale"] or (1 if self.settings.tile else None)
        return {"version": VERSION, "digest": self.digest} | {
            name: value and float(value) for name, value in numbers.items()
        }

    def _opened(self) -> Any:
        if self._detector is None:
            model = self.model
            if model is None:
                raise InputError(
                    "These settings need new detections, and the analysis's model is gone or has changed. "
                    "Give a MODEL and the videos."
                )
            if isinstance(model, Path):
                model = load_model(model, device=self.device, runtime=self.runtime, parallel=True)
            if isinstance(model, Model):
                model = in_tiles(model, self.settings.tile, self.settings.scale)
            elif self.settings.tile or self.settings.scale:
                raise InputError("Tiles need one of mmhen's own models. Leave out `tile` and `scale`.")
            self._detector = model
        return self._detector

    def _fill(self, store: DetectionStore, clip: Clip, from_s: float, to_s: float) -> None:
        pending: list[Detections] = []
        began = saved_at = time.monotonic()
        try:
            for found in self._detect(clip, from_s, to_s):
                pending.append(found)
                patience = np.clip((saved_at - began) / 10, *_SAVE_EVERY_S)
                if time.monotonic() - saved_at > patience or len(pending) >= _LONGEST_PART:
                    part, pending = Detections.joined(pending), []
                    store.save(from_s, until := min(part.ends[-1], to_s), part)
                    from_s, saved_at = until, time.monotonic()
        except BaseException:
            if pending:
                store.save(from_s, min(pending[-1].ends[-1], to_s), Detections.joined(pending))
            raise
        if from_s < to_s:
            no_frames = _one_frame(0, 0, Instances.of(clip.size)).of_frames(0, 0)
            store.save(from_s, to_s, Detections.joined([no_frames, *pending]))

    def _detect(self, clip: Clip, from_s: float, to_s: float) -> Iterator[Detections]:
        detector, threshold, change = self._opened(), self.facts["threshold"], MaskChange()
        watch = (
            ScaleWatch(detector.card, getattr(detector, "scale", None)) if hasattr(detector, "card") else None
        )
        found = in_order(
            lambda sampled: (sampled, detector.detect(sampled.frame, threshold)),
            self._samples(clip, from_s, to_s),
            getattr(detector, "workers", 1),
        )
        rate = min(clip.fps, self.settings.sample_fps or math.inf)
        for sampled, birds in track(
            found, clip.path.name, math.ceil((min(to_s, clip.length_s) - from_s) * rate)
        ):
            if sampled.after_break:
                change.forget()
            pixels = change.since_last(sampled.frame.pixels, birds) if sampled.for_activity else None
            if watch:
                watch.see(clip.path.name, birds)
            if sampled.time_s >= from_s:
                yield _one_frame(sampled.time_s, sampled.end_s, birds, pixels)
        if watch:
            watch.finish()

    def _samples(self, clip: Clip, from_s: float, to_s: float) -> Iterator[_Sampled]:
        """Also the frames before `from_s` that activity is measured against, as in an unbroken run."""
        fps = self.settings.sample_fps
        lead_in = max(0, math.floor(from_s - max(LAG_S, 1 / (fps or clip.fps))) - 1.5)
        second, reached_s, broken = -1, 0.0, True
        for frame, end_s in sample_video(clip.path, fps, lead_in, to_s):
            broken |= frame.time_s > reached_s
            earlier, second, reached_s = second, slot_of(frame.time_s, 1 / LAG_S), end_s
            if second > earlier or frame.time_s >= from_s:
                shown = Frame(clip.path.name, frame.pixels(), frame.index, frame.time_s)
                yield _Sampled(shown, frame.time_s, end_s, second > earlier, broken)
                broken = False


def _one_frame(
    time_s: float, end_s: float, birds: Instances, pixels: tuple[np.ndarray, np.ndarray] | None = None
) -> Detections:
    centres = (birds.boxes[:, :2] + birds.boxes[:, 2:]) / 2
    for row, mask in enumerate(birds.masks):
        if mask is not None and mask.counts:
            rows, columns = np.nonzero(mask.crop())
            centres[row] = mask.left + columns.mean() + 0.5, mask.top + rows.mean() + 0.5
    return Detections(
        np.array([time_s], np.float64),
        np.array([end_s], np.float64),
        np.array([len(birds)]),
        _rounded(birds.boxes, 4),
        _rounded(birds.scores, 1024),
        birds.labels.astype(np.int32),
        np.full(len(birds), NO_ID, np.int32),
        _rounded(centres, 2),
        *(pixels or np.zeros((2, len(birds)), np.int32)),
    )


def _rounded(values: np.ndarray, parts: int) -> np.ndarray:
    """Digits that mean nothing would take half the room."""
    return (np.round(values * parts) / parts).astype(np.float32)
