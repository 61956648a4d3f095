"""Whether a number in the names of files counts the files, tells the time, or names a camera."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

from mmhen.io.names import fold_case
from mmhen.recordings.origin import FileOrigin, grouped, in_time_order, leave_out
from mmhen.recordings.timezones import is_repeated, zones_changing

_Meaning = Literal["camera", "running", "unknown"]
_MAX_CAMERAS = 64
_ID_DIGITS = 5
"""From this length on, a number that never comes twice is the file's id or its size."""


def files_with_counters(origins: Sequence[FileOrigin]) -> list[FileOrigin]:
    """The files in whose names the digits that look like a time, as in 20250314_0030, count the files."""
    timed = (origin for origin in origins if origin.parsed.start)
    families = grouped(timed, lambda origin: fold_case(origin.parsed.camera(origin.parsed.numbers)))
    untimed = (origin.parsed for origin in origins if not origin.parsed.start)
    has_sixty = any(number.text.lstrip("0") == "60" for parsed in untimed for number in parsed.numbers)
    judged = [(family, _are_times(in_time_order(family), has_sixty)) for family in families]
    # One file of a second camera is named as those of the first are.
    by_example = any(are_times and len(family) > 1 for family, are_times in judged)
    counted = (family for family, are_times in judged if not (by_example if are_times is None else are_times))
    return [origin for family in counted for origin in family if origin.parsed.counter is not None]


def _are_times(family: Sequence[FileOrigin], has_sixty: bool) -> bool | None:
    """None if they may well be, but nothing shows it. `has_sixty` tells whether any file is numbered 0060."""
    counters = [origin.parsed.counter for origin in family if origin.parsed.counter is not None]
    if not any(origin.parsed.is_time_doubtful for origin in family):
        return True
    steps = list(pairwise(family))
    if steps and 2 * sum(earlier.leads_up_to(later) for earlier, later in steps) >= len(steps):
        return True
    values = sorted(set(counters))
    if 59 in values and 100 in values and not has_sixty:
        return True
    if 2 * sum(later - earlier == 1 for earlier, later in pairwise(values)) >= max(1, len(values) - 1):
        return False
    if not all(origin.parsed.is_time_doubtful for origin in family):
        return True
    if any(value % 5 for value in values):
        return False
    return len(values) > 1 or None


def name_cameras(origins: Sequence[FileOrigin]) -> None:
    """Give each of these files, which have times in their names, its name without running numbers."""

    def form(origin: FileOrigin) -> tuple[object, ...]:
        parsed = origin.parsed
        before = sum(not number.follows_time for number in parsed.numbers)
        return fold_case(parsed.camera(parsed.numbers)), before, origin.flock_key, origin.is_still

    for family in grouped(origins, form):
        family = in_time_order(family)
        kept = set(range(max(len(origin.parsed.numbers) for origin in family)))
        # What one number means may show only once another is set aside, so each is weighed twice.
        meanings: dict[int, _Meaning] = {}
        for place in 2 * sorted(kept, reverse=True):
            if place in kept:
                meanings[place] = _weigh(family, place, kept - {place})
            if meanings[place] == "running":
                kept.discard(place)
        # Ids and sizes change together, so that neither is ever seen to change alone.
        for place in sorted(kept):
            if all(_is_id(origin, place) for origin in family) and len(kept) > 1:
                others = {other for other in kept if not _is_id(family[0], other)}
                meanings[place] = _weigh(family, place, others)
        kept = {place for place in kept if meanings[place] != "running"}
        spellings: dict[str, str] = {}
        for origin in family:
            running = [number for place, number in enumerate(origin.parsed.numbers) if place not in kept]
            camera = origin.parsed.camera(running)
            origin.camera = spellings.setdefault(fold_case(camera), camera)
        is_told = family[0].row and (family[0].row.pen or family[0].row.camera)
        if "unknown" in meanings.values() and not is_told:
            other = next(origin for origin in family if origin.camera != family[0].camera)
            cause = (
                f"may be from the same camera as {other.name}, or from another: a number in their names "
                "could be a file number or a camera number."
            )
            leave_out(family, cause, "ambiguous", family[0])


def _value(origin: FileOrigin, place: int) -> str:
    numbers = origin.parsed.numbers
    return numbers[place].text if place < len(numbers) else ""


def _is_id(origin: FileOrigin, place: int) -> bool:
    return len(_value(origin, place)) >= _ID_DIGITS


def _weigh(family: Sequence[FileOrigin], place: int, others: set[int]) -> _Meaning:
    """What the number at `place` means, from the files whose `others` are equal. They are in time order."""
    numbers = [origin.parsed.numbers[place] for origin in family if _value(origin, place)]
    follows_time = numbers[0].follows_time
    if len({_value(origin, place) for origin in family}) == 1:
        return "running" if follows_time and len(numbers[0].text) > 2 else "camera"
    groups = grouped(family, lambda origin: tuple(_value(origin, other) for other in sorted(others)))
    steps = [step for group in groups for step in pairwise(group)]
    steps = [(earlier, later) for earlier, later in steps if _value(earlier, place) != _value(later, place)]
    if not steps:
        return "camera"
    counts = [(len(group), len({_value(origin, place) for origin in group})) for group in groups]
    is_unique = all(files == values for files, values in counts)
    is_padded = any(number.is_padded for number in numbers)
    # A recorder adds a number to a name that is taken, as it is when the clocks have gone back.
    is_added = follows_time and len(numbers) < len(family)
    overlapping = [later for earlier, later in steps if earlier.runs_into(later)]
    at_once = any(not (is_added and _in_repeated_hour(origin)) for origin in overlapping)
    if family[0].is_still:
        # Several stills may be taken in one second, so a camera shows by coming again, or by a short number.
        recurs = all(2 * values <= files and values <= _MAX_CAMERAS for files, values in counts)
        is_short = all(len(number.text) <= 2 for number in numbers)
        return "camera" if recurs or (is_short and (at_once or not follows_time)) else "running"
    if at_once:
        is_one_take = is_padded and follows_time and is_unique and family[0].start == family[-1].start
        return "unknown" if is_one_take else "camera"
    if is_added:
        return "running"
    follow_on = 2 * sum(earlier.leads_up_to(later) for earlier, later in steps) >= len(steps)
    if not is_unique:
        if follow_on:
            return "running" if is_padded else "unknown"
        return (
            "unknown" if is_padded and follows_time and len(steps) == len(family) - len(groups) else "camera"
        )
    rises = all(_value(earlier, place).zfill(20) < _value(later, place).zfill(20) for earlier, later in steps)
    is_spare = follows_time and rises and family[0].parsed.names_one_view
    is_counter = is_padded and rises and (follows_time or len(numbers[0].text) > 3)
    is_id = follows_time and len(steps) > 1 and all(_is_id(origin, place) for origin in family)
    # One camera is often carried from pen to pen, so files that follow on prove nothing here.
    may_be_pen = numbers[0].is_named and not family[0].parsed.names_one_view
    if may_be_pen and (follow_on != is_counter):
        return "unknown"
    if follow_on or is_counter or is_spare or is_id:
        return "running"
    return "unknown" if follows_time else "camera"


def _in_repeated_hour(origin: FileOrigin) -> bool:
    if not origin.start or origin.start.tzinfo:
        return False
    zones = [origin.zone] if origin.zone else zones_changing(origin.start.date())
    return any(is_repeated(origin.start, zone) for zone in zones)
