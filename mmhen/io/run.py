"""A run folder: what one training wrote."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from mmhen.errors import InputError
from mmhen.io.files import read_json, write_json, write_text

RUN_FILE = "run.json"
VERSION = 1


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
        if not isinstance(info, dict) or info.get("format") != "mmhen run":
            raise InputError(
                f"{path}: does not describe an mmhen run. Give the folder that mmhen train wrote."
            )
        if info["version"] > VERSION:
            raise InputError(f"{path}: was written by a newer mmhen. Upgrade mmhen.")
        return info

    def update(self, **fields: Any) -> None:
        earlier = self.info if is_run(self.folder) else {"format": "mmhen run", "version": VERSION}
        write_json(self.folder / RUN_FILE, earlier | fields, indent=2)

    def history(self) -> pd.DataFrame:
        """A row a validation."""
        path = self.folder / "history.csv"
        if not path.is_file():
            raise InputError(
                f"{self.folder}: has not reached its first validation. Go on with train --resume."
            )
        return pd.read_csv(path)

    def write_history(self, rows: Sequence[Mapping[str, float | None]]) -> None:
        text = pd.DataFrame(rows).to_csv(index=False, float_format="%.6g", lineterminator="\n")
        write_text(self.folder / "history.csv", text)


def checkpoint_of(model: Path) -> Path:
    """The checkpoint that a MODEL argument stands for."""
    path = Run(model).best if model.is_dir() else model
    if path.is_file():
        return path
    if is_run(model):
        raise InputError(f"{model}: has no checkpoint yet. Go on with mmhen train --resume.")
    raise InputError(f"{model}: is no run folder and no checkpoint. Give the folder that mmhen train wrote.")
