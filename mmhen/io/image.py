"""Images, always as upright RGB bytes."""

import random
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path, PurePath
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps
from PIL.TiffImagePlugin import TiffImageFile

from mmhen.errors import InputError
from mmhen.imaging.overlap import box_areas
from mmhen.io.atomic import atomic_file
from mmhen.io.checking import Place
from mmhen.structures import Size

IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
MAX_PIXELS = 80_000_000
MAX_SIDE = 32_000
"""OpenCV warps nothing much longer."""
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP")
"""Pillow goes by a file's content, and would hand some formats to other programs."""
_TEST_PATTERN = random.Random(0).randbytes(32 * 4)
"""32 pixels that no image ends with. If they are left after decoding, the last row is missing."""
_QUARTER_TURNS = {5, 6, 7, 8}
_DECODING_ERRORS = (OSError, ValueError, SyntaxError, TypeError, LookupError, ArithmeticError, struct.error)

# Our own limit is lower, and a file with odd metadata is either read or refused.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")


def is_image(path: Path) -> bool:
    """Hidden files do not count: macOS leaves a `._name.jpg` beside each image on a memory stick."""
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")


@contextmanager
def opened_image(
    source: Path | BinaryIO, path: PurePath | str | None = None, where: str | None = None
) -> Iterator[Image.Image]:
    """Open an image, and check its size from the header. Damage found in the block is an InputError too.

    `path` and `where` name a stream in errors.
    """
    place = Place(path or (source if isinstance(source, Path | str) else "an image"), where)
    too_large = (
        f"has more than {MAX_PIXELS // 10**6} megapixels, or a side longer than {MAX_SIDE}. Scale it down."
    )
    try:
        # Given a path, Pillow maps a plain TIFF into memory, and scrambles one that is to be turned.
        with (
            Path(source).open("rb") if isinstance(source, Path | str) else nullcontext(source) as file,
            Image.open(file, formats=_FORMATS) as image,
        ):
            if image.width * image.height > MAX_PIXELS or max(image.size) > MAX_SIDE:
                raise InputError(place.problem(too_large, "too_large"))
            yield image
    except Image.DecompressionBombError as error:
        raise InputError(place.problem(too_large, "too_large")) from error
    except MemoryError as error:
        raise InputError(place.problem("does not fit in memory. Scale it down.", "too_large")) from error
    except FileNotFoundError as error:
        cause = "the image is missing. Put it back, or check the path."
        raise InputError(place.problem(cause, "not_found")) from error
    except _DECODING_ERRORS as error:
        unknown = isinstance(error, Image.UnidentifiedImageError)
        detail = "it is not a JPEG, PNG, TIFF, WebP or BMP file" if unknown else error
        cause = f"cannot be read as an image ({detail}). Replace or remove it."
        raise InputError(place.problem(cause, "unreadable")) from error


def image_size(source: Path | BinaryIO, path: PurePath | str | None = None, where: str | None = None) -> Size:
    """The upright size, from the header alone."""
    with opened_image(source, path, where) as image:
        # Pillow decodes a whole PNG in search of EXIF data that its header does not announce.
        has_exif = image.format != "PNG" or "exif" in image.info
        turned = has_exif and image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS
        # Whether a TIFF's size is already turned depends on Pillow's version.
        width, height = _stored_size(image)
        return Size(width, height) if turned else Size(height, width)


def _stored_size(image: Image.Image) -> tuple[int, int]:
    if isinstance(image, TiffImageFile):
        return image.tag_v2[ExifTags.Base.ImageWidth], image.tag_v2[ExifTags.Base.ImageLength]
    return image.size


def read_image(
    source: Path | BinaryIO, path: PurePath | str | None = None, where: str | None = None
) -> np.ndarray:
    """(height, width, 3) RGB bytes. Deeper grey images are stretched from their lowest to highest value."""
    with opened_image(source, path, where) as image:
        if not _has_all_rows(image):
            raise ValueError("it contains fewer rows than it states")
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):
            image = Image.fromarray(_stretch(np.asarray(image, dtype=np.float32)))
        return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def _has_all_rows(image: Image.Image) -> bool:
    """Where the data of a TIFF or a PNG ends tidily but early, Pillow leaves the rest as it was."""
    if isinstance(image, TiffImageFile):
        strips = np.array([tile[1] for tile in image.tile]).reshape(-1, 4)
        return bool(box_areas(strips).sum() >= image.width * image.height)
    if image.format != "PNG" or image.width < 32:
        return True
    mark = Image.frombytes(image.mode, (32, 1), _TEST_PATTERN)
    canvas = Image.new(image.mode, image.size, None)
    corner = (0, image.height - 1, 32, image.height)
    canvas.paste(mark, corner)
    image.im = canvas.im
    return image.crop(corner).tobytes() != mark.tobytes()


def _stretch(values: np.ndarray) -> np.ndarray:
    # Halved, so that a file whose gaps hold the lowest float has a range that a float can hold.
    with np.errstate(invalid="ignore"):
        values = values / 2
    finite = values[np.isfinite(values)]
    low = finite.min() if finite.size else 0
    high = finite.max() if finite.size else 0
    factor = 255 / (high - low) if high - low > 1e-30 else 0
    scaled = (np.nan_to_num(values, nan=low, posinf=high, neginf=low) - low) * factor
    return scaled.round().astype(np.uint8)


def write_image(path: Path, pixels: np.ndarray) -> None:
    """Write grey or RGB bytes, in the format of the suffix."""
    with atomic_file(path) as temporary:
        Image.fromarray(pixels).save(temporary, quality=95, compress_level=3)
