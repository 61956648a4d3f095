"""Where one small grey picture of a scene lies in another."""

from collections.abc import Iterator
from functools import cached_property

import cv2
import numpy as np

IDENTITY = np.eye(3)
_GRID = (16, 12)
_MATCH = 0.5
"""The correlation from which a cell shows the same thing in both pictures."""
_FAINTEST = 0.5
"""In levels. A cell whose texture is weaker shows nothing."""
_LEAST_MOVED = 0.2
"""Of the cells. Birds that walk together fill fewer, and leave the floor where it is."""
_FEWEST_POINTS = 10
_MAX_ZOOM = 1.5


class View:
    """A small grey picture. Only its fine texture counts, so that the light may change."""

    def __init__(self, grey: np.ndarray) -> None:
        self.grey = grey

    @cached_property
    def texture(self) -> np.ndarray:
        grey = self.grey.astype(np.float32)
        return cv2.GaussianBlur(grey, (5, 5), 0.9) - cv2.blur(grey, (9, 9))

    @cached_property
    def even_texture(self) -> np.ndarray:
        """Of one strength everywhere, so that faint litter counts as much as a white bird's outline."""
        return self.texture / (cv2.blur(np.abs(self.texture), (15, 15)) + _FAINTEST)

    @cached_property
    def has_ground(self) -> bool:
        """Whether most of it has a texture. On a plain floor, there is nothing but the birds to match."""
        return float(np.quantile(np.abs(self.texture), 0.4)) >= _FAINTEST

    @cached_property
    def features(self) -> tuple[np.ndarray, np.ndarray | None]:
        picture = (self.even_texture * 40 + 128).clip(0, 255).astype(np.uint8)
        finder = cv2.ORB.create(700, nlevels=2, edgeThreshold=16)
        points, descriptors = finder.detectAndCompute(picture, None)
        return np.array([point.pt for point in points], np.float32), descriptors


def locate(view: View, reference: View, least_share: float = _LEAST_MOVED) -> np.ndarray | None:
    """The 3×3 matrix from a view's pixels to the reference's. None if they show no common scene.

    At least `least_share` of the picture must show the same thing in both.
    """
    stayed = _matching_cells(view, reference, IDENTITY)
    if stayed.mean() >= 0.5:
        return IDENTITY
    for guess in _guesses(view, reference):
        matrix = _refine(view, reference, guess)
        matched = _matching_cells(view, reference, matrix)
        moved = matched & ~stayed
        if moved.mean() >= least_share and moved.sum() >= 3 * (stayed & ~matched).sum():
            return matrix
    return IDENTITY if stayed.mean() >= least_share else None


def likeness(view: View, other: View) -> float:
    """How alike two views are in where the light falls, or in where the detail is. At most 1.

    It stays high in a house whose birds hide all that `locate` could match.
    """

    def correlation(*pictures: np.ndarray) -> float:
        one, two = (cv2.resize(picture, _GRID, interpolation=cv2.INTER_AREA) for picture in pictures)
        return float(cv2.matchTemplate(one, two, cv2.TM_CCOEFF_NORMED)[0, 0])

    detail = correlation(np.abs(view.texture), np.abs(other.texture))
    return max(correlation(view.grey, other.grey), detail)


def shown_pixels(matrix: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """True for each pixel of the reference that a picture with this matrix shows."""
    return cv2.warpAffine(np.ones(size, np.uint8), matrix[:2], size[::-1]) > 0


def corner_distance(first: np.ndarray, second: np.ndarray, size: tuple[int, ...]) -> float:
    """How far apart two matrices put a corner of a picture, at most. `size` is its height and width."""
    height, width = size
    corners = np.array([[0, 0, width, width], [0, height, 0, height], [1, 1, 1, 1]])
    return float(np.linalg.norm((first - second) @ corners, axis=0).max())


def _warp(picture: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return picture if matrix is IDENTITY else cv2.warpAffine(picture, matrix[:2], picture.shape[::-1])


def _matching_cells(view: View, reference: View, matrix: np.ndarray) -> np.ndarray:
    def cell_means(values: np.ndarray) -> np.ndarray:
        return cv2.resize(values, _GRID, interpolation=cv2.INTER_AREA)

    one = _warp(view.even_texture, matrix)
    other = reference.even_texture
    strength = np.sqrt(cell_means(one * one) * cell_means(other * other))
    return (strength > 0.15) & (cell_means(one * other) > _MATCH * strength)


def _guesses(view: View, reference: View) -> Iterator[np.ndarray]:
    """A plain shift is quick to find. Matched points find a turn too."""
    (across, down), _ = cv2.phaseCorrelate(view.even_texture, reference.even_texture)
    yield np.array([[1, 0, across], [0, 1, down], [0, 0, 1]])
    points, descriptors = view.features
    reference_points, reference_descriptors = reference.features
    if descriptors is None or reference_descriptors is None:
        return
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(descriptors, reference_descriptors)
    starts = points[[match.queryIdx for match in matches]]
    ends = reference_points[[match.trainIdx for match in matches]]
    if (matrix := _fit(starts, ends, 2)) is not None:
        yield matrix


def _refine(view: View, reference: View, guess: np.ndarray) -> np.ndarray:
    """Follows a grid of points from where the guess puts them. Those on moving birds are outliers."""
    height, width = view.grey.shape
    starts = np.mgrid[12 : width - 12 : 20, 12 : height - 12 : 20].reshape(2, -1).T.astype(np.float32)
    if len(starts) < _FEWEST_POINTS:
        return guess
    warped, target = (
        cv2.convertScaleAbs(texture, alpha=30, beta=128)
        for texture in (_warp(view.even_texture, guess), reference.even_texture)
    )
    ends, found, _ = cv2.calcOpticalFlowPyrLK(
        warped, target, starts, starts.copy(), winSize=(15, 15), maxLevel=1
    )
    followed = found.ravel() > 0
    rest = _fit(starts[followed], ends[followed], 0.7)
    return guess if rest is None else rest @ guess


def _fit(starts: np.ndarray, ends: np.ndarray, tolerance_px: float) -> np.ndarray | None:
    """The shift, turn and zoom that most of the points agree with."""
    if len(starts) < _FEWEST_POINTS:
        return None
    matrix, agreeing = cv2.estimateAffinePartial2D(starts, ends, ransacReprojThreshold=tolerance_px)
    if matrix is None or agreeing.sum() < _FEWEST_POINTS:
        return None
    zoom = np.hypot(*matrix[0, :2])
    return np.vstack([matrix, [0, 0, 1]]) if 1 / _MAX_ZOOM < zoom < _MAX_ZOOM else None
