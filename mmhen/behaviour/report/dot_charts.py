"""Figures with a row for each behaviour: the pens as dots, their means, and the differences."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mmhen.behaviour.report.comparison import Comparison
from mmhen.behaviour.report.formats import capitalised, class_title, unit_of
from mmhen.report.style import (
    PAGE_HEIGHT,
    colour,
    for_print,
    legend_below,
    legend_height,
    marker,
    saved_figure,
)

Blocks = Mapping[str, Sequence[str]]
"""For each measure, the names of its rows: behaviours or zones."""

_WIDTH = 5.8
"""Inches. The figure stands beside its table."""


def row_names(table: pd.DataFrame) -> pd.Series:
    return table["zone"].where(table["zone"] != "", table["behaviour"])


def plot_comparison(comparison: Comparison, blocks: Blocks, stem: Path) -> Path:
    """On the left are the levels, and on the right each level minus the first."""
    levels = comparison.levels
    names = [
        f"{comparison.name(level)} (n = {comparison.pen_count(level, list(blocks))})" for level in levels
    ]
    heights = [_height(len(rows), len(levels)) for rows in blocks.values()]
    height = min(sum(heights) + legend_height(names, _WIDTH), 2 * PAGE_HEIGHT)
    differences = comparison.differences[comparison.differences["reference"] == levels[0]]
    with saved_figure(*for_print(stem), height=height, width=_WIDTH) as figure:
        ratios = [height - 0.45 for height in heights]
        panels = figure.subplots(len(blocks), 2, squeeze=False, width_ratios=(4, 3), height_ratios=ratios)
        for (left, right), (measure, rows) in zip(panels, blocks.items(), strict=True):
            unit = unit_of(measure)
            for index, level in enumerate(levels):
                shift = _shift(index, len(levels))
                pens, means, own = (
                    _placed(table[(table["measure"] == measure) & (table["treatment"] == level)], rows)
                    for table in (comparison.pens, comparison.means, differences)
                )
                _draw_dots(left, pens["value"] * unit.scale, shift, index)
                _draw_estimates(left, means[["mean", "low", "high"]] * unit.scale, shift, index)
                if index:
                    own = own[["difference", "low", "high"]] * unit.scale
                    _draw_estimates(right, own, _shift(index - 1, len(levels) - 1), index)
            right.axvline(0, color="black", linewidth=0.8, zorder=1)
            _label_rows(left, rows, unit.title)
            _label_rows(right, [""] * len(rows), unit.difference_title)
            left.set_xlim(left=0)
        minuend = comparison.name(levels[1]) if len(levels) == 2 else f"each {comparison.heading}"
        panels[0, 1].set_title(
            textwrap.fill(capitalised(f"{minuend} minus {comparison.name(levels[0])}"), 32)
        )
        _legend(figure, names)
    return stem.with_suffix(".png")


def plot_shares(series: Mapping[str, pd.DataFrame], behaviours: Sequence[str], stem: Path) -> Path:
    """Without treatments. A table has `behaviour`, `share`, `low` and `high`, of one recording or many."""
    height = _height(len(behaviours), len(series))
    height += legend_height(list(series), _WIDTH) if len(series) > 1 else 0
    with saved_figure(*for_print(stem), height=min(height, PAGE_HEIGHT), width=_WIDTH) as figure:
        axes = figure.subplots()
        for index, table in enumerate(series.values()):
            shift = _shift(index, len(series))
            shares = 100 * _placed(table.assign(zone=""), behaviours)[["share", "low", "high"]]
            if not shares.index.is_unique:
                _draw_dots(axes, shares["share"], shift, index)
                shares = shares.groupby(level=0).mean().assign(low=np.nan, high=np.nan)
            _draw_estimates(axes, shares, shift, index)
        _label_rows(axes, behaviours, unit_of("share").title)
        axes.set_xlim(0, 1.05 * axes.get_xlim()[1])
        if len(series) > 1:
            _legend(figure, list(series))
    return stem.with_suffix(".png")


def _height(rows: int, series: int) -> float:
    return 0.65 + max(0.5, rows * max(0.3, 0.13 * series + 0.06))


def _shift(index: int, count: int) -> float:
    return 0.8 * (index - (count - 1) / 2) / count


def _placed(table: pd.DataFrame, rows: Sequence[str]) -> pd.DataFrame:
    """The index is the row in the figure."""
    places = pd.Index(rows).get_indexer(row_names(table))
    return table.set_axis(places)[places >= 0]


def _draw_dots(axes: Axes, values: pd.Series, shift: float, index: int) -> None:
    axes.plot(values, values.index + shift, "o", color=colour(index), markersize=3, alpha=0.4, mew=0)


def _draw_estimates(axes: Axes, estimates: pd.DataFrame, shift: float, index: int) -> None:
    """The columns are the value and the ends of its interval."""
    value, low, high = estimates.to_numpy(float).T
    places = estimates.index.to_numpy() + shift
    axes.hlines(places, low, high, color=colour(index), linewidth=1.1)
    axes.plot(value, places, linestyle="", markersize=4.5, **marker(index))


def _label_rows(axes: Axes, rows: Sequence[str], title: str) -> None:
    axes.set_yticks(range(len(rows)), list(map(class_title, rows)))
    for row in range(1, len(rows), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f3f4f6", linewidth=0, zorder=0)
    axes.set(xlabel=title, ylim=(len(rows) - 0.5, -0.5))
    axes.tick_params(axis="y", length=0)
    axes.locator_params(axis="x", nbins=5)
    axes.yaxis.grid(False)
    axes.spines["left"].set_visible(False)


def _legend(figure: Figure, names: Sequence[str]) -> None:
    legend_below(
        figure, [Line2D([], [], markersize=4.5, **marker(place)) for place in range(len(names))], names
    )
