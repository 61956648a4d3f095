"""What labelled birds look like from close by, so as to find the places that look the same."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import cv2
import numpy as np
from scipy.special import expit

BIRD_PX = 32
"""Pictures are shrunk until a typical bird is this wide."""
CELL_PX = 2
HIDDEN_UNITS = 96
MOST_CELLS = 12_000
NEWTON_STEPS = 6
RIDGE = 2.0
BLOCK_CELLS = 2048
"""The hidden units of so many cells fit in a processor's cache. Those of all cells can take 250 MB."""


def describe_cells(pixels: np.ndarray) -> np.ndarray:
    """(rows, columns, features): the colour and the grain around each cell of a shrunk picture.

    They reach less far than a bird is wide, so a bird in a crowd has those of one that stands clear.
    """
    lab = cv2.cvtColor(pixels.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    light = np.log(lab[..., 0] + 5)
    blurred = [light, *(_blur(light, sigma) for sigma in (0.8, 1.6, 3.2))]
    bands = np.dstack([np.abs(fine - coarse) for fine, coarse in pairwise(blurred)])
    maps = np.dstack([_blur(lab, 1), _blur(lab, 3), np.log(_blur(bands, 2.5) + 0.002)])
    return maps[::CELL_PX, ::CELL_PX]


@dataclass(frozen=True, eq=False)
class Plumage:
    """A logistic regression on fixed random features, so the same labels always give the same one."""

    mean: np.ndarray
    spread: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(cls, birds: np.ndarray, rest: np.ndarray) -> "Plumage":
        """From the cells of labelled birds and all other cells. The two sides weigh the same."""
        rng = np.random.default_rng(0)
        count = MOST_CELLS // 2
        cells = np.vstack([side[rng.integers(len(side), size=count)] for side in (birds, rest)])
        is_bird = np.arange(len(cells)) < count
        mean = cells.mean(axis=0)
        spread = cells.std(axis=0) + 0.01
        inputs = _expand((cells - mean) / spread)
        weights = np.zeros(inputs.shape[1], np.float32)
        for _ in range(NEWTON_STEPS):
            chance = expit(inputs @ weights)
            weighted = inputs * np.sqrt(chance * (1 - chance))[:, None]
            curvature = weighted.T @ weighted + RIDGE * np.eye(len(weights))
            weights += np.linalg.solve(curvature, inputs.T @ (is_bird - chance) - RIDGE * weights)
        return cls(mean, spread, weights)

    def likeness(self, cells: np.ndarray) -> np.ndarray:
        """From 0 to 1 for each cell."""
        rows = (cells.reshape(-1, cells.shape[-1]) - self.mean) / self.spread
        blocks = np.split(rows, range(BLOCK_CELLS, len(rows), BLOCK_CELLS))
        logits = np.concatenate([_expand(block) @ self.weights for block in blocks])
        return expit(logits).reshape(cells.shape[:-1])


def _expand(cells: np.ndarray) -> np.ndarray:
    directions, offsets = _random_layer(cells.shape[-1])
    hidden = cells @ directions
    hidden += offsets
    return np.tanh(hidden, out=hidden)


@cache
def _random_layer(features: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    directions = rng.normal(0, 0.5, (features, HIDDEN_UNITS)).astype(np.float32)
    offsets = rng.normal(0, 1, HIDDEN_UNITS).astype(np.float32)
    return directions, offsets


def _blur(maps: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(maps, (0, 0), sigma)
