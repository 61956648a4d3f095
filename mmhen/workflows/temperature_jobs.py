"""The slow half of `mmhen temperature`: from a video, or a batch of stills, to saved readings."""

import math
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from mmhen.analysis.surface import NO_CELLS, Measured, Surface, background_c, clear_of_birds, measure_birds
from mmhen.errors import InputError
from mmhen.imaging.overlap import mask_areas, mask_intersections
from mmhen.imaging.warp import warp_instances
from mmhen.imaging.zones import outside_zones
from mmhen.io.readings import Outline, Shelf, read_parts
from mmhen.io.sampling import slot_of
from mmhen.io.thermal import ThermalOptions, read_thermal
from mmhen.io.zones import EXCLUDED, read_zones
from mmhen.runtime.model import in_order
from mmhen.structures import UNSURE, Detector, Instances, Mask, Size, ThermalFrame
from mmhen.workflows.models import in_tiles, load_model

SAVE_EVERY_S, PART_VIEWS = 30, 1000
HUDDLE_AREAS = 2.2
"""Where no class stands for huddles, a mask of so many times the frame's median area is taken for one."""
_GROUP = re.compile(r"few|many|huddl|group|cluster|crowd|pile|piling|multi|several", re.IGNORECASE)
_PARTIAL = re.compile(r"half|partial|occlu|hidden", re.IGNORECASE)
BEFORE_PATCH = (
    "a bird is before its --reference patch. Put the patch out of their reach or, "
    "if the model takes it for a bird, train on frames that show it."
)


@dataclass(frozen=True)
class ModelChoice:
    path: Path
    tile: bool = False
    scale: float | None = None
    device: str | None = None
    runtime: str | None = None

    def load(self) -> Detector:
        model = load_model(self.path, device=self.device, runtime=self.runtime, parallel=True)
        return in_tiles(model, self.tile, self.scale)


@dataclass(frozen=True)
class Measuring:
    """All that a reading depends on, beside its file, its zones and its masks."""

    thermal: ThermalOptions = field(default_factory=ThermalOptions)
    sample_fps: float | None = None
    margin: float | None = None
    threshold: float | None = None
    groups: tuple[str, ...] = ()
    """The classes that are huddles. By default those whose names say so."""
    skip: tuple[str, ...] = ()
    """The classes that are not birds."""


@dataclass(frozen=True)
class Job:
    shelf: Shelf
    files: dict[str, Path]
    measuring: Measuring
    zones: Path | None = None
    model: ModelChoice | None = None
    labels: dict[str, Instances] = field(default_factory=dict)
    """In place of a model: each file's birds, in `classes`."""
    classes: tuple[str, ...] = ()


def measure_job(
    job: Job,
    detector: Detector | None = None,
    on_frame: Callable[[ThermalFrame, Instances], None] | None = None,
) -> None:
    """Fill the job's shelf, going on after its last saved frame. `detector` saves loading `job.model`."""
    if job.shelf.problems is not None:
        return
    detector = detector or (job.model.load() if job.model else None)
    worker, problems = _Worker(job, detector), dict[str, list[str]]()
    views: list[dict[str, Any]] = []
    birds: list[dict[str, Any]] = []
    outlines: list[Outline] = []
    saved_at = time.monotonic()
    for frame, found in in_order(worker.find, worker.frames(problems), getattr(detector, "workers", 1)):
        try:
            if frame.name not in worker.given_up:
                worker.measure(frame, found, views, birds, outlines)
        except InputError as error:
            worker.given_up.add(frame.name)
            problems[frame.name] = [f"{job.files[frame.name]}: {problem}" for problem in error.problems]
        if on_frame:
            on_frame(frame, found)
        if views and (len(views) >= PART_VIEWS or time.monotonic() - saved_at > SAVE_EVERY_S):
            job.shelf.add(views, birds, outlines)
            views, birds, outlines, saved_at = [], [], [], time.monotonic()
    if views:
        job.shelf.add(views, birds, outlines)
    job.shelf.finish(problems)


