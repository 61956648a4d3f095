"""Where a camera pointed at each time, measured against its first view."""

import math
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from mmhen.io.video.sampling import HOLE_S
from mmhen.recordings.observation.picture import (
    BARE_DETAIL,
    CHECK_S,
    LEAST_MOVE_PX,
    decode_views,
    same_light,
    view_size,
)
from mmhen.recordings.observation.registration import View, corner_distance, likeness, shown_pixels
from mmhen.recordings.observation.scenes import CameraMove, Scene
from mmhen.recordings.observation.stills import Moment
from mmhen.structures import Detections, Mask, Size
from mmhen.structures.spans import as_spans, intersect_spans

_INSTANT_S = 1e-4
_ONE_MOVE_S = 3.0
"""Changes that follow one another within this time are one move."""
_ZONE_IN_VIEW = 0.97
_MOVING_SHARE = 0.3
_MOVING_CHECKS = 4
"""A camera that moves in this share of its seconds, and in at least this many, is not a fixed one."""
_ALIKE = 0.25
_ALIKE_AT_ONCE = 0.5
"""The least `likeness` of two views of one scene: at any time, and within `_AT_ONCE_S`."""
_AT_ONCE_S = 2.5
_KEPT_SCENES = 4
_LIVE_CHECKS = 3
_BRIEF_S = 60.0
_BRIEF_SHARE = 0.1
"""A scene that is shorter than both is no more than the setting up of the camera."""
_UNSEEN_TURNS = 3
"""If so many files each open on a new scene, it is the flock that changes the picture."""


@dataclass(frozen=True)
class CameraPath:
    size: Size
    moves: list[CameraMove] = field(default_factory=list)
    is_fixed: bool = True
    """A hand-held or turning camera has no one view, and no moves are given for it."""
    turned: np.ndarray = field(default_factory=lambda: as_spans(()))
    """The spans in which it showed another scene than the one that is measured."""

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
        shown = shown_pixels(move.after, self.size)
        return float(shown[part.to_pixels(self.size)].mean() if part and part.area else shown.mean())

    def moves_in(self, spans: np.ndarray) -> list[CameraMove]:
        """The whole moves after which the camera stayed for some of this time."""
        moves = whole_moves(self.moves)
        stays = zip(moves, [*(move.start_s for move in moves[1:]), math.inf], strict=False)
        return [move for move, until_s in stays if len(intersect_spans([move.end_s, until_s], spans))]

    def keeps_in_view(self, zone: Mask, spans: np.ndarray) -> bool:
        """Whether the time that birds spend in a part of the first view can be measured in these spans."""
        shares = (self.share_in_view(move, zone) for move in self.moves_in(spans))
        return self.is_fixed and all(share >= _ZONE_IN_VIEW for share in shares)


