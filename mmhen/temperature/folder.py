"""Where the readings of `mmhen temperature` lie, and whether they fit the present settings and files."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mmhen.errors import InputError
from mmhen.io.atomic import delete, remove_partials
from mmhen.io.digest import digest_if_readable, file_digest
from mmhen.io.files import check_record_version, read_json, to_jsonable, visible_files, write_json
from mmhen.io.thermal.colourised import picture_beside
from mmhen.io.thermal.stills import thermal_kind
from mmhen.structures import Instances
from mmhen.temperature.inputs import MARKER, Source, batches
from mmhen.temperature.measure import MeasureOptions
from mmhen.temperature.readings import Shelf
from mmhen.workflows.models import ModelChoice

VERSION = 1
READINGS = "readings"
_REMEDY = "Use the same, or pass --overwrite in place of --resume to measure everything again."


def settings_of(
    measuring: MeasureOptions,
    model: ModelChoice | None,
    drawn: Mapping[str, Instances],
    classes: Sequence[str],
    sources: Mapping[str, Source],
) -> dict[str, Any]:
    """What the readings depend on, as plain data under the names that a refusal quotes."""
    options = asdict(measuring.thermal)
    if path := measuring.thermal.calibrate and Path(measuring.thermal.calibrate):
        beside = None if thermal_kind(path) == "flir" else picture_beside(path)
        options["calibrate"] = file_digest(path) + file_digest(beside)
    options |= {
        "sample-fps": measuring.sample_fps,
        "margin": measuring.margin,
        "threshold": measuring.threshold,
    }
    options |= {"group": measuring.groups or None, "skip": measuring.skip or None}
    options |= {"tile": model and model.tile, "scale": model and model.scale}
    outlines = [
        _digest(
            [name, birds.size, [mask and mask.counts.decode("ascii") for mask in birds.masks]]
            + [column.tolist() for column in (birds.labels, birds.scores, birds.ignored, birds.boxes)]
        )
        for name, birds in sorted(drawn.items())
    ]
    digests = {path: file_digest(path) for path in {source.zones for source in sources.values()}}
    settings = {f"--{name}": value for name, value in options.items()} | {
        "model": model and model.digest,
        "set of labels": _digest([classes, outlines]),
        "set of zones": _digest([digests[sources[name].zones] for name in sorted(sources)]),
    }
    return to_jsonable(settings)


class Store:
    """A shelf for each batch of files, named by all that its readings depend on.

    So a worker that is still busy for a killed command cannot spoil the readings of another.
    """

    def __init__(self, out: Path, settings: dict[str, Any], sources: Mapping[str, Source]) -> None:
        self.out, self.settings, self._batches = out, settings, batches(sources)
        self._prints = {name: digest_if_readable(sources[name].path) for name in sorted(sources)}
        self.shelves = self._shelves(self._prints)
        self._earlier: Any = None

    def _shelves(self, prints: Mapping[str, str]) -> dict[Shelf, list[str]]:
        digests = (_digest([self.settings, {n: prints[n] for n in names}]) for names in self._batches)
        shelves = (Shelf(self.out / READINGS / digest) for digest in digests)
        return dict(zip(shelves, self._batches, strict=True))

    def check_resume(self) -> None:
        """Refuse other settings or files. A file that was passed over and has been replaced is taken up."""
        plan = read_json(self.out / MARKER)
        check_record_version(plan, VERSION, self.out)
        match plan:
            case {"settings": dict(), "files": dict()}:
                earlier, prints = plan["settings"], plan["files"]
            case _:
                raise InputError(f"{self.out / MARKER}: is damaged. Pass --overwrite.")
        made = f"{self.out}: its readings were made"
        if names := self._prints.keys() ^ prints.keys():
            name = min(names)
            raise InputError(f"{made} {'with' if name in prints else 'without'} {name}. {_REMEDY}")
        problems = [
            f"{made} with another {key}"
            + (f" ({earlier[key]}). " if key.startswith("--") and earlier.get(key) is not None else ". ")
            + _REMEDY
            for key, value in self.settings.items()
            if value != earlier.get(key)
        ] or [
            f"{name}: has changed since {self.out} was written. {_REMEDY}"
            for shelf, names in self._shelves(prints).items()
            for name in names
            if self._prints[name] != prints[name]
            and not ((outcome := shelf.outcome) and name in outcome.problems)
        ]
        if problems:
            raise InputError(*problems)

    def begin(self, afresh: bool) -> None:
        """Readings made with other settings stay, until the new ones are known to hold temperatures."""
        with suppress(InputError):
            self._earlier = read_json(self.out / MARKER)
        remove_partials(self.out)
        if afresh:
            delete(*(shelf.folder for shelf in self.shelves))
        plan = {"format": "mmhen temperatures", "version": VERSION, "settings": self.settings}
        write_json(self.out / MARKER, plan | {"files": self._prints}, indent=1)
        for shelf in self.shelves:
            shelf.folder.mkdir(parents=True, exist_ok=True)

    def drop_others(self) -> None:
        delete(*(path for path in (self.out / READINGS).iterdir() if Shelf(path) not in self.shelves))
        remove_partials(self.out)

    def undo(self) -> None:
        """Leave the folder as `begin` found it."""
        delete(*(shelf.folder for shelf in self.shelves))
        with suppress(OSError):
            (self.out / READINGS).rmdir()
        if visible_files(self.out) == [self.out / MARKER]:
            (self.out / MARKER).unlink()
        elif self._earlier:
            write_json(self.out / MARKER, self._earlier, indent=1)


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]
