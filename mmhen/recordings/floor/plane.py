"""The mapping between a picture and a flat floor: a homography, behind a lens that may bend lines."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.optimize import minimize_scalar

from mmhen.structures import Size

_MOST_BEND = 0.5


@dataclass(frozen=True)
class Lens:
    """Fitzgibbon's division model, about the middle of the frame."""

    frame: Size
    bend: float = 0
    """The frame's corner lies this much nearer to the middle than a pinhole would put it, as a share."""

    def straightened(self, pixels: np.ndarray) -> np.ndarray:
        """From the middle of the frame, in halves of its diagonal."""
        offsets = (pixels - self._middle) / self.radius_px
        return offsets / (1 - self.bend * (offsets**2).sum(axis=-1, keepdims=True)).clip(0.1)

    def bent(self, offsets: np.ndarray) -> np.ndarray:
        """Undoes `straightened`."""
        shrink = 2 / (1 + np.sqrt(1 + 4 * self.bend * (offsets**2).sum(axis=-1, keepdims=True)))
        return self._middle + offsets * shrink * self.radius_px

    @property
    def radius_px(self) -> float:
        return float(np.hypot(*self._middle))

    @property
    def _middle(self) -> np.ndarray:
        return np.array(self.frame[::-1]) / 2


@dataclass(frozen=True, eq=False)
class Plane:
    """Points are rows of x and y. One above the horizon, or behind the camera, becomes NaN."""

    lens: Lens
    matrix: np.ndarray
    """From metres on the floor to the straightened picture."""

    @classmethod
    def fit(cls, pixels: np.ndarray, metres: np.ndarray, lens: Lens) -> "Plane":
        """By least squares in the picture."""
        # OpenCV works in single precision, and a survey's origin may be far away.
        middle = metres.mean(axis=0)
        matrix, _ = cv2.findHomography(metres - middle, lens.straightened(pixels))
        if matrix is None or abs(np.linalg.det(matrix.astype(float))) < 1e-30:
            return cls(lens, np.full((3, 3), np.nan))
        return cls(lens, matrix @ np.array([[1, 0, -middle[0]], [0, 1, -middle[1]], [0, 0, 1]]))

    @classmethod
    def fit_with_bend(cls, pixels: np.ndarray, metres: np.ndarray, frame: Size) -> "Plane":
        """Also finds the barrel distortion of a wide lens."""

        def error_px(bend: float) -> float:
            return cls.fit(pixels, metres, Lens(frame, bend)).error_px(pixels, metres)

        best = minimize_scalar(error_px, bounds=(0, _MOST_BEND), options={"xatol": 1e-3})
        return cls.fit(pixels, metres, Lens(frame, float(best.x)))

    def to_metres(self, pixels: np.ndarray) -> np.ndarray:
        return _transformed(np.linalg.inv(self.matrix), self.lens.straightened(pixels))

    def to_pixels(self, metres: np.ndarray) -> np.ndarray:
        return self.lens.bent(_transformed(self.matrix, metres))

    def error_px(self, pixels: np.ndarray, metres: np.ndarray) -> float:
        """The root mean square of the points' distances from where it puts them."""
        squares = ((self.to_pixels(metres) - pixels) ** 2).sum(axis=1)
        return float(np.sqrt(np.nan_to_num(squares, nan=1e12).mean()))

    def pixel_sizes_m(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The floor that a pixel covers at each place, in the direction of the least and of the most."""
        here = self.to_metres(pixels)
        right, down = (self.to_metres(pixels + step) - here for step in np.eye(2))
        return singular_values(right, down)


def singular_values(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The smaller and the larger, of the matrices that have these two columns. NaN stays NaN."""
    one, other = ((column**2).sum(axis=-1) for column in (first, second))
    spread = np.hypot(one - other, 2 * (first * second).sum(axis=-1))
    return np.sqrt((one + other - spread).clip(0) / 2), np.sqrt((one + other + spread) / 2)


def _transformed(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    mapped = points @ matrix[:, :2].T + matrix[:, 2]
    return mapped[..., :2] / np.where(mapped[..., 2:] > 1e-12, mapped[..., 2:], np.nan)
