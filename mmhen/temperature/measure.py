"""From one thermal frame and its masks to the readings of each cage in it."""

import math
import re
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from mmhen.imaging.overlap import mask_areas, mask_intersections
from mmhen.imaging.zones import outside_zones
from mmhen.io.labels.zones import EXCLUDED, read_zones
from mmhen.io.thermal import ThermalOptions
from mmhen.io.thermal.reasons import bird_before_patch
from mmhen.structures import UNSURE, Instances, Mask, Size, ThermalFrame
from mmhen.temperature.options import TemperatureOptions
from mmhen.temperature.readings import FrameReadings, Outline
from mmhen.temperature.surface import (
    NO_CELLS,
    BirdMeasurement,
    Surface,
    background_c,
    clear_of_birds,
    measure_birds,
)

HUDDLE_AREAS = 2.2
"""Where no class stands for huddles, a mask of so many times the frame's median area is taken for one."""
_GROUP = re.compile(r"few|many|huddl|group|cluster|crowd|pile|piling|multi|several", re.IGNORECASE)
_PARTIAL = re.compile(r"half|partial|occlu|hidden", re.IGNORECASE)


@dataclass(frozen=True)
class MeasureOptions:
    """The options that a job needs to read and measure its frames."""

    thermal: ThermalOptions = field(default_factory=ThermalOptions)
    sample_fps: float | None = None
    margin: float | None = None
    threshold: float | None = None
    groups: tuple[str, ...] = ()
    """The classes that are huddles. By default those whose names say so."""
    skip: tuple[str, ...] = ()
    """The classes that are not birds."""

    @classmethod
    def of(cls, options: TemperatureOptions) -> "MeasureOptions":
        return cls(
            options.thermal,
            options.sample_fps,
            options.margin,
            options.threshold,
            tuple(options.groups),
            tuple(options.skip),
        )


class FrameMeasurer:
    """Measures the frames of one batch. `is_single_file` says that the batch has only one file."""

    def __init__(
        self, measuring: MeasureOptions, classes: tuple[str, ...], zones: Path | None, is_single_file: bool
    ) -> None:
        self.measuring = measuring
        self.classes = classes
        self.is_single_file = is_single_file
        self.group_classes = measuring.groups or tuple(name for name in classes if _GROUP.search(name))
        self.zones = cache(lambda size: read_zones(zones, size) if zones else {})

    def measure(self, frame: ThermalFrame, found: Instances) -> FrameReadings:
        """A view for each cage, and its birds."""
        zones = {name: frame.on_grid(zone) for name, zone in self.zones(frame.size).items()}
        excluded = zones.pop(EXCLUDED, None)
        names = ["" if label == UNSURE else self.classes[label] for label in found.labels]
        found_rows = [row for row, name in enumerate(names) if name not in self.measuring.skip]
        found = found[found_rows]
        names = [names[row] for row in found_rows]
        if self._covers_patch(found, frame):
            frame = frame.without_temperatures(bird_before_patch())
        if frame.celsius is None:
            return FrameReadings([_view(frame, zone, math.nan) for zone in zones or [""]])
        grid = Size(*frame.celsius.shape)
        if excluded:
            frame = replace(frame, celsius=np.where(excluded.to_pixels(grid), np.nan, frame.celsius))
        masks = [frame.on_grid(mask) if mask else NO_CELLS for mask in found.masks]
        boxes = [_box_mask(frame, box) for box in found.boxes[~found.has_mask]]
        free = clear_of_birds([*masks, *boxes], grid)
        if frame.method == "estimated":
            free &= outside_zones(self.measuring.thermal.exclude, grid, frame.name)
            free &= ~excluded.to_pixels(grid) if excluded else True
        groups = self._find_huddles(names, masks) | (found.ignored & (found.labels != UNSURE))
        measured = measure_birds(frame, masks, groups.tolist(), self.measuring.margin)
        for row in np.flatnonzero(~found.has_mask):
            measured[row] = BirdMeasurement(Surface(note="a box has no outline to measure in"), NO_CELLS)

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
        readings = FrameReadings()
        for place, (zone, cells) in enumerate(zones.items() or [("", None)]):
            for row in np.flatnonzero((places == place) & (found.labels != UNSURE)):
                bird = {
                    "view": place,
                    "category": names[row],
                    "score": found.scores[row],
                    "group": groups[row],
                    "partial": at_edge[row] or bool(_PARTIAL.search(names[row])),
                    **dict(zip(("left", "top", "right", "bottom"), found.boxes[row], strict=True)),
                    **measured[row].surface._asdict(),
                }
                readings.birds.append(bird)
                readings.outlines.append(Outline(measured[row].cells, measured[row].head))
            background = background_c(frame, free & cells.to_pixels(grid) if cells else free)
            readings.views.append(_view(frame, zone, background))
        return readings

    def _covers_patch(self, birds: Instances, frame: ThermalFrame) -> bool:
        """Whether birds cover the reference. Plumage could pass for it, and shift the frame by degrees."""
        reference = self.measuring.thermal.reference
        # On a single still, the user may have put the patch on a bird on purpose.
        if reference is None or (frame.time_s is None and self.is_single_file):
            return False
        left, top, width, height = reference.zone
        patch = Mask.from_pixels(np.ones((height, width), bool), left, top)
        return bool(mask_intersections([patch], list(filter(None, birds.masks))).sum() > patch.area / 2)

    def _find_huddles(self, names: list[str], masks: list[Mask]) -> np.ndarray:
        if self.group_classes or len(masks) < 3:
            return np.array([name in self.group_classes for name in names], dtype=bool)
        areas = mask_areas(masks)
        return areas > HUDDLE_AREAS * np.median(areas[areas > 0]) if areas.any() else areas > 0


def _box_mask(frame: ThermalFrame, box: np.ndarray) -> Mask:
    return frame.on_grid(Mask.from_polygons([box[[0, 1, 2, 1, 2, 3, 0, 3]]], frame.size))


def _view(frame: ThermalFrame, zone: str, background: float) -> dict[str, Any]:
    low, high = frame.range_c or (None, None)
    height, width = frame.size if frame.celsius is None else frame.celsius.shape
    return {
        "file_name": frame.name,
        "frame": frame.index,
        "time_s": frame.time_s,
        "clock": frame.clock,
        "zone": zone,
        "grid_height": height,
        "grid_width": width,
        "background_c": background,
        "method": "" if frame.celsius is None else frame.method,
        "calibrated": frame.calibrated,
        "scale_low_c": low,
        "scale_high_c": high,
        "note": frame.reason if frame.celsius is None else "",
    }
