"""Simulated footage of hens in six behaviours. Two pairs of them look the same in a still frame.

A walking hen has the pose of a standing one. A dustbathing hen has that of a resting one, but rocks and
shakes. Feeding and preening show in the pose.
"""

import math
from dataclasses import dataclass

import numpy as np

from mmhen.simulate.ethogram_flock import BEHAVIOURS, Day, plan_days
from mmhen.simulate.pen_flock import HEN_LENGTH
from mmhen.simulate.pens import Pen, draw_hen
from mmhen.simulate.shapes import Stencil, visible_mask
from mmhen.structures import Mask, Size

_SITTING_WIDTH = 1.22


@dataclass(frozen=True)
class EthogramFrame:
    pixels: np.ndarray
    birds: tuple[Mask, ...]
    """What can be seen of each hen, in the same order in every frame."""
    labels: np.ndarray
    """What each does, as an index into `BEHAVIOURS`."""


class EthogramPen:
    """One recording, from 0 to `duration_s`. Its floor, feeders and light are those of a `Pen`."""

    def __init__(
        self, size: Size, seed: int, duration_s: float, birds: int = 30, dustbathing: float = 1
    ) -> None:
        self.size = size
        self.duration_s = duration_s
        self._scene = Pen(size, seed, 0, birds)
        self._unit = math.sqrt(size.height * size.width)
        floor = (size.width / self._unit, size.height / self._unit)
        self.days = plan_days(seed, birds, floor, duration_s, dustbathing)
        self._tempos = np.random.default_rng([seed, 4]).uniform(0.75, 1.25, birds)

    def labels_at(self, time_s: float) -> np.ndarray:
        return np.array([day.labels[day.bout_at(time_s)] for day in self.days])

    def frame(self, time_s: float) -> EthogramFrame:
        scene = self._scene
        colours = scene.floor.copy()
        owners = np.full(self.size, -1, dtype=np.int16)
        stencils = []
        for hen, day in enumerate(self.days):
            stencil, turn = self._pose(hen, day, time_s)
            shape = draw_hen(colours[stencil.window], stencil, turn, scene.plumage[hen])
            owners[stencil.window][shape < 0] = hen
            stencils.append(stencil)
        masks = tuple(visible_mask(owners, hen, stencil) for hen, stencil in enumerate(stencils))
        return EthogramFrame(scene.exposed(colours, time_s), masks, self.labels_at(time_s))

    def _pose(self, hen: int, day: Day, time_s: float) -> tuple[Stencil, float]:
        """The hen's own coordinates, and how far her head is turned."""
        bout = day.bout_at(time_s)
        behaviour = BEHAVIOURS[day.labels[bout]]
        beat = self._tempos[hen] * time_s + 1.7 * hen
        x, y, heading = day.path.place_at(time_s)
        turn = 0.5 * math.sin(1.3 * beat) * math.sin(0.5 * beat)
        width = 1.0
        if behaviour in ("resting", "dustbathing"):
            # Both go through the same poses, the one in a minute and the other several times a second.
            phase = 0.1 * beat if behaviour == "resting" else 17 * beat + 2 * math.sin(2.3 * beat)
            heading += 0.12 * math.sin(phase)
            width = _SITTING_WIDTH + 0.06 * math.sin(0.7 * phase)
        elif behaviour == "preening":
            turn = (1 if bout % 2 else -1) * (2.3 + 0.15 * math.sin(11 * beat) + 0.2 * math.sin(0.9 * beat))
        length = HEN_LENGTH * self._unit * self._scene.builds[hen]
        stencil = Stencil(self.size, (x * self._unit, y * self._unit), length, heading)
        stencil.y = stencil.y / width
        if behaviour == "feeding":
            # Seen from above, her neck is shorter while her head is down.
            dip = 0.2 + 0.5 * max(0.0, math.sin(13 * beat))
            stencil.x = stencil.x + dip * (stencil.x - 0.2).clip(0)
        return stencil, turn
