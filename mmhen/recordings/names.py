"""What the path of one file says of its camera and its start. `cameras` weighs it against the other files.

A name is a path with forward slashes. No file is opened.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from itertools import product
from pathlib import PurePosixPath
from typing import NamedTuple

from mmhen.recordings.timezones import OFFSET, parse_offset
from mmhen.structures.recording import DAY_S

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_NAME = rf"(?P<m>{'|'.join(_MONTHS)})[a-z]{{0,6}}"
_YEAR = r"(?P<y>(?:19|20)\d\d)"
_MONTH = r"(?P<m>0[1-9]|1[0-2])"
_DAY = r"(?P<d>0[1-9]|[12]\d|3[01])"
_DATES = [
    re.compile(pattern, re.I)
    for pattern in (
        rf"(?<!\d){_YEAR}(?:(?P<by>[-_. ]?)|[年Y]){_MONTH}(?(by)(?P=by)|[月M]){_DAY}(?:日|D(?=\d))?",
        rf"(?<!\d){_YEAR}(?:(?P<by>[-_.])|[/年])(?P<m>\d\d?)(?(by)(?:(?P=by)|/)|[/月])"
        r"(?P<d>\d\d?)(?!\d)日?",
        rf"(?<!\d){_YEAR}{_MONTH}/{_DAY}(?=/)",
        rf"(?<!\d)(?P<d>\d\d?)[-_. ]?{_MONTH_NAME}[-_., ]*{_YEAR}(?!\d)",
        rf"(?<![a-z]){_MONTH_NAME}[-_. ]?(?P<d>\d\d?)[-_., ]+{_YEAR}(?!\d)",
        rf"(?<!\d)(?P<a>\d\d?)(?P<by>[-_.])(?P<b>\d\d?)(?P=by){_YEAR}(?!\d)",
        r"(?<!\d)(?P<a>[0-3]\d)(?P<by>)(?P<b>[0-3]\d)(?P<y>20[1-3]\d)(?=\d{6}(?!\d)|\D|$)",
        r"(?<!\d)(?P<short>[0-3]\d(?P<by>[-_.])?[0-3]\d(?(by)(?P=by))[0-3]\d)"
        r"(?=[-_T ](?P<next>\d{6}|(?(by)\d\d[-_.]\d\d[-_.]\d\d|(?!)))(?!\d))",
    )
]
_TIME = (
    r"(?P<time>(?P<H>[01]\d|2[0-3]|\d(?=[-_.:h时]\d\d[-_.:m分]\d\d(?!\d)|[-_.:h]\d\d ?[ap]m))"
    r"(?:[h时]|(?P<sep>[-_.:]?))(?P<M>[0-5]\d)"
    r"(?:(?(sep)(?P=sep)|[m分]?)(?P<S>[0-5]\d)(?:\d{3}|\.\d{3,6}(?![-.]?\d{3}))?)?)(?!\d)"
    r"(?:[ms秒分](?![a-z]))?(?:[ _\u202f]?(?P<half>[ap])m(?![a-z]))?"
)
_TIME_AFTER_DATE = re.compile(rf"(?P<gap> at |[-_ T,.]{{0,3}}){_TIME}", re.I)
_TIME_ALONE = re.compile(rf"(?<![\da-su-z]){_TIME}", re.I)  # not the digits of GH010155
_END_TIME = re.compile(rf"(?:[-_ ~]{{1,3}}|[_ ]to[_ ]){_TIME}", re.I)
# 2025-03-14/06/30.mp4, 2025-03-14/06/door/30.00.mp4 and 2025031406/30M00S.mp4
_HOUR_FOLDER = re.compile(
    r"/?(?P<H>[01]\d|2[0-3])H?/(?:[^/]+/)?(?P<time>(?P<M>[0-5]\d)(?:[.M](?P<S>[0-5]\d)(?:S[\d_]*)?)?)$"
)
_UNIX_TIME = re.compile(r"(?<![\da-z])(1[4-9]\d{8})(?:\d{3})?(?![\da-z])", re.I)
_MAX_FILE_LENGTH = timedelta(hours=12)
FIRST_YEAR = 2015
"""Hardly any footage is older."""

_PLACE = re.compile(
    r"(?:(?<![a-z])(?:cam(?:era)?|kamera|ch(?:an(?:nel)?)?|ipc(?:am)?|cage|pen|coop|box|room|house|barn|shed"
    r"|aviary|stall|tier|unit|group|flock|k[aä]fig|abteil|hok|jaula|gaiola)|[笼栏舍]|通道|摄像[头机])"
    r"[-_ #]*(?:(?:no|nr|id)[-_. ]*)?"
    r"(?:[a-z]?(?!0\d{3})\d{1,4}(?!\d)(?:[a-z](?![a-z\d]))?|(?<=[-_ ])[a-z](?![a-z\d]))",
    re.I,
)
_PART = re.compile(r"(?<![a-z])(?:part|pt|seg(?:ment)?|chunk|chapter|split)[-_ #]*(\d+)", re.I)
_NOT_THE_CAMERA = re.compile(
    rf"{_PART.pattern}|\[[A-Z]\]\[\d+@\d+\]\[\d+\]"
    r"|(?<=\0)[-_ ]?(?:\(\d+\)|(?:clip|file)[-_ ]?\d+|to[-_ ](?=\0))",
    re.I,
)
_BUILDING = re.compile("room|house|barn|shed|aviary|tier|unit|group|flock|舍", re.I)
_PERIOD = re.compile(
    r"(?<![a-z])(?:day|week|wk|hour|hr|tag|woche|dag|jour|semaine|d[ií]a|semana)[-_ ]?\d+"
    r"|(?<![a-z\d])\d\d?(?:h|[ap]m)(?![a-z])",
    re.I,
)
_NUMBER = re.compile(r"(?<![^\W_])(?:\d+|(?=[a-f]*\d)[\da-f]{6,})(?![^\W_])|(?<!\d)\d{3,}(?![^\W_])", re.I)
_WORD_BEFORE = re.compile(r"([^\W\d_]{2,})[-_ #]*$")
_COUNTS_FILES = re.compile(
    "clip|file|vid(?:eo)?|mov(?:ie)?|rec(?:ord(?:ing)?)?|take|seq(?:uence)?|img|image|frame|capture|out(?:put)?"
    "|event|motion|main|sub|stream|hour|day|week|x+",
    re.I,
)
"""The letters x stand where the name has its pen or camera."""
_ADDRESS = re.compile(r"(?<![\d.])\d{1,3}(?:\.\d{1,3}){3}(?!\d)")
_HOUR_BELOW_DATE = re.compile(r"(?<=\0/)(?:[01]\d|2[0-3])(?=/)")
_GOPRO = re.compile(r"(?:GOPR|G[HXPLS](\d\d))(\d{4})", re.I)
_CUT = "\0"
"""Stands in a name for each character that says nothing of the camera."""


class Number(NamedTuple):
    """A number that may be a camera's, or may count the files."""

    text: str
    position: int
    follows_time: bool
    is_named: bool = False
    """It follows a word that may name a pen in some language, as in Bucht_2."""

    @property
    def is_padded(self) -> bool:
        """As 001 is. Cameras and cages are seldom numbered so."""
        return len(self.text) >= 3 and self.text.startswith("0") and self.text.isdigit()


