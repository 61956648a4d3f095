"""Comparing the size that a label file states with its image, which may have an EXIF rotation."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags

from mmhen.errors import BadValueError, InputError
from mmhen.io.checking import Place
from mmhen.io.image import image_size, opened_image
from mmhen.io.labels.reading import NO_IMAGE, ImageAnnotations, ParseContext
from mmhen.io.labels.shapes import bounds
from mmhen.io.thermal.matrix import is_matrix, read_matrix
from mmhen.io.thermal.sequence import is_sequence, sequence_info
from mmhen.structures import Mask, Size

TURNED = "images labelled without their EXIF rotation: the labels were rotated together with the images"

# After rows and columns are swapped: whether x, and whether y, runs backwards.
_MIRRORED = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}


def labelled_size(source: Path | BinaryIO, place: Place | None = None) -> Size:
    """The size of an image, a matrix of temperatures or a FLIR sequence. `place` names a stream in errors."""
    if isinstance(source, Path) and is_matrix(source):
        return Size(*read_matrix(source)[0].shape)
    if isinstance(source, Path) and is_sequence(source):
        return sequence_info(source).size
    return image_size(source, *place or ())


def drawn_size(
    context: ParseContext, name: str, image: Path | BinaryIO | None, stated: Size | None, place: Place
) -> tuple[Size, int | None]:
    """The size that the labels were drawn at, and the EXIF orientation that they still need, if any."""
    with context.opening(Path(name)):
        if image is not None:
            size = labelled_size(image, None if isinstance(image, Path) else place)
        elif known := stated or context.size_of(name):
            context.remark(NO_IMAGE, place)
            return known, None
        else:
            cause = (
                f'the image "{name}" is missing, and the file does not state its size. '
                "Put the image beside the label file."
            )
            raise InputError(place.problem(cause, "not_found"))
    if stated is None or stated == size:
        return size, None
    if stated == size[::-1] and not (isinstance(image, Path) and is_matrix(image)):
        with opened_image(image, *place) as opened:
            orientation = opened.getexif().get(ExifTags.Base.Orientation)
        if orientation in _MIRRORED:
            context.remark(TURNED, place)
            return stated, orientation
    raise BadValueError(
        f'the labels are for an image of {stated.width}×{stated.height}, but "{name}" is '
        f"{size.width}×{size.height}. Put back the image that was labelled.",
        "mismatch",
    )


def turn_upright(annotations: ImageAnnotations, orientation: int | None) -> None:
    if orientation is None:
        return
    mirrored = _MIRRORED[orientation]
    annotations.size = Size(annotations.size.width, annotations.size.height)

    def turned(box: tuple[float, ...]) -> tuple[float, ...]:
        corners = np.reshape(box, (2, 2))[:, ::-1]
        return bounds(np.where(mirrored, annotations.size[::-1] - corners, corners))

    for index, (label, x, y) in enumerate(annotations.points):
        x, y, *_ = turned((x, y, x, y))
        annotations.points[index] = (label, x, y)
    for bird in annotations.birds:
        if bird.box is not None:
            left, top, right, bottom = turned(bird.box)
            bird.box = left, top, right, bottom
        if bird.mask is not None:
            left, top, *_ = turned(bird.mask.box)
            crop = bird.mask.crop().T[:: -1 if mirrored[1] else 1, :: -1 if mirrored[0] else 1]
            bird.mask = Mask.from_pixels(crop, int(left), int(top))
