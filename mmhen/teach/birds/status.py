"""How far a teaching has come, for the terminal and for another process."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
import psutil

from mmhen.errors import InputError
from mmhen.io.files import read_record, write_json

_VERSION = 1


class Status(msgspec.Struct, frozen=True):
    state: Literal["idle", "running", "finished", "failed", "stopped"] = "idle"
    """`stopped` is a teaching that was interrupted, and can be resumed."""
    stage: str = ""
    """Such as "Labelling frames"."""
    share: float = 0
    """Of the whole teaching, from 0 to 1."""
    seconds_left: float | None = None
    problems: tuple[str, ...] = ()
    """Why it failed, in lines for the user."""
    pid: int = 0
    written: float = 0
    version: int = _VERSION


def read_status(path: Path) -> Status:
    try:
        status = read_record(path, Status, _VERSION)
    except InputError:
        return Status()
    if status.state == "running" and not _is_alive(status):
        return msgspec.structs.replace(status, state="stopped", seconds_left=None)
    return status


def write_status(path: Path, status: Status) -> None:
    status = msgspec.structs.replace(status, pid=status.pid or os.getpid(), written=time.time())
    # Hours of work must not fail because a reader had the file open.
    with suppress(OSError):
        write_json(path, msgspec.to_builtins(status))


def _is_alive(status: Status) -> bool:
    try:
        process = psutil.Process(status.pid)
        # A later process may have been given the same number.
        return process.create_time() < status.written + 5 and process.status() != psutil.STATUS_ZOMBIE
    except (psutil.Error, ValueError):
        return False
