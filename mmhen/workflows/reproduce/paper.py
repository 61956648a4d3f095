"""A paper.yml: the tables of a paper, the config of each row, and the figures that the paper reports."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

from mmhen.errors import BadValueError, InputError
from mmhen.evaluation.scores import METRICS
from mmhen.io.files import check_version
from mmhen.io.model.configs import CONFIGS
from mmhen.io.text import clean_text
from mmhen.io.yaml_text import NOTHING, load_yaml

VERSION = 1
MAX_ROWS = 500
TIME = "ms_per_image"
"""The one column that is no metric of the scorer."""


@dataclass(frozen=True)
class PaperRow:
    label: str
    config: Path | None
    """None for a model that is trained by another tool."""
    reported: dict[str, float]


@dataclass(frozen=True)
class PaperTable:
    id: str
    caption: str
    columns: tuple[str, ...]
    """The scorer's names, such as `segm_AP`."""
    rows: tuple[PaperRow, ...]

    @property
    def slug(self) -> str:
        return f"table{self.id}" if self.id.isdigit() else self.id

    @property
    def number(self) -> str:
        """Such as "Table 4" or "Figure 9"."""
        word = self.slug.rstrip("0123456789")
        return f"{word.capitalize()} {self.slug.removeprefix(word)}".strip()

    @property
    def title(self) -> str:
        return f"{self.number}: {self.caption}"


@dataclass(frozen=True)
class Paper:
    name: str
    title: str
    tables: tuple[PaperTable, ...]

    def select_tables(self, ids: list[str]) -> list[PaperTable]:
        """The tables that `ids` name, or all. Table 4 is `4` or `table4`, and Figure 9 `9` or `figure9`."""
        known = {name: table.id for table in self.tables for name in (table.slug, table.id)}
        typed = [name.lower().replace(" ", "") for name in ids]
        found = [known.get(name) or known.get(f"figure{name}") for name in typed]
        if None in found:
            listed = ", ".join(f"{table.id} ({table.caption})" for table in self.tables)
            cause = f"{self.name} has no such table. It has {listed}."
            raise InputError(cause, code="unknown_name", option="tables", value=ids[found.index(None)])
        return [table for table in self.tables if not ids or table.id in found]

    @property
    def default_config(self) -> Path | None:
        """The config that is in the most tables. The paper's other rows are variants of it."""
        uses = Counter(row.config for table in self.tables for row in table.rows if row.config)
        return max(uses, key=uses.__getitem__, default=None)


class _RowEntry(msgspec.Struct, forbid_unknown_fields=True):
    """Unknown keys are refused, since a row with a misspelt `config` would look like another tool's."""

    label: str
    config: str = ""
    reported: dict[str, str] | str = ""


class _TableEntry(msgspec.Struct):
    id: str
    caption: str
    columns: Annotated[list[str], Meta(min_length=1)]
    rows: Annotated[list[_RowEntry], Meta(min_length=1)]


class _Header(msgspec.Struct):
    version: int


class _PaperFile(msgspec.Struct):
    title: str
    tables: Annotated[list[_TableEntry], Meta(min_length=1)]


def find_paper(name: Path) -> Paper:
    """One of ours by its name, or a paper.yml of the user's."""
    ours = {path.parent.name: path for path in sorted(CONFIGS.glob("*/paper.yml"))}
    path = ours.get(str(name)) or (name / "paper.yml" if name.is_dir() else name)
    if not path.is_file():
        cause = f"is not a paper. Choose {' or '.join(ours)}, or give a paper.yml."
        raise InputError(cause, code="not_found", path=name, option="paper")
    paper = read_paper(path)
    if unknown := sorted({column for table in paper.tables for column in table.columns} - {*METRICS, TIME}):
        cause = f"{', '.join(unknown)} is not a metric. Choose from {', '.join(METRICS)}, {TIME}."
        raise InputError(cause, code="unknown_name", path=path)
    return paper


def read_paper(path: Path) -> Paper:
    try:
        content = load_yaml(path)
        # The version comes first, since a newer file may have another shape.
        check_version(msgspec.convert(content, _Header, strict=False).version, VERSION, path)
        file = msgspec.convert(content, _PaperFile)
        tables = tuple(_to_table(table, path.parent) for table in file.tables)
    except BadValueError as error:
        raise InputError(str(error), code=error.code, path=path) from error
    except (msgspec.ValidationError, ValueError) as error:
        fault = " ".join(str(error).split())[:160]
        cause = f"is not a valid paper.yml ({fault}). Follow the example in configs/preening/paper.yml."
        raise InputError(cause, code="malformed", path=path) from error
    rows = [row for table in tables for row in table.rows]
    if len(rows) > MAX_ROWS:
        cause = f"has {len(rows)} rows, but the limit is {MAX_ROWS}. Split it."
        raise InputError(cause, code="too_large", path=path)
    configs = {row.config for row in rows if row.config}
    folders = {config.stem.casefold() for config in configs}
    if len(folders) < len(configs) or len({table.slug for table in tables}) < len(tables):
        cause = "two configs or two tables share a name. Give each its own name."
        raise InputError(cause, code="malformed", path=path)
    return Paper(path.resolve().parent.name, clean_text(file.title), tables)


def _to_table(entry: _TableEntry, folder: Path) -> PaperTable:
    rows = tuple(_to_row(row, folder) for row in entry.rows)
    name = clean_text(entry.id).lower()
    # It names a folder of the output.
    if not re.fullmatch(r"[a-z0-9]{1,40}", name) or name in ("runs", "report"):
        raise ValueError(f"the id {name!r} does not look like 4 or figure9")
    if len({row.label for row in rows}) < len(rows):
        raise ValueError(f"two rows of {name} share a label")
    columns = dict.fromkeys(clean_text(column).replace(".", "_") for column in entry.columns)
    return PaperTable(name, clean_text(entry.caption), tuple(columns), rows)


def _to_row(entry: _RowEntry, folder: Path) -> PaperRow:
    if not (label := clean_text(entry.label).strip()):
        raise ValueError("a row's label is empty")
    config = None if entry.config in NOTHING else folder / clean_text(entry.config)
    # Its stem names a folder of the output.
    if config and not re.fullmatch(r"\w(.{0,99}[^. ])?", config.stem):
        raise ValueError(f"the config of {label} is not a file name such as r101.py")
    if isinstance(entry.reported, str):
        if entry.reported not in NOTHING:
            raise ValueError(f"the reported figures of {label} have no metric names")
        return PaperRow(label, config, {})
    reported = {name.replace(".", "_"): float(value) for name, value in entry.reported.items()}
    if not all(map(math.isfinite, reported.values())):
        raise ValueError(f"a reported figure of {label} is not a number")
    return PaperRow(label, config, reported)
