"""The folder that `mmhen frames` writes for each video, and the plot beside it."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from mmhen.io.atomic import delete
from mmhen.io.boris.events import Event
from mmhen.io.files import read_record
from mmhen.io.tables import write_rows
from mmhen.jobs.manifest import FolderKind, Manifest, released_files
from mmhen.jobs.output_file import OutputFile
from mmhen.jobs.output_folder import OutputFolder
from mmhen.prepare.frames.keyframes import Pick
from mmhen.prepare.frames.names import PLOT_ENDING, RECORD

VERSION = 2
SHEET = "frames.csv"
PENDING_PLOT = ".plot.png"
"""The plot is published with the frames and then moves out, so that a kill between the two loses nothing."""


class FramesRecord(msgspec.Struct):
    """The content of `RECORD`."""

    version: int
    source: str
    """The video's digest."""
    settings: dict[str, Any]
    frames_read: int
    duration_s: float
    threshold: float | None
    times_s: dict[str, float]
    """By the names of the frames' files."""
    cage: str | None = None
    """From the video's path, or from the sheet. Version 1 lacks it."""


def read_frames_record(folder: Path) -> FramesRecord | None:
    if not (folder / RECORD).is_file():
        return None
    return read_record(folder / RECORD, FramesRecord, VERSION, "Choose another folder for the output.")


def _read_released(folder: Path) -> Manifest | None:
    if not (record := read_frames_record(folder)):
        return None
    return Manifest(files=released_files(folder, RECORD, [RECORD, SHEET, *record.times_s]), result={})


KEY_FRAMES = FolderKind("frames", RECORD, _read_released, holds_images_to_label=True)


def write_sheet(path: Path, video: Path, picks: Mapping[str, Pick], bouts: Sequence[Event] = ()) -> None:
    rows = [
        [name, video.name, str(pick.index), f"{pick.time_s:.6f}", f"{pick.difference or 0:.3f}"]
        for name, pick in picks.items()
    ]
    header = ["file_name", "video", "frame", "time_s", "difference"]
    if bouts:
        header.append("scored")
        for row, pick in zip(rows, picks.values(), strict=True):
            row.append(
                ", ".join(sorted({one.behaviour for one in bouts if one.start_s <= pick.time_s < one.end_s}))
            )
    write_rows(path, header, rows)


def plot_file(folder: Path) -> OutputFile:
    """Our plot is replaced whenever its frames are."""
    return OutputFile(folder.with_name(folder.name + PLOT_ENDING), overwrite=True)


def publish_plot(folder: OutputFolder) -> None:
    """Move the plot out of the folder, if it is still there."""
    if (folder.path / PENDING_PLOT).is_file():
        with plot_file(folder.path).writing() as path:
            shutil.copyfile(folder.path / PENDING_PLOT, path)
        delete(folder.path / PENDING_PLOT)
    if PENDING_PLOT in folder.manifest.files:
        folder.remove([PENDING_PLOT])
