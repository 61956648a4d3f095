"""What a `ThermalReader` has learnt from the frames so far. With it, reading can continue at any frame."""

import gzip
import io
import zlib
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from mmhen.io.thermal.calibration import PatchReading
from mmhen.io.thermal.colourised import EstimatorState
from mmhen.io.thermal.matrix import read_array
from mmhen.structures import Size

_MAX_BYTES = 100 * 10**6


@dataclass(frozen=True, eq=False)
class ReaderState:
    """The state after one frame. It shares its arrays with the reader, which never changes them."""

    estimator: EstimatorState | None
    still_size: Size | None
    """The size of the stills that the estimator is for."""
    patch: PatchReading | None
    index: int | None
    """The frame's number, if it is from a video or a sequence."""
    time_s: float | None

    def to_bytes(self) -> bytes:
        return gzip.compress(msgspec.msgpack.encode(self, enc_hook=_encode_numpy), 1, mtime=0)

    @classmethod
    def from_bytes(cls, data: bytes) -> "ReaderState | None":
        """None if the data is damaged."""
        try:
            with gzip.open(io.BytesIO(data)) as file:
                return msgspec.msgpack.decode(file.read(_MAX_BYTES), type=cls, dec_hook=_decode_array)
        except (OSError, EOFError, zlib.error, msgspec.DecodeError):
            return None


def _encode_numpy(value: np.ndarray | np.generic) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    stream = io.BytesIO()
    np.save(stream, value)
    return stream.getvalue()


def _decode_array(_: type, data: bytes) -> np.ndarray:
    return read_array(io.BytesIO(data), "fub")
