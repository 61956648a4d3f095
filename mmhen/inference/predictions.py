"""The folder that `mmhen predict` writes. The work is saved in a hidden one within, until all is done."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from mmhen.errors import InputError
from mmhen.io.files import (
    atomic_file,
    check_record_version,
    read_json,
    refuse_foreign_folder,
    remove_partials,
    to_jsonable,
    write_json,
)
from mmhen.io.labels.coco import write_list
from mmhen.io.partials import delete, move
from mmhen.io.video.writer import PIECE_SUFFIX, join_videos

RESULTS, OVERLAYS, LABELS = "results.json", "overlays", "labels"
VERSION = 1
_RECORD = ".predict.json"
"""The settings and inputs, and once they are done, the totals."""
_WORK = ".predicting"


@dataclass
class Saved:
    """How far one input has got."""

    parts: int = 0
    frames: int = 0
    time_s: float | None = None
    """Of the last of those frames."""
    size: Sequence[int] = ()
    finished: bool = False
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class PredictionFolder:
    """Inputs go by their number. A `job` is all that decides the results: `settings` and `inputs` by name."""

    path: Path

    @property
    def work(self) -> Path:
        return self.path / _WORK

    def check_free(self, resume: bool, overwrite: bool, inputs: tuple[Path, ...]) -> None:
        if resume and overwrite:
            raise InputError(
                "--resume goes on with a prediction and --overwrite redoes it. Pass one of the two."
            )
        if (self.path / LABELS).exists() and not resume:
            hint = ", or pass --resume to finish it" if self._is_begun else ""
            raise InputError(
                f"{self.path}: holds label files, which are never replaced. Choose another --out{hint}."
            )
        if self._is_begun and not (resume or overwrite) and any(self.work.glob("*.saved")):
            raise InputError(
                f"{self.path}: holds an unfinished prediction. Pass --resume to go on with it, or "
                "--overwrite to begin again."
            )
        ours = self.work.is_dir() and not (self.path / RESULTS).exists()
        refuse_foreign_folder(self.path, resume or overwrite or ours, _WORK if ours else RESULTS, inputs)

    def begin(self, job: dict[str, Any], resume: bool) -> dict[str, Any] | None:
        """Returns the totals if it is resumed with nothing left to do."""
        job = to_jsonable(job)
        if resume and self._is_begun:
            self._same_job(self.work / _RECORD, job)
            remove_partials(self.path)
            return None
        if resume and ((self.path / RESULTS).exists() or (self.path / LABELS).exists()):
            totals = self._same_job(self.path / _RECORD, job)["totals"]
            self.discard()
            return totals
        self.discard()
        remove_partials(self.path)
        write_json(self.work / _RECORD, {"version": VERSION} | job)
        return None

    def part(self, number: int, part: int, suffix: str = ".json") -> Path:
        """Some frames' results, whose image ids count within their input, or their overlay."""
        return self.work / f"{number}_{part}{suffix}"

    def saved(self, number: int) -> Saved:
        path = self.work / f"{number}.saved"
        # A power cut can leave the newest files empty.
        if not path.is_file() or not path.stat().st_size:
            return Saved()
        try:
            return Saved(**read_json(path))
        except (InputError, TypeError) as error:
            raise self._damaged(number) from error

    def save(self, number: int, saved: Saved) -> None:
        """Only now do the parts that it counts, and a finished input's overlay, pass for done."""
        write_json(self.work / f"{number}.saved", asdict(saved))

    def rows(self, number: int, saved: Saved) -> Iterator[dict[str, Any]]:
        for part in range(saved.parts):
            try:
                yield from json.loads(self.part(number, part).read_bytes())
            except (ValueError, FileNotFoundError) as error:
                raise self._damaged(number) from error

    def join_overlay(self, number: int, saved: Saved, path: Path) -> None:
        try:
            join_videos((self.part(number, part, PIECE_SUFFIX) for part in range(saved.parts)), path)
        except (ValueError, EOFError, FileNotFoundError) as error:
            raise self._damaged(number) from error

    def _damaged(self, number: int) -> InputError:
        return InputError(
            f"{self.work / f'{number}.saved'}: the work that it lists is damaged. Delete this file, and "
            "--resume does that input again."
        )

    def move_overlays(self, drawn: bool) -> None:
        """The first step of finishing, up to which an earlier result stays whole. It may be repeated."""
        (self.path / RESULTS).unlink(missing_ok=True)
        if (self.work / OVERLAYS).exists():
            delete(self.path / OVERLAYS)
            move(self.work / OVERLAYS, self.path / OVERLAYS)
        elif not drawn:
            delete(self.path / OVERLAYS)

    def finish(self, inputs: Sequence[Saved]) -> dict[str, Any]:
        """Join the parts, and return the totals."""
        unreadable = list(dict.fromkeys(problem for saved in inputs for problem in saved.problems))
        totals: dict[str, Any] = {"frames": 0, "birds": 0, "unreadable": unreadable}

        def numbered() -> Iterator[dict[str, Any]]:
            for number, saved in enumerate(inputs):
                for row in self.rows(number, saved):
                    totals["birds"] += 1
                    yield row | {"image_id": totals["frames"] + row["image_id"]}
                totals["frames"] += saved.frames

        with atomic_file(self.path / RESULTS) as temporary:
            with temporary.open("w", encoding="ascii", newline="\n") as file:
                write_list(file, numbered())
                file.write("\n")
            write_json(self.path / _RECORD, read_json(self.work / _RECORD) | {"totals": totals})
        self.discard()
        return totals

    def discard(self) -> None:
        # The record goes first, so that what a kill leaves of the rest is not taken for saved work.
        (self.work / _RECORD).unlink(missing_ok=True)
        delete(self.work)

    @property
    def _is_begun(self) -> bool:
        return (self.work / _RECORD).is_file()

    def _same_job(self, path: Path, job: dict[str, Any]) -> dict[str, Any]:
        record: Any = read_json(path) if path.is_file() else None
        check_record_version(record, VERSION, path)
        match record:
            case {"settings": dict(), "inputs": dict()} if "totals" in record or path.parent == self.work:
                for kind, now in job.items():
                    then = record[kind]
                    changed = [name for name in then | now if then.get(name) != now.get(name)]
                    if changed or list(then) != list(now):
                        which = ", ".join(changed[:3]) or "their order"
                        raise InputError(
                            f"{self.path}: was begun with other {kind} ({which}). Use the same, or pass "
                            "--overwrite in place of --resume to begin again."
                        )
                return record
        raise InputError(f"{self.path}: holds no prediction that can be resumed. Choose another --out.")
