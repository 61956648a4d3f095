"""BORIS's exports of aggregated and of tabular events, in the layouts of its versions 7 to 10."""

import csv
import io
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path

from mmhen.errors import InputError
from mmhen.io.boris.events import MAX_EVENTS, Event, Mark, Media, Observation, pair_marks, play_in_sequence

MAX_CELLS = 5_000_000
_DELIMITERS = "\t,;"
_MISSING = ("", "na", "nan", "none")
_MAX_ELAPSED_S = 1e8
"""Three years. A later time counts from 1970."""


class _Row(dict[str, str]):
    """The cells of one line, by their `_heading_key`."""

    def __init__(self, cells: dict[str, str], path: Path, where: str) -> None:
        super().__init__(cells)
        self.path = path
        self.where = where

    def error(self, cause: str) -> InputError:
        return InputError(cause, code="malformed", path=self.path, where=self.where)


def parse_export(path: Path, text: str) -> list[Observation]:
    try:
        rows = _parse_rows(path, _split_lines(path, text))
    except csv.Error as error:
        cause = f"is not a table ({error}). Export it from BORIS again."
        raise InputError(cause, code="malformed", path=path) from error
    return _parse_observations(path, rows)


def parse_sheets(path: Path, sheets: Mapping[str, list[list[str]]]) -> list[Observation]:
    """BORIS may give each observation a sheet. Other sheets, such as notes, are left out."""
    tables = {name: cells for name, cells in sheets.items() if any(map(_is_header, cells))}
    if not tables:
        raise _no_events_table(path)
    rows = []
    for name, table in tables.items():
        lines = ((f"sheet {name}, row {number}", cells) for number, cells in enumerate(table, 1))
        rows += _parse_rows(path, lines, name if len(tables) > 1 else "")
    return _parse_observations(path, rows)


def _parse_observations(path: Path, rows: list[_Row]) -> list[Observation]:
    if not rows:
        cause = "contains no events. Give the .boris project, which also contains empty observations."
        raise InputError(cause, code="empty", path=path)
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.get("observationid") or path.stem].append(row)
    return [_parse_observation(name, group) for name, group in grouped.items()]


@lru_cache(maxsize=1024)
def _heading_key(heading: str) -> str:
    """R and spreadsheets turn `Start (s)` into `Start..s.` or `start_s`."""
    return re.sub(r"[\W_]", "", heading.lower()).replace("behaviour", "behavior")


def _is_header(cells: list[str]) -> bool:
    headings = set(map(_heading_key, cells))
    timed = {"starts", "stops"} <= headings or (
        "time" in headings and bool({"status", "behaviortype"} & headings)
    )
    return timed and "behavior" in headings


def _no_events_table(path: Path) -> InputError:
    return InputError(
        "is neither a BORIS project nor a table of events. Give the .boris file, or an export of "
        "aggregated events (Behavior, Start (s), Stop (s)) or tabular events (Behavior, Time, Status).",
        code="unsupported",
        path=path,
    )


def _split_lines(path: Path, text: str) -> Iterator[tuple[str, list[str]]]:
    """Each line's place and cells."""
    if max(map(text.count, "\r\n")) > MAX_EVENTS or max(map(text.count, _DELIMITERS)) > MAX_CELLS:
        cause = (
            f"has more than {MAX_EVENTS:,} lines or {MAX_CELLS:,} cells. Export the observations that you "
            "need."
        )
        raise InputError(cause, code="too_large", path=path)
    first_lines = text[:100_000].splitlines()
    delimiters = [one for one in _DELIMITERS if any(_is_header(line.split(one)) for line in first_lines)]
    if not delimiters:
        raise _no_events_table(path)
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiters[0], skipinitialspace=True, strict=True
    )
    return ((f"line {reader.line_num}", cells) for cells in reader)


def _parse_rows(path: Path, lines: Iterable[tuple[str, list[str]]], observation: str = "") -> list[_Row]:
    shared = {"observationid": observation}
    headings: list[str] = []
    rows = []
    for where, line in lines:
        cells = [cell.strip() for cell in line]
        if _is_header(cells):
            headings = list(map(_heading_key, cells))
        elif not any(cells):
            continue
        elif headings:
            # Where one of the user's own variables has the heading of a later column, the later one counts.
            row = _Row(shared | dict(zip(headings, cells, strict=False)), path, where)
            if not row.get("behavior") or any(cells[len(headings) :]):
                raise row.error("does not match the header. Correct or delete the line.")
            rows.append(row)
        elif len(cells) > 1:
            # Before version 8, tabular events had their observation's facts above the header.
            key = _heading_key(cells[0])
            if key == "player1":
                shared[key] = f"{shared[key]};{cells[1]}" if key in shared else cells[1]
            elif key in ("observationid", "timeoffsets"):
                shared[key] = cells[1]
    return rows


