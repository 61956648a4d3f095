"""Follows birds from frame to frame. Every rule is in seconds and in body sizes, none in frames or pixels.

A distance is the mean shift of a box's four edges, over its mean side: 0.5 is one body to the side. Unlike
overlap, it still ranks boxes that no longer touch, and a spread wing moves only one edge.
"""

import math
from itertools import chain

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

POSITION_NOISE = 0.03
"""The usual distance of a box from its predicted place."""
POSITION_NOISE_GROWTH = 0.1
"""What each second without a match adds to the noise."""
GATE_RADIUS = 0.35
"""The greatest distance at which a missed, still bird is matched. A box further off is another bird."""
GATE_GROWTH = 0.8
"""What each second between two frames adds to the gate, for a bird that was in the last frame."""
MAX_GROWTH_S = 1.0
"""The noise and the gate stop growing after this time."""
VELOCITY_DECAY_S = 1.5
"""The time constant with which an unseen bird is assumed to slow down."""
VELOCITY_SMOOTHING_S = 0.2
"""The time constant of the moving average of a bird's velocity."""
MIN_RELATIVE_SIZE = 0.75
"""No box counts as smaller than this share of the mean. A half-hidden bird moves as fast as a whole one."""
MATCH_REWARD = 20.0
"""Two matches are preferred to one until they cost this much more."""
MAX_TRACKS = 6000
"""The limit for unmatched tracks. Those that have been unseen for longest are dropped."""
_LARGE_PAIRS = 300**2
"""From this many pairs of a track and a box, it is quicker to look only at the near ones."""

# A track is one row, so that a frame takes few calls of NumPy. The velocity is that of each edge.
_BOX = slice(0, 4)
_VELOCITY = slice(4, 8)
_LAST_SEEN_S = 8
_ID = 9
_COLUMNS = 10


