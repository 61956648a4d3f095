"""The folder that a command writes. It records its files, and never deletes or replaces any other."""

import copy
import errno
import os
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import filelock

from mmhen.errors import InputError, option_name
from mmhen.io.atomic import PARTIAL, delete, reporting_errors_at
from mmhen.io.digest import file_digest
from mmhen.io.files import to_jsonable
from mmhen.io.names import fold_case
from mmhen.jobs import publishing
from mmhen.jobs.fingerprint import Fingerprint
from mmhen.jobs.manifest import HIDDEN, FolderKind, Manifest, Pending, glob_names, is_ours

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)
_STAGE = "stage-"


@dataclass(frozen=True)
class Stage:
    """Where one run puts its results together. A worker of a killed run cannot write into the next run's."""

    root: Path

    @property
    def path(self) -> Path:
        """All that is written here gets published."""
        return self.root / "new"

    @property
    def scratch(self) -> Path:
        """For files that are needed only until the run ends."""
        return self.root / "tmp"

    def check(self) -> None:
        """Stop a worker, and leave nothing, if its run has ended."""
        if not (self.root / "claim").exists():
            delete(self.root)
            cause = "is now being written by another run. Wait for that run to finish."
            raise InputError(cause, code="busy", path=self.root.parents[1])


class OutputFolder:
    """A context manager. Entering it refuses a place that may not be written, and keeps other runs out.

    Write the results to `stage.path`, and then call `publish`. Earlier results stay whole until then. A
    command that can be resumed calls `begin` first, and saves its work in a `ChunkStore`.

    Args:
        path: The folder. If it is new and nothing is saved in it, it is removed again.
        kind: The command's kind of folder.
        resume: Continue an earlier run, if there is one.
        overwrite: Replace earlier results.
        inputs: Files and folders that must not lie in the output.
    """

    def __init__(
        self,
        path: Path | str,
        kind: FolderKind,
        *,
        resume: bool = False,
        overwrite: bool = False,
        inputs: Iterable[Path] = (),
    ) -> None:
        self.path = Path(path)
        self.kind = kind
        self.resume = resume
        self.overwrite = overwrite
        self.work = self.path / HIDDEN / "work"
        """For saved work that is hidden. It lasts until the results are published."""
        self._inputs = list(inputs)

    def __enter__(self) -> Self:
        self.check()
        with ExitStack() as stack:
            stack.enter_context(reporting_errors_at(self.path, Path(HIDDEN)))
            stack.enter_context(self._locked())
            self.manifest = self._read_manifest()
            self._check_free()
            if pending := self.manifest.pending:
                self._finish_publishing(pending)
            self._at_start = copy.deepcopy(self.manifest)
            # First, since they may be what fills the disk.
            self._delete_stages()
            self._remove_partials()
            stack.callback(self._delete_stages)
            if self.overwrite:
                self._check_unchanged()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    @property
    def result(self) -> dict[str, Any] | None:
        """What was given to `publish`, if the run that is resumed had finished and its files are there."""
        whole = all((self.path / name).exists() for name in self.manifest.files)
        return self.manifest.result if self.resume and whole else None

    @cached_property
    def stage(self) -> Stage:
        stage = Stage(self.path / HIDDEN / f"{_STAGE}{uuid.uuid4().hex[:6]}")
        stage.path.mkdir(parents=True)
        stage.scratch.mkdir()
        (stage.root / "claim").touch()
        return stage

    def check(self) -> None:
        """Refuse a place that holds an input, or anything but this command's output. Nothing is written."""
        self.check_outside(self._inputs)
        self._read_manifest()

    def check_outside(self, inputs: Iterable[Path]) -> None:
        """Refuse inputs that lie in this folder."""
        folder = self.path.resolve()
        for source in inputs:
            if _is_same(Path(*source.resolve().parts[: len(folder.parts)]), folder):
                cause = f"contains the input {source}. Choose another folder for the output."
                raise InputError(cause, code="holds_input", path=self.path)

    def spare(self, inputs: Iterable[Path]) -> None:
        """For inputs that may lie in this folder: refuse those that are among its results."""
        paths = ((self.path / name).resolve() for name in self.manifest.files)
        results: dict[str, list[Path]] = {}
        for path in paths:
            results.setdefault(fold_case(str(path)), []).append(path)
        for source in inputs:
            real = source.resolve()
            if any(_is_same(real, path) for path in results.get(fold_case(str(real)), ())):
                cause = (
                    "is an input, and would be replaced. Move it, or choose another folder for the output."
                )
                raise InputError(cause, code="holds_input", path=source)

    def begin(self, fingerprint: Fingerprint) -> None:
        """Record what the run depends on. Refuses to resume a run that had other settings or inputs."""
        if self.resume and self.manifest.fingerprint:
            fingerprint.check_same_as(self.manifest.fingerprint, self.path)
        else:
            delete(self.work)
            self.manifest.fingerprint = fingerprint
            self.manifest.result = None
        self.manifest.write(self.path)

    def cancel(self) -> None:
        """Undo `begin`, for a run that has turned out to have nothing to write."""
        delete(self.work)
        self.manifest = self._at_start
        self.manifest.write(self.path)

    def publish(
        self,
        result: dict[str, Any] | None = None,
        *,
        source: Path | None = None,
        label_folders: Sequence[Path] = (),
    ) -> None:
        """Put the new results in place of all the earlier ones.

        Args:
            result: Plain data to keep for a later `resume`.
            source: A folder in `work` that contains the results. By default it is the stage.
            label_folders: Other folders in which people may keep labels of these images, or beside which
                they may keep a VIA project.
        """
        source = source or self.stage.path
        files = publishing.plan(self.path, self.kind, self.manifest, source)
        if self.kind.holds_images_to_label:
            publishing.check_labelled_images(self.path, self.manifest, files, label_folders)
        names = glob_names(self.path, self.kind.saved_work)
        known = self.manifest.saved_work
        self.manifest.saved_work = {name: known.get(name) or file_digest(self.path / name) for name in names}
        self._commit(source, files, True, to_jsonable(result or {}))

    @contextmanager
    def updating(self) -> Iterator[Path]:
        """Yield an empty folder, whose files are then added to the results or replace them one by one."""
        source = self.stage.root / f"update-{uuid.uuid4().hex[:6]}"
        source.mkdir()
        yield source
        self._commit(source, publishing.plan(self.path, self.kind, self.manifest, source), False, None)
        delete(source)

    def remove(self, names: Iterable[str]) -> None:
        """Remove results by name, in this order. Those that somebody has changed stay."""
        names = list(names)
        publishing.remove_results(self.path, self.kind, self.manifest.files, names)
        gone = set(names)
        self.manifest.files = {
            name: digest for name, digest in self.manifest.files.items() if name not in gone
        }
        self.manifest.write(self.path)

    def remove_saved_work(self, within: Iterable[Path]) -> None:
        """Remove the visible saved work in these folders. A file that somebody has changed stays."""
        folders = set(within)
        names = glob_names(self.path, self.kind.saved_work)
        names = [name for name in names if folders & set((self.path / name).parents)]
        digests = {
            name: self.manifest.saved_work.get(name) or file_digest(self.path / name) for name in names
        }
        publishing.remove_results(self.path, self.kind, digests, names)
        for name in names:
            if not (self.path / name).exists():
                self.manifest.saved_work.pop(name, None)
        self.manifest.write(self.path)

    def _commit(self, source: Path, files: dict[str, str], replace_all: bool, result: Any) -> None:
        name = source.relative_to(self.path / HIDDEN).as_posix()
        self.manifest.pending = pending = Pending(name, files, replace_all, result)
        self.manifest.write(self.path)
        self._finish_publishing(pending)

    def _finish_publishing(self, pending: Pending) -> None:
        publishing.carry_out(self.path, self.kind, self.manifest, pending)
        if pending.replace_all:
            delete(self.work)

    def _read_manifest(self) -> Manifest:
        manifest = self.kind.read_manifest(self.path)
        if manifest is None and self.path.exists() and (self.path.is_file() or self._visible_entries()):
            cause = (
                f"exists, and is not a folder that mmhen {self.kind.command} wrote. Choose another folder."
            )
            raise InputError(cause, code="not_our_output", path=self.path)
        return manifest or Manifest(command=self.kind.command)

    def _visible_entries(self) -> list[Path]:
        return [
            path for path in self.path.iterdir() if path.name != HIDDEN and not publishing.is_litter(path)
        ]

    def _check_free(self) -> None:
        if self.resume or self.overwrite:
            return
        overwrite = option_name("overwrite", True)
        unfinished = self.manifest.result is None or self.manifest.pending
        if self.manifest.fingerprint and unfinished and self._has_saved_work():
            resume = option_name("resume", True)
            cause = (
                f"contains an unfinished run. Pass {resume} to continue it, or {overwrite} to start again."
            )
            raise InputError(cause, code="unfinished", path=self.path, option="resume")
        results = [self.kind.marker] if self.manifest.pending else self.manifest.files
        if any((self.path / name).exists() for name in results):
            cause = f"already exists. Choose another place, or pass {overwrite} to replace its results."
            raise InputError(cause, code="exists", path=self.path, option="overwrite")

    def _check_unchanged(self) -> None:
        """Refuse now what `publish` would refuse after all the work."""
        changed = [
            self.path / name
            for name, digest in self.manifest.files.items()
            if (self.path / name).exists()
            and not publishing.is_editable(name, self.kind)
            and not is_ours(self.path, name, digest)
        ]
        if changed:
            raise InputError(*map(publishing.user_file_problem, changed))

    def _has_saved_work(self) -> bool:
        hidden = (path for path in self.work.rglob("*") if not publishing.is_litter(path))
        return any(map(Path.is_file, hidden)) or bool(glob_names(self.path, self.kind.saved_work))

    def _remove_partials(self) -> None:
        """An output folder inside this one has its own lock, and another run may be writing it."""
        for parent, folders, files in os.walk(self.path):
            delete(*(Path(parent, name) for name in folders + files if name.startswith(PARTIAL)))
            folders[:] = [name for name in folders if not os.path.lexists(Path(parent, name, HIDDEN))]

    def _delete_stages(self) -> None:
        # What is on the disk decides, since writing the manifest may be what failed.
        manifest = self.kind.read_manifest(self.path)
        if not (manifest and manifest.pending):
            delete(*(self.path / HIDDEN).glob(f"{_STAGE}*"))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """The system frees the lock when its holder dies."""
        hidden = self.path / HIDDEN
        created = [path for path in (self.path, *self.path.parents) if not path.exists()]
        hidden.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(hidden / "lock", blocking=False, thread_local=False)
        try:
            lock.acquire()
        except filelock.Timeout as error:
            cause = "another run is writing to it. Wait for that run to finish, or choose another folder."
            raise InputError(cause, code="busy", path=self.path) from error
        except OSError as error:
            # Some network disks have no locks.
            if error.errno not in _NO_LOCKS:
                raise
        try:
            yield
        finally:
            unused = not (hidden / "manifest.json").exists() or self._is_empty()
            lock.release()
            if unused:
                delete(hidden / "manifest.json", hidden / "lock", self.work)
                publishing.remove_empty_folders([hidden, *created])

    def _is_empty(self) -> bool:
        stages = list((self.path / HIDDEN).glob(f"{_STAGE}*"))
        return not (stages or self._visible_entries() or self._has_saved_work())


def _is_same(one: Path, other: Path) -> bool:
    """For resolved paths. macOS takes Pen1 and pen1 for one name, and resolving keeps either spelling."""
    if fold_case(str(one)) != fold_case(str(other)):
        return False
    return one == other or (one.exists() and other.exists() and one.samefile(other))
