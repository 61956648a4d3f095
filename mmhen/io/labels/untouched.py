"""Tells the frames that nobody has labelled yet from frames with no birds.

VIA, CVAT and COCO list every image of a project, and write both kinds alike. People work through a list in
order, and a flock does not vanish between frames. Those are the two kinds of evidence.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path, PurePosixPath

import numpy as np

from mmhen.errors import option_name
from mmhen.io.labels.reading import ImageAnnotations, ParseContext

CHANCE = 0.01
"""Empty frames are untouched if true negatives would fall so less often than this."""
CHANCE_AT_END = 0.1
"""Less evidence is needed at the end of a list, where unfinished work lies."""

KEPT = "listed images with no shapes: kept as images with no birds"


def untouched_reason() -> str:
    keep = option_name("keep_untouched", True)
    return (
        "images that nobody seems to have labelled yet: left out. "
        f"If they are finished as they are, give {keep} to prepare or convert"
    )


def leave_out_untouched(context: ParseContext, keep: bool = False) -> list[ImageAnnotations]:
    """Remove them from the context's images, with a remark each, and return them."""
    projects: dict[Path, list[ImageAnnotations]] = defaultdict(list)
    for image in context.images:
        if image.project is not None:
            projects[image.project].append(image)
    untouched = [] if keep else [image for images in projects.values() for image in _untouched(images)]
    left_out = set(map(id, untouched))
    reason = untouched_reason()
    for images in projects.values():
        for image in images:
            if id(image) in left_out:
                context.remark(reason, f"{image.source}, image {image.name}")
            elif _is_blank(image):
                context.remark(KEPT, f"{image.source}, image {image.name}")
    context.images = [image for image in context.images if id(image) not in left_out]
    return untouched


def _is_blank(image: ImageAnnotations) -> bool:
    return not image.birds and not image.touched


def _untouched(images: list[ImageAnnotations]) -> list[ImageAnnotations]:
    untouched = [image for image in images if image.carried_over]
    images = [image for image in images if not image.carried_over]
    folders = defaultdict(list)
    for image in images:
        folders[image.folder / PurePosixPath(image.name).parent].append(image)
    # A project is worked through as a whole, or folder by folder.
    untouched += _unfinished_ends([images]) + _unfinished_ends(list(folders.values()))
    known = set(map(id, untouched))
    rest = [image for image in images if id(image) not in known]
    blank = list(filter(_is_blank, rest))
    if _too_many_blank(len(blank), [len(image.birds) for image in rest if image.birds]):
        untouched += blank
    return list({id(image): image for image in untouched}.values())


def _unfinished_ends(sequences: Sequence[list[ImageAnnotations]]) -> list[ImageAnnotations]:
    """The blank frames at each start and end, if they are more in a row than the frames between suggest."""
    ends = []
    between = []
    for images in sequences:
        tail = list(takewhile(_is_blank, reversed(images)))
        rest = images[: len(images) - len(tail)]
        head = list(takewhile(_is_blank, rest))
        ends.append((head, tail))
        between += rest[len(head) :]
    blank_share = (sum(map(_is_blank, between)) + 1) / (len(between) + 2) if between else 0
    untouched = []
    for head, tail in ends:
        if len(head) > 2 and blank_share ** len(head) * len(ends) < CHANCE:
            untouched += head
        if len(tail) > 1 and blank_share ** len(tail) * len(ends) < CHANCE_AT_END:
            untouched += tail
    return untouched


def _too_many_blank(blank: int, counts: Sequence[int]) -> bool:
    """Whether more frames are blank than the numbers of birds in the other frames can explain."""
    # Where single birds are usual, as with a rare behaviour, any share of frames may have none.
    if not blank or not counts or np.median(counts) <= 2:
        return False
    from scipy.special import bdtrc  # slow to import, and seldom needed

    # The counts are seen only where they are not 0. This finds the Poisson mean that would give them.
    seen_mean = float(np.mean(counts))
    mean = seen_mean
    for _ in range(20):
        mean = seen_mean * (1 - np.exp(-mean))
    # Birds act together, so real counts vary more than Poisson's. Frames with few birds show by how much.
    few = 2 * counts.count(1) + counts.count(2)
    expected_share = max(np.exp(-mean), few / (few + len(counts)))
    return bool(bdtrc(blank - 1, blank + len(counts), expected_share) < CHANCE)
