"""Figures over time. A line is a treatment, or a recording where there are only a few."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator, MultipleLocator
from scipy import special

from mmhen.behaviour.measures.collector import RecordingMeasures
from mmhen.recordings.clock import seconds_of_day
from mmhen.report.style import (
    PAGE_HEIGHT,
    colour,
    for_print,
    grid,
    grid_rows,
    legend_below,
    legend_height,
    line,
    marker,
    saved_figure,
)
from mmhen.report.tables import Picture
from mmhen.structures import Recording
from mmhen.structures.recording import DAY_S

HOURLY_FROM_S = 3 * 3600
_MAX_POINTS = 60
_MAX_HOURS = 240
_POOLED_STEPS_S = (1, 2, 5, 10, 30, 60, 120, 300, 600, 900)
_MAX_POOLED_POINTS = 16


class Panel(NamedTuple):
    title: str
    rows: Callable[[Any], pd.DataFrame]
    """From a group's member: `start_s`, `length_s`, `weight` and `value`, and perhaps `low` and `high`."""


class Lines(NamedTuple):
    groups: Mapping[str, Sequence[Any]]
    """By the name in the legend. A member has a `recording`."""
    pooled: bool
    """A group has many members, and its line is the mean of their pens."""
    compared: bool
    """The groups are treatments, so that their means have intervals."""


class TimeAxis:
    """The clock, from each recording's first midnight, if all have one. Else the time from the start."""

    def __init__(self, recordings: Sequence[Recording]) -> None:
        self.longest_s = max(recording.length_s for recording in recordings)
        self.is_clock = all(recording.start for recording in recordings)
        if self.is_clock:
            starts_s = [seconds_of_day(one.start) for one in recordings if one.start]
            self.is_clock = self.longest_s > 600 or np.ptp(starts_s) > HOURLY_FROM_S
        self._unit = "Hours"
        self.unit_s = 3600
        if not self.is_clock and self.longest_s < HOURLY_FROM_S:
            self._unit, self.unit_s = ("Minutes", 60) if self.longest_s > 300 else ("Seconds", 1)

    @property
    def title(self) -> str:
        return "Time of day" if self.is_clock else f"{self._unit} from the start"

    def seconds(self, recording: Recording, times_s: pd.Series) -> np.ndarray:
        seconds = times_s.to_numpy(float)
        if self.is_clock and recording.start:
            return recording.on_clock_s(seconds) + seconds_of_day(recording.start)
        return seconds

    def set_ticks(self, axes: Axes, most: int) -> None:
        if not self.is_clock:
            axes.locator_params(axis="x", nbins=most)
            return
        low, high = axes.get_xlim()
        steps = (1 / 60, 1 / 30, 1 / 12, 1 / 6, 0.25, 0.5, 1, 2, 3, 4, 6, 12, 24)
        days = 24 * math.ceil((high - low) / 24 / most)
        step = next((step for step in steps if (high - low) / step <= most), days)

        def tick(hours: float, _: int) -> str:
            day, minutes = divmod(round(hours * 60), 1440)
            return f"{minutes // 60:02}:{minutes % 60:02}" + (f"\nday {day + 1}" if high > 26 else "")

        axes.xaxis.set(major_locator=MultipleLocator(step), major_formatter=FuncFormatter(tick))


def plot_observed(measures: Sequence[RecordingMeasures], labels: Mapping[str, str], stem: Path) -> Picture:
    time = TimeAxis([one.recording for one in measures])
    with saved_figure(*for_print(stem), height=min(PAGE_HEIGHT, 0.7 + 0.16 * len(measures))) as figure:
        axes = figure.subplots()
        for row, one in enumerate(measures):
            whole = pd.DataFrame({"start_s": [0], "end_s": [one.recording.length_s]})
            for spans, shade in (whole, "#d9dce0"), (one.tables["observed"], colour(0)):
                starts, ends = (time.seconds(one.recording, spans[edge]) / time.unit_s for edge in whole)
                axes.broken_barh(list(zip(starts, ends - starts, strict=True)), (row - 0.3, 0.6), color=shade)
        step = math.ceil(len(measures) / 60)
        axes.set_yticks(
            range(0, len(measures), step), [labels[one.recording.name] for one in measures[::step]]
        )
        axes.set(xlabel=time.title, ylim=(len(measures) - 0.5, -0.5))
        axes.yaxis.grid(False)
        time.set_ticks(axes, 8)
    caption = "The dark parts were observed. The pale parts were not observed, or were not analysed."
    return Picture(stem.with_suffix(".png"), caption)


