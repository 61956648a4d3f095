"""The part of a recording that is analysed."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from mmhen.errors import BadValueError, InputError, option_name
from mmhen.recordings.clock import parse_clock, seconds_of_day
from mmhen.structures import Recording
from mmhen.structures.recording import DAY_S, ClockChange, elapsed_s

_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}
_FORMS = "seconds from the start (90, 10min, 2h), a time of day (06:30) or a date and time"


class _Limit(NamedTuple):
    seconds: float
    daily: bool = False
    """Whether the seconds count from each midnight, and not from the start of the recording."""


@dataclass(frozen=True)
class TimeRange:
    """Each limit is a time from the recording's start, a time of day that holds on every day, or a date."""

    since: str | float | None = None
    until: str | float | None = None

    def spans_in(self, recording: Recording) -> list[tuple[float, float]]:
        return self.spans(recording.start, recording.length_s, recording.clock_changes)

    def spans(
        self, start: datetime | None, length_s: float, changes: Sequence[ClockChange] = ()
    ) -> list[tuple[float, float]]:
        """The spans that are kept, in seconds from the start. One may reach past `length_s`, to infinity."""
        since = (
            _Limit(0.0) if self.since is None else _parse_limit("since", self.since, start, length_s, changes)
        )
        until = (
            _Limit(math.inf)
            if self.until is None
            else _parse_limit("until", self.until, start, length_s, changes)
        )
        low = 0 if since.daily else max(since.seconds, 0)
        high = math.inf if until.daily else until.seconds
        spans = [(low, high)]
        if start and (since.daily or until.daily):
            on = since.seconds if since.daily else 0
            off = until.seconds if until.daily else DAY_S
            if off < on:  # overnight
                off += DAY_S
            midnights = [day * DAY_S - seconds_of_day(start) for day in range(-1, int(length_s // DAY_S) + 2)]
            days = [(elapsed_s(day + on, changes), elapsed_s(day + off, changes)) for day in midnights]
            spans = [(max(low, first), min(high, last)) for first, last in days]
        return [(first, last) for first, last in spans if first < min(last, length_s)]


def parse_elapsed_s(text: str) -> float | None:
    """From 90, 10min, 2h or 0:01:30. None for anything else."""
    if (match := re.fullmatch(r"(\d+\.?\d*|\.\d+) ?([a-z]*)", text)) and match[2] in _UNIT_SECONDS:
        return float(match[1]) * _UNIT_SECONDS[match[2]]
    if match := re.fullmatch(r"(\d{1,3}):([0-5]\d):([0-5]\d(?:\.\d+)?)", text):
        return int(match[1]) * 3600 + int(match[2]) * 60 + float(match[3])
    return None


def _parse_limit(
    option: str, given: str | float, start: datetime | None, length_s: float, changes: Sequence[ClockChange]
) -> _Limit:
    text = str(given).strip()
    has_two_parts = text.count(":") == 1
    if (seconds := parse_elapsed_s(f"{text}:00" if has_two_parts else text)) is not None:
        if ":" not in text:
            return _Limit(seconds)
        # 00:10:00 means ten minutes in, unless the footage shows ten past midnight.
        is_elapsed = not start or (
            0 < seconds < 3600 and (seconds - seconds_of_day(start)) % DAY_S > length_s
        )
        if is_elapsed and has_two_parts:
            ending = "." if start else f", or give {option_name('start')}."
            cause = (
                "may be minutes and seconds or a time of day. Write seconds from the start (90) or hours, "
                f"minutes and seconds (0:01:30){ending}"
            )
            raise InputError(cause, code="ambiguous", option=option, value=text)
        if is_elapsed or seconds <= DAY_S:
            return _Limit(seconds, daily=not is_elapsed)
    try:
        clock = parse_clock(text)
    except BadValueError as error:
        cause = f"expected {_FORMS}, like 2025-03-14 06:00."
        raise InputError(cause, code="invalid_value", option=option, value=text) from error
    if start is None:
        cause = f"is a date, but the footage has no clock time. Give {option_name('start')}."
        raise InputError(cause, code="mismatch", option=option, value=text)
    return _Limit(elapsed_s((clock.replace(tzinfo=None) - start).total_seconds(), changes))
