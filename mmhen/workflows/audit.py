"""Finding the leaks between a data set's splits."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from mmhen.errors import InputError
from mmhen.io.labels import read_labels
from mmhen.io.partials import atomic_folder, refuse_foreign_folder
from mmhen.prepare.audit.duplicates import find_leaks
from mmhen.prepare.audit.fingerprint import fingerprint_all
from mmhen.prepare.contact_sheets import write_leaks
from mmhen.structures import SPLITS, LabelledImage

PAGE, SHEET = "leaks.html", "leaks.csv"


class Leak(NamedTuple):
    first: LabelledImage
    """In the earlier of train, val and test."""
    second: LabelledImage
    reason: str


@dataclass(frozen=True)
class Audit:
    leaks: list[Leak]
    images: dict[str, int]
    """How many each split has."""
    without_split: int
    folder: Path | None = None
    """Where the pairs are shown."""
    unreadable: tuple[str, ...] = ()
    """What is wrong with each file that could not be read, and so was not compared."""

    @property
    def leaking(self) -> dict[str, int]:
        """How many images of each split are in a pair."""
        splits = {image.name: image.split for first, second, _ in self.leaks for image in (first, second)}
        return {split: sum(found == split for found in splits.values()) for split in self.images}

    @property
    def verdict(self) -> str:
        if not self.leaks and self.unreadable:
            return "No leaks among the images that could be read. The others were not compared."
        if not self.leaks:
            return "No leaks: no image has a copy, a near-duplicate or a group in another split."
        pairs = (
            "1 pair of images leaks" if len(self.leaks) == 1 else f"{len(self.leaks)} pairs of images leak"
        )
        return f"{pairs} between splits, so scores on this data set will flatter."


def audit(dataset: Path, out: Path | None = None, *, overwrite: bool = False) -> Audit:
    """Find copies and near-duplicates across the splits of any COCO or YOLO data set.

    The pairs are shown side by side in `out`. Without it they go to a new folder in `work_dirs/audit`, and
    nothing is written for a clean data set.
    """
    dataset, out = Path(dataset), Path(out) if out else None
    if out:
        refuse_foreign_folder(out, overwrite, PAGE, (dataset,))
    everything = read_labels([dataset], skip_unreadable=True)
    labels = replace(everything, images=tuple(image for image in everything.images if image.split))
    without_split = len(everything.images) - len(labels.images)
    sizes = Counter(image.split for image in labels.images)
    if len(sizes) < 2:
        found = f"only a {next(iter(sizes))} split" if sizes else "no splits"
        raise InputError(
            f"{dataset}: has {found}, so nothing to compare. "
            "Give the folder that holds all the splits, or split the labels with mmhen prepare."
        )
    labels, prints = fingerprint_all(labels)
    pairs, sizes = find_leaks(labels.images, prints), Counter(image.split for image in labels.images)
    result = Audit(
        [Leak(labels.images[pair.first], labels.images[pair.second], pair.reason) for pair in pairs],
        {split: sizes[split] for split in SPLITS if sizes[split]},
        without_split,
        out or (_new_folder(dataset) if pairs else None),
        labels.unreadable,
    )
    if result.folder:
        with atomic_folder(result.folder, overwrite, PAGE, (dataset,)) as folder:
            write_leaks(labels, pairs, folder / PAGE, folder / SHEET, result.verdict)
    return result


def _new_folder(dataset: Path) -> Path:
    name = (dataset if dataset.is_dir() else dataset.parent).resolve().name
    folders = (Path("work_dirs", "audit", name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(folder for folder in folders if not folder.exists())
