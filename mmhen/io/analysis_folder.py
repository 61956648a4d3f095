"""The folder that `mmhen analyze` writes. It replaces only its own files, so a user may keep others there."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmhen import __version__
from mmhen.errors import InputError
from mmhen.io.files import read_json, write_json

SUMMARY = "analysis.json"
DETECTIONS = "detections"
VERSION = 1
_JOB = ".job.json"
"""The settings and inputs of the latest run, and the files that runs have written. It is written first."""
_STAGE = ".unfinished"


def is_analysis(path: Path) -> bool:
    return (path / _JOB).is_file() or (path / SUMMARY).is_file()


def plain(value: Any) -> Any:
    """As it comes back from JSON."""
    return json.loads(json.dumps(value, default=str))


@dataclass(frozen=True)
class AnalysisFolder:
    path: Path

    @property
    def summary(self) -> dict[str, Any]:
        if not (self.path / SUMMARY).is_file():
            raise InputError(f"{self.path}: is unfinished. Run its mmhen analyze again, with --resume.")
        return self._read(SUMMARY)

    def check_free(self, resume: bool, overwrite: bool) -> None:
        if resume and overwrite:
            raise InputError(
                "--resume goes on with an analysis and --overwrite redoes it. Pass one of the two."
            )
        if not is_analysis(self.path):
            if self.path.is_file() or (self.path.exists() and any(self.path.iterdir())):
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
        earlier = self._read(_JOB) if (self.path / _JOB).is_file() else {"job": plain(job), "files": []}
        changed = [name for name, value in plain(job).items() if earlier["job"].get(name) != value]
        if resume and changed:
            raise InputError(
                f"{self.path}: was begun with other settings or inputs ({', '.join(changed)}). Use the same, "
                "or pass --overwrite in place of --resume: saved detections are used again where they fit."
            )
        ours = {(self.path / name).resolve() for name in earlier["files"]}
        if used := [path for path in inputs if path.resolve() in ours]:
            raise InputError(f"{used[0]}: is an input, and would be replaced. Choose another --out.")
        write_json(self.path / _JOB, {"version": VERSION, "job": plain(job), "files": earlier["files"]})

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """Yield an empty folder for the new results. Earlier ones stay whole until `publish`."""
        stage = self.path / _STAGE
        shutil.rmtree(stage, ignore_errors=True)
        stage.mkdir()
        try:
            yield stage
        finally:
            shutil.rmtree(stage, ignore_errors=True)

    def publish(self, stage: Path, summary: dict[str, Any]) -> None:
        record = self._read(_JOB)
        names = sorted(
            path.relative_to(stage).as_posix()
            for path in stage.rglob("*")
            if path.is_file() and not path.relative_to(stage).parts[0].startswith(".")
        )
        (self.path / SUMMARY).unlink(missing_ok=True)
        write_json(self.path / _JOB, record | {"files": sorted({*record["files"], *names})})
        for name in set(record["files"]) - set(names):
            if (self.path / name).resolve().is_relative_to(self.path.resolve()):
                (self.path / name).unlink(missing_ok=True)
        for name in names:
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (stage / name).replace(self.path / name)
        write_json(self.path / _JOB, record | {"files": names})
        write_json(self.path / SUMMARY, {"version": VERSION, "mmhen": __version__} | plain(summary), indent=1)

    def _read(self, name: str) -> dict[str, Any]:
        content = read_json(self.path / name)
        if not isinstance(content, dict) or not isinstance(content.get("version"), int):
            raise InputError(f"{self.path / name}: is not from mmhen analyze. Choose another folder.")
        if content["version"] > VERSION:
            raise InputError(f"{self.path / name}: was written by a newer mmhen. Upgrade mmhen.")
        return content
