"""The scenes that one camera showed. There is more than one if it was turned away."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mmhen.recordings.observation.registration import IDENTITY, View, locate, shown_pixels

_LEAST_UNCHANGED = 0.08
"""Of the picture. Hours later, the birds have moved, and only fittings and some litter are the same."""
_LEAST_SHOWN = 0.5
"""A camera that shows less of a scene's first view has been turned away from it."""


class CameraMove(NamedTuple):
    start_s: float
    end_s: float
    before: np.ndarray
    after: np.ndarray
    """These two take a frame's pixels to those of the first view."""


@dataclass(eq=False)
class Scene:
    first: View
    latest: View
    is_bare: bool
    spans: list[list[float]]
    """When the camera showed it."""
    moves: list[CameraMove] = field(default_factory=list)
    moving_checks: int = 0
    """The seconds in which something moved. A card with a photograph has none."""
    level: int = 0
    """The brightness of the latest view."""
    is_changeable: bool = False
    """One of its views could not be matched, as in a full house, so another that cannot proves nothing."""

    @property
    def matrix(self) -> np.ndarray:
        return self.moves[-1].after if self.moves else IDENTITY

    @property
    def length_s(self) -> float:
        return float(np.diff(self.spans).sum())

    def locate(self, view: View) -> np.ndarray | None:
        """A pen changes as its flock grows. When the first view no longer matches, the latest one serves."""
        if (matrix := locate(view, self.first, _LEAST_UNCHANGED)) is not None or self.latest is self.first:
            return matrix
        step = locate(view, self.latest, _LEAST_UNCHANGED)
        return None if step is None else self.matrix @ step

    def is_shown(self, matrix: np.ndarray | None) -> bool:
        return matrix is not None and shown_pixels(matrix, self.first.grey.shape).mean() >= _LEAST_SHOWN
