"""Makes checked, named recordings from the videos that `join_videos` puts together."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from pathlib import Path, PurePosixPath

from mmhen.errors import InputError, Problem, option_name
from mmhen.io.names import fold_case
from mmhen.io.video.reader import decode_video, video_digest, video_info
from mmhen.recordings.cameras import FileOrigin, join_videos
from mmhen.recordings.sheet import SheetRow
from mmhen.structures import Clip, Recording
from mmhen.structures.recording import LONGEST_S

MAX_OVERLAP_S = 30
"""Recorders repeat a few seconds at the start of each file. More means another camera, or a wrong time."""
_MAX_NAME_LENGTH = 55
_UNSAFE_CHARACTER = re.compile(r'[\x00-\x1f<>:"|?*/\\~\ud800-\udfff]')


def read_clip(path: Path) -> Clip:
    """The length, frame rate, size and digest of a video."""
    info = video_info(path)
    fps = info.fps or 25
    length_s = info.duration_s or max(frame.time_s for frame in decode_video(path)) + 1 / fps
    return Clip(path, length_s, fps, info.size, video_digest(path, info), video=path)


def group_recordings(
    files: Mapping[str, Path],
    clips: Mapping[Path, Clip],
    rows: Mapping[Path, SheetRow],
    start: datetime | None,
    birds: int | None,
    zones: Path | None,
) -> list[Recording]:
    """Group files into recordings, by the rules of `join_videos`.

    Args:
        files: The paths, by their names.
        clips: What `read_clip` gave for each readable file.
        rows: Each file's row of the sheet.
        start: The start of the earliest file.
        birds: The flock size, where the sheet gives none.
        zones: The file of zones, where the sheet gives none.

    Returns:
        The recordings, each with a different name that is safe for a folder.
    """
    lengths_s = {path: clip.length_s for path, clip in clips.items()}
    recordings = []
    problems: list[Problem] = []
    for origins in join_videos(files, rows, start, lengths_s):
        try:
            recordings.append(_make_recording(origins, clips, birds, zones))
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*dict.fromkeys(problems))
    return _with_unique_names(recordings)


def _make_recording(
    origins: Sequence[FileOrigin], clips: Mapping[Path, Clip], birds: int | None, zones: Path | None
) -> Recording:
    first = origins[0]
    row = first.row
    placed = [replace(clips[origin.path], offset_s=_offset_s(origin, first)) for origin in origins]
    problems = list(_check_clips(placed))
    birds = (row and row.birds) or birds
    if not birds:
        raise InputError(*problems, _missing_flock_size(row))
    if problems:
        raise InputError(*problems)
    camera = first.camera if len(placed) > 1 else ""
    name = first.pen or camera or str(PurePosixPath(first.name).with_suffix(""))
    zones = (row and row.zones) or zones
    return Recording(name, tuple(placed), birds, first.pen, first.start, zones, row.columns if row else {})


def _offset_s(origin: FileOrigin, first: FileOrigin) -> float:
    return (origin.start - first.start).total_seconds() if origin.start and first.start else 0


def _check_clips(clips: Sequence[Clip]) -> Iterator[Problem]:
    remedy = f"tell them apart by a column in the {option_name('recordings')} sheet."
    for earlier, later in pairwise(clips):
        overlap_s = earlier.offset_s + earlier.length_s - later.offset_s
        if overlap_s > MAX_OVERLAP_S or later.offset_s == earlier.offset_s:
            cause = (
                f"starts {overlap_s:.0f} s before {earlier.path.name} ends. Check their start times. "
                f"If they are two cameras, {remedy}"
            )
            yield Problem(cause, code="conflict", path=later.path)
        if later.video and later.size != earlier.size:
            cause = f"has another frame size than {earlier.path.name}. Analyse them apart, or {remedy}"
            yield Problem(cause, code="mismatch", path=later.path)
    if max(clip.offset_s + clip.length_s for clip in clips) > LONGEST_S:
        cause = f"ends over a year after {clips[0].path.name} starts. Check their start times."
        yield Problem(cause, code="too_large", path=clips[-1].path)


def _missing_flock_size(row: SheetRow | None) -> Problem:
    if row is None:
        cause = "the flock size is missing. Give the number of birds in view."
        return Problem(cause, code="missing_option", option="birds")
    cause = (
        f"has no flock size. Fill in a column birds, or pass {option_name('birds')}, the number of birds in "
        "view."
    )
    return Problem(cause, code="missing_option", path=row.sheet, where=row.where, option="birds")


def _safe_name(name: str) -> str:
    return _UNSAFE_CHARACTER.sub("_", name).rstrip(". ")[-_MAX_NAME_LENGTH:].lstrip(". ") or "_"


def _with_unique_names(recordings: Sequence[Recording]) -> list[Recording]:
    """Recordings that share a name get a number after it."""
    names = [_safe_name(recording.name) for recording in recordings]
    counts = Counter(map(fold_case, names))
    taken = set(counts)
    numbers = Counter[str]()
    renamed = []
    for recording, name in zip(recordings, names, strict=True):
        key = fold_case(name)
        unique = name
        while counts[key] > 1 and fold_case(unique) in taken:
            numbers[key] += 1
            unique = f"{name}-{numbers[key]}"
        taken.add(fold_case(unique))
        renamed.append(replace(recording, name=unique))
    return renamed
