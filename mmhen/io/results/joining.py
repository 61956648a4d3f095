"""Joining results to the truth by file name and class name. What is ambiguous is refused."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from mmhen.errors import BadValueError, InputError
from mmhen.io.checking import TooLargeError
from mmhen.io.labels.shapes import Box
from mmhen.io.names import NameIndex
from mmhen.progress import notice
from mmhen.structures import Instances, LabelSet, Mask, Size
from mmhen.structures.classes import DEFAULT_CLASS, class_key, nearest_class

MAX_DETECTIONS = 10_000
"""In an image. Each is held against every labelled bird."""
MAX_COVERS = 400
"""How often the boxes of its masks may cover an image. YOLO makes 300 masks."""


class Detection(NamedTuple):
    label: int
    score: float
    box: Box
    mask: Mask | None


def format_names(names: Iterable[object]) -> str:
    listed = sorted(map(str, names))
    return ", ".join(listed[:3]) + (f" and {len(listed) - 3} more" if len(listed) > 3 else "")


class ResultJoiner:
    """Gathers detections under the truth's image names."""

    def __init__(self, truth: LabelSet, source: Path) -> None:
        self.truth, self.source = truth, source
        self.sizes = {image.name: image.instances.size for image in truth.images}
        self.index = NameIndex(self.sizes)
        self.found: dict[str, list[Detection]] = defaultdict(list)
        self._spanned: Counter[str] = Counter()
        self._labels = {class_key(name): label for label, name in enumerate(truth.classes)}
        self._with_birds = {image.name for image in truth.images if not image.instances.ignored.all()}

    def size_of(self, stated: str) -> Size | None:
        sizes = {self.sizes[name] for name in self.index.find(stated)} or set(self.sizes.values())
        return sizes.pop() if len(sizes) == 1 else None

    def label(self, name: str) -> int:
        if class_key(name) not in self._labels:
            raise InputError(
                f'{self.source}: "{name[:100]}" is not a class of the data set. Did you mean '
                f'"{nearest_class(name, self.truth.classes)}"? Give both the same class names.'
            )
        return self._labels[class_key(name)]

    def images(self, stated: Iterable[str]) -> dict[str, str]:
        """The truth's name for each stated one. Others are passed over only if none of ours is lacking."""
        fits = {name: self.index.find(name) for name in dict.fromkeys(stated)}
        claims, problems = defaultdict(list), []
        for name, found in fits.items():
            if len(found) > 1:
                problems.append(f'"{name}" could be any of {format_names(found)}')
            elif found and (name == found[0] or found[0] not in fits):
                claims[found[0]].append(name)
        problems += [
            f'{format_names(names)} could each be "{ours}"'
            for ours, names in claims.items()
            if len(names) > 1
        ]
        if problems:
            remedy = "Run the model on the export of mmhen convert --to yolo, whose file names are unique."
            raise InputError(*(f"{self.source}: {problem}. {remedy}" for problem in problems))
        joined = {names[0]: ours for ours, names in claims.items()}
        if others := fits.keys() - joined.keys():
            if lacking := self._with_birds - claims.keys():
                raise InputError(
                    f"{self.source}: has images that are not in this split ({format_names(others)}), "
                    f"and lacks some that are ({format_names(lacking)}). "
                    "Run the model on this very split (in Ultralytics, split=test)."
                )
            notice(f"{self.source}: {len(others)} images are not in this split, and were passed over.")
        return joined

    def add(self, image: str, detection: Detection) -> None:
        height, width = self.sizes[image]
        left, top, right, bottom = detection.box
        if not 0 <= detection.score <= 1:
            raise BadValueError(f"has a score of {detection.score:g}. Export scores from 0 to 1.")
        if right < left or bottom < top:
            raise BadValueError("has a box of negative size. Export boxes as x, y, width and height.")
        if left > width + 1 or top > height + 1 or min(right, bottom) < -1:
            raise BadValueError(
                f'has a box outside "{image}", which is {width}×{height}. Export at the images\' own size.'
            )
        # A few bytes can describe a mask as large as the image.
        if mask := detection.mask:
            self._spanned[image] += mask.width * mask.height
        if len(self.found[image]) >= MAX_DETECTIONS or self._spanned[image] > MAX_COVERS * height * width:
            raise TooLargeError(
                f'{self.source}: "{image}" has over {MAX_DETECTIONS:,} detections, or masks whose boxes '
                f"cover it over {MAX_COVERS:,} times. Export fewer, after non-maximum suppression."
            )
        self.found[image].append(detection)

    def add_labels(self, labels: LabelSet) -> None:
        """A second person's. An image that they did not label is not one in which they saw no birds."""
        joined = self.images(image.name for image in labels.images)
        if lacking := self._with_birds - set(joined.values()):
            raise BadValueError(f"has no labels for {format_names(lacking)}. Label every image of the split.")
        # Labels that name no class at all are of the only one.
        unnamed = labels.classes == (DEFAULT_CLASS,) and len(self.truth.classes) == 1
        problems = []
        for image in labels.images:
            if (ours := joined.get(image.name)) is None:
                continue
            birds, size = image.instances[~image.instances.ignored], self.sizes[ours]
            if birds.size != size:
                problems.append(
                    f'{self.source}: "{image.name}" is labelled at {birds.size.width}×{birds.size.height}, '
                    f"but is {size.width}×{size.height} in the data set. Label the data set's own images."
                )
                continue
            for label, box, mask in zip(birds.labels, birds.boxes.tolist(), birds.masks, strict=True):
                self.add(ours, Detection(0 if unnamed else self.label(labels.classes[label]), 1.0, box, mask))
        if problems:
            raise InputError(*problems)

    def numbered(self, names: Mapping[int, str] | None) -> Mapping[int, str]:
        return names or dict(enumerate(self.truth.classes))

    def instances(self) -> dict[str, Instances]:
        results = {}
        for name, size in self.sizes.items():
            labels, scores, boxes, masks = (
                zip(*self.found[name], strict=True) if self.found[name] else [()] * 4
            )
            results[name] = Instances.of(size, labels, masks, boxes, scores)
        return results
