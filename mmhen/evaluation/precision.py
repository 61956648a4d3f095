"""Precision-recall curves, for many resamples of the test set at once.

`weights` is (resamples, images): how often each image is in each resample. A row of ones is the test set.
"""

import numpy as np
from scipy import sparse

from mmhen.evaluation.matching import FALSE_ALARM, HIT

_BATCH_CELLS = 500_000


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """NaN where the whole is 0."""
    return np.divide(part, whole, out=np.full(np.broadcast(part, whole).shape, np.nan), where=whole > 0)


def nan_mean(values: np.ndarray) -> np.ndarray:
    """Over the first axis, leaving out NaN: a class without labelled birds has no AP."""
    return ratio(np.nansum(values, axis=0), np.isfinite(values).sum(axis=0))


def interpolated_precision(
    outcomes: np.ndarray, images: np.ndarray, birds: np.ndarray, weights: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """(resamples, levels): the best precision at each level of recall or beyond; NaN without birds.

    `outcomes` and `images` describe one class's detections, best first. `birds` counts its birds by image.
    """
    totals = weights @ birds
    hit = outcomes == HIT
    false = outcomes == FALSE_ALARM
    hits = np.count_nonzero(hit)
    curves = np.zeros((len(weights), len(levels)))
    if hits:
        # Precision peaks only at hits, so the false alarms between two hits are summed image by image.
        hits_before = np.cumsum(hit)[false]
        between = sparse.csr_array(
            (np.ones(len(hits_before)), (hits_before, images[false])), shape=(hits + 1, len(birds))
        )[:-1]
        step = max(1, _BATCH_CELLS // hits)
        for start in range(0, len(weights), step):
            rows = slice(start, start + step)
            true_so_far = weights[rows].take(images[hit], axis=1).cumsum(axis=1)
            false_so_far = (between @ weights[rows].T).T.cumsum(axis=1)
            curves[rows] = _at_levels(true_so_far, false_so_far, totals[rows], levels)
    curves[totals == 0] = np.nan
    return curves


def _at_levels(true: np.ndarray, false: np.ndarray, totals: np.ndarray, levels: np.ndarray) -> np.ndarray:
    resamples, hits = true.shape
    best_beyond = np.zeros((resamples, hits + 1))
    np.maximum.accumulate((true / np.maximum(true + false, 1))[:, ::-1], axis=1, out=best_beyond[:, -2::-1])
    # The fewest hits whose recall, divided in floating point as COCO does, reaches each level.
    totals = np.maximum(totals, 1)[:, None]
    needed = np.floor(levels * totals)
    needed += needed / totals < levels
    # With each row offset above the one before, one search covers all rows.
    rows = np.arange(resamples)[:, None]
    offsets = rows * (totals.max() + 1)
    reached = np.searchsorted((true + offsets).ravel(), needed + offsets) - rows * hits
    return best_beyond[rows, reached]
