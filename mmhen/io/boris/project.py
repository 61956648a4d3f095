"""Projects of BORIS, the program in which people score behaviour by eye."""

import gzip
import heapq
import json
import math
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from mmhen import __version__
from mmhen.errors import BadValueError, InputError
from mmhen.io.boris.events import MOST_EVENTS, Event, Mark, Media, Observation, end_to_end, pair_marks
from mmhen.io.boris.export import parse_export
from mmhen.io.files import parse_json, write_text
from mmhen.io.text import clean_text

__all__ = ["Event", "Media", "Observation", "read_boris", "write_events"]

LARGEST_FILE = 50_000_000
"""Bytes, unpacked."""
_LATEST_S = 2**31
"""BORIS's own limit for a time."""
_PLAYERS = 8


def read_boris(path: Path) -> list[Observation]:
    """The observations of a project, or of an export of aggregated or tabular events as CSV or TSV."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".html", ".pkl", ".rds"):
        raise InputError(f"{path}: is not read. Give the .boris project, or export the events as CSV or TSV.")
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as stream:
            content = stream.read(LARGEST_FILE + 1)
        # A packed file of a few kilobytes could hold millions of empty lists.
        if len(content) > LARGEST_FILE or content.count(b"[") + content.count(b"{") > MOST_EVENTS:
            raise InputError(
                f"{path}: is over {LARGEST_FILE // 10**6} MB or {MOST_EVENTS:,} events. Export the "
                "observations that you need."
            )
        source = content.decode("utf-8-sig")
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read ({cause}). Check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path}: is not UTF-8 text. Export it from BORIS again, or save it as UTF-8."
        ) from error
    if not source.lstrip().startswith("{"):
        return parse_export(path, source)
    project = parse_json(source, path)
    try:
        ethogram = project["behaviors_conf"].values()
        states = dict.fromkeys(
            clean_text(entry["code"]) for entry in ethogram if "state" in entry["type"].lower()
        )
        return [
            _observation(clean_text(name), entry, states) for name, entry in project["observations"].items()
        ]
    except (BadValueError, ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise InputError(
            f"{path}: is not a whole BORIS project ({type(error).__name__}: {error}). "
            "Open it in BORIS and save it again."
        ) from error


def _observation(name: str, entry: dict[str, Any], states: dict[str, None]) -> Observation:
    if entry["type"] == "IMAGES":
        return Observation(name, [], unusable="was scored on pictures, not on a video")
    facts = entry.get("media_info") or {}
    paths = (entry.get("file") or {}).get("1", []) if entry["type"] == "MEDIA" else []
    lengths = facts.get("length", {})
    media = end_to_end(
        list(map(clean_text, paths)),
        [abs(_seconds(lengths[path])) if path in lengths else math.nan for path in paths],
    )
    created = []
    if media and entry.get("media_creation_date_as_offset"):
        created = sorted(
            (_seconds(facts["media_creation_time"][video.path]), video.start_s) for video in media
        )
    marks, offset_s = [], _seconds(entry.get("time offset") or 0)
    for stated, subject, code, modifiers, *_ in entry["events"]:
        time_s, behaviour = _seconds(stated) - offset_s, clean_text(code)
        if created:
            date, start_s = created[max(0, bisect_right(created, (time_s + 0.001, math.inf)) - 1)]
            time_s += start_s - date
        kind = "either" if behaviour in states else "point"
        marks.append(Mark(round(time_s, 3), clean_text(subject), behaviour, clean_text(modifiers), kind))
    start, end = map(_seconds, entry.get("observation time interval") or (0, 0))
    on_clock = not media and any(entry.get(f"start_from_current_{kind}") for kind in ("time", "epoch_time"))
    if on_clock and not start:
        # BORIS doesn't record when such an observation began.
        start = min((mark.time_s for mark in marks), default=0)
    length = sum(video.length_s for video in media)
    scored = start, min(end or math.inf, length if length > 0 else math.inf)
    sampled = entry.get("media_scan_sampling_duration" if media else "scan_sampling_time")
    unusable = "was scored by scan sampling, which gives no durations" if sampled else ""
    return Observation(name, pair_marks(marks), media, scored, states.keys(), unusable, on_clock)


def _seconds(stated: Any) -> float:
    if not abs(seconds := float(stated)) <= _LATEST_S:
        raise ValueError(f"{stated} is no time")
    return seconds


def write_events(
    path: Path, events: Mapping[str, Iterable[Event]], media: Mapping[str, Sequence[Media]] | None = None
) -> None:
    """Write a project (name it *.boris) that BORIS opens or imports, with an observation for each recording.

    `media` has each recording's videos in order. Without them, the observation is a live one. Tracks that
    don't overlap in time share a subject, since a day has thousands; each event's comment names its track.
    """
    observations = {
        name: _written_observation(list(bouts), (media or {}).get(name, ())) for name, bouts in events.items()
    }
    marks = [mark for observation in observations.values() for mark in observation["events"]]
    subjects = sorted({mark[1] for mark in marks}, key=lambda subject: (len(subject), subject))
    blank = {"key": "", "description": ""}
    unset = {**blank, "color": "", "category": "", "modifiers": {}, "excluded": "", "coding map": ""}
    project = {
        "project_format_version": "7.0",
        "project_name": path.stem,
        "project_description": f"Bouts found by mmhen {__version__}. They are a model's, not a person's.",
        "project_date": "",
        "time_format": "hh:mm:ss",
        "subjects_conf": {str(place): {**blank, "name": name} for place, name in enumerate(subjects)},
        "behaviors_conf": {
            str(place): {**unset, "type": "State event", "code": code}
            for place, code in enumerate(sorted({mark[2] for mark in marks}))
        },
        "observations": observations,
        "behavioral_categories": [],
        "behaviors_coding_map": [],
        **{part: {} for part in ("independent_variables", "coding_map", "converters")},
    }
    # ASCII, since BORIS reads a project in the computer's own encoding.
    write_text(path, json.dumps(project, allow_nan=False) + "\n")


def _written_observation(bouts: list[Event], media: Sequence[Media]) -> dict[str, Any]:
    paths = [Path(video.path).as_posix() for video in media]
    played = end_to_end(paths, [video.length_s for video in media])
    starts = [video.start_s for video in media]

    def on_player(time_s: float, find: Callable[[list[float], float], int]) -> float:
        """BORIS plays the videos end to end, so the pauses between them are left out."""
        if media:
            index = max(0, find(starts, time_s) - 1)
            time_s = played[index].start_s + min(time_s - starts[index], played[index].length_s)
        return round(float(time_s), 3)

    moved = [
        bout._replace(start_s=on_player(bout.start_s, bisect_right), end_s=on_player(bout.end_s, bisect_left))
        for bout in bouts
    ]
    moved = sorted((bout for bout in moved if bout.end_s > bout.start_s), key=lambda bout: bout.start_s)
    lanes = _lanes(moved)
    marks = [
        [time_s, f"bird {lanes[bout.subject]}", bout.behaviour, "", f"track {bout.subject}"]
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
        "file": {str(player + 1): [] if player else paths for player in range(_PLAYERS)},
        "media_info": {
            "length": {path: float(video.length_s) for path, video in zip(paths, media, strict=True)},
            "fps": {path: float(video.fps) for path, video in zip(paths, media, strict=True)},
            "hasVideo": dict.fromkeys(paths, True),
            "hasAudio": dict.fromkeys(paths, False),
            "offset": {"1": 0.0},
        },
        "events": sorted(marks),
    }


def _lanes(bouts: list[Event]) -> dict[str, int]:
    """A number for each track, the lowest that is free for all its life. `bouts` are in order of start."""
    lives: dict[str, tuple[float, float]] = {}
    for bout in bouts:
        start, end = lives.get(bout.subject, (bout.start_s, bout.end_s))
        lives[bout.subject] = start, max(end, bout.end_s)
    lanes: dict[str, int] = {}
    busy: list[tuple[float, int]] = []
    free: list[int] = []
    for track, (start, end) in lives.items():
        while busy and busy[0][0] < start:
            heapq.heappush(free, heapq.heappop(busy)[1])
        lanes[track] = heapq.heappop(free) if free else len(busy) + 1
        heapq.heappush(busy, (end, lanes[track]))
    return lanes
