"""The formats of mmhen 0.1.0 in a temperature folder: `temperature.json`, and readings in numbered parts."""

from collections.abc import Sequence
from itertools import count, takewhile
from pathlib import Path
from typing import Any, Literal

import msgspec

from mmhen.errors import Problem
from mmhen.io.atomic import move
from mmhen.io.files import read_record, write_json
from mmhen.jobs.fingerprint import Fingerprint, digest_of_json
from mmhen.jobs.manifest import UNVERIFIED, Manifest, glob_names, released_files
from mmhen.temperature.batch import READINGS, READINGS_PATTERN, SUFFIX, Batch
from mmhen.temperature.inputs import MARKER
from mmhen.temperature.readings import FrameReadings, read_readings, write_readings
from mmhen.temperature.results import ALERTS, CURVES, FIGURES, FRAMES, PICTURES, REPORT, TEMPERATURES

VERSION = 2
_DIGIT = "[0-9]"
_DONE = "done.json"
SAVED_WORK = (f"{READINGS_PATTERN}/{_DIGIT * 6}{SUFFIX}", f"{READINGS_PATTERN}/{_DONE}")
_IMAGES = (
    f"{FIGURES}/cage_{_DIGIT * 3}.png",
    f"{FIGURES}/cage_{_DIGIT * 3}.pdf",
    f"{PICTURES}/alert_{_DIGIT * 4}.png",
    f"{PICTURES}/sample_{_DIGIT * 4}.png",
)
_KEY_PREFIX = "--"
_IRREGULAR_KEYS = {
    "groups": f"{_KEY_PREFIX}group",
    "model": "model",
    "labels": "set of labels",
    "zones": "set of zones",
}


class _Record(msgspec.Struct):
    """`temperature.json`. Version 2 adds what limits the results, and has columns of other meanings."""

    format: Literal["mmhen temperatures"]
    version: int
    settings: dict[str, Any]
    files: dict[str, str]
    cautions: list[str] = []

    def fingerprint(self) -> Fingerprint:
        return Fingerprint({_option_of(key): value for key, value in self.settings.items()}, self.files)


class _Done(msgspec.Struct):
    """Marked a batch as finished."""

    parts: int
    problems: dict[str, list[str]]


def _key_of(option: str) -> str:
    return _IRREGULAR_KEYS.get(option) or _KEY_PREFIX + option.replace("_", "-")


def _option_of(key: str) -> str:
    irregular = {stored: option for option, stored in _IRREGULAR_KEYS.items()}
    return irregular.get(key) or key.removeprefix(_KEY_PREFIX).replace("-", "_")


def write_record(path: Path, fingerprint: Fingerprint, cautions: Sequence[str]) -> None:
    settings = {_key_of(option): value for option, value in fingerprint.settings.items()}
    record = _Record("mmhen temperatures", VERSION, settings, fingerprint.inputs, list(cautions))
    write_json(path, msgspec.structs.asdict(record), indent=1)


def _read_record(folder: Path) -> _Record:
    return read_record(folder / MARKER, _Record, VERSION, "Choose another folder for the output.")


def read_manifest(folder: Path) -> Manifest | None:
    """A manifest for a folder of mmhen 0.1.0, finished or not."""
    if not (folder / MARKER).is_file():
        return None
    names = [REPORT, TEMPERATURES, ALERTS, FRAMES, CURVES, *glob_names(folder, _IMAGES)]
    # Each run began by writing the marker, so it may be newer than the report.
    files = released_files(folder, REPORT, names) | {MARKER: UNVERIFIED}
    result: dict[str, Any] | None = {} if REPORT in files else None
    return Manifest(files=files, fingerprint=_read_record(folder).fingerprint(), result=result)


def same_settings(one: Fingerprint, other: Fingerprint) -> bool:
    """An option that an earlier release lacked counts as not given."""
    names = one.settings.keys() | other.settings.keys()
    return all(one.settings.get(name) == other.settings.get(name) for name in names)


def migrate_readings(folder: Path, fingerprint: Fingerprint, batches: Sequence[Batch]) -> None:
    """Turn numbered parts with this fingerprint into chunks. It may be cut short and repeated."""
    if not (folder / MARKER).is_file() or not glob_names(folder, SAVED_WORK):
        return
    record = _read_record(folder)
    if not same_settings(record.fingerprint(), fingerprint):
        return
    for batch in batches:
        digests = {name: fingerprint.inputs[name] for name in batch.files}
        _migrate_batch(folder / READINGS / digest_of_json([record.settings, digests]), batch)


def _migrate_batch(source: Path, batch: Batch) -> None:
    parts = list(takewhile(Path.is_file, (source / f"{number:06}{SUFFIX}" for number in count())))
    stops = [float(batch.positions(read_readings(part).views).max() + 1) for part in parts]
    starts = [0.0, *stops]
    if (source / _DONE).is_file() and not batch.is_complete:
        done = read_record(source / _DONE, _Done, VERSION, "Delete it, and resume the run.")
        if done.parts <= len(parts):
            # A last chunk without frames marks the batch as complete, and holds its problems.
            failures = [_failure(batch, name, lines) for name, lines in done.problems.items()]
            write_readings(batch.store.folder / f"{starts[-1]!r}_inf{SUFFIX}", failures)
    # From the last to the first, so that the parts that are left always start at number 0.
    for part, start, stop in reversed(list(zip(parts, starts, stops, strict=False))):
        batch.store.folder.mkdir(parents=True, exist_ok=True)
        move(part, batch.store.folder / f"{start!r}_{stop!r}{SUFFIX}")


def _failure(batch: Batch, name: str, lines: list[str]) -> FrameReadings:
    """Only the text of each problem was kept."""
    fields = {"code": "unreadable", "path": batch.files.get(name)}
    problems = [Problem.from_fields(fields | {"line": line, "cause": line}) for line in lines]
    return FrameReadings(problems={name: problems})
