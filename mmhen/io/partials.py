"""The hidden names under which an output is written until it is whole.

Each output has names of its own, guarded by a lock that the system frees when its holder dies. So the next
writer finds what a killed one left without listing the folder, and can tell it from a live writer's work.
"""

import hashlib
import os
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from mmhen.errors import NO_ROOM, InputError
from mmhen.io.atomic import PARTIAL, delete, move

_TAG_LENGTH = 12


class Partial(NamedTuple):
    new: Path
    old: Path
    """Where an earlier folder waits while the new one takes its place."""
    rival: bool
    """Another writer is at work on the same output."""


@contextmanager
def partial_for(path: Path) -> Iterator[Partial]:
    """Free names beside `path`, which are free again afterwards. An OSError at them is told of `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = _lock_file(path)
    try:
        with _locked(lock) as held:
            stem = lock.stem if held else f"{PARTIAL}{uuid.uuid4().hex[:_TAG_LENGTH]}"
            # The suffix stays last: libraries choose the format by it.
            names = path.with_name(f"{stem}n{path.suffix}"), path.with_name(f"{stem}o")
            try:
                delete(*names)
                yield Partial(*names, rival=held is False)
            finally:
                delete(*names)
    except OSError as error:
        places = [str(place) for place in (error.filename, error.filename2) if place]
        if any(PARTIAL in place for place in places) or (error.errno in NO_ROOM and not places):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def clear_leftovers(path: Path) -> None:
    """Delete what a killed writer of `path` left beside it."""
    with suppress(OSError):
        if path.name and _lock_file(path).exists():
            with partial_for(path):
                pass


def _lock_file(path: Path) -> Path:
    tag = hashlib.sha256(os.fsencode(path.name)).hexdigest()[:_TAG_LENGTH]
    return path.with_name(f"{PARTIAL}{tag}.lock")


@contextmanager
def _locked(lock: Path) -> Iterator[bool | None]:
    """True if the lock is ours, False if it is another's, and None on a disk that has no locks."""
    held: bool | None = False
    descriptor = os.open(lock, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        try:
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
                held = True
            else:
                import fcntl

                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # Its last holder may have deleted the file since we opened it.
                held = os.path.samestat(os.fstat(descriptor), lock.stat())
        except (BlockingIOError, PermissionError, FileNotFoundError):
            pass
        except OSError:
            held = None
        yield held
    finally:
        # Windows deletes no open file. Elsewhere a lock that is free but still there could get two holders.
        if held is not False and sys.platform != "win32":
            delete(lock)
        os.close(descriptor)
        if sys.platform == "win32":
            delete(lock)


def is_taken(path: Path) -> bool:
    """A folder that is empty, or holds only what a killed writer left, counts as not there."""
    return path.exists() and (
        not path.is_dir() or any(not p.name.startswith(PARTIAL) for p in path.iterdir())
    )


def refuse_existing(path: Path, overwrite: bool) -> None:
    if not overwrite and is_taken(path):
        clear_leftovers(path.resolve())
        raise InputError(f"{path}: already exists. Choose another place, or pass --overwrite to replace it.")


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
