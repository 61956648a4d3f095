"""Training curves: losses and validation AP against the epoch."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from mmhen.report.style import (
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

LOSSES = {
    "loss": "Total loss",
    "loss_rpn_cls": "RPN class loss",
    "loss_rpn_bbox": "RPN box loss",
    "loss_cls": "Class loss",
    "loss_bbox": "Box loss",
    "loss_mask": "Mask loss",
}
AP_COLUMNS = {"segm_AP": "Mask AP", "segm_AP50": "Mask AP50", "bbox_AP": "Box AP"}

_SPLIT_NAMES = {"train": "Training", "val": "Validation"}

Histories = Mapping[str, Sequence[pd.DataFrame]]
"""Each row has one history for each seed. A row of results has none, but keeps its colour."""


def plot_history(history: pd.DataFrame, path: Path) -> None:
    """One run's validation AP, and each loss on training and, where it was followed, validation data."""
    panels = {"Validation AP": AP_COLUMNS} | {
        title: {f"train_{loss}": "Training", f"val_{loss}": "Validation"} for loss, title in LOSSES.items()
    }
    drawn = {
        title: columns for title, columns in panels.items() if any(_has_values(history, c) for c in columns)
    }
    with saved_figure(path, height=2.2 * grid_rows(len(drawn), 4), width=9) as figure:
        for axes, (title, columns) in zip(grid(figure, len(drawn), 4), drawn.items(), strict=True):
            for index, (column, label) in enumerate(columns.items()):
                _plot_column(axes, history, column, label=label, **line(index))
            axes.set(title=title, xlabel="Epoch")
            axes.legend()


def plot_ap_by_epoch(histories: Histories, stem: Path) -> Picture:
    legend = {
        name: Line2D([], [], **line(index)) for index, (name, seeds) in enumerate(histories.items()) if seeds
    }
    with saved_figure(*for_print(stem), height=2.3 + legend_height(list(legend))) as figure:
        for axes, (column, title) in zip(grid(figure, 3, 3), AP_COLUMNS.items(), strict=True):
            for index, seeds in enumerate(histories.values()):
                for history in seeds:
                    _plot_column(axes, history, column, **line(index))
            axes.set(ylabel=title, xlabel="Epoch")
        legend_below(figure, list(legend.values()), list(legend))
    return Picture(
        stem.with_suffix(".png"), "AP on the validation split during training, with one line for each seed."
    )


def plot_losses(histories: Histories, stem: Path) -> Picture:
    all_histories = [history for seeds in histories.values() for history in seeds]
    losses = [
        loss for loss in LOSSES if any(_has_values(history, f"train_{loss}") for history in all_histories)
    ]
    splits: dict[str, dict[str, Any]] = {"train": {}, "val": {"linestyle": ":", "markerfacecolor": "white"}}
    legend = [
        (Line2D([], [], color=colour(index)), name)
        for index, (name, seeds) in enumerate(histories.items())
        if seeds
    ]
    caption = "Losses on the training split"
    if any(_has_values(history, "val_loss") for history in all_histories):
        legend += [
            (Line2D([], [], color="grey", **splits[split]), name) for split, name in _SPLIT_NAMES.items()
        ]
        caption += " (solid) and the validation split (dotted)"
    handles, names = zip(*legend, strict=True)
    with saved_figure(
        *for_print(stem), height=2 * grid_rows(len(losses), 3) + legend_height(names)
    ) as figure:
        for axes, loss in zip(grid(figure, len(losses), 3), losses, strict=True):
            for index, seeds in enumerate(histories.values()):
                for history in seeds:
                    for split, style in splits.items():
                        _plot_column(axes, history, f"{split}_{loss}", color=colour(index), **style)
            axes.set(ylabel=LOSSES[loss], xlabel="Epoch")
        legend_below(figure, handles, names)
    return Picture(stem.with_suffix(".png"), f"{caption}, with one line for each seed.")


def _has_values(history: pd.DataFrame, column: str) -> bool:
    return column in history and bool(history[column].notna().any())


def _plot_column(axes: Axes, history: pd.DataFrame, column: str, **style: Any) -> None:
    if _has_values(history, column):
        known = history.dropna(subset=column)
        # Without a marker, a single validation would not show.
        axes.plot(known["epoch"], known[column], marker="." if len(known) < 15 else None, **style)
        axes.update_datalim([(0, 0)])
