"""One video, or some stills of one folder, with the readings that are saved of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mmhen.errors import Problem
from mmhen.io.footage import is_footage
from mmhen.jobs.chunks import ChunkStore
from mmhen.temperature.readings import VERSION, Readings, read_readings, read_status

READINGS = "readings"
READINGS_PATTERN = f"{READINGS}/{'[0-9a-f]' * 16}"
"""A glob pattern for the folder of each batch."""
SUFFIX = ".json.gz"


class Summary(NamedTuple):
    has_temperatures: bool
    """Whether any frame has them."""
    failed_files: dict[str, list[Problem]]
    """The files that gave no temperatures, or that could not be read to their end."""
    regions: set[tuple[str, str]]
    """The name and kind of each region or spot that lies on a bird."""
    has_old_readings: bool
    """Whether some were measured by mmhen 0.1.0."""

    @property
    def problems(self) -> list[Problem]:
        return [problem for problems in self.failed_files.values() for problem in problems]


@dataclass(frozen=True, eq=False)
class Batch:
    """A position in `store` is a frame's number in the video, or a still's place in `files`."""

    store: ChunkStore
    files: dict[str, Path]

    @cached_property
    def is_footage(self) -> bool:
        return is_footage(next(iter(self.files.values())))

    @property
    def is_complete(self) -> bool:
        return not self.store.missing()

    def positions(self, views: pd.DataFrame) -> pd.Series:
        if self.is_footage:
            return views["frame"]
        return views.file_name.map({name: place for place, name in enumerate(self.files)}).astype(float)

    def read(self) -> Iterator[tuple[Path, Readings]]:
        """Each chunk's path and readings. Where chunks overlap, a frame is taken from only one."""
        for chunk in self.store.chunks():
            views, birds, regions = read_readings(chunk.path)
            views = views[self.positions(views).between(chunk.start, chunk.stop, inclusive="left")]
            if len(views):
                birds, regions = (table[table["view"].isin(views.index)] for table in (birds, regions))
                yield chunk.path, Readings(views, birds, regions)

    def summary(self) -> Summary:
        measured: set[str] = set()
        reasons: dict[str, str] = {}
        errors: dict[str, list[Problem]] = {}
        regions: set[tuple[str, str]] = set()
        has_old_readings = False
        for chunk in self.store.chunks():
            status = read_status(chunk.path)
            measured |= status.measured
            reasons = status.reasons | reasons
            errors |= status.problems
            regions |= status.regions
            has_old_readings |= status.version < VERSION
        failed = {}
        for name, path in self.files.items():
            if name in errors:
                failed[name] = errors[name]
            elif name not in measured:
                cause = f"has no temperatures: {reasons.get(name, 'it contains no frame.')}"
                failed[name] = [Problem(cause, code="no_temperatures", path=path)]
        return Summary(bool(measured), failed, regions, has_old_readings)
