"""Where a camera pointed at each time, measured against its first view."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import cv2
import numpy as np

from mmhen.io.video.sampling import HOLE_S
from mmhen.recordings.observation.picture import BARE_DETAIL, CHECK_S, LEAST_MOVE_PX, decode_views, view_size
from mmhen.recordings.observation.registration import IDENTITY, View, corner_distance, locate
from mmhen.recordings.observation.stills import Moment
from mmhen.structures import Detections, Mask, Size

_INSTANT_S = 1e-4
_ONE_MOVE_S = 3.0
"""Changes that follow one another within this time are one move."""
_LEAST_UNCHANGED = 0.08
"""Of the picture. Hours later, the birds have moved, and only fittings and some litter are the same."""
_ZONE_IN_VIEW = 2 / 3
_MOVING_SHARE = 0.3
_MOVING_CHECKS = 4
"""A camera that moves in this share of its seconds, and in at least this many, is not a fixed one."""


class CameraMove(NamedTuple):
    start_s: float
    end_s: float
    before: np.ndarray
    after: np.ndarray
    """These two take a frame's pixels to those of the first view."""


@dataclass(frozen=True)
class CameraPath:
    size: Size
    moves: list[CameraMove] = field(default_factory=list)
    is_fixed: bool = True
    """A hand-held or turning camera has no one view, and no moves are given for it."""

    def matrices_at(self, times_s: np.ndarray) -> np.ndarray:
        """A 2×3 matrix for each time. There must be a move."""
        knots = [time_s for move in self.moves for time_s in (move.start_s, move.end_s)]
        values = np.array([matrix[:2].ravel() for move in self.moves for matrix in (move.before, move.after)])
        return np.column_stack([np.interp(times_s, knots, column) for column in values.T]).reshape(-1, 2, 3)

    def register(self, block: Detections) -> Detections:
        """The birds at their places in the first view. Those that lie outside it are left out."""
        if not self.moves or not block or block.times[-1] <= self.moves[0].start_s:
            return block
        matrices = self.matrices_at(block.times)[block.frames]

        def moved(points: np.ndarray) -> np.ndarray:
            return np.einsum("nij,nj->ni", matrices[:, :, :2], points) + matrices[:, :, 2]

        middles = moved((block.boxes[:, :2] + block.boxes[:, 2:]) / 2)
        zooms = np.hypot(matrices[:, :1, 0], matrices[:, :1, 1])
        halves = (block.boxes[:, 2:] - block.boxes[:, :2]) / 2 * zooms
        boxes = np.hstack([middles - halves, middles + halves]).astype(np.float32)
        centres = moved(block.centres).astype(np.float32)
        inside = np.all((centres >= 0) & (centres <= self.size[::-1]), axis=1)
        return replace(block, boxes=boxes, centres=centres).of_birds(inside)

    def register_picture(self, pixels: np.ndarray, time_s: float) -> np.ndarray:
        """A frame of any resolution, as the first view shows the scene."""
        if pixels.shape[:2] != self.size:
            pixels = cv2.resize(pixels, self.size[::-1])
        if not self.moves or time_s <= self.moves[0].start_s:
            return pixels
        return cv2.warpAffine(pixels, self.matrices_at(np.array([time_s]))[0], self.size[::-1])

    def share_in_view(self, move: CameraMove, part: Mask | None = None) -> float:
        """The share of the first view, or of a part of it, that the camera shows after a move."""
        shown = cv2.warpAffine(np.ones(self.size, np.uint8), move.after[:2], self.size[::-1]) > 0
        return float(shown[part.to_pixels(self.size)].mean() if part and part.area else shown.mean())

    def keeps_in_view(self, zone: Mask) -> bool:
        """Whether the time that birds spend in a zone of the first view can be measured."""
        shares = (self.share_in_view(move, zone) for move in whole_moves(self.moves))
        return self.is_fixed and all(share >= _ZONE_IN_VIEW for share in shares)


class CameraFollower:
    """Takes a recording's frames in order, each with its saved view if it has one."""

    def __init__(self, size: Size) -> None:
        self._size = size
        self._view_size = view_size(size)
        self._first: View | None = None
        self._first_is_bare = False
        self._latest: View | None = None
        self._matrix = IDENTITY
        self._moves: list[CameraMove] = []
        self._last: Moment | None = None
        self._changed: tuple[float, float] | None = None
        """When, since the latest view, the camera was seen to move or could have moved unseen."""
        self._checks = 0
        self._moving_checks = 0
        self._last_moving_check = -1.0

    def add(self, moment: Moment, view: bytes, starts_file: bool) -> None:
        last = self._last
        time_s = moment.time_s
        check = time_s // CHECK_S
        self._checks += last is None or check > last.time_s // CHECK_S
        if last and moment.facts.camera_moved:
            self._changed = self._changed[0] if self._changed else last.time_s, time_s
            self._moving_checks += check > self._last_moving_check
            self._last_moving_check = check
        elif last and (
            starts_file or time_s > last.end_s + HOLE_S or 2 * last.facts.detail < moment.facts.detail
        ):
            self._changed = time_s - _INSTANT_S, time_s
        if view and (views := decode_views(view, self._view_size)):
            self._latest = views[0] if len(views) > 1 else self._latest
            self._add_view(views[-1], moment)
        self._last = moment

    def finish(self) -> CameraPath:
        if self._moving_checks >= max(_MOVING_CHECKS, _MOVING_SHARE * self._checks):
            return CameraPath(self._size, is_fixed=False)
        # A pixel's centre is at a whole number in a view, and at a half in a frame.
        across, down = np.divide(self._size, self._view_size)[::-1]
        to_frame = np.array([[across, 0, across / 2], [0, down, down / 2], [0, 0, 1]])
        to_view = np.linalg.inv(to_frame)
        moves = [
            move._replace(before=to_frame @ move.before @ to_view, after=to_frame @ move.after @ to_view)
            for move in self._moves
        ]
        return CameraPath(self._size, moves)

    def _add_view(self, view: View, moment: Moment) -> None:
        is_bare = moment.facts.detail <= BARE_DETAIL
        matrix = self._locate(view)
        if self._first is None or (matrix is None and self._first_is_bare and not is_bare):
            self._first = view
            self._first_is_bare = is_bare
        if matrix is not None and corner_distance(matrix, self._matrix, self._view_size) >= LEAST_MOVE_PX:
            start_s, end_s = self._changed or (moment.time_s - _INSTANT_S, moment.time_s)
            start_s = max(start_s, self._moves[-1].end_s) if self._moves else start_s
            self._moves.append(CameraMove(start_s, end_s, self._matrix, matrix))
            self._matrix = matrix
        if matrix is not None or not is_bare:
            self._latest = view
        self._changed = None

    def _locate(self, view: View) -> np.ndarray | None:
        """A pen changes as its flock grows. When the first view no longer matches, the latest one serves."""
        if self._first is None:
            return None
        if (matrix := locate(view, self._first, _LEAST_UNCHANGED)) is not None:
            return matrix
        step = locate(view, self._latest, _LEAST_UNCHANGED) if self._latest else None
        return None if step is None else self._matrix @ step


def whole_moves(moves: list[CameraMove]) -> list[CameraMove]:
    """A camera that shakes after a knock has made one move."""
    joined: list[CameraMove] = []
    for move in moves:
        if move.start_s - (joined[-1].end_s if joined else -math.inf) <= _ONE_MOVE_S:
            joined[-1] = joined[-1]._replace(end_s=move.end_s, after=move.after)
        else:
            joined.append(move)
    return joined
