"""The split that images had before. They keep it, so that an earlier model can be tested and trained on."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from mmhen.errors import InputError
from mmhen.imaging.signature import SignatureIndex, digest_in
from mmhen.io.digest import file_digest
from mmhen.io.files import read_bytes, read_json, to_jsonable
from mmhen.io.labels.dataset import MAX_SPLIT_BYTES, annotation_file, is_dataset, list_splits
from mmhen.io.names import safe_name
from mmhen.prepare.folder import IMAGES, SUMMARY
from mmhen.prepare.split.assign import FREE
from mmhen.prepare.split.footage import is_block
from mmhen.prepare.split.groups import Grouping, cut_into_blocks
from mmhen.prepare.split.options import SplitOptions
from mmhen.structures import SPLITS, LabelledImage

_SETTINGS = ("group_by", "group_pattern", "ratios", "seed")


class _Image(msgspec.Struct):
    file_name: str
    group: str | int | None = None
    video: str | None = None
    original: str | None = None
    signature: str | None = None
    split: str | None = None


class _Images(msgspec.Struct):
    images: list[_Image]


@dataclass(frozen=True)
class EarlierSplit:
    name: str
    """For the summary: "their split from ..."."""
    splits: Sequence[int]
    """For each of the present images, an index into `SPLITS`, or `FREE` for a new one."""
    has_groups: bool
    """It was made by whole groups, so it is sound even where it divides the present ones."""
    assign: Mapping[str, str] = field(default_factory=dict)

    def count_moved(self, images: Sequence[LabelledImage]) -> int:
        pairs = zip(images, self.splits, strict=True)
        return sum(split != FREE and image.split != SPLITS[split] for image, split in pairs)

    def is_overruled(self, groups: Sequence[str], assign: Mapping[str, str]) -> bool:
        """Whether the user now assigns a group that it had placed. That asks for a new split."""
        placed = {group for group, split in zip(groups, self.splits, strict=True) if split != FREE}
        names = [
            name.replace("\\", "/").rstrip("/") for name in assign if assign[name] != self.assign.get(name)
        ]
        return any(group == name or fnmatchcase(group, name) for name in names for group in placed)


def earlier_datasets(out: Path, options: SplitOptions) -> list[Path]:
    """The data sets whose split may be kept, the best first: `out`, then the newest beside it."""
    if options.keep_split:
        if not is_dataset(Path(options.keep_split)):
            cause = "is not a prepared data set. Give a folder that mmhen prepare wrote."
            raise InputError(cause, code="not_found", path=options.keep_split, option="keep_split")
        return [Path(options.keep_split)]
    out = out.resolve()
    wanted = {name: to_jsonable(getattr(options, name)) for name in _SETTINGS}
    found = []
    if settings := _settings(out):
        # An option that is left out this time asks for nothing new.
        found += (
            [out] if all(settings.get(name) == wanted[name] for name in options.given & {*wanted}) else []
        )
    beside = []
    with suppress(OSError):
        beside = [folder for folder in out.parent.iterdir() if folder != out and _settings(folder)]
    beside.sort(key=lambda folder: -(folder / SUMMARY).stat().st_mtime_ns)
    return found + [folder for folder in beside if wanted.items() <= _settings(folder).items()]


def find_earlier_split(
    images: Sequence[LabelledImage], datasets: Sequence[Path], options: SplitOptions
) -> EarlierSplit | None:
    """From the first data set that has some of these images, which need their signatures."""
    for folder in datasets:
        try:
            stored = list(_read_images(folder))
        except (InputError, msgspec.DecodeError, ValueError, RecursionError) as error:
            if not options.keep_split:
                continue
            cause = "is damaged, so its split cannot be read. Use another copy of the data set."
            raise InputError(cause, code="damaged", path=folder, option="keep_split") from error
        splits = _match(images, stored, folder)
        if any(split != FREE for split in splits):
            settings = _settings(folder)
            has_groups = settings.get("group_by") != "image" and all(
                image.group not in (None, image.original) for image in stored
            )
            return EarlierSplit(folder.name, splits, has_groups, settings.get("assign") or {})
    if options.keep_split:
        cause = "has none of these images, so there is no split to keep. Check the path."
        raise InputError(cause, code="mismatch", path=options.keep_split, option="keep_split")
    return None


def split_of_labels(images: Sequence[LabelledImage]) -> EarlierSplit:
    """For a data set that is given together with new labels."""
    splits = [SPLITS.index(image.split) if image.split else FREE for image in images]
    has_groups = all(image.group not in (None, image.original) for image in images if image.split)
    return EarlierSplit("the labels", splits, has_groups)


def divide_as_before(grouping: Grouping, earlier: EarlierSplit) -> Grouping:
    """Cut each group that lay in several splits into blocks. A new image joins the one before it."""
    groups = list(grouping.groups)
    if grouping.in_time_order:
        groups = [f"block{block + 1}" for block in cut_into_blocks([1] * len(groups))]
    if not earlier.has_groups:
        return Grouping(grouping.by, groups, note=grouping.note)
    known: dict[str, list[int]] = defaultdict(list)
    for group, split in zip(groups, earlier.splits, strict=True):
        known[group] += [split] if split != FREE else []
    to_cut = {group for group, splits in known.items() if is_block(group) or len(set(splits)) > 1}
    last = {group: next(iter(splits), FREE) for group, splits in known.items()}
    blocks: dict[tuple[str, int], str] = {}
    for number, (group, split) in enumerate(zip(tuple(groups), earlier.splits, strict=True)):
        if group in to_cut:
            last[group] = last[group] if split == FREE else split
            groups[number] = blocks.setdefault((group, last[group]), f"block{len(blocks) + 1}")
    return Grouping(grouping.by, groups, note=grouping.note)


def keep_splits(fixed: np.ndarray, units: np.ndarray, earlier: EarlierSplit) -> np.ndarray:
    """`fixed`, with each other unit where its images lay. A unit is a set of groups that stay together.

    A unit whose images lay in several splits goes to the first of them, so that no training image gets
    tested. Only if a split would stay empty does it take the unit that had the fewest training images.
    """
    counts = np.zeros((len(fixed), len(SPLITS)), int)
    splits = np.array(earlier.splits)
    np.add.at(counts, (units[splits != FREE], splits[splits != FREE]), 1)
    movable = (fixed == FREE) & counts.any(axis=1)
    kept = np.where(movable, (counts > 0).argmax(axis=1), fixed)
    empty = [split for split in range(len(SPLITS)) if split not in kept]
    for split in empty[: max(len(empty) - np.count_nonzero(kept == FREE), 0)]:
        spare = [unit for unit in np.flatnonzero(movable) if np.count_nonzero(kept == kept[unit]) > 1]
        if spare:
            kept[min(spare, key=lambda unit: (counts[unit, 0], -counts[unit, split]))] = split
    return kept


def _settings(folder: Path) -> dict[str, Any]:
    """Empty for a folder that `prepare` did not write."""
    with suppress(InputError, OSError, KeyError, TypeError, ValueError):
        if (folder / SUMMARY).is_file():
            return dict(read_json(folder / SUMMARY)["settings"])
    return {}


def _read_images(folder: Path) -> Iterator[_Image]:
    for split in list_splits(folder):
        content = read_bytes(annotation_file(folder, split), MAX_SPLIT_BYTES)
        for image in msgspec.json.decode(content, type=_Images).images:
            yield msgspec.structs.replace(image, split=split)


def _match(images: Sequence[LabelledImage], stored: Sequence[_Image], folder: Path) -> list[int]:
    """Images are known by their content, so they may have been moved, renamed or saved anew."""
    by_key: dict[str, int] = {}
    unsigned_tiles: dict[str, int] = {}
    for one in reversed(stored):
        split = SPLITS.index(one.split)
        if one.signature:
            by_key[one.signature] = split
        else:
            by_key[file_digest(folder / IMAGES / safe_name(one.file_name))] = split
            # mmhen 0.1.0 recorded nothing of a tile's frame but its name.
            unsigned_tiles[one.original or ""] = split
    by_key.pop("", None)
    for one in stored:
        if not one.original:
            unsigned_tiles.pop(one.file_name, None)
    index = SignatureIndex(by_key)

    def earlier_split(image: LabelledImage) -> int:
        signature = image.signature or ""
        key = digest_in(signature)
        if key not in by_key:
            key = signature if signature in by_key else ""
        if not key and len(image.instances):
            key = index.find(signature, image) or ""
        return by_key.get(key, unsigned_tiles.get(image.name, FREE))

    return list(map(earlier_split, images))
