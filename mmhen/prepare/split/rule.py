"""A split by whole groups that passes the audit."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from fnmatch import fnmatchcase

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from mmhen.errors import InputError
from mmhen.io.names import natural_order
from mmhen.prepare.audit.duplicates import Pair, find_leaks, find_ties
from mmhen.prepare.audit.fingerprint import fingerprint_all
from mmhen.prepare.split.assign import FREE, assign_splits
from mmhen.prepare.split.groups import Grouping, cut_into_blocks, group_images, time_order
from mmhen.structures import SPLITS, LabelledImage, LabelSet, Remark

DEFAULT_RATIOS = (7, 2, 1)


@dataclass(frozen=True)
class SplitRule:
    """What the user asked for. Anything but the seed sets aside a split that came with the labels."""

    group_by: str = "auto"
    group_pattern: str | None = None
    ratios: Sequence[float] | None = None
    assign: Mapping[str, str] = field(default_factory=dict)
    seed: int = 0

    def __post_init__(self) -> None:
        ratios = self.ratios or DEFAULT_RATIOS
        if len(ratios) != len(SPLITS) or not all(0 < ratio < math.inf for ratio in ratios):
            raise InputError("--ratios: expected three numbers above 0, for train, val and test, like 7:2:1.")
        if wrong := {group: split for group, split in self.assign.items() if split not in SPLITS}:
            raise InputError(
                *(f"--assign {g}={s}: the split must be train, val or test." for g, s in wrong.items())
            )
        if self.seed < 0:
            raise InputError(f"--seed {self.seed}: expected 0 or more.")

    @property
    def asks_for_a_new_split(self) -> bool:
        return bool(self.group_by != "auto" or self.group_pattern or self.ratios or self.assign)

    def grouping(self, labels: LabelSet) -> Grouping:
        return group_images(labels.images, self.group_by, self.group_pattern, labels.classes)


def split_labels(labels: LabelSet, rule: SplitRule) -> tuple[LabelSet, list[str]]:
    """The labels with `split` and `group` set, and sentences on how that came about."""
    labels = replace(labels, images=tuple(sorted(labels.images, key=time_order)))
    # An option that cannot be met is refused before any image is read.
    rule.grouping(labels)
    labels, prints = fingerprint_all(labels)
    notes = []
    if any(image.split for image in labels.images):
        fault = _fault_of_given_split(labels.images, rule)
        if not fault and (leaks := find_leaks(labels.images, prints)):
            pairs = "1 pair of images leaks" if len(leaks) == 1 else f"{len(leaks)} pairs of images leak"
            fault = f"{pairs} across it, such as {_describe(labels.images, leaks[0])}"
        if not fault:
            return _kept(labels, rule.grouping(labels)), [
                "The split that came with the labels passes the audit, and is kept."
            ]
        notes.append(f"The split that came with the labels is redone: {fault}.")
        labels, places = _without_copies(labels)
        prints = [prints[place] for place in places]

    grouping = rule.grouping(labels)
    ties = find_ties(labels.images, prints, grouping.groups)
    while True:
        images = _dealt(labels, grouping, ties, rule)
        # The search for ties sees each image's nearest few, and a crowd of copies can hide another.
        if not (leaks := find_leaks(images, prints)):
            break
        ties += leaks
    notes.append(f"Split by {grouping.by}, with seed {rule.seed}.")
    if tied := [tie for tie in ties if grouping.groups[tie.first] != grouping.groups[tie.second]]:
        notes.append(f"Copies and near-duplicates are kept together, such as {_describe(images, tied[0])}.")
    return replace(labels, images=images), [*notes, *filter(None, [grouping.note])]


def _describe(images: Sequence[LabelledImage], pair: Pair) -> str:
    return f"{images[pair.first].name} and {images[pair.second].name} ({pair.reason})"


def _fault_of_given_split(images: Sequence[LabelledImage], rule: SplitRule) -> str | None:
    counts = Counter(image.split for image in images)
    if rule.asks_for_a_new_split:
        return "the options ask for another"
    if counts[None]:
        return f"it leaves out {counts[None]} of the {len(images)} images"
    missing = [split for split in SPLITS if not counts[split]]
    return f"it has no {' or '.join(missing)} images" if missing else None


def _kept(labels: LabelSet, grouping: Grouping) -> LabelSet:
    """A group lies in one split, so the groups found are recorded only if this split respects them."""
    pairs = list(zip(labels.images, grouping.groups, strict=True))
    if grouping.in_time_order or len({(image.split, group) for image, group in pairs}) > len(
        set(grouping.groups)
    ):
        return labels
    return replace(labels, images=tuple(replace(image, group=group) for image, group in pairs))


def _without_copies(labels: LabelSet) -> tuple[LabelSet, list[int]]:
    """Our augmented copies may not move into val or test, and a file that two splits list is one image."""
    names = {image.name for image in labels.images} if labels.augmented else set()
    firsts: dict[object, int] = {}
    places, remarks = [], []
    for place, image in enumerate(labels.images):
        if image.original in names or firsts.setdefault(image.path or image.name, place) != place:
            remarks.append(Remark("copies that belonged to the earlier split: left out", image.name))
        else:
            places.append(place)
    images = tuple(labels.images[place] for place in places)
    return replace(labels, images=images, remarks=(*labels.remarks, *remarks), augmented=False), places


def _dealt(
    labels: LabelSet, grouping: Grouping, ties: Sequence[Pair], rule: SplitRule
) -> tuple[LabelledImage, ...]:
    groups = list(grouping.groups)
    joined = DisjointSet(groups)
    for tie in ties:
        joined.merge(groups[tie.first], groups[tie.second])
    numbers: dict[str, int] = {}
    units = np.array([numbers.setdefault(joined[group], len(numbers)) for group in groups])
    if len(numbers) < len(SPLITS):
        raise InputError(_too_little(labels.images, grouping, ties))
    if grouping.in_time_order:
        units = np.array(cut_into_blocks(np.bincount(units).tolist()))[units]
        groups = [f"block{unit + 1}" for unit in units]
    elif grouping.by == "image":
        groups = [joined[group] for group in groups]

    holds = np.zeros((units.max() + 1, len(labels.classes)), bool)
    for image, unit in zip(labels.images, units, strict=True):
        holds[unit, image.instances.labels[~image.instances.ignored]] = True
    fixed = _assigned(dict(zip(groups, units.tolist(), strict=True)), rule.assign)
    # Who names the test day does not want other days beside it.
    shares = np.array(rule.ratios or DEFAULT_RATIOS, dtype=float)
    shares[1:] *= [split not in rule.assign.values() for split in SPLITS[1:]]
    splits = assign_splits(np.bincount(units), holds, shares, fixed, rule.seed, grouping.in_time_order)
    if empty := [name for split, name in enumerate(SPLITS) if split not in splits]:
        raise InputError(f"--assign: leaves no group for {' or '.join(empty)}. Assign one, or assign fewer.")
    return tuple(
        replace(image, group=group, split=SPLITS[splits[unit]])
        for image, group, unit in zip(labels.images, groups, units, strict=True)
    )


def _assigned(units: Mapping[str, int], assign: Mapping[str, str]) -> np.ndarray:
    fixed = np.full(max(units.values()) + 1, FREE)
    named: dict[int, str] = {}
    problems = []
    for wanted, split in assign.items():
        name = wanted.replace("\\", "/").rstrip("/")
        groups = [name] if name in units else [group for group in units if fnmatchcase(group, name)]
        if not groups:
            near = get_close_matches(name, units, n=6, cutoff=0)
            problems.append(
                f"--assign {wanted}={split}: there is no such group. The nearest are "
                f"{', '.join(sorted(near, key=natural_order))}. --group-by says what a group is."
            )
        for group in groups:
            unit = units[group]
            if fixed[unit] not in (FREE, SPLITS.index(split)):
                why = (
                    "is"
                    if named[unit] == group
                    else f"shares copies or near-duplicates with {named[unit]}, which is"
                )
                problems.append(
                    f"--assign {wanted}={split}: {group} {why} assigned to {SPLITS[fixed[unit]]}. "
                    "Assign them to one split, or remove the duplicates."
                )
            fixed[unit], named[unit] = SPLITS.index(split), group
    if problems:
        raise InputError(*problems)
    return fixed


def _too_little(images: Sequence[LabelledImage], grouping: Grouping, ties: Sequence[Pair]) -> str:
    start, groups = "Too little to split into train, val and test", set(grouping.groups)
    if len(images) < len(SPLITS):
        return f"{start}: the labels cover only {len(images)} of the 3 images that it takes. Label more."
    if len(groups) < len(SPLITS):
        return (
            f"{start}: by {grouping.by} there is only {' and '.join(sorted(groups))}, and it takes three "
            "groups. Label more footage, or pass --group-by time to split by blocks of time."
        )
    tie = next(tie for tie in ties if grouping.groups[tie.first] != grouping.groups[tie.second])
    return (
        f"{start}: copies and near-duplicates join the {len(images)} images so that fewer than three groups "
        f"remain, such as {_describe(images, tie)}. Label frames in which the birds have moved."
    )
