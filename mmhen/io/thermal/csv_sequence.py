"""Several frames in one CSV file, each under a title that gives its time."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from mmhen.errors import InputError
from mmhen.io.thermal.csv_blocks import Block, broken_off, has_two_matrices, read_blocks
from mmhen.io.thermal.grid import Grid, plausible_clock
from mmhen.io.thermal.matrix import block_values, check_size, unit_of
from mmhen.io.thermal.options import ThermalOptions
from mmhen.io.thermal.scales import to_grid
from mmhen.io.thermal.stills import check_no_optics
from mmhen.structures import Size

_DAY_S = 86_400
_DATE = re.compile(r"(?<!\d)(\d{4}|\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d?)(?!\d)")
_TIME = re.compile(r"(?<!\d)(?:(\d{3}):)?(\d\d?):(\d\d):(\d\d)(?:[.,:](\d+))?(?:\s*([AP])M)?", re.IGNORECASE)
_SECONDS = re.compile(r"(?:time|elapsed)\W*(?:(ms|s)\W+)?(\d+(?:[.,]\d+)?)\s*(ms|s)?$", re.IGNORECASE)


class _Stamp(NamedTuple):
    """What a title says of its frame's time."""

    counter_s: float | None = None
    """From a time without a date, which counts from the recording's start or from midnight."""
    of_day_s: float | None = None
    """From a time with a date."""
    clock: datetime | None = None
    """None too if the date may have the day or the month first."""


@dataclass(frozen=True, eq=False)
class CsvFrame:
    path: Path
    block: Block
    unit: str | None
    clock: datetime | None

    @property
    def size(self) -> Size:
        return Size(*block_values(self.block, self.path).shape)

    def grid(self, options: ThermalOptions) -> Grid:
        check_no_optics(self.path, options)
        values = block_values(self.block, self.path)
        check_size(values.shape, self.path)
        return replace(to_grid(values, options, self.path, self.unit), clock=self.clock)


def is_csv_sequence(path: Path) -> bool:
    """Whether a second matrix follows the first."""
    if path.suffix.lower() not in (".csv", ".tsv"):
        return False
    try:
        status = path.stat()
    except OSError:
        return False
    return _is_sequence(path.absolute(), status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=2**17)
def _is_sequence(path: Path, _size: int, _changed_ns: int) -> bool:
    return has_two_matrices(path)


def read_csv_sequence(path: Path) -> Iterator[tuple[int, float, CsvFrame]]:
    """Each frame's number, its seconds from the first, and its values."""
    blocks = (block for block in read_blocks(path) if block.rows)
    first = next(blocks)
    unit = unit_of(first.title_lines)
    start = last = _stamp_of(first)
    time_s = 0.0
    for index, block in enumerate(blocks, 1):
        if len(block.rows) != len(first.rows):
            raise broken_off(path, min(first, block, key=lambda one: len(one.rows)).rows[-1][0] + 1)
        stamp = _stamp_of(block)
        step_s = _seconds_between(last, stamp)
        if step_s is None or step_s < 0:
            cause = (
                "this frame has no time above it, or an earlier time than the frame before it. "
                "Export the frames with their times, or each as a file of its own."
            )
            raise InputError(cause, code="malformed", path=path, where=f"line {block.rows[0][0]}")
        if index == 1:
            yield 0, 0.0, CsvFrame(path, first, unit, start.clock)
        time_s = round(time_s + step_s, 6)
        clock = start.clock + timedelta(seconds=time_s) if start.clock else None
        yield index, time_s, CsvFrame(path, block, unit_of(block.title_lines) or unit, clock)
        last = stamp


def _seconds_between(earlier: _Stamp, later: _Stamp) -> float | None:
    if earlier.counter_s is not None and later.counter_s is not None:
        step_s = later.counter_s - earlier.counter_s
    elif earlier.clock and later.clock:
        return (later.clock - earlier.clock).total_seconds()
    elif earlier.of_day_s is not None and later.of_day_s is not None:
        step_s = later.of_day_s - earlier.of_day_s
    else:
        return None
    past_midnight = step_s < -_DAY_S / 2
    return step_s + _DAY_S * past_midnight


def _stamp_of(block: Block) -> _Stamp:
    """The lines nearest to the matrix count, since the first title also holds the file's own heading."""
    stamp = _Stamp()
    for line in block.title_lines:
        date = _DATE.search(line)
        time = _TIME.search(line)
        if time and date:
            seconds = _seconds_of(time)
            stamp = stamp._replace(of_day_s=seconds, clock=_clock_of(date, seconds))
        elif time:
            stamp = stamp._replace(counter_s=_seconds_of(time))
        elif (count := _SECONDS.search(line)) and (unit := count[1] or count[3]):
            seconds = float(count[2].replace(",", "."))
            stamp = stamp._replace(counter_s=seconds / 1000 if unit.lower() == "ms" else seconds)
    return stamp


def _seconds_of(time: re.Match[str]) -> float:
    days, hours, minutes, seconds = (int(part or 0) for part in time.group(1, 2, 3, 4))
    if time[6]:
        hours = hours % 12 + 12 * (time[6].upper() == "P")
    return days * _DAY_S + 3600 * hours + 60 * minutes + seconds + float(f"0.{time[5] or 0}")


def _clock_of(date: re.Match[str], of_day_s: float) -> datetime | None:
    first, middle, last = map(int, date.group(1, 3, 4))
    if first > 1000:
        year_month_day = first, middle, last
    elif first > 12 or first == middle or date[2] == ".":
        year_month_day = last, middle, first
    elif middle > 12:
        year_month_day = last, first, middle
    else:
        return None
    with suppress(ValueError, OverflowError):
        return plausible_clock(datetime(*year_month_day) + timedelta(seconds=of_day_s))
    return None