@dataclass(frozen=True)
class ParsedName:
    text: str
    """The name without its suffix, with its dates and times cut out."""
    numbers: tuple[Number, ...]
    day: date | None = None
    start: datetime | None = None
    """It has an offset from UTC only if the name states one."""
    day_first: bool | None = None
    """What a date with its year last shows of the order of its day and month."""
    is_date_ambiguous: bool = False
    counter: int | None = None
    """The digits of the time, where they may be a running number instead, as in 20250314_0030."""
    is_time_doubtful: bool = False
    """The digits count as a time only if other files bear that out."""
    part: int | None = None
    """Its place among the files into which a camera cut one take."""
    has_year_last: bool = False
    short_dates: tuple[tuple[str, date], ...] = ()
    """What a date of six digits may mean, each after the order of its parts, such as dmy."""

    def on(self, day: date) -> "ParsedName":
        """With the doubt about its date settled."""
        start = self.start and datetime.combine(day, self.start.timetz())
        return replace(self, day=day, start=start, is_date_ambiguous=False)

    def camera(self, without: Collection[Number] = ()) -> str:
        text = self.text
        for number in without:
            text = _cut(text, number.position, number.position + len(number.text))
        return _join_words(text)

    @property
    def places(self) -> tuple[str, ...]:
        """Such as cage_3 and ch01, from the file's own name."""
        return tuple(_PLACE.findall(self.text.rpartition("/")[2]))

    @property
    def names_one_view(self) -> bool:
        """Whether it names a camera, a pen or a cage, and not just a room."""
        return any(not _BUILDING.match(place) for place in self.places)

    @property
    def folder(self) -> str:
        """Its folders, without their dates."""
        return "/".join(filter(None, map(_join_words, self.text.split("/")[:-1])))


