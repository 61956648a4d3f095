"""Where birds without a label may be. Only the images and the labels are asked, never a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from mmhen.errors import InputError
from mmhen.imaging.overlap import box_areas
from mmhen.imaging.plumage import BIRD_PX, CELL_PX, MOST_CELLS, Plumage, describe_cells
from mmhen.imaging.unknown import may_be_unlabelled
from mmhen.io.labels import load_pixels
from mmhen.progress import with_progress
from mmhen.structures import Instances, LabelledImage, LabelSet, Mask

MOST_IMAGES = 16
FEWEST_BIRDS = 12
LONGEST_SIDE_PX = 640
SHADE = 0.6
"""People label the birds that they see best, so the others may be this much darker."""
MAYBE_BIRD = 0.25


@dataclass(frozen=True)
class Coverage:
    """The shares of three sets of places that lie under a label."""

    alike: float
    """The places that look like the labelled birds."""
    most_alike: float
    """Those that look most like them. With every bird labelled, this is near 1."""
    anywhere: float

    @property
    def is_partial(self) -> bool:
        """Against mere look-alikes, the share rises with the likeness. Against birds, it stays level."""
        birds_stand_out = self.alike > 1.2 * self.anywhere + 0.05
        stays_level = self.alike > 0.8 * self.most_alike
        return birds_stand_out and self.most_alike < (0.8 if stays_level else 0.7)


@dataclass(frozen=True, eq=False)
class _View:
    """A shrunk image, and its labels on the grid of its cells."""

    pixels: np.ndarray
    cells: np.ndarray
    on_birds: np.ndarray
    labelled: np.ndarray
    """Also the corners of a box, the rim of an outline, and ignored birds."""

    @classmethod
    def of(cls, image: LabelledImage, bird_share: float) -> "_View":
        """`bird_share` is a typical bird's width, as a share of the image's longer side."""
        birds = image.instances
        scale = min(1, min(BIRD_PX / bird_share, LONGEST_SIDE_PX) / max(birds.size))
        size = [max(CELL_PX, round(side * scale)) for side in birds.size[::-1]]
        pixels = cv2.resize(load_pixels(image), size, interpolation=cv2.INTER_AREA)
        cells = describe_cells(pixels)
        on_birds, labelled = (
            cv2.resize(drawn, cells.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
            for drawn in _draw(birds)
        )
        return cls(pixels, cells, on_birds > 0, cv2.dilate(labelled, np.ones((3, 3))) > 0)


def _draw(birds: Instances) -> tuple[np.ndarray, np.ndarray]:
    on_birds = np.zeros(birds.size, np.uint8)
    labelled = np.zeros(birds.size, np.uint8)
    for box, mask, ignored in zip(birds.boxes.clip(0), birds.masks, birds.ignored, strict=True):
        if mask is None:
            left, top, right, bottom = box.round().astype(int)
            labelled[top:bottom, left:right] = 1
            middle = (((box[:2] + box[2:]) / 2).tolist(), (0.7 * (box[2:] - box[:2])).tolist(), 0)
            cv2.ellipse(on_birds, middle, (int(not ignored),), cv2.FILLED)
        else:
            labelled[mask.window] |= mask.crop()
            on_birds[mask.window] |= mask.crop() & ~ignored
    return on_birds, labelled


def _sample(images: Sequence[LabelledImage]) -> list[LabelledImage]:
    """Images with birds, spread evenly over the set."""
    usable = [image for image in images if not image.instances.ignored.all()]
    rows = np.linspace(0, len(usable) - 1, min(len(usable), MOST_IMAGES))
    return [usable[round(row)] for row in rows]


def _bird_share_of_side(images: Sequence[LabelledImage]) -> float:
    counted = [image.instances[~image.instances.ignored] for image in images]
    shares = [np.sqrt(box_areas(birds.boxes)) / max(birds.size) for birds in counted]
    return max(float(np.median(np.concatenate(shares))), 1e-3)


def estimate_coverage(labels: LabelSet) -> Coverage | None:
    """None if there are too few birds to tell, or if their images cannot be read.

    The fit is judged on its own images. That errs towards complete labels, and so avoids false alarms.
    """
    sample = _sample([image for image in labels.images if image.path or image.embedded_in])
    if sum(np.count_nonzero(~image.instances.ignored) for image in sample) < FEWEST_BIRDS:
        return None
    bird_share = _bird_share_of_side(sample)
    try:
        views = [_View.of(image, bird_share) for image in sample]
    except InputError:
        return None
    birds = np.vstack([view.cells[view.on_birds] for view in views])
    rest = np.vstack([view.cells[~view.labelled] for view in views])
    if not (len(birds) and len(rest)):
        return None
    # The second fit attends to what the first took for birds, such as a white wall.
    weights = Plumage.fit(birds, rest).likeness(rest).astype(float) + 0.03
    plumage = Plumage.fit(birds, np.random.default_rng(0).choice(rest, MOST_CELLS, p=weights / weights.sum()))
    # Blurred, so that only a patch of a bird's size counts.
    maps = [
        cv2.GaussianBlur(plumage.likeness(view.cells), (0, 0), 0.2 * bird_share * max(view.labelled.shape))
        for view in views
    ]
    likeness = np.concatenate(maps, axis=None)
    on_birds = np.concatenate([view.on_birds for view in views], axis=None)
    labelled = np.concatenate([view.labelled for view in views], axis=None)
    levels = np.quantile(likeness[on_birds], [0.25, 0.8])
    alike, most_alike = (float(labelled[likeness >= level].mean()) for level in levels)
    return Coverage(alike, most_alike, float(labelled.mean()))


def unlabelled_places(labels: LabelSet, teacher: LabelSet) -> dict[str, Mask]:
    """By image, the places without a label that look like the birds of `teacher`."""
    sample = _sample(teacher.images)
    if not sample:
        return {}
    bird_share = _bird_share_of_side(sample)
    views = [_View.of(image, bird_share) for image in sample]
    lit = [view.cells[view.on_birds] for view in views]
    shaded = [describe_cells(view.pixels * SHADE)[view.on_birds] for view in views]
    birds = np.vstack([*lit, *shaded])
    rest = np.vstack([view.cells[~view.labelled] for view in views])
    if not (len(birds) and len(rest)):
        return {}
    # The rest holds birds too. Without the likeliest of them, it is nearer to the true background.
    likeness = Plumage.fit(birds, rest).likeness(rest)
    plumage = Plumage.fit(birds, rest[likeness <= max(MAYBE_BIRD, np.quantile(likeness, 0.1))])
    places = {}
    for image in with_progress(labels.images, "Marking birds without a label"):
        likeness = cv2.GaussianBlur(plumage.likeness(_View.of(image, bird_share).cells), (0, 0), 1)
        maybe = cv2.resize(likeness, image.instances.size[::-1]) > MAYBE_BIRD
        _, labelled = _draw(image.instances)
        if (mask := Mask.from_pixels(maybe & (labelled == 0))).counts:
            places[image.name] = mask
    return places


def drop_unlabelled(
    predictions: Mapping[str, Instances], truth: LabelSet, places: Mapping[str, Mask]
) -> dict[str, Instances]:
    """The detections that the labels can judge: all but those that may be of a bird with no label."""
    kept = dict(predictions)
    for image in truth.images:
        if image.name in places and (found := kept.get(image.name)):
            unknown = places[image.name].to_pixels(image.instances.size)
            kept[image.name] = found[~may_be_unlabelled(found.boxes, image.instances.boxes, unknown)]
    return kept
