"""A paper.yml: the tables of a paper, the config of each row, and the figures that the paper reports."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmhen.errors import BadValueError, InputError
from mmhen.io.files import check_version
from mmhen.io.text import clean_text
from mmhen.io.yaml_text import NOTHING, load_yaml

VERSION = 1
MAX_ROWS = 500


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

    def chosen(self, ids: list[str]) -> list[PaperTable]:
        """The tables that `ids` name, or all. Table 4 is `4` or `table4`, and Figure 9 `9` or `figure9`."""
        known = {name: table.id for table in self.tables for name in (table.slug, table.id)}
        typed = [name.lower().replace(" ", "") for name in ids]
        found = [known.get(name) or known.get(f"figure{name}") for name in typed]
        if None in found:
            listed = ", ".join(f"{table.id} ({table.caption})" for table in self.tables)
            raise InputError(
                f"--table {ids[found.index(None)]}: {self.name} has no such table. It has {listed}."
            )
        return [table for table in self.tables if not ids or table.id in found]

    @property
    def default_config(self) -> Path | None:
        """The config that stands in most tables, which the paper's other rows depart from."""
        uses = Counter(row.config for table in self.tables for row in table.rows if row.config)
        return max(uses, key=uses.__getitem__, default=None)


def read_paper(path: Path) -> Paper:
    try:
        content = load_yaml(path)
        check_version(int(content["version"]), VERSION, path)
        tables = tuple(_table(table, path.parent) for table in _listed(content, "tables"))
        paper = Paper(path.resolve().parent.name, clean_text(content["title"]), tables)
    except BadValueError as error:
        raise InputError(f"{path}: {error}") from error
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise InputError(
            f"{path}: is not a paper.yml ({cause[:160]}). Follow configs/preening/paper.yml."
        ) from error
    rows = [row for table in tables for row in table.rows]
    if len(rows) > MAX_ROWS:
        raise InputError(f"{path}: has {len(rows)} rows, and the limit is {MAX_ROWS}. Split it.")
    configs = {row.config for row in rows if row.config}
    folders = {config.stem.casefold() for config in configs}
    if len(folders) < len(configs) or len({table.slug for table in tables}) < len(tables):
        raise InputError(f"{path}: two configs or two tables share a name. Give each its own.")
    return paper


def _listed(entry: dict[str, Any], key: str) -> list[Any]:
    if not entry[key] or not isinstance(entry[key], list):
        raise ValueError(f"{key} lists nothing")
    return entry[key]


def _table(entry: dict[str, Any], folder: Path) -> PaperTable:
    rows = tuple(_row(row, folder) for row in _listed(entry, "rows"))
    name = clean_text(entry["id"]).lower()
    # It names a folder of the output.
    if not re.fullmatch(r"[a-z0-9]{1,40}", name) or name in ("runs", "report"):
        raise ValueError(f"the id {name!r} is not one such as 4 or figure9")
    if len({row.label for row in rows}) < len(rows):
        raise ValueError(f"two rows of {name} share a label")
    columns = dict.fromkeys(clean_text(column).replace(".", "_") for column in _listed(entry, "columns"))
    return PaperTable(name, clean_text(entry["caption"]), tuple(columns), rows)


def _row(entry: dict[str, Any], folder: Path) -> PaperRow:
    if not (label := clean_text(entry["label"]).strip()):
        raise ValueError("a row's label is empty")
    # A misspelt config would pass for a row of another tool.
    if unknown := entry.keys() - {"label", "config", "reported"}:
        raise ValueError(f"{min(unknown)} in the row {label} is not label, config or reported")
    config = None if entry.get("config") in NOTHING else folder / clean_text(entry["config"])
    # Its stem names a folder of the output.
    if config and not re.fullmatch(r"\w(.{0,99}[^. ])?", config.stem):
        raise ValueError(f"the config of {label} has no name such as r101.py")
    figures = {} if entry.get("reported") in NOTHING else entry["reported"]
    reported = {name.replace(".", "_"): float(value) for name, value in figures.items()}
    if not all(map(math.isfinite, reported.values())):
        raise ValueError(f"a reported figure of {label} is no number")
    return PaperRow(label, config, reported)