class _Clock(NamedTuple):
    start: datetime
    spans: list[tuple[int, int]]
    date_match: re.Match[str] | None = None
    counter: int | None = None
    is_doubtful: bool = False


def parse_name(name: str, above: str = "", day_first: bool | None = None, timed: bool = True) -> ParsedName:
    """Split a name into its start, its numbers and the rest.

    Args:
        name: The file's path below the folder that was given.
        above: That folder's own path, which may hold the date. It is no part of the camera.
        day_first: Settles a date such as 03-04-2025.
        timed: False if what looks like a time is known to be a running number.
    """
    prefix = f"{above.rstrip('/')}/" if above else ""
    path = PurePosixPath(name)
    # The name of a video may come without its suffix, and may end in a time such as 06.00.00.
    stem = path.stem if re.fullmatch(r"\.([a-z]\w{1,4}|26[45]|3g\w+)", path.suffix, re.I) else path.name
    text = prefix + (path.parent / stem).as_posix()
    dates = _find_dates(text)
    clock = _find_clock(text, dates, day_first) if timed else None
    whole_dates = [match for match in dates if not text[match.end() : match.end() + 1].isdigit()]
    spans = [match.span() for match in whole_dates]
    if clock:
        spans += clock.spans + _other_time_spans(text, dates, clock)
    for span in spans:
        text = _cut(text, *span)
    text = text[len(prefix) :]
    stem_at = text.rfind("/") + 1
    part = None
    if gopro := _GOPRO.fullmatch(text, stem_at):
        part = int(gopro[1] or 0)
        text = f"{text[:stem_at]}GoPro{_CUT}{gopro[2]}"
    elif stated := _PART.search(text, stem_at):
        part = int(stated[1])
    text = text[:stem_at] + _NOT_THE_CAMERA.sub(lambda match: _CUT * len(match[0]), text[stem_at:])
    time_at = clock.spans[-1][0] - len(prefix) if clock else len(text)
    unplaced = _PLACE.sub(lambda match: "x" * len(match[0]), text)
    numbers = tuple(
        Number(match[0], match.start(), match.start() > time_at, _is_named(unplaced, match))
        for match in _NUMBER.finditer(unplaced, stem_at)
    )
    dated = clock.date_match if clock else next(reversed(whole_dates), None)
    day = _date_of(dated, day_first) if dated else None
    parsed = ParsedName(text, numbers, day, part=part)
    if dated and "a" in dated.re.groupindex:
        is_open = day_first is None and _usual_order(dated) is None
        is_ambiguous = bool(clock) and is_open and _date_of(dated, True) != _date_of(dated, False)
        parsed = replace(
            parsed, has_year_last=True, day_first=_stated_order(dated), is_date_ambiguous=is_ambiguous
        )
    if not clock:
        return parsed
    start = clock.start
    parsed = replace(
        parsed, day=start.date(), start=start, counter=clock.counter, is_time_doubtful=clock.is_doubtful
    )
    if not (dated and _is_short(dated)):
        return parsed
    readings = _short_dates(dated, dates)
    days = [day for _, day in readings]
    return replace(parsed.on(days[0]), short_dates=readings, is_date_ambiguous=len(set(days)) > 1)


def _is_named(text: str, number: re.Match[str]) -> bool:
    word = _WORD_BEFORE.search(text, 0, number.start())
    return bool(word and len(number[0]) <= 3 and not _COUNTS_FILES.fullmatch(word[1]))


def lone_camera(name: str) -> str:
    """The camera of a name that cannot be weighed against others: short numbers are taken to be its own."""
    parsed = parse_name(name)
    has_place = bool(_PLACE.search(parsed.text))
    running = [number for number in parsed.numbers if has_place or len(number.text) > 2]
    if address := _ADDRESS.search(parsed.text):
        running = [number for number in running if number.position not in range(*address.span())]
    # A folder for each hour, below that of the day, is no camera if the file's own name has one's number.
    own = replace(parsed, text=_cut(parsed.text, 0, parsed.text.rfind("/") + 1)).camera(running)
    if parsed.day and re.search(r"\d", own):
        parsed = replace(parsed, text=_HOUR_BELOW_DATE.sub(_CUT * 2, parsed.text))
    return _join_words(_PERIOD.sub(_CUT, parsed.camera(running)))


def is_gopro(name: str) -> bool:
    return bool(_GOPRO.fullmatch(PurePosixPath(name).stem))


