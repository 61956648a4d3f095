"""The hidden names under which an output is written until it is whole.

Each output has names of its own, guarded by a lock that the system frees when its holder dies. So the next
writer finds what a killed one left without listing the folder, and can tell it from a live writer's work.
"""

import hashlib
import os
import shutil
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from mmhen.errors import NO_ROOM

PARTIAL = ".partial-"
_TAG_LENGTH = 12
_RENAME_PAUSES_S = (0.05, 0.1, 0.25, 0.5, 1, 2)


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


def is_live(partial: Path) -> bool:
    """Whether the writer of this hidden name is still at work."""
    lock = partial.with_name(f"{partial.name[: len(PARTIAL) + _TAG_LENGTH]}.lock")
    with suppress(OSError):
        if lock.exists():
            with _locked(lock) as held:
                return held is False
    return False


def delete(*paths: Path) -> None:
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path, ignore_errors=True)
        else:
            with suppress(OSError):
                path.unlink()


def move(source: Path, target: Path) -> Path:
    """Windows renames nothing that is open, and virus scanners open each new file for a moment."""
    for pause in _RENAME_PAUSES_S:
        with suppress(PermissionError):
            return source.replace(target)
        time.sleep(pause)
    try:
        return source.replace(target)
    except PermissionError as error:
        cause = "cannot be replaced, perhaps since another program has it open"
        raise OSError(error.errno, cause, str(source), None, str(target)) from error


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
