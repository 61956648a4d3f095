"""Grad-CAM maps of several models on the same images."""

import textwrap
from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable

from mmhen.report.style import PAGE_WIDTH, saved_figure

_COLOUR_MAP = "turbo"
_NARROWEST_PANEL = 1.35
"""Inches. The figure grows past the page rather than its panels shrink below this."""

Maps = Mapping[str, Mapping[str, np.ndarray | None]]
"""For each model and image, a map from 0 to 1, or None where the model found no bird."""


def plot_explanations(images: Mapping[str, np.ndarray], maps: Maps, path: Path) -> None:
    """Each image has a row, which holds the image itself and then one panel for each model."""
    columns = 1 + len(maps)
    panel = max(_NARROWEST_PANEL, (PAGE_WIDTH - 0.4) / columns)
    heights = [panel * min(pixels.shape[0] / pixels.shape[1], 2) for pixels in images.values()]
    with saved_figure(path, width=panel * columns + 0.4, height=sum(heights) + 1.0) as figure:
        panels = figure.subplots(len(images), columns, squeeze=False, height_ratios=heights)
        for row, height, (name, pixels) in zip(panels, heights, images.items(), strict=True):
            row[0].imshow(pixels)
            row[0].set_ylabel(_wrapped(name, height), fontsize=7)
            for axes, by_image in zip(row[1:], maps.values(), strict=True):
                _draw_map(axes, pixels, by_image[name])
        for axes, title in zip(panels[0], ["Image", *maps], strict=True):
            axes.set_title(_wrapped(title, panel))
        for axes in panels.flat:
            axes.set(xticks=[], yticks=[], frame_on=False)
        figure.colorbar(
            ScalarMappable(cmap=_COLOUR_MAP),
            ax=panels,
            location="bottom",
            fraction=0.1 / sum(heights),
            pad=0.05 / sum(heights),
            aspect=30,
            label="Grad-CAM, as a share of each panel's peak",
        )


def _draw_map(axes: Axes, pixels: np.ndarray, heat: np.ndarray | None) -> None:
    # In grey, so that a thermal palette is not taken for the map.
    axes.imshow(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cmap="gray", vmin=0, vmax=255)
    if heat is None:
        label = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85}
        axes.text(0.5, 0.5, "No bird found", transform=axes.transAxes, ha="center", va="center", bbox=label)
    else:
        axes.imshow(heat, cmap=_COLOUR_MAP, vmin=0, vmax=1, alpha=0.55)


def _wrapped(name: str, inches: float) -> str:
    return textwrap.fill(name, max(8, int(inches * 13)))
