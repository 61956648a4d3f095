"""What a thermal file says of its camera and of its radiometric settings."""

from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from PIL import ExifTags

from mmhen.errors import InputError
from mmhen.io.image import is_image, opened_image
from mmhen.io.thermal.flir import (
    FlirFrame,
    flir_segments,
    is_flir_sequence,
    read_flir_jpeg,
    read_flir_sequence,
)
from mmhen.io.thermal.options import ThermalOptions


class Camera(NamedTuple):
    name: str
    """Empty if the file does not state it."""
    settings: dict[str, float]
    """Those that gave a FLIR file's temperatures, by the names and in the units of `ThermalOptions`."""


def read_camera(path: Path, options: ThermalOptions) -> Camera:
    """From the header or the first frame. A file that cannot be read states nothing."""
    try:
        if is_flir_sequence(path):
            with closing(read_flir_sequence(path)) as frames:
                return _of_flir(next(frames)[2], options)
        if is_image(path):
            with opened_image(path, path) as image:
                if flir_segments(image):
                    return _of_flir(read_flir_jpeg(image, path), options)
                exif = image.getexif()
                make, model = (
                    str(exif.get(tag, "")).strip(" \0") for tag in (ExifTags.Base.Make, ExifTags.Base.Model)
                )
                return Camera(
                    model if model.lower().startswith(make.lower()) else f"{make} {model}".strip(), {}
                )
    except InputError:
        pass
    return Camera("", {})


def _of_flir(frame: FlirFrame, options: ThermalOptions) -> Camera:
    return Camera(frame.camera_name, frame.settings(options))
