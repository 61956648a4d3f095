"""A split by whole groups that passes the audit."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from mmhen.errors import InputError, Problem, option_name
from mmhen.io.names import natural_order
from mmhen.prepare.audit.duplicates import Pair, find_leaks, find_links
from mmhen.prepare.audit.fingerprint import Fingerprint, fingerprint_all
from mmhen.prepare.saved_work import SavedSteps
from mmhen.prepare.split.assign import FREE, assign_splits
from mmhen.prepare.split.earlier import (
    EarlierSplit,
    divide_as_before,
    find_earlier_split,
    keep_splits,
    split_of_labels,
)
from mmhen.prepare.split.footage import CHOSEN_GROUPS, are_enough, cages_of, find_shared_footage
from mmhen.prepare.split.groups import Grouping, cut_into_blocks, group_images, time_order
from mmhen.prepare.split.options import SplitOptions
from mmhen.structures import SPLITS, LabelledImage, LabelSet, Remark

DEFAULT_RATIOS = (7, 2, 1)


def split_labels(
    labels: LabelSet, options: SplitOptions, steps: SavedSteps, datasets: Sequence[Path] = ()
) -> tuple[LabelSet, list[str]]:
    """The labels with `split` and `group` set, and sentences on how that came about.

    Images keep the split that they have in the first of `datasets` that holds any of them.
    """
    labels = replace(labels, images=tuple(sorted(labels.images, key=time_order)))
    # An option that cannot be met is refused before any image is read.
    _group(labels, options)
    labels, fingerprints = fingerprint_all(labels, steps)
    notes = []
    earlier = None
    if any(image.split for image in labels.images):
        fault = _fault_of_given_split(labels.images, options)
        if not fault and (
            leaks := find_shared_footage(labels, find_leaks(labels.images, fingerprints, steps))
        ):
            pairs = "1 pair of images leaks" if len(leaks) == 1 else f"{len(leaks)} pairs of images leak"
            fault = f"{pairs} between its splits, such as {_describe(labels.images, leaks[0])}"
        if not fault:
            notes.append("The split that came with the labels passed the audit, so it was kept.")
            return _with_groups_if_unbroken(labels, _group(labels, options)), notes
        labels, kept = _without_copies(labels)
        fingerprints = [fingerprints[number] for number in kept]
        if {image.split for image in labels.images} == {*SPLITS, None} and not options.keep_split:
            earlier = None if options.asks_for_another_rule else split_of_labels(labels.images)
        if not earlier:
            notes.append(f"The split that came with the labels was replaced, because {fault}.")

    grouping = _group(labels, options)
    earlier = earlier or find_earlier_split(labels.images, datasets, options)
    images, more = _split_anew(labels, fingerprints, grouping, earlier, options, steps)
    info = {key: value for key, value in labels.info.items() if key != CHOSEN_GROUPS}
    if options.group_by != "auto" or options.group_pattern:
        info[CHOSEN_GROUPS] = grouping.by
    return replace(labels, images=images, info=info), [*notes, *more, *filter(None, [grouping.note])]


def _split_anew(
    labels: LabelSet,
    fingerprints: Sequence[Fingerprint],
    grouping: Grouping,
    earlier: EarlierSplit | None,
    options: SplitOptions,
    steps: SavedSteps,
) -> tuple[tuple[LabelledImage, ...], list[str]]:
    if earlier and not options.keep_split and earlier.is_overruled(grouping.groups, options.assign or {}):
        earlier = None
    links = find_links(labels.images, fingerprints, grouping.groups, steps)
    while True:
        images = _split_by_groups(labels, grouping, links, options)
        # With the same images as before, the rule gives the same split by itself.
        if earlier and FREE not in earlier.splits and not earlier.count_moved(images):
            earlier = None
        elif earlier:
            may_divide = options.group_by == "auto" and not options.group_pattern
            may_divide &= not are_enough(cages_of(images))
            groups = divide_as_before(grouping, earlier) if may_divide or grouping.in_time_order else grouping
            images = _split_by_groups(labels, groups, links, options, earlier)
        # The search for links sees each image's nearest few, so many copies of one can hide another.
        if not (leaks := find_leaks(images, fingerprints, steps)):
            break
        links += leaks
    notes = [f"The images were split by {grouping.by}, with seed {options.seed}."]
    if earlier:
        notes += _describe_kept(images, earlier)
    if link := _first_across_groups(links, grouping):
        notes.append(f"Copies and near-duplicates are kept together, such as {_describe(images, link)}.")
    return images, notes


def _describe_kept(images: Sequence[LabelledImage], earlier: EarlierSplit) -> Iterator[str]:
    moved = earlier.count_moved(images)
    if stayed := sum(split != FREE for split in earlier.splits) - moved:
        yield f"{stayed} images keep their split from {earlier.name}. Another seed gives a new split."
    if moved:
        yield (
            f"{moved} images are in a different split than in {earlier.name}, because a whole group must "
            "stay in one split. A model that was trained on images that are now in test cannot be scored "
            "here."
        )


def _group(labels: LabelSet, options: SplitOptions) -> Grouping:
    return group_images(labels.images, options.group_by, options.group_pattern, labels.classes)


def _first_across_groups(links: Sequence[Pair], grouping: Grouping) -> Pair | None:
    return next((link for link in links if grouping.groups[link.first] != grouping.groups[link.second]), None)


def _describe(images: Sequence[LabelledImage], pair: Pair) -> str:
    return f"{images[pair.first].name} and {images[pair.second].name} ({pair.reason})"


def _fault_of_given_split(images: Sequence[LabelledImage], options: SplitOptions) -> str | None:
    counts = Counter(image.split for image in images)
    if options.asks_for_a_new_split:
        return "the options ask for a different split"
    if counts[None]:
        return f"it leaves out {counts[None]} of the {len(images)} images"
    missing = [split for split in SPLITS if not counts[split]]
    return f"it has no {' or '.join(missing)} images" if missing else None


def _with_groups_if_unbroken(labels: LabelSet, grouping: Grouping) -> LabelSet:
    """A group lies in one split, so the groups found are recorded only if this split respects them."""
    pairs = list(zip(labels.images, grouping.groups, strict=True))
    is_broken = len({(image.split, group) for image, group in pairs}) > len(set(grouping.groups))
    if grouping.in_time_order or is_broken:
        return labels
    return replace(labels, images=tuple(replace(image, group=group) for image, group in pairs))


def _without_copies(labels: LabelSet) -> tuple[LabelSet, list[int]]:
    """Our augmented copies may not move into val or test, and a file that two splits list is one image."""
    names = {image.name for image in labels.images} if labels.augmented else set()
    firsts: dict[object, int] = {}
    kept = []
    remarks = []
    for number, image in enumerate(labels.images):
        if image.original in names or firsts.setdefault(image.path or image.name, number) != number:
            remarks.append(Remark("copies that belonged to the earlier split: left out", image.name))
        else:
            kept.append(number)
    images = tuple(labels.images[number] for number in kept)
    return replace(labels, images=images, remarks=(*labels.remarks, *remarks), augmented=False), kept


def _split_by_groups(
    labels: LabelSet,
    grouping: Grouping,
    links: Sequence[Pair],
    options: SplitOptions,
    earlier: EarlierSplit | None = None,
) -> tuple[LabelledImage, ...]:
    groups = list(grouping.groups)
    joined = DisjointSet(groups)
    for link in links:
        joined.merge(groups[link.first], groups[link.second])
    numbers: dict[str, int] = {}
    units = np.array([numbers.setdefault(joined[group], len(numbers)) for group in groups])
    if len(numbers) < len(SPLITS):
        raise InputError(_too_little_to_split(labels.images, grouping, links))
    if grouping.in_time_order:
        units = np.array(cut_into_blocks(np.bincount(units).tolist()))[units]
        groups = [f"block{unit + 1}" for unit in units]
    elif grouping.by == "image":
        groups = [joined[group] for group in groups]

    has_class = np.zeros((units.max() + 1, len(labels.classes)), bool)
    for image, unit in zip(labels.images, units, strict=True):
        has_class[unit, image.instances.labels[~image.instances.ignored]] = True
    assign = options.assign or {}
    fixed = _fixed_splits(dict(zip(groups, units.tolist(), strict=True)), assign)
    if earlier:
        fixed = keep_splits(fixed, units, earlier)
    # A val or test split to which groups were assigned takes no others.
    shares = np.array(options.ratios or DEFAULT_RATIOS, dtype=float)
    shares[1:] *= [split not in assign.values() for split in SPLITS[1:]]
    splits = assign_splits(np.bincount(units), has_class, shares, fixed, options.seed, grouping.in_time_order)
    if empty := [name for split, name in enumerate(SPLITS) if split not in splits]:
        cause = (
            f"leaves no group for {' or '.join(empty)}. Assign a group to each split, or assign fewer groups."
        )
        raise InputError(cause, code="empty", option="assign")
    return tuple(
        replace(image, group=group, split=SPLITS[splits[unit]])
        for image, group, unit in zip(labels.images, groups, units, strict=True)
    )


def _fixed_splits(units: Mapping[str, int], assign: Mapping[str, str]) -> np.ndarray:
    """The split that `assign` gives each unit, or `FREE`. A unit is a set of groups that stay together."""
    fixed = np.full(max(units.values()) + 1, FREE)
    named: dict[int, str] = {}
    problems = []
    for wanted, split in assign.items():
        value = f"{wanted}={split}"
        name = wanted.replace("\\", "/").rstrip("/")
        groups = [name] if name in units else [group for group in units if fnmatchcase(group, name)]
        if not groups:
            nearest = sorted(get_close_matches(name, units, n=6, cutoff=0), key=natural_order)
            cause = (
                f"there is no such group. The most similar names are {', '.join(nearest)}. The groups are "
                f"defined by {option_name('group_by')}."
            )
            problems.append(Problem(cause, code="unknown_name", option="assign", value=value))
        for group in groups:
            unit = units[group]
            if fixed[unit] not in (FREE, SPLITS.index(split)):
                shares = f"shares copies or near-duplicates with {named[unit]}, which is"
                cause = (
                    f"{group} {'is' if named[unit] == group else shares} assigned to {SPLITS[fixed[unit]]}. "
                    "Assign them to one split, or remove the duplicates."
                )
                problems.append(Problem(cause, code="conflict", option="assign", value=value))
            fixed[unit] = SPLITS.index(split)
            named[unit] = group
    if problems:
        raise InputError(*problems)
    return fixed


def _too_little_to_split(
    images: Sequence[LabelledImage], grouping: Grouping, links: Sequence[Pair]
) -> Problem:
    start = "There is too little data to split into train, val and test"
    groups = set(grouping.groups)
    if len(images) < len(SPLITS):
        cause = (
            f"{start}: at least 3 images are needed, but the labels cover only {len(images)}. Label more "
            "images."
        )
    elif len(groups) >= len(SPLITS) and (link := _first_across_groups(links, grouping)):
        cause = (
            f"{start}: copies and near-duplicates join the {len(images)} images so that fewer than three "
            f"groups remain, such as {_describe(images, link)}. Label frames in which the birds have moved."
        )
    else:
        cause = (
            f"{start}: grouping by {grouping.by} gives only {' and '.join(sorted(groups))}, but three "
            f"groups are needed. Label more footage, or pass {option_name('group_by', 'time')} to split by "
            "blocks of time."
        )
    return Problem(cause, code="empty")
