"""`--from` and `--to`: which part of a recording counts."""

import math
import re
from dataclasses import dataclass
from datetime import datetime

from mmhen.errors import BadValueError, InputError
from mmhen.recordings.clock import parse_clock, seconds_of_day
from mmhen.structures.recording import DAY_S

_UNITS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}
_FORMS = "seconds from the start (90, 10min, 2h), a time of day (06:30) or a date and time"


@dataclass(frozen=True)
class TimeRange:
    """Each limit is a time from the recording's start, a time of day that holds on every day, or a date."""

    since: str | float | None = None
    until: str | float | None = None

    def spans(self, start: datetime | None, length_s: float) -> list[tuple[float, float]]:
        """What counts, in seconds from the start. A span may reach past `length_s`, to infinity."""
        (since, daily_since), (until, daily_until) = (
            _limit(option, text, start, length_s) if text is not None else (default, False)
            for option, text, default in (("--from", self.since, 0.0), ("--to", self.until, math.inf))
        )
        low, high = 0 if daily_since else max(since, 0), math.inf if daily_until else until
        spans = [(low, high)]
        if start and (daily_since or daily_until):
            on, off = since if daily_since else 0, until if daily_until else DAY_S
            off += DAY_S if off < on else 0  # overnight
            midnights = [day * DAY_S - seconds_of_day(start) for day in range(-1, int(length_s // DAY_S) + 2)]
            spans = [(max(low, midnight + on), min(high, midnight + off)) for midnight in midnights]
        return [(first, last) for first, last in spans if first < min(last, length_s)]


def parse_elapsed_s(text: str) -> float | None:
    """From 90, 10min, 2h or 0:01:30. None for anything else."""
    if (match := re.fullmatch(r"(\d+\.?\d*|\.\d+) ?([a-z]*)", text)) and match[2] in _UNITS:
        return float(match[1]) * _UNITS[match[2]]
    if match := re.fullmatch(r"(\d{1,3}):([0-5]\d):([0-5]\d(?:\.\d+)?)", text):
        return int(match[1]) * 3600 + int(match[2]) * 60 + float(match[3])
    return None


def _limit(option: str, given: str | float, start: datetime | None, length_s: float) -> tuple[float, bool]:
    """Seconds, and whether they count from each midnight rather than from the start."""
    text = str(given).strip()
    short = text.count(":") == 1
    if (seconds := parse_elapsed_s(f"{text}:00" if short else text)) is not None:
        if ":" not in text:
            return seconds, False
        # 00:10:00 means ten minutes in, unless the footage shows ten past midnight.
        as_player = not start or (0 < seconds < 3600 and (seconds - seconds_of_day(start)) % DAY_S > length_s)
        if as_player and short:
            raise InputError(
                f"{option} {text}: may be minutes and seconds or a time of day. Write seconds from the start "
                "(90) or hours, minutes and seconds (0:01:30)" + ("." if start else ", or give --start.")
            )
        if as_player or seconds <= DAY_S:
            return seconds, not as_player
    try:
        clock = parse_clock(text)
    except BadValueError as error:
        raise InputError(f"{option} {text}: expected {_FORMS}, like 2025-03-14 06:00.") from error
    if start is None:
        raise InputError(f"{option} {text}: is a date, but the footage has no clock time. Give --start.")
    return (clock - start).total_seconds(), False
