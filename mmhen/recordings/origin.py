"""What is known of where and when one file was recorded."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from mmhen.errors import Code, Problem
from mmhen.recordings.names import ParsedName
from mmhen.recordings.sheet import SheetRow

MAX_OVERLAP_S = 30
"""Recorders repeat a few seconds at the start of each file. More means another camera, or a wrong time."""
_MAX_BREAK_S = 2
"""Between files that follow on. A name gives the start only to the second."""

StartSource = Literal["", "name", "header", "sheet", "option"]


class Header(NamedTuple):
    """What a video states about itself."""

    length_s: float
    created: datetime | None = None


@dataclass(eq=False)
class FileOrigin:
    """The camera and the start time of one file."""

    name: str
    path: Path
    parsed: ParsedName
    is_still: bool
    row: SheetRow | None
    """Its row of the sheet."""
    header: Header | None
    """None for a still, and for a video that cannot be read."""
    folder: str
    """The nearest folder that is more than a date. It names a camera that has no other name."""
    camera: str = ""
    """Equal for the files of one camera."""
    start: datetime | None = None
    """By the local clock. It has an offset from UTC where that is known."""
    source: StartSource = ""
    """Where `start` comes from."""
    zone: tzinfo | None = None
    time_s: float | None = None
    """For a still in a series with a fixed interval, or a part of a take: the time since the first one."""
    later_parts: list["FileOrigin"] = field(default_factory=list)
    """The files in which the camera went on with the take that this one begins."""
    first_part: "FileOrigin | None" = None
    problem: Problem | None = None
    """Why its camera or its start cannot be told."""

    @property
    def pen(self) -> str | None:
        return self.row.pen if self.row else None

    @property
    def stem(self) -> str:
        return str(PurePosixPath(self.name).with_suffix(""))

    @property
    def length_s(self) -> float:
        """With its later parts. It is 0 where it is not known."""
        return sum(part.header.length_s for part in (self, *self.later_parts) if part.header)

    @property
    def start_s(self) -> float:
        """For comparing starts. One without an offset counts as UTC."""
        return self.start.replace(tzinfo=self.start.tzinfo or UTC).timestamp() if self.start else 0

    @property
    def wall_start(self) -> datetime | None:
        return self.start and self.start.replace(tzinfo=None)

    @property
    def flock_key(self) -> Hashable:
        """The cells of its row, apart from the file and its start."""
        row = self.row
        return (row.pen, row.birds, row.zones, row.floor, *row.columns.values()) if row else ()

    def gap_s(self, later: "FileOrigin") -> float:
        """From its end to the start of `later`."""
        return later.start_s - self.start_s - self.length_s

    def runs_into(self, later: "FileOrigin") -> bool:
        """Whether one camera can hardly have recorded both."""
        allowed_s = min(MAX_OVERLAP_S, self.length_s / 2)
        return later.start_s == self.start_s or -self.gap_s(later) > allowed_s

    def leads_up_to(self, later: "FileOrigin") -> bool:
        """Whether `later` starts where this one ends."""
        return self.length_s > 0 and not self.runs_into(later) and self.gap_s(later) <= _MAX_BREAK_S

    def place_later_parts(self) -> None:
        for part in self.later_parts:
            part.camera = self.camera
            part.start = self.start and self.start + timedelta(seconds=part.time_s or 0)
            part.source = self.source
            part.zone = self.zone
            part.problem = self.problem
        self.later_parts = []


def grouped(origins: Iterable[FileOrigin], key: Callable[[FileOrigin], Hashable]) -> list[list[FileOrigin]]:
    groups = defaultdict(list)
    for origin in origins:
        groups[key(origin)].append(origin)
    return list(groups.values())


def in_time_order(origins: Iterable[FileOrigin]) -> list[FileOrigin]:
    """Of two files with one start, a recorder gives the second the longer name."""
    return sorted(origins, key=lambda origin: (origin.start_s, origin.time_s or 0, len(origin.name)))


def leave_out(
    origins: Iterable[FileOrigin], cause: str, code: Code, named: FileOrigin, option: str = "recordings"
) -> None:
    """Mark files for which only a sheet can say the camera or the start. The problem names one of them."""
    problem = Problem(cause, code=code, path=named.path, option=option)
    for origin in origins:
        origin.problem = origin.problem or problem
