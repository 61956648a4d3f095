"""Runs a model at a chosen scale: on whole frames, in tiles, or in the bands of a slanted view."""

import math

import numpy as np

from mmhen.imaging.overlap import box_intersections, mask_areas, mask_intersections
from mmhen.inference.model import Model, Predictor
from mmhen.inference.scaling.choice import Band, ScaleChoice
from mmhen.inference.tiled import TiledModel
from mmhen.structures import Frame, Instances, ModelCard

SAME_BIRD = 0.5
"""The share of the smaller mask that two bands' detections must have in common."""
SEAM_BIRDS = 0.15
"""Two bands may place one bird's centre this far apart, as a share of her length."""


class ScaledModel(Predictor):
    """A bird belongs to the band that holds her centre. Each band reaches far enough to hold her whole."""

    def __init__(self, model: Model, choice: ScaleChoice) -> None:
        super().__init__(model.card)
        self.model = model
        self.workers = model.workers
        self.threshold = model.threshold
        self.choice = choice
        self._column = "xy".index(choice.axis)

    def find_birds(self, frame: Frame, min_score: float) -> Instances:
        if not self.choice.bands:
            return self.model.detect(frame, min_score)
        if len(self.choice.bands) == 1:
            return TiledModel(self.model, self.choice.bands[0].scale).detect(frame, min_score)
        parts = [self._find_in_band(frame, band, min_score) for band in self.choice.bands]
        birds = Instances.of(
            frame.pixels.shape[:2],
            np.concatenate([part.labels for part in parts]),
            [mask for part in parts for mask in part.masks],
            np.concatenate([part.boxes for part in parts]),
            np.concatenate([part.scores for part in parts]),
        )
        bands = np.repeat(np.arange(len(parts)), list(map(len, parts)))
        order = np.argsort(-birds.scores, kind="stable")
        return _drop_repeats(birds[order], bands[order])

    def _find_in_band(self, frame: Frame, band: Band, min_score: float) -> Instances:
        low, high, first, last = band_limits(band, frame.pixels.shape[1 - self._column], self.card)
        pixels = frame.pixels[first:last] if self._column else frame.pixels[:, first:last]
        birds = TiledModel(self.model, band.scale).detect(Frame(frame.name, pixels), min_score)
        shift = (0, first) if self._column else (first, 0)
        boxes = birds.boxes + shift * 2
        masks = [mask and mask.moved(*shift) for mask in birds.masks]
        centres = boxes[:, self._column :: 2].mean(axis=1)
        moved = Instances.of(frame.pixels.shape[:2], birds.labels, masks, boxes, birds.scores)
        return moved[(centres >= low) & (centres <= high)]


def band_limits(band: Band, length: int, card: ModelCard) -> tuple[float, float, int, int]:
    """Between which places a band's birds have their centres, and between which pixels it is shown."""
    median_px, large_px = np.divide(card.bird_sizes, band.scale)
    low = band.start * length - SEAM_BIRDS * median_px
    high = band.stop * length + SEAM_BIRDS * median_px
    return low, high, max(0, math.floor(low - large_px / 2)), min(length, math.ceil(high + large_px / 2))


def _drop_repeats(birds: Instances, bands: np.ndarray) -> Instances:
    """Of a bird that two bands found, keep the first detection."""
    keep = np.ones(len(birds), bool)
    touching = (box_intersections(birds.boxes, birds.boxes) > 0) & (bands[:, None] != bands)
    for better, worse in np.argwhere(np.triu(touching)):
        one, other = birds.masks[better], birds.masks[worse]
        if keep[better] and one and other:
            shared = mask_intersections([one], [other])[0, 0]
            keep[worse] &= shared <= SAME_BIRD * mask_areas([one, other]).min()
    return birds[keep]
