"""Facts about each frame's picture. They are saved with the detections, and judged when those are read."""

from dataclasses import dataclass

import cv2
import numpy as np

from mmhen.io.video.sampling import sample_slot
from mmhen.recordings.blank import is_blank
from mmhen.recordings.observation.lettering import is_only_lettering
from mmhen.recordings.observation.registration import IDENTITY, View, corner_distance, locate
from mmhen.structures.detections import PictureFacts

CHECK_S = 1.0
"""Slow changes are found by comparing the first frames of periods of this length."""
DIM_LEVELS = 53
"""Of 255. If the brightest parts are darker, a video keeps too little of a bird for a model to find it."""
DARK_LEVEL = 45
"""A picture that shows nothing is called dark up to this level, and blank above it."""
BARE_DETAIL = 6
"""In levels. A pen has more in most of its parts, also in infrared."""
FLAT_DETAIL = 2
VIEW_SIDE_PX = 320
LEAST_MOVE_PX = 1.5
"""Of a view. A camera that has moved less is in its place."""
_VIEW_EVERY_S = 300
_JPEG_START = b"\xff\xd8\xff"
"""These bytes occur nowhere else in a JPEG that `_encode` makes."""
_COARSE_SIZE = (96, 72)
_MOTION_LEVELS = 12
"""In the coarse picture, where noise and a codec's rounding stay below this."""
_UPHEAVAL = 0.1
"""If this share of the picture changes and nothing matches, the camera may show another scene."""
_CLOCK_MARGIN = 1 / 7
"""Of the height, at the top and at the bottom. A clock there ticks on over a frozen picture."""
_BRIGHTEN_BELOW = 120
_BRIGHTEN_TO = 200


class Picture:
    """One frame, at the small sizes that the checks need."""

    def __init__(self, pixels: np.ndarray, is_thermal: bool) -> None:
        size = view_size(pixels.shape[:2])
        # Single pixels keep the sensor's noise, and are far quicker to take than means.
        sample = cv2.resize(pixels, (2 * size[1], 2 * size[0]), interpolation=cv2.INTER_NEAREST)
        small = cv2.resize(sample, size[::-1], interpolation=cv2.INTER_AREA)
        coarse = cv2.resize(small, _COARSE_SIZE, interpolation=cv2.INTER_AREA)
        self.fine = _without_clock(cv2.cvtColor(sample, cv2.COLOR_RGB2GRAY))
        self.view = View(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY))
        self.small = small
        self.coarse = _without_clock(coarse)
        # The strongest colour counts, since a pen may be lit in red or blue.
        light = np.maximum(np.maximum(coarse[..., 0], coarse[..., 1]), coarse[..., 2])
        levels = np.sort(_without_clock(light), axis=None, kind="stable")
        level, lit, bright, peak = (
            int(levels[int(share * len(levels))]) for share in (0.7, 0.85, 0.99, 0.998)
        )
        self.level = level
        self.detail = _median_detail(light)
        # The strict test of a blank picture is slow, and only a bare one can pass it.
        self.blank = self.detail <= 2 * BARE_DETAIL and is_blank(small)
        self.blank = self.blank or (self.detail <= BARE_DETAIL and is_only_lettering(self.fine))
        self.dim = not is_thermal and peak < DIM_LEVELS
        if self.detail > BARE_DETAIL:
            bright = min(bright, round(2.5 * lit))  # a lit window does not make a dim pen bright
        is_dull = not is_thermal and self.detail > FLAT_DETAIL and bright < _BRIGHTEN_BELOW
        self.gain = _BRIGHTEN_TO / max(bright, DIM_LEVELS) if is_dull else 1.0
        """What would bring a dull picture to the usual brightness."""

    @property
    def is_usable(self) -> bool:
        return not (self.blank or self.dim)

    def is_lit_like(self, other: "Picture") -> bool:
        # In a flat picture the level is that of whatever fills it, and says little about the light.
        is_flat = max(self.detail, other.detail) <= FLAT_DETAIL
        return other.is_usable and (is_flat or same_light(self.level, other.level))


@dataclass(frozen=True)
class Inspected:
    picture: Picture
    facts: PictureFacts
    view: bytes
    """A JPEG from which the camera's position can be found, or nothing.

    When the camera starts to move or loses its scene, a JPEG of the last steady picture comes before it.
    """
    is_check: bool
    """It is the first frame of its period of `CHECK_S`."""
    earlier: Picture | None
    """For such a frame, the one before it. None after a break, or a change of the light or the view."""


