"""From one thermal frame and its masks to the readings of each cage in it."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mmhen.imaging.overlap import mask_areas, mask_intersections
from mmhen.imaging.zones import outside_zones
from mmhen.io.labels.zones import EXCLUDED, read_zones
from mmhen.io.thermal import ThermalOptions
from mmhen.io.thermal.reasons import bird_before_patch
from mmhen.structures import UNSURE, Instances, Mask, Size, ThermalFrame
from mmhen.temperature.fixed_labels import MOVED, has_moved
from mmhen.temperature.options import TemperatureOptions
from mmhen.temperature.readings import FrameReadings, Outline
from mmhen.temperature.regions import GROUP, REGION, SPOT, Point, is_body_part, owner_of, shapes_of
from mmhen.temperature.surface import (
    NO_CELLS,
    BirdMeasurement,
    Surface,
    background_c,
    clear_of_birds,
    measure_birds,
    measure_region,
)

_BOX_COLUMNS = ("left", "top", "right", "bottom")
_ONLY_A_BOX = "a box has no outline to measure in"
HUDDLE_AREAS = 2.2
"""Where no class stands for huddles, a mask of so many times the frame's median area is taken for one."""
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
    regions: tuple[str, ...] = ()
    """The classes that are parts of a bird, besides those whose names say so."""

    @classmethod
    def of(cls, options: TemperatureOptions, regions: tuple[str, ...]) -> "MeasureOptions":
        return cls(
            options.thermal,
            options.sample_fps,
            options.margin,
            options.threshold,
            tuple(options.groups),
            tuple(options.skip),
            regions,
        )


class _Region(NamedTuple):
    name: str
    kind: str
    shape: Mask
    """On the picture."""
    owner: int | None
    """A place among the frame's birds."""
    is_outlined: bool = True


class FrameMeasurer:
    """Measures the frames of one batch. `is_single_file` says that the batch has only one file."""

    def __init__(
        self, measuring: MeasureOptions, classes: tuple[str, ...], zones: Path | None, is_single_file: bool
    ) -> None:
        self.measuring = measuring
        self.classes = classes
        self.is_single_file = is_single_file
        self.group_classes = measuring.groups or tuple(name for name in classes if GROUP.search(name))
        self.region_classes = {*measuring.regions, *filter(is_body_part, classes)} - {*self.group_classes}
        self.zones = cache(lambda size: read_zones(zones, size) if zones else {})

    def measure(
        self,
        frame: ThermalFrame,
        found: Instances,
        points: Sequence[Point] = (),
        labelled_frame: ThermalFrame | None = None,
    ) -> FrameReadings:
        """A view for each cage, its birds and their regions.

        `labelled_frame` is the frame that `found` was drawn on, if that is another one.
        """
        zones = {name: frame.on_grid(zone) for name, zone in self.zones(frame.size).items()}
        excluded = zones.pop(EXCLUDED, None)
        found = found[~np.isin(self._names(found), self.measuring.skip)]
        if self._covers_patch(found, frame):
            frame = frame.without_temperatures(bird_before_patch())
        if frame.celsius is None:
            return FrameReadings([_view(frame, zone, math.nan) for zone in zones or [""]])
        grid = Size(*frame.celsius.shape)
        if excluded:
            frame = replace(frame, celsius=np.where(excluded.to_pixels(grid), np.nan, frame.celsius))
        free = clear_of_birds([frame.on_grid(shape) for shape in shapes_of(found)], grid)
        if frame.method == "estimated":
            free &= outside_zones(self.measuring.thermal.exclude, grid, frame.name)
            free &= ~excluded.to_pixels(grid) if excluded else True

        birds, regions = self._split_off_regions(found)
        regions += _spots([point for point in points if point[0] not in self.measuring.skip], birds)
        rows, measured = self._measure_birds(frame, birds, labelled_frame)
        places = _zones_of(frame, shapes_of(birds), list(zones.values()))
        readings = FrameReadings()
        for zone, cells in zones.items() or [("", None)]:
            background = background_c(frame, free & cells.to_pixels(grid) if cells else free)
            readings.views.append(_view(frame, zone, background))
        kept = np.flatnonzero((places >= 0) & (birds.labels != UNSURE)).tolist()
        for row in kept:
            readings.birds.append(rows[row] | {"view": places[row]})
            readings.outlines.append(Outline(measured[row].cells, measured[row].hottest))
        for region in regions:
            if region.owner is None:
                (place,) = _zones_of(frame, [region.shape], list(zones.values()))
                bird = -1
            elif region.owner in kept:
                place = places[region.owner]
                bird = kept.index(region.owner)
            else:
                continue
            if place >= 0:
                owner = None if region.owner is None else measured[region.owner]
                readings.regions.append(_region_row(frame, region, owner) | {"view": place, "bird": bird})
        return readings

    def _names(self, found: Instances) -> list[str]:
        return ["" if label == UNSURE else self.classes[label] for label in found.labels]

    def _split_off_regions(self, found: Instances) -> tuple[Instances, list[_Region]]:
        """A part that belongs to no bird stays among the birds, so that it gets a row of its own."""
        names = self._names(found)
        parts = [row for row, name in enumerate(names) if name in self.region_classes]
        if not parts:
            return found, []
        shapes = shapes_of(found)
        whole = [row for row in range(len(found)) if row not in parts]
        regions = []
        alone: list[int] = []
        # The largest first: where only heads and eyes are labelled, a head stands in for its bird.
        for row in sorted(parts, key=lambda row: -shapes[row].area):
            owner = owner_of(shapes[row], [shapes[other] for other in whole], may_lie_outside=True)
            if owner is None:
                holder = owner_of(shapes[row], [shapes[other] for other in alone], may_lie_outside=False)
                if holder is not None and names[alone[holder]] != names[row]:
                    owner = len(whole) + holder
            if owner is None:
                alone.append(row)
            else:
                regions.append(_Region(names[row], REGION, shapes[row], owner, bool(found.has_mask[row])))
        return found[whole + alone], regions

    def _measure_birds(
        self, frame: ThermalFrame, birds: Instances, labelled_frame: ThermalFrame | None
    ) -> tuple[list[dict[str, Any]], list[BirdMeasurement]]:
        names = self._names(birds)
        masks = [frame.on_grid(mask) if mask else NO_CELLS for mask in birds.masks]
        is_part = np.array([name in self.region_classes for name in names], dtype=bool)
        whole = np.flatnonzero(~is_part)
        groups = birds.ignored & (birds.labels != UNSURE)
        whole_masks = [masks[row] for row in whole]
        groups[whole] |= self._find_huddles([names[row] for row in whole], whole_masks)
        # Parts without a bird come last.
        measured = measure_birds(frame, whole_masks, groups[whole].tolist(), self.measuring.margin)
        for row in np.flatnonzero(is_part):
            measured.append(BirdMeasurement(measure_region(frame, masks[row], None), masks[row]))
        at_edge: Any = (
            (birds.boxes[:, :2] < 1) | (birds.boxes[:, 2:] > np.subtract(frame.size[::-1], 1))
        ).any(axis=1)
        rows = []
        for row, name in enumerate(names):
            if not birds.has_mask[row]:
                measured[row] = BirdMeasurement(Surface(note=_ONLY_A_BOX), NO_CELLS)
            elif labelled_frame and has_moved(masks[row], frame, labelled_frame):
                measured[row] = BirdMeasurement(Surface(note=MOVED), NO_CELLS)
            rows.append(
                {
                    "category": name,
                    "part": name if is_part[row] else "",
                    "score": birds.scores[row],
                    "group": groups[row],
                    "partial": at_edge[row] or bool(_PARTIAL.search(name)),
                    **dict(zip(_BOX_COLUMNS, birds.boxes[row], strict=True)),
                    **measured[row].surface._asdict(),
                }
            )
        return rows, measured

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


