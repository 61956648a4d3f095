"""The density maps in plan view."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.image import AxesImage
from PIL import Image
from scipy.spatial import ConvexHull

from mmhen.recordings.floor.calibration import Floor
from mmhen.report.style import for_print, grid, grid_rows, saved_figure
from mmhen.report.tables import Picture

if TYPE_CHECKING:
    from mmhen.behaviour.measures.collector import RecordingMeasures

_MAPS_PER_FIGURE = 6
_MAX_MAPS = 24
_PICTURE_SIDE = 700


def plot_plans(
    measures: Sequence["RecordingMeasures"], name: str, labels: Mapping[str, str], folder: Path
) -> list[Picture]:
    """The maps of one class, for each recording that has a floor. All share one scale."""
    mapped = [one for one in measures if one.picture_data["plan_map"]]
    shown = mapped[:_MAX_MAPS]
    maps = [one.picture_data["plan_map"].birds_per_m2[name] for one in shown]
    scale = Normalize(0, max([1e-9, *(np.nan_to_num(cells).max() for cells in maps)]))
    tallest = max((cells.shape[0] / cells.shape[1] for cells in maps), default=1)
    caption = (
        "The floor seen from above, with the mean number of birds on each square metre. The measured "
        "points and their outline are shown in red."
    )
    caption += " The other recordings are in density_floor.csv." if len(mapped) > len(shown) else ""
    pictures = []
    for number, first in enumerate(range(0, len(shown), _MAPS_PER_FIGURE), 1):
        part = shown[first : first + _MAPS_PER_FIGURE]
        across = min(len(part), 2)
        stem = folder / f"floor_plan{number if first else ''}"
        height = grid_rows(len(part), across) * (min(5.6 / across * tallest, 4.5) + 0.7)
        with saved_figure(*for_print(stem), height=height) as figure:
            panels = grid(figure, len(part), across)
            images = [_draw_plan(axes, one, name, scale) for axes, one in zip(panels, part, strict=True)]
            for axes, one in zip(panels, part, strict=True):
                axes.set_title(textwrap.fill(labels[one.recording.name], 40))
            figure.colorbar(images[0], ax=panels, shrink=0.8, label="Birds per m²")
        pictures.append(Picture(stem.with_suffix(".png"), caption))
    return pictures


def _draw_plan(axes: Axes, measures: "RecordingMeasures", name: str, scale: Normalize) -> AxesImage:
    floor = measures.picture_data["floor"]
    plan = measures.picture_data["plan_map"]
    cells = plan.birds_per_m2[name]
    low = plan.corner_m
    high = low + np.array(cells.shape[::-1]) * plan.cell_m
    extent = (low[0], high[0], low[1], high[1])
    opacity = None
    if measures.background:
        with Image.open(measures.background) as frame:
            grey = _from_above(np.asarray(frame.convert("L")), floor, low, high)
        axes.imshow(grey, cmap="gray", vmin=-40, vmax=255, extent=extent, origin="lower")
        opacity = 0.75 * np.sqrt(np.nan_to_num(cells / scale.vmax).clip(0, 0.3) / 0.3)
    image = axes.imshow(cells, "viridis", scale, alpha=opacity, extent=extent, origin="lower")
    corners = ConvexHull(floor.points.metres).vertices
    axes.plot(*floor.points.metres[[*corners, corners[0]]].T, color="red", linewidth=0.7)
    axes.plot(*floor.points.metres.T, "o", color="red", markersize=3)
    for zone, mask in measures.zones.items():
        outlines = cv2.findContours(mask.crop().astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
        for outline in outlines:
            places = floor.to_metres(outline[:, 0] + (mask.left + 0.5, mask.top + 0.5))
            axes.plot(*places.T, color="white", linewidth=0.9)
            if np.isfinite(places).any():
                x, y = np.nanmean(places, axis=0)
                box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 1}
                axes.text(x, y, zone, ha="center", size="small", bbox=box, clip_on=True)
    margin = 0.02 * (high - low).max()
    axes.set(xlim=(low[0] - margin, high[0] + margin), ylim=(low[1] - margin, high[1] + margin))
    axes.set(xlabel="x (m)", ylabel="y (m)")
    # Whichever way the user counted y, the plan is not a mirror image of the pen.
    if np.linalg.det(floor.plane.matrix) > 0:
        axes.invert_yaxis()
    axes.grid(False)
    return image


def _from_above(grey: np.ndarray, floor: Floor, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The picture between two corners of the floor. It is NaN where the camera does not show it."""
    step_m = (high - low).max() / _PICTURE_SIDE
    places = np.stack(np.meshgrid(*map(np.arange, low + step_m / 2, high, (step_m, step_m))), axis=-1)
    pixels = np.nan_to_num(floor.plane.to_pixels(places) - 0.5, nan=-10).astype(np.float32)
    return cv2.remap(
        grey.astype(np.float32), pixels[..., 0], pixels[..., 1], cv2.INTER_LINEAR, borderValue=[np.nan]
    )
