"""Single files that hold temperatures, with the picture that goes with them."""

import io
import zlib
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, PngImagePlugin

from mmhen.errors import InputError, option_name
from mmhen.io.atomic import atomic_file
from mmhen.io.image import opened_image, read_image
from mmhen.io.thermal.flir import flir_segments, read_flir_jpeg
from mmhen.io.thermal.grid import Grid, plausible_clock
from mmhen.io.thermal.matrix import check_size, is_matrix, read_array, read_matrix
from mmhen.io.thermal.options import ThermalOptions
from mmhen.io.thermal.scales import to_grid
from mmhen.structures.thermal import DEFAULT_GREY_RANGE, grey_picture

OTHER_VIEW = (
    "its picture and its temperatures show different views, so the masks would be in the wrong places. "
    "This happens with a normal photo or a picture-in-picture. Make images from the temperatures with "
    "mmhen frames, and use those."
)
_CHUNK = b"mmHn"
_CHUNK_VERSION = b"\x01"
_ZOOMS = 1.02 ** np.arange(73)
_SAME_VIEW = 0.5
_SAME_ZOOMED = 0.4
"""The share of the colours' spread that temperature may leave unexplained. Many zooms are tried."""
_EXIF_ORIENTATIONS = {
    2: np.fliplr,
    3: lambda values: values[::-1, ::-1],
    4: np.flipud,
    5: np.transpose,
    6: lambda values: np.rot90(values, -1),
    7: lambda values: values[::-1, ::-1].T,
    8: np.rot90,
}


@dataclass(frozen=True, eq=False)
class Still:
    grid: Grid
    picture: np.ndarray | None = None
    """The file's own, which is what a labelling tool shows."""
    aligned: bool = True
    """The picture shows the view of the grid."""


def thermal_kind(path: Path) -> str | None:
    """From the header alone: "matrix", "flir", "deep", "drawn", or None for a plain image."""
    if is_matrix(path):
        return "matrix"
    with opened_image(path, path) as image:
        if flir_segments(image):
            return "flir"
        return "deep" if image.mode.startswith(("I", "F")) else "drawn" if _chunk_of(image) else None


def read_still(path: Path, options: ThermalOptions) -> Still | None:
    """None for an image that holds only colours."""
    kind = thermal_kind(path)
    if kind == "flir":
        return _read_flir(path, options)
    check_no_optics(path, options)
    if kind == "matrix":
        values, unit = read_matrix(path)
        return Still(to_grid(values, options, path, unit))
    if kind is None:
        return None
    with opened_image(path, path) as image:
        check_size(image.size[::-1], path)
        if kind == "drawn":
            return Still(_unpack_grid(image, path))
        if getattr(image, "is_animated", False):
            raise InputError(
                "contains several frames, but not their times. Save each as a file of its own.",
                code="unsupported",
                path=path,
            )
        clock = exif_clock(image)
        values = np.asarray(ImageOps.exif_transpose(image))
    return Still(replace(to_grid(values, options, path), clock=clock), read_image(path))


def check_no_optics(path: Path, options: ThermalOptions) -> None:
    if options.optics:
        names = " and ".join(map(option_name, options.optics))
        cause = (
            f"does not contain the camera's raw signal, so {names} cannot change it. Leave that option out "
            "and set it in the camera, or give the FLIR JPEG or SEQ file."
        )
        raise InputError(cause, code="conflict", path=path, option=options.optics[0])


def exif_clock(image: Image.Image) -> datetime | None:
    """When the picture was taken. EXIF's plain DateTime is when it was last edited, so it does not count."""
    stated = image.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
    try:
        return plausible_clock(datetime.strptime(str(stated).strip("\0 ")[:19], "%Y:%m:%d %H:%M:%S"))
    except ValueError:
        return None


def _read_flir(path: Path, options: ThermalOptions) -> Still:
    with opened_image(path, path) as image:
        check_size(image.size[::-1], path)
        grid = read_flir_jpeg(image, path).grid(options)
        picture = read_image(path)
        orient = _EXIF_ORIENTATIONS.get(image.getexif().get(ExifTags.Base.Orientation, 1), np.asarray)
        grid = replace(grid, clock=exif_clock(image) or grid.clock).transformed(orient)
    window = view_of(picture, grid.celsius)
    return Still(grid.transformed(lambda values: values[window or ...].copy()), picture, window is not None)


