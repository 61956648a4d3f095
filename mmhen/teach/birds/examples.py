"""Examples from label files of any format, as marks."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from mmhen.errors import InputError, option_name
from mmhen.io.digest import digest_of
from mmhen.io.labels import read_labels
from mmhen.io.labels.options import LabelOptions
from mmhen.io.labels.shapes import is_rectangle
from mmhen.progress import notice
from mmhen.structures import LabelledImage, LabelSet
from mmhen.structures.classes import (
    CAGED_CLASSES,
    DEFAULT_CLASS,
    is_huddle_name,
    is_object_name,
    is_single_bird_name,
)
from mmhen.teach.birds.marks import BIRD, NOT_A_BIRD, Mark, covers, is_bird_label, outline_of

MAX_EXAMPLE_IMAGES = 100
_FROM_FILE = "example-"


class MarkedImage(NamedTuple):
    image: LabelledImage
    marks: tuple[Mark, ...]


class Examples(NamedTuple):
    images: list[MarkedImage]
    class_name: str

    @property
    def birds(self) -> int:
        return sum(mark.is_bird for image in self.images for mark in image.marks)


def read_examples(paths: Sequence[Path], options: LabelOptions) -> Examples:
    """Every class is a bird, apart from "not a bird" and things such as eggs. Huddles are passed over."""
    labels = read_labels(
        paths, rename=options.rename, class_attribute=options.class_attribute, keep_untouched=True
    )
    images = [MarkedImage(image, tuple(map(_with_id, _marks_of(image, labels)))) for image in labels.images]
    images = [image for image in images if image.marks]
    if len(images) > MAX_EXAMPLE_IMAGES:
        cause = (
            f"has marks on {len(images)} images, but the limit is {MAX_EXAMPLE_IMAGES}. With so many labels "
            "you can train directly, with mmhen prepare and mmhen train."
        )
        raise InputError(cause, code="too_large", path=paths[0], option="examples")
    names = {*labels.classes, *(label for image in labels.images for label, _, _ in image.points)}
    birds = sorted(name for name in names if _is_bird(name) and not is_huddle_name(name))
    if len(birds) > 1:
        remedy = option_name("rename", {birds[-1]: NOT_A_BIRD})
        notice(
            f"The labels {', '.join(birds)} are all treated as birds. To change that, pass an option such "
            f"as {remedy}."
        )
    is_plain = len(birds) == 1 and is_single_bird_name(birds[0]) and birds[0] not in (BIRD, *CAGED_CLASSES)
    return Examples(images, birds[0] if is_plain else DEFAULT_CLASS)


def is_unchanged_example(mark: Mark) -> bool:
    """Whether it is a copy from a file of examples, in which nobody has moved a point since."""
    return mark.id == _with_id(mark).id


def _with_id(mark: Mark) -> Mark:
    content = repr((mark.points or mark.outline, mark.is_bird))
    return msgspec.structs.replace(mark, id=_FROM_FILE + digest_of(content, 12))


def _is_bird(label: str) -> bool:
    return is_bird_label(label) and not is_object_name(label)


def _marks_of(image: LabelledImage, labels: LabelSet) -> Iterator[Mark]:
    birds = image.instances[~image.instances.ignored]
    for label, box, mask, by_model in zip(
        birds.labels, birds.boxes, birds.masks, birds.model_labelled, strict=True
    ):
        name = labels.classes[label]
        if is_huddle_name(name):
            continue
        if mask is None or is_rectangle(mask):
            corners = np.array(mask.box, float) if mask else box
            yield Mark("box", tuple(map(tuple, corners.reshape(2, 2).tolist())), is_bird=_is_bird(name))
        elif outline := outline_of(mask, birds.size):
            if len(outline) == 1 and not by_model:
                yield Mark("outline", outline[0], is_bird=_is_bird(name))
            else:
                yield Mark("outline", outline=outline, is_bird=_is_bird(name))
    for name, x, y in image.points:
        # A point on an outlined bird is the click that made the outline, or a part of her body.
        if not (is_huddle_name(name) or any(mask and covers(mask, x, y) for mask in birds.masks)):
            yield Mark("click", ((float(x), float(y)),), is_bird=_is_bird(name))
