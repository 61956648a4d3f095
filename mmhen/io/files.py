"""Writing that never leaves half a file, and never replaces a result unasked."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mmhen.errors import InputError

_PARTIAL = ".partial-"


def refuse_existing(path: Path, overwrite: bool) -> None:
    """An empty folder counts as not there."""
    if not overwrite and path.exists() and (path.is_file() or any(path.iterdir())):
        raise InputError(f"{path}: already exists. Choose another place, or pass --overwrite to replace it.")


def _temporary_beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    # The suffix stays last: libraries choose the format by it.
    return path.with_name(f"{_PARTIAL}{uuid.uuid4().hex[:8]}{path.suffix}")


def remove_partials(folder: Path) -> None:
    """Delete what killed writers left below `folder`. Nothing may be writing there."""
    for path in list(folder.rglob(f"{_PARTIAL}*")):
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` only if the block ends well."""
    temporary = _temporary_beside(path)
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def refuse_foreign_folder(path: Path, overwrite: bool, marker: str, inputs: tuple[Path, ...] = ()) -> None:
    """Refuse unless `path` is new, or an earlier output (it holds `marker`) that may be replaced."""
    refuse_existing(path, overwrite)
    for source in inputs:
        if source.resolve().is_relative_to(path.resolve()):
            raise InputError(f"{path}: holds the input {source}. Choose another folder for the output.")
    if path.is_file() or (path.exists() and any(path.iterdir()) and not (path / marker).exists()):
        raise InputError(
            f"{path}: is not an earlier output of this command (it has no {marker}), "
            "so it is not replaced. Choose another folder."
        )


@contextmanager
def atomic_folder(path: Path, overwrite: bool, marker: str, inputs: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield an empty folder to fill, which becomes `path` only if the block ends well."""
    refuse_foreign_folder(path, overwrite, marker, inputs)
    path = path.resolve()
    temporary = _temporary_beside(path)
    temporary.mkdir()
    try:
        yield temporary
        earlier = path.rename(_temporary_beside(path)) if path.exists() else None
        temporary.rename(path)
        if earlier:
            shutil.rmtree(earlier)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, content: Any, indent: int | None = None) -> None:
    write_text(path, json.dumps(content, ensure_ascii=False, allow_nan=False, indent=indent) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not valid JSON ({error}). Save it again, as UTF-8.") from error


def file_digest(path: Path | None) -> str:
    """Enough of a file's SHA-256 to tell it from others. Empty if there is no such file."""
    if path is None or not path.is_file():
        return ""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]


def quick_digest(path: Path, end_bytes: int = 2**20) -> str:
    """Of a file's length and its two ends, so that a moved video is known again without being read."""
    length = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(end_bytes)
        file.seek(max(0, length - end_bytes))
        return hashlib.sha256(b"%d" % length + head + file.read()).hexdigest()[:16]


def visible_files(folder: Path) -> list[Path]:
    """Every file below `folder`, in order, but for hidden ones and what macOS adds to a zip file."""
    files, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        # A link may lead back to where it lies.
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        files += [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
    return files
