"""The surface temperatures of the birds in one frame."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from mmhen.imaging.overlap import mask_areas, mask_intersections
from mmhen.structures import Mask, Size, ThermalFrame

# As shares of a bird's breadth, which is the square root of its area.
MARGIN_SHARE = 0.04
HEAD_SHARE = 0.05
MAX_BAR_SHARE = 0.16
MAX_BAR_SHARE_OF_FRAME = 0.03
BAR_COLDER_C = 0.7
MIN_CELLS = 9
_MAX_SHARE_BELOW_SCALE = 0.05
NO_CELLS = Mask(0, 0, 0, 0, b"")


class Surface(NamedTuple):
    """In °C, with NaN for what is not known."""

    mean_c: float = math.nan
    median_c: float = math.nan
    max_c: float = math.nan
    head_c: float = math.nan
    at_least: bool = False
    """Part of the bird is hotter than the scale goes, so every figure is a lower bound."""
    pixels: int = 0
    """How many cells of the temperature grid were measured."""
    note: str = ""
    """Why a figure is missing."""


class BirdMeasurement(NamedTuple):
    surface: Surface
    cells: Mask
    """What was measured, on the temperature grid."""
    head: tuple[int, int, int, int] | None = None
    """Left, top, right and bottom on that grid."""


def measure_birds(
    frame: ThermalFrame, masks: Sequence[Mask], groups: Sequence[bool], margin: float | None = None
) -> list[BirdMeasurement]:
    """`masks` lie on the temperature grid. `margin` is in the picture's pixels, or suits each bird."""
    assert frame.celsius is not None
    breadths = np.sqrt(mask_areas(masks))
    lone = breadths[~np.asarray(groups, dtype=bool)]
    # One size of head for all: a smaller one would read hotter, and a huddle's would read colder.
    typical = np.percentile(lone, 75) if len(lone) else np.median(breadths) / 2 if len(masks) else 0
    cells_per_pixel = frame.celsius.shape[1] / frame.size.width
    measured = []
    for mask, own, breadth in zip(
        masks, _without_overlaps(masks), np.minimum(2 * breadths, typical), strict=True
    ):
        edge = (
            max(1, round(MARGIN_SHARE * breadth))
            if margin is None
            else math.ceil(margin * cells_per_pixel - 1e-6)
        )
        measured.append(_measure(frame, mask, own, edge, float(breadth)))
    return measured


def _without_overlaps(masks: Sequence[Mask]) -> list[np.ndarray]:
    """Each crop less the pixels that another mask claims too. A bird inside a larger mask keeps its own."""
    crops = [mask.crop().copy() for mask in masks]
    shared = mask_intersections(masks, masks)
    areas = mask_areas(masks)
    for one, other in zip(*np.nonzero(shared), strict=True):
        inside = shared[one, other] > areas[one] / 2 and (areas[one], one) < (areas[other], other)
        if one != other and not inside:
            first = masks[one]
            second = masks[other]
            rows, columns = np.nonzero(second.crop())
            rows = rows + second.top - first.top
            columns = columns + second.left - first.left
            within = (rows >= 0) & (rows < first.height) & (columns >= 0) & (columns < first.width)
            crops[one][rows[within], columns[within]] = False
    return crops


def _measure(frame: ThermalFrame, mask: Mask, own: np.ndarray, edge: int, breadth: float) -> BirdMeasurement:
    assert frame.celsius is not None
    inner = _edge_distance(own) > edge
    if inner.sum() < MIN_CELLS:
        return BirdMeasurement(Surface(note="too few pixels inside the margin"), NO_CELLS)
    celsius = frame.celsius[mask.window]
    known = inner & np.isfinite(celsius)
    if known.sum() < max(MIN_CELLS, inner.sum() / 2):
        return BirdMeasurement(Surface(note="mostly under an overlay, or of unknown temperature"), NO_CELLS)
    clear = known & ~_cage_bars(
        celsius, own, breadth, max(7, MAX_BAR_SHARE_OF_FRAME * max(frame.celsius.shape))
    )
    if clear.sum() < MIN_CELLS:
        return BirdMeasurement(Surface(note="too few pixels between the bars"), NO_CELLS)

    values = celsius[clear].astype(float)
    cells = Mask.from_pixels(clear, mask.left, mask.top)
    too_hot, too_cold = (
        0.0 if beyond is None else float(beyond[mask.window][clear].mean())
        for beyond in (frame.at_least, frame.at_most)
    )
    if too_cold > 0.9:
        return BirdMeasurement(Surface(note="colder than the scale goes"), NO_CELLS)
    head_c, head = _hottest_region(celsius, clear, breadth)
    surface = Surface(values.mean(), float(np.median(values)), values.max(), head_c, too_hot > 0, len(values))
    if head is None:
        surface = surface._replace(note="too narrow for a head region")
    if too_cold > _MAX_SHARE_BELOW_SCALE:
        median_c = surface.median_c if too_cold < 0.5 else math.nan
        surface = surface._replace(
            mean_c=math.nan, median_c=median_c, note="partly colder than the scale goes"
        )
    left = mask.left
    top = mask.top
    return BirdMeasurement(
        surface, cells, head and (head[0] + left, head[1] + top, head[2] + left, head[3] + top)
    )


