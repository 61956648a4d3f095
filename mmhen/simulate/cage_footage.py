"""A simulated cage as a farm camera films it: colours under a burnt-in bar, with drift and a fever."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mmhen.simulate.cage_flock import FEEDER_TOP
from mmhen.simulate.cage_readings import Fever, camera_drift, daily_rhythm
from mmhen.simulate.cages import Cage, CageFrame, colourise
from mmhen.structures import Size

RANGE_C = (17.5, 42.0)
BIRDS = 10


@dataclass(frozen=True)
class Shot:
    time_s: float
    pixels: np.ndarray
    truth: CageFrame
    """Its temperatures are what the camera reads, with its drift."""
    range_c: tuple[float, float]


@dataclass(frozen=True)
class CageCamera:
    seed: int
    seconds: float
    fevers: tuple[Fever, ...] = ()
    hot_feeder_s: tuple[float, float] = (0, 0)
    """In this span the feeder is 10 °C warmer than its usual 30, and so hotter than any healthy head."""
    fixed_range: bool = False
    """Otherwise the ends of the bar follow the drift, and wander from frame to frame."""
    size: Size = Size(240, 320)  # noqa: RUF009
    step_s: float = 10

    def shots(self) -> Iterator[Shot]:
        cage = Cage(self.size, self.seed, BIRDS)
        rng = np.random.default_rng([self.seed, 5])
        times = np.arange(0, self.seconds, self.step_s)
        drifts = camera_drift(rng, times, 1.0, turn_s=600)
        for time_s, drift, rhythm in zip(
            times.tolist(), drifts, daily_rhythm(times + 8 * 3600, 0.5), strict=True
        ):
            rises = rhythm + rng.normal(0, 0.3, BIRDS)
            for bird, start_s, end_s, rise_c in self.fevers:
                rises[bird] += rise_c * (start_s <= time_s < end_s)
            frame = cage.frame(time_s, rises)
            celsius = frame.celsius + np.float32(drift)
            if self.hot_feeder_s[0] <= time_s < self.hot_feeder_s[1]:
                celsius[round(FEEDER_TOP * self.size.height) :] += 10
            ends = (
                RANGE_C if self.fixed_range else np.round(np.add(RANGE_C, drift + rng.normal(0, 0.2, 2)), 1)
            )
            range_c = float(ends[0]), float(ends[1])
            truth = replace(frame, celsius=celsius, head_c=frame.head_c + drift)
            yield Shot(time_s, with_bar(colourise(celsius, range_c), range_c), truth, range_c)


def with_bar(pixels: np.ndarray, range_c: tuple[float, float]) -> np.ndarray:
    """The colour bar at the right edge, with a label at each end."""
    height, width = pixels.shape[:2]
    top, bottom, left, right = round(0.15 * height), round(0.8 * height), width - 14, width - 2
    pixels = pixels.copy()
    pixels[top - 2 : bottom + 2, left - 2 :] = 0
    pixels[top:bottom, left:right] = colourise(np.linspace(*range_c[::-1], bottom - top)[:, None], range_c)
    picture = Image.fromarray(pixels)
    pen = ImageDraw.Draw(picture)
    font = ImageFont.load_default(13)
    for value, middle in ((range_c[1], top - 12), (range_c[0], bottom + 12)):
        pen.rectangle((width - 48, middle - 9, width, middle + 9), fill="black")
        pen.text((width - 3, middle), f"{value:.1f}°C", "white", font, anchor="rm")
    return np.array(picture)
