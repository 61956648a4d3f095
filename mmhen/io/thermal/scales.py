"""From the numbers in a matrix to °C."""

import math

import numpy as np

from mmhen.errors import InputError
from mmhen.io.thermal.grid import Grid
from mmhen.io.thermal.options import ThermalOptions, count_scale, to_celsius

_BELIEVABLE_C = (-40, 80)
_SURELY_CELSIUS = (-40, 45)
"""For the median of a file that states no unit. A hen house in °F or K lies above."""
_MOST_DEGREES, _FEWEST_COUNTS = 100, 400
"""Floats are degrees up to the first, though all be whole. From the second, they are none in any unit."""
_LARGEST = 2**32


def scaled(values: np.ndarray, options: ThermalOptions, place: object, unit: str | None = None) -> Grid:
    """Integers are counts, and so are large whole floats. `unit` is the file's own word, if it has one."""
    ceiling = np.iinfo(values.dtype).max if values.dtype.kind != "f" else 65535
    is_integer = values.dtype.kind != "f"
    with np.errstate(all="ignore"):
        values = values.astype(np.float64)
    values[~(abs(values) < _LARGEST)] = math.nan
    finite = values[np.isfinite(values)]
    if not finite.size:
        raise InputError(f"{place}: holds no numbers. Export it again.")
    low, median, high = (float(value) for value in np.percentile(finite, [0, 50, 100]))
    spread = f"{low:g} to {high:g}"
    # A title may speak of the air, or of cage (F). It is believed only where the scene fits it.
    if unit and not (
        _SURELY_CELSIUS[0] <= to_celsius(median, unit) <= _SURELY_CELSIUS[1]
        and (unit == "C" or median > _SURELY_CELSIUS[1])
    ):
        if not options.unit and median < _FEWEST_COUNTS:
            raise InputError(
                f"{place}: its title names {unit}, but its values, from {spread}, may be in another unit. "
                "Give theirs: --unit C, F or K."
            )
        unit = None
    whole = not unit and not np.any(finite % 1)
    if options.counts:
        are_counts = whole or median >= _FEWEST_COUNTS
    else:
        are_counts = is_integer or (whole and not options.unit and high > _MOST_DEGREES)
    if are_counts:
        if not options.counts:
            raise InputError(
                f"{place}: holds counts from {spread}, and does not state their scale. Give it with "
                "--counts: a name such as lepton, tau-high or optris, or GAIN,OFFSET."
            )
        gain, offset = count_scale(options.counts)
        # Cameras fill dead pixels and the first frames with zeros.
        celsius = np.where((values == 0) & (offset < -50), math.nan, values * gain + offset)
        if not _BELIEVABLE_C[0] <= median * gain + offset <= _BELIEVABLE_C[1]:
            raise InputError(
                f"{place}: with --counts {options.counts}, its counts from {spread} put the scene at "
                f"{median * gain + offset:.0f} °C. Check the camera's scale."
            )
        return Grid.of(celsius, values == ceiling)

    unit = unit or options.unit
    limits = _BELIEVABLE_C if unit else _SURELY_CELSIUS
    if not limits[0] <= to_celsius(median, unit) <= limits[1] or (not unit and low >= 0 and high <= 1):
        raise InputError(
            f"{place}: its values, from {spread}, do not look like a scene in {unit or 'C'}. "
            "If they are temperatures, give their unit: --unit C, F or K."
        )
    return Grid.of(to_celsius(values, unit))
