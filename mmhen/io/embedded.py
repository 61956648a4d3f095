"""A labelled image's pixels, whether they lie in an image file or inside its Labelme file."""

import base64
import io
import shutil
from pathlib import Path

import numpy as np

from mmhen.errors import InputError
from mmhen.io.files import atomic_file, read_json
from mmhen.io.image import opened_image, read_image
from mmhen.structures import LabelledImage


def has_pixels(image: LabelledImage) -> bool:
    return bool(image.path or image.embedded_in)


def _source(image: LabelledImage) -> Path | io.BytesIO:
    if image.path is not None:
        return image.path
    if image.embedded_in is None:
        raise InputError(f"{image.name}: the image is missing. Put it where its label file says.")
    return io.BytesIO(base64.b64decode(read_json(image.embedded_in)["imageData"]))


def load_pixels(image: LabelledImage) -> np.ndarray:
    """Upright RGB bytes."""
    return read_image(_source(image), image.path or image.embedded_in)


def is_deep(image: LabelledImage) -> bool:
    """Whether it has more than 8 bits a value, which `load_pixels` stretches and most tools cut."""
    with opened_image(_source(image), image.path or image.embedded_in) as opened:
        return opened.mode.startswith(("I", "F"))


def copy_image(image: LabelledImage, path: Path) -> None:
    """Byte for byte, so that nothing is compressed twice."""
    source = _source(image)
    with atomic_file(path) as temporary:
        if isinstance(source, Path):
            shutil.copyfile(source, temporary)
        else:
            temporary.write_bytes(source.getvalue())