def plot_over_time(
    lines: Lines, panels: Sequence[Panel], unit: str, stem: Path, first_day: pd.Timestamp | None = None
) -> Path:
    """With `first_day`, the pooled lines have a point for each day, which is counted from that one."""
    groups = lines.groups
    time = TimeAxis([one.recording for group in groups.values() for one in group])
    is_long = not lines.pooled and time.longest_s > DAY_S
    across = 1 if is_long else 2 if len(panels) == 4 else min(len(panels), 3)
    height = 0.4 + max(1.9, grid_rows(len(panels), across) * (1.1 if is_long else 1.5))
    height += legend_height(list(groups)) if len(groups) > 1 else 0
    with saved_figure(*for_print(stem), height=height) as figure:
        for place, (axes, panel) in enumerate(zip(grid(figure, len(panels), across), panels, strict=True)):
            draw = _draw_pooled if lines.pooled else _draw_each
            tables = [_rows(group, panel, time, first_day) for group in groups.values()]
            highest = draw(axes, tables, lines, time, first_day is not None)
            axes.set(title=panel.title, ylim=(0, 1.08 * highest if highest > 0 else 1))
            axes.locator_params(axis="y", nbins=4)
            axes.set_ylabel("" if place % across else unit)
            if first_day is None:
                time.set_ticks(axes, max(4, 9 // across))
            else:
                axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
            if place >= len(panels) - across:
                axes.set_xlabel(time.title if first_day is None else "Day of the study")
        if len(groups) > 1:
            handles = [Line2D([], [], markersize=4, **line(n) | marker(n)) for n in range(len(groups))]
            legend_below(figure, handles, list(groups))
    return stem.with_suffix(".png")


def _rows(group: Sequence[Any], panel: Panel, time: TimeAxis, first_day: pd.Timestamp | None) -> pd.DataFrame:
    """With the `pen`, the `member` of the group, and the middle of each period on the axis as `at_s`."""
    parts = []
    for member, one in enumerate(group):
        recording = one.recording
        rows = panel.rows(one)
        middles_s = rows["start_s"] + rows["length_s"] / 2
        at_s = time.seconds(recording, middles_s)
        if first_day is not None:
            since_s = (pd.Timestamp(recording.start) - first_day).total_seconds()
            at_s = (recording.on_clock_s(middles_s.to_numpy()) + since_s) // DAY_S + 1
        parts.append(rows.assign(at_s=at_s, pen=recording.pen or recording.name, member=member))
    return pd.concat(parts, ignore_index=True).dropna(subset="value")


def _weighted_means(rows: pd.DataFrame, keys: list[pd.Series]) -> pd.DataFrame:
    values = rows.filter(["at_s", "value", "low", "high"])
    sums = values.mul(rows["weight"], axis=0).groupby(keys).sum(min_count=1)
    return sums.div(rows["weight"].groupby(keys).sum(), axis=0)


def _with_breaks(points: pd.DataFrame) -> pd.DataFrame:
    """A row of NaN lifts the pen where the gap is much longer than the usual one. The index counts steps."""
    steps = points.index.to_numpy(float)
    gaps = np.diff(steps)
    breaks = steps[1:][gaps > 1.5 * np.median(gaps)] - 0.5 if len(gaps) else []
    return points.set_axis(steps).reindex(np.sort(np.r_[steps, breaks]))


def _draw_each(axes: Axes, tables: list[pd.DataFrame], lines: Lines, time: TimeAxis, by_day: bool) -> float:
    """Returns the highest value that the axis must show."""
    highest = 0.0
    for index, table in enumerate(tables):
        for _, rows in table.groupby("member"):
            length_s = rows["length_s"].iloc[0]
            since_s = rows["at_s"] - rows["at_s"].iloc[0] + length_s / 2
            most = _MAX_HOURS if length_s >= 3600 else _MAX_POINTS
            step_s = length_s * math.ceil(since_s.max() / length_s / most)
            points = _with_breaks(_weighted_means(rows, [since_s // step_s]))
            at = points["at_s"] / time.unit_s
            size = 3 if len(points) <= 30 else 1.2
            axes.plot(at, points["value"], linewidth=0.9, markersize=size, **line(index) | marker(index))
            if "low" in points:
                axes.vlines(at, points["low"], points["high"], colour(index), linewidth=0.8, alpha=0.6)
            highest = max(
                highest, min(points.filter(["value", "high"]).max().max(), 1.6 * points["value"].max())
            )
    return highest


def _draw_pooled(axes: Axes, tables: list[pd.DataFrame], lines: Lines, time: TimeAxis, by_day: bool) -> float:
    """Each pen counts once at each time. The bars are 95% intervals for treatments, and otherwise ranges."""
    if time.is_clock and not by_day:
        tables = [table.assign(at_s=table["at_s"] % DAY_S) for table in tables]
    every = pd.concat(tables)
    if every.empty:
        return 0
    extent_s = np.ptp(every["at_s"].to_numpy())
    fitting = [
        step
        for step in _POOLED_STEPS_S
        if max(extent_s / _MAX_POOLED_POINTS, every["length_s"].max()) <= step
    ]
    step_s = 1 if by_day else fitting[0] if fitting else 3600 * math.ceil((extent_s + 1) / DAY_S)
    unit_s = 1 if by_day else time.unit_s
    highest = 0.0
    for index, rows in enumerate(tables):
        if rows.empty:
            continue
        pens = _weighted_means(rows, [rows["at_s"] // step_s, rows["pen"]]).groupby(level=0)
        points = pens["value"].agg(value="mean", low="min", high="max", error="sem", pens="count")
        if lines.compared:
            half_width = special.stdtrit(points["pens"] - 1, 0.975) * points["error"]
            points = points.assign(low=points["value"] - half_width, high=points["value"] + half_width)
        # Side by side, so that no interval hides another.
        shift_s = (index - (len(tables) - 1) / 2) * min(0.012 * extent_s, 0.6 * step_s / len(tables))
        points = _with_breaks(points.assign(at=(pens["at_s"].mean() + shift_s) / unit_s))
        axes.vlines(points["at"], points["low"], points["high"], colour(index), linewidth=0.8, alpha=0.7)
        axes.plot(points["at"], points["value"], linewidth=1, markersize=3.2, **line(index) | marker(index))
        # The interval of two pens is so wide that it would flatten the lines.
        shown = points["high"].where(points["pens"] > 2 * lines.compared)
        highest = max(highest, points["value"].max(), shown.max())
    return highest
