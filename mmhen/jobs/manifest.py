"""The record of what a command wrote to its output folder."""

import json
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec

from mmhen.io.atomic import atomic_file
from mmhen.io.digest import file_digest
from mmhen.io.files import read_record
from mmhen.jobs.fingerprint import Fingerprint

HIDDEN = ".mmhen"
"""In every output folder: the manifest, the lock, and work that is not finished."""
VERSION = 1
UNVERIFIED = "unverified"
"""In place of a digest, for a file of mmhen 0.1.0, which kept none. It is set aside, and never deleted."""
CHANGED = "changed"
"""In place of a digest, for such a file that somebody has plainly saved again."""

_MANIFEST = Path(HIDDEN, "manifest.json")
_CLOCK_SLACK_S = 0.1
_COPY_PAUSE_S = 30


class Pending(msgspec.Struct):
    """New results that are complete, while they are moved into place. The next run finishes the move."""

    source: str
    files: dict[str, str]
    replace_all: bool
    result: dict[str, Any] | None = None


class Manifest(msgspec.Struct, kw_only=True):
    version: int = VERSION
    command: str = ""
    files: dict[str, str] = msgspec.field(default_factory=dict)
    """Each result's digest, by its path below the folder."""
    saved_work: dict[str, str] = msgspec.field(default_factory=dict)
    """The same for the visible saved work, as it was when the results were written."""
    fingerprint: Fingerprint | None = None
    result: dict[str, Any] | None = None
    """What the command returned, or None until the run with that fingerprint is finished."""
    pending: Pending | None = None

    def write(self, folder: Path) -> None:
        with atomic_file(folder / _MANIFEST) as temporary, temporary.open("w", encoding="ascii") as file:
            file.write(json.dumps(msgspec.to_builtins(self), indent=1))
            # Without the manifest, the work that a power cut has spared could not be resumed.
            file.flush()
            os.fsync(file.fileno())


@dataclass(frozen=True)
class FolderKind:
    """What one command's output folder is like."""

    command: str
    marker: str
    """The result that is removed first and written last. A folder without it is unfinished."""
    released: Callable[[Path], Manifest | None] = lambda _: None
    """Makes a manifest for a folder that mmhen 0.1.0 wrote, or returns None for any other folder."""
    editable: tuple[str, ...] = ()
    """Patterns of results that people go on working in. A changed one stays, and ours is put beside it."""
    saved_work: tuple[str, ...] = ()
    """Glob patterns of the saved work that lies among the results."""
    holds_images_to_label: bool = False
    """An image is not deleted or changed while a person's label file names it."""

    def read_manifest(self, folder: Path) -> Manifest | None:
        """None unless this command wrote the folder."""
        if (folder / _MANIFEST).is_file():
            remedy = "Choose another folder for the output."
            manifest = read_record(folder / _MANIFEST, Manifest, VERSION, remedy)
            return manifest if manifest.command == self.command else None
        released = self.released(folder) if folder.is_dir() else None
        return released and msgspec.structs.replace(released, command=self.command)


def released_files(folder: Path, last_written: str, names: Iterable[str]) -> dict[str, str]:
    """`Manifest.files` for those of `names` that exist in a folder of mmhen 0.1.0.

    That version kept no digests. So a change shows only in a file's time, or in how a table was saved.
    """
    times = {name: (folder / name).stat().st_mtime for name in names if (folder / name).is_file()}
    finished = times.get(last_written, float("inf"))
    later = sorted(time for time in times.values() if time > finished + _CLOCK_SLACK_S)
    if len(later) > len(times) / 2:
        # This is a copy, whose files were written one after another. Only what came after a pause is new.
        pauses = (before for before, after in pairwise([finished, *later]) if after - before > _COPY_PAUSE_S)
        finished = next(pauses, later[-1])
    return {
        name: CHANGED if time > finished + _CLOCK_SLACK_S or _is_resaved(folder / name) else UNVERIFIED
        for name, time in times.items()
    }


def _is_resaved(path: Path) -> bool:
    """Excel ends a line with a carriage return, which mmhen 0.1.0 never did."""
    if path.suffix != ".csv":
        return False
    with path.open("rb") as file:
        return b"\r" in file.readline(10**5)


def released_folder(last_written: str, *patterns: str) -> Callable[[Path], Manifest | None]:
    """`FolderKind.released` for a folder whose results glob patterns can tell."""

    def read(folder: Path) -> Manifest | None:
        if not (folder / last_written).is_file():
            return None
        names = [last_written, *glob_names(folder, patterns)]
        return Manifest(files=released_files(folder, last_written, names), result={})

    return read


def glob_names(folder: Path, patterns: Iterable[str]) -> list[str]:
    paths = (path for pattern in patterns for path in folder.glob(pattern) if path.is_file())
    return sorted({path.relative_to(folder).as_posix() for path in paths})


def is_ours(folder: Path, name: str, digest: str | None) -> bool:
    """Whether the file is there as mmhen wrote it, as far as can be told."""
    path = folder / name
    if digest is None or path.is_symlink() or not path.is_file():
        return False
    # A manifest, or a link to a folder, may lead anywhere.
    if not path.parent.resolve().is_relative_to(folder.resolve()):
        return False
    return digest == UNVERIFIED or file_digest(path) == digest
