"""Writing that never leaves half a file, and never replaces a result unasked."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import filterfalse
from pathlib import Path
from typing import Any

import numpy as np

from mmhen.errors import InputError
from mmhen.io.partials import PARTIAL, Partial, clear_leftovers, delete, is_live, move, partial_for

MAX_JSON_BYTES = 200_000_000
_DIGESTED_END_BYTES = 2**20
MAX_NESTING = 64
"""Of lists and objects, in JSON and YAML. No format that we read needs ten."""


def is_taken(path: Path) -> bool:
    """A folder that is empty, or holds only what a killed writer left, counts as not there."""
    return path.exists() and (
        not path.is_dir() or any(not p.name.startswith(PARTIAL) for p in path.iterdir())
    )


def refuse_existing(path: Path, overwrite: bool) -> None:
    if not overwrite and is_taken(path):
        clear_leftovers(path.resolve())
        raise InputError(f"{path}: already exists. Choose another place, or pass --overwrite to replace it.")


def remove_partials(folder: Path) -> None:
    """Delete what killed writers left below `folder`."""
    delete(*filterfalse(is_live, list(folder.rglob(f"{PARTIAL}*"))))


@contextmanager
def claimed_folder(folder: Path) -> Iterator[None]:
    """Keep other runs out of a folder that is filled in place. A new one that stays empty is removed."""
    new = not folder.exists()
    try:
        with partial_for(folder / ".claim") as claim:
            _refuse_rival(claim, folder)
            yield
    finally:
        if new:
            with suppress(OSError):
                folder.rmdir()


def _refuse_rival(partial: Partial, folder: Path) -> None:
    if partial.rival:
        raise InputError(f"{folder}: another run is writing it. Wait for that, or choose another folder.")


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` only if the block ends well."""
    with partial_for(path) as partial:
        yield partial.new
        move(partial.new, path)


def refuse_foreign_folder(path: Path, overwrite: bool, marker: str, inputs: tuple[Path, ...] = ()) -> None:
    """Refuse unless `path` is new, or an earlier output (it holds `marker`) that may be replaced."""
    refuse_existing(path, overwrite)
    for source in inputs:
        if source.resolve().is_relative_to(path.resolve()):
            raise InputError(f"{path}: holds the input {source}. Choose another folder for the output.")
    if path.is_file() or (is_taken(path) and not (path / marker).exists()):
        raise InputError(
            f"{path}: is not an earlier output of this command (it has no {marker}), "
            "so it is not replaced. Choose another folder."
        )


@contextmanager
def atomic_folder(path: Path, overwrite: bool, marker: str, inputs: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield an empty folder to fill, which becomes `path` only if the block ends well."""
    refuse_foreign_folder(path, overwrite, marker, inputs)
    place = path.resolve()
    if os.path.ismount(place) or Path.cwd().is_relative_to(place):
        raise InputError(
            f"{path}: is the top of a disk or holds the working folder, so it cannot be replaced. "
            f"Choose a new folder, such as {path / 'out'}."
        )
    with partial_for(place) as partial:
        _refuse_rival(partial, path)
        partial.new.mkdir()
        yield partial.new
        # Hours may have passed, in which somebody put files there.
        refuse_foreign_folder(path, overwrite, marker)
        try:
            # Windows renames no folder over another, even an empty one.
            if place.exists():
                move(place, partial.old)
            move(partial.new, place)
        finally:
            if partial.old.exists() and not place.exists():
                move(partial.old, place)


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as temporary:
        # A file's name need not be valid Unicode.
        temporary.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")


def write_json(path: Path, content: Any, indent: int | None = None) -> None:
    write_text(path, json.dumps(content, ensure_ascii=False, allow_nan=False, indent=indent) + "\n")


def to_jsonable(value: Any) -> Any:
    """As it comes back from JSON. NumPy's numbers stay numbers, and what else JSON lacks becomes text."""
    return json.loads(
        json.dumps(value, default=lambda odd: odd.item() if isinstance(odd, np.generic) else str(odd))
    )


def check_version(version: int, known: int, place: object) -> None:
    if version > known:
        raise InputError(f"{place}: was written by a newer mmhen. Upgrade mmhen.")


def check_record_version(record: Any, known: int, place: object) -> None:
    """For JSON whose shape is not yet checked, since a newer version may have another."""
    if isinstance(record, dict) and isinstance(record.get("version"), int):
        check_version(record["version"], known, place)


def read_bytes(path: Path, most: int) -> bytes:
    try:
        if (size := path.stat().st_size) <= most:
            return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    raise InputError(
        f"{path}: is {size / 10**6:.1f} MB, and the limit for such a file is {most / 10**6:g} MB. "
        "Check that it is the right file, or split it."
    )


def read_json(path: Path, most: int = MAX_JSON_BYTES, hook: Callable[[Any], Any] | None = None) -> Any:
    return parse_json(read_bytes(path, most), path, hook)


def parse_json(source: str | bytes, place: object, hook: Callable[[Any], Any] | None = None) -> Any:
    """`hook` is given each object, and returns what stands for it."""
    too_deep = f"{place}: is nested over {MAX_NESTING} levels deep. Check that it is the right file."
    try:
        content = json.loads(source, object_hook=hook)
    except RecursionError as error:
        raise InputError(too_deep) from error
    except MemoryError as error:
        raise InputError(f"{place}: does not fit in memory. Split it, or close other programs.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{place}: is not UTF-8 text. Save it again, as UTF-8.") from error
    except ValueError as error:
        raise InputError(f"{place}: is not valid JSON ({error}). Correct it, or save it again.") from error
    # How deep the parser goes depends on Python's version.
    level: list[Any] = [[content]]
    for _ in range(MAX_NESTING + 1):
        values = (value for node in level for value in (node.values() if type(node) is dict else node))
        if not (level := [value for value in values if type(value) in (dict, list)]):
            return content
    raise InputError(too_deep)


def file_digest(path: Path | None) -> str:
    """Enough of a file's SHA-256 to tell it from others. Empty if there is no such file."""
    if path is None or not path.is_file():
        return ""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]


def quick_digest(path: Path) -> str:
    """Of a file's length and its two ends, so that a moved video is known again without being read."""
    length = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(_DIGESTED_END_BYTES)
        file.seek(max(0, length - _DIGESTED_END_BYTES))
        return hashlib.sha256(b"%d" % length + head + file.read()).hexdigest()[:16]


def digest_if_readable(path: Path) -> str:
    """For one of many inputs, whose reader will name it if it cannot be read."""
    try:
        return quick_digest(path)
    except OSError:
        return "unreadable"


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