class _Worker:
    def __init__(self, job: Job, detector: Detector | None) -> None:
        self.job, self.detector, self.given_up = job, detector, set[str]()
        self.classes = detector.classes if detector else job.classes
        stated = job.measuring.groups
        self.group_classes = stated or tuple(name for name in self.classes if _GROUP.search(name))
        self.zones = cache(lambda size: read_zones(job.zones, size) if job.zones else {})

    def frames(self, problems: dict[str, list[str]]) -> Iterator[ThermalFrame]:
        names, done_s = list(self.job.files), -math.inf
        if parts := self.job.shelf.parts:
            last = read_parts(parts[-1:])[0].iloc[-1]
            is_still = math.isnan(last.time_s)
            names, done_s = (
                names[names.index(last.file_name) + is_still :],
                -math.inf if is_still else last.time_s,
            )
        grey_range = getattr(getattr(self.detector, "card", None), "grey_range", None)
        for name in names:
            keep, done_s = _sampler(self.job.measuring.sample_fps, done_s), -math.inf
            try:
                options = self.job.measuring.thermal
                for frame in read_thermal(
                    self.job.files[name], options, name=name, grey_range=grey_range, keep=keep
                ):
                    if name in self.given_up:
                        break
                    yield frame
            except InputError as error:
                problems[name] = list(error.problems)

    def find(self, frame: ThermalFrame) -> tuple[ThermalFrame, Instances]:
        if frame.celsius is None:
            return frame, Instances.of(frame.size)
        if self.detector:
            return frame, self.detector.detect(frame, self.job.measuring.threshold)
        return frame, self.job.labels[frame.name]

    def measure(
        self,
        frame: ThermalFrame,
        found: Instances,
        views: list[dict[str, Any]],
        birds: list[dict[str, Any]],
        outlines: list[Outline],
    ) -> None:
        """Add a view for each cage, and its birds."""
        zones = {name: frame.on_grid(zone) for name, zone in self.zones(frame.size).items()}
        excluded, found = zones.pop(EXCLUDED, None), _fitted(found, frame.size)
        names = ["" if label == UNSURE else self.classes[label] for label in found.labels]
        found_rows = [row for row, name in enumerate(names) if name not in self.job.measuring.skip]
        found, names = found[found_rows], [names[row] for row in found_rows]
        if self._hide_patch(found, frame):
            frame = frame.refused(BEFORE_PATCH)
        if frame.celsius is None:
            views += [_view(frame, zone, math.nan) for zone in zones or [""]]
            return
        grid = Size(*frame.celsius.shape)
        if excluded:
            frame = replace(frame, celsius=np.where(excluded.to_pixels(grid), np.nan, frame.celsius))
        masks = [frame.on_grid(mask) if mask else NO_CELLS for mask in found.masks]
        boxes = [_box_mask(frame, box) for box in found.boxes[~found.has_mask]]
        free = clear_of_birds([*masks, *boxes], grid)
        if frame.method == "estimated":
            free &= outside_zones(self.job.measuring.thermal.exclude, grid, frame.name)
            free &= ~excluded.to_pixels(grid) if excluded else True
        groups = self._groups(names, masks) | (found.ignored & (found.labels != UNSURE))
        measured = measure_birds(frame, masks, groups.tolist(), self.job.measuring.margin)
        for row in np.flatnonzero(~found.has_mask):
            measured[row] = Measured(Surface(note="a box has no outline to measure in"), NO_CELLS)

        places: np.ndarray = np.zeros(len(found), int)
        if zones and len(found):
            shapes = iter(boxes)
            shapes_of = [
                mask if drawn else next(shapes) for mask, drawn in zip(masks, found.has_mask, strict=True)
            ]
            shared = mask_intersections(shapes_of, list(zones.values()))
            places = np.where(2 * shared.max(axis=1) > mask_areas(shapes_of), shared.argmax(axis=1), -1)
        at_edge: Any = (
            (found.boxes[:, :2] < 1) | (found.boxes[:, 2:] > np.subtract(frame.size[::-1], 1))
        ).any(axis=1)
        for place, (zone, cells) in enumerate(zones.items() or [("", None)]):
            for row in np.flatnonzero((places == place) & (found.labels != UNSURE)):
                birds.append(
                    {
                        "view": len(views),
                        "category": names[row],
                        "score": found.scores[row],
                        "group": groups[row],
                    }
                    | {"partial": at_edge[row] or bool(_PARTIAL.search(names[row]))}
                    | dict(zip(("left", "top", "right", "bottom"), found.boxes[row], strict=True))
                    | measured[row].surface._asdict()
                )
                outlines.append(Outline(measured[row].cells, measured[row].head))
            views.append(
                _view(frame, zone, background_c(frame, free & cells.to_pixels(grid) if cells else free))
            )

    def _hide_patch(self, birds: Instances, frame: ThermalFrame) -> bool:
        """Plumage is even and nearly as warm as a patch, and would shift the whole frame by degrees."""
        reference = self.job.measuring.thermal.reference
        # On a lone still, the patch is where the user saw fit, which may be a spot on a bird.
        if reference is None or (frame.time_s is None and len(self.job.files) == 1):
            return False
        left, top, width, height = reference.zone
        patch = Mask.from_pixels(np.ones((height, width), bool), left, top)
        return bool(mask_intersections([patch], list(filter(None, birds.masks))).sum() > patch.area / 2)

    def _groups(self, names: list[str], masks: list[Mask]) -> np.ndarray:
        if self.group_classes or len(masks) < 3:
            return np.array([name in self.group_classes for name in names], dtype=bool)
        areas = mask_areas(masks)
        return areas > HUDDLE_AREAS * np.median(areas[areas > 0]) if areas.any() else areas > 0


