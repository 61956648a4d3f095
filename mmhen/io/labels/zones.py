"""Named parts of a frame, such as feeders or cages, drawn in Labelme or VIA."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from mmhen.errors import InputError, Problem
from mmhen.io.labels import read_labels
from mmhen.io.labels.reading import NO_AREA
from mmhen.structures import UNSURE, Instances, Mask, Size
from mmhen.structures.classes import is_unsure

EXCLUDED = "exclude"
"""The name of the zone in which nothing counts."""
_EXCLUDING = {EXCLUDED, "excluded", "ignore", "ignored"}
MAX_ZONES = 100
"""The most names of zones. Each takes the memory of a frame."""
_UNKNOWN_SIZE = Size(4320, 7680)


def is_exclusion(name: str) -> bool:
    return name.lower() in _EXCLUDING or is_unsure(name)


def _shapes(path: Path, size: Size | None) -> tuple[Instances, Sequence[str]]:
    labels = read_labels(path, size_of=lambda _: size or _UNKNOWN_SIZE)
    if lines := [remark.place for remark in labels.remarks if remark.reason == NO_AREA]:
        cause = "has no area in the frame. Draw the zone as a polygon."
        places = [place.removeprefix(f"{path}, ") for place in lines]
        raise InputError(*(Problem(cause, code="malformed", path=path, where=place) for place in places))
    drawn = [image.instances for image in labels.images if len(image.instances)]
    if len(drawn) != 1:
        cause = f"has shapes on {len(drawn)} images. Draw the zones on one frame."
        raise InputError(cause, code="ambiguous" if drawn else "empty", path=path)
    if len(set(drawn[0].labels.tolist())) > MAX_ZONES:
        cause = f"has more than {MAX_ZONES} zones. Give zones of the same kind the same name."
        raise InputError(cause, code="too_large", path=path)
    return drawn[0], labels.classes


def zone_picture_size(path: Path) -> Size | None:
    """The size of the picture that the zones were drawn on. None for a VIA file without its picture."""
    size = _shapes(path, None)[0].size
    return None if size == _UNKNOWN_SIZE else size


def read_zones(path: Path, size: Size | None) -> dict[str, Mask]:
    """Each zone on frames of `size`. Shapes with one name are one zone.

    Zones that were drawn on a scaled copy of the frame are scaled back. Without `size` they stay as drawn.
    """
    shapes, names = _shapes(path, size)
    size = size or shapes.size
    if abs(shapes.size.width / shapes.size.height * size.height / size.width - 1) > 0.02:
        raise InputError(
            f"was drawn on a picture of {shapes.size.width}×{shapes.size.height}, but the footage is "
            f"{size.width}×{size.height}. Draw the zones on a whole frame of the footage.",
            code="mismatch",
            path=path,
        )
    labelled = [EXCLUDED if label == UNSURE else names[label] for label in shapes.labels]
    labelled = [EXCLUDED if is_exclusion(name) else name for name in labelled]
    zones = {}
    for name in dict.fromkeys(labelled):
        pixels = np.zeros(shapes.size, np.uint8)
        for label, mask, box in zip(labelled, shapes.masks, shapes.boxes.round().astype(int), strict=True):
            if label == name and mask is None:
                pixels[box[1] : box[3], box[0] : box[2]] = 1
            elif label == name and mask is not None:
                pixels[mask.window] |= mask.crop()
        zones[name] = Mask.from_pixels(cv2.resize(pixels, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT))
        if not zones[name].area:
            cause = f'the zone "{name}" is smaller than a pixel in the footage. Draw it larger.'
            raise InputError(cause, code="empty", path=path)
    return zones
