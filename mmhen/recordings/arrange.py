"""Which files make a recording, and where each lies on its clock."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path, PurePosixPath

from mmhen.errors import InputError
from mmhen.io.digest import quick_digest
from mmhen.io.names import fold_case, natural_order
from mmhen.io.video.reader import decode_video, video_info
from mmhen.recordings.clock import clock_in_name
from mmhen.recordings.sheet import SheetRow
from mmhen.structures import Clip, Recording
from mmhen.structures.recording import LONGEST_S

LONGEST_OVERLAP_S = 30
"""Recorders repeat a few seconds at the start of each file. More is another camera, or a wrong time."""
_UNFIT = re.compile(r'[\x00-\x1f<>:"|?*/\\~\ud800-\udfff]')


def read_clip(path: Path) -> Clip:
    info = video_info(path)
    fps = info.fps or 25
    length_s = info.duration_s or max(frame.time_s for frame in decode_video(path)) + 1 / fps
    return Clip(path, length_s, fps, info.size, quick_digest(path), video=path)


@dataclass
class _Entry:
    name: str
    clip: Clip | None
    row: SheetRow | None
    start: datetime | None
    camera: str

    @property
    def flock(self) -> tuple[object, ...]:
        """Its line in the sheet, but for the file and its start."""
        row = self.row
        return (row.pen, row.birds, row.zones, *row.columns.values()) if row else ()


def group_recordings(
    files: Mapping[str, Path],
    clips: Mapping[Path, Clip],
    rows: Mapping[Path, SheetRow],
    start: datetime | None,
    birds: int | None,
    zones: Path | None,
) -> list[Recording]:
    """Group files, given by their names, into recordings. One that has no clip could not be read.

    Files are one recording if they have clock times and either the same line in the sheet, but for the file
    and its start, or the same name, but for its time. `start` is that of the earliest file. Files without a
    time then follow one another in the order of their names.
    """
    entries = [_entry(name, path, clips.get(path), rows.get(path)) for name, path in files.items()]
    entries.sort(key=lambda entry: natural_order(fold_case(entry.name)))
    all_named = all(entry.start for entry in entries)
    starting: dict[tuple[datetime, object], list[_Entry]] = defaultdict(list)
    for entry in entries:
        if entry.row and entry.row.start:
            starting[entry.row.start, entry.row.place].append(entry)
        elif start:
            # Pens are filmed side by side, not one after another.
            starting[start, () if all_named else entry.flock].append(entry)
    for (clock, _), together in starting.items():
        _start_at(clock, together)
    groups = defaultdict(list)
    for entry in filter(lambda entry: entry.clip, entries):
        camera = None if entry.row and entry.row.pen else entry.camera
        groups[(camera, entry.flock) if entry.start else entry.name].append(entry)
    recordings, problems = [], list[str]()
    for group in groups.values():
        try:
            recordings.append(_recording(group, birds, zones))
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*dict.fromkeys(problems))
    return _named_apart(recordings)


def _entry(name: str, path: Path, clip: Clip | None, row: SheetRow | None) -> _Entry:
    # The date may be in the name of the very folder that was given.
    clock = clock_in_name(name) or clock_in_name(os.path.abspath(path))  # noqa: PTH100
    if clock is None:
        return _Entry(name, clip, row, None, name)
    return _Entry(name, clip, row, clock.start, clock.camera if clock_in_name(name) else "")


def _start_at(start: datetime, entries: list[_Entry]) -> None:
    if all(clocks := [entry.start for entry in entries]):
        earliest = min(filter(None, clocks))
        for entry in entries:
            entry.start = entry.start and entry.start + (start - earliest)
        return
    if any(clocks):
        raise InputError(
            f"{entries[clocks.index(None)].name}: has no time in its name, though other files have. "
            "Give each its start in a sheet, with --recordings."
        )
    if len(folders := {PurePosixPath(entry.name).parent for entry in entries}) > 1:
        raise InputError(
            f"{entries[0].name}: one start time cannot place files from {len(folders)} folders, whose names "
            "hold no time. Give each its pen and start in a sheet, with --recordings."
        )
    for entry in entries:
        if entry.clip is None and entry is not entries[-1]:
            raise InputError(
                f"{entry.name}: cannot be read, so the files after it have no start time. "
                "Give each its start in a sheet, with --recordings."
            )
        entry.start, entry.camera = start, str(PurePosixPath(entries[0].name).with_suffix(""))
        start += timedelta(seconds=entry.clip.length_s if entry.clip else 0)


def _recording(entries: list[_Entry], birds: int | None, zones: Path | None) -> Recording:
    entries.sort(key=lambda entry: entry.start or datetime.min)
    first, row = entries[0], entries[0].row
    clips = [
        replace(
            entry.clip,
            offset_s=(entry.start - first.start).total_seconds() if entry.start and first.start else 0,
        )
        for entry in entries
        if entry.clip
    ]
    problems = []
    for earlier, later in pairwise(clips):
        shared_s = earlier.offset_s + earlier.length_s - later.offset_s
        if shared_s > LONGEST_OVERLAP_S or later.offset_s == earlier.offset_s:
            problems.append(
                f"{later.path}: starts {shared_s:.0f} s before {earlier.path.name} ends. Check their start "
                "times. If they are two cameras, tell them apart by a column in the --recordings sheet."
            )
        if later.video and later.size != earlier.size:
            problems.append(
                f"{later.path}: has another frame size than {earlier.path.name}. Analyse them apart, or tell "
                "them apart by a column in the --recordings sheet."
            )
    if max(clip.offset_s + clip.length_s for clip in clips) > LONGEST_S:
        problems.append(
            f"{clips[-1].path}: ends over a year after {clips[0].path.name} starts. Check their start times."
        )
    flock = (row and row.birds) or birds
    if not flock:
        remedy = (
            f"{row.place}: has no flock size. Fill in a column birds, or pass"
            if row
            else "The flock size is missing. Pass"
        )
        problems.append(f"{remedy} --birds N, the number of birds in view.")
    if problems or not flock:
        raise InputError(*problems)
    pen = row.pen if row else None
    name = pen or (first.camera if len(clips) > 1 else "") or str(PurePosixPath(first.name).with_suffix(""))
    return Recording(
        name, tuple(clips), flock, pen, first.start, (row and row.zones) or zones, row.columns if row else {}
    )


def _named_apart(recordings: list[Recording]) -> list[Recording]:
    names = [_UNFIT.sub("_", one.name).rstrip(". ")[-55:].lstrip(". ") or "_" for one in recordings]
    uses, taken = Counter(map(fold_case, names)), set(map(fold_case, names))
    numbers = Counter[str]()
    for place, name in enumerate(names):
        while uses[fold_case(name)] > 1 and fold_case(names[place]) in taken:
            numbers[fold_case(name)] += 1
            names[place] = f"{name}-{numbers[fold_case(name)]}"
        taken.add(fold_case(names[place]))
    return [replace(recording, name=name) for recording, name in zip(recordings, names, strict=True)]
