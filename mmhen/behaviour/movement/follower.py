"""Measures the motion in a stream of blocks, so that it does not matter where the blocks end."""

import math

import numpy as np

from mmhen.behaviour.movement.paths import REACH_S, Motion, Sightings, measure_motion
from mmhen.io.video.sampling import sample_slots
from mmhen.recordings.floor.calibration import Floor
from mmhen.structures import Detections

RATE = 5
"""The most frames a second that are used. More would add the sway of each stride to the distance."""


class Follower:
    """It holds back the last seconds of each block, until it has seen what comes after them."""

    def __init__(self, floor: Floor | None = None) -> None:
        self._floor = floor
        self._held: list[Sightings] = []
        self._done_s = -math.inf
        self._last_slot = -1
        self._frames = 0

    def add(self, birds: Detections) -> tuple[np.ndarray, Motion] | None:
        """The times of the sightings that are now settled, and their motion."""
        if len(birds):
            self._held.append(self._sightings(birds))
            return self._settle(birds.ends[-1] - REACH_S)
        return None

    def finish(self) -> tuple[np.ndarray, Motion] | None:
        return self._settle(math.inf) if self._held else None

    def _sightings(self, birds: Detections) -> Sightings:
        slots = sample_slots(birds.times, RATE)
        numbers = self._frames + np.cumsum(np.diff(slots, prepend=self._last_slot) > 0)
        self._last_slot = slots[-1]
        self._frames = numbers[-1]
        frames = birds.frames
        places = np.full(birds.centres.shape, np.nan)
        pixel_m = np.full(len(frames), np.nan)
        if self._floor:
            places = self._floor.to_metres(birds.centres)
            pixel_m = self._floor.plane.pixel_sizes_m(birds.centres)[0]
        return Sightings(
            birds.ids,
            numbers[frames],
            birds.times[frames],
            np.maximum(birds.ends, (slots + 1) / RATE)[frames],
            as_complex(birds.centres),
            as_complex(birds.boxes[:, 2:] - birds.boxes[:, :2]),
            as_complex(places),
            pixel_m,
        )

    def _settle(self, until_s: float) -> tuple[np.ndarray, Motion] | None:
        seen = Sightings(*map(np.concatenate, zip(*self._held, strict=True)))
        order = np.argsort(seen.ids, kind="stable")
        is_first = (np.diff(seen.ids[order], prepend=-1) != 0) | (
            np.diff(seen.frames[order], prepend=-1) != 0
        )
        seen = seen.rows(order[is_first])
        is_settled = (seen.times >= self._done_s) & (seen.times < until_s)
        self._done_s = max(self._done_s, until_s)
        self._held = [seen.rows(seen.times >= self._done_s - REACH_S)]
        if not is_settled.any():
            return None
        return seen.times[is_settled], Motion(*(column[is_settled] for column in measure_motion(seen)))


def as_complex(points: np.ndarray) -> np.ndarray:
    return points.astype(np.float64) @ np.array([1, 1j])
