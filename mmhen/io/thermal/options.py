"""What a user can say about thermal files."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from mmhen.errors import InputError
from mmhen.imaging.palette import PALETTES
from mmhen.imaging.zones import Zone

Degrees = TypeVar("Degrees", float, np.ndarray)
KELVIN = 273.15
COUNT_SCALES = {
    "centikelvin": (0.01, -KELVIN),
    "decikelvin": (0.1, -KELVIN),
    "lepton": (0.01, -KELVIN),
    "lepton-low": (0.1, -KELVIN),
    "tau-high": (0.04, -KELVIN),
    "tau-low": (0.4, -KELVIN),
    "ax5-high": (0.04, -KELVIN),
    "ax5-low": (0.4, -KELVIN),
    "optris": (0.1, -100.0),
    "infiray": (1 / 64, -KELVIN),
}
"""°C = gain × count + offset."""


def count_scale(text: str) -> tuple[float, float]:
    try:
        gain, offset = COUNT_SCALES.get(text.strip().lower()) or map(float, text.split(","))
        if 0 < gain < math.inf and math.isfinite(offset):
            return gain, offset
    except ValueError:
        pass
    raise InputError(f"--counts {text}: choose from {', '.join(COUNT_SCALES)}, or give GAIN,OFFSET.")


class Reference(NamedTuple):
    """A patch of known temperature, in view in every frame."""

    zone: Zone
    celsius: float


@dataclass(frozen=True)
class ThermalOptions:
    """Each field is the command-line option of the same name. Temperatures are in °C."""

    counts: str | None = None
    """The scale of whole-number files: a name in `COUNT_SCALES`, or "GAIN,OFFSET"."""
    unit: str | None = None
    """C, F or K: the unit of a matrix or a colour bar that does not state its own."""
    emissivity: float | None = None
    distance: float | None = None
    """Metres."""
    air: float | None = None
    reflected: float | None = None
    humidity: float | None = None
    """Per cent."""
    bar: Zone | None = None
    range: tuple[float, float] | None = None
    """The fixed ends of the colour scale, in `unit`."""
    palette: str | None = None
    """The colours of footage that shows no bar."""
    exclude: tuple[Zone, ...] = ()
    reference: Reference | None = None
    calibrate: Path | None = None
    """A radiometric file with a colour bar, from the same camera."""

    def __post_init__(self) -> None:
        limits = {
            "emissivity": (0.1, 1, "Plumage has about 0.95"),
            "distance": (0, 1000, "It is in metres"),
            "air": (-50, 60, "It is in °C"),
            "reflected": (-60, 200, "It is in °C"),
            "humidity": (1, 100, "It is in per cent"),
        }
        problems = [
            f"--{name} {value:g}: give a number from {low} to {high}. {hint}."
            for name, (low, high, hint) in limits.items()
            if (value := getattr(self, name)) is not None and not low <= value <= high
        ]
        if self.unit not in (None, "C", "F", "K"):
            problems.append(f"--unit {self.unit}: choose from C, F and K.")
        if self.range and not -math.inf < self.range[0] < self.range[1] < math.inf:
            problems.append(f"--range {self.range[0]:g},{self.range[1]:g}: give the lower end first.")
        if self.palette and not self.range:
            problems.append("--palette: footage without a bar has no labels to read. Give its --range too.")
        if self.palette and self.bar:
            problems.append("--palette and --bar: both give the colours. Leave one out.")
        if self.reference and not -50 <= self.reference.celsius <= 150:
            problems.append(f"--reference: {self.reference.celsius:g} is not a patch's temperature in °C.")
        if self.palette and self.palette not in PALETTES:
            problems.append(f"--palette {self.palette}: choose from {', '.join(PALETTES)}.")
        if self.counts:
            count_scale(self.counts)
        object.__setattr__(self, "exclude", tuple(Zone(*zone) for zone in self.exclude))
        object.__setattr__(self, "range", self.range and tuple(self.range))
        if problems:
            raise InputError(*problems)

    @property
    def optics(self) -> list[str]:
        """The options in use that only a FLIR file's own signal allows."""
        names = ("emissivity", "distance", "air", "reflected", "humidity")
        return [f"--{name}" for name in names if getattr(self, name) is not None]


def to_celsius(value: Degrees, unit: str | None) -> Degrees:
    return (value - 32) / 1.8 if unit == "F" else value - KELVIN if unit == "K" else value
