"""Which camera recorded each file, and when. All commands decide it here, from names and the sheet alone.

- `identify_files` gives each file its camera, its start and its row of the sheet.
- `join_videos` goes further, and puts the files of one camera together on one clock.
- `day_in_name`, `series_in_name` and `folder_in_name` tell which labelled images belong together.

No file is opened. A name is a path with forward slashes, below the folder that the inputs share.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path, PurePosixPath

from mmhen.errors import Code, InputError, option_name
from mmhen.io.footage import is_footage
from mmhen.io.names import fold_case, natural_order
from mmhen.recordings.clock import clock_in_name
from mmhen.recordings.names import lone_camera
from mmhen.recordings.sheet import SheetRow, match_rows

_YEAR = r"(?P<y>(?:19|20)\d\d)"
_MONTH = r"(?P<m>0[1-9]|1[0-2])"
_DAY = r"(?P<d>0[1-9]|[12]\d|3[01])"
_YEAR_FIRST = re.compile(rf"(?<!\d){_YEAR}(?P<by>[-_./]?){_MONTH}(?P=by){_DAY}(?:\d{{4}}|\d{{6,9}})?(?!\d)")
_YEAR_LAST = re.compile(rf"(?<!\d)(\d\d?)([-_.])(\d\d?)\2{_YEAR}(?!\d)")
_NUMBERED_DAY = re.compile(r"(?<![a-z])day[-_ ]?(\d+)", re.I)
_HASH = re.compile(r"\.rf\.\w+|(?<![0-9a-z])(?=\d*[a-f])[0-9a-f]{16,}", re.I)
_SERIES = re.compile(r"(\D*\d+[a-z]?)[-_ ]\D*\d+", re.I)
_LAYOUT_FOLDER = re.compile(r"(train|training|val|valid|validation|test|testing|images|jpegimages)\d*", re.I)


@dataclass
class FileOrigin:
    """The camera and the start time of one file."""

    name: str
    path: Path
    row: SheetRow | None
    """Its row of the sheet."""
    camera: str
    """Equal for the files of one camera. It may be empty, as for a name that is only a date and a time."""
    named_start: datetime | None = None
    """The clock time in its name."""
    stated_start: datetime | None = None
    """The clock time that follows from the sheet, or from the start time that the user gave."""
    time_s: float | None = None
    """For a still in a series with a fixed interval: the time since the first one."""

    @property
    def start(self) -> datetime | None:
        return self.stated_start or self.named_start

    @property
    def pen(self) -> str | None:
        return self.row.pen if self.row else None


def identify_files(
    files: Mapping[str, Path],
    sheet: Sequence[SheetRow] = (),
    start: datetime | None = None,
    interval_s: float | None = None,
) -> list[FileOrigin]:
    """Give each file its camera, its start and its row of the sheet.

    Args:
        files: The paths of videos or stills, by their names.
        sheet: The rows of the sheet of recordings. If there are any, every file needs one.
        start: The start of the only file, or of each series of stills.
        interval_s: The time from one still of a camera to the next.

    Returns:
        The files in the order of their names. With `interval_s`, 10.npy follows 9.npy.

    Example:
        >>> name = "ch01_20250314060000.mp4"
        >>> (origin,) = identify_files({name: Path(name)})
        >>> origin.camera, str(origin.start)
        ('ch01', '2025-03-14 06:00:00')
    """
    rows = match_rows(sheet, files.values()) if sheet else {}
    if start and len(files) > 1 and (interval_s is None or any(map(is_footage, files.values()))):
        raise InputError(
            f"is for one file, or for stills with {option_name('interval_s')}. "
            f"Give several in {option_name('recordings')}.",
            code="conflict",
            option="start",
        )
    origins = _read_names(files, rows)
    origins.sort(key=lambda origin: (len(origin.name) if interval_s else 0, origin.name))
    files_per_line = Counter(row.line for row in rows.values())
    series_lengths = Counter[Hashable]()
    for origin in origins:
        origin.camera = origin.camera or origin.path.absolute().parent.name
        row = origin.row
        stated = (row.start if row else None) or start
        if interval_s and not is_footage(origin.path):
            series = (origin.camera, origin.pen, row.line if row and stated else None)
            origin.time_s = series_lengths[series] * interval_s
            series_lengths[series] += 1
            origin.stated_start = stated and stated + timedelta(seconds=origin.time_s)
        # The start in a folder's row is not the start of each file in the folder.
        elif not row or files_per_line[row.line] == 1:
            origin.stated_start = stated
    return origins


def join_videos(
    files: Mapping[str, Path],
    rows: Mapping[Path, SheetRow],
    start: datetime | None,
    lengths_s: Mapping[Path, float],
) -> list[list[FileOrigin]]:
    """Put together the files that are one camera's recording.

    Files are joined if they have start times and belong to the same camera. That is so if their rows of the
    sheet name a pen and are equal, apart from the file and its start. Without a pen, their names must also be
    equal, apart from the time.

    Args:
        files: The paths of videos or of MOT files, by their names.
        rows: Each file's row of the sheet, from `match_rows`.
        start: The start of the earliest file. Files without a time in their names follow one another, in the
            order of the names.
        lengths_s: The length of each file. A file that is missing here is unreadable, and is left out.

    Returns:
        The files of each recording, in the order of their starts.
    """
    origins = _read_names(files, rows)
    origins.sort(key=lambda origin: natural_order(fold_case(origin.name)))
    for origin in origins:
        # The date may be in the name of the very folder that was given.
        if not origin.named_start and (clock := clock_in_name(os.path.abspath(origin.path))):  # noqa: PTH100
            origin.named_start = clock.start
            origin.camera = ""
    for (first_start, _), sharing in _group_by_stated_start(origins, start).items():
        _assign_starts(sharing, first_start, lengths_s)
    recordings: dict[Hashable, list[FileOrigin]] = defaultdict(list)
    for origin in origins:
        if origin.path in lengths_s:
            recordings[_recording_key(origin)].append(origin)
    return [sorted(group, key=lambda origin: origin.start or datetime.min) for group in recordings.values()]


def _read_names(files: Mapping[str, Path], rows: Mapping[Path, SheetRow]) -> list[FileOrigin]:
    """Without a clock time in the name, each video is its own camera, and so is each folder of stills."""
    stems = {name: PurePosixPath(name).with_suffix("") for name in files}
    stem_counts = Counter(stems.values())
    origins = []
    for name, path in files.items():
        stem = stems[name]
        if clock := clock_in_name(name):
            camera = clock.camera
        elif is_footage(path):
            camera = str(stem) if stem_counts[stem] == 1 else name
        else:
            camera = stem.parent.as_posix().removeprefix(".")
        origins.append(FileOrigin(name, path, rows.get(path), camera, clock.start if clock else None))
    return origins


def _recording_key(origin: FileOrigin) -> Hashable:
    """Equal for the files that are joined."""
    if not origin.start:
        return origin.name
    return None if origin.pen else origin.camera, _flock_key(origin.row)


def _flock_key(row: SheetRow | None) -> Hashable:
    """The row's cells, apart from the file and its start."""
    return (row.pen, row.birds, row.zones, *row.columns.values()) if row else ()


