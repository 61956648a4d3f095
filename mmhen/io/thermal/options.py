"""What a user can say about thermal files."""

import math
from collections.abc import Iterator
from typing import Annotated, Literal, NamedTuple, TypeVar

import numpy as np
from msgspec import Meta

from mmhen.errors import InputError, Problem, option_name
from mmhen.imaging.zones import Zone
from mmhen.options import Options, PathLike, option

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
    cause = f"choose from {', '.join(COUNT_SCALES)}, or give GAIN,OFFSET."
    raise InputError(cause, code="invalid_value", option="counts", value=text)


class Reference(NamedTuple):
    """A patch of known temperature, in view in every frame."""

    zone: Zone
    celsius: float


class ThermalOptions(Options):
    """How to get temperatures from a file. Temperatures are in °C."""

    counts: str | None = option(
        "How to convert 16-bit counts to temperatures. Give a name such as lepton or centikelvin, or give "
        "GAIN,OFFSET for °C = GAIN × count + OFFSET.",
        default=None,
    )
    unit: Literal["C", "F", "K"] | None = option(
        "The temperature unit of a matrix or a colour bar that does not state its unit.", default=None
    )
    emissivity: Annotated[float, Meta(ge=0.1, le=1)] | None = option(
        "The emissivity to use instead of the one in a FLIR file. Plumage has an emissivity of about 0.95.",
        default=None,
    )
    distance: Annotated[float, Meta(ge=0, le=1000, description="metres")] | None = option(
        "The distance to the birds, in metres, to use instead of the one in a FLIR file.", default=None
    )
    air: Annotated[float, Meta(ge=-50, le=60, description="°C")] | None = option(
        "The air temperature, in °C, to use instead of the one in a FLIR file.", default=None
    )
    reflected: Annotated[float, Meta(ge=-60, le=200, description="°C")] | None = option(
        "The reflected temperature, in °C, to use instead of the one in a FLIR file.", default=None
    )
    humidity: Annotated[float, Meta(ge=1, le=100, description="a percentage")] | None = option(
        "The relative humidity, in per cent, to use instead of the one in a FLIR file.", default=None
    )
    bar: Zone | None = option(
        "The position of the colour bar in the picture. By default mmhen searches for it.", default=None
    )
    range: tuple[float, float] | None = option(
        "The temperatures at the two ends of a fixed colour bar whose labels cannot be read. It is refused "
        "if readable labels show a different range.",
        default=None,
    )
    palette: str | None = option(
        "The colour palette of footage that has no colour bar, such as white-hot.", default=None
    )
    exclude: tuple[Zone, ...] = option("A rectangle to leave out, such as a logo or a clock.", default=())
    reference: Reference | None = option(
        "Calibrate each frame on this patch of known temperature.", default=None
    )
    calibrate: PathLike | None = option(
        "Calibrate the colours on this radiometric file. It must have a colour bar and come from the same "
        "camera.",
        default=None,
    )

    def check(self) -> Iterator[Problem]:
        yield from super().check()
        if self.range and self.range[0] >= self.range[1]:
            yield Problem(
                "give the lower temperature first.", code="invalid_value", option="range", value=self.range
            )
        if self.palette and not self.range:
            cause = (
                f"footage without a colour bar has no labels to read. Give its {option_name('range')} too."
            )
            yield Problem(cause, code="missing_option", option="palette")
        if self.palette and self.bar:
            cause = f"sets the colours, and so does {option_name('bar')}. Give only one of them."
            yield Problem(cause, code="conflict", option="palette")
        if self.reference and not -50 <= self.reference.celsius <= 150:
            cause = f"{self.reference.celsius:g} is not a possible temperature for a patch, in °C."
            yield Problem(cause, code="invalid_value", option="reference")
        if self.palette:
            # Here, since it needs OpenCV, and a command's help must not.
            from mmhen.imaging.palette import PALETTES

            if self.palette not in PALETTES:
                cause = f"choose from {', '.join(PALETTES)}."
                yield Problem(cause, code="invalid_value", option="palette", value=self.palette)
        if self.counts:
            count_scale(self.counts)

    @property
    def optics(self) -> list[str]:
        """The options in use that only a FLIR file's own signal allows."""
        names = ("emissivity", "distance", "air", "reflected", "humidity")
        return [name for name in names if getattr(self, name) is not None]


def to_celsius(value: Degrees, unit: str | None) -> Degrees:
    return (value - 32) / 1.8 if unit == "F" else value - KELVIN if unit == "K" else value
