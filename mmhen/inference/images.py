"""One image, in any of the forms that a Python caller holds it in."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from mmhen.errors import InputError
from mmhen.inference.frames import FrameSource
from mmhen.io.footage import is_footage
from mmhen.structures import Frame

ImageLike = Path | str | np.ndarray | Image.Image | Frame


def as_frame(image: ImageLike, source: FrameSource) -> Frame:
    if isinstance(image, Frame):
        return image
    if not isinstance(image, str | os.PathLike):
        return Frame("image", _as_rgb(image))
    if is_footage(path := Path(image)):
        cause = "is a video. Give one image, or use mmhen.track for a video."
        raise InputError(cause, code="unsupported", path=path)
    return source.still(path)


def pixel_reader(image: ImageLike, frame: Frame, source: FrameSource) -> Callable[[], np.ndarray]:
    """A file is read again when it is wanted, so that a list of results does not hold every image."""
    if isinstance(image, str | os.PathLike):
        return partial(_read_pixels, Path(image).absolute(), source)
    return partial(np.asarray, frame.pixels)


def _read_pixels(path: Path, source: FrameSource) -> np.ndarray:
    return source.still(path).pixels


def _as_rgb(image: object) -> np.ndarray:
    # Pillow would cut 16 bits down to 8.
    if isinstance(image, Image.Image) and not image.mode.startswith(("I", "F")):
        image = ImageOps.exif_transpose(image).convert("RGB")
    pixels = np.asarray(image) if isinstance(image, np.ndarray | Image.Image) else np.zeros(0)
    pixels = pixels[..., None] if pixels.ndim == 2 else pixels
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or not pixels.size:
        found = f"{pixels.dtype} of shape {pixels.shape}" if pixels.size else type(image).__name__
        cause = f"is {found}. Give a path, or a uint8 array of shape (height, width, 3) in RGB order."
        raise InputError(cause, code="invalid_value", option="image")
    return np.ascontiguousarray(pixels.repeat(3, axis=2) if pixels.shape[2] == 1 else pixels[..., :3])
