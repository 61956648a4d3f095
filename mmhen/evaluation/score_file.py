"""The JSON file to which `test` and `score` write their scores."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmhen.errors import InputError
from mmhen.io.files import read_json, write_json
from mmhen.jobs.output_file import OutputFile

FORMAT = "mmhen scores"


@dataclass(frozen=True)
class ScoreFile:
    """It replaces only earlier scores or an empty file, so a wrong name cannot cost labels or results."""

    path: Path
    overwrite: bool = False

    def check(self) -> None:
        """Refuse, before the work is done, a file that may not be replaced."""
        if self._is_empty():
            return
        if self.path.exists() and not has_format(self.path, FORMAT):
            cause = "exists, and is not an earlier file of scores. Choose another file name."
            raise InputError(cause, code="not_our_output", path=self.path)
        OutputFile(self.path, self.overwrite).check()

    def write(self, content: dict[str, Any]) -> None:
        self.check()
        if self._is_empty():
            self.path.unlink()
        with OutputFile(self.path, self.overwrite).writing() as temporary:
            write_json(temporary, content, indent=1)

    def _is_empty(self) -> bool:
        return self.path.is_file() and not self.path.stat().st_size


def has_format(path: Path, name: str) -> bool:
    """Whether the file is a JSON object whose `format` is `name`."""
    try:
        content = read_json(path) if path.is_file() else None
    except InputError:
        return False
    return isinstance(content, dict) and content.get("format") == name
