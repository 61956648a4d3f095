"""The surface temperatures of the birds in one frame."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from mmhen.imaging.overlap import mask_areas, mask_intersections
from mmhen.structures import Mask, Size, ThermalFrame
from mmhen.temperature.bars import find_bars

# As shares of a bird's breadth, which is the square root of its area.
MARGIN_SHARE = 0.04
HOTTEST_SHARE = 0.05
MIN_CELLS = 9
_MAX_SHARE_BELOW_SCALE = 0.05
_UNKNOWN = "mostly under an overlay, or of unknown temperature"
_TOO_NARROW = "too narrow for a hottest region"
NO_CELLS = Mask(0, 0, 0, 0, b"")


class Surface(NamedTuple):
    """In °C, with NaN for what is not known."""

    mean_c: float = math.nan
    median_c: float = math.nan
    max_c: float = math.nan
    hottest_c: float = math.nan
    """The mean of the hottest small square, wherever on the bird it lies."""
    at_least: bool = False
    """Part of the bird is hotter than the scale goes, so every figure is a lower bound."""
    pixels: int = 0
    """How many cells of the temperature grid were measured."""
    note: str = ""
    """Why a figure is missing."""
    bar_share: float = math.nan
    """The share of the known cells within the margin that were left out as cage bars."""


class BirdMeasurement(NamedTuple):
    surface: Surface
    cells: Mask
    """What was measured, on the temperature grid."""
    hottest: tuple[int, int, int, int] | None = None
    """Left, top, right and bottom of the hottest square on that grid."""
    bars: Mask = NO_CELLS
    breadth: float = 0


def measure_birds(
    frame: ThermalFrame, masks: Sequence[Mask], groups: Sequence[bool], margin: float | None = None
) -> list[BirdMeasurement]:
    """`masks` lie on the temperature grid. `margin` is in the picture's pixels, or suits each bird."""
    assert frame.celsius is not None
    breadths = np.sqrt(mask_areas(masks))
    lone = breadths[~np.asarray(groups, dtype=bool)]
    # One size of square for all: a smaller one would read hotter, and a huddle's would read colder.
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
        return BirdMeasurement(Surface(note=_UNKNOWN), NO_CELLS)
    bars = find_bars(frame.celsius, mask, breadth)
    clear = known & ~bars
    if clear.sum() < MIN_CELLS:
        return BirdMeasurement(Surface(note="too few pixels between the bars"), NO_CELLS)

    measured = _summarise(frame, mask, clear, breadth)
    surface = measured.surface._replace(bar_share=float(bars[known].mean()))
    return measured._replace(surface=surface, bars=Mask.from_pixels(bars, mask.left, mask.top))


def measure_region(frame: ThermalFrame, mask: Mask, bird: BirdMeasurement | None) -> Surface:
    """A small part of a bird, such as an eye, or a single cell. It has no margin."""
    assert frame.celsius is not None
    known = mask.crop() & np.isfinite(frame.celsius[mask.window])
    if 2 * known.sum() < max(1, mask.area):
        return Surface(note=_UNKNOWN)
    clear = known
    # A single cell is the one that the person chose.
    if bird and mask.area > 1:
        clear = known & ~bird.bars.to_pixels(Size(*frame.celsius.shape))[mask.window]
    if not clear.any():
        return Surface(note="behind a cage bar")
    surface = _summarise(frame, mask, clear, bird.breadth if bird else 0).surface
    if surface.note == _TOO_NARROW:
        surface = surface._replace(hottest_c=surface.mean_c, note="")
    return surface._replace(bar_share=float(1 - clear.sum() / known.sum()))


def _summarise(frame: ThermalFrame, mask: Mask, clear: np.ndarray, breadth: float) -> BirdMeasurement:
    """The figures of the `clear` cells of the mask's crop."""
    assert frame.celsius is not None
    celsius = frame.celsius[mask.window]
    values = celsius[clear].astype(float)
    too_hot, too_cold = (
        0.0 if beyond is None else float(beyond[mask.window][clear].mean())
        for beyond in (frame.at_least, frame.at_most)
    )
    if too_cold > 0.9:
        return BirdMeasurement(Surface(note="colder than the scale goes"), NO_CELLS)
    hottest_c, square = _hottest_region(celsius, clear, breadth)
    median_c = float(np.median(values))
    surface = Surface(values.mean(), median_c, values.max(), hottest_c, too_hot > 0, len(values))
    if square is None:
        surface = surface._replace(note=_TOO_NARROW)
    if too_cold > _MAX_SHARE_BELOW_SCALE:
        median_c = median_c if too_cold < 0.5 else math.nan
        surface = surface._replace(
            mean_c=math.nan, median_c=median_c, note="partly colder than the scale goes"
        )
    left = mask.left
    top = mask.top
    square = square and (square[0] + left, square[1] + top, square[2] + left, square[3] + top)
    return BirdMeasurement(surface, Mask.from_pixels(clear, left, top), square, breadth=breadth)


def _edge_distance(inside: np.ndarray) -> np.ndarray:
    """Each pixel's distance from the outside: 1 on the edge."""
    padded = np.pad(inside, 1).astype(np.uint8)
    return cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[1:-1, 1:-1]


def _hottest_region(
    celsius: np.ndarray, clear: np.ndarray, breadth: float
) -> tuple[float, tuple[int, int, int, int] | None]:
    """The highest mean of a small square of which two thirds can be measured, and that square."""
    side = max(3, int(HOTTEST_SHARE * breadth) | 1)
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
