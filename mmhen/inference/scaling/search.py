"""Works out from a few frames at which scale a model fits them.

A real bird is found at two neighbouring scales with nearly the same box. What a model finds at a wrong scale,
such as a group of birds or a piece of litter, has the size that the model expects, and so changes with the
scale. The search climbs a ladder of scales until this agreement has passed its peak. It then measures the
birds there, and chooses the scale at which they have the size that the model learnt.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from mmhen.errors import InputError
from mmhen.imaging.fit import resized_size
from mmhen.imaging.overlap import box_iou
from mmhen.inference.model import Model
from mmhen.inference.scaling.banded import apply_choice
from mmhen.inference.scaling.choice import MAX_SCALE, MIN_SCALE, Band, ScaleChoice
from mmhen.structures import Frame, Instances, ModelCard, Size

STEP = math.sqrt(2)
SAME_BOX_IOU = 0.7
LOWEST_AGREEMENT = 0.55
"""Below this at every scale, the model does not fit."""
ENOUGH_BIRDS = 40
"""No further frame is looked at once so many birds agree."""
FEWEST_BIRDS = 3
WHOLE_FRAME_TOLERANCE = 1.25
"""Whole frames are used while their birds are within this factor of the learnt size."""
BAND_RATIO = 1.5
"""Within a band, the birds' size changes by this factor at most."""

_MAX_TILES_A_FRAME = 130
_MAX_TILES = 500
_MAX_SLANT = 6
_FEWEST_FOR_SLANT = 40
_FEWEST_FOR_VERDICT = 8
_PRIOR_BIRDS = 4
"""So many failures are added to each count, so that a few lucky detections cannot win."""
_SETTLED = 1.06
_MAX_ROUNDS = 3
_EDGE_PX = 2


def find_scale(model: Model, frames: Iterable[Frame]) -> ScaleChoice:
    """Choose the scale for one camera.

    Args:
        model: The model.
        frames: Frames of one size that show the scene, in an order that spreads them over the time. They
            are read one by one, and only until enough birds are found.
    """
    ladder: _Ladder | None = None
    if not model.card.bird_sizes[0]:
        return ScaleChoice()
    for frame in frames:
        ladder = ladder or _Ladder(model, Size(*frame.pixels.shape[:2]))
        if frame.pixels.shape[:2] == ladder.size:
            ladder.add(frame)
            if ladder.best().agreed >= ENOUGH_BIRDS or ladder.tiles >= _MAX_TILES:
                break
    if ladder is None:
        return ScaleChoice()
    best = ladder.best()
    if best.agreed < FEWEST_BIRDS or best.agreement < LOWEST_AGREEMENT:
        # A model of a rare behaviour finds nothing in most frames. That is no sign that it does not fit.
        fits = ladder.whole.found < _FEWEST_FOR_VERDICT and (best.agreed < FEWEST_BIRDS or not ladder.whole.found)
        return ScaleChoice(agreement=round(best.agreement, 3), fits=fits)
    choice = _refine(model, ladder.frames, ladder.choice_at(best), best.birds)
    return replace(choice, agreement=round(best.agreement, 3))


def whole_frame_scale(card: ModelCard, size: tuple[int, int]) -> float:
    """The scale that a whole frame gets from the model's own resizing, in pixels of the training images."""

    def factor(size: tuple[int, int]) -> float:
        return math.sqrt(math.prod(resized_size(card.pipeline, size)) / math.prod(size))

    return factor(size) / factor(card.image_size)


@dataclass(eq=False)
class _Rung:
    scale: float
    birds: list[Instances] = field(default_factory=list)
    """Those of each frame that has been run at this scale."""
    found: int = 0
    agreed: int = 0
    """With the detections at the better of the two neighbouring scales."""

    @property
    def agreement(self) -> float:
        return self.agreed / max(1, self.found)

    @property
    def merit(self) -> float:
        return self.agreed / (self.found + _PRIOR_BIRDS)


class _Ladder:
    def __init__(self, model: Model, size: Size) -> None:
        self.model = model
        self.size = size
        self.frames: list[Frame] = []
        self.tiles = 0.0
        self.whole = _Rung(whole_frame_scale(model.card, size))
        scales = {power: self.whole.scale * STEP**power for power in range(-3, 16)}
        self.rungs = [
            _Rung(scale) if power else self.whole
            for power, scale in scales.items()
            if not power or (MIN_SCALE <= scale <= MAX_SCALE and self._tiles_at(scale) <= _MAX_TILES_A_FRAME)
        ]

    def add(self, frame: Frame) -> None:
        self.frames.append(frame)
        for place, rung in enumerate(self.rungs):
            self._run(rung)
            self._count(self.rungs[: place + 1])
            best = self.best()
            has_peaked = best.scale < rung.scale and best.agreement >= LOWEST_AGREEMENT + 0.1
            if has_peaked and rung.scale > self.whole.scale and best.merit >= LOWEST_AGREEMENT:
                del self.rungs[place + 1 :]
                break

    def best(self) -> _Rung:
        return max(self.rungs, key=lambda rung: rung.merit)

    def choice_at(self, rung: _Rung) -> ScaleChoice:
        return ScaleChoice(() if rung is self.whole else (Band(0, 1, rung.scale),))

    def _tiles_at(self, scale: float) -> float:
        """About: tiles overlap, so they cover a frame twice."""
        return max(1, 2 * math.prod(self.size) * scale**2 / math.prod(self.model.card.image_size))

    def _run(self, rung: _Rung) -> None:
        detector = apply_choice(self.model, self.choice_at(rung))
        for frame in self.frames[len(rung.birds) :]:
            try:
                rung.birds.append(detector.detect(frame))
            except InputError:  # the frame is too large for this scale
                rung.birds.append(Instances.of(self.size))
            self.tiles += self._tiles_at(rung.scale)

    @staticmethod
    def _count(rungs: Sequence[_Rung]) -> None:
        shared = [0, *(_count_shared(one.birds, other.birds) for one, other in pairwise(rungs)), 0]
        for rung, neighbours in zip(rungs, pairwise(shared), strict=True):
            rung.found = sum(map(len, rung.birds))
            rung.agreed = min(rung.found, round(sum(neighbours) / 2))


