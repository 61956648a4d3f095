"""The figures of a behaviour report."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, to_rgba
from matplotlib.ticker import FuncFormatter, MaxNLocator, MultipleLocator, PercentFormatter
from PIL import Image

from mmhen.behaviour.measures.collector import RecordingMeasures
from mmhen.behaviour.pen_budget import PenBudget
from mmhen.behaviour.places import GRID_PX
from mmhen.recordings.clock import seconds_of_day
from mmhen.report.style import colour, for_print, grid, grid_rows, legend_below, legend_height, saved_figure
from mmhen.report.tables import Picture

Groups = Mapping[str, Sequence[RecordingMeasures]]
"""Recordings that share a colour: those of one treatment, or each alone, or all."""
BudgetGroups = Mapping[str, Sequence[PenBudget]]

MEASURE_TITLES = {
    "minutes_per_hen_per_hour": "Minutes per hen and hour",
    "onsets_per_hen_per_hour": "Bouts begun per hen and hour",
    "minutes_per_bout": "Minutes per bout",
    "share": "Share of time",
}
_MAX_POINTS = 240
_HOURLY_FROM_S = 3 * 3600


def _rows_of(measures: RecordingMeasures | PenBudget, table: str, behaviour: str) -> pd.DataFrame:
    return measures.tables[table][measures.tables[table]["behaviour"] == behaviour]


class _TimeAxis:
    """The clock, from each recording's first midnight, if all have one. Else the time from the start."""

    def __init__(self, groups: Groups | BudgetGroups) -> None:
        recordings = [one.recording for group in groups.values() for one in group]
        self.longest_s = max(recording.length_s for recording in recordings)
        self._clock = self.longest_s > 600 and all(recording.start for recording in recordings)
        self._unit = "Hours"
        self._unit_s = 3600
        if not self._clock and self.longest_s < _HOURLY_FROM_S:
            self._unit, self._unit_s = ("Minutes", 60) if self.longest_s > 300 else ("Seconds", 1)

    def position(self, measures: RecordingMeasures | PenBudget, times_s: pd.Series) -> np.ndarray:
        recording = measures.recording
        seconds = times_s.to_numpy(float)
        if self._clock and recording.start:
            seconds = recording.on_clock_s(seconds) + seconds_of_day(recording.start)
        return seconds / self._unit_s

    def label(self, axes: Axes) -> None:
        if not self._clock:
            axes.set_xlabel(f"{self._unit} from the start")
            return
        low, high = axes.get_xlim()
        steps = (1 / 30, 1 / 12, 1 / 6, 0.25, 0.5, 1, 2, 3, 6, 12, 24)
        step = next((step for step in steps if (high - low) / step <= 10), 24 * math.ceil((high - low) / 240))

        def tick(hours: float, _: int) -> str:
            day, minutes = divmod(round(hours * 60), 1440)
            return f"{minutes // 60:02}:{minutes % 60:02}" + (f"\nday {day + 1}" if high > 26 else "")

        axes.xaxis.set(major_locator=MultipleLocator(step), major_formatter=FuncFormatter(tick))
        axes.set_xlabel("Time of day")


def _legend(axes: Axes, groups: Groups | BudgetGroups) -> None:
    if len(groups) > 1:
        handles = [axes.plot([], [], color=colour(index), linewidth=4)[0] for index in range(len(groups))]
        legend_below(axes.figure, handles, list(groups))  # type: ignore[arg-type]


def _legend_height(groups: Groups | BudgetGroups) -> float:
    return legend_height(list(groups)) if len(groups) > 1 else 0


def plot_observed(groups: Groups, stem: Path) -> Picture:
    recordings = [one for group in groups.values() for one in group]
    time = _TimeAxis(groups)
    with saved_figure(*for_print(stem), height=min(9, 0.7 + 0.22 * len(recordings))) as figure:
        axes = figure.subplots()
        for row, one in enumerate(recordings):
            whole = time.position(one, pd.Series([0, one.recording.length_s]))
            starts, ends = (time.position(one, one.tables["observed"][edge]) for edge in ("start_s", "end_s"))
            axes.barh(row, whole[1] - whole[0], 0.6, whole[0], color="#d0d4d9")
            axes.broken_barh(list(zip(starts, ends - starts, strict=True)), (row - 0.3, 0.6), color=colour(0))
        axes.set_yticks(range(len(recordings)), [one.recording.name for one in recordings])
        axes.set_ylim(len(recordings) - 0.5, -0.5)
        axes.yaxis.grid(False)
        time.label(axes)
    return Picture(
        stem.with_suffix(".png"),
        "Observed time is blue. Grey time is unobserved, or was not analysed.",
    )


