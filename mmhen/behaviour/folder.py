"""The folder that `mmhen analyze` writes. It replaces only its own files, so a user may keep others there."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmhen import __version__
from mmhen.behaviour.summary import SUMMARY_SHAPE, fits
from mmhen.errors import InputError
from mmhen.io.atomic import delete, move, remove_partials
from mmhen.io.files import check_version, read_json, to_jsonable, visible_files, write_json
from mmhen.io.partials import is_taken

SUMMARY = "analysis.json"
DETECTIONS = "detections"
VERSION = 1
_JOB = ".job.json"
"""The settings and inputs of the latest run, and the files that runs have written. It is written first."""
_EARLIER = ".earlier.json"
"""The summary, while new results take the place of those that it describes."""
_STAGE = ".unfinished-"
_CLAIM = ".claim"


def option_of(setting: str) -> str:
    """As the user types it."""
    name = {"since": "from", "until": "to", "behaviours": "behaviour"}.get(setting, setting)
    return "--" + name.removesuffix("_s").removesuffix("_px").replace("_", "-")


def is_analysis(path: Path) -> bool:
    return (path / _JOB).is_file() or (path / SUMMARY).is_file()


@dataclass(frozen=True)
class Stage:
    """Where one run puts its results together. A worker of a killed run cannot write into the next one's."""

    path: Path

    def check(self) -> None:
        """Stop, and leave nothing, if the run has ended or another has taken its folder."""
        if not (self.path / _CLAIM).exists():
            delete(self.path)
            raise InputError(
                f"{self.path.parent}: another mmhen analyze has taken it over. Wait for that one."
            )


@dataclass(frozen=True)
class AnalysisFolder:
    path: Path

    def summary(self, replacing: bool = False) -> dict[str, Any]:
        """`replacing` is for a run that redoes the analysis in place, and may have been killed at that."""
        for name in (SUMMARY, _EARLIER) if replacing else (SUMMARY,):
            if (self.path / name).is_file():
                return self._read(name, SUMMARY_SHAPE)
        raise InputError(f"{self.path}: is unfinished. Run its mmhen analyze again, with --resume.")

    def check_free(self, resume: bool, overwrite: bool) -> None:
        if resume and overwrite:
            raise InputError(
                "--resume goes on with an analysis and --overwrite redoes it. Pass one of the two."
            )
        if not is_analysis(self.path):
            if is_taken(self.path):
                raise InputError(
                    f"{self.path}: already exists, and holds no analysis. Choose another folder."
                )
        elif (self.path / SUMMARY).exists() and not (resume or overwrite):
            raise InputError(
                f"{self.path}: already exists. Choose another place, or pass --overwrite to replace its "
                "results. Its saved detections are used again where they fit."
            )
        elif not (resume or overwrite) and any((self.path / DETECTIONS).rglob("*.npz")):
            raise InputError(
                f"{self.path}: holds an unfinished analysis. Pass --resume to go on with it, or --overwrite "
                "to use other settings."
            )

    def begin(self, job: dict[str, Any], resume: bool, inputs: Sequence[Path]) -> None:
        """`job` has everything that decides the results."""
        earlier = self._record() if (self.path / _JOB).is_file() else {"job": to_jsonable(job), "files": []}
        changed = [name for name, value in to_jsonable(job).items() if earlier["job"].get(name) != value]
        if resume and changed:
            changed = [name if name in ("model", "recordings") else option_of(name) for name in changed]
            raise InputError(
                f"{self.path}: was begun with other settings or inputs ({', '.join(changed)}). Use the same, "
                "or pass --overwrite in place of --resume: saved detections are used again where they fit."
            )
        self._spare(inputs, earlier["files"])
        # First, since they may be what fills the disk.
        delete(*self.path.glob(f"{_STAGE}*"))
        write_json(self.path / _JOB, {"version": VERSION, "job": to_jsonable(job), "files": earlier["files"]})

    @contextmanager
    def staging(self) -> Iterator[Stage]:
        """Yield an empty folder for the new results. Earlier ones stay whole until `publish`."""
        stage = Stage(self.path / f"{_STAGE}{uuid.uuid4().hex[:8]}")
        try:
            stage.path.mkdir()
            (stage.path / _CLAIM).touch()
            yield stage
        finally:
            delete(stage.path)

    def publish(self, stage: Stage, summary: dict[str, Any], inputs: Sequence[Path]) -> None:
        """All is written before anything is replaced, and the summary comes last."""
        record = self._record()
        names = sorted(path.relative_to(stage.path).as_posix() for path in visible_files(stage.path))
        self._spare(inputs, names)
        # Without a list of our files, as in a copy that lacks the hidden ones, nothing tells whose they are.
        for name in sorted(set(names) - set(record["files"])) if record["files"] else ():
            if (self.path / name).exists():
                raise InputError(f"{self.path / name}: is not from mmhen analyze. Move it, and resume.")
        write_json(
            stage.path / SUMMARY, {"version": VERSION, "mmhen": __version__} | to_jsonable(summary), indent=1
        )
        write_json(stage.path / _JOB, record | {"files": names})
        stage.check()
        write_json(self.path / _JOB, record | {"files": sorted({*record["files"], *names})})
        for name in names:
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        if (self.path / SUMMARY).exists():
            move(self.path / SUMMARY, self.path / _EARLIER)
        for name in names:
            move(stage.path / name, self.path / name)
        for path in (self.path / name for name in set(record["files"]) - set(names)):
            if path.parent.resolve().is_relative_to(self.path.resolve()) and path.is_file():
                path.unlink()
                with suppress(OSError):
                    path.parent.rmdir()
        for name in _JOB, SUMMARY:
            move(stage.path / name, self.path / name)
        delete(self.path / _EARLIER, *self.path.glob(f"{_STAGE}*"))
        remove_partials(self.path)

    def _spare(self, inputs: Sequence[Path], names: Sequence[str]) -> None:
        ours = {(self.path / name).resolve() for name in names}
        if used := [path for path in inputs if path.resolve() in ours]:
            raise InputError(
                f"{used[0]}: is an input, and would be replaced. Move it, or choose another --out."
            )

    def _record(self) -> dict[str, Any]:
        return self._read(_JOB, {"job": dict, "files": tuple[str, ...]})

    def _read(self, name: str, shape: dict[str, Any]) -> dict[str, Any]:
        content = read_json(path := self.path / name)
        if not fits(content, {"version": int}):
            raise InputError(f"{path}: is not from mmhen analyze. Choose another folder.")
        check_version(content["version"], VERSION, path)
        if wrong := [key for key in shape if not fits(content, {key: shape[key]})]:
            raise InputError(
                f'{path}: is damaged under "{wrong[0]}". Delete it, and analyse the footage again.'
            )
        return content