def _spots(points: Sequence[Point], birds: Instances) -> list[_Region]:
    shapes = shapes_of(birds) if points else []
    spots = []
    for name, x, y in points:
        left, top = np.clip((x, y), 0, np.subtract(birds.size[::-1], 1)).astype(int).tolist()
        pixel = Mask.from_pixels(np.ones((1, 1), bool), left, top)
        spots.append(_Region(name, SPOT, pixel, owner_of(pixel, shapes, is_body_part(name))))
    return spots


def _cells_of(frame: ThermalFrame, shape: Mask) -> Mask:
    """The shape on the temperature grid or, if it is smaller than a cell, the cell at its middle."""
    assert frame.celsius is not None
    cells = frame.on_grid(shape)
    if cells.area or not shape.area:
        return cells
    down, across = np.divide(frame.celsius.shape, frame.size)
    left = int((shape.left + shape.width / 2) * across)
    top = int((shape.top + shape.height / 2) * down)
    return Mask.from_pixels(np.ones((1, 1), bool), left, top)


def _zones_of(frame: ThermalFrame, shapes: Sequence[Mask], zones: Sequence[Mask]) -> np.ndarray:
    """The place of the zone that holds more than half of each shape, or -1. Without zones, 0."""
    if not zones or not shapes:
        return np.zeros(len(shapes), int)
    cells = [_cells_of(frame, shape) for shape in shapes]
    shared = mask_intersections(cells, zones)
    return np.where(2 * shared.max(axis=1) > mask_areas(cells), shared.argmax(axis=1), -1)


def _region_row(frame: ThermalFrame, region: _Region, bird: BirdMeasurement | None) -> dict[str, Any]:
    if not region.is_outlined:
        surface = Surface(note=_ONLY_A_BOX)
    elif bird and bird.surface.note == MOVED:
        surface = Surface(note=MOVED)
    else:
        surface = measure_region(frame, _cells_of(frame, region.shape), bird)
    box = dict(zip(_BOX_COLUMNS, region.shape.box, strict=True))
    return {"name": region.name, "kind": region.kind, **box, **surface._asdict()}


def _view(frame: ThermalFrame, zone: str, background: float) -> dict[str, Any]:
    low, high = frame.range_c or (None, None)
    height, width = frame.size if frame.celsius is None else frame.celsius.shape
    return {
        "file_name": frame.name,
        "frame": frame.index,
        "time_s": frame.time_s,
        "clock": frame.clock,
        "zone": zone,
        "facts": "",
        "grid_height": height,
        "grid_width": width,
        "background_c": background,
        "method": "" if frame.celsius is None else frame.method,
        "calibrated": frame.calibrated,
        "scale_low_c": low,
        "scale_high_c": high,
        "note": frame.reason if frame.celsius is None else "",
    }
