"""Which images belong together: a folder, a video, a day, a pattern in the name, or a block of time."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from mmhen.errors import InputError
from mmhen.io.names import natural_order
from mmhen.structures import SPLITS, LabelledImage
from mmhen.structures.classes import class_key

GROUPINGS = ("auto", "folder", "video", "day", "time", "image")

_LAYOUT_FOLDER = re.compile(r"(train|training|val|valid|validation|test|testing|images|jpegimages)\d*", re.I)
_YEAR, _MONTH, _DAY = r"(?P<y>(?:19|20)\d\d)", r"(?P<m>0[1-9]|1[0-2])", r"(?P<d>0[1-9]|[12]\d|3[01])"
_YEAR_FIRST = re.compile(rf"(?<!\d){_YEAR}(?P<by>[-_./]?){_MONTH}(?P=by){_DAY}(?:\d{{4}}|\d{{6,9}})?(?!\d)")
_YEAR_LAST = re.compile(rf"(?<!\d)(\d\d?)([-_.])(\d\d?)\2{_YEAR}(?!\d)")
_NUMBERED_DAY = re.compile(r"(?<![a-z])day[-_ ]?(\d+)", re.I)
_HASH = re.compile(r"\.rf\.\w+|(?<![0-9a-z])(?=\d*[a-f])[0-9a-f]{16,}", re.I)
_SERIES = re.compile(r"(\D*\d+[a-z]?)[-_ ]\D*\d+", re.I)
_BLOCKS = 10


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
    if by not in GROUPINGS:
        raise InputError(
            f"--group-by {by}: expected one of {', '.join(GROUPINGS)}. "
            "For a part of the name, use --group-pattern."
        )
    if pattern is not None:
        if by != "auto":
            raise InputError("--group-pattern: cannot go with --group-by. Give one of them.")
        return _complete(images, f"the pattern {pattern}", _matcher(pattern), "does not match the pattern")
    if by == "folder":
        return Grouping(by, [_folder(image) for image in images])
    if by == "video":
        return _complete(images, by, lambda image: image.video, "is not a frame that mmhen frames named")
    if by == "day":
        return _complete(images, by, _day, "has no day in its path, such as 2024-05-31, 20240531 or day12")
    if by == "image":
        return Grouping(by, [image.name for image in images])
    return _blocks(images) if by == "time" else _automatic(images, classes)


def time_order(image: LabelledImage) -> tuple[object, ...]:
    """By video and time, or else by name."""
    return natural_order(image.video or image.name), image.time_s or 0, image.name


def cut_into_blocks(sizes: Sequence[int]) -> list[int]:
    """The block of each run of images, for about ten blocks of equal size."""
    blocks, before, total = [], 0, sum(sizes)
    for size in sizes:
        blocks.append(int((before + size / 2) * _BLOCKS / total))
        before += size
    if len(set(blocks)) < len(SPLITS):
        return list(range(len(sizes)))
    numbers = {block: number for number, block in enumerate(dict.fromkeys(blocks))}
    return [numbers[block] for block in blocks]


def _automatic(images: Sequence[LabelledImage], classes: Sequence[str]) -> Grouping:
    """The first kind of group of which there are enough for three splits."""
    options = []
    if any(image.group for image in images):
        stated = [image.group or _folder(image) for image in images]
        options.append(Grouping("the groups that came with the labels", stated))
    for depth in range(1, max(image.name.count("/") for image in images) + 1):
        folders = [_folder(image, depth) for image in images]
        # A folder for each class is no cage: whole folders would leave each split without some class.
        by_class = {class_key(folder) for folder in folders} <= set(map(class_key, classes))
        if not by_class and not _parts_a_video(images, folders):
            options.append(Grouping("folder", folders))
    for by, key in (("video", lambda image: image.video), ("day", _day)):
        keys = [key(image) for image in images]
        if sum(key is not None for key in keys) > len(images) / 2:
            options.append(
                Grouping(by, [key or _folder(image) for key, image in zip(keys, images, strict=True)])
            )
    series = [key for key in map(_series, images) if key]
    if len(series) == len(images) >= 2 * len(set(series)):
        options.append(Grouping("the start of the name", series))
    for option in options:
        if len(set(option.groups)) >= len(SPLITS):
            return option
    return _blocks(
        images,
        "The paths show fewer than three pens, videos or days, so one of them lies in several splits, and "
        "scores say little about a new one. If the names hold the pen or day, pass --group-pattern.",
    )


def _blocks(images: Sequence[LabelledImage], note: str | None = None) -> Grouping:
    by = "blocks of time" if all(image.video for image in images) else "blocks of consecutive names"
    return Grouping(by, [image.name for image in images], in_time_order=True, note=note)


def _parts_a_video(images: Sequence[LabelledImage], folders: Sequence[str]) -> bool:
    places = defaultdict(set)
    for image, folder in zip(images, folders, strict=True):
        if image.video:
            places[image.video].add(folder)
    return any(len(folders) > 1 for folders in places.values())


def _complete(
    images: Sequence[LabelledImage], by: str, key: Callable[[LabelledImage], str | None], fault: str
) -> Grouping:
    keys = [key(image) for image in images]
    remedy = "Rename it, or group in another way with --group-by or --group-pattern."
    problems = [
        f"{image.name}: {fault}. {remedy}" for image, key in zip(images, keys, strict=True) if not key
    ]
    if len(problems) == len(images) > 1:
        raise InputError(f"{problems[0]} The same goes for all {len(images)} images.")
    if problems:
        raise InputError(*problems)
    return Grouping(by, [key for key in keys if key])


def _folder(image: LabelledImage, depth: int | None = None) -> str:
    parts = [part for part in PurePosixPath(image.name).parts[:-1] if not _LAYOUT_FOLDER.fullmatch(part)]
    return "/".join(parts[:depth]) or "."


def _day(image: LabelledImage) -> str | None:
    # The frame's number and time in a key frame's name are no date.
    text = f"{PurePosixPath(image.name).parent}/{image.video}" if image.video else _HASH.sub("", image.name)
    if date := _YEAR_FIRST.search(text):
        return f"{date['y']}-{date['m']}-{date['d']}"
    if date := _YEAR_LAST.search(text):
        return f"{int(date[1]):02}-{int(date[3]):02}-{date['y']}"
    day = _NUMBERED_DAY.search(text)
    return day and f"day{int(day[1])}"


def _series(image: LabelledImage) -> str | None:
    """cage3 of cage3_0001.png, and video2 of video2-frame17.jpg."""
    match = _SERIES.fullmatch(PurePosixPath(image.name).stem)
    return match and match[1]


def _matcher(pattern: str) -> Callable[[LabelledImage], str | None]:
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise InputError(
            f"--group-pattern {pattern}: is no regular expression ({error}). Write it like 'cage[0-9]+'."
        ) from error

    def key(image: LabelledImage) -> str | None:
        match = expression.search(image.name) or expression.search(PurePosixPath(image.name).name)
        return match and ("_".join(filter(None, match.groups())) or match[0])

    return key
