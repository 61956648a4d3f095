"""A run folder: what one training wrote."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from mmhen.errors import InputError, option_name
from mmhen.io.atomic import move
from mmhen.io.files import read_json, validate_record, write_json, write_text
from mmhen.jobs import publishing
from mmhen.jobs.manifest import CHANGED, UNVERIFIED, FolderKind, Manifest, is_ours, released_files
from mmhen.jobs.output_folder import OutputFolder
from mmhen.progress import notice

if TYPE_CHECKING:
    import pandas as pd

RUN_FILE = "run.json"
BEST = "best.pth"
LAST = "last.pth"
CONFIG = "config.py"
HISTORY = "history.csv"
CURVES = "curves.png"
SCALARS = "scalars.json"
VERSION = 1

_REPORTS = (CONFIG, HISTORY, CURVES)
"""The files that training writes and never reads."""
_HEADER: dict[str, Any] = {"format": "mmhen run", "version": VERSION}
_REPORT_DELAY_S = 30
"""How long after a checkpoint the history and the curves are written, at most."""
_LOCKED_FOLDERS: dict[Path, OutputFolder] = {}


class _Header(TypedDict):
    format: Literal["mmhen run"]
    version: int


def is_run(path: Path) -> bool:
    return (path / RUN_FILE).is_file()


def _released_manifest(folder: Path) -> Manifest | None:
    if not is_run(folder):
        return None
    names = [name for name in (RUN_FILE, BEST, LAST, *_REPORTS) if (folder / name).is_file()]
    if Run(folder).info.get("status") == "finished":
        return Manifest(files=released_files(folder, RUN_FILE, names))
    times = {name: (folder / name).stat().st_mtime for name in names}
    stopped = times.get(LAST, times[RUN_FILE]) + _REPORT_DELAY_S
    return Manifest(files={name: CHANGED if time > stopped else UNVERIFIED for name, time in times.items()})


RUN = FolderKind("train", RUN_FILE, _released_manifest, editable=(*_REPORTS, SCALARS))


@dataclass(frozen=True)
class Run:
    """The files of one training. The methods that write take the folder's lock."""

    folder: Path

    @property
    def best(self) -> Path:
        return self.folder / BEST

    @property
    def last(self) -> Path:
        return self.folder / LAST

    @property
    def curves(self) -> Path:
        return self._current_report(CURVES)

    @property
    def scalars(self) -> Path:
        return self._current_report(SCALARS)

    @property
    def info(self) -> dict[str, Any]:
        """The content of run.json."""
        path = self.folder / RUN_FILE
        info = read_json(path)
        validate_record(info, _Header, VERSION, path, "Give the folder that mmhen train wrote.")
        return info

    @property
    def has_history(self) -> bool:
        return self._current_report(HISTORY).is_file()

    def history(self) -> "pd.DataFrame":
        """The losses and scores, with one row for each validation."""
        # Imported here, since an exported model runs in 40 MB less without it.
        import pandas as pd

        path = self._current_report(HISTORY)
        if not path.is_file():
            cause = f"has not reached its first validation. {_resume_hint()}"
            raise InputError(cause, code="unfinished", path=self.folder)
        return pd.read_csv(path)

    @contextmanager
    def locked(self) -> Iterator[OutputFolder]:
        """Keep other processes from training here. This process may enter it again."""
        key = self.folder.resolve()
        if key in _LOCKED_FOLDERS:
            yield _LOCKED_FOLDERS[key]
            return
        with OutputFolder(self.folder, RUN, resume=True) as output:
            _LOCKED_FOLDERS[key] = output
            try:
                yield output
            finally:
                del _LOCKED_FOLDERS[key]

    def check_replaceable(self) -> None:
        """Raise if a new run would have to replace a checkpoint or a run.json that somebody changed."""
        with self.locked() as output:
            changed = [name for name in (RUN_FILE, BEST, LAST) if _is_user_file(output, name)]
        if changed:
            raise InputError(*(publishing.user_file_problem(self.folder / name) for name in changed))

    def begin(self, **fields: Any) -> None:
        """Remove an earlier run's files and write a new run.json. Files that somebody changed stay."""
        with self.locked() as output:
            self.check_replaceable()
            output.manifest.write(self.folder)
            # run.json goes first, so that what a kill leaves is not taken for a run.
            _remove(output, sorted(output.manifest.files, key=lambda name: name != RUN_FILE))
            self.update(**{"status": "running"} | fields)

    def update(self, **fields: Any) -> None:
        """Set fields of run.json. The other fields stay, also those that somebody has added."""
        with self.locked() as output:
            content = (self.info if is_run(self.folder) else _HEADER) | fields
            if is_run(self.folder) and _is_user_file(output, RUN_FILE):
                # It stays unlike the manifest's digest, so a new run still does not replace it.
                write_json(self.folder / RUN_FILE, content, indent=2)
                return
            with output.updating() as stage:
                write_json(stage / RUN_FILE, content, indent=2)

    def write_checkpoints(self, writers: Mapping[str, Callable[[Path], None]]) -> None:
        """Call each writer with a path for its file. One that somebody has put there is renamed first."""
        with self.locked() as output, output.updating() as stage:
            for name, write in writers.items():
                write(stage / name)
            for name in writers:
                if _is_user_file(output, name):
                    _set_aside(self.folder / name)

    def write_report(self, name: str, write: Callable[[Path], None]) -> None:
        """Write the config, the history or the curves. If somebody has changed it, ours goes beside it."""
        with self.locked() as output:
            try:
                if output.manifest.files.get(name) == UNVERIFIED:
                    _remove(output, [name])
                earlier = _report_versions(output.manifest, name)
                with output.updating() as stage:
                    write(stage / name)
            except PermissionError:
                notice(f"Warning: {self.folder / name} was not updated. Is it open in another program?")
                return
            versions = _report_versions(output.manifest, name)
            if versions != earlier:
                output.remove(other for other, digest in versions.items() if earlier.get(other) == digest)

    def write_history(self, rows: Sequence[Mapping[str, float | None]]) -> None:
        import pandas as pd

        text = pd.DataFrame(rows).to_csv(index=False, float_format="%.6g", lineterminator="\n")
        self.write_report(HISTORY, partial(write_text, text=text))

    def _current_report(self, name: str) -> Path:
        manifest = RUN.read_manifest(self.folder) or Manifest()
        paths = (self.folder / version for version in _report_versions(manifest, name))
        return next(filter(Path.is_file, paths), self.folder / name)


