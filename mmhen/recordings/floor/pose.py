"""Where the camera hangs, from the perspective of the floor. The frame must not be cropped."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mmhen.recordings.floor.plane import Plane, singular_values

_FOCAL_LENGTHS = np.geomspace(0.5, 8, 400)
"""In halves of the frame's diagonal, so from a view of 127° to one of 14°."""
_MOST_STRETCH = 1.15
_MOST_HEIGHT_ERROR = 0.2
_HEIGHTS_M = (0.2, 30)


class Pose(NamedTuple):
    foot: np.ndarray
    """The point of the floor that is straight below the camera."""
    height_m: float
    stretch: float
    """How far from square this camera would see a square of the floor. It is 1 for a real camera."""
    is_at_limit: bool
    """The best lens is the widest or the narrowest that was tried."""


def best_pose(plane: Plane, height_m: float | None = None) -> Pose:
    """With the focal length that makes the floor's axes most nearly equal and at a right angle."""
    inverse_lenses = np.column_stack([1 / _FOCAL_LENGTHS, 1 / _FOCAL_LENGTHS, np.ones(len(_FOCAL_LENGTHS))])
    along_x, along_y, origin = (inverse_lenses * column for column in plane.matrix.T)
    shortest, longest = singular_values(along_x, along_y)
    normals = np.cross(along_x, along_y)
    heights_m = np.abs((normals * origin).sum(axis=1)) / (shortest * longest) ** 1.5
    misfits = np.log(longest / shortest) ** 2
    best = int(np.argmin(misfits + np.log(heights_m / height_m) ** 2 if height_m else misfits))
    axes = np.column_stack([along_x[best], along_y[best]])
    foot = np.linalg.lstsq(axes, -origin[best], rcond=None)[0]
    is_at_limit = best in (0, len(_FOCAL_LENGTHS) - 1)
    return Pose(foot, height_m or float(heights_m[best]), float(longest[best] / shortest[best]), is_at_limit)


def find_pose(plane: Plane, alternatives: Sequence[Plane], height_m: float | None) -> Pose | None:
    """None if the points do not tell the height, as in a view from straight above.

    `alternatives` are the planes that slightly different clicks would have given.
    """
    pose = best_pose(plane, height_m)
    if height_m:
        return pose
    if pose.is_at_limit or pose.stretch > _MOST_STRETCH or not _HEIGHTS_M[0] < pose.height_m < _HEIGHTS_M[1]:
        return None
    error = np.std([np.log(best_pose(other).height_m) for other in alternatives])
    return pose if error <= _MOST_HEIGHT_ERROR else None
