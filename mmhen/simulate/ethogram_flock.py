"""What the hens of a pen with six behaviours do. Every bout is known exactly."""

import heapq
import math
from dataclasses import dataclass

import numpy as np

from mmhen.simulate.pen_flock import FEEDERS, HEN_LENGTH, Routine

BEHAVIOURS = ("dustbathing", "feeding", "preening", "resting", "standing", "walking")
_STAYS = {
    "dustbathing": (0.07, 12),
    "feeding": (0.2, 9),
    "preening": (0.16, 8),
    "resting": (0.24, 16),
    "standing": (0.33, 5),
}
"""The chance that a hen does each when she stops, and its median length in seconds."""
_SPEEDS = (0.45 * HEN_LENGTH, 1.1 * HEN_LENGTH)
_TURN_S = 0.5
_FEEDER_PLACES = 5
_FEEDING_DISTANCE = 0.85 * HEN_LENGTH


@dataclass(frozen=True)
class Day:
    """One hen's path, and her bouts, which follow each other without a gap."""

    path: Routine
    starts_s: np.ndarray
    labels: np.ndarray
    """Indices into `BEHAVIOURS`."""

    def bout_at(self, time_s: float) -> int:
        return int(np.searchsorted(self.starts_s, time_s, side="right")) - 1


def plan_days(
    seed: int, birds: int, floor: tuple[float, float], duration_s: float, dustbathing: float = 1
) -> list[Day]:
    """Each hen walks to a free place, does one or two things there, and walks on.

    She chooses to dustbathe `dustbathing` times as often as usual.
    """
    rng = np.random.default_rng([seed, 3])
    low = 0.6 * HEN_LENGTH
    high = np.array(floor) - low
    feeders = FEEDERS * floor
    angles = np.linspace(0, math.tau, _FEEDER_PLACES, endpoint=False)
    around = _FEEDING_DISTANCE * np.column_stack([np.cos(angles), np.sin(angles)])
    spots = rng.uniform(low, high, (birds, 2))
    # A minute's head start, so that the first frame looks like any other.
    waypoints = [[(-60.0, *spot, rng.uniform(-np.pi, np.pi))] for spot in spots]
    bouts: list[list[tuple[float, int]]] = [[] for _ in spots]
    queue = [(-60.0, hen) for hen in range(birds)]
    while queue and queue[0][0] <= duration_s:
        now, hen = heapq.heappop(queue)
        _, x, y, heading = waypoints[hen][-1]
        stays = [_draw_stay(rng, dustbathing) for _ in range(rng.integers(1, 3))]
        feeder = feeders[np.linalg.norm(feeders - spots[hen], axis=1).argmin()]
        if "feeding" in stays and _room(feeder + around, spots).max() > 0.6 * HEN_LENGTH:
            stays = ["feeding"]
            spots[hen] = (feeder + around)[_room(feeder + around, spots).argmax()]
        else:
            stays = [stay for stay in stays if stay != "feeding"] or ["standing"]
            choices = np.clip(spots[hen] + rng.normal(0, 2 * HEN_LENGTH, (12, 2)), low, high)
            room = np.minimum(_room(choices, spots), _room(choices, feeders) - _FEEDING_DISTANCE / 2)
            spots[hen] = choices[np.minimum(room, 0.8 * HEN_LENGTH).argmax()]
        dx, dy = spots[hen] - (x, y)
        heading += math.remainder(math.atan2(dy, dx) - heading, math.tau)
        waypoints[hen].append((now + _TURN_S, x + 0.05 * dx, y + 0.05 * dy, heading))
        bouts[hen].append((now, BEHAVIOURS.index("walking")))
        now += _TURN_S + 0.1 + math.hypot(dx, dy) / rng.uniform(*_SPEEDS)
        if stays == ["feeding"]:
            waypoints[hen].append((now, *(spots[hen] - 0.05 * np.array([dx, dy])), heading))
            heading += math.remainder(math.atan2(*(feeder - spots[hen])[::-1]) - heading, math.tau)
            now += _TURN_S
        waypoints[hen].append((now, *spots[hen], heading))
        for stay in stays:
            bouts[hen].append((now, BEHAVIOURS.index(stay)))
            now += rng.lognormal(math.log(_STAYS[stay][1]), 0.6)
        waypoints[hen].append((now, *spots[hen], heading))
        heapq.heappush(queue, (now, hen))
    return [
        Day(Routine(np.array(path), np.zeros((0, 2))), *map(np.array, zip(*own, strict=True)))
        for path, own in zip(waypoints, bouts, strict=True)
    ]


def _draw_stay(rng: np.random.Generator, dustbathing: float) -> str:
    chances = np.array([chance for chance, _ in _STAYS.values()])
    chances[list(_STAYS).index("dustbathing")] *= dustbathing
    return str(rng.choice(list(_STAYS), p=chances / chances.sum()))


def _room(places: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.linalg.norm(places[:, None] - others, axis=2).min(axis=1)
