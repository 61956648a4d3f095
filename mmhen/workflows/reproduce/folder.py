"""The folder that `reproduce` writes. Each run and each comparison in it is an output folder of its own."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec

from mmhen.errors import InputError
from mmhen.evaluation.comparison_folder import COMPARISON, read_released_comparison
from mmhen.io.files import read_record, write_json
from mmhen.jobs.manifest import FolderKind, Manifest, released_files
from mmhen.jobs.output_folder import OutputFolder

VERSION = 1
MARKER = "reproduction.json"
REPORT = "report.html"
GRAD_CAM = "figures/gradcam.png"

_TABLES = ("*.md", "*.tex", "*.csv")
_WAIT_FOR_LOCK_S = 120


class _Marker(msgspec.Struct):
    version: int
    paper: str | None = None


def _read_released(folder: Path) -> Manifest | None:
    """The tables are not listed: people edit them, and their times do not show whether they have."""
    if not (folder / MARKER).is_file():
        return None
    return Manifest(files=released_files(folder, REPORT, [REPORT]))


REPRODUCTION = FolderKind("reproduce", MARKER, _read_released, editable=_TABLES)
TABLE_COMPARISON = replace(
    COMPARISON, released=partial(read_released_comparison, added_later=[GRAD_CAM]), editable=_TABLES
)
"""The folder of one table. The command is run again and again, so an edited table must not stop it."""


def check_folder(out: Path, title: str) -> None:
    """Refuse a folder that another command wrote, or that is for another paper. Nothing is written."""
    OutputFolder(out, REPRODUCTION).check()
    if not (out / MARKER).is_file():
        return
    marker = read_record(out / MARKER, _Marker, VERSION, "Choose another folder.")
    # Both papers have a Table 3.
    if marker.paper not in (None, title):
        cause = f"contains the tables of another paper ({marker.paper}). Choose another folder."
        raise InputError(cause, code="mismatch", path=out, option="out")


def begin_folder(out: Path, title: str) -> None:
    """Make the folder. A report that somebody has changed is refused now, and not after the training."""
    with open_folder(out, REPRODUCTION) as folder:
        if not (out / MARKER).is_file():
            with folder.updating() as new:
                marker = {"format": "mmhen reproduction", "version": VERSION, "paper": title}
                write_json(new / MARKER, marker, indent=2)


@contextmanager
def open_folder(path: Path, kind: FolderKind) -> Iterator[OutputFolder]:
    """Wait for the folder, and hold it only while writing, so that several commands can train at once."""
    deadline = time.monotonic() + _WAIT_FOR_LOCK_S
    with ExitStack() as stack:
        while True:
            try:
                folder = stack.enter_context(OutputFolder(path, kind, overwrite=True))
                break
            except InputError as error:
                if error.code != "busy" or time.monotonic() > deadline:
                    raise
            time.sleep(0.2)
        yield folder
