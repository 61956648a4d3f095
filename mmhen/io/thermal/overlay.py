"""What a camera draws over its pictures: where the bar, its labels and other text lie."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from mmhen.errors import InputError, option_name
from mmhen.imaging.colour_bar import ColourBar, find_bars, is_scale
from mmhen.imaging.palette import Palette, named_palette
from mmhen.imaging.zones import Zone, outside_zones
from mmhen.io.thermal import reasons
from mmhen.io.thermal.bar_labels import Label, LabelState, labels_of, units_shown
from mmhen.io.thermal.ocr import Text, find_texts, has_ocr
from mmhen.io.thermal.options import ThermalOptions, to_celsius
from mmhen.io.thermal.reasons import NoScaleError
from mmhen.structures import Size

_LOWEST_FAHRENHEIT = 40
"""A bar in a hen house that starts here or higher is hardly in °C."""
_PLAUSIBLE_C = (-10, 100)
"""A speck of the scene can pass for a minus sign or a 1 before a label. That takes most labels past these."""


@dataclass(frozen=True, eq=False)
class OverlayState:
    """An `Overlay` as plain data."""

    colours: np.ndarray
    bar: Zone | None
    covered: np.ndarray
    scene_pixels: int
    labels: tuple[LabelState, LabelState] | None
    unit: str | None
    checked_labels: tuple[LabelState | None, ...]


@dataclass(eq=False)
class Overlay:
    palette: Palette
    bar: ColourBar | None
    covered: np.ndarray
    """True where the overlay hides the scene."""
    scene_pixels: int
    """How many are neither covered nor excluded."""
    labels: tuple[Label, Label] | None
    """At the cold and the hot end. None where the range is given."""
    unit: str | None
    checked_labels: tuple[Label | None, ...] = (None, None)
    """Where the range is given: the label at each end that it is checked against, if one was found."""

    def state(self) -> OverlayState:
        labels = (self.labels[0].state(), self.labels[1].state()) if self.labels else None
        bar = self.bar.zone if self.bar else None
        checked = tuple(label.state() if label else None for label in self.checked_labels)
        colours = self.palette.colours
        return OverlayState(colours, bar, self.covered, self.scene_pixels, labels, self.unit, checked)

    @classmethod
    def from_state(cls, state: OverlayState) -> "Overlay":
        labels = (Label(*state.labels[0]), Label(*state.labels[1])) if state.labels else None
        bar = ColourBar(state.bar) if state.bar else None
        checked = tuple(Label(*label) if label else None for label in state.checked_labels)
        palette = Palette(state.colours)
        return cls(palette, bar, state.covered, state.scene_pixels, labels, state.unit, checked)

    def update_palette(self, pixels: np.ndarray) -> bool:
        """Take up the bar's colours in this frame. False if the bar is not there any more."""
        if self.bar is None:
            return True
        colours = self.bar.colours(pixels)
        change = np.abs(colours - self.palette.colours).mean()
        if 3 < change <= 12:
            self.palette = Palette(colours)
        return bool(change <= 12)

    def range_c(self, pixels: np.ndarray, options: ThermalOptions) -> tuple[float, float]:
        if self.labels is None:
            assert options.range
            low, high = options.range
            unit: str | None = options.unit
            if unit is None and low >= _LOWEST_FAHRENHEIT:
                if self.unit is None:
                    raise NoScaleError(reasons.no_unit())
                unit = self.unit
        else:
            cold, hot = (label.read(pixels) for label in self.labels)
            # A lost decimal point or digit shows as two labels that are written unalike.
            if not cold or not hot or cold.decimals != hot.decimals or cold.value >= hot.value:
                raise NoScaleError(reasons.unreadable_label())
            low = cold.value
            high = hot.value
            unit = self.unit or options.unit
            if unit is None and (low >= _LOWEST_FAHRENHEIT or high > 70):
                raise NoScaleError(reasons.no_unit())
            if not _PLAUSIBLE_C[0] <= to_celsius(low, unit) < to_celsius(high, unit) <= _PLAUSIBLE_C[1]:
                raise NoScaleError(reasons.implausible_range())
        return to_celsius(low, unit), to_celsius(high, unit)


