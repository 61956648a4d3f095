"""A run folder: what one training wrote."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmhen.errors import InputError
from mmhen.io.atomic import delete
from mmhen.io.files import check_version, read_json, write_json, write_text
from mmhen.io.partials import partial_for
from mmhen.progress import notice

if TYPE_CHECKING:
    import pandas as pd

RUN_FILE = "run.json"
VERSION = 1
_HEADER: dict[str, Any] = {"format": "mmhen run", "version": VERSION}
_LOCKED_HERE: set[Path] = set()


def is_run(path: Path) -> bool:
    return (path / RUN_FILE).is_file()


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def best(self) -> Path:
        return self.folder / "best.pth"

    @property
    def last(self) -> Path:
        return self.folder / "last.pth"

    @property
    def curves(self) -> Path:
        return self.folder / "curves.png"

    @property
    def info(self) -> dict[str, Any]:
        path = self.folder / RUN_FILE
        info = read_json(path)
        ours = isinstance(info, dict) and info.get("format") == _HEADER["format"]
        if not (ours and isinstance(info.get("version"), int)):
            raise InputError(
                f"{path}: does not describe an mmhen run. Give the folder that mmhen train wrote."
            )
        check_version(info["version"], VERSION, path)
        return info

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes from training here. The system lets go when this one dies."""
        folder = self.folder.resolve()
        if folder in _LOCKED_HERE:
            yield
            return
        with partial_for(folder) as claim:
            if claim.rival:
                raise InputError(f"{self.folder}: another process is training here. Wait for it, or stop it.")
            _LOCKED_HERE.add(folder)
            try:
                yield
            finally:
                _LOCKED_HERE.remove(folder)

    def begin(self, **fields: Any) -> None:
        """Clear away an earlier run, in an order that leaves a sound run whenever it is cut short."""
        if is_run(self.folder):
            self.update(status="running")
            self.last.unlink(missing_ok=True)
            delete(*(path for path in self.folder.iterdir() if path.name != RUN_FILE))
        write_json(self.folder / RUN_FILE, _HEADER | {"status": "running"} | fields, indent=2)

    def update(self, **fields: Any) -> None:
        earlier = self.info if is_run(self.folder) else _HEADER
        write_json(self.folder / RUN_FILE, earlier | fields, indent=2)

    def history(self) -> "pd.DataFrame":
        """A row a validation."""
        # Here, since an exported model runs in 40 MB less without it.
        import pandas as pd

        path = self.folder / "history.csv"
        if not path.is_file():
            raise InputError(
                f"{self.folder}: has not reached its first validation. Go on with train --resume."
            )
        return pd.read_csv(path)

    def write_history(self, rows: Sequence[Mapping[str, float | None]]) -> None:
        import pandas as pd

        text = pd.DataFrame(rows).to_csv(index=False, float_format="%.6g", lineterminator="\n")
        write_text(self.folder / "history.csv", text)


def find_checkpoint(model: Path) -> Path:
    """The checkpoint that a MODEL argument stands for."""
    path = Run(model).best if model.is_dir() else model
    if path.is_file():
        if is_run(model) and Run(model).info.get("status") == "running":
            _warn_of_unfinished(model)
        return path
    if is_run(model):
        raise InputError(f"{model}: has no checkpoint yet. Go on with mmhen train --resume.")
    raise InputError(f"{model}: is no run folder and no checkpoint. Give the folder that mmhen train wrote.")


@cache
def _warn_of_unfinished(run: Path) -> None:
    notice(f"Warning: {run} is unfinished, so this is its best step so far. Go on with mmhen train --resume.")
