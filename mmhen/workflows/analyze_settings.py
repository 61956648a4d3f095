"""The options of `mmhen analyze` that decide its results."""

import math
from dataclasses import dataclass

from mmhen.analysis.bouts import BoutRule
from mmhen.errors import InputError
from mmhen.io.cut import Cut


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

    def __post_init__(self) -> None:
        positive = {
            "--birds": self.birds,
            "--sample-fps": self.sample_fps,
            "--scale": self.scale,
            "--fps": self.fps,
            "--duration": self.duration_s,
            "--near": self.near_px,
            "--sigma": self.sigma_px,
        }
        problems = [
            f"{option} {value:g}: must be above 0."
            for option, value in positive.items()
            if value is not None and not 0 < value < math.inf
        ]
        if self.sigma_px and self.sigma_px > 10_000:
            problems.append(f"--sigma {self.sigma_px:g}: expected pixels, such as half a bird's width.")
        if not math.isfinite(self.threshold or 0):
            problems.append(f"--threshold {self.threshold}: is not a score. Give a number, like 0.5.")
        if problems:
            raise InputError(*problems)
        BoutRule(self.max_gap_s, self.min_bout_s)

    @property
    def rule(self) -> BoutRule:
        return BoutRule(float(self.max_gap_s), float(self.min_bout_s))

    @property
    def cut(self) -> Cut:
        return Cut(self.since, self.until)
