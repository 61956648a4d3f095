"""Projects of BORIS, the program in which people score behaviour by eye."""

import gzip
import heapq
import json
import math
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmhen import __version__
from mmhen.errors import BadValueError, Code, InputError
from mmhen.io.boris.events import MAX_EVENTS, Event, Mark, Media, Observation, pair_marks, play_in_sequence
from mmhen.io.boris.export import parse_export, parse_sheets
from mmhen.io.files import parse_json, write_text
from mmhen.io.text import clean_text, decode_text
from mmhen.io.workbook import is_workbook, read_sheets

__all__ = ["Event", "Media", "Observation", "read_boris", "write_events"]

MAX_FILE_BYTES = 50_000_000
"""After unpacking."""
_MAX_TIME_S = 2**31
"""BORIS's own limit for a time."""
_PLAYER_COUNT = 8


def read_boris(path: Path) -> list[Observation]:
    """The observations of a project, or of an export of aggregated or tabular events in text or Excel."""
    if is_workbook(path):
        return parse_sheets(path, read_sheets(path))
    if path.suffix.lower() in (".html", ".pkl", ".rds"):
        cause = (
            "is in a format that mmhen cannot read. Give the .boris project, or export the events as CSV, "
            "TSV or XLSX."
        )
        raise InputError(cause, code="unsupported", path=path)
    source = decode_text(_read_unpacked(path), path)
    if not source.lstrip().startswith("{"):
        return parse_export(path, source)
    project = parse_json(source, path)
    try:
        ethogram = project["behaviors_conf"].values()
        states = dict.fromkeys(
            clean_text(entry["code"]) for entry in ethogram if "state" in entry["type"].lower()
        )
        points = {
            clean_text(entry["code"]): _modifier_sets(entry)
            for entry in ethogram
            if clean_text(entry["code"]) not in states
        }
        return [
            replace(_parse_observation(clean_text(name), entry, states), points=points)
            for name, entry in project["observations"].items()
        ]
    except (BadValueError, ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        cause = (
            f"is not a complete BORIS project ({type(error).__name__}: {error}). Open it in BORIS and save "
            "it again."
        )
        raise InputError(cause, code="malformed", path=path) from error


def _modifier_sets(behaviour: dict[str, Any]) -> list[str]:
    """Their names, in the order of an event's modifiers. Before version 4, BORIS gave them no names."""
    sets = behaviour.get("modifiers")
    if not isinstance(sets, dict):
        return []
    return [clean_text(sets[key].get("name", "")) for key in sorted(sets, key=int)]


def _read_unpacked(path: Path) -> bytes:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        code: Code = "not_found" if isinstance(error, FileNotFoundError) else "unreadable"
        raise InputError(f"cannot be read ({reason}). Check the path.", code=code, path=path) from error
    # A packed file of a few kilobytes could hold millions of empty lists.
    if len(content) > MAX_FILE_BYTES or content.count(b"[") + content.count(b"{") > MAX_EVENTS:
        cause = (
            f"is larger than {MAX_FILE_BYTES // 10**6} MB, or has more than {MAX_EVENTS:,} events. Export "
            "the observations that you need."
        )
        raise InputError(cause, code="too_large", path=path)
    return content


def _parse_observation(name: str, entry: dict[str, Any], states: dict[str, None]) -> Observation:
    if entry["type"] == "IMAGES":
        return Observation(name, [], unusable="was scored on pictures, not on a video")
    media_info = entry.get("media_info") or {}
    paths = (entry.get("file") or {}).get("1", []) if entry["type"] == "MEDIA" else []
    lengths = media_info.get("length", {})
    media = play_in_sequence(
        list(map(clean_text, paths)),
        [abs(_parse_seconds(lengths[path])) if path in lengths else math.nan for path in paths],
    )
    created = []
    if media and entry.get("media_creation_date_as_offset"):
        created = sorted(
            (_parse_seconds(media_info["media_creation_time"][video.path]), video.start_s) for video in media
        )
    offset_s = _parse_seconds(entry.get("time offset") or 0)
    marks = []
    for stated, subject, code, modifiers, *_ in entry["events"]:
        time_s = _parse_seconds(stated) - offset_s
        behaviour = clean_text(code)
        if created:
            date, start_s = created[max(0, bisect_right(created, (time_s + 0.001, math.inf)) - 1)]
            time_s += start_s - date
        kind = "either" if behaviour in states else "point"
        marks.append(Mark(round(time_s, 3), clean_text(subject), behaviour, clean_text(modifiers), kind))
    start, end = map(_parse_seconds, entry.get("observation time interval") or (0, 0))
    on_clock = not media and any(entry.get(f"start_from_current_{kind}") for kind in ("time", "epoch_time"))
    if on_clock and not start:
        # BORIS doesn't record when such an observation began.
        start = min((mark.time_s for mark in marks), default=0)
    length = sum(video.length_s for video in media)
    scored = start, min(end or math.inf, length if length > 0 else math.inf)
    sampled = _parse_seconds(
        entry.get("media_scan_sampling_duration" if media else "scan_sampling_time") or 0
    )
    unusable = "was scored by scan sampling, which gives no durations" if sampled else ""
    return Observation(
        name, pair_marks(marks), media, scored, states.keys(), unusable, on_clock, scan_interval_s=sampled
    )


def _parse_seconds(stated: Any) -> float:
    if not abs(seconds := float(stated)) <= _MAX_TIME_S:
        raise ValueError(f"{stated} is not a valid time")
    return seconds


def write_events(
    path: Path, events: Mapping[str, Iterable[Event]], media: Mapping[str, Sequence[Media]] | None = None
) -> None:
    """Write a project (name it *.boris) that BORIS opens or imports, with an observation for each recording.

    `media` has each recording's videos in order. Without them, the observation is a live one. Tracks that
    don't overlap in time share a subject, since a day has thousands; each event's comment names its track.
    """
    observations = {
        name: _format_observation(list(bouts), (media or {}).get(name, ())) for name, bouts in events.items()
    }
    marks = [mark for observation in observations.values() for mark in observation["events"]]
    subjects = sorted({mark[1] for mark in marks}, key=lambda subject: (len(subject), subject))
    blank = {"key": "", "description": ""}
    unset = {**blank, "color": "", "category": "", "modifiers": {}, "excluded": "", "coding map": ""}
    project = {
        "project_format_version": "7.0",
        "project_name": path.stem,
        "project_description": f"Bouts found by mmhen {__version__}. A model scored them, not a person.",
        "project_date": "",
        "time_format": "hh:mm:ss",
        "subjects_conf": {str(index): {**blank, "name": name} for index, name in enumerate(subjects)},
        "behaviors_conf": {
            str(index): {**unset, "type": "State event", "code": code}
            for index, code in enumerate(sorted({mark[2] for mark in marks}))
        },
        "observations": observations,
        "behavioral_categories": [],
        "behaviors_coding_map": [],
        **{part: {} for part in ("independent_variables", "coding_map", "converters")},
    }
    # ASCII, since BORIS reads a project in the computer's own encoding.
    write_text(path, json.dumps(project, allow_nan=False) + "\n")


def _format_observation(bouts: list[Event], media: Sequence[Media]) -> dict[str, Any]:
    paths = [Path(video.path).as_posix() for video in media]
    played = play_in_sequence(paths, [video.length_s for video in media])
    starts = [video.start_s for video in media]

    def to_player_time(time_s: float, find: Callable[[list[float], float], int]) -> float:
        """BORIS plays the videos end to end, so the pauses between them are left out."""
        if media:
            index = max(0, find(starts, time_s) - 1)
            time_s = played[index].start_s + min(time_s - starts[index], played[index].length_s)
        return round(float(time_s), 3)

    moved = [
        bout._replace(
            start_s=to_player_time(bout.start_s, bisect_right), end_s=to_player_time(bout.end_s, bisect_left)
        )
        for bout in bouts
    ]
    moved = sorted((bout for bout in moved if bout.end_s > bout.start_s), key=lambda bout: bout.start_s)
    numbers = _number_subjects(moved)
    marks = [
        [time_s, f"bird {numbers[bout.subject]}", bout.behaviour, "", f"track {bout.subject}"]
        for bout in moved
        for time_s in (bout.start_s, bout.end_s)
    ]
    return {
        "type": "MEDIA" if media else "LIVE",
        # A fixed date, so that the same analysis gives the same file.
        "date": "2000-01-01T00:00:00",
        "description": "Found by a model. A subject is not one bird: each event's comment names its track.",
        "time offset": 0,
        "observation time interval": [0, 0],
        "independent_variables": {},
        "visualize_spectrogram": False,
        "visualize_waveform": False,
        "close_behaviors_between_videos": False,
        "scan_sampling_time": 0,
        "file": {str(player + 1): [] if player else paths for player in range(_PLAYER_COUNT)},
        "media_info": {
            "length": {path: float(video.length_s) for path, video in zip(paths, media, strict=True)},
            "fps": {path: float(video.fps) for path, video in zip(paths, media, strict=True)},
            "hasVideo": dict.fromkeys(paths, True),
            "hasAudio": dict.fromkeys(paths, False),
            "offset": {"1": 0.0},
        },
        "events": sorted(marks),
    }


def _number_subjects(bouts: list[Event]) -> dict[str, int]:
    """For each track, the lowest number that is free while it lasts. `bouts` are in order of start."""
    track_spans: dict[str, tuple[float, float]] = {}
    for bout in bouts:
        start, end = track_spans.get(bout.subject, (bout.start_s, bout.end_s))
        track_spans[bout.subject] = start, max(end, bout.end_s)
    numbers: dict[str, int] = {}
    busy: list[tuple[float, int]] = []
    free: list[int] = []
    for track, (start, end) in track_spans.items():
        while busy and busy[0][0] < start:
            heapq.heappush(free, heapq.heappop(busy)[1])
        numbers[track] = heapq.heappop(free) if free else len(busy) + 1
        heapq.heappush(busy, (end, numbers[track]))
    return numbers
