"""Hens that walk known distances, as boxes in the view of a pinhole camera."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from mmhen.io.mot.text import write_mot
from mmhen.structures import Size

PEN_M = (4.0, 3.0)
FRAME = Size(720, 1280)
HALF_AXES_M = (0.18, 0.1, 0.14)
"""A hen is an ellipsoid that touches the floor. These are half her length, width and height."""
_RATE = 50
_MARGIN_M = 0.2


@dataclass(frozen=True)
class Camera:
    """It looks at the middle of the pen, from `back_m` before it."""

    height_m: float = 2.6
    back_m: float = 3.2
    focal_px: float = 820

    @property
    def matrix(self) -> np.ndarray:
        """From x, y and height in metres to pixels."""
        place = np.array([PEN_M[0] / 2, PEN_M[1] / 2 - self.back_m, self.height_m])
        ahead = np.array([0, self.back_m, -self.height_m]) / np.hypot(self.back_m, self.height_m)
        turn = np.array([[1, 0, 0], np.cross(ahead, [1, 0, 0]), ahead])
        lens = np.array(
            [[self.focal_px, 0, FRAME.width / 2], [0, self.focal_px, FRAME.height / 2], [0, 0, 1]]
        )
        return lens @ np.column_stack([turn, -turn @ place])

    def pixels(self, metres: np.ndarray, height_m: float = 0) -> np.ndarray:
        mapped = metres @ self.matrix[:, :2].T + height_m * self.matrix[:, 2] + self.matrix[:, 3]
        return mapped[..., :2] / mapped[..., 2:]

    def corners(self) -> np.ndarray:
        """The pen's corners as rows of x_px, y_px, x_m and y_m."""
        metres = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * PEN_M
        return np.hstack([self.pixels(metres), metres])

    def boxes(self, places: np.ndarray, headings: np.ndarray) -> np.ndarray:
        """The exact bounds of each hen's outline."""
        length, width, height = HALF_AXES_M
        along = np.stack([np.cos(headings), np.sin(headings)], axis=-1)
        matrix = self.matrix
        up = height * matrix[:, 2]
        axes = (length * along @ matrix[:, :2].T, width * (along[..., ::-1] * (-1, 1)) @ matrix[:, :2].T, up)
        centres = places @ matrix[:, :2].T + up + matrix[:, 3]
        # The lines that touch the outline form a conic, of which these are the terms.
        squares = sum(axis**2 for axis in axes) - centres**2
        mixed = sum(axis[..., :2] * axis[..., 2:] for axis in axes) - centres[..., :2] * centres[..., 2:]
        middles = mixed / squares[..., 2:]
        halves = np.sqrt(middles**2 - squares[..., :2] / squares[..., 2:])
        return np.concatenate([middles - halves, middles + halves], axis=-1)


class Walks(NamedTuple):
    """A row for each fiftieth of a second, and a column for each hen."""

    places: np.ndarray
    headings: np.ndarray

    @property
    def speeds(self) -> np.ndarray:
        return np.linalg.norm(np.diff(self.places, axis=0), axis=2) * _RATE

    def at(self, fps: float) -> "Walks":
        rows = np.round(np.arange(0, len(self.places) - 1, _RATE / fps)).astype(int)
        return Walks(self.places[rows], self.headings[rows])


def plan_walks(seed: int, hens: int, duration_s: float, mean_rest_s: float = 8) -> Walks:
    """Each hen rests and walks by turns: along a curve of 0.25 to about 2 m, at 0.08 to 0.6 m/s."""
    rng = np.random.default_rng(seed)
    times = np.arange(round(duration_s * _RATE) + 1) / _RATE
    low = np.full(2, _MARGIN_M)
    high = np.array(PEN_M) - _MARGIN_M
    share = np.linspace(0, 1, 33)[:, None]
    paths = []
    for _ in range(hens):
        now_s = -rng.uniform(0, 20)
        here = rng.uniform(low, high)
        knots = [np.array([[now_s, *here, rng.uniform(-np.pi, np.pi)]])]
        while (now_s := now_s + 0.5 + rng.exponential(mean_rest_s)) < duration_s:
            way = np.zeros(2)
            while np.hypot(*way) < 0.25:
                way = (here + rng.normal(0, 0.6, 2)).clip(low, high) - here
            bend = (here + way / 2 + rng.normal(0, 0.35) * way[::-1] * (-1, 1)).clip(low, high)
            curve = (1 - share) ** 2 * here + 2 * share * (1 - share) * bend + share**2 * (here + way)
            lengths = np.r_[0, np.cumsum(np.linalg.norm(np.diff(curve, axis=0), axis=1))]
            seconds = now_s + lengths / np.exp(rng.uniform(np.log(0.08), np.log(0.6)))
            headings = np.arctan2(*np.gradient(curve, axis=0).T[::-1])
            turning = [[now_s - 0.5, *knots[-1][-1, 1:]]]
            knots += [np.array(turning), np.column_stack([seconds, curve, headings])]
            now_s = seconds[-1]
            here = curve[-1]
        path = np.concatenate(knots)
        path[:, 3] = np.unwrap(path[:, 3])
        paths.append([np.interp(times, path[:, 0], column) for column in path[:, 1:].T])
    columns = np.transpose(paths, (2, 0, 1))
    return Walks(columns[..., :2], columns[..., 2])


@dataclass(frozen=True)
class Faults:
    """What a detector and a tracker do to the true boxes."""

    jitter: float = 0.03
    """The deviation of each edge, in body lengths. As much again wanders over seconds."""
    missed: float = 0.03
    swaps_per_min: float = 0
    """How often each hen's id is exchanged with that of her nearest neighbour."""
    breaks_per_min: float = 0
    """How often she gets a new id."""
    hidden: float = 0
    """The share of the time that she is out of sight, for 10 s at a time."""


def write_detections(
    path: Path, walks: Walks, camera: Camera, fps: float, faults: Faults, seed: int = 0
) -> None:
    """Write MOT text with ids, and the class 0."""
    rng = np.random.default_rng([seed, 2])
    walks = walks.at(fps)
    boxes = camera.boxes(*walks)
    frames, hens = walks.headings.shape
    memory = np.exp(-1 / (2 * fps))
    drift = lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=boxes.shape), axis=0)
    lengths = (boxes[..., 2:] - boxes[..., :2]).max(axis=2, keepdims=True)
    boxes += faults.jitter * lengths * (rng.normal(size=boxes.shape) + drift)
    spells = (np.arange(frames)[:, None] / fps / 10 + rng.random(hens)).astype(int)
    is_hidden = np.take_along_axis(rng.random((spells.max() + 1, hens)) < faults.hidden, spells, axis=0)
    is_seen = ~is_hidden & (rng.random((frames, hens)) >= faults.missed)
    ids = np.tile(np.arange(1, hens + 1), (frames, 1))
    chances = rng.random((frames, hens)) * 60 * fps
    for frame, hen in np.argwhere(chances < faults.swaps_per_min + faults.breaks_per_min):
        if chances[frame, hen] < faults.breaks_per_min:
            ids[frame:, hen] = ids[-1].max() + 1
        else:
            other = np.linalg.norm(walks.places[frame] - walks.places[frame, hen], axis=1).argsort()[1]
            ids[frame:, [hen, other]] = ids[frame, [other, hen]]
    count = int(is_seen.sum())
    with write_mot(path) as rows:
        rows.add(
            np.nonzero(is_seen)[0] + 1, ids[is_seen], boxes[is_seen], np.ones(count), np.zeros(count, int)
        )
