"""Whether the saved readings of `mmhen temperature` fit the present settings and files."""

import hashlib
import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mmhen.errors import InputError
from mmhen.io.files import file_digest, quick_digest
from mmhen.io.readings import Shelf, read_plan
from mmhen.io.run import checkpoint_of
from mmhen.structures import Instances
from mmhen.workflows.temperature_inputs import Source
from mmhen.workflows.temperature_jobs import Measuring, ModelChoice


def settings_of(
    measuring: Measuring,
    model: ModelChoice | None,
    drawn: Mapping[str, Instances],
    classes: Sequence[str],
    sources: Mapping[str, Source],
) -> dict[str, Any]:
    """What the readings depend on, as plain data under the names that a refusal quotes."""
    options = asdict(measuring.thermal) | {"calibrate": file_digest(measuring.thermal.calibrate) or None}
    options |= {
        "sample-fps": measuring.sample_fps,
        "margin": measuring.margin,
        "threshold": measuring.threshold,
    }
    options |= {"group": measuring.groups or None, "skip": measuring.skip or None}
    options |= {"tile": model and model.tile, "scale": model and model.scale}
    outlines = hashlib.sha256(repr(classes).encode())
    for name, birds in sorted(drawn.items()):
        outlines.update(
            repr((name, birds.labels.tolist(), birds.ignored.tolist(), birds.boxes.tolist())).encode()
        )
        outlines.update(b"".join(mask.counts for mask in birds.masks if mask))
    digests = {path: file_digest(path) for path in {source.zones for source in sources.values()}}
    zones = repr([digests[sources[name].zones] for name in sorted(sources)])
    settings = {f"--{name}": value for name, value in options.items()} | {
        "model": model and file_digest(checkpoint_of(model.path)),
        "set of labels": outlines.hexdigest()[:16],
        "set of zones": hashlib.sha256(zones.encode()).hexdigest()[:16],
    }
    return json.loads(json.dumps(settings))


def fingerprint(path: Path) -> str:
    """It reads less than for a recorder's videos, as there may be thousands of stills."""
    try:
        return quick_digest(path, end_bytes=2**16)
    except OSError:
        return "unreadable"


def check_resume(
    folder: Path, settings: dict[str, Any], files: dict[str, str], shelves: dict[str, Shelf]
) -> None:
    """Refuse other settings or files. A file that was unreadable and has been replaced is tried again."""
    earlier, prints = read_plan(folder)
    remedy = "Give the same as then, or pass --overwrite to measure everything again."
    problems = [
        f"{folder}: its readings were made with another {key}"
        + (f" ({earlier.get(key)}). " if key.startswith("--") and earlier.get(key) is not None else ". ")
        + remedy
        for key in settings
        if settings[key] != earlier.get(key)
    ]
    if files.keys() != prints.keys():
        name = min(files.keys() ^ prints.keys())
        problems = [
            f"{folder}: its readings were made {'without' if name in files else 'with'} {name}. {remedy}"
        ]
    changed = [name for name in files if files[name] != prints.get(name)]
    problems = problems or [
        f"{name}: has changed since {folder} was written. {remedy}"
        for name in changed
        if shelves[name].folder.exists() and name not in (shelves[name].problems or ())
    ]
    if problems:
        raise InputError(*problems)
    for shelf in {shelves[name] for name in changed}:
        (shelf.folder / "done.json").unlink(missing_ok=True)
        shutil.rmtree(shelf.folder, ignore_errors=True)
