"""Time zones, and the hours that their clock changes skip or repeat."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from difflib import get_close_matches
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from mmhen.errors import BadValueError
from mmhen.structures.recording import DAY_S, ClockChange

# Those that mean one thing. CST, IST and BST each stand for several zones.
ABBREVIATIONS = {
    **{"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
    **{"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
}
"""Hours ahead of UTC."""
OFFSET = re.compile(
    r"[ _]?(?:UTC|GMT)(?:[-+](?:1[0-4]|0?\d)(?:[:_.]?(?:00|30|45))?)?(?![A-Za-z\d])"
    r"|(?: ?\+|-)(?:0\d|1[0-4])[-:_.]?(?:00|30|45)(?![-:.]?\d)|\+(?:0\d|1[0-4])(?!\d)"
    rf"|(?:Z|[ _](?:{'|'.join(ABBREVIATIONS)}))(?![A-Za-z])"
)
_ZONES_WITH_SUMMER_TIME = (
    *("Europe/Berlin", "Europe/London", "Europe/Athens", "America/New_York"),
    *("Australia/Sydney", "America/Santiago", "Africa/Cairo"),
)
"""One for each of the common rules by which clocks go back."""
_SLACK = timedelta(seconds=30)


def parse_offset(text: str) -> tzinfo:
    """From text that `OFFSET` matches."""
    if (hours := ABBREVIATIONS.get(text.strip(" _"))) is not None:
        return timezone(timedelta(hours=hours))
    if not (match := re.search(r"([-+])(\d\d?)\D?(\d\d)?$", text)):
        return UTC
    offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
    return timezone(-offset if match[1] == "-" else offset)


@cache
def parse_timezone(text: str) -> tzinfo:
    """From a name such as Europe/Berlin, or an offset such as +01:00. Raises BadValueError."""
    text = text.strip()
    if OFFSET.fullmatch(text):
        return parse_offset(text)
    names = {name.lower(): name for name in available_timezones()}
    if name := names.get(text.lower().replace(" ", "_")):
        return ZoneInfo(name)
    by_city = {key.rpartition("/")[2]: name for key, name in sorted(names.items()) if "/" in key}
    nearest = get_close_matches(text.lower().rpartition("/")[2], by_city, 1)
    example = by_city[nearest[0]] if nearest else "Europe/Berlin"
    raise BadValueError(
        f'"{text:.60}" is not a time zone. Write it like {example} or +01:00.', "unknown_name"
    )


def in_zone(moment: datetime, zone: tzinfo) -> datetime:
    """As the zone's clocks show it. Its offset is a fixed one, so that differences are true durations."""
    local = moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)
    return local.replace(tzinfo=timezone(local.utcoffset() or timedelta()), fold=0)


def is_repeated(clock: datetime, zone: tzinfo) -> bool:
    """Whether the zone's clocks show this time twice."""
    return not clock.tzinfo and in_zone(clock, zone) < in_zone(clock.replace(fold=1), zone)


def zones_going_back(clock: datetime) -> list[tzinfo]:
    """Zones whose clocks go back within a day of `clock`."""
    day = timedelta(days=1)
    zones = map(ZoneInfo, _ZONES_WITH_SUMMER_TIME)
    return [zone for zone in zones if in_zone(clock + day, zone) - in_zone(clock - day, zone) > 2 * day]


def place_in_zone(starts: Sequence[datetime], lengths_s: Sequence[float], zone: tzinfo) -> list[datetime]:
    """Give offsets to the starts of one camera's files, which are in the order of their clock times.

    A file in the repeated hour belongs to its second pass if the camera was busy in the first. It does so too
    if it then leads up to a later file without a break, and does not follow on from an earlier one.
    """
    placed = [in_zone(start, zone) for start in starts]
    lengths = [timedelta(seconds=length_s) for length_s in lengths_s]
    undecided = []
    free_from = None
    is_anchored = False
    for index, start in enumerate(starts):
        slack = min(_SLACK, lengths[index] / 2)
        if not is_repeated(start, zone):
            is_anchored = True
        elif free_from and placed[index] < free_from - slack:
            placed[index] = in_zone(start.replace(fold=1), zone)
            continue
        elif not (is_anchored and free_from and placed[index] <= free_from + slack):
            is_anchored = False
            undecided.append(index)
        free_from = placed[index] + lengths[index]
    for index in reversed(undecided):
        second = in_zone(starts[index].replace(fold=1), zone)
        slack = min(_SLACK, lengths[index] / 2)
        leads_up = any(abs(second + lengths[index] - other) <= slack for other in placed)
        if leads_up and not any(abs(second - other) <= slack for other in placed):
            placed[index] = second
    return placed


def clock_changes(start: datetime, length_s: float, zone: tzinfo) -> tuple[ClockChange, ...]:
    """The changes of the zone's clocks during the `length_s` after `start`, which has an offset."""

    def shift_s(time_s: float) -> float:
        then = in_zone(start + timedelta(seconds=time_s), zone)
        return (then.replace(tzinfo=None) - start.replace(tzinfo=None)).total_seconds() - time_s

    changes = []
    for day_s in range(0, int(length_s) + 1, DAY_S):
        if (after := shift_s(day_s + DAY_S)) != shift_s(day_s):
            seconds = range(day_s, day_s + DAY_S + 1)
            time_s = seconds[bisect_left(seconds, True, key=lambda second: shift_s(second) == after)]
            changes.append(ClockChange(time_s, after))
    return tuple(change for change in changes if change.time_s <= length_s)
