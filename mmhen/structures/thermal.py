"""A frame with its temperatures, and how temperatures become a picture."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np

from mmhen.structures.detector import Frame
from mmhen.structures.mask import Mask, Size

Method = Literal["radiometric", "estimated"]
DEFAULT_GREY_RANGE = (10.0, 45.0)
"""The °C of black and of white in a model's picture: from a cold house's floor to a feverish head."""


@dataclass(frozen=True, eq=False)
class ThermalFrame(Frame):
    """`pixels` is the picture that models and labels see. `celsius` shows the same view on its own grid."""

    clock: datetime | None = None
    """When it was taken, by the camera's local clock, if the file says. It has no time zone."""
    celsius: np.ndarray | None = None
    """float32, NaN where unknown. None if the frame has no temperatures: then `reason` says why."""
    at_least: np.ndarray | None = None
    """On the grid of `celsius`: True where the scale ends, so that the truth may be higher."""
    at_most: np.ndarray | None = None
    method: Method | None = None
    """"estimated" temperatures were worked back from colours."""
    calibrated: bool = False
    """Absolute values can be trusted: they are radiometric, or were set against a reference."""
    range_c: tuple[float, float] | None = None
    """The ends of the colour bar, as read or given."""
    reason: str | None = None
    """The cause and the remedy, without the place. The same words for every frame of a kind."""

    @property
    def size(self) -> Size:
        return Size(*self.pixels.shape[:2])

    def without_temperatures(self, reason: str) -> "ThermalFrame":
        """The same frame without temperatures."""
        return ThermalFrame(self.name, self.pixels, self.index, self.time_s, self.clock, reason=reason)

    def on_grid(self, mask: Mask) -> Mask:
        """A mask on the picture, as the cells of `celsius` that it covers by more than half."""
        import cv2  # not above: the data model must load without OpenCV

        if self.celsius is None or self.celsius.shape == self.size:
            return mask
        cover = mask.to_pixels(self.size).astype(np.float32)
        return Mask.from_pixels(
            cv2.resize(cover, self.celsius.shape[::-1], interpolation=cv2.INTER_AREA) > 0.5
        )


def grey_picture(
    celsius: np.ndarray, grey_range: tuple[float, float], size: Size | None = None
) -> np.ndarray:
    """The one mapping from temperature to image: RGB bytes, linear from black to white. Unknown is black."""
    import cv2

    low, high = grey_range
    levels = np.clip(np.nan_to_num((celsius - low) * (255 / (high - low))), 0, 255).astype(np.float32)
    if size and size != celsius.shape:
        levels = cv2.resize(levels, size[::-1], interpolation=cv2.INTER_LINEAR)
    return cv2.cvtColor(levels.round().astype(np.uint8), cv2.COLOR_GRAY2RGB)
