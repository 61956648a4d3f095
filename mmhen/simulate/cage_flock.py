"""Where the hens of a cage are at any time. Each spell they settle in huddles and alone, then walk on."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.optimize import linear_sum_assignment

SPELL_S = 12.0
SETTLED_S = 9.0
"""The hens keep their places for this long from the start of each spell."""
FEEDER_TOP = 0.87
"""As a share of the image's height."""
HEN_LENGTH = 0.21

# The places in a huddle, in hen lengths from its middle, and the way that each hen faces.
_HUDDLES = {
    1: [(0, 0, 1)],
    2: [(-0.27, -0.08, -1), (0.27, 0.1, 1)],
    3: [(-0.36, 0.12, -1), (0.02, -0.16, 1), (0.36, 0.17, 1)],
    4: [(-0.33, -0.2, -1), (0.27, -0.24, 1), (-0.27, 0.22, -1), (0.38, 0.2, 1)],
    5: [(-0.3, -0.2, -1), (0.3, -0.24, 1), (-0.56, 0.17, -1), (0, 0.25, 1), (0.58, 0.15, 1)],
}


@dataclass(frozen=True)
class Pose:
    """A place on a wall of area 1, with y pointing down."""

    x: float
    y: float
    mirrored: bool
    standing: float
    """From 0, sitting, to 1."""
    walking: bool


def poses_at(seed: int, birds: int, aspect: float, time_s: float) -> list[Pose]:
    """A pose for each hen, always in the same order. Any time takes equally long to work out."""
    spell, within = divmod(time_s, SPELL_S)
    here, there = (_places(seed, birds, aspect, int(spell) + step) for step in (0, 1))
    way = max(0.0, (within - SETTLED_S) / (SPELL_S - SETTLED_S))
    now = here + (there - here) * way * way * (3 - 2 * way)
    facing = (there - here)[:, 0] if way else here[:, 2]
    rising = min(1.0, 6 * way, 6 * (1 - way))
    return [
        Pose(float(x), float(y), bool(direction < 0), float(max(standing, rising)), way > 0)
        for (x, y, _, standing), direction in zip(now, facing, strict=True)
    ]


@lru_cache(maxsize=8)
def _places(seed: int, birds: int, aspect: float, spell: int) -> np.ndarray:
    """A row a hen: x, y, facing, standing."""
    rng = np.random.default_rng([seed, spell, 1])
    wall = np.array([aspect**0.5, aspect**-0.5])
    floor = wall * (1, FEEDER_TOP)
    taken: list[tuple[np.ndarray, np.ndarray]] = []
    places = []
    for count, hidden in _groups(rng, birds):
        huddle = np.array(_HUDDLES[count], dtype=float)
        huddle[:, ::2] *= rng.choice([-1, 1])
        huddle[:, :2] = (huddle[:, :2] + rng.uniform(-0.04, 0.04, (count, 2))) * HEN_LENGTH
        reach = np.abs(huddle[:, :2]).max(axis=0) + np.array([0.58, 0.52]) * HEN_LENGTH
        spots = reach + rng.random((60, 2)) * (floor - 2 * reach)
        if hidden:
            # Behind the feeder, or half out of the picture.
            spots[:40, 1] = floor[1] - rng.uniform(-0.06, 0.02, 40) * HEN_LENGTH
            spots[40:, 0] = rng.choice([0, wall[0]], 20)
            spots = rng.permutation(spots)
        gaps = [(np.abs(spots - spot) - reach - other).max(axis=1) for spot, other in taken]
        spot = spots[np.minimum(np.min(gaps, axis=0), 0).argmax() if gaps else 0]
        taken.append((spot, reach))
        if hidden and spot[0] in (0, wall[0]):
            huddle[0, 2] = -1 if spot[0] else 1
        standing = float(count == 1 and rng.random() < 0.7)
        places += [(*(spot + place[:2]), place[2], standing) for place in huddle]
    # Each hen takes the place nearest to her favourite corner, so that walks are short.
    favourites = np.random.default_rng([seed, 2]).random((birds, 2)) * floor
    rows = np.array(places)
    return rows[linear_sum_assignment(((favourites[:, None] - rows[:, :2]) ** 2).sum(axis=2))[1]]


def _groups(rng: np.random.Generator, birds: int) -> list[tuple[int, bool]]:
    """How many hens settle together, the largest party first, and whether they are partly hidden."""
    huddles = [int(rng.integers(4, 6)), int(rng.integers(2, 4))]
    if rng.random() < 0.2:
        huddles = [3, int(rng.integers(2, 4))]
    while huddles and sum(huddles) > birds - 2:
        huddles.pop(int(rng.integers(len(huddles))))
    alone = birds - sum(huddles)
    in_view = (alone + int(rng.integers(2))) // 2
    return [(count, False) for count in huddles] + [(1, hen >= in_view) for hen in range(alone)]