def _group_by_stated_start(
    origins: Sequence[FileOrigin], start: datetime | None
) -> dict[tuple[datetime, Hashable], list[FileOrigin]]:
    """The files that share one stated start: that of a row of the sheet, or else `start`."""
    all_named = all(origin.named_start for origin in origins)
    groups: dict[tuple[datetime, Hashable], list[FileOrigin]] = defaultdict(list)
    for origin in origins:
        if origin.row and origin.row.start:
            groups[origin.row.start, origin.row.line].append(origin)
        elif start:
            # Pens are filmed at the same time, and not one after another.
            groups[start, () if all_named else _flock_key(origin.row)].append(origin)
    return groups


def _assign_starts(origins: Sequence[FileOrigin], start: datetime, lengths_s: Mapping[Path, float]) -> None:
    """The earliest file gets `start`. The others keep their distance from it, or else follow end to end."""
    named_starts = [origin.named_start for origin in origins if origin.named_start]
    if len(named_starts) == len(origins):
        shift = start - min(named_starts)
        for origin, named_start in zip(origins, named_starts, strict=True):
            origin.stated_start = named_start + shift
        return
    if named_starts:
        untimed = next(origin for origin in origins if not origin.named_start)
        raise _sheet_needed(untimed, "has no time in its name, though other files have", "start", "ambiguous")
    if len(folders := {PurePosixPath(origin.name).parent for origin in origins}) > 1:
        cause = f"one start time cannot place files from {len(folders)} folders, whose names hold no time"
        raise _sheet_needed(origins[0], cause, "pen and start", "ambiguous")
    camera = str(PurePosixPath(origins[0].name).with_suffix(""))
    for origin in origins:
        if origin.path not in lengths_s and origin is not origins[-1]:
            cause = "cannot be read, so the files after it have no start time"
            raise _sheet_needed(origin, cause, "start", "unreadable")
        origin.stated_start = start
        origin.camera = camera
        start += timedelta(seconds=lengths_s.get(origin.path, 0))


def _sheet_needed(origin: FileOrigin, cause: str, columns: str, code: Code) -> InputError:
    remedy = f"Give each its {columns} in a sheet, with {option_name('recordings')}."
    return InputError(f"{cause}. {remedy}", code=code, path=origin.name, option="recordings")


def camera_in_name(name: str) -> str:
    """The camera of a video's name or relative path, without its dates, times and running numbers.

    It is empty if the name holds nothing else.

    Example:
        >>> camera_in_name("2025-03-14/20250314_060000_cage_1.mp4"), camera_in_name("cage2_0007.mp4")
        ('cage_1', 'cage2')
    """
    return lone_camera(name)


def day_in_name(name: str, video: str | None = None) -> str | None:
    """The day, from names such as `2024-05-31/a.png`, `IMG_20240531.jpg` and `day12_3.png`.

    For a key frame, give the name of its `video`. The numbers in the frame's own name are not a date.
    """
    text = f"{PurePosixPath(name).parent}/{video}" if video else _HASH.sub("", name)
    if date := _YEAR_FIRST.search(text):
        return f"{date['y']}-{date['m']}-{date['d']}"
    if date := _YEAR_LAST.search(text):
        return f"{int(date[1]):02}-{int(date[3]):02}-{date['y']}"
    day = _NUMBERED_DAY.search(text)
    return day and f"day{int(day[1])}"


def series_in_name(name: str) -> str | None:
    """The part before the running number: `cage3` of `cage3_0001.png`, `video2` of `video2-frame17.jpg`."""
    match = _SERIES.fullmatch(PurePosixPath(name).stem)
    return match and match[1]


def folder_in_name(name: str, depth: int | None = None) -> str:
    """The first `depth` folders, without those of a data set's layout, such as `train` and `images`."""
    parts = [part for part in PurePosixPath(name).parts[:-1] if not _LAYOUT_FOLDER.fullmatch(part)]
    return "/".join(parts[:depth]) or "."
