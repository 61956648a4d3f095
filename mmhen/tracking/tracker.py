"""Follows birds from frame to frame. Every rule is in seconds and in body sizes, none in frames or pixels.

A distance is the mean shift of a box's four edges, over its mean side: 0.5 is one body to the side. Unlike
overlap, it still ranks boxes that no longer touch, and a spread wing moves only one edge.
"""

import math

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

_JITTER = 0.03
"""The usual distance of a box from where it was expected."""
_WANDER = 0.1
"""What a second adds to that."""
_REACH = 0.35
"""The furthest that a missed, still bird is looked for. Further off, it is her neighbour."""
_DASH = 0.8
"""What a second between two frames adds to that, for a bird that was not missed."""
_HORIZON_S = 1.0
"""Neither grows after this time."""
_COAST_S = 1.5
"""The time in which an unseen bird is taken to slow down."""
_PACE_S = 0.2
"""The time over which her speed is averaged."""
_LEAST_SIZE = 0.75
"""Of the mean size. The visible sliver of a bird moves as fast as a whole one."""
_MATCH_WORTH = 20.0
"""Two matches are preferred to one until they cost this much more."""
_MOST_TRACKS = 6000
"""Boxes that match nothing must not pile up. Those unseen for longest are forgotten."""

# A track is one row, so that a frame takes few calls of NumPy. The velocity is that of each edge.
_BOX, _VELOCITY, _SEEN, _ID = slice(0, 4), slice(4, 8), 8, 9


class BirdTracker:
    """Gives each box the id of the bird that it continues, or a new one. Ids count from 1.

    A bird that is missed for more than `max_gap_s` is forgotten, and so is every bird at a break in the
    footage.
    """

    def __init__(self, max_gap_s: float = 2.0) -> None:
        self.max_gap_s = max_gap_s
        self._next_id = 1
        self.reset()

    def reset(self) -> None:
        """Forget every bird, and the time. No id is given out again."""
        self._tracks: np.ndarray = np.empty((0, 10))
        self._time_s, self._step_s = -math.inf, math.inf

    def update(self, time_s: float, boxes: np.ndarray, scores: np.ndarray | None = None) -> np.ndarray:
        """An id for each left, top, right, bottom box, in their order. Call it for empty frames too.

        Of two boxes that fit a bird equally well, she gets the one with the higher score.
        """
        step_s = time_s - self._time_s
        if step_s < 0 or step_s > max(self.max_gap_s, _HORIZON_S, 3 * self._step_s):
            self._tracks = self._tracks[:0]
        known = self._tracks[self._tracks[:, _SEEN] >= self._time_s - self.max_gap_s - 1e-6]
        found = np.zeros((len(boxes), 10))
        if len(boxes):
            found[:, _BOX], found[:, _SEEN] = boxes, time_s
            if len(known):
                rows, columns = self._match(known, found[:, _BOX], scores, time_s)
                found[columns] = _continued(known[rows], found[columns])
                known[rows, _ID] = 0
                known = known[known[:, _ID] > 0]
            new = np.flatnonzero(found[:, _ID] == 0)
            found[new, _ID] = np.arange(self._next_id, self._next_id + len(new))
            self._next_id += len(new)
        self._tracks = np.concatenate([found, known[:_MOST_TRACKS]])
        self._time_s, self._step_s = time_s, abs(step_s)
        return found[:, _ID].astype(np.int64)

    def _match(
        self, known: np.ndarray, boxes: np.ndarray, scores: np.ndarray | None, time_s: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The likeliest pairs, as rows of `known` and of `boxes`."""
        unseen_s = time_s - known[:, _SEEN]
        shift = known[:, _VELOCITY] * (-_COAST_S * np.expm1(unseen_s / -_COAST_S))[:, None]
        sides = known[:, 2] - known[:, 0] + known[:, 3] - known[:, 1]
        sides = np.maximum(sides, _LEAST_SIZE * sides.sum() / len(sides) + 1e-9)
        distances = cdist(known[:, _BOX] + shift, boxes, "cityblock") / (2 * sides[:, None])
        recent_s = np.minimum(unseen_s, _HORIZON_S)
        reach = _REACH + 2 * np.hypot(shift[:, 0], shift[:, 1]) / sides
        reach += _DASH * recent_s * (known[:, _SEEN] == self._time_s)
        rows, columns = np.nonzero(distances < reach[:, None])
        # Minus the log of a Student's t density. Its width makes a bird seen just now the likelier owner.
        spread = _JITTER + _WANDER * recent_s[rows]
        cost = 4 * np.log1p((distances[rows, columns] / (2 * spread)) ** 2) + 3 * np.log(spread / _JITTER)
        if scores is not None:
            cost += 1 - np.minimum(np.asarray(scores)[columns], 1)
        gains = np.zeros(distances.shape)
        gains[rows, columns] = np.maximum(_MATCH_WORTH - cost, 1e-3)
        rows, columns = linear_sum_assignment(gains, maximize=True)
        possible = gains[rows, columns] > 0
        return rows[possible], columns[possible]


def _continued(before: np.ndarray, now: np.ndarray) -> np.ndarray:
    elapsed_s = np.maximum(now[:, _SEEN] - before[:, _SEEN], 1e-6)[:, None]
    moved = now[:, _BOX] - before[:, _BOX]
    # All edges get the centre's speed: a box that has grown does not go on growing.
    speed = (moved + moved[:, [2, 3, 0, 1]]) / (2 * elapsed_s)
    now[:, _VELOCITY] = speed + (before[:, _VELOCITY] - speed) * np.exp(elapsed_s / -_PACE_S)
    now[:, _ID] = before[:, _ID]
    return now