def _report_versions(manifest: Manifest, name: str) -> dict[str, str]:
    """The digests of a report and of its versions under other names, such as history.new.csv."""
    prefix = f"{Path(name).stem}."
    return {other: digest for other, digest in manifest.files.items() if other.startswith(prefix)}


def _is_user_file(output: OutputFolder, name: str) -> bool:
    path = output.path / name
    exists = path.exists() or path.is_symlink()
    return exists and not is_ours(output.path, name, output.manifest.files.get(name))


def _remove(output: OutputFolder, names: list[str]) -> None:
    """The reports of mmhen 0.1.0 are moved aside too, or they would stand for the new run."""
    publishing.remove_results(output.path, replace(RUN, editable=()), output.manifest.files, names)
    output.remove(names)


def _set_aside(path: Path) -> None:
    names = (path.with_suffix(f".replaced-{number}{path.suffix}") for number in count(1))
    aside = move(path, next(name for name in names if not name.exists()))
    notice(f"{path} may contain your work, so it was renamed to {aside.name}.")


def check_run_folder(run: Run, overwrite: bool, inputs: tuple[Path, ...]) -> None:
    """Raise unless a new run may begin in this folder."""
    with run.locked() as output:
        taken = is_run(run.folder) or any((run.folder / name).exists() for name in output.manifest.files)
        if taken and not overwrite:
            resume = f"{option_name('resume', True)} to continue it, " if is_run(run.folder) else ""
            cause = (
                f"already contains a run. Pass {resume}{option_name('work_dir')} to use another folder, or "
                f"{option_name('overwrite', True)} to replace it."
            )
            raise InputError(cause, code="exists", path=run.folder, option="overwrite")
        output.check_outside(inputs)
        run.check_replaceable()


def find_checkpoint(model: Path) -> Path:
    """The checkpoint that a MODEL argument stands for."""
    path = Run(model).best if model.is_dir() else model
    if path.is_file():
        if is_run(model) and Run(model).info.get("status") == "running":
            _warn_of_unfinished(model)
        return path
    if is_run(model):
        raise InputError(f"has no checkpoint yet. {_resume_hint()}", code="unfinished", path=model)
    cause = "is neither a run folder nor a checkpoint. Give the folder that mmhen train wrote."
    raise InputError(cause, code="not_found", path=model)


@cache
def _warn_of_unfinished(run: Path) -> None:
    notice(f"Warning: {run} is unfinished, so its best checkpoint so far is used. {_resume_hint()}")


def _resume_hint() -> str:
    return f"Continue with {option_name('resume', True, command='train')}."