def _sampler(fps: float | None, done_s: float) -> Callable[[float], bool]:
    """Keeps the first frame in each 1 / `fps` seconds, after `done_s`."""
    last_slot = -1

    def keep(time_s: float) -> bool:
        nonlocal last_slot
        before, last_slot = last_slot, slot_of(time_s, fps) if fps else last_slot + 1
        return last_slot > before and time_s > done_s + 1e-5

    return keep


def _fitted(birds: Instances, size: Size) -> Instances:
    """Labels may have been drawn on a scaled copy of the picture."""
    if birds.size == size:
        return birds
    across, down = size.width / birds.size.width, size.height / birds.size.height
    if abs(across / down - 1) > 0.02:
        raise InputError(
            f"is {size.width}×{size.height}, and its labels were drawn on a picture of "
            f"{birds.size.width}×{birds.size.height}. Draw them on the whole picture."
        )
    return warp_instances(birds, np.array([[across, 0, 0], [0, down, 0]]), size)[0]


def _box_mask(frame: ThermalFrame, box: np.ndarray) -> Mask:
    return frame.on_grid(Mask.from_polygons([box[[0, 1, 2, 1, 2, 3, 0, 3]]], frame.size))


def _view(frame: ThermalFrame, zone: str, background: float) -> dict[str, Any]:
    low, high = frame.range_c or (None, None)
    height, width = frame.size if frame.celsius is None else frame.celsius.shape
    return {
        **{"file_name": frame.name, "frame": frame.index, "time_s": frame.time_s, "clock": frame.clock},
        **{"zone": zone, "grid_height": height, "grid_width": width, "background_c": background},
        **{"method": "" if frame.celsius is None else frame.method, "calibrated": frame.calibrated},
        **{"scale_low_c": low, "scale_high_c": high, "note": frame.reason if frame.celsius is None else ""},
    }
