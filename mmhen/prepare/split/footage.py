"""Splits that share footage: frames of one video, or images of one cage, on both sides."""

import re
from collections.abc import Sequence

from mmhen.prepare.audit.duplicates import Pair, pair_across_splits
from mmhen.recordings.cages import cage_of_image, with_one_spelling
from mmhen.structures import SPLITS, LabelledImage, LabelSet

CHOSEN_GROUPS = "grouped_by"
"""The key in a data set's `info` that is set if the user said what a group is."""
_BLOCK = re.compile(r"block\d+")


def cages_of(images: Sequence[LabelledImage]) -> list[str | None]:
    return with_one_spelling([image.cage or cage_of_image(image.name, image.video) for image in images])


def are_enough(cages: Sequence[str | None]) -> bool:
    """Whether each split can have a cage of its own."""
    known = [cage for cage in cages if cage]
    return len(set(known)) >= len(SPLITS) and len(known) > len(cages) / 2


def is_block(group: str | None) -> bool:
    return bool(group and _BLOCK.fullmatch(group))


def find_shared_videos(images: Sequence[LabelledImage]) -> list[Pair]:
    """Blocks of time, which `prepare` cuts when there is too little footage, may divide a video."""
    videos = [
        (cage, image.video) if image.video and not is_block(image.group) else None
        for image, cage in zip(images, cages_of(images), strict=True)
    ]
    return pair_across_splits(images, videos, "frames of one video")


def find_shared_footage(labels: LabelSet, known: Sequence[Pair] = ()) -> list[Pair]:
    """`known` and the further pairs. A cage may lie in several splits if there are too few to go round."""
    images = labels.images
    cages = cages_of(images)
    pairs = find_shared_videos(images)
    if are_enough(cages) and not (labels.info.get(CHOSEN_GROUPS) and all(image.group for image in images)):
        pairs += pair_across_splits(images, cages, "images of one cage")
    found = list(known)
    flagged = {image for pair in known for image in (pair.first, pair.second)}
    for pair in pairs:
        if not {pair.first, pair.second} <= flagged:
            found.append(pair)
            flagged |= {pair.first, pair.second}
    return found
