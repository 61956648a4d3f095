"""A few test images with every model's masks, beside the labels and Otsu's thresholding."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from matplotlib.patches import Patch

from mmhen.imaging.draw import COLOURS, draw_instances
from mmhen.report.style import DPI, PAGE_HEIGHT, PAGE_WIDTH, for_print, grid_rows, legend_below, saved_figure
from mmhen.report.tables import Picture
from mmhen.structures import Instances

_SMALLEST_PANEL = 1.1
"""Inches. Rather than go below it, the figure grows longer than a page."""


class ExampleImage(NamedTuple):
    name: str
    pixels: np.ndarray
    labels: Instances
    found: Mapping[str, Instances]
    """By model, at its threshold."""


def otsu(pixels: np.ndarray) -> np.ndarray:
    """White where the grey level is above Otsu's threshold, and black elsewhere."""
    return cv2.threshold(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), 0, 255, cv2.THRESH_OTSU)[1]


def plot_side_by_side(examples: Sequence[ExampleImage], classes: Sequence[str], stem: Path) -> Picture:
    panels = 3 + len(examples[0].found)
    lines = grid_rows(panels, 6)
    columns = grid_rows(panels, lines)
    aspect_ratios = [
        example.pixels.shape[0] / example.pixels.shape[1] for example in examples for _ in range(lines)
    ]
    text_height = 0.25 * (len(aspect_ratios) + (len(classes) > 1))
    side = min(PAGE_WIDTH / columns, max((PAGE_HEIGHT - text_height) / sum(aspect_ratios), _SMALLEST_PANEL))
    with saved_figure(
        *for_print(stem), height=side * sum(aspect_ratios) + text_height, width=side * columns
    ) as figure:
        cells = figure.add_gridspec(
            len(aspect_ratios), columns, height_ratios=aspect_ratios, wspace=0, hspace=0
        )
        for row, example in enumerate(examples):
            for panel, (title, pixels) in enumerate(_panels(example, classes)):
                axes = figure.add_subplot(cells[row * lines + panel // columns, panel % columns])
                # OpenCV shrinks a picture many times faster than Matplotlib.
                scale = min(1, side * DPI / pixels.shape[1])
                small = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
                axes.imshow(small, cmap="gray", vmin=0, vmax=255, interpolation="none")
                axes.set_title(textwrap.fill(title, int(side * 18)), fontsize=6.5, pad=2)
                axes.axis("off")
        if len(classes) > 1:
            colours = [np.divide(COLOURS[label % len(COLOURS)], 255) for label in range(len(classes))]
            legend_below(figure, [Patch(color=tuple(colour)) for colour in colours], classes)
    names = ", ".join(example.name for example in examples)
    caption = (
        f"Each model is shown at its own threshold, with its count in brackets: {names}. Otsu's threshold "
        "separates bright from dark areas, and cannot separate one bird from the next."
    )
    return Picture(stem.with_suffix(".png"), caption)


def _panels(example: ExampleImage, classes: Sequence[str]) -> list[tuple[str, np.ndarray]]:
    labels, *models = (
        (
            f"{name} ({np.count_nonzero(~birds.ignored)})",
            draw_instances(example.pixels, birds, classes, captions=False),
        )
        for name, birds in [("Labels", example.labels), *example.found.items()]
    )
    return [("Image", example.pixels), labels, ("Otsu", otsu(example.pixels)), *models]
