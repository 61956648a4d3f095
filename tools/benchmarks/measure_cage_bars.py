"""How much of a simulated cage's bars is left out, and how much of outlines in photos that have no cage.

python tools/benchmarks/measure_cage_bars.py FOLDER                  # FOLDER holds radiometric/
python tools/benchmarks/measure_cage_bars.py FOLDER --first-seed 0   # the seeds under 1000 served for tuning
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from mmhen.io.thermal import read_thermal
from mmhen.simulate.cages import Cage
from mmhen.structures import Mask, Size, ThermalFrame
from mmhen.temperature.surface import measure_birds

PHOTOS = {
    "IR_2412": None,
    "flying_fox_e60bx": (0.5, 0.6),
    "iguana_sc660": (0.55, 0.5),
    "ducks_i7": (0.5, 0.53),
}
"""The animal's middle, as shares of the width and the height. None stands for the hottest cell."""


def frame_of(celsius: np.ndarray) -> ThermalFrame:
    return ThermalFrame("", np.zeros((*celsius.shape, 3), np.uint8), celsius=celsius)


def simulated(size: Size, seeds: range) -> tuple[float, float]:
    """Within the birds' margins, the shares that are left out of the bars and of the cells far from any."""
    on_bars = []
    elsewhere = []
    for seed in seeds:
        cage = Cage(size, seed)
        truth = cage.frame(seed)
        is_far = cv2.dilate(cage.bars, np.ones((7, 7), np.uint8)) == 0
        groups = [False] * len(truth.birds)
        measured = measure_birds(frame_of(truth.celsius), truth.birds, groups)
        without_bars = measure_birds(frame_of(np.full(size, 30, np.float32)), truth.birds, groups)
        for bird, whole in zip(measured, without_bars, strict=True):
            left_out = ~bird.cells.to_pixels(size)
            on_bars += left_out[whole.cells.to_pixels(size) & (cage.bars > 0.5)].tolist()
            elsewhere += left_out[whole.cells.to_pixels(size) & is_far].tolist()
    return float(np.mean(on_bars)), float(np.mean(elsewhere))


def ellipses(celsius: np.ndarray, middle: tuple[float, float] | None, seed: int) -> Iterator[Mask]:
    """Fifty loose outlines around an animal, or around a part of it."""
    rng = np.random.default_rng(seed)
    size = np.array(celsius.shape[::-1])
    centre = middle * size if middle else np.unravel_index(celsius.argmax(), celsius.shape)[::-1]
    for _ in range(50):
        place = (centre + rng.uniform(-0.06, 0.06, 2) * size).astype(int).tolist()
        axes = (rng.uniform(0.04, 0.15, 2) * size.max()).astype(int).tolist()
        pixels = np.zeros(celsius.shape, np.uint8)
        yield Mask.from_pixels(cv2.ellipse(pixels, place, axes, rng.uniform(0, 180), 0, 360, 1, -1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--first-seed", type=int, default=1000)
    arguments = parser.parse_args()
    for size in Size(240, 320), Size(480, 640):
        on_bars, elsewhere = simulated(size, range(arguments.first_seed, arguments.first_seed + 10))
        print(f"simulated {size.width}×{size.height}: {on_bars:.1%} of the bars, {elsewhere:.2%} of the rest")
    for name, middle in PHOTOS.items():
        (photo,) = read_thermal(arguments.folder / f"radiometric/{name}.jpg")
        assert photo.celsius is not None
        shares = []
        shifts = []
        for mask in ellipses(photo.celsius, middle, arguments.first_seed):
            surface = measure_birds(frame_of(photo.celsius), [mask], [False], margin=0)[0].surface
            shares.append(1 - surface.pixels / mask.area)
            shifts.append(abs(surface.mean_c - photo.celsius[mask.window][mask.crop()].mean()))
        print(
            f"{name}: {np.count_nonzero(shares)} of {len(shares)} outlines lose cells, at most "
            f"{max(shares):.1%}, which moves a mean by at most {max(shifts):.2f} °C"
        )


if __name__ == "__main__":
    main()