def view_of(picture: np.ndarray, celsius: np.ndarray) -> tuple[slice, slice] | None:
    """The part of the grid that the picture shows: all of it, or its middle under digital zoom."""
    height, width = celsius.shape
    if abs(np.log(picture.shape[1] / picture.shape[0] * height / width)) > 0.02:
        return None
    small = (min(width, 80), min(max(min(width, 80) * height // width, 1), 320))
    colours = cv2.resize(picture, small, interpolation=cv2.INTER_AREA).reshape(-1, 3).astype(np.float32)

    def colour_error(window: tuple[slice, slice]) -> float:
        """Whatever the palette, neighbours in temperature are alike in colour if the views agree."""
        degrees = cv2.resize(celsius[window], small, interpolation=cv2.INTER_AREA)
        if (known := np.isfinite(degrees).sum()) < max(degrees.size / 5, 64):
            return np.inf
        bands = colours[degrees.argsort(axis=None)[: known // 32 * 32]].reshape(32, -1, 3)
        return float(np.abs(bands - np.median(bands, axis=1, keepdims=True)).mean())

    margins = {(round(height * (1 - 1 / zoom) / 2), round(width * (1 - 1 / zoom) / 2)) for zoom in _ZOOMS}
    windows = [np.s_[y : height - y, x : width - x] for y, x in sorted(margins)]
    chance = float(np.abs(colours - np.median(colours, axis=0)).mean())
    whole = colour_error(windows[0])
    if whole <= _SAME_VIEW * chance and whole <= min(map(colour_error, windows[1:4]), default=whole) * 1.05:
        return windows[0]
    best = min(windows, key=colour_error)
    return (
        best if colour_error(best) <= (_SAME_VIEW if best is windows[0] else _SAME_ZOOMED) * chance else None
    )


def write_thermal_png(path: Path, grid: Grid) -> None:
    """A grey PNG that any labelling tool opens, with the temperatures in a chunk of their own."""
    packed = io.BytesIO()
    for values in (grid.celsius, grid.at_least, grid.at_most, np.datetime64(grid.clock, "ms")):
        np.save(packed, values)
    chunks = PngImagePlugin.PngInfo()
    chunks.add(_CHUNK, _CHUNK_VERSION + zlib.compress(packed.getvalue(), 3))
    with atomic_file(path) as temporary:
        Image.fromarray(grey_picture(grid.celsius, DEFAULT_GREY_RANGE)[..., 0]).save(
            temporary, pnginfo=chunks
        )


def _chunk_of(image: Image.Image) -> bytes:
    return next((chunk[1] for chunk in getattr(image, "private_chunks", ()) if chunk[0] == _CHUNK), b"")


def _unpack_grid(image: Image.Image, path: Path) -> Grid:
    """Raises `ValueError` for damage, which `opened_image` turns into an `InputError`."""
    chunk = _chunk_of(image)
    if chunk[:1] != _CHUNK_VERSION:
        raise InputError("was written by a newer mmhen. Upgrade mmhen.", code="newer_version", path=path)
    unpacking = zlib.decompressobj()
    try:
        packed = io.BytesIO(unpacking.decompress(chunk[1:], 6 * image.width * image.height + 1024))
        celsius, at_least, at_most, stamp = (read_array(packed, kind) for kind in "fbbM")
        if not unpacking.eof or stamp.shape or stamp.dtype != "M8[ms]":
            raise ValueError
    except (zlib.error, ValueError) as error:
        raise ValueError("its temperatures are damaged") from error
    if not celsius.shape == at_least.shape == at_most.shape == image.size[::-1]:
        raise ValueError("its temperatures are those of another image")
    clock = plausible_clock(stamp.item()) if isinstance(stamp.item(), datetime) else None
    return Grid(Grid.of(celsius).celsius, at_least, at_most, clock)
