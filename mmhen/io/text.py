"""Text files, and the names in them."""

import re
from pathlib import Path
from typing import Any

import charset_normalizer

from mmhen.errors import BadValueError, InputError
from mmhen.io.files import read_bytes

MAX_TEXT_BYTES = 200_000_000
_CONTROLS = re.compile(r"[\x00-\x1f\x7f]")


def decode_text(data: bytes, path: Path) -> str:
    """In whichever encoding it was saved, without a byte order mark."""
    if (found := charset_normalizer.from_bytes(data).best()) is None:
        raise InputError("is not a text file. Save it again, as UTF-8.", code="unreadable", path=path)
    return str(found)


def read_text(path: Path, most: int = MAX_TEXT_BYTES) -> str:
    try:
        return read_bytes(path, most).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 text. Save it again, as UTF-8.") from error


def clean_text(value: Any) -> str:
    """A name or id, which some tools write as a number."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, str | int | float):
        raise BadValueError("has an empty or nested value where a name or id belongs. Correct it.")
    return _CONTROLS.sub(" ", str(value)).encode(errors="replace").decode()