class BirdTracker:
    """Gives each box the id of the same bird in earlier frames, or a new id. Ids start at 1.

    A bird that is missed for more than `max_gap_s` is forgotten. All birds are forgotten at a break in the
    footage.

    Args:
        max_gap_s: The longest time for which a missed bird keeps its id.

    Example:
        >>> tracker = BirdTracker(max_gap_s=2)
        >>> tracker.update(0.0, np.array([[0, 0, 60, 60], [200, 0, 260, 60]])).tolist()
        [1, 2]
        >>> tracker.update(0.2, np.array([[203, 0, 263, 60]])).tolist()
        [2]
    """

    def __init__(self, max_gap_s: float = 2.0) -> None:
        self.max_gap_s = max_gap_s
        self._next_id = 1
        self.reset()

    def reset(self) -> None:
        """Forget every bird, and the time. No id is given out again."""
        self._tracks: np.ndarray = np.empty((0, _COLUMNS))
        self._time_s = -math.inf
        self._step_s = math.inf

    def update(self, time_s: float, boxes: np.ndarray, scores: np.ndarray | None = None) -> np.ndarray:
        """Track the birds of one frame. Call this for frames without birds too.

        Args:
            time_s: The time of the frame, in seconds.
            boxes: A row for each bird: left, top, right, bottom.
            scores: If two boxes fit a track equally well, the one with the higher score continues it.

        Returns:
            An id for each box, in the order of the boxes.
        """
        step_s = time_s - self._time_s
        if step_s < 0 or step_s > max(self.max_gap_s, MAX_GROWTH_S, 3 * self._step_s):
            self._tracks = self._tracks[:0]
        known = self._tracks[self._tracks[:, _LAST_SEEN_S] >= self._time_s - self.max_gap_s - 1e-6]
        found = np.zeros((len(boxes), _COLUMNS))
        if len(boxes):
            found[:, _BOX] = boxes
            found[:, _LAST_SEEN_S] = time_s
            if len(known):
                rows, columns = self._match(known, found[:, _BOX], scores, time_s)
                found[columns] = _continue_tracks(known[rows], found[columns])
                known[rows, _ID] = 0
                known = known[known[:, _ID] > 0]
            new = np.flatnonzero(found[:, _ID] == 0)
            found[new, _ID] = np.arange(self._next_id, self._next_id + len(new))
            self._next_id += len(new)
        self._tracks = np.concatenate([found, known[:MAX_TRACKS]])
        self._time_s = time_s
        self._step_s = abs(step_s)
        return found[:, _ID].astype(np.int64)

    def _match(
        self, known: np.ndarray, boxes: np.ndarray, scores: np.ndarray | None, time_s: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The likeliest pairs, as rows of `known` and of `boxes`."""
        unseen_s = time_s - known[:, _LAST_SEEN_S]
        shift = known[:, _VELOCITY] * (-VELOCITY_DECAY_S * np.expm1(unseen_s / -VELOCITY_DECAY_S))[:, None]
        sides = known[:, 2] - known[:, 0] + known[:, 3] - known[:, 1]
        sides = np.maximum(sides, MIN_RELATIVE_SIZE * sides.sum() / len(sides) + 1e-9)
        recent_s = np.minimum(unseen_s, MAX_GROWTH_S)
        gate = GATE_RADIUS + 2 * np.hypot(shift[:, 0], shift[:, 1]) / sides
        gate += GATE_GROWTH * recent_s * (known[:, _LAST_SEEN_S] == self._time_s)
        is_large = len(known) * len(boxes) > _LARGE_PAIRS
        pairs_within = _pairs_by_tree if is_large else _pairs_by_table
        rows, columns, shifts = pairs_within(known[:, _BOX] + shift, boxes, 2 * sides * gate)
        # Minus the log of a Student's t density. Its scale favours a track that was seen just now.
        noise = POSITION_NOISE + POSITION_NOISE_GROWTH * recent_s[rows]
        distances = shifts / (2 * sides[rows])
        cost = 4 * np.log1p((distances / (2 * noise)) ** 2) + 3 * np.log(noise / POSITION_NOISE)
        if scores is not None:
            cost += 1 - np.minimum(np.asarray(scores)[columns], 1)
        assign = _assign_sparsely if is_large else _assign_by_table
        return assign(rows, columns, np.maximum(MATCH_REWARD - cost, 1e-3), (len(known), len(boxes)))


def _pairs_by_table(expected: np.ndarray, boxes: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, ...]:
    """The rows and columns of the pairs whose edges differ by less than `reach` in all, and by how much."""
    shifts = cdist(expected, boxes, "cityblock")
    rows, columns = np.nonzero(shifts < reach[:, None])
    return rows, columns, shifts[rows, columns]


def _pairs_by_tree(expected: np.ndarray, boxes: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, ...]:
    near = KDTree(boxes).query_ball_point(expected, reach, p=1, return_sorted=True)
    rows = np.repeat(np.arange(len(near)), list(map(len, near)))
    columns = np.fromiter(chain.from_iterable(near), np.int64, len(rows))
    return rows, columns, np.abs(expected[rows] - boxes[columns]).sum(axis=1)


def _assign_by_table(
    rows: np.ndarray, columns: np.ndarray, gains: np.ndarray, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Those of the pairs that gain most together, with no row or column twice."""
    table = np.zeros(shape)
    table[rows, columns] = gains
    rows, columns = linear_sum_assignment(table, maximize=True)
    possible = table[rows, columns] > 0
    return rows[possible], columns[possible]


def _assign_sparsely(
    rows: np.ndarray, columns: np.ndarray, gains: np.ndarray, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Every row must be matched here, so each gets a column of its own that gains nothing."""
    tracks = np.arange(shape[0])
    # Whole numbers, since the solver can circle for very long between costs that differ by a rounding error.
    costs = np.round(1e6 * (MATCH_REWARD + 1 - np.concatenate([gains, np.zeros(shape[0])])))
    places = np.concatenate([rows, tracks]), np.concatenate([columns, shape[1] + tracks])
    table = csr_matrix((costs, places), (shape[0], sum(shape)))
    rows, columns = min_weight_full_bipartite_matching(table)
    possible = columns < shape[1]
    return rows[possible], columns[possible]


def _continue_tracks(before: np.ndarray, now: np.ndarray) -> np.ndarray:
    """Give the rows of `now` the ids of `before`, and updated velocities."""
    elapsed_s = np.maximum(now[:, _LAST_SEEN_S] - before[:, _LAST_SEEN_S], 1e-6)[:, None]
    moved = now[:, _BOX] - before[:, _BOX]
    # All edges get the centre's speed: a box that has grown does not go on growing.
    speed = (moved + moved[:, [2, 3, 0, 1]]) / (2 * elapsed_s)
    now[:, _VELOCITY] = speed + (before[:, _VELOCITY] - speed) * np.exp(elapsed_s / -VELOCITY_SMOOTHING_S)
    now[:, _ID] = before[:, _ID]
    return now
