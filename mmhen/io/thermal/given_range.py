"""Checks the range that a user gives against the labels of the colour bar."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmhen.errors import InputError, option_name
from mmhen.io.thermal import reasons
from mmhen.io.thermal.bar_labels import Number
from mmhen.io.thermal.options import ThermalOptions, to_celsius
from mmhen.io.thermal.overlay import Overlay
from mmhen.io.thermal.reasons import NoScaleError

_CONFIRMATIONS = 3
_LONE_LABEL_C = (10, 100)
"""A label that has lost a digit or its decimal point lies outside these."""


@dataclass(frozen=True)
class RangeCheck:
    """What the frames so far have shown. One frame of a video may be misread, but not several in a row."""

    contradictions: int = 0
    """How many frames have read otherwise since the last one that agreed."""
    frames: int = 0

    def after(
        self, overlay: Overlay, pixels: np.ndarray, options: ThermalOptions, path: Path, in_video: bool
    ) -> "RangeCheck":
        """Raises `InputError` once it is certain that the bar has another range."""
        numbers = [label.read(pixels) if label else None for label in overlay.checked_labels]
        agrees = _agrees(numbers, overlay.unit, options)
        contradictions = self.contradictions if agrees is None else 0 if agrees else self.contradictions + 1
        if agrees is False and (not in_video or contradictions >= _CONFIRMATIONS):
            low, high = (f"{number.value:.{number.decimals}f}" if number else "?" for number in numbers)
            cause = (
                f"its colour bar reads {low} to {high}, which does not match "
                f"{option_name('range', options.range)}. Leave that option out, so that each frame is read "
                "from its own colour bar, or give the range that the bar shows."
            )
            raise InputError(cause, code="mismatch", path=path, option="range")
        return RangeCheck(contradictions, self.frames + 1)

    def raise_if_in_doubt(self) -> None:
        if self.contradictions:
            raise NoScaleError(reasons.other_range())

    @property
    def is_time_to_search(self) -> bool:
        """Birds may have hidden the labels at first. A search is slow, so it is repeated ever more seldom."""
        return self.frames in (1, 4, 16, 64, 256, 1024)


def _agrees(numbers: list[Number | None], shown_unit: str | None, options: ThermalOptions) -> bool | None:
    """None if no label can be read with certainty."""
    assert options.range
    cold, hot = numbers
    pairs = [(number, end) for number, end in zip(numbers, options.range, strict=True) if number]
    if not (cold and hot and cold.decimals == hot.decimals and cold.value < hot.value):
        low, high = _LONE_LABEL_C
        unit = shown_unit or options.unit
        pairs = [(number, end) for number, end in pairs if low <= to_celsius(number.value, unit) <= high]
    if not pairs:
        return None
    # A bar that shows no unit may be in any. A range without a unit is in °C, or in the bar's unit.
    for bar_unit in [shown_unit] if shown_unit else ["C", "F", "K"]:
        for given_unit in [options.unit] if options.unit else ["C", shown_unit]:
            if all(_is_near(number, bar_unit, to_celsius(end, given_unit)) for number, end in pairs):
                return True
    return False


def _is_near(number: Number, unit: str | None, celsius: float) -> bool:
    """To within the rounding of the label."""
    return abs(to_celsius(number.value, unit) - celsius) <= 0.501 * 10**-number.decimals
