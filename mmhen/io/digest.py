"""SHA-256, the one hash that mmhen uses. Stored files hold these digests, so they must not change."""

import hashlib
from pathlib import Path

_END_BYTES = 2**20


def digest_of(data: bytes | memoryview | str, length: int = 16) -> str:
    """The first `length` of the 64 hexadecimal digits."""
    return hashlib.sha256(data.encode() if isinstance(data, str) else data).hexdigest()[:length]


def file_digest(path: Path | None, length: int = 16) -> str:
    """Empty if there is no such file."""
    if path is None or not path.is_file():
        return ""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:length]


def quick_digest(path: Path) -> str:
    """Of a file's length and its two ends, so that a moved video is known again without being read."""
    length = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(_END_BYTES)
        file.seek(max(0, length - _END_BYTES))
        return digest_of(b"%d" % length + head + file.read())


def digest_if_readable(path: Path) -> str:
    """For one of many inputs, whose reader will name it if it cannot be read."""
    try:
        return quick_digest(path)
    except OSError:
        return "unreadable"
