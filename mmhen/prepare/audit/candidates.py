"""Which few images might be copies of each image, without comparing every pair.

Each anchor looks up its nearest patterns in a tree, and each of those votes for an image, a flip and a
shift. A piece of background is equally near to all images of its camera, so its votes weigh almost nothing.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from mmhen.prepare.audit.fingerprint import FLIP_SIGNS, FLIPS, SIDE, Fingerprint

MAX_SHIFT = SIDE / 3
_NEIGHBOURS = 10
_CANDIDATES = 8
_KD_TREES: dict[str, bool | int | float | str] = {"algorithm": 1, "trees": 4}


class Candidate(NamedTuple):
    """Flipping `other` and then moving it by `shift` would lay it over `image`."""

    image: int
    other: int
    flip: int
    shift: np.ndarray


class PatternIndex:
    def __init__(self, fingerprints: Sequence[Fingerprint], members: Sequence[int]) -> None:
        self._fingerprints = fingerprints
        self._owners = np.repeat(members, [len(fingerprints[member].anchors) for member in members])
        self._anchors = np.concatenate([fingerprints[member].anchors for member in members])
        self._patterns = np.concatenate([fingerprints[member].patterns for member in members])
        # Without its signs a pattern is the same in every flip.
        self._unsigned = np.abs(self._patterns)
        cv2.setRNGSeed(0)
        self._trees = cv2.flann.Index(self._unsigned, _KD_TREES)

    def candidates(self, image: int) -> Iterator[Candidate]:
        """The likeliest first."""
        query = self._fingerprints[image]
        count = min(_NEIGHBOURS, len(self._owners))
        found, distances = self._trees.knnSearch(np.abs(query.patterns), count, params={"checks": 64})
        similarity = np.einsum(
            "ad,fd,and->anf", query.patterns, FLIP_SIGNS, self._patterns[found], optimize=False
        )
        distinctness = 1.05 - np.sqrt(distances / np.maximum(distances[:, -1:], 1e-9))
        # A symmetric pattern cannot tell flips apart, and votes for each that fits.
        fits = (similarity > 0.75) & (similarity > similarity.max(axis=2, keepdims=True) - 0.02)
        anchor, rank, flips = np.nonzero(fits & (self._owners[found] != image)[..., None])
        matches = found[anchor, rank]
        positions = np.where(FLIPS[flips], SIDE - self._anchors[matches], self._anchors[matches])
        shifts = query.anchors[anchor] - positions
        others = self._owners[matches]
        weights = query.weights[anchor] * distinctness[anchor, rank]

        keys = others * len(FLIPS) + flips
        voter, supporter = np.nonzero(keys[:, None] == keys)
        agree = np.abs(shifts[voter] - shifts[supporter]).max(axis=1) < 2
        support = np.bincount(voter, weights[supporter] * agree, minlength=len(keys))
        lengths = np.abs(shifts).max(axis=1) / MAX_SHIFT
        support *= np.where(lengths > 1, 0, 1 - 0.2 * lengths)  # a short shift is the likelier
        order = np.lexsort((-weights, -support))
        # A symmetric scene fits in several flips, so the likeliest image is tried in each that comes close.
        close = (others == others[order[:1]]) & (support > support.max(initial=0) / 2)
        trials = np.where(close, keys, others * len(FLIPS) + flips[order[:1]])
        firsts = np.sort(np.unique(trials[order], return_index=True)[1])
        for vote in order[firsts[:_CANDIDATES]]:
            if support[vote] > 0:
                yield Candidate(image, int(others[vote]), int(flips[vote]), shifts[vote])
