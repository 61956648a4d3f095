"""The activity index: the share of the birds' pixels that were not a bird's a second earlier."""

import numpy as np

from mmhen.structures import Instances

LAG_S = 1.0
"""The same at any sampling rate from one frame a second, so that the index does not depend on the rate."""


class MaskChange:
    def __init__(self) -> None:
        self._covered: np.ndarray | None = None

    def forget(self) -> None:
        """After a break in the footage."""
        self._covered = None

    def since_last(self, birds: Instances) -> tuple[np.ndarray, np.ndarray]:
        """Each bird's pixels, and how many of them no bird covered at the last call. At first, zeros."""
        covered = np.zeros(birds.size, dtype=bool)
        areas, moved = np.zeros((2, len(birds)), np.int32)
        for row, mask in enumerate(birds.masks):
            if mask is not None:
                crop = mask.crop()
                covered[mask.window] |= crop
                if self._covered is not None:
                    areas[row] = np.count_nonzero(crop)
                    moved[row] = np.count_nonzero(crop & ~self._covered[mask.window])
        self._covered = covered
        return areas, moved
