"""A labelled image's pixels, whether they lie in an image file or inside its Labelme file."""

import base64
import io
import shutil
from pathlib import Path

import numpy as np
from PIL import ExifTags

from mmhen.errors import InputError
from mmhen.io.atomic import atomic_file
from mmhen.io.image import image_size, is_image, opened_image, read_image, write_image
from mmhen.io.labels.reading import read_label_json
from mmhen.structures import LabelledImage


def has_pixels(image: LabelledImage) -> bool:
    return bool(image.path or image.embedded_in)


def _file_of(image: LabelledImage) -> Path | str:
    return image.path or image.embedded_in or image.name


def _source(image: LabelledImage) -> Path | io.BytesIO:
    if image.path is not None:
        return image.path
    if image.embedded_in is None:
        raise InputError(
            "the image is missing. Put it at the path that its label file gives.",
            code="not_found",
            path=image.name,
        )
    return io.BytesIO(base64.b64decode(read_label_json(image.embedded_in)["imageData"]))


def load_pixels(image: LabelledImage) -> np.ndarray:
    """Upright RGB bytes."""
    return read_image(_source(image), _file_of(image))


def has_high_bit_depth(image: LabelledImage) -> bool:
    """Whether it has more than 8 bits a value, which `load_pixels` stretches and most tools cut."""
    with opened_image(_source(image), _file_of(image)) as opened:
        return opened.mode.startswith(("I", "F"))


def is_turned(image: LabelledImage) -> bool:
    """Whether it has an EXIF rotation, on which tools disagree."""
    with opened_image(_source(image), _file_of(image)) as opened:
        return bool(opened.getexif().get(ExifTags.Base.Orientation, 1) != 1)


def copy_image(image: LabelledImage, path: Path) -> None:
    """Copy it byte for byte, so that nothing is compressed twice. A file that is no image is never copied."""
    if not is_image(Path(image.name)):
        write_image(path, load_pixels(image))
        return
    source = _source(image)
    image_size(source, _file_of(image))
    with atomic_file(path) as temporary:
        if isinstance(source, Path):
            shutil.copyfile(source, temporary)
        else:
            temporary.write_bytes(source.getvalue())
