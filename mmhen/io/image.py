"""Images, always as upright RGB bytes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps

from mmhen.errors import InputError
from mmhen.io.files import atomic_file
from mmhen.structures import Size

IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
MAX_PIXELS = 80_000_000
_QUARTER_TURNS = {5, 6, 7, 8}


def is_image(path: Path) -> bool:
    """Hidden files are not: macOS leaves a `._name.jpg` beside each image on a memory stick."""
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")


@contextmanager
def opened_image(source: Path | BinaryIO, place: object) -> Iterator[Image.Image]:
    too_large = InputError(f"{place}: has more than {MAX_PIXELS // 10**6} megapixels. Scale it down.")
    try:
        with Image.open(source) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            yield image
    except Image.DecompressionBombError as error:
        raise too_large from error
    except FileNotFoundError as error:
        raise InputError(f"{place}: the image is missing. Put it back, or check the path.") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"{place}: cannot be read as an image ({error}). Replace or remove it.") from error


def image_size(source: Path | BinaryIO, place: object = None) -> Size:
    """The upright size, from the header alone. `place` names a stream in errors."""
    with opened_image(source, place or source) as image:
        # Pillow decodes a whole PNG in search of EXIF data that its header does not announce.
        has_exif = image.format != "PNG" or "exif" in image.info
        turned = has_exif and image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS
        return Size(image.width, image.height) if turned else Size(image.height, image.width)


def read_image(source: Path | BinaryIO, place: object = None) -> np.ndarray:
    """(height, width, 3) RGB bytes. Deeper grey images are stretched from their lowest to highest value."""
    with opened_image(source, place or source) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):
            image = Image.fromarray(_stretch(np.asarray(image, dtype=np.float32)))
        return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def _stretch(values: np.ndarray) -> np.ndarray:
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
    scaled = (np.nan_to_num(values, nan=low, posinf=high, neginf=low) - low) * (255 / ((high - low) or 1))
    return scaled.round().astype(np.uint8)


def write_image(path: Path, pixels: np.ndarray) -> None:
    """Grey or RGB bytes, in the format of the suffix."""
    with atomic_file(path) as temporary:
        Image.fromarray(pixels).save(temporary, quality=95, compress_level=3)
