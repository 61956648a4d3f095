"""Simulated thermal footage of caged hens: a field of temperatures, its colours, and its exact truth."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.sparse.csgraph import connected_components

from mmhen.simulate.cage_flock import FEEDER_TOP, HEN_LENGTH, Pose, poses_at
from mmhen.simulate.shapes import Stencil, merged, mottle, paint, visible_mask
from mmhen.structures import Instances, Mask, Size

CLASSES = ("Chicken-half", "Chicken-whole", "Chicken-few", "Chicken-many")
RANGE_C = (18.0, 41.0)
"""The temperatures at the two ends of the colour scale."""
_WHOLE_SHARE = 0.85
_SMALLEST_SHARE = 0.1


@dataclass(frozen=True)
class CageFrame:
    celsius: np.ndarray
    instances: Instances
    """In `CLASSES`. Hens that touch are one huddle. A mask runs across the thin bars, as a person's would."""
    birds: tuple[Mask, ...]
    """What can be seen of each hen, huddled or not, in the same order in every frame."""
    head_c: np.ndarray
    """Each hen's true head temperature."""

    @property
    def pixels(self) -> np.ndarray:
        return colourise(self.celsius)


def colourise(celsius: np.ndarray, range_c: tuple[float, float] = RANGE_C) -> np.ndarray:
    """RGB bytes, as a camera saves them: what lies beyond the range gets the colour of its end."""
    levels = np.interp(celsius, range_c, (0, 255)).round().astype(np.uint8)
    return cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO), cv2.COLOR_BGR2RGB)


class Cage:
    """One cage, seen from the aisle. A frame depends only on the seed, the size and its time."""

    def __init__(self, size: Size, seed: int, birds: int = 11) -> None:
        self.size = size
        self.seed = seed
        rng = np.random.default_rng(seed)
        self.head_c = rng.normal(38.6, 0.3, birds)
        self._plumage_c = rng.normal(29.6, 0.6, birds)
        self._builds = rng.uniform(0.94, 1.06, birds)
        self._phases = rng.uniform(0, 2 * np.pi, birds)
        self._unit = (size.height * size.width) ** 0.5
        self._down = (np.arange(size.height, dtype=np.float32)[:, None] + 0.5) / size.height
        self._back_c = self._back(rng)
        self.bars = self._bars(rng)
        """How much of each pixel a bar covers."""
        self._feeder_c = self._feeder(rng)
        self._feeder_row = round(FEEDER_TOP * size.height)

    def frame(self, time_s: float, fever_c: np.ndarray | float = 0.0) -> CageFrame:
        """`fever_c` is added to every hen's temperatures, or to each her own."""
        poses = poses_at(self.seed, len(self.head_c), self.size.width / self.size.height, time_s)
        fever = np.broadcast_to(fever_c, len(poses))
        celsius = self._back_c.copy()
        owners = np.full(self.size, -1, dtype=np.int16)
        stencils = {}
        areas = np.zeros(len(poses))
        for hen in sorted(range(len(poses)), key=lambda hen: poses[hen].y):
            pose = poses[hen]
            length = HEN_LENGTH * self._unit * self._builds[hen]
            beat = float(time_s + 3 * self._phases[hen])
            centre = (pose.x * self._unit + 0.02 * length * np.sin(0.7 * beat), pose.y * self._unit)
            stencil = stencils[hen] = Stencil(
                self.size, centre, length, 0.08 * np.sin(0.4 * beat), pose.mirrored
            )
            shape, surface_c = _hen(stencil, pose, beat, float(self._plumage_c[hen]), float(self.head_c[hen]))
            paint(celsius[stencil.window], surface_c + fever[hen], stencil.cover(shape))
            owners[stencil.window][shape < 0] = hen
            # Her whole area, from a stencil that no edge of the image cuts.
            whole = Stencil(Size(64, 64), (32, 32), 44)
            areas[hen] = (_hen(whole, pose, beat, 0, 0)[0] < 0).sum() * (length / whole.length) ** 2

        paint(celsius, 25.0, 0.7 * self.bars)
        celsius[self._feeder_row :] = self._feeder_c[self._feeder_row :]
        owners[self._feeder_row :] = -1
        celsius = cv2.GaussianBlur(celsius, (0, 0), self._unit / 700)
        noise = np.random.default_rng([self.seed, round(time_s * 1000), 3]).standard_normal(
            self.size, np.float32
        )
        birds = tuple(visible_mask(owners, hen, stencils[hen]) for hen in range(len(poses)))
        return CageFrame(
            celsius + 0.12 * noise, _classified(owners, birds, areas), birds, self.head_c + fever
        )

    def _back(self, rng: np.random.Generator) -> np.ndarray:
        """A cool wall above litter, with warm droppings and places where hens have lain."""
        litter = np.clip(6 * self._down - 0.5, 0, 1)
        patches = np.clip(mottle(rng, self.size, 9) + 0.35 * mottle(rng, self.size, 40) - 0.7, 0, 1.3)
        droppings = np.clip(mottle(rng, self.size, 45) - 2.1, 0, 0.6)
        grain = 0.5 * mottle(rng, self.size, 3) + 0.25 * litter * mottle(rng, self.size, 90)
        return float(rng.normal(20.8, 0.4)) + grain + litter * (1.6 + 2.2 * patches + 12 * droppings)

    def _bars(self, rng: np.random.Generator) -> np.ndarray:
        rows, columns = np.indices(self.size, dtype=np.float32)
        pitch = rng.uniform(0.11, 0.15) * self._unit
        lean = rng.uniform(-0.03, 0.03)
        upright = np.abs((columns + lean * rows + rng.random() * pitch) % pitch - pitch / 2)
        level = np.abs(rows - lean * columns - rng.uniform(0.05, 0.12) * self.size.height)
        radius = 0.0028 * self._unit
        return np.clip(radius + 0.5 - np.minimum(upright, level), 0, min(1, 2 * radius)).astype(np.float32)

    def _feeder(self, rng: np.random.Generator) -> np.ndarray:
        """A trough whose feed is as warm as plumage, so that no threshold tells the two apart."""
        depth = (self._down - FEEDER_TOP) / (1 - FEEDER_TOP)
        profile = np.interp(depth, [0, 0.08, 0.14, 0.4, 0.47, 0.56, 1], [23, 23.5, 29, 31, 24, 27.5, 24])
        feed = np.interp(depth, [0.08, 0.14, 0.4, 0.47], [0, 1, 1, 0])
        return profile + 0.7 * mottle(rng, self.size, 4) + 0.9 * feed * mottle(rng, self.size, 70)