def undated_folder(path: str) -> str:
    """The name of the last folder of `path` that is more than a date, without its date."""
    return parse_name(f"{path.strip('/')}/x".lstrip("/")).folder.rpartition("/")[2]


def _cut(text: str, first: int, stop: int) -> str:
    return text[:first] + re.sub("[^/]", _CUT, text[first:stop]) + text[stop:]


def _join_words(text: str) -> str:
    words = (word.strip("-_., ~") for word in re.split(f"[{_CUT}/]", text))
    return "_".join(word for word in words if word.strip("()[]"))


def _find_dates(text: str) -> list[re.Match[str]]:
    """In the order of the text. Where two forms claim the same digits, one that a time follows has them."""
    found: list[re.Match[str]] = []
    possible = [pattern for pattern in _DATES if pattern.search(text)]
    for needs_time, pattern in product((True, False), possible):
        position = 0
        while match := pattern.search(text, position):
            position = match.start() + 1
            timed = _TIME_AFTER_DATE.match(text, match.end())
            if (timed or not needs_time) and _date_of(match, None):
                found.append(match)
                # A time such as 201205 must not pass for the start of another date.
                position = timed.end() if timed and timed["S"] else match.end()
                text = text[: match.start()] + _CUT * (position - match.start()) + text[position:]
    found = [match for match in found if not _is_time_range(match, found)]
    return sorted(found, key=lambda match: match.start())


def _is_short(match: re.Match[str]) -> bool:
    return "short" in match.re.groupindex


def _whole_days(dates: Collection[re.Match[str]]) -> set[date | None]:
    return {_date_of(match, None) for match in dates if not _is_short(match)}


def _short_dates(
    match: re.Match[str], others: Collection[re.Match[str]] = ()
) -> tuple[tuple[str, date], ...]:
    """The likeliest first. Another date in the path, with its whole year, may settle it."""
    readings = []
    for order in ("dmy", "ymd") if match["by"] == "." else ("ymd", "dmy", "mdy"):
        parts = dict(zip(order, map(int, re.findall(r"\d\d", match["short"])), strict=True))
        with suppress(ValueError):
            day = date(2000 + parts["y"], parts["m"], parts["d"])
            if FIRST_YEAR <= day.year <= date.today().year:
                readings.append((order, day))
    stated = _whole_days(others)
    return tuple([reading for reading in readings if reading[1] in stated] or readings)


def _is_time_range(match: re.Match[str], dates: Collection[re.Match[str]]) -> bool:
    """In the folder of another day, 121520_123020 is a start and an end."""
    stated = _whole_days(dates)
    if not _is_short(match) or not stated or any(day in stated for _, day in _short_dates(match)):
        return False
    first, second = (int(re.sub(r"\D", "", match[name])) for name in ("short", "next"))
    return first < second <= first + 10000  # up to an hour later


def _stated_order(match: re.Match[str]) -> bool | None:
    if "a" not in match.re.groupindex or max(int(match["a"]), int(match["b"])) <= 12:
        return None
    return int(match["a"]) > 12


def _usual_order(match: re.Match[str] | None) -> bool | None:
    """Dots are written with the day first, and UniFi's `3-4-2025, 6.00.00am` has the month first."""
    if not match or "a" not in match.re.groupindex:
        return None
    if match["by"] == ".":
        return True
    return False if re.match(r", [\d.]+\s?[ap]m", match.string[match.end() :], re.I) else None


def _date_of(match: re.Match[str], day_first: bool | None) -> date | None:
    if _is_short(match):
        return next((day for _, day in _short_dates(match)), None)
    parts = match.groupdict()
    if "a" in parts:
        orders = (_stated_order(match), day_first, _usual_order(match), True)
        is_day_first = next(order for order in orders if order is not None)
        parts["d"], parts["m"] = (parts["a"], parts["b"]) if is_day_first else (parts["b"], parts["a"])
    month = int(parts["m"]) if parts["m"].isdigit() else _MONTHS.index(parts["m"].lower()) + 1
    try:
        return date(int(parts["y"]), month, int(parts["d"]))
    except ValueError:
        return None


def _time_of(match: re.Match[str]) -> time:
    hour = int(match["H"])
    if (half := match.groupdict().get("half")) and hour <= 12:
        hour = hour % 12 + 12 * (half.lower() == "p")
    return time(hour, int(match["M"]), int(match["S"] or 0))