def plot_distributions(groups: Groups, behaviour: str, stem: Path) -> Picture:
    with saved_figure(*for_print(stem), height=2.4 + _legend_height(groups)) as figure:
        left, right = figure.subplots(1, 2, width_ratios=(4, 3))
        width = 0.85 / len(groups)
        for index, group in enumerate(groups.values()):
            shift = (index - (len(groups) - 1) / 2) * width
            lengths = pd.concat(_rows_of(one, "bout_lengths", behaviour) for one in group).groupby("from_s")
            bouts, cut = (
                lengths[name].sum() / max(1, lengths["bouts"].sum().sum()) for name in ("bouts", "cut_bouts")
            )
            positions = np.arange(len(bouts)) + 0.5 + shift
            left.bar(positions, bouts - cut, width, color=colour(index))
            left.bar(positions, cut, width, bouts - cut, color=colour(index), alpha=0.35)
            at_once = pd.concat(_rows_of(one, "at_once", behaviour) for one in group).groupby("birds_at_once")
            seconds = at_once["seconds"].sum().loc[lambda seconds: seconds > 0]
            right.bar(seconds.index + shift, seconds / seconds.sum(), width, color=colour(index))
        left.set_xticks(range(len(bouts)), [f"{edge:g}" for edge in bouts.index])
        left.set(xlabel="Length of bout (s)", ylabel="Share of bouts")
        right.set(xlabel="Birds at once", ylabel="Share of observed time")
        right.xaxis.set_major_locator(MaxNLocator(integer=True))
        for axes in left, right:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.xaxis.grid(False)
        _legend(left, groups)
    caption = (
        f"Left: the lengths of {behaviour} bouts, in unequal classes; pale parts were not seen from "
        "start to end. Right: how many birds were seen in it at once, in one camera's view."
    )
    return Picture(stem.with_suffix(".png"), caption)


