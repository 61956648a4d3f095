"""What an audit found."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mmhen.errors import Problem
from mmhen.structures import LabelledImage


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
    unreadable: tuple[Problem, ...] = ()
    """What is wrong with each file that could not be read, and so was not compared."""
    shared_cages: tuple[str, ...] = ()
    """The cages that lie in several splits. With fewer than three cages, that cannot be avoided."""

    @property
    def leaking(self) -> dict[str, int]:
        """How many images of each split are in a pair."""
        splits = {image.name: image.split for first, second, _ in self.leaks for image in (first, second)}
        return {split: sum(found == split for found in splits.values()) for split in self.images}

    @property
    def verdict(self) -> str:
        if not self.leaks and self.unreadable:
            return (
                "No leaks were found among the images that could be read. The other images were not compared."
            )
        if not self.leaks and self.shared_cages:
            return (
                "No image has a copy or a near-duplicate in another split. But several splits show "
                f"{', '.join(self.shared_cages)}, so scores on this data set apply to those cages only."
            )
        if not self.leaks:
            return (
                "No leaks were found. No image has a copy or a near-duplicate in another split, and no "
                "video or cage is in more than one split."
            )
        pairs = (
            "1 pair of images leaks" if len(self.leaks) == 1 else f"{len(self.leaks)} pairs of images leak"
        )
        return f"{pairs} between splits, so scores on this data set will be too optimistic."
