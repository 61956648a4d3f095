"""The activity index: the share of the birds' pixels that they moved onto in the last second."""

import numpy as np

from mmhen.recordings.observation.picture import CHECK_S
from mmhen.structures import Instances

LAG_S = CHECK_S
"""The same at any sampling rate from one frame a second, so that the index does not depend on the rate."""
CHANGE_LEVELS = 20
"""Of 255. Where the picture changed by less, the mask has changed but the bird has not moved."""


class MaskChange:
    def __init__(self) -> None:
        self._earlier: tuple[np.ndarray, np.ndarray] | None = None

    def reset(self) -> None:
        """Call this after a break in the footage."""
        self._earlier = None

    def since_last(
        self, pixels: np.ndarray, birds: Instances, gain: float = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each bird's area, and the part that it has moved onto since the last call. At first, zeros.

        `gain` is what would bring a dull picture to the usual brightness.
        """
        covered = np.zeros(birds.size, dtype=bool)
        areas, moved = np.zeros((2, len(birds)), np.int32)
        for row, mask in enumerate(birds.masks):
            if mask is not None:
                crop = mask.crop()
                covered[mask.window] |= crop
                if self._earlier is not None:
                    was_covered, earlier_pixels = (whole[mask.window] for whole in self._earlier)
                    new = crop & ~was_covered
                    change = np.abs(pixels[mask.window][new].astype(np.int16) - earlier_pixels[new])
                    areas[row] = np.count_nonzero(crop)
                    moved[row] = np.count_nonzero((change > CHANGE_LEVELS / gain).any(axis=1))
        self._earlier = covered, pixels
        return areas, moved
