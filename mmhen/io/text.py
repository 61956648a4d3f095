"""Reading text files in the encodings that people's tools save, and cleaning the names in them."""

import re
from pathlib import Path
from typing import Any

import charset_normalizer

from mmhen.errors import BadValueError, InputError
from mmhen.io.files import read_bytes

MAX_TEXT_BYTES = 200_000_000
_CONTROLS = re.compile(r"[\x00-\x1f\x7f]")
# GB2312 is the part of GBK that holds simplified Chinese. The whole of GBK also fits most Windows-1252 text,
# so "Hühner" and "°C" would be read as Chinese.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "gb2312", "cp1252"]


def decode_text(data: bytes, path: Path) -> str:
    """Decode UTF-8, UTF-16 with a byte order mark, simplified Chinese in GBK, or Windows-1252.

    The byte order mark is removed. `path` names the file in an error.
    """
    # With an empty sample, the library goes only by which encodings are valid, and stops at valid UTF-8. Its
    # statistics are made for prose: in files of numbers they misread "20 °C" in UTF-8, and "母鸡" in GBK.
    matches = charset_normalizer.from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    )
    if (best := matches.best()) is None:
        cause = "is not text in a known encoding. Save it again, as UTF-8."
        raise InputError(cause, code="unreadable", path=path)
    return str(best)


def read_text(path: Path, most: int = MAX_TEXT_BYTES) -> str:
    """Read a text file of up to `most` bytes."""
    return decode_text(read_bytes(path, most), path)


def clean_text(value: Any) -> str:
    """A name or id as text without control characters. Some tools write it as a number."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, str | int | float):
        raise BadValueError("has an empty or nested value where a name or id belongs. Correct it.")
    return _CONTROLS.sub(" ", str(value)).encode(errors="replace").decode()
