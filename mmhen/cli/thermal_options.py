"""The options of the commands that read thermal files."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mmhen.errors import InputError

if TYPE_CHECKING:
    from mmhen.io.thermal import ThermalOptions

_ZONE = "LEFT,TOP,WIDTH,HEIGHT"


def _radiometric(text: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel="Files that hold temperatures")


def _colourised(text: str, metavar: str) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Files that hold colours")


Counts = Annotated[
    str | None,
    _radiometric(
        "The scale of 16-bit counts: a name such as lepton or centikelvin, or °C = GAIN × count + OFFSET.",
        "NAME|GAIN,OFFSET",
    ),
]
Unit = Annotated[str | None, _radiometric("The unit of a matrix or a bar that states none.", "C|F|K")]
Emissivity = Annotated[float | None, _radiometric("Replaces a FLIR file's own emissivity.")]
Distance = Annotated[float | None, _radiometric("Replaces its distance to the birds, in metres.")]
Air = Annotated[float | None, _radiometric("Replaces its air temperature, in °C.")]
Reflected = Annotated[float | None, _radiometric("Replaces its reflected temperature, in °C.")]
Humidity = Annotated[float | None, _radiometric("Replaces its relative humidity, in per cent.")]
GreyRange = Annotated[
    str | None, _radiometric("The °C that become black and white. By default 10,45.", "LOW,HIGH")
]
KeepColours = Annotated[
    bool,
    _radiometric(
        "Train on the files' own pictures, for a model of colourised video.", None, "--keep-colours"
    ),
]
Bar = Annotated[str | None, _colourised("Where the colour bar lies. By default it is searched for.", _ZONE)]
Range = Annotated[str | None, _colourised("The fixed ends of the bar, in place of its labels.", "LOW,HIGH")]
Palette = Annotated[str | None, _colourised("The colours of footage with no bar, such as white-hot.", "NAME")]
ReferencePatch = Annotated[
    str | None, _colourised("Calibrate each frame on a patch of known temperature.", f"{_ZONE}=°C")
]
Calibrate = Annotated[
    Path | None, _colourised("Calibrate on a radiometric JPEG from the same camera.", "FILE")
]
Exclude = Annotated[
    list[str] | None, typer.Option(metavar=_ZONE, help="Leave out a logo or a clock; repeat for more.")
]


def parse_range(text: str | None, option: str) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        raise InputError(f"{option} {text}: expected LOW,HIGH with decimal points, like 20,42.5.") from None
    if not -1e4 < low < high < 1e4:
        raise InputError(f"{option} {text}: give two temperatures, the lower one first.")
    return low, high


def thermal_options(
    *,
    unit: str | None = None,
    bar: str | None = None,
    range: str | None = None,
    exclude: Sequence[str] | None = None,
    reference: str | None = None,
    **others: Any,
) -> "ThermalOptions":
    """From the options as typed, each under the name of its field."""
    from mmhen.imaging.zones import Zone
    from mmhen.io.thermal import Reference, ThermalOptions

    patch = None
    if reference is not None:
        place, _, degrees = reference.partition("=")
        try:
            celsius = float(degrees.rstrip("°Cc ").replace(",", "."))
        except ValueError:
            raise InputError(f"--reference {reference}: expected {_ZONE}=°C, like 20,30,8,8=35.0.") from None
        patch = Reference(Zone.parse(place, "--reference"), celsius)
    return ThermalOptions(
        unit=unit and unit.lstrip("°").upper(),
        bar=Zone.parse(bar, "--bar") if bar else None,
        range=parse_range(range, "--range"),
        exclude=tuple(map(Zone.parse, exclude or ())),
        reference=patch,
        **others,
    )
