"""A result that is one file. A hidden file beside it has its digest, which shows whether it was changed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import msgspec

from mmhen.errors import InputError, option_name
from mmhen.io.atomic import move, remove_partials_of, temporary_beside
from mmhen.io.digest import file_digest
from mmhen.io.files import read_record, write_json
from mmhen.jobs.manifest import HIDDEN, VERSION
from mmhen.jobs.publishing import user_file_problem
from mmhen.progress import notice


class _Record(msgspec.Struct):
    version: int
    digests: list[str]
    """Two while one version of the file replaces another."""


@dataclass(frozen=True)
class OutputFile:
    path: Path
    overwrite: bool = False
    hand_edited: bool = False
    """People work in files of this kind. One of unknown origin then stays, where another is renamed."""

    def check(self) -> None:
        """Refuse, before the work is done, a file that may not be replaced."""
        if not os.path.lexists(self.path):
            return
        if self.path.is_dir():
            raise InputError("is a folder. Give the name of a file.", code="not_our_output", path=self.path)
        if not self.overwrite:
            cause = f"already exists. Choose another place, or pass {option_name('overwrite', True)}."
            raise InputError(cause, code="exists", path=self.path, option="overwrite")
        if (digests := self._recorded()) and file_digest(self.path) not in digests:
            raise InputError(user_file_problem(self.path))

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield a path in the same folder to write to. It becomes the file if the block ends well."""
        self.check()
        remove_partials_of(self.path)
        with temporary_beside(self.path) as temporary:
            yield temporary
            self.check()
            new = file_digest(temporary)
            old = file_digest(self.path)
            if old not in ("", new, *self._recorded()):
                self._set_aside()
            self._record([old, new] if old else [new])
            move(temporary, self.path)
        self._record([new])

    @property
    def _record_path(self) -> Path:
        return self.path.with_name(f".{self.path.name}{HIDDEN}")

    def _record(self, digests: list[str]) -> None:
        write_json(self._record_path, {"version": VERSION, "digests": digests})

    def _recorded(self) -> list[str]:
        with suppress(InputError):
            return read_record(self._record_path, _Record, VERSION).digests
        return []

    def _set_aside(self) -> None:
        if self.hand_edited:
            raise InputError(user_file_problem(self.path))
        names = (self.path.with_suffix(f".replaced-{number}{self.path.suffix}") for number in count(1))
        aside = move(self.path, next(name for name in names if not os.path.lexists(name)))
        notice(f"{self.path} may contain your work, so it was renamed to {aside.name}.")
