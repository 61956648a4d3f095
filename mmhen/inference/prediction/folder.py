"""The folder that `mmhen predict` writes."""

from pathlib import Path
from typing import Any

import msgspec

from mmhen.errors import Problem
from mmhen.io.files import read_record
from mmhen.jobs.fingerprint import Fingerprint
from mmhen.jobs.manifest import FolderKind, Manifest, glob_names, released_files

RESULTS = "results.json"
OVERLAYS = "overlays"
LABELS = "labels"
SCALES = "scales.json"

_RELEASED_RECORD = ".predict.json"
_RELEASED_WORK = ".predicting"


class Totals(msgspec.Struct):
    frames: int
    birds: int
    unreadable: list[dict[str, Any]]
    """The fields of each `Problem`."""


class _ReleasedTotals(msgspec.Struct):
    frames: int
    birds: int
    unreadable: list[str]


class _ReleasedRecord(msgspec.Struct):
    settings: dict[str, Any]
    inputs: dict[str, Any]
    totals: _ReleasedTotals


def _read_released(folder: Path) -> Manifest | None:
    """Label files are not listed: people correct them, and nothing shows whether they have."""
    if not (folder / RESULTS).is_file() and not (folder / _RELEASED_WORK).is_dir():
        return None
    names = [RESULTS, _RELEASED_RECORD, *glob_names(folder, [f"{OVERLAYS}/**/*.jpg", f"{OVERLAYS}/**/*.mp4"])]
    manifest = Manifest(files=released_files(folder, _RELEASED_RECORD, names))
    if (folder / _RELEASED_RECORD).is_file():
        record = read_record(folder / _RELEASED_RECORD, _ReleasedRecord, 1, "Choose another folder.")
        settings = {name.removeprefix("--"): value for name, value in record.settings.items()}
        manifest.fingerprint = Fingerprint(settings, record.inputs)
        unreadable = [Problem(line, code="unreadable").to_fields() for line in record.totals.unreadable]
        manifest.result = msgspec.to_builtins(Totals(record.totals.frames, record.totals.birds, unreadable))
    return manifest


PREDICTIONS = FolderKind("predict", RESULTS, _read_released)


def is_overlay(path: Path) -> bool:
    return any(folder.name == OVERLAYS and (folder.parent / RESULTS).is_file() for folder in path.parents)
