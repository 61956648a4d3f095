"""Pairs of images that must not lie in different splits."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import PurePosixPath

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from mmhen.prepare.audit.candidates import PatternIndex
from mmhen.prepare.audit.fingerprint import Fingerprint
from mmhen.prepare.audit.similarity import compare, is_background_of
from mmhen.prepare.saved_work import SavedSteps
from mmhen.progress import with_progress
from mmhen.structures import SPLITS, LabelledImage

_ROBOFLOW_COPY = re.compile(r"(.+)\.rf\.[0-9A-Za-z]{16,}\.\w+")


@dataclass(frozen=True, slots=True)
class Pair:
    """Two images, by their indexes in the set."""

    first: int
    second: int
    reason: str


def find_links(
    images: Sequence[LabelledImage],
    fingerprints: Sequence[Fingerprint],
    groups: Sequence[str],
    steps: SavedSteps,
) -> list[Pair]:
    """Enough pairs to join all copies and near-duplicates that `groups` does not hold together already."""
    joined = DisjointSet(groups)

    def join(pair: Pair) -> None:
        joined.merge(groups[pair.first], groups[pair.second])

    def are_joined(one: int, other: int) -> bool:
        return bool(joined.connected(groups[one], groups[other]))

    links = [Pair(first, other, why) for why, (first, *others) in _known_copies(images) for other in others]
    for link in links:
        join(link)
    every = range(len(images))
    return links + _find_near_duplicates(fingerprints, every, every, steps, are_joined, join)


def find_leaks(
    images: Sequence[LabelledImage], fingerprints: Sequence[Fingerprint], steps: SavedSteps
) -> list[Pair]:
    """Pairs across splits; `first` lies in the earlier of train, val and test."""
    ranks = np.array([SPLITS.index(image.split) for image in images])
    leaks: dict[tuple[int, int], Pair] = {}
    for rank in range(1, len(SPLITS)):
        later = np.flatnonzero(ranks == rank).tolist()
        earlier = np.flatnonzero(ranks < rank).tolist()
        for pair in _find_near_duplicates(fingerprints, later, earlier, steps):
            leaks[pair.first, pair.second] = pair
    flagged = {image for pair in leaks for image in pair}
    groups = _indexes_by_key(image.group for image in images)
    for why, related in [*_known_copies(images), *(("same group", members) for members in groups)]:
        for member, pair in _pair_members(related, ranks, why):
            if member not in flagged:
                leaks[pair.first, pair.second] = pair
                flagged |= {pair.first, pair.second}
    return sorted(leaks.values(), key=lambda pair: (-ranks[pair.second], pair.second, pair.first))


def pair_across_splits(images: Sequence[LabelledImage], keys: Iterable[object], why: str) -> list[Pair]:
    """Pairs of images that have the same key, other than None, and lie in different splits."""
    ranks = np.array([SPLITS.index(image.split) for image in images])
    pairs = (pair for related in _indexes_by_key(keys) for _, pair in _pair_members(related, ranks, why))
    return list(dict.fromkeys(pairs))


def _pair_members(related: Sequence[int], ranks: np.ndarray, why: str) -> Iterator[tuple[int, Pair]]:
    """Each member is paired once, not with all the others: a group can be a whole day."""
    lowest = min(related, key=ranks.__getitem__)
    highest = max(related, key=ranks.__getitem__)
    for member in related:
        first, second = (lowest, member) if ranks[member] > ranks[lowest] else (member, highest)
        if ranks[first] != ranks[second]:
            yield member, Pair(first, second, why)


def _indexes_by_key(keys: Iterable[object]) -> list[list[int]]:
    members = defaultdict(list)
    for index, key in enumerate(keys):
        if key is not None:
            members[key].append(index)
    return [related for related in members.values() if len(related) > 1]


def _known_copies(images: Sequence[LabelledImage]) -> Iterator[tuple[str, list[int]]]:
    """Images whose names or records say that they come from one picture, however they look."""
    originals = {image.name: image.original for image in images}
    # A copy of a tile is two steps from its frame.
    roots = (originals.get(image.original or "") or image.original or image.name for image in images)
    for related in _indexes_by_key(roots):
        yield "made from the same image", related
    matches = (_ROBOFLOW_COPY.fullmatch(PurePosixPath(image.name).name) for image in images)
    for related in _indexes_by_key(match and match[1] for match in matches):
        yield "Roboflow copies of one image, by their names", related


def _find_near_duplicates(
    fingerprints: Sequence[Fingerprint],
    images: Sequence[int],
    among: Sequence[int],
    steps: SavedSteps,
    skip: Callable[[int, int], bool] = lambda *_: False,
    on_found: Callable[[Pair], None] = lambda _: None,
) -> list[Pair]:
    """Pair each of `images` with its near-duplicates in `among`. `on_found` may change what is skipped."""
    if not images or not among:
        return []

    def search_rest(saved: Sequence[list[Pair]]) -> Iterator[list[Pair]]:
        for pair in chain.from_iterable(saved):
            on_found(pair)
        index = PatternIndex(fingerprints, among)
        is_background = _BackgroundTest(fingerprints)
        for image in with_progress(images[len(saved) :], "Looking for near-duplicates"):
            pairs = []
            for _, other, flip, shift in index.candidates(image):
                if skip(image, other):
                    continue
                match = compare(fingerprints[image], fingerprints[other], flip, shift)
                if match and not is_background(image) and not is_background(other):
                    pairs.append(Pair(other, image, str(match)))
                    on_found(pairs[-1])
            yield pairs

    return list(chain.from_iterable(steps.run(len(images), list[Pair], search_rest)))


class _BackgroundTest:
    """Tells an image of the background alone from one whose birds merely have no labels.

    It takes a labelled image of the same view to know: the two then differ at its birds and nowhere else.
    """

    def __init__(self, fingerprints: Sequence[Fingerprint]) -> None:
        self._fingerprints = fingerprints
        with_birds = [one for one in fingerprints if len(one.birds)]
        self._with_birds = with_birds[:: len(with_birds) // 4000 + 1]
        self._whole_patterns = np.array([one.patterns[0] for one in self._with_birds])
        self._cache: dict[int, bool] = {}

    def __call__(self, image: int) -> bool:
        query = self._fingerprints[image]
        if len(query.birds) or not self._with_birds:
            return False
        if image not in self._cache:
            nearest = np.argsort(-self._whole_patterns @ query.patterns[0])[:8]
            self._cache[image] = any(is_background_of(query, self._with_birds[other]) for other in nearest)
        return self._cache[image]