def _seconds(row: _Row, heading: str, optional: bool = False) -> float:
    return _parse_seconds(row.get(heading, ""), row, optional)


def _parse_seconds(text: str, row: _Row, optional: bool) -> float:
    if optional and text.lower() in _MISSING:
        return math.nan
    if match := re.fullmatch(
        r"(?:(\d{1,6}):(\d\d):)?([-+]?\d{1,12}(?:[.,]\d*)?(?:e-\d\d?|e\+?0?\d)?)", text, re.I
    ):
        hours, minutes, seconds = match.groups("0")
        return 3600 * int(hours) + 60 * int(minutes) + float(seconds.replace(",", "."))
    raise row.error(f"{text[:40]!r} is not a time in seconds. Export the events from BORIS again.")


def _parse_media(rows: list[_Row]) -> tuple[list[Media], float]:
    """The first player's videos, and their whole length or NaN."""
    first = rows[0]
    if source := re.match(r"player #1: ?(.*?)(\|player #|$)", first.get("source", "")):
        paths = source[1].split(";")
        stated = first.get("mediadurations", "").split("|")[0].split(";")
        lengths = [_parse_seconds(length, first, optional=True) for length in stated]
        if len(lengths) != len(paths):
            lengths = [math.nan] * len(paths)
        return play_in_sequence(paths, lengths), sum(lengths)
    videos = dict.fromkeys(first["player1"].split(";") if "player1" in first else ())
    for row in sorted(rows, key=lambda row: _seconds(row, "starts" if "starts" in row else "time")):
        path = row.get("mediafile") or row.get("mediafilepath") or row.get("mediafilename") or ""
        if path.lower() not in (*_MISSING, "live", "not found"):
            videos[path] = None
    total = _seconds(first, "totallength", optional=True) if videos else math.nan
    return play_in_sequence(list(videos), [total if len(videos) == 1 else math.nan] * len(videos)), total


def _parse_observation(name: str, rows: list[_Row]) -> Observation:
    if rows[0].get("observationtype", "").lower() in ("from pictures", "from directories of images"):
        return Observation(name, [], unusable="was scored on pictures, not on a video")
    offset = _seconds(rows[0], "timeoffsets", optional=True)
    offset = 0.0 if math.isnan(offset) else offset
    events = []
    marks = []
    for row in rows:
        subject = "" if row.get("subject", "").lower() == "no focal subject" else row.get("subject", "")
        modifier_sets = [value for heading, value in row.items() if re.fullmatch(r"modifier(s|\d+)", heading)]
        modifiers = "|".join(modifier_sets).rstrip("|")
        behaviour = row["behavior"]
        kind = (row.get("behaviortype") or row.get("status") or "").lower()
        if "starts" in row:
            start = round(_seconds(row, "starts") - offset, 3)
            end = start if kind == "point" else round(_seconds(row, "stops") - offset, 3)
            if end < start:
                raise row.error("stops before it starts. Correct or delete the line.")
            events.append(Event(subject, behaviour, start, end, modifiers, kind == "point"))
        elif kind in ("point", "start", "stop"):
            marks.append(Mark(round(_seconds(row, "time") - offset, 3), subject, behaviour, modifiers, kind))
        else:
            raise row.error("is not START, STOP or POINT. Correct or delete the line.")
    events = sorted(events + pair_marks(marks), key=lambda event: event.start_s)
    media, length = _parse_media(rows)
    states = sorted({event.behaviour for event in events if not event.point})
    dated = bool(media) and events[0].start_s > _MAX_ELAPSED_S
    unusable = "is timed by its videos' creation dates, which are only in the .boris project" if dated else ""
    caution = ""
    if "timeoffsets" not in rows[0]:
        caution = (
            "comes from an export that does not state BORIS's time offset. If the observation has an "
            "offset, give the .boris project instead"
        )
    elif offset and media:
        caution = (
            "has a time offset, so BORIS's export may lack the events at its start or its end. Give the "
            ".boris project instead"
        )
    scored = 0.0, length if length > 0 else math.inf
    return Observation(name, events, media, scored, states, unusable, caution=caution)
