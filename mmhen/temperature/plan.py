"""What `mmhen temperature` is to measure: the files, their cages and times, and any labelled birds."""

from dataclasses import dataclass
from pathlib import Path

from mmhen.errors import Problem
from mmhen.io.labels.zones import read_zones
from mmhen.io.thermal.colourised import calibration_curve
from mmhen.options import as_paths
from mmhen.structures import Instances
from mmhen.temperature.inputs import Source, describe, find_files, without_pictures_of_matrices
from mmhen.temperature.labels import LabelledFiles, find_labelled_files
from mmhen.temperature.options import TemperatureOptions
from mmhen.temperature.regions import Point, find_region_classes


@dataclass(frozen=True)
class Plan:
    sources: dict[str, Source]
    labels: dict[str, Instances]
    """Each file's birds, if the masks come from labels."""
    classes: tuple[str, ...]
    """The classes of those labels."""
    notes: list[str]
    problems: list[Problem]
    """One for each labelled image that is missing."""
    points: dict[str, tuple[Point, ...]]
    """Each file's labelled points."""
    region_classes: tuple[str, ...]
    """The classes whose labelled shapes lie inside birds."""


def make_plan(options: TemperatureOptions) -> Plan:
    """Find the files. Bad zones or a bad calibration file are refused here, before the long work."""
    inputs = as_paths(options.inputs)
    sheet = Path(options.recordings) if options.recordings else None
    zones = Path(options.zones) if options.zones else None
    if options.labels:
        found = find_labelled_files(as_paths(options.labels), inputs, options.class_attribute, (sheet, zones))
    else:
        found = LabelledFiles(without_pictures_of_matrices(find_files(inputs, (sheet, zones))))
    sources = describe(
        found.files,
        sheet,
        zones,
        options.start,
        options.interval_s,
        options.timezone,
        Path(options.out),
        found.problems,
    )
    for path in {source.zones for source in sources.values() if source.zones}:
        read_zones(path, None)
    calibration_curve(options.thermal)
    regions = find_region_classes(found.birds.values(), found.classes, [*options.groups, *options.skip])
    return Plan(sources, found.birds, found.classes, found.notes, found.problems, found.points, regions)