def _downsample(table: pd.DataFrame, step_s: float) -> pd.DataFrame:
    """Means over few enough periods to draw, with NaN for the unobserved ones so that lines break there."""
    since = table["start_s"] - table["start_s"].iloc[0]
    period_s = step_s * math.ceil((since.iloc[-1] / step_s + 1) / _MAX_POINTS)
    periods = ((since + step_s / 2) // period_s).astype(int)
    values = table.select_dtypes("number")
    weights = values.notna().mul(table["observed_s"], axis=0)
    means = (values * weights).groupby(periods).sum() / weights.groupby(periods).sum()
    means["start_s"] = table["start_s"].iloc[0] + (means.index + 0.5) * period_s
    return means.reindex(range(periods.iloc[-1] + 1))


def plot_share(groups: BudgetGroups, behaviour: str, stem: Path, in_view: bool) -> Picture:
    hourly = _plot_over_time(groups, behaviour, "share", "Share of time", stem)
    detail = ", by hour, with 95% intervals" if hourly else ""
    whose = "the birds in view" if in_view else "the flock"
    caption = f"The share of {whose} in {behaviour}{detail}. A line is a recording."
    return Picture(stem.with_suffix(".png"), caption)


def plot_visible(groups: BudgetGroups, behaviour: str, stem: Path) -> Picture:
    """The rows of any one behaviour have the visible share."""
    hourly = _plot_over_time(groups, behaviour, "visible_share", "Share in view", stem)
    detail = ", by hour" if hourly else ""
    return Picture(
        stem.with_suffix(".png"), f"The share of the flock in view{detail}. A line is a recording."
    )


def _plot_over_time(groups: BudgetGroups, behaviour: str, column: str, title: str, stem: Path) -> bool:
    """Returns whether a point is an hour."""
    time = _TimeAxis(groups)
    hourly = time.longest_s >= _HOURLY_FROM_S
    with saved_figure(*for_print(stem), height=2.3 + _legend_height(groups)) as figure:
        axes = figure.subplots()
        for index, group in enumerate(groups.values()):
            style: dict[str, Any] = {"color": colour(index), "linewidth": 0.9}
            for one in group:
                own = _rows_of(one, "hourly" if hourly else "timeline", behaviour)
                line = _downsample(own, 3600 if hourly else one.step_s)
                axes.plot(time.position(one, line["start_s"]), line[column], ".-", markersize=3, **style)
                if hourly and column == "share":
                    positions = time.position(one, own["start_s"] + 1800)
                    axes.vlines(positions, own["share_low"], own["share_high"], alpha=0.5, **style)
        axes.set(ylabel=title, ylim=(0, 1.05 if column == "visible_share" else None))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        time.label(axes)
        _legend(axes, groups)
    return hourly


def plot_activity(groups: Groups, panels: Mapping[str, Sequence[str]], stem: Path) -> Picture:
    """`panels` maps an axis title to one column of the activity table, or to the two ends of a range."""
    time = _TimeAxis(groups)
    with saved_figure(*for_print(stem), height=0.5 + 1.4 * len(panels) + _legend_height(groups)) as figure:
        stacked = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
        for index, group in enumerate(groups.values()):
            for one in group:
                table = _downsample(one.tables["activity"], one.step_s)
                positions = time.position(one, table["start_s"])
                for axes, columns in zip(stacked, panels.values(), strict=True):
                    axes.plot(
                        positions,
                        table[list(columns)],
                        ".-",
                        color=colour(index),
                        markersize=2,
                        linewidth=0.9,
                    )
                    if len(columns) == 2:
                        axes.fill_between(
                            positions,
                            table[columns[0]],
                            table[columns[1]],
                            color=colour(index),
                            alpha=0.25,
                            linewidth=0,
                        )
        for axes, title in zip(stacked, panels, strict=True):
            axes.set(ylabel=title, ylim=(0, 1.1 * max(axes.get_ylim()[1], 0.01)))
        time.label(stacked[-1])
        _legend(stacked[-1], groups)
    return Picture(stem.with_suffix(".png"), "The flock over time. A line or band is a recording.")


def plot_density(recordings: Sequence[RecordingMeasures], name: str, stem: Path) -> Picture:
    across = min(len(recordings), 2)
    tallest = max(one.recording.size.height / one.recording.size.width for one in recordings)
    height = grid_rows(len(recordings), across) * (min(6 / across * tallest, 4.5) + 0.3)
    # As birds present on average, so that recordings of any length share one scale.
    maps = {
        place: one.picture_data["density_maps"][name] / one.series.observed_s * 100**2 / GRID_PX**2
        for place, one in enumerate(recordings)
        if not one.slant
    }
    scale = Normalize(0, max([1e-9, *(cells.max() for cells in maps.values())]))
    with saved_figure(*for_print(stem), height=height) as figure:
        panels = grid(figure, len(recordings), across)
        for place, (axes, one) in enumerate(zip(panels, recordings, strict=True)):
            size = one.recording.size
            whole = (0, size.width, size.height, 0)
            if one.background:
                with Image.open(one.background) as frame:
                    frame.thumbnail((1600 // across, 1600))
                    axes.imshow(frame.convert("L"), cmap="gray", vmin=-40, vmax=255, extent=whole)
            cells = one.picture_data["visited"][name] if one.slant else maps[place]
            extent = (0, cells.shape[1] * GRID_PX, cells.shape[0] * GRID_PX, 0)
            if one.slant:
                axes.imshow(cells[..., None] * np.array(to_rgba(colour(1), 0.8)), extent=extent)
            else:
                opacity = 0.75 * np.sqrt(scale(cells).clip(0, 0.3) / 0.3) if one.background else None
                image = axes.imshow(
                    cells, "viridis", scale, alpha=opacity, extent=extent, interpolation="bilinear"
                )
            _outline_zones(axes, one)
            axes.set(xlim=whole[:2], ylim=whole[2:], title=textwrap.fill(one.recording.name, 40))
            axes.grid(False)
        if maps:
            figure.colorbar(image, ax=panels, shrink=0.8, label="Mean detections per 100 × 100 px")
    caption = f"Where the birds' centres were ({name}), on a {GRID_PX} px grid. Axes are in pixels."
    if slanted := [one.recording.name for one in recordings if one.slant]:
        caption += (
            f" The view of {', '.join(slanted)} is slanted, so a far pixel covers more floor than a "
            "near one. Such a map marks only where a bird was seen, and not how crowded the floor was."
        )
    return Picture(stem.with_suffix(".png"), caption)


def _outline_zones(axes: Axes, measures: RecordingMeasures) -> None:
    label_box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 1}
    outline = "black" if measures.slant and not measures.background else "white"
    for name, zone in measures.zones.items():
        across, down = (
            np.arange(zone.width + 2) + zone.left - 0.5,
            np.arange(zone.height + 2) + zone.top - 0.5,
        )
        axes.contour(across, down, np.pad(zone.crop(), 1), [0.5], colors=outline, linewidths=0.9)
        # On the zone's topmost part, as a zone may have several.
        place = zone.left + zone.crop()[0].argmax(), zone.top
        axes.text(*place, name, va="top", size="small", bbox=label_box, clip_on=True)


def plot_treatments(pens: pd.DataFrame, means: pd.DataFrame, stem: Path) -> Picture:
    """Both tables hold one behaviour."""
    names = list(dict.fromkeys(pens["treatment"]))
    across = 4 if len(names) <= 3 else 2
    with saved_figure(*for_print(stem), height=2.4 * grid_rows(4, across)) as figure:
        for axes, (measure, title) in zip(grid(figure, 4, across), MEASURE_TITLES.items(), strict=True):
            own = means[means["measure"] == measure].set_index("treatment")
            for index, name in enumerate(names):
                values = pens.loc[pens["treatment"] == name, measure]
                axes.plot(
                    index - 0.12 + np.linspace(-0.07, 0.07, len(values)),
                    values,
                    "o",
                    color=colour(index),
                    markersize=3.5,
                )
                axes.plot(index + 0.15, own.loc[name, "mean"], "_", color="black", markersize=9)
                axes.vlines(index + 0.15, own.loc[name, "low"], own.loc[name, "high"], "black", linewidth=0.9)
            axes.set_xticks(range(len(names)), [textwrap.fill(name, 12) for name in names])
            axes.set(ylabel=title, xlim=(-0.6, len(names) - 0.4), ylim=(0, None))
            axes.xaxis.grid(False)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return Picture(
        stem.with_suffix(".png"), "A dot is a pen. Black marks the mean of the pens and its 95% interval."
    )
