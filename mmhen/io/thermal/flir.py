"""FLIR's FFF records, inside a JPEG or one after another in a SEQ file. The physics is flyr's."""

import io
import math
import struct
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import BinaryIO

import numpy as np
from flyr.thermal import parse_camera_info
from flyr.thermogram import FlyrThermogram
from PIL import Image

from mmhen.errors import InputError
from mmhen.io.image import opened_image
from mmhen.io.thermal.grid import Grid, plausible_clock
from mmhen.io.thermal.matrix import LARGEST_SIDE, check_size
from mmhen.io.thermal.options import KELVIN, ThermalOptions
from mmhen.progress import notice
from mmhen.structures import Size

SEQUENCE_SUFFIXES = frozenset({".csq", ".fff", ".seq"})
_MAGIC = b"FFF\0"
_SIGNAL = 1
_CAMERA = 32
_CLIP_OFFSET = 0x98
_NAME_OFFSET = 0xD4
_TIME_OFFSET = 0x384
_MAX_RECORDS = 1000
_MAX_RECORD_BYTES = 3 * LARGEST_SIDE**2
_PARSE_ERRORS = (ValueError, LookupError, ArithmeticError, OSError, struct.error)
_SETTINGS = {
    "emissivity": ("emissivity", 1, 0),
    "object_distance": ("distance", 1, 0),
    "atmospheric_temperature": ("air", 1, KELVIN),
    "reflected_apparent_temperature": ("reflected", 1, KELVIN),
    "relative_humidity": ("humidity", 0.01, 0),
}
"""For each of flyr's settings, our option and the gain and offset that take it to flyr's unit."""


@dataclass(frozen=True)
class FlirFrame:
    """One frame's records. Working out its temperatures is left until they are wanted."""

    path: Path
    signal: bytes
    camera: bytes

    @property
    def utc_s(self) -> float:
        seconds, milliseconds = struct.unpack_from("<IH", self.camera, _TIME_OFFSET)
        return seconds + milliseconds / 1000

    @property
    def clock(self) -> datetime | None:
        (minutes_west,) = struct.unpack_from("<h", self.camera, _TIME_OFFSET + 8)
        return plausible_clock(datetime(1970, 1, 1) + timedelta(seconds=self.utc_s, minutes=-minutes_west))

    @property
    def size(self) -> Size:
        return Size(*struct.unpack_from("<2H", self.signal, 2)[::-1])

    @property
    def camera_name(self) -> str:
        """Such as "FLIR E60". Some cameras leave out the maker, and some state nothing."""
        name = (
            self.camera[_NAME_OFFSET : _NAME_OFFSET + 32]
            .partition(b"\0")[0]
            .decode("ascii", "replace")
            .strip(" *")
        )
        return name.replace("_", " ") if not name or "flir" in name.lower() else f"FLIR {name}"

    def settings(self, options: ThermalOptions) -> dict[str, float]:
        """Those that `grid` uses, by the names and in the units of the options that replace them."""
        with _reporting_damage(self.path):
            used = self._stated() | _overridden_settings(options)
        return {name: (used[key] - offset) / gain for key, (name, gain, offset) in _SETTINGS.items()}

    def grid(self, options: ThermalOptions) -> Grid:
        with _reporting_damage(self.path), np.errstate(all="ignore"):
            signal = self._counts()
            stated = self._stated()
            highest, lowest = (
                _signal_at(k, stated) for k in struct.unpack_from("<2f", self.camera, _CLIP_OFFSET)
            )
            celsius = FlyrThermogram(
                signal.clip(lowest, highest), stated | _overridden_settings(options)
            ).celsius
            if np.isnan(known := Grid.of(celsius).celsius).all():
                raise ValueError("its calibration gives no temperature")
        return Grid(known, signal >= min(highest, 2**16 - 1), signal <= lowest, self.clock)

    def _stated(self) -> dict[str, float]:
        stated = parse_camera_info(io.BytesIO(self.camera), (0, 0, 0, 0))
        if stated["relative_humidity"] > 2:  # some cameras store per cent
            stated["relative_humidity"] /= 100
        return stated

    def _counts(self) -> np.ndarray:
        (height, width) = self.size
        values = self.signal[32:]
        if values.startswith(b"\xff\xd8"):
            cause = "is compressed, like a CSQ file. Export it as SEQ from FLIR's software."
            raise InputError(cause, code="unsupported", path=self.path)
        if not values.startswith(b"\x89PNG"):
            return np.frombuffer(values, "<u2", width * height).reshape(height, width)
        with opened_image(io.BytesIO(values), self.path) as image:
            if image.size != (width, height) or not image.mode.startswith("I"):
                raise ValueError("its FLIR signal is not of the stated size and depth")
            # FLIR fills its PNGs with the bytes in the wrong order.
            return np.asarray(image, dtype=np.uint16).byteswap()


