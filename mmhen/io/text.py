"""Reading text files in the encodings that people's tools save, and cleaning the names in them."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import charset_normalizer

from mmhen.errors import BadValueError, InputError
from mmhen.io.files import read_bytes
from mmhen.progress import notice, record_notice

MAX_TEXT_BYTES = 200_000_000
_CONTROLS = re.compile(r"[\x00-\x1f\x7f]")
# GB2312 is the part of GBK that holds simplified Chinese. The whole of GBK also fits most Windows-1252 text,
# so "Hühner" and "°C" would be read as Chinese.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "gb2312", "cp1252"]
_UNMARKED = {"gb2312": "GBK (Chinese)", "cp1252": "Windows-1252 (Western European)"}
_OTHER_LETTER = re.compile(r"[^\W\x00-\xbf]")
_WORD_BREAK = re.compile(r"[\x00-@\[-`{-\x7f]")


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
    text = str(best)
    if best.encoding in _UNMARKED:
        _state_encoding(text, _UNMARKED[best.encoding], path)
    return text


def _state_encoding(text: str, encoding: str, path: Path) -> None:
    """No library tells these apart from a word or two, so the user is shown how the first word came out."""
    if letter := _OTHER_LETTER.search(text):
        before = _WORD_BREAK.split(text[max(letter.start() - 12, 0) : letter.start()])[-1]
        after = _WORD_BREAK.split(text[letter.start() : letter.start() + 12])[0]
        # The folder is named, as it may hold such a file for every image.
        message = (
            f"A {path.suffix or 'text'} file in {path.absolute().parent} is not UTF-8. It was read as "
            f'{encoding}, which gives "{before}{after}". If that is wrong, save it again as UTF-8.'
        )
        _say_once(message)
        record_notice(message)


@lru_cache(maxsize=256)
def _say_once(message: str) -> None:
    notice(message)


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