def _hen(
    at: Stencil, pose: Pose, beat: float, plumage_c: float, head_c: float
) -> tuple[np.ndarray, np.ndarray]:
    """A hen from the side: her shape, and her surface temperatures."""
    stoop = float(max(0, np.sin(0.9 * beat)) ** 4) * (0.25 + 0.5 * pose.standing)
    x, y = 0.3 + 0.12 * stoop, -0.27 - 0.05 * pose.standing + 0.26 * stoop
    neck = at.cone((0.19, -0.02), (x, y), (0.13, 0.06))
    tail = at.cone((-0.2, 0.0), (-0.42, -0.22), (0.15, 0.055))
    feathered = merged(at.ellipse((-0.01, 0.07), (0.35, 0.225), 0.05), neck, tail)
    comb = at.ellipse((x + 0.01, y - 0.085), (0.07, 0.042), 0.2) + 0.01 * np.sin(130 * (at.x - x))
    wattle = at.ellipse((x + 0.06, y + 0.075), (0.028, 0.045))
    beak = at.cone((x + 0.05, y), (x + 0.135, y + 0.025), (0.028, 0.005))
    bare = merged(at.disc((x + 0.01, y), 0.075), comb, wattle, beak, fillet=0.02)
    shape = np.minimum(feathered, bare)

    depth = np.clip(-feathered / 0.14, 0, 1)
    feathers = np.sin(42 * at.y + 16 * at.x + 1.5 * np.sin(24 * at.x)) * np.sin(19 * at.x - 9 * at.y)
    surface_c = plumage_c - 2.6 + 4.0 * np.sqrt(depth) + 0.4 * feathers + 3.0 * np.minimum(at.x + 0.15, 0)
    wing = at.ellipse((-0.06, 0.05), (0.22, 0.115), -0.12)
    surface_c += 1.4 * at.cover(np.abs(wing - 0.02) - 0.012, 0.05) * (at.y > 0.03) - 1.5 * at.cover(
        wing, 0.04
    )
    paint(surface_c, head_c - 3, at.cover(at.disc((x, y + 0.02), 0.12), 0.2))
    paint(
        surface_c, head_c - 1.5 * np.clip(at.disc((x + 0.02, y), 0.06) / 0.06, 0, 1), at.cover(bare - 0.005)
    )

    if pose.standing > 0.2:
        stride = 0.08 * float(np.sin(9 * beat)) * pose.walking
        sole = 0.28 + 0.14 * pose.standing
        for hip, foot in ((-0.05, -0.07 + stride), (0.07, 0.08 - stride)):
            shank = at.cone((hip, 0.27), (foot, sole), (0.034, 0.018))
            leg = np.minimum(shank, at.cone((foot - 0.03, sole), (foot + 0.07, sole), (0.016, 0.012)))
            paint(surface_c, head_c - 4.5, at.cover(leg - 0.01) * (1 - depth) ** 3)
            shape = np.minimum(shape, leg)
    return shape, surface_c


def _classified(owners: np.ndarray, birds: tuple[Mask, ...], whole_areas: np.ndarray) -> Instances:
    """The paper's classes by rule: hens that touch are a huddle, and a lone hen is whole or half."""
    touching = np.zeros((len(birds), len(birds)), dtype=bool)
    for first, second in ((owners[1:], owners[:-1]), (owners[:, 1:], owners[:, :-1])):
        border = (first != second) & (first >= 0) & (second >= 0)
        touching[first[border], second[border]] = True
    count, party = connected_components(touching, directed=False)
    shares = np.array([bird.area for bird in birds]) / whole_areas
    labels = []
    masks = []
    for members in (np.flatnonzero(party == index) for index in range(count)):
        if seen := np.count_nonzero(shares[members] >= _SMALLEST_SHARE):
            labels.append(3 if seen >= 4 else 2 if seen >= 2 else int(shares[members].max() >= _WHOLE_SHARE))
            masks.append(Mask.from_pixels(np.isin(owners, members, kind="table")))
    return Instances.of(Size(*owners.shape), labels, masks)
