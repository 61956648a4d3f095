"""Several models' test scores as figures for print."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from mmhen.evaluation.coco import RECALL_LEVELS
from mmhen.evaluation.intervals import Estimate
from mmhen.evaluation.precision import ratio
from mmhen.evaluation.report.estimates import metric_title
from mmhen.evaluation.scores import Scores
from mmhen.report.cells import format_count
from mmhen.report.style import (
    PAGE_WIDTH,
    colour,
    for_print,
    grid,
    grid_rows,
    legend_below,
    legend_height,
    line,
    saved_figure,
)
from mmhen.report.tables import Picture


def plot_differences(
    rows: Mapping[str, Scores], baseline: str, metrics: Sequence[str], stem: Path
) -> Picture:
    others = {name: index for index, name in enumerate(rows) if name != baseline}
    with saved_figure(*for_print(stem), height=0.9 + 0.3 * len(others)) as figure:
        panels = figure.subplots(1, len(metrics), sharey=True, squeeze=False)[0]
        for axes, metric in zip(panels, metrics, strict=True):
            axes.axvline(0, color="black", linewidth=0.8)
            for place, (name, index) in enumerate(others.items()):
                value, errors = _error_bars([rows[name].difference(rows[baseline], metric)])
                axes.errorbar(
                    value, [place], xerr=errors, fmt="o", markersize=4, capsize=2, color=colour(index)
                )
            axes.set(title=metric_title(metric), ylim=(len(others) - 0.5, -0.5))
            axes.set_yticks(range(len(others)), list(others))
            axes.xaxis.set_major_locator(MaxNLocator(3))
        figure.supxlabel(f"Difference from {baseline}", fontsize="medium")
    caption = (
        f"Paired differences from {baseline}, with 95% intervals. A difference whose interval includes 0 "
        "may be due to chance."
    )
    return Picture(stem.with_suffix(".png"), caption)


def plot_classes(rows: Mapping[str, Scores], metrics: Sequence[str], stem: Path) -> Picture:
    classes = next(iter(rows.values())).classes
    names = list(rows)
    columns = len(metrics) if len(classes) * len(rows) <= 8 and len(classes) <= 2 else 1
    width = 0.8 / len(rows)
    height = 2 * grid_rows(len(metrics), columns) + legend_height(names)
    with saved_figure(*for_print(stem), height=height) as figure:
        for axes, metric in zip(grid(figure, len(metrics), columns), metrics, strict=True):
            for index, scores in enumerate(rows.values()):
                values, errors = _error_bars([scores.estimate(metric, name) for name in classes])
                places = np.arange(len(classes)) - 0.4 + width * (index + 0.5)
                whiskers = {"elinewidth": 0.8, "capthick": 0.8, "ecolor": "#444444"}
                axes.bar(
                    places,
                    values,
                    width * 0.92,
                    yerr=errors,
                    capsize=2,
                    color=colour(index),
                    error_kw=whiskers,
                )
            axes.set(ylabel=metric_title(metric), ylim=(0, 1.02), xlim=(-0.6, len(classes) - 0.4))
            axes.set_xticks(range(len(classes)), [textwrap.fill(name, 18) for name in classes])
            axes.xaxis.grid(False)
        legend_below(figure, [Patch(color=colour(index)) for index in range(len(rows))], names)
    return Picture(
        stem.with_suffix(".png"),
        "Scores for each class, with 95% intervals. MIoU is the mean IoU of matched masks.",
    )


def plot_precision_recall(rows: Mapping[str, Scores], stem: Path) -> Picture:
    classes = next(iter(rows.values())).classes
    names = list(rows)
    columns = 2 if len(classes) == 4 else 3
    width = PAGE_WIDTH if len(classes) > 1 else PAGE_WIDTH / 2
    height = 2.6 * grid_rows(len(classes), columns) + legend_height(names, width)
    with saved_figure(*for_print(stem), height=height, width=width) as figure:
        for label, (axes, name) in enumerate(zip(grid(figure, len(classes), columns), classes, strict=True)):
            for index, scores in enumerate(rows.values()):
                axes.plot(RECALL_LEVELS, scores.curves[label], drawstyle="steps-pre", **line(index))
                point = [scores.estimate(metric, name).value for metric in ("recall", "precision")]
                axes.plot(*np.array(point, dtype=float), "o", color=colour(index), markersize=4)
            axes.set(title=name, xlabel="Recall", ylabel="Precision", xlim=(0, 1.02), ylim=(0, 1.02))
        legend_below(figure, [Line2D([], [], **line(index)) for index in range(len(rows))], names)
    caption = "Precision against recall at an IoU above 0.5. A dot marks each model's own threshold."
    return Picture(stem.with_suffix(".png"), caption)


def plot_confusion(rows: Mapping[str, Scores], stem: Path) -> Picture:
    classes = next(iter(rows.values())).classes
    columns = 4 if len(classes) == 1 else 2
    side = 1.2 + 0.3 * len(classes) + 0.04 * np.clip(max(map(len, classes)), 10, 40)
    width = PAGE_WIDTH * min(len(rows) / columns, 1) if len(rows) > 1 else 3.5
    with saved_figure(*for_print(stem), height=side * grid_rows(len(rows), columns), width=width) as figure:
        for axes, (name, scores) in zip(grid(figure, len(rows), columns), rows.items(), strict=True):
            counts = scores.confusion
            shares = np.nan_to_num(ratio(counts, counts.sum(axis=1, keepdims=True)))
            # False alarms are no share of any labelled birds.
            shares[-1] = 0
            axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
            for row, column in list(np.ndindex(counts.shape))[:-1]:
                text_colour = "white" if shares[row, column] > 0.6 else "black"
                axes.text(
                    column,
                    row,
                    format_count(counts[row, column]),
                    ha="center",
                    va="center",
                    color=text_colour,
                )
            axes.set_xticks(
                range(len(counts)), [*classes, "missed"], rotation=35, ha="right", rotation_mode="anchor"
            )
            axes.set_yticks(range(len(counts)), [*classes, "no bird"])
            axes.set(title=textwrap.fill(name, 72 // columns), xlabel="Detected as", ylabel="Labelled as")
            axes.grid(False)
    caption = (
        "What each labelled bird was detected as, at each model's own threshold. The shade of a cell shows "
        "its share of the row."
    )
    return Picture(stem.with_suffix(".png"), caption)


def _error_bars(estimates: Sequence[Estimate]) -> tuple[np.ndarray, np.ndarray]:
    """The values, and the lengths of their lower and upper error bars. NaN is not drawn."""
    value, low, high, _ = np.array(estimates, dtype=float).T
    return value, np.array([value - low, high - value])
