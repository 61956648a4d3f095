"""Detections from a model: made once, saved as they come, and read back for every analysis."""

import hashlib
import json
import math
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mmhen.behaviour.activity import LAG_S, MaskChange
from mmhen.behaviour.detection_store import FRAMES_A_PART, VERSION, DetectionStore
from mmhen.behaviour.folder import Stage
from mmhen.behaviour.summary import fits
from mmhen.errors import InputError
from mmhen.inference.model import map_in_order
from mmhen.inference.scale import ScaleMonitor
from mmhen.io.atomic import atomic_file
from mmhen.io.files import read_json, visible_files, write_json
from mmhen.io.video.sampling import sample_slot, sample_video
from mmhen.progress import with_progress
from mmhen.recordings.blank import is_blank
from mmhen.structures import NO_ID, Clip, Detections, Detector, Frame, Instances
from mmhen.workflows.analyze_settings import Settings
from mmhen.workflows.models import ModelChoice

_FACTS = {"name": str, "classes": [str], "threshold": float, "digest": str, "scale": float | None}


class _Sampled(NamedTuple):
    frame: Frame
    time_s: float
    end_s: float
    for_activity: bool
    after_break: bool


@dataclass(frozen=True)
class ModelSource:
    """The model is opened only if some stretch has no saved detections."""

    model: Path | Detector | None
    """None if that of an earlier analysis is gone or has changed."""
    digest: str
    settings: Settings
    root: Path
    device: str | None = None
    runtime: str | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    """The model's name, classes and threshold, once it is `described`."""

    @property
    def folder(self) -> Path:
        """Detections from other models or with other settings lie beside these, and are never lost."""
        return self.root / hashlib.sha256(json.dumps(self._made_with()).encode()).hexdigest()[:12]

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.facts["classes"])

    @property
    def numbers(self) -> tuple[int, ...]:
        return tuple(range(len(self.classes)))

    def described(self) -> "ModelSource":
        if not (path := self.folder / "model.json").is_file():
            detector = self._opened()
            name = detector.card.name if hasattr(detector, "card") else type(detector).__name__
            threshold = self.settings.threshold or float(detector.threshold)
            facts = {"name": name, "classes": list(detector.classes), "threshold": threshold}
            write_json(path, self._made_with() | facts, indent=1)
        if not fits(facts := read_json(path), _FACTS):
            raise InputError(f"{path}: is damaged. Delete it, and give the MODEL.")
        return replace(self, facts=facts)

    def take_over(self, root: Path) -> None:
        """Copy what another analysis has detected with this model and these settings."""
        theirs = root / self.folder.name
        for path in visible_files(theirs):
            if not (ours := self.folder / path.relative_to(theirs)).exists():
                with atomic_file(ours) as temporary:
                    shutil.copyfile(path, temporary)

    def make(self, clip: Clip, from_s: float, to_s: float, stage: Stage) -> None:
        """Run the model on what is not yet saved of this stretch of the file."""
        for hole in self._store(clip).missing(from_s, to_s):
            self._fill(clip, *hole, stage)

    def read(self, clip: Clip, from_s: float, to_s: float) -> Iterator[Detections]:
        return self._store(clip).read(from_s, to_s)

    def _store(self, clip: Clip) -> DetectionStore:
        return DetectionStore(self.folder / clip.digest, len(self.classes))

    def _made_with(self) -> dict[str, Any]:
        numbers = {name: getattr(self.settings, name) for name in ("sample_fps", "threshold", "scale")}
        numbers["scale"] = numbers["scale"] or (1 if self.settings.tile else None)
        return {"version": VERSION, "digest": self.digest} | {
            name: value and float(value) for name, value in numbers.items()
        }

    def _opened(self) -> Any:
        if self.model is None:
            raise InputError(
                "These settings need new detections, and the analysis's model is gone or has changed. "
                "Give a MODEL and the videos."
            )
        tile, scale = self.settings.tile, self.settings.scale
        return ModelChoice(self.model, self.digest, tile, scale, self.device, self.runtime).open()

    def _fill(self, clip: Clip, from_s: float, to_s: float, stage: Stage) -> None:
        store, pending = self._store(clip), list[Detections]()
        try:
            for found in self._detect(clip, from_s, to_s):
                pending.append(found)
                if len(pending) == FRAMES_A_PART:
                    store.save(from_s, until := min(found.ends[0], to_s), Detections.joined(pending))
                    from_s, pending = until, []
                    stage.check()
        except InputError:
            # What lies before the damage is used.
            if pending:
                store.save(from_s, min(pending[-1].ends[0], to_s), Detections.joined(pending))
            raise
        if from_s < to_s:
            no_frames = _one_frame(0, 0, None).of_frames(0, 0)
            store.save(from_s, to_s, Detections.joined([no_frames, *pending]))

    def _detect(self, clip: Clip, from_s: float, to_s: float) -> Iterator[Detections]:
        detector, threshold, change = self._opened(), self.facts["threshold"], MaskChange()
        watch = ScaleMonitor.of(detector)

        def look(sampled: _Sampled) -> tuple[_Sampled, Instances | None]:
            blank = is_blank(sampled.frame.pixels)
            return sampled, None if blank else detector.detect(sampled.frame, threshold)

        found = map_in_order(look, self._samples(clip, from_s, to_s), getattr(detector, "workers", 1))
        rate = min(clip.fps, self.settings.sample_fps or math.inf)
        total = math.ceil((min(to_s, clip.length_s) - from_s) * rate)
        for sampled, birds in with_progress(found, clip.path.name, total):
            if sampled.after_break or (birds is None and sampled.for_activity):
                change.forget()
            pixels = None
            if birds is not None and sampled.for_activity:
                pixels = change.since_last(sampled.frame.pixels, birds)
            if birds is not None and watch:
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
            earlier, second, reached_s = second, sample_slot(frame.time_s, 1 / LAG_S), end_s
            if second > earlier or frame.time_s >= from_s:
                shown = Frame(clip.path.name, frame.pixels(), frame.index, frame.time_s)
                yield _Sampled(shown, frame.time_s, end_s, second > earlier, broken)
                broken = False


def _one_frame(
    time_s: float, end_s: float, found: Instances | None, pixels: tuple[np.ndarray, np.ndarray] | None = None
) -> Detections:
    """`found` is None for a blank frame."""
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
