"""The options of `mmhen analyze` that decide its results."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from mmhen.behaviour.bouts import BoutRule
from mmhen.behaviour.summary import fits
from mmhen.errors import InputError
from mmhen.io.files import to_jsonable
from mmhen.recordings.time_range import TimeRange
from mmhen.structures.recording import LONGEST_S

_RANGES = {
    "birds": ("--birds", 1, 10**7, "a number of birds"),
    "sample_fps": ("--sample-fps", 0.0001, 1000, "frames a second"),
    "fps": ("--fps", 0.0001, 1000, "frames a second"),
    "duration_s": ("--duration", 0.001, LONGEST_S, "a length in seconds"),
    "near_px": ("--near", 0.1, 10_000, "pixels"),
    "sigma_px": ("--sigma", 0.1, 10_000, "pixels"),
}


@dataclass(frozen=True)
class Settings:
    birds: int | None = None
    """The flock's size, where the sheet gives none."""
    recordings: str | None = None
    """The sheet of recordings."""
    start: str | None = None
    """The date and time at which the earliest file starts."""
    since: str | float | None = None
    until: str | float | None = None
    """`--from` and `--to`."""
    sample_fps: float | None = None
    threshold: float | None = None
    tile: bool = False
    scale: float | None = None
    fps: float | None = None
    duration_s: float | None = None
    """`fps` and `duration_s` describe a MOT file."""
    classes: tuple[str, ...] = ()
    """Names for a MOT file's class numbers, from 0."""
    retrack: bool = False
    """Pass over a MOT file's own ids."""
    behaviours: tuple[str, ...] = ()
    """The classes to measure. By default all."""
    max_gap_s: float = 2.0
    min_bout_s: float = 1.0
    zones: str | None = None
    exclude: tuple[tuple[int, int, int, int], ...] = ()
    """Rectangles, as left, top, width and height, in which no bird counts."""
    near_px: float | None = None
    sigma_px: float | None = None
    compare: str | None = None
    """The sheet's column to compare by. By default `treatment`."""

    @classmethod
    def of(cls, options: dict[str, Any], earlier: dict[str, Any]) -> "Settings":
        """The `options` that are not None, over the settings of an `earlier` analysis."""
        kinds = {field.name: field.type for field in fields(cls)}
        if unknown := options.keys() - kinds.keys():
            raise TypeError(f"{min(unknown)} is no option. Choose from: {', '.join(kinds)}.")
        given = to_jsonable({name: value for name, value in options.items() if value is not None})
        given |= {
            name: str(Path(given[name]).absolute()) for name in ("recordings", "zones") if name in given
        }
        given |= {name: str(given[name]) for name in ("start", "since", "until") if name in given}
        given |= {name: [given[name]] for name in ("classes", "behaviours") if fits(given.get(name), str)}
        merged: dict[str, Any] = {name: value for name, value in (earlier | given).items() if name in kinds}
        if wrong := [name for name, value in merged.items() if not fits(value, kinds[name])]:
            source = "" if wrong[0] in given else " in analysis.json"
            raise InputError(f"{wrong[0]}{source}: cannot be {merged[wrong[0]]!r:.80}. Give another value.")
        merged["exclude"] = list(map(tuple, merged.get("exclude", ())))
        merged |= {name: tuple(value) for name, value in merged.items() if type(value) is list}
        return cls(**merged)

    def __post_init__(self) -> None:
        problems = [
            f"{option} {value}: expected {what}, from {low:,} to {high:,}."
            for name, (option, low, high, what) in _RANGES.items()
            if (value := getattr(self, name)) is not None and not low <= value <= high
        ]
        if not abs(self.threshold or 0) < 1e15:
            problems.append(f"--threshold {self.threshold}: is not a score. Give a number, like 0.5.")
        if self.scale is not None and not 0 < self.scale < 1e15:
            problems.append(f"--scale {self.scale}: is not a factor. Give a number, like 0.5.")
        if problems:
            raise InputError(*problems)
        BoutRule(self.max_gap_s, self.min_bout_s)

    @property
    def rule(self) -> BoutRule:
        return BoutRule(float(self.max_gap_s), float(self.min_bout_s))

    @property
    def cut(self) -> TimeRange:
        return TimeRange(self.since, self.until)
