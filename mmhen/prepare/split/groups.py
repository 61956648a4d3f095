"""Which images belong together: a cage, a folder, a video, a day, a pattern, or a block of time."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from mmhen.errors import InputError, Problem, option_name
from mmhen.io.names import natural_order
from mmhen.prepare.split.footage import are_enough, cages_of, is_block
from mmhen.recordings.cameras import day_in_name, folder_in_name, series_in_name
from mmhen.structures import SPLITS, LabelledImage
from mmhen.structures.classes import class_key

GROUPINGS = ("auto", "cage", "folder", "video", "day", "time", "image")

_BLOCK_COUNT = 10


@dataclass(frozen=True)
class Grouping:
    by: str
    """For the summary: "split by ..."."""
    groups: Sequence[str]
    """One for each image."""
    in_time_order: bool = False
    """The groups are single images, to be gathered into blocks once their duplicates are known."""
    note: str | None = None


def group_images(
    images: Sequence[LabelledImage], by: str = "auto", pattern: str | None = None, classes: Sequence[str] = ()
) -> Grouping:
    """Give each image a group, which must lie in one split. `by` is one of `GROUPINGS`."""
    if by not in GROUPINGS:
        cause = (
            f"expected one of {', '.join(GROUPINGS)}. To group by a part of the name, use "
            f"{option_name('group_pattern')}."
        )
        raise InputError(cause, code="invalid_value", option="group_by", value=by)
    if pattern is not None:
        if by != "auto":
            cause = f"cannot be used with {option_name('group_by')}. Give one of them."
            raise InputError(cause, code="conflict", option="group_pattern")
        return _group_by_key(
            images, f"the pattern {pattern}", _pattern_key(pattern), "does not match the pattern"
        )
    if by == "cage":
        cages = dict(zip((image.name for image in images), cages_of(images), strict=True))
        fault = "has no cage in its path, such as cage3 or pen_12"
        return _group_by_key(images, by, lambda image: cages[image.name], fault)
    if by == "folder":
        return Grouping(by, [folder_in_name(image.name) for image in images])
    if by == "video":
        return _group_by_key(images, by, lambda image: image.video, "is not a frame that mmhen frames named")
    if by == "day":
        return _group_by_key(
            images, by, _day, "has no day in its path, such as 2024-05-31, 20240531 or day12"
        )
    if by == "image":
        return Grouping(by, [image.name for image in images])
    if by == "time":
        return _group_by_time(images)
    grouping = _choose_grouping(images, classes)
    cages_found = cages_of(images)
    if _divides(cages_found, grouping.groups):
        listed = " and ".join(sorted(set(filter(None, cages_found)))[:2])
        note = (
            f"The images show too few cages ({listed}) to give each split its own cage, so the scores will "
            "apply to those cages only. If there are more cages, name them with "
            f"{option_name('recordings', command='frames')} or {option_name('group_pattern')}."
        )
        return replace(grouping, note=note)
    return grouping


def time_order(image: LabelledImage) -> tuple[object, ...]:
    """By video and time, or else by name."""
    return natural_order(image.video or image.name), image.time_s or 0, natural_order(image.name), image.name


def cut_into_blocks(sizes: Sequence[int]) -> list[int]:
    """The block of each run of images, for about ten blocks of equal size."""
    total = sum(sizes)
    blocks = []
    before = 0
    for size in sizes:
        blocks.append(int((before + size / 2) * _BLOCK_COUNT / total))
        before += size
    if len(set(blocks)) < len(SPLITS):
        return list(range(len(sizes)))
    numbers = {block: number for number, block in enumerate(dict.fromkeys(blocks))}
    return [numbers[block] for block in blocks]


def _choose_grouping(images: Sequence[LabelledImage], classes: Sequence[str]) -> Grouping:
    """The first kind of group of which there are enough for three splits. It divides no cage, if it can."""
    cages = cages_of(images)
    candidates = []
    if any(image.group for image in images):
        stated = [image.group or folder_in_name(image.name) for image in images]
        videos = [None if is_block(image.group) else image.video for image in images]
        if not _divides(videos, stated):
            candidates.append(Grouping("the groups that came with the labels", stated))
    if are_enough(cages):
        groups = [cage or folder_in_name(image.name) for cage, image in zip(cages, images, strict=True)]
        if not all(image.group for image in images):
            candidates.clear()
        candidates = [candidate for candidate in candidates if not _divides(cages, candidate.groups)]
        candidates.append(Grouping("cage", groups))
    for depth in range(1, max(image.name.count("/") for image in images) + 1):
        folders = [folder_in_name(image.name, depth) for image in images]
        # A folder for each class is no cage: whole folders would leave each split without some class.
        by_class = {class_key(folder) for folder in folders} <= set(map(class_key, classes))
        if not by_class and not _divides([image.video for image in images], folders):
            candidates.append(Grouping("folder", folders))
    for by, key in (("video", lambda image: image.video), ("day", _day)):
        keys = [key(image) for image in images]
        if sum(key is not None for key in keys) > len(images) / 2:
            candidates.append(
                Grouping(
                    by, [key or folder_in_name(image.name) for key, image in zip(keys, images, strict=True)]
                )
            )
    series = [prefix for image in images if (prefix := series_in_name(image.name))]
    if len(series) == len(images) >= 2 * len(set(series)):
        candidates.append(Grouping("the start of the name", series))
    for candidate in candidates:
        if len(set(candidate.groups)) >= len(SPLITS):
            return candidate
    return _group_by_time(
        images,
        "The paths show fewer than three pens, videos or days, so one of them is in several splits, and "
        "the scores will apply to those only. If the file names contain the pen or day, pass "
        f"{option_name('group_pattern')}.",
    )


def _group_by_time(images: Sequence[LabelledImage], note: str | None = None) -> Grouping:
    by = "blocks of time" if all(image.video for image in images) else "blocks of consecutive names"
    return Grouping(by, [image.name for image in images], in_time_order=True, note=note)


def _divides(wholes: Sequence[str | None], groups: Sequence[str]) -> bool:
    """Whether the images of some video or cage lie in several groups."""
    groups_by_whole = defaultdict(set)
    for whole, group in zip(wholes, groups, strict=True):
        if whole:
            groups_by_whole[whole].add(group)
    return any(len(found) > 1 for found in groups_by_whole.values())


def _group_by_key(
    images: Sequence[LabelledImage], by: str, key: Callable[[LabelledImage], str | None], fault: str
) -> Grouping:
    """Raises InputError, with `fault` as the cause, for the images that have no key."""
    keys = [key(image) for image in images]
    cause = (
        f"{fault}. Rename it, or group in another way with {option_name('group_by')} or "
        f"{option_name('group_pattern')}."
    )
    ungrouped = [image.name for image, group in zip(images, keys, strict=True) if not group]
    if len(ungrouped) == len(images) > 1:
        raise InputError(
            f"{cause} The same goes for all {len(images)} images.", code="mismatch", path=ungrouped[0]
        )
    if ungrouped:
        raise InputError(*(Problem(cause, code="mismatch", path=name) for name in ungrouped))
    return Grouping(by, [group for group in keys if group])


def _day(image: LabelledImage) -> str | None:
    return day_in_name(image.name, image.video)


def _pattern_key(pattern: str) -> Callable[[LabelledImage], str | None]:
    try:
        expression = re.compile(pattern)
    except re.error as error:
        cause = f"is not a regular expression ({error}). Write it like 'cage[0-9]+'."
        raise InputError(cause, code="invalid_value", option="group_pattern", value=pattern) from error

    def key(image: LabelledImage) -> str | None:
        match = expression.search(image.name) or expression.search(PurePosixPath(image.name).name)
        return match and ("_".join(filter(None, match.groups())) or match[0])

    return key
