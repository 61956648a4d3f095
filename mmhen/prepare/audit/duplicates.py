"""Pairs of images that must not lie in different splits."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from mmhen.prepare.audit.candidates import PatternIndex
from mmhen.prepare.audit.fingerprint import Fingerprint
from mmhen.prepare.audit.similarity import compare, is_background_of
from mmhen.progress import with_progress
from mmhen.structures import SPLITS, LabelledImage

_ROBOFLOW_COPY = re.compile(r"(.+)\.rf\.[0-9A-Za-z]{16,}\.\w+")


@dataclass(frozen=True, slots=True)
class Pair:
    """Two images, by their places in the set."""

    first: int
    second: int
    reason: str


def find_ties(
    images: Sequence[LabelledImage], prints: Sequence[Fingerprint], groups: Sequence[str]
) -> list[Pair]:
    """Enough pairs to join all copies and near-duplicates that `groups` does not hold together already."""
    joined = DisjointSet(groups)
    ties = [Pair(first, other, why) for why, (first, *others) in _families(images) for other in others]
    for tie in ties:
        joined.merge(groups[tie.first], groups[tie.second])
    everyone = range(len(images))
    for tie in _look_alikes(prints, everyone, everyone, lambda a, b: joined.connected(groups[a], groups[b])):
        joined.merge(groups[tie.first], groups[tie.second])
        ties.append(tie)
    return ties


def find_leaks(images: Sequence[LabelledImage], prints: Sequence[Fingerprint]) -> list[Pair]:
    """Pairs across splits; `first` lies in the earlier of train, val and test."""
    ranks = np.array([SPLITS.index(image.split) for image in images])
    leaks: dict[tuple[int, int], Pair] = {}
    for rank in range(1, len(SPLITS)):
        later, earlier = np.flatnonzero(ranks == rank).tolist(), np.flatnonzero(ranks < rank).tolist()
        for pair in _look_alikes(prints, later, earlier, lambda *_: False):
            leaks[pair.first, pair.second] = pair
    flagged = {image for pair in leaks for image in pair}
    groups = _shared(image.group for image in images)
    for why, family in [*_families(images), *(("same group", members) for members in groups)]:
        # Each member is paired once, not with all the others: a family can be a whole day.
        lowest, highest = min(family, key=ranks.__getitem__), max(family, key=ranks.__getitem__)
        for member in family:
            first, second = (lowest, member) if ranks[member] > ranks[lowest] else (member, highest)
            if ranks[first] != ranks[second] and member not in flagged:
                leaks[first, second] = Pair(first, second, why)
                flagged |= {first, second}
    return sorted(leaks.values(), key=lambda pair: (-ranks[pair.second], pair.second, pair.first))


def _shared(keys: Iterable[object]) -> list[list[int]]:
    members = defaultdict(list)
    for place, key in enumerate(keys):
        if key is not None:
            members[key].append(place)
    return [family for family in members.values() if len(family) > 1]


def _families(images: Sequence[LabelledImage]) -> Iterator[tuple[str, list[int]]]:
    """Images whose names or records say that they come from one picture, however they look."""
    originals = {image.name: image.original for image in images}
    # A copy of a tile is two steps from its frame.
    roots = (originals.get(image.original or "") or image.original or image.name for image in images)
    for family in _shared(roots):
        yield "made from the same image", family
    matches = (_ROBOFLOW_COPY.fullmatch(PurePosixPath(image.name).name) for image in images)
    for family in _shared(match and match[1] for match in matches):
        yield "Roboflow copies of one image, by their names", family


def _look_alikes(
    prints: Sequence[Fingerprint],
    images: Sequence[int],
    among: Sequence[int],
    settled: Callable[[int, int], bool],
) -> Iterator[Pair]:
    if not images or not among:
        return
    index, empty_floor = PatternIndex(prints, among), _EmptyFloor(prints)
    for image in with_progress(images, "Looking for near-duplicates"):
        for _, other, flip, shift in index.candidates(image):
            if settled(image, other):
                continue
            likeness = compare(prints[image], prints[other], flip, shift)
            if likeness and not empty_floor(image) and not empty_floor(other):
                yield Pair(other, image, str(likeness))


class _EmptyFloor:
    """Tells an image of the background alone from one whose birds merely have no labels.

    It takes a labelled image of the same view to know: the two then differ at its birds and nowhere else.
    """

    def __init__(self, prints: Sequence[Fingerprint]) -> None:
        self._prints = prints
        stocked = [one for one in prints if len(one.birds)]
        self._stocked = stocked[:: len(stocked) // 4000 + 1]
        self._wholes = np.array([one.patterns[0] for one in self._stocked])
        self._known: dict[int, bool] = {}

    def __call__(self, image: int) -> bool:
        mine = self._prints[image]
        if len(mine.birds) or not self._stocked:
            return False
        if image not in self._known:
            nearest = np.argsort(-self._wholes @ mine.patterns[0])[:8]
            self._known[image] = any(is_background_of(mine, self._stocked[other]) for other in nearest)
        return self._known[image]