def _edge_distance(inside: np.ndarray) -> np.ndarray:
    """Each pixel's distance from the outside: 1 on the edge."""
    padded = np.pad(inside, 1).astype(np.uint8)
    return cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[1:-1, 1:-1]


def _cage_bars(celsius: np.ndarray, inside: np.ndarray, breadth: float, widest: float) -> np.ndarray:
    """Thin, straight lines across the bird that are colder than both sides, with their blurred rims."""
    side = max(5, round(min(MAX_BAR_SHARE * breadth, widest)) | 1)
    known = inside & np.isfinite(celsius)
    # With a cold surround, the bird's own cool rim is no valley.
    bird = np.pad(np.where(known, celsius, -1e3).astype(np.float32), side, constant_values=-1e3)
    depth = cv2.morphologyEx(bird, cv2.MORPH_BLACKHAT, np.ones((side, side), np.uint8))[
        side:-side, side:-side
    ]
    # Compression leaves colours on a thin bar that are on no scale. They must not break its line.
    valleys = (inside & (depth > max(BAR_COLDER_C, 3 * np.median(depth[known])))).astype(np.uint8)
    shortest = max(6, round(0.2 * breadth))
    lines = cv2.HoughLinesP(valleys, 1, math.pi / 180, shortest, minLineLength=shortest, maxLineGap=2)
    if lines is None:
        return np.zeros_like(inside)
    edge_distance = _edge_distance(inside)
    bars = np.zeros_like(valleys)
    for x1, y1, x2, y2 in lines.reshape(-1, 4).tolist():
        # A fold of plumage is a valley too, but it ends within the bird, or runs along its edge.
        ends = max(edge_distance[y1, x1], edge_distance[y2, x2])
        middle = edge_distance[(y1 + y2) // 2, (x1 + x2) // 2]
        if math.hypot(x2 - x1, y2 - y1) > 0.8 * breadth or ends < min(middle, side):
            cv2.line(bars, (x1, y1), (x2, y2), 1, side // 2 + 1)
    rim = 2 * max(1, side // 10) + 1
    return cv2.dilate(bars & valleys, np.ones((rim, rim), np.uint8)) > 0


def _hottest_region(
    celsius: np.ndarray, clear: np.ndarray, breadth: float
) -> tuple[float, tuple[int, int, int, int] | None]:
    """The highest mean of a small square of which two thirds can be measured, and that square."""
    side = max(3, int(HEAD_SHARE * breadth) | 1)
    sums, counts = (
        cv2.boxFilter(layer.astype(float), -1, (side, side), normalize=False, borderType=cv2.BORDER_CONSTANT)
        for layer in (np.where(clear, celsius, 0), clear)
    )
    enough = clear & (3 * counts.round() >= 2 * side * side)
    if not enough.any():
        return math.nan, None
    means = np.where(enough, sums / np.maximum(counts, 1), -np.inf)
    row, column = divmod(int(means.argmax()), means.shape[1])
    left = column - side // 2
    top = row - side // 2
    return float(means[row, column]), (left, top, left + side, top + side)


def clear_of_birds(masks: Sequence[Mask], grid: Size) -> np.ndarray:
    """The cells that lie well away from every bird."""
    birds = np.zeros(grid, np.uint8)
    for mask in masks:
        birds[mask.window] |= mask.crop()
    side = 2 * max(2, round(0.01 * max(grid))) + 1
    return cv2.dilate(birds, np.ones((side, side), np.uint8)) == 0


def background_c(frame: ThermalFrame, cells: np.ndarray) -> float:
    """The median, which a warm feeder hardly moves. NaN if it lies beyond the scale, or little is in view."""
    assert frame.celsius is not None
    whole = cells.sum()
    cells = cells & np.isfinite(frame.celsius)
    # Some cameras paint all that is cool in a colour that is not on the bar. What is left is the warm part.
    if frame.method == "estimated" and cells.sum() < whole / 2:
        return math.nan
    beyond = (flags[cells] for flags in (frame.at_least, frame.at_most) if flags is not None)
    if cells.sum() < 4 * MIN_CELLS or any(flags.mean() >= 0.5 for flags in beyond):
        return math.nan
    return float(np.median(frame.celsius[cells]))
