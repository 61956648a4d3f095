"""FLIR's FFF records, inside a JPEG or one after another in a SEQ file. The physics is flyr's."""

import io
import math
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import BinaryIO

import numpy as np
from flyr.records import extract_flir_app1
from flyr.thermal import parse_camera_info
from flyr.thermogram import FlyrThermogram
from PIL import Image

from mmhen.errors import InputError
from mmhen.io.image import MAX_PIXELS
from mmhen.io.thermal.grid import Grid
from mmhen.io.thermal.options import KELVIN, ThermalOptions
from mmhen.progress import notice

SEQUENCE_SUFFIXES = frozenset({".csq", ".fff", ".seq"})
_MAGIC = b"FFF\0"
_SIGNAL, _CAMERA = 1, 32
_CLIP_AT, _TIME_AT = 0x98, 0x384
_DAMAGE = (ValueError, LookupError, ArithmeticError, OSError, SyntaxError, struct.error)


@dataclass(frozen=True)
class FlirFrame:
    """One frame's records. Working out its temperatures is left until they are wanted."""

    place: Path
    signal: bytes
    camera: bytes

    @property
    def utc_s(self) -> float:
        seconds, milliseconds = struct.unpack_from("<IH", self.camera, _TIME_AT)
        return seconds + milliseconds / 1000

    @property
    def clock(self) -> datetime | None:
        (minutes_west,) = struct.unpack_from("<h", self.camera, _TIME_AT + 8)
        local = datetime(1970, 1, 1) + timedelta(seconds=self.utc_s, minutes=-minutes_west)
        return local if local.year > 1970 else None

    def grid(self, options: ThermalOptions) -> Grid:
        with _damage_refused(self.place), np.errstate(all="ignore"):
            signal, stated = self._counts(), parse_camera_info(io.BytesIO(self.camera), (0, 0, 0, 0))
            if stated["relative_humidity"] > 2:  # some cameras store per cent
                stated["relative_humidity"] /= 100
            highest, lowest = (
                _signal_at(k, stated) for k in struct.unpack_from("<2f", self.camera, _CLIP_AT)
            )
            celsius = FlyrThermogram(signal.clip(lowest, highest), stated | _changes(options)).celsius
            known = Grid.of(np.where(celsius > -KELVIN, celsius, np.nan)).celsius
        return Grid(known, signal >= min(highest, 2**16 - 1), signal <= lowest, self.clock)

    def _counts(self) -> np.ndarray:
        width, height = struct.unpack_from("<2H", self.signal, 2)
        values = self.signal[32:]
        if values.startswith(b"\xff\xd8"):
            raise InputError(
                f"{self.place}: is compressed, as CSQ is. Export it as SEQ from FLIR's software."
            )
        if not values.startswith(b"\x89PNG"):
            return np.frombuffer(values, "<u2", width * height).reshape(height, width)
        with Image.open(io.BytesIO(values)) as image:
            if image.size != (width, height) or width * height > MAX_PIXELS:
                raise ValueError("its sizes disagree")
            # FLIR fills its PNGs with the bytes in the wrong order.
            return np.asarray(image, dtype=np.uint16).byteswap()


def _signal_at(kelvin: float, stated: dict[str, float]) -> float:
    radiance = stated["planck_r1"] / (math.exp(stated["planck_b"] / kelvin) - stated["planck_f"])
    return radiance / stated["planck_r2"] - stated["planck_o"]


def _changes(options: ThermalOptions) -> dict[str, float]:
    given = {
        "emissivity": (options.emissivity, 1, 0),
        "object_distance": (options.distance, 1, 0),
        "atmospheric_temperature": (options.air, 1, KELVIN),
        "reflected_apparent_temperature": (options.reflected, 1, KELVIN),
        "relative_humidity": (options.humidity, 0.01, 0),
    }
    return {key: value * gain + offset for key, (value, gain, offset) in given.items() if value is not None}


@contextmanager
def _damage_refused(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise InputError(
            f"{path}: its FLIR data cannot be read ({error}). Copy it from the camera again."
        ) from error


def _frame(stream: BinaryIO, path: Path, size: int) -> FlirFrame:
    """The frame that starts here. Leaves the stream at its end."""
    start, header = stream.tell(), stream.read(64)
    if not header.startswith(_MAGIC) or len(header) < 64:
        raise ValueError("no FFF record where one should start")
    # The version, about 100, shows the directory's byte order.
    order = "<" if header[20] else ">"
    directory_at, entries = struct.unpack_from(f"{order}2I", header, 24)
    end, records = start + directory_at + 32 * entries, {}
    if end > size or entries > 1000:
        raise ValueError("it is cut short")
    stream.seek(start + directory_at)
    for kind, offset, length in struct.iter_unpack(f"{order}H10x2I12x", stream.read(32 * entries)):
        if kind and (end := max(end, start + offset + length)) > size:
            raise ValueError("it is cut short")
        if kind in (_SIGNAL, _CAMERA) and kind not in records:
            stream.seek(start + offset)
            records[kind] = stream.read(length)
    if len(records) < 2 or len(records[_CAMERA]) < _TIME_AT + 10:
        raise ValueError("it holds no calibrated signal")
    if any(record[:2] != b"\x02\x00" for record in records.values()):
        raise ValueError("its records are of an unknown kind")
    stream.seek(max(end, start + 64))
    return FlirFrame(path, records[_SIGNAL], records[_CAMERA])


def is_sequence(path: Path) -> bool:
    return path.suffix.lower() in SEQUENCE_SUFFIXES and not path.name.startswith(".")


def has_flir_data(image: Image.Image) -> bool:
    return any(name == "APP1" and part.startswith(b"FLIR\0") for name, part in getattr(image, "applist", ()))


def read_flir_jpeg(path: Path) -> FlirFrame:
    with _damage_refused(path), path.open("rb") as file:
        records = extract_flir_app1(file).read()
        return _frame(io.BytesIO(records), path, len(records))


def read_sequence(
    path: Path, keep: Callable[[float], bool] | None = None
) -> Iterator[tuple[int, float, FlirFrame]]:
    """Each frame's number, its seconds from the first by the camera's clock, and its records."""
    with _damage_refused(path), path.open("rb") as file:
        size, index, origin_s, time_s = path.stat().st_size, 0, None, -1.0
        while origin_s is None or file.tell() < size:
            try:
                frame = _frame(file, path, size)
            except _DAMAGE:
                if not index:
                    raise
                notice(f"{path}: is damaged after frame {index}. What lies before is used.")
                return
            origin_s = frame.utc_s if origin_s is None else origin_s
            if index and (frame.clock is None or frame.utc_s - origin_s < time_s):
                raise InputError(
                    f"{path}, frame {index}: has no time, or the camera's clock ran backwards. "
                    "Export the frames as single files, or cut the sequence there."
                )
            time_s = frame.utc_s - origin_s
            if keep is None or keep(round(time_s, 3)):
                yield index, round(time_s, 3), frame
            index += 1