def _signal_at(kelvin: float, stated: dict[str, float]) -> float:
    radiance = stated["planck_r1"] / (math.exp(stated["planck_b"] / kelvin) - stated["planck_f"])
    return radiance / stated["planck_r2"] - stated["planck_o"]


def _overridden_settings(options: ThermalOptions) -> dict[str, float]:
    return {
        key: value * gain + offset
        for key, (name, gain, offset) in _SETTINGS.items()
        if (value := getattr(options, name)) is not None
    }


@contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except _PARSE_ERRORS as error:
        cause = f"its FLIR data cannot be read ({error}). Copy it from the camera again."
        raise InputError(cause, code="unreadable", path=path) from error


def _read_frame(stream: BinaryIO, path: Path, size: int) -> FlirFrame:
    """The frame that starts here. Leaves the stream at its end."""
    start = stream.tell()
    header = stream.read(64)
    if not header.startswith(_MAGIC) or len(header) < 64:
        raise ValueError("no FFF record where one should start")
    # The version, about 100, shows the directory's byte order.
    order = "<" if header[20] else ">"
    directory_at, entries = struct.unpack_from(f"{order}2I", header, 24)
    end = start + directory_at + 32 * entries
    records = {}
    if end > size or entries > _MAX_RECORDS:
        raise ValueError("it is incomplete")
    stream.seek(start + directory_at)
    for kind, offset, length in struct.iter_unpack(f"{order}H10x2I12x", stream.read(32 * entries)):
        if kind and (end := max(end, start + offset + length)) > size:
            raise ValueError("it is incomplete")
        if kind in (_SIGNAL, _CAMERA) and kind not in records:
            stream.seek(start + offset)
            records[kind] = stream.read(min(length, _MAX_RECORD_BYTES))
    if len(records.get(_SIGNAL, b"")) < 32 or len(records.get(_CAMERA, b"")) < _TIME_OFFSET + 10:
        raise ValueError("it contains no calibrated signal")
    if any(record[:2] != b"\x02\x00" for record in records.values()):
        raise ValueError("its records are of an unknown kind")
    stream.seek(max(end, start + 64))
    return FlirFrame(path, records[_SIGNAL], records[_CAMERA])


def is_flir_sequence(path: Path) -> bool:
    return path.suffix.lower() in SEQUENCE_SUFFIXES and not path.name.startswith(".")


def flir_segments(image: Image.Image) -> list[bytes]:
    """Of a JPEG. Each has its own number and the last one's, and then a part of the frame."""
    segments = getattr(image, "applist", ())
    return sorted(part[6:] for name, part in segments if name == "APP1" and part.startswith(b"FLIR\0"))


def read_flir_jpeg(image: Image.Image, path: Path) -> FlirFrame:
    segments = flir_segments(image)
    with _reporting_damage(path):
        if [tuple(part[:2]) for part in segments] != [(n, len(segments) - 1) for n in range(len(segments))]:
            raise ValueError("a part is missing")
        records = b"".join(part[2:] for part in segments)
        frame = _read_frame(io.BytesIO(records), path, len(records))
    check_size(frame.size, path)
    return frame


def read_flir_sequence(path: Path) -> Generator[tuple[int, float, FlirFrame], None, None]:
    """Each frame's number, its seconds from the first by the camera's clock, and its records."""
    with _reporting_damage(path), path.open("rb") as file:
        length = path.stat().st_size
        index = 0
        last_s = 0.0
        first = _read_frame(file, path, length)
        check_size(first.size, path)
        yield index, last_s, first
        while file.tell() < length:
            index += 1
            try:
                frame = _read_frame(file, path, length)
            except ValueError:
                notice(f"{path}: is damaged after frame {index}. The frames before that are used.")
                return
            time_s = round(frame.utc_s - first.utc_s, 3)
            if frame.clock is None or time_s < last_s or frame.size != first.size:
                cause = (
                    "has no time or has a different size, or the camera's clock ran backwards. Export the "
                    "frames as single files, or cut the sequence there."
                )
                raise InputError(cause, code="malformed", path=path, where=f"frame {index}")
            yield index, time_s, frame
            last_s = time_s
