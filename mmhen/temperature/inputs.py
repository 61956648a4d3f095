"""The files of `mmhen temperature`: their cages and times."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path, PurePosixPath

from mmhen.errors import InputError, Problem
from mmhen.io.footage import is_footage
from mmhen.io.image import is_image
from mmhen.io.thermal.matrix import MATRIX_SUFFIXES
from mmhen.io.thermal.stills import thermal_kind
from mmhen.io.video.reader import is_video
from mmhen.recordings.arrange import headers_of
from mmhen.recordings.cameras import Timing, identify_files
from mmhen.recordings.draft import draft_beside, open_questions
from mmhen.recordings.media import find_media
from mmhen.recordings.origin import FileOrigin, in_time_order
from mmhen.recordings.overview import read_clips
from mmhen.recordings.sheet import match_rows, read_sheet
from mmhen.recordings.timezones import clock_changes
from mmhen.structures.recording import DAY_S, ClockChange

MARKER = "temperature.json"
STILLS_PER_JOB = 500


@dataclass(frozen=True)
class Source:
    """A thermal video or still, with its camera, cage and time."""

    path: Path
    camera: str
    """Files with one camera follow one another."""
    cage: str | None = None
    """From the sheet."""
    zones: Path | None = None
    start: datetime | None = None
    """As the user states it. It takes priority over the file's own clock."""
    named_start: datetime | None = None
    """The clock time in the file's name, or in a video's header."""
    time_s: float | None = None
    """Of a still in a series that has no clock."""
    columns: dict[str, str] = field(default_factory=dict)
    clock_shift_s: float = 0
    """How far summer time has put its clock ahead of that of the earliest file."""
    clock_changes: tuple[ClockChange, ...] = ()
    """Those that fall within this video."""


def find_files(inputs: Sequence[Path], others: Sequence[Path | None]) -> dict[str, Path]:
    """The thermal files by name, without `others`, such as the sheet, and without earlier results."""
    excluded = {path.resolve() for path in others if path}
    files = find_media(inputs, thermal=True)
    folders = {path.parent for path in files.values()}
    outputs = {
        folder for folder in folders if (folder / MARKER).is_file() or (folder.parent / MARKER).is_file()
    }
    files = {
        name: path
        for name, path in files.items()
        if path.parent not in outputs and path.resolve() not in excluded
    }
    if not files:
        raise InputError(
            "contains no thermal footage. Give the camera's own files.", code="empty", path=inputs[0]
        )
    return files


def without_pictures_of_matrices(files: Mapping[str, Path]) -> dict[str, Path]:
    """A picture beside the matrix of its name shows the same frame, whose birds would count twice."""
    frames = {path.with_suffix("") for path in files.values() if path.suffix.lower() in MATRIX_SUFFIXES}
    return {
        name: path
        for name, path in files.items()
        if path.with_suffix("") not in frames or not is_picture(path)
    }


def is_picture(path: Path) -> bool:
    """Whether it is an image without temperatures, or one that was drawn from another file."""
    with suppress(InputError):
        return is_image(path) and thermal_kind(path) in (None, "drawn")
    return False


def describe(
    files: Mapping[str, Path],
    recordings: Path | None,
    zones: Path | None,
    start: datetime | None,
    interval_s: float | None,
    timezone: str | None = None,
    out: Path | None = None,
    problems: list[Problem] | None = None,
) -> dict[str, Source]:
    """Each file's `Source`, in the order of `identify_files`. `recordings` is the path of the sheet.

    Files whose camera or start cannot be told are left out and added to `problems`, and a sheet for them is
    written beside `out`. Without `problems`, they are refused.
    """
    rows = match_rows(read_sheet(recordings), files.values()) if recordings else {}
    # A video that cannot be read is named when its turn comes.
    clips, _ = read_clips(list(filter(is_video, files.values())))
    origins = identify_files(files, rows, headers_of(clips), Timing.of(start, timezone, interval_s))
    questions = open_questions(origins, draft_beside(out, origins))
    placed = [origin for origin in origins if not origin.problem]
    if problems is not None and placed:
        problems += questions
    elif questions:
        raise InputError(*questions)
    first_offset = next((origin.start.utcoffset() for origin in in_time_order(placed) if origin.start), None)
    return {origin.name: _to_source(origin, zones, first_offset) for origin in placed}


def _to_source(origin: FileOrigin, zones: Path | None, first_offset: timedelta | None) -> Source:
    row = origin.row
    flock_size = {"birds": str(row.birds)} if row and row.birds else {}
    is_stated = origin.source in ("sheet", "option")
    offset = origin.start.utcoffset() if origin.start else None
    changes: tuple[ClockChange, ...] = ()
    if origin.start and origin.zone and not origin.is_still:
        # The length of a FLIR sequence is not known here.
        changes = clock_changes(origin.start, origin.length_s or DAY_S, origin.zone)
    return Source(
        path=origin.path,
        camera=origin.camera,
        cage=origin.pen,
        zones=(row.zones if row else None) or zones,
        start=origin.wall_start if is_stated else None,
        named_start=None if is_stated else origin.wall_start,
        time_s=origin.time_s if origin.is_still else None,
        columns=flock_size | row.columns if row else {},
        clock_shift_s=0
        if offset is None or first_offset is None
        else (offset - first_offset).total_seconds(),
        clock_changes=changes,
    )


def batches(sources: Mapping[str, Source]) -> list[list[str]]:
    """The names for each job: one video, or stills of one folder. Only names and zones decide the order."""
    jobs: list[list[str]] = []
    stills = defaultdict(list)
    for name, source in sorted(sources.items()):
        if is_footage(source.path):
            jobs.append([name])
        else:
            stills[PurePosixPath(name).parent, source.zones].append(name)
    for names in stills.values():
        jobs += [names[first : first + STILLS_PER_JOB] for first in range(0, len(names), STILLS_PER_JOB)]
    return jobs