def find_overlay(pixels: np.ndarray, options: ThermalOptions, path: Path) -> Overlay:
    bars = [] if options.palette else _candidate_bars(pixels, options.bar, path)
    if not options.range and not has_ocr():
        raise NoScaleError(reasons.no_ocr())
    texts = [text for text in find_texts(pixels) if _is_text(text, pixels)] if has_ocr() else []
    labelled = [(bar, labels_of(bar, texts)) for bar in bars]
    bar, found = min(labelled, key=lambda pair: pair[1].count(None), default=(None, (None, None)))
    cold, hot = (Label.beside(text.zone, bar.zone) if bar and text else None for text in found)
    if not options.range and not (cold and hot):
        raise NoScaleError(reasons.no_labels())

    luma = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    covered = _letterbox(pixels)
    for text in texts:
        covered[_with_plate(luma, text.zone)] = True
    for zone in ([bar.zone] if bar else []) + [label.zone for label in (cold, hot) if label]:
        covered[_window(zone, 3 + min(zone.width, zone.height) // 5)] = True
    units = units_shown([text for text in found if text]) or units_shown(texts)
    return Overlay(
        Palette(bar.colours(pixels)) if bar else named_palette(str(options.palette)),
        bar,
        covered,
        int((outside_zones(options.exclude, Size(*luma.shape), path) & ~covered).sum()),
        (cold, hot) if cold and hot and not options.range else None,
        units.pop() if len(units) == 1 else None,
        (cold, hot) if options.range else (None, None),
    )


def _is_text(text: Text, pixels: np.ndarray) -> bool:
    """A bird can be read as a letter, and a row of birds as a huge word."""
    small = min(text.zone.width, text.zone.height) <= min(pixels.shape[:2]) / 5
    return small and (len(text.words) > 1 or not text.words.isalnum())


def _candidate_bars(pixels: np.ndarray, given: Zone | None, path: Path) -> list[ColourBar]:
    if given is None:
        if bars := find_bars(pixels):
            return bars
        raise NoScaleError(reasons.no_bar())
    height, width = pixels.shape[:2]
    if given.left + given.width > width + 2 or given.top + given.height > height + 2 or max(given[2:]) < 32:
        cause = (
            f"{option_name('bar', tuple(given))} is not a possible colour bar in its {width}×{height} "
            "frames. Give LEFT,TOP,WIDTH,HEIGHT in pixels."
        )
        raise InputError(cause, code="mismatch", path=path, option="bar")
    # A box drawn by hand is a few pixels off, and an outline taken for a colour would turn white into cold.
    if bars := [bar for bar in find_bars(pixels, given) if max(bar.zone[2:]) > 0.8 * max(given[2:])]:
        return bars
    if not is_scale(ColourBar(given).colours(pixels)):
        raise NoScaleError(reasons.not_a_bar())
    return [ColourBar(given)]


def _window(zone: Zone, margin: int) -> tuple[slice, slice]:
    left, top, width, height = zone
    return np.s_[max(top - margin, 0) : top + height + margin, max(left - margin, 0) : left + width + margin]


def _letterbox(pixels: np.ndarray) -> np.ndarray:
    """The black strips with which a recorder fills a wider or taller frame."""
    covered = np.zeros(pixels.shape[:2], dtype=bool)
    for view, lit in ((covered, pixels.max(axis=(1, 2)) > 12), (covered.T, pixels.max(axis=(0, 2)) > 12)):
        view[: lit.argmax()] = view[len(lit) - lit[::-1].argmax() :] = True
    return covered


def _with_plate(luma: np.ndarray, text: Zone) -> tuple[slice, slice]:
    """Text often lies on a see-through plate, which darkens the scene as far as a straight edge."""
    rows, columns = _window(text, 0)

    def plate_margin(outward: np.ndarray) -> int:
        beyond = outward[: 3 * text.height].astype(np.int16)
        edges = np.flatnonzero((beyond[2:] - beyond[:-2] > 10).mean(axis=1) > 0.8)
        return max(int(edges[0]) + 4 if len(edges) else 0, text.height // 4)

    left = plate_margin(luma[rows, : columns.start].T[::-1])
    right = plate_margin(luma[rows, columns.stop :].T)
    up = plate_margin(luma[: rows.start, columns][::-1])
    down = plate_margin(luma[rows.stop :, columns])
    return np.s_[
        max(rows.start - up, 0) : rows.stop + down, max(columns.start - left, 0) : columns.stop + right
    ]
