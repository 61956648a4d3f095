"""What it takes to find birds in a frame."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from mmhen.structures.instances import Instances


@dataclass(frozen=True, eq=False)
class Frame:
    """An image with its name, and with its number and time if it comes from a video.

    `Frame(name, pixels)` makes one from an upright array of RGB bytes.
    """

    name: str
    pixels: np.ndarray
    """(height, width, 3) RGB bytes, upright."""
    index: int | None = None
    """The frame's number in its video, from 0."""
    time_s: float | None = None
    """Seconds from the video's first frame, by its timestamps."""
    end_s: float | None = field(default=None, kw_only=True)
    """The time up to which the frame stands: that of the next one, or where the footage breaks off."""


class Detector(Protocol):
    @property
    def classes(self) -> tuple[str, ...]: ...

    @property
    def threshold(self) -> float:
        """The score from which a detection counts as a bird."""

    def detect(self, frame: Frame, min_score: float | None = None) -> Instances:
        """The birds that score `min_score` or more, by default `threshold`, best first."""
