"""Time zones, and the hours that their clock changes skip or repeat."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from difflib import get_close_matches
from functools import cache
from itertools import groupby
from typing import NamedTuple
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
"""One for each of the common rules by which clocks change."""
_SLACK_S = 30
_OVERLAP_COST = 10**6
_WAYS = 32
_Span = tuple[float, float]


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


@cache
def zones_changing(on: date, back: bool = True) -> list[tzinfo]:
    """Zones whose clocks go back, or else forward, within a day of that morning."""
    clock = datetime(on.year, on.month, on.day, 6)
    day = timedelta(days=1)
    zones = map(ZoneInfo, _ZONES_WITH_SUMMER_TIME)
    lengths = {zone: in_zone(clock + day, zone) - in_zone(clock - day, zone) for zone in zones}
    return [zone for zone, length in lengths.items() if length != 2 * day and (length > 2 * day) == back]


def place_in_zone(starts: Sequence[datetime], lengths_s: Sequence[float], zone: tzinfo) -> list[datetime]:
    """Give offsets to the starts of one camera's files, which are in the order of their clock times.

    Each file in a repeated hour goes to the pass of it that leaves no overlap and the fewest breaks.
    """
    placed = [in_zone(start, zone) for start in starts]
    spans = [
        (start.timestamp(), start.timestamp() + length_s)
        for start, length_s in zip(placed, lengths_s, strict=True)
    ]
    for are_repeated, run in groupby(range(len(starts)), lambda index: is_repeated(starts[index], zone)):
        if not are_repeated:
            continue
        indices = list(run)
        first = indices[0]
        last = indices[-1]
        shift_s = (in_zone(starts[first].replace(fold=1), zone) - placed[first]).total_seconds()
        before = spans[first - 1] if first else None
        after = spans[last + 1] if last + 1 < len(spans) else None
        for index, fold in enumerate(_choose_passes(spans[first : last + 1], shift_s, before, after), first):
            placed[index] = in_zone(starts[index].replace(fold=fold), zone)
    return placed


class _Passes(NamedTuple):
    """One way to share out the files so far."""

    cost: int
    folds: bytes
    last_of_first: _Span | None
    first_of_second: _Span | None = None
    last_of_second: _Span | None = None


def _choose_passes(
    spans: Sequence[_Span], shift_s: float, before: _Span | None, after: _Span | None
) -> bytes:
    """For each span 0, or 1 if it is `shift_s` later. Only the best few ways are followed up."""
    ways = [_Passes(0, b"", before)]
    for span in spans:
        later = (span[0] + shift_s, span[1] + shift_s)
        longer = []
        for cost, folds, one, first_two, two in ways:
            longer.append(_Passes(cost + _cost(one, span), folds + b"\0", span, first_two, two))
            longer.append(_Passes(cost + _cost(two, later), folds + b"\1", one, first_two or later, later))
        ways = sorted(longer)[:_WAYS]

    def total(way: _Passes) -> tuple[int, bytes]:
        links = _cost(way.last_of_first, way.first_of_second) + _cost(
            way.last_of_second or way.last_of_first, after
        )
        return way.cost + links, way.folds

    return min(ways, key=total).folds


def _cost(earlier: _Span | None, later: _Span | None) -> int:
    if not (earlier and later):
        return 0
    gap_s = later[0] - earlier[1]
    if later[0] == earlier[0] or gap_s < -_SLACK_S:
        return _OVERLAP_COST
    return gap_s > _SLACK_S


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
