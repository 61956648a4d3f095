"""Parts of a frame to leave out, such as a burnt-in clock or colour bar."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mmhen.errors import InputError
from mmhen.structures import Size


class Zone(NamedTuple):
    """A rectangle in the pixels of the upright frame."""

    left: int
    top: int
    width: int
    height: int


def outside_zones(zones: Iterable[Zone], size: Size, place: object) -> np.ndarray:
    """True for the pixels that count. `place` names the footage in errors."""
    counts = np.ones(size, dtype=bool)
    for left, top, width, height in zones:
        zone = counts[max(top, 0) : top + height, max(left, 0) : left + width]
        if not zone.size:
            raise InputError(
                f"the excluded rectangle {left},{top},{width},{height} lies outside its "
                f"{size.width}×{size.height} frames. Give its left, top, width and height in pixels.",
                code="mismatch",
                path=str(place),
                option="exclude",
            )
        zone[:] = False
    return counts