class CameraFollower:
    """Takes a recording's frames in order, each with its saved view if it has one."""

    def __init__(self, size: Size) -> None:
        self._size = size
        self._view_size = view_size(size)
        self._scenes: list[Scene] = []
        self._scene: Scene | None = None
        self._unseen_turns = 0
        self._breaks: list[list[float]] = []
        self._last: Moment | None = None
        self._changed: tuple[float, float] | None = None
        """When, since the latest view, the camera was seen to move or could have moved unseen."""
        self._was_seen_moving = False
        self._most_motion = 0.0
        self._upheaval = (0.0, 0.0)
        """When, since the latest view, the picture changed most."""
        self._checks = 0
        self._last_lively_check = -1.0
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
            self._was_seen_moving = True
        elif last and (
            starts_file or time_s > last.end_s + HOLE_S or 2 * last.facts.detail < moment.facts.detail
        ):
            self._changed = time_s - _INSTANT_S, time_s
        if last and time_s > last.end_s + HOLE_S:
            self._breaks.append([last.end_s, time_s])
        self._note_motion(moment)
        if view and (views := decode_views(view, self._view_size)):
            if self._scene and len(views) > 1:
                self._scene.latest = views[0]
            is_at_once = len(views) > 1 and last is not None and time_s - last.time_s <= _AT_ONCE_S
            self._add_view(views[-1], moment, is_at_once)
        if self._scene:
            self._scene.spans[-1][1] = moment.end_s
        self._last = moment

    def finish(self, wanted: np.ndarray) -> CameraPath:
        """`wanted` is the time that could be measured. The scene that fills enough of it first is chosen."""
        if self._moving_checks >= max(_MOVING_CHECKS, _MOVING_SHARE * self._checks):
            return CameraPath(self._size, is_fixed=False)
        if self._last is None or not self._scenes:
            return CameraPath(self._size)
        scenes = [scene for scene in self._scenes if scene.moving_checks >= _LIVE_CHECKS] or self._scenes
        lengths = np.array([np.diff(intersect_spans(scene.spans, wanted)).sum() for scene in scenes])
        chosen = np.argmax(lengths >= min(_BRIEF_S, _BRIEF_SHARE * lengths.sum()))
        scene = scenes[chosen]
        if self._unseen_turns >= _UNSEEN_TURNS and 2 * lengths.max() < lengths.sum():
            return CameraPath(self._size)
        turned = intersect_spans([0, self._last.end_s], without=[*scene.spans, *self._breaks])
        # A pixel's centre is at a whole number in a view, and at a half in a frame.
        across, down = np.divide(self._size, self._view_size)[::-1]
        to_frame = np.array([[across, 0, across / 2], [0, down, down / 2], [0, 0, 1]])
        to_view = np.linalg.inv(to_frame)
        moves = [
            move._replace(before=to_frame @ move.before @ to_view, after=to_frame @ move.after @ to_view)
            for move in scene.moves
        ]
        return CameraPath(self._size, moves, turned=turned)

    def _note_motion(self, moment: Moment) -> None:
        motion = moment.facts.motion
        if motion > 2 * self._most_motion:
            self._upheaval = moment.time_s, moment.time_s
        elif 2 * motion > self._most_motion:
            self._upheaval = self._upheaval[0], moment.time_s
        self._most_motion = max(self._most_motion, motion)
        if self._scene and motion > 0 and moment.time_s // CHECK_S > self._last_lively_check:
            self._scene.moving_checks += 1
            self._last_lively_check = moment.time_s // CHECK_S

    def _add_view(self, view: View, moment: Moment, is_at_once: bool) -> None:
        is_bare = moment.facts.detail <= BARE_DETAIL
        now = (moment.time_s - _INSTANT_S, moment.time_s)
        start_s, end_s = self._changed or now
        scene, matrix = self._recognise(view, moment, is_at_once)
        if self._scene is None:
            scene = Scene(view, view, is_bare, [[0, end_s]])
            self._scenes = [scene]
        elif scene is not self._scene:
            start_s, end_s = self._changed or (self._upheaval if self._most_motion else now)
            scene = self._turn(self._scene, scene or Scene(view, view, is_bare, []), start_s, end_s)
        else:
            scene = self._scene
        if matrix is None and scene.is_bare and not is_bare:
            scene.first = view
            scene.is_bare = False
        if matrix is not None and corner_distance(matrix, scene.matrix, self._view_size) >= LEAST_MOVE_PX:
            start_s = max(start_s, scene.moves[-1].end_s) if scene.moves else start_s
            scene.moves.append(CameraMove(start_s, max(end_s, start_s + _INSTANT_S), scene.matrix, matrix))
        if matrix is not None or not is_bare:
            scene.latest = view
            scene.level = moment.facts.level
        if matrix is None and not is_bare and scene is self._scene and scene.first is not view:
            scene.is_changeable = True
        self._scene = scene
        self._changed = None
        self._was_seen_moving = False
        self._most_motion = 0

    def _recognise(
        self, view: View, moment: Moment, is_at_once: bool
    ) -> tuple[Scene | None, np.ndarray | None]:
        """The scene that a view shows, or None for a new one, and where it lies in it if that is known."""
        current = self._scene
        is_far_off = False
        for scene in self._scenes:
            matrix = scene.locate(view)
            if scene.is_shown(matrix):
                return scene, matrix
            is_far_off |= matrix is not None
        if current is None or is_far_off:
            return None, None
        is_bare = moment.facts.detail <= BARE_DETAIL
        if is_bare or current.is_bare or not (view.has_ground and current.latest.has_ground):
            return current, None
        # In a full house no two views may match, so it takes more than that to show a turn.
        scores = {scene: likeness(view, scene.latest) for scene in self._scenes}
        if self._was_seen_moving or (is_at_once and scores[current] < _ALIKE_AT_ONCE):
            scores[current] = 0
        best = max(scores, key=scores.__getitem__)
        if scores[best] >= _ALIKE:
            return best, None
        if is_at_once or self._was_seen_moving:
            return None, None
        is_comparable = same_light(current.level, moment.facts.level) and not current.is_changeable
        if not is_comparable or likeness(view, current.first) >= _ALIKE:
            return current, None
        self._unseen_turns += 1
        return None, None

    def _turn(self, old: Scene, new: Scene, start_s: float, end_s: float) -> Scene:
        if new not in self._scenes:
            kept = sorted(self._scenes, key=lambda scene: scene.length_s)[-_KEPT_SCENES:]
            self._scenes = [*(scene for scene in self._scenes if scene in kept), new]
        old.spans[-1][1] = max(old.spans[-1][0], min(old.spans[-1][1], start_s))
        new.spans.append([end_s, end_s])
        return new


def whole_moves(moves: list[CameraMove]) -> list[CameraMove]:
    """A camera that shakes after a knock has made one move."""
    joined: list[CameraMove] = []
    for move in moves:
        if move.start_s - (joined[-1].end_s if joined else -math.inf) <= _ONE_MOVE_S:
            joined[-1] = joined[-1]._replace(end_s=move.end_s, after=move.after)
        else:
            joined.append(move)
    return joined
