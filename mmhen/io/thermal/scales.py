"""From the numbers in a matrix to °C."""

import math
from pathlib import Path

import numpy as np

from mmhen.errors import InputError, option_name
from mmhen.io.thermal.grid import Grid
from mmhen.io.thermal.options import ThermalOptions, count_scale, to_celsius

_PLAUSIBLE_C = (-40, 80)
_SURELY_CELSIUS = (-40, 45)
"""For the median of a file that states no unit. A hen house in °F or K lies above."""
_MAX_DEGREES = 100
"""Floats up to this are degrees, even if all of them are whole numbers."""
_MIN_COUNTS = 400
"""Values from this on are not degrees, in any unit."""
_MAX_VALUE = 2**32


def to_grid(values: np.ndarray, options: ThermalOptions, path: Path, unit: str | None = None) -> Grid:
    """Integers are counts, and so are large whole floats. `unit` is the one that the file states, if any."""
    ceiling = np.iinfo(values.dtype).max if values.dtype.kind != "f" else 65535
    is_integer = values.dtype.kind != "f"
    with np.errstate(all="ignore"):
        values = values.astype(np.float64)
    values[~(abs(values) < _MAX_VALUE)] = math.nan
    finite = values[np.isfinite(values)]
    if not finite.size:
        raise InputError("contains no numbers. Export it again.", code="empty", path=path)
    low, median, high = (float(value) for value in np.percentile(finite, [0, 50, 100]))
    spread = f"{low:g} to {high:g}"
    # A title may speak of the air, or of cage (F). It is believed only where the scene fits it.
    if unit and not (
        _SURELY_CELSIUS[0] <= to_celsius(median, unit) <= _SURELY_CELSIUS[1]
        and (unit == "C" or median > _SURELY_CELSIUS[1])
    ):
        if not options.unit and median < _MIN_COUNTS:
            raise InputError(
                f"its title names {unit}, but its values, from {spread}, may be in another unit. Give the "
                f"unit of the values with {option_name('unit')} C, F or K.",
                code="ambiguous",
                path=path,
                option="unit",
            )
        unit = None
    whole = not unit and not np.any(finite % 1)
    if options.counts:
        are_counts = whole or median >= _MIN_COUNTS
    else:
        are_counts = is_integer or (whole and not options.unit and high > _MAX_DEGREES)
    if are_counts:
        if not options.counts:
            raise InputError(
                f"contains counts from {spread}, and does not state their scale. Give it with "
                f"{option_name('counts')}: a name such as lepton, tau-high or optris, or GAIN,OFFSET.",
                code="missing_option",
                path=path,
                option="counts",
            )
        gain, offset = count_scale(options.counts)
        # Cameras fill dead pixels and the first frames with zeros.
        celsius = np.where((values == 0) & (offset < -50), math.nan, values * gain + offset)
        if not _PLAUSIBLE_C[0] <= median * gain + offset <= _PLAUSIBLE_C[1]:
            raise InputError(
                f"with {option_name('counts', options.counts)}, its counts from {spread} put the scene at "
                f"{median * gain + offset:.0f} °C. Check the camera's scale.",
                code="mismatch",
                path=path,
                option="counts",
            )
        return Grid.of(celsius, values == ceiling)

    unit = unit or options.unit
    limits = _PLAUSIBLE_C if unit else _SURELY_CELSIUS
    if not limits[0] <= to_celsius(median, unit) <= limits[1] or (not unit and low >= 0 and high <= 1):
        raise InputError(
            f"its values, from {spread}, do not look like a scene in {unit or 'C'}. If they are "
            f"temperatures, give their unit with {option_name('unit')} C, F or K.",
            code="ambiguous",
            path=path,
            option="unit",
        )
    return Grid.of(to_celsius(values, unit))