def _find_clock(text: str, dates: list[re.Match[str]], day_first: bool | None) -> _Clock | None:
    stem_at = text.rfind("/") + 1

    def clock_of(dated: re.Match[str], timed: re.Match[str], is_doubtful: bool = False) -> _Clock:
        day = _date_of(dated, day_first)
        assert day
        start = datetime.combine(day, _time_of(timed))
        stop = timed.end()
        offset = OFFSET.match(text, stop)
        # In 0600-0700 the second number is the end. Only ISO 8601's form has a bare negative offset.
        if offset and (not offset[0].startswith("-") or timed.groupdict().get("gap") == "T"):
            start = start.replace(tzinfo=parse_offset(offset[0]))
            stop = offset.end()
        counter = int(timed["time"]) if timed["time"].isdigit() and len(timed["time"]) in (4, 6) else None
        is_doubtful = is_doubtful or 0 < (counter or 0) < 100
        return _Clock(start, [dated.span(), (timed.start("time"), stop)], dated, counter, is_doubtful)

    for dated in dates:
        if dated.start() >= stem_at and (timed := _TIME_AFTER_DATE.match(text, dated.end())):
            clock = clock_of(dated, timed)
            clock.spans[0] = (dated.start(), timed.start("time"))
            # No counter is written straight after the date, or has six digits there.
            return (
                clock._replace(counter=None, is_doubtful=False) if timed["S"] or not timed["gap"] else clock
            )
    if dates:
        dated = dates[-1]
        if timed := _HOUR_FOLDER.match(text, dated.end()):
            if timed["S"] or text[dated.end() :].count("/") == 2:
                clock = clock_of(dated, timed)
                clock.spans[0] = (dated.start(), timed.end("H") + (text[timed.end("H")] == "H"))
                return clock
        elif text[dated.end() : dated.end() + 1].isdigit() and dated.start() >= stem_at:
            return None
        undated = _PLACE.sub(lambda match: "x" * len(match[0]), _cut(text, *dated.span()))
        for timed in _TIME_ALONE.finditer(undated, stem_at):
            if timed["S"] or timed["half"] or "h" in timed["time"].lower():
                return clock_of(dated, timed)
            if timed.end() == len(text):
                return clock_of(dated, timed, is_doubtful=True)
        # A folder for each take, with a file for each camera.
        timed = _TIME_AFTER_DATE.match(text, dated.end())
        is_take = timed and timed["S"] and timed.end() == stem_at - 1 and text[: dated.start()][-1:] in "/"
        if timed and is_take and not _NUMBER.search(undated, stem_at):
            return clock_of(dated, timed)
    if (unix := _UNIX_TIME.search(text, stem_at)) and int(unix[1]) < datetime.now(UTC).timestamp():
        return _Clock(datetime.fromtimestamp(int(unix[1]), UTC), [unix.span()])
    return None


def _other_time_spans(text: str, dates: list[re.Match[str]], clock: _Clock) -> list[tuple[int, int]]:
    """The end time, the folders of the year, month and hour, and times in the names of folders."""
    start_s = clock.start.replace(tzinfo=UTC).timestamp()
    spans = [match.span() for match in _UNIX_TIME.finditer(text) if abs(int(match[1]) - start_s) < DAY_S]
    for dated in dates:
        if timed := _TIME_AFTER_DATE.match(text, dated.end()):
            offset = OFFSET.match(text, timed.end())
            is_offset = offset and clock.start.tzinfo
            spans.append((dated.start(), offset.end() if offset and is_offset else timed.end()))
    first, stop = clock.spans[-1]
    if (end := _END_TIME.match(text, stop)) and len(end["time"]) >= min(stop - first, 6):
        ended = datetime.combine(clock.start.date(), _time_of(end), clock.start.tzinfo)
        if (ended - clock.start) % timedelta(days=1) <= _MAX_FILE_LENGTH:
            spans.append(end.span())
    day = clock.start
    month = rf"0?{day.month}|{_MONTHS[day.month - 1]}[a-z]*"
    folders = rf"(?<![^/]){day.year}(?:[-_./]?(?:{month})(?:[-_./]?0?{day.day}(?: ?[AP]M)?)?)?(?=/)"
    spans += [match.span() for match in re.finditer(folders, text, re.I)]
    if dates:
        hours = re.compile(rf"(?:(?<=/)|(?<=\d{{8}})){clock.start.hour:02}(?=/)")
        spans += [match.span() for match in hours.finditer(text, dates[0].end())]
        spans += [match.span() for match in dates if hours.match(text, match.end())]
    return spans
