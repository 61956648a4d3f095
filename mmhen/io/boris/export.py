"""BORIS's exports of aggregated and of tabular events, in the layouts of its versions 7 to 10."""

import csv
import io
import math
import re
from collections import defaultdict
from functools import lru_cache
from pathlib import Path

from mmhen.errors import InputError
from mmhen.io.boris.events import MOST_EVENTS, Event, Mark, Media, Observation, end_to_end, pair_marks

MOST_CELLS = 5_000_000
_DELIMITERS = "\t,;"
_MISSING = ("", "na", "nan", "none")
_LONGEST_S = 1e8
"""Three years. A later time counts from 1970."""

Row = dict[str, str]
"""By `_plain` titles. Its place in the file is under the empty title."""


def parse_export(path: Path, text: str) -> list[Observation]:
    try:
        rows = _rows(path, text)
    except csv.Error as error:
        raise InputError(f"{path}: is not a table ({error}). Export it from BORIS again.") from error
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.get("observationid") or path.stem].append(row)
    return [_observation(name, own) for name, own in grouped.items()]


@lru_cache(maxsize=1024)
def _plain(title: str) -> str:
    """R and spreadsheets turn `Start (s)` into `Start..s.` or `start_s`."""
    return re.sub(r"[\W_]", "", title.lower()).replace("behaviour", "behavior")


def _is_header(cells: list[str]) -> bool:
    titles = set(map(_plain, cells))
    timed = {"starts", "stops"} <= titles or ("time" in titles and bool({"status", "behaviortype"} & titles))
    return timed and "behavior" in titles


def _rows(path: Path, text: str) -> list[Row]:
    if max(map(text.count, "\r\n")) > MOST_EVENTS or max(map(text.count, _DELIMITERS)) > MOST_CELLS:
        raise InputError(
            f"{path}: has over {MOST_EVENTS:,} lines or {MOST_CELLS:,} cells. Export the observations that "
            "you need."
        )
    opening = text[:100_000].splitlines()
    marks = [mark for mark in _DELIMITERS if any(_is_header(line.split(mark)) for line in opening)]
    if not marks:
        raise InputError(
            f"{path}: is no BORIS project and no table of events. Give the .boris file, or an export of "
            "aggregated events (Behavior, Start (s), Stop (s)) or tabular events (Behavior, Time, Status)."
        )
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=marks[0], skipinitialspace=True, strict=True)
    shared: Row = {}
    titles: list[str] = []
    rows = []
    for cells in ([cell.strip() for cell in line] for line in reader):
        if _is_header(cells):
            titles = list(map(_plain, cells))
        elif not any(cells):
            continue
        elif titles:
            # Where one of the user's own variables has the title of a later column, the later one counts.
            row = shared | dict(zip(titles, cells, strict=False)) | {"": f"{path}, line {reader.line_num}"}
            if not row.get("behavior") or any(cells[len(titles) :]):
                raise InputError(f"{row['']}: does not fit the header. Fix or delete the line.")
            rows.append(row)
        elif len(cells) > 1:
            # Before version 8, tabular events had their observation's facts above the header.
            key = _plain(cells[0])
            if key == "player1":
                shared[key] = f"{shared[key]};{cells[1]}" if key in shared else cells[1]
            elif key in ("observationid", "timeoffsets"):
                shared[key] = cells[1]
    if not rows:
        raise InputError(
            f"{path}: holds no events. Give the .boris project, which also keeps empty observations."
        )
    return rows


def _seconds(row: Row, title: str, text: str | None = None, optional: bool = False) -> float:
    text = row.get(title, "") if text is None else text
    if optional and text.lower() in _MISSING:
        return math.nan
    if match := re.fullmatch(
        r"(?:(\d{1,6}):(\d\d):)?([-+]?\d{1,12}(?:[.,]\d*)?(?:e-\d\d?|e\+?0?\d)?)", text, re.I
    ):
        hours, minutes, seconds = match.groups("0")
        return 3600 * int(hours) + 60 * int(minutes) + float(seconds.replace(",", "."))
    raise InputError(
        f"{row['']}: {text[:40]!r} is not a time in seconds. Export the events from BORIS again."
    )


def _media(rows: list[Row]) -> tuple[list[Media], float]:
    """The first player's videos, and their whole length or NaN."""
    first = rows[0]
    if source := re.match(r"player #1: ?(.*?)(\|player #|$)", first.get("source", "")):
        paths = source[1].split(";")
        stated = first.get("mediadurations", "").split("|")[0].split(";")
        lengths = [_seconds(first, "", length, optional=True) for length in stated]
        if len(lengths) != len(paths):
            lengths = [math.nan] * len(paths)
        return end_to_end(paths, lengths), sum(lengths)
    named = dict.fromkeys(first["player1"].split(";") if "player1" in first else ())
    for row in sorted(rows, key=lambda row: _seconds(row, "starts" if "starts" in row else "time")):
        path = row.get("mediafile") or row.get("mediafilepath") or row.get("mediafilename") or ""
        if path.lower() not in (*_MISSING, "live", "not found"):
            named[path] = None
    total = _seconds(first, "totallength", optional=True) if named else math.nan
    return end_to_end(list(named), [total if len(named) == 1 else math.nan] * len(named)), total


def _observation(name: str, rows: list[Row]) -> Observation:
    if rows[0].get("observationtype", "").lower() in ("from pictures", "from directories of images"):
        return Observation(name, [], unusable="was scored on pictures, not on a video")
    offset = _seconds(rows[0], "timeoffsets", optional=True)
    offset = 0.0 if math.isnan(offset) else offset
    events, marks = [], []
    for row in rows:
        subject = "" if row.get("subject", "").lower() == "no focal subject" else row.get("subject", "")
        sets = [value for title, value in row.items() if re.fullmatch(r"modifier(s|\d+)", title)]
        modifiers, behaviour = "|".join(sets).rstrip("|"), row["behavior"]
        kind = (row.get("behaviortype") or row.get("status") or "").lower()
        if "starts" in row:
            start = round(_seconds(row, "starts") - offset, 3)
            end = start if kind == "point" else round(_seconds(row, "stops") - offset, 3)
            if end < start:
                raise InputError(f"{row['']}: stops before it starts. Fix or delete the line.")
            events.append(Event(subject, behaviour, start, end, modifiers, kind == "point"))
        elif kind in ("point", "start", "stop"):
            marks.append(Mark(round(_seconds(row, "time") - offset, 3), subject, behaviour, modifiers, kind))
        else:
            raise InputError(f"{row['']}: is no START, STOP or POINT. Fix or delete the line.")
    events = sorted(events + pair_marks(marks), key=lambda event: event.start_s)
    media, length = _media(rows)
    states = sorted({event.behaviour for event in events if not event.point})
    dated = bool(media) and events[0].start_s > _LONGEST_S
    unusable = "is timed by its videos' creation dates, which only the .boris project holds" if dated else ""
    caution = ""
    if "timeoffsets" not in rows[0]:
        caution = (
            "comes from an export that does not state BORIS's time offset. If it had one, give the project"
        )
    elif offset and media:
        caution = (
            "has a time offset, and BORIS's export may then lack the events at one end. Give the project"
        )
    scored = 0.0, length if length > 0 else math.inf
    return Observation(name, events, media, scored, states, unusable, caution=caution)