class PictureInspector:
    """Takes the sampled frames of one file in order. No result depends on more than three earlier periods."""

    def __init__(self, is_thermal: bool = False) -> None:
        self._is_thermal = is_thermal
        self._previous: Picture | None = None
        self._checked: Picture | None = None
        self._last_s = -CHECK_S
        self._reached_s = 0.0
        self._had_motion = False
        self._camera_moved = False
        self._lost_scene = False
        """These three are since the last check."""
        self._was_moving = False
        self._had_lost_scene = False

    def inspect(self, pixels: np.ndarray, time_s: float, end_s: float, keep_view: bool = False) -> Inspected:
        """`keep_view` is for the first frame of a time range, before which the camera may have moved."""
        picture = Picture(pixels, self._is_thermal)
        if time_s > self._reached_s:
            self._previous = self._checked = None
        is_check = sample_slot(time_s, 1 / CHECK_S) > sample_slot(self._last_s, 1 / CHECK_S)
        facts = self._compare(picture, is_check)
        shows_scene = picture.is_usable and picture.detail > FLAT_DETAIL
        keep_view |= is_check and self._needs_view(picture, time_s)
        view = _encode(picture.view) if shows_scene and keep_view else b""
        is_upset = self._camera_moved or self._lost_scene
        if view and self._checked and is_upset and not (self._was_moving or self._had_lost_scene):
            view = _encode(self._checked.view) + view
        earlier = None
        if is_check:
            if self._checked and not self._camera_moved and picture.is_lit_like(self._checked):
                earlier = self._checked
            self._checked = picture
            self._was_moving = self._camera_moved
            self._had_lost_scene = self._lost_scene
            self._had_motion = self._camera_moved = self._lost_scene = False
        self._previous = picture
        self._last_s = time_s
        self._reached_s = end_s
        return Inspected(picture, facts, view, is_check, earlier)

    def _compare(self, picture: Picture, is_check: bool) -> PictureFacts:
        facts = PictureFacts(True, picture.dim and not picture.blank, picture.level, picture.detail)
        previous = self._previous
        if previous is None:
            return facts
        checked = self._checked if is_check and self._checked is not previous else None
        motion = _motion(picture, previous)
        camera_moved = self._has_camera_moved(picture, previous, motion)
        if checked:
            slow_motion = _motion(picture, checked)
            if not (camera_moved or self._camera_moved):
                camera_moved = self._has_camera_moved(picture, checked, slow_motion)
            if not (motion.any() or self._had_motion):
                motion = slow_motion
        self._had_motion |= bool(motion.any())
        self._camera_moved |= camera_moved
        places = cv2.connectedComponents(cv2.dilate(motion, np.ones((3, 3), np.uint8)))[0] - 1
        renewed = cv2.countNonZero(cv2.absdiff(picture.fine, previous.fine)) / picture.fine.size
        return facts._replace(
            renewed=renewed, motion=float(motion.mean()), places=min(places, 255), camera_moved=camera_moved
        )

    def _has_camera_moved(self, picture: Picture, earlier: Picture, motion: np.ndarray) -> bool:
        """Also notes where the two have nothing in common."""
        shows_scene = all(one.is_usable and one.detail > FLAT_DETAIL for one in (picture, earlier))
        if motion.mean() < 0.02 or not shows_scene:
            return False
        matrix = locate(picture.view, earlier.view)
        if matrix is None:
            self._lost_scene |= bool(motion.mean() >= _UPHEAVAL)
            return False
        return corner_distance(matrix, IDENTITY, picture.view.grey.shape) >= LEAST_MOVE_PX

    def _needs_view(self, picture: Picture, time_s: float) -> bool:
        """Now and then, when the picture comes back, and when the camera starts or stops moving."""
        checked = self._checked
        return (
            checked is None
            or not checked.is_usable
            or 2 * checked.detail < picture.detail
            or self._camera_moved != self._was_moving
            or self._lost_scene != self._had_lost_scene
            or sample_slot(time_s, 1 / _VIEW_EVERY_S) > sample_slot(self._last_s, 1 / _VIEW_EVERY_S)
        )


def view_size(size: tuple[int, ...]) -> tuple[int, int]:
    """The height and width of the view of a frame."""
    height, width = (max(_COARSE_SIZE[1], round(side * VIEW_SIDE_PX / max(size))) for side in size)
    return height, width


def same_light(level: int, other: int) -> bool:
    return abs(level - other) <= 0.25 * max(level, other) + 2


def _without_clock(picture: np.ndarray) -> np.ndarray:
    margin = round(len(picture) * _CLOCK_MARGIN)
    return picture[margin:-margin]


def _median_detail(light: np.ndarray) -> int:
    """The range of brightness within the median cell of a grid. Text and windows fill too few cells."""
    means = cv2.resize(light, (64, 48), interpolation=cv2.INTER_AREA)
    ranges = cv2.morphologyEx(means, cv2.MORPH_GRADIENT, np.ones((4, 4), np.uint8))[2::4, 2::4]
    return int(np.sort(ranges, axis=None)[ranges.size // 2])


def _motion(picture: Picture, earlier: Picture) -> np.ndarray:
    """1 for each pixel of the coarse picture that has changed."""
    change = cv2.absdiff(picture.coarse, earlier.coarse)
    strongest = np.maximum(np.maximum(change[..., 0], change[..., 1]), change[..., 2])
    return (strongest > _MOTION_LEVELS / min(picture.gain, 2)).view(np.uint8)


def decode_views(saved: bytes, size: tuple[int, int]) -> list[View]:
    """The pictures in `Inspected.view`, at one height and width."""
    jpegs = (np.frombuffer(_JPEG_START + part, np.uint8) for part in saved.split(_JPEG_START)[1:])
    greys = (cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE) for jpeg in jpegs)
    return [View(cv2.resize(grey, size[::-1])) for grey in greys if grey is not None]


def _encode(view: View) -> bytes:
    grey = cv2.normalize(view.grey, np.empty(0), 0, 255, cv2.NORM_MINMAX)
    return cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