def _count_shared(one: Sequence[Instances], other: Sequence[Instances]) -> int:
    overlaps = (box_iou(first.boxes, second.boxes) for first, second in zip(one, other, strict=True))
    return sum(int((iou > SAME_BOX_IOU).any(axis=1).sum()) for iou in overlaps)


def _refine(model: Model, frames: Sequence[Frame], choice: ScaleChoice, birds: Sequence[Instances]) -> ScaleChoice:
    """Birds look nearer to the learnt size than they are, so they are measured again at the new scale."""
    for remaining in reversed(range(_MAX_ROUNDS)):
        earlier = choice
        choice = choose_from_birds(model.card, birds)
        if not remaining or choice.bird_px is None or _is_close(choice, earlier):
            break
        detector = apply_choice(model, choice)
        birds = [detector.detect(frame) for frame in frames]
    return choice if choice.bird_px else earlier


def _is_close(one: ScaleChoice, other: ScaleChoice) -> bool:
    if len(one.bands) != len(other.bands) or one.axis != other.axis:
        return False
    ratios = (first.scale / second.scale for first, second in zip(one.bands, other.bands, strict=True))
    return all(1 / _SETTLED <= ratio <= _SETTLED for ratio in ratios)


def choose_from_birds(card: ModelCard, birds: Sequence[Instances]) -> ScaleChoice:
    """The choice that gives these birds, from frames of one size, the size that the model learnt."""
    size = birds[0].size
    boxes = np.concatenate([frame.boxes for frame in birds])
    if not len(boxes):
        return ScaleChoice()
    lengths = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2 / size[::-1]
    bird_px = round(float(np.median(lengths)), 1)
    learnt_px = card.bird_sizes[0]
    is_whole = (boxes[:, :2] > _EDGE_PX).all(axis=1) & (np.subtract(size[::-1], boxes[:, 2:]) > _EDGE_PX).all(axis=1)
    if is_whole.sum() >= _FEWEST_FOR_SLANT:
        ends = {axis: _fit_line(centres[is_whole, column], lengths[is_whole]) for column, axis in enumerate("xy")}
        axis = "x" if _ratio(ends["x"]) > _ratio(ends["y"]) else "y"
        if _ratio(ends[axis]) > BAND_RATIO * 1.2:
            return ScaleChoice(_cut_bands(ends[axis], learnt_px), axis, bird_px)
    scale = learnt_px / bird_px
    if 1 / WHOLE_FRAME_TOLERANCE <= scale / whole_frame_scale(card, size) <= WHOLE_FRAME_TOLERANCE:
        return ScaleChoice(bird_px=bird_px)
    return ScaleChoice((Band(0, 1, _limited(scale)),), bird_px=bird_px)


def _fit_line(places: np.ndarray, lengths: np.ndarray) -> tuple[float, float]:
    """The birds' length at the frame's two edges. On a flat floor it changes linearly between them."""
    thirds = np.array_split(np.argsort(places), 3)
    (first, near), _, (last, far) = ((np.median(places[rows]), np.median(lengths[rows])) for rows in thirds)
    # Birds in one narrow strip say nothing about the rest of the frame.
    slope = (far - near) / (last - first) if last - first > 0.25 else 0
    at_start = float(np.median(lengths - slope * places))
    largest = max(at_start, at_start + slope)
    return max(at_start, largest / _MAX_SLANT), max(at_start + slope, largest / _MAX_SLANT)


def _ratio(ends: tuple[float, float]) -> float:
    return max(ends) / min(ends)


def _cut_bands(ends: tuple[float, float], learnt_px: float) -> tuple[Band, ...]:
    count = math.ceil(math.log(_ratio(ends)) / math.log(BAND_RATIO))
    lengths = np.geomspace(*ends, count + 1)
    edges = ((lengths - ends[0]) / (ends[1] - ends[0])).clip(0, 1).round(3).tolist()
    scales = learnt_px / np.sqrt(lengths[:-1] * lengths[1:])
    return tuple(Band(*edge, _limited(scale)) for edge, scale in zip(pairwise(edges), scales, strict=True))


def _limited(scale: float) -> float:
    return round(float(np.clip(scale, MIN_SCALE, MAX_SCALE)), 3)
