"""The flags of the commands that read thermal files."""

import re

from mmhen.cli.flags import Flag
from mmhen.errors import BadValueError
from mmhen.imaging.zones import Zone
from mmhen.io.thermal.options import Reference

_ZONE = "LEFT,TOP,WIDTH,HEIGHT"


def parse_zone(text: str) -> Zone:
    numbers = re.fullmatch(r"\s*(\d+)\s*,\s*(\d+)\s*,\s*(0*[1-9]\d*)\s*,\s*(0*[1-9]\d*)\s*", text)
    if not numbers:
        raise BadValueError(f"expected {_ZONE} in pixels, like 0,0,420,60.")
    return Zone(*map(int, numbers.groups()))


def parse_range(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        raise BadValueError("expected LOW,HIGH with decimal points, like 20,42.5.") from None
    if not -1e4 < low < high < 1e4:
        raise BadValueError("give two temperatures, the lower one first.")
    return low, high


def _parse_reference(text: str) -> Reference:
    place, _, degrees = text.partition("=")
    try:
        celsius = float(degrees.rstrip("°Cc ").replace(",", "."))
    except ValueError:
        raise BadValueError(f"expected {_ZONE}=°C, like 20,30,8,8=35.0.") from None
    return Reference(parse_zone(place), celsius)


EXCLUDE = Flag(metavar=_ZONE, parse_each=parse_zone)
RANGE = Flag(metavar="LOW,HIGH", parse=parse_range)
_FLAGS = {
    "counts": Flag(metavar="NAME|GAIN,OFFSET"),
    "unit": Flag(metavar="C|F|K", parse=lambda text: text.lstrip("°").upper()),
    "emissivity": Flag(),
    "distance": Flag(metavar="METRES"),
    "air": Flag(metavar="°C"),
    "reflected": Flag(metavar="°C"),
    "humidity": Flag(metavar="PERCENT"),
    "bar": Flag(metavar=_ZONE, parse=parse_zone),
    "range": RANGE,
    "palette": Flag(metavar="NAME"),
    "exclude": EXCLUDE,
    "reference": Flag(metavar=f"{_ZONE}=°C", parse=_parse_reference),
    "calibrate": Flag(metavar="FILE"),
}


def thermal_flags(*names: str) -> dict[str, Flag | None]:
    """For a command's `thermal` option. Without names, all of them."""
    return {f"thermal.{name}": _FLAGS[name] for name in names or _FLAGS}
