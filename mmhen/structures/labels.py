"""Labelled images, whatever format they came in."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mmhen.errors import InputError, Problem, option_name
from mmhen.structures.instances import Instances

SPLITS = ("train", "val", "test")


@dataclass(frozen=True, slots=True)
class LabelledImage:
    name: str
    """Unique in its set: a relative path with forward slashes, such as `cage1/0001.png`."""
    instances: Instances
    path: Path | None = None
    """The image file. None if it is missing or lies inside `embedded_in`."""
    embedded_in: Path | None = None
    """A Labelme file that holds the image itself."""
    split: str | None = None
    group: str | None = None
    """The cage, day or video. A group lies in one split, and is the unit of the bootstrap."""
    video: str | None = None
    time_s: float | None = None
    original: str | None = None
    """The name of the image that this one is a tile or an augmented copy of."""
    cage: str | None = None
    """The cage or pen, where `mmhen frames` recorded it."""
    signature: str | None = None
    """Of the picture that it is, or was made from. See `imaging.signature`."""
    points: tuple[tuple[str, float, float], ...] = ()
    """The label, x and y of each named point in the image, such as an eye. They are not birds."""


@dataclass(frozen=True, slots=True)
class Remark:
    """Something that was left out or taken differently, for the summary."""

    reason: str
    """The same words for every case of a kind, so that they can be counted."""
    place: str


@dataclass(frozen=True)
class LabelSet:
    classes: tuple[str, ...]
    images: tuple[LabelledImage, ...]
    remarks: tuple[Remark, ...] = ()
    augmented: bool = False
    """The training split already holds augmented copies."""
    info: dict[str, object] = field(default_factory=dict)
    """Credit and origin, as in a COCO file's `info`."""
    unreadable: tuple[Problem, ...] = ()
    """What is wrong with each file that could not be read, and so is left out."""

    def of_split(self, split: str) -> "LabelSet":
        return replace(self, images=tuple(image for image in self.images if image.split == split))

    def with_classes(self, classes: Sequence[str]) -> "LabelSet":
        """The same labels, numbered by `classes`. Refuses a class that is in use here and not among them."""
        used = {
            self.classes[label] for image in self.images for label in image.instances.labels if label >= 0
        }
        if unknown := sorted(used - set(classes)):
            rename = option_name("rename")
            raise InputError(
                f"The data has the classes {', '.join(unknown)}, but the model has {', '.join(classes)}. "
                f"Use a model trained on these classes, or rename them with {rename}.",
                code="mismatch",
            )
        images = tuple(
            replace(image, instances=image.instances.renumbered(self.classes, classes))
            for image in self.images
        )
        return replace(self, classes=tuple(classes), images=images)
