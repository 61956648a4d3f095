"""Clock times, as people type them and as recorders put them in file names.

All are the farm's local time, without a zone.
"""

import re
from datetime import datetime, timedelta
from pathlib import PurePath
from typing import NamedTuple

from dateutil import parser

from mmhen.errors import BadValueError

_DATE = r"(?<!\d)(20\d\d)[-_.年]?(0[1-9]|1[0-2])[-_.月]?([0-2]\d|3[01])日?"
_TIME = (
    r"([01]\d|2[0-3])[-_.:h时]?([0-5]\d)(?:[-_.:m分]?([0-5]\d)(?:\d{3})?)?(?!\d)(?:[ _]?([AP]M)(?![a-z]))?"
)
_TIMESTAMP = re.compile(rf"{_DATE}(?:[-_ T]{{0,3}}| at ){_TIME}", re.IGNORECASE)
_YEAR_LAST = re.compile(r"\s*(\d{1,2})([-/.])(\d{1,2})\2(\d{4}|\d\d)(?!\d)")
_MAX_TEXT_LENGTH = 80
_EXAMPLE = "Write it like 2025-03-14 06:00:00."


class NamedClock(NamedTuple):
    start: datetime
    camera: str
    """The path without its dates and times. It is the same for all files of one recorder."""


def clock_in_name(name: str | PurePath) -> NamedClock | None:
    """From `ch01_20250314060000.mp4`, `2025-03-14 06-00-00.mkv`, `2025-03-14/06.00.00.dav` and their like."""
    path = PurePath(name)
    if match := _TIMESTAMP.search(path.stem):
        parts = match.groups()
        if not match[6] and re.search(r"00(?!00)\d\d$", match[0]):
            return None  # 20250314_0007 is the day's seventh file
    else:
        dates = [date for folder in path.parent.parts if (date := re.search(_DATE + r"(?!\d)", folder))]
        match = re.search(r"(?<!\d)" + _TIME, path.stem, re.IGNORECASE)
        # Without seconds, 0001.mp4 would pass for a minute after midnight, and so would 000001.mp4.
        if not dates or not match or not match[3] or re.fullmatch(r"0000\d\d", match[0]):
            return None
        parts = dates[-1].groups() + match.groups()
    year, month, day, hour, minute, second = (int(part or 0) for part in parts[:6])
    if parts[6] and hour <= 12:
        hour = hour % 12 + 12 * (parts[6].upper() == "PM")
    try:
        start = datetime(year, month, day, hour, minute, second)
    except ValueError:
        return None
    # What follows may be the end time, or a running number, but also the channel.
    after = re.sub(
        r"^[-_ ]*\d\d[.:-]\d\d[.:-]\d\d|(?<![A-Za-z\d])\d+|\d{6,}",
        "",
        _TIMESTAMP.sub("", path.stem[match.end() :]),
    )
    folders = [
        folder
        for folder in (re.sub(_DATE, "", folder) for folder in path.parent.parts)
        if folder != f"{hour:02}" or not re.search(_DATE, str(path.parent))
    ]
    words = [*folders, path.stem[: match.start()], re.sub(r"\[.*\]", "", after)]
    return NamedClock(start, "_".join(filter(None, (word.strip("-_. /\\") for word in words))))


def is_day_first(text: str) -> bool | None:
    """For a date with its year last: whether the day comes first, or None if the text does not show it."""
    if match := _YEAR_LAST.match(text):
        if match[2] == "." or int(match[1]) > 12:
            return True
        if int(match[3]) > 12:
            return False
    return None


def parse_clock(text: str, day_first: bool | None = None) -> datetime:
    """A date with a time of day. `day_first` settles 01/02/2025. Raises BadValueError with the remedy."""
    text = " ".join(text.split())
    if len(text) > _MAX_TEXT_LENGTH:
        raise _not_a_clock_time(f"{text[:_MAX_TEXT_LENGTH]}…")
    match = _YEAR_LAST.match(text)
    stated = is_day_first(text)
    day_first = day_first if stated is None else stated
    if match and day_first is None and int(match[1]) != int(match[3]):
        raise BadValueError(f'"{text}" may have the day or the month first. {_EXAMPLE}', "ambiguous")
    if _TIMESTAMP.fullmatch(text) and (named := clock_in_name(f"{text}.mp4")):
        return named.start
    try:
        # What the text leaves out comes from the default, so two defaults show it.
        first, second = (
            parser.parse(text, default=default, ignoretz=True, dayfirst=bool(match and day_first))
            for default in (datetime(2001, 1, 1, 0), datetime(2002, 3, 3, 1))
        )
    except (ValueError, ArithmeticError) as error:
        raise _not_a_clock_time(text) from error
    if first != second or not 1970 <= first.year < 2200:
        raise _not_a_clock_time(text)
    return first


def _not_a_clock_time(text: str) -> BadValueError:
    return BadValueError(f'"{text}" is not a date with a time of day. {_EXAMPLE}')


def midnight_before(clock: datetime) -> datetime:
    return clock.replace(hour=0, minute=0, second=0, microsecond=0)


def seconds_of_day(clock: datetime) -> float:
    return (clock - midnight_before(clock)) / timedelta(seconds=1)
