"""How training went: losses and validation AP against the epoch."""

import math
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mmhen.report.style import line, saved_figure

LOSSES = {
    "loss": "Total loss",
    "loss_rpn_cls": "RPN class loss",
    "loss_rpn_bbox": "RPN box loss",
    "loss_cls": "Class loss",
    "loss_bbox": "Box loss",
    "loss_mask": "Mask loss",
}
AP_COLUMNS = {"segm_AP": "Mask AP", "segm_AP50": "Mask AP50", "bbox_AP": "Box AP"}


def plot_history(history: pd.DataFrame, path: Path) -> None:
    """One run's validation AP, and each loss on training and, where it was followed, validation data."""
    panels = {"Validation AP": AP_COLUMNS} | {
        title: {f"train_{loss}": "Training", f"val_{loss}": "Validation"} for loss, title in LOSSES.items()
    }
    drawn = {title: columns for title, columns in panels.items() if any(_has(history, c) for c in columns)}
    with saved_figure(path, height=2.2 * max(1, math.ceil(len(drawn) / 4)), width=9) as figure:
        for axes, (title, columns) in zip(_grid(figure, len(drawn), 4), drawn.items(), strict=True):
            for index, (column, label) in enumerate(columns.items()):
                _plot(axes, history, column, index, label)
            axes.set(title=title, xlabel="Epoch", ylim=(0, None))
            axes.legend()


def _has(history: pd.DataFrame, column: str) -> bool:
    return column in history and bool(history[column].notna().any())


def _grid(figure: Figure, panels: int, across: int) -> list[Axes]:
    rows = math.ceil(panels / across)
    return [figure.add_subplot(rows, min(panels, across), place + 1) for place in range(panels)]


def _plot(axes: Axes, history: pd.DataFrame, column: str, index: int, label: str | None = None) -> None:
    if _has(history, column):
        known = history.dropna(subset=column)
        # Without a marker, a single validation would not show.
        marker = "." if len(known) < 15 else None
        axes.plot(known["epoch"], known[column], label=label, marker=marker, **line(index))
