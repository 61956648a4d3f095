"""A paper.yml: the tables of a paper, the config of each row, and the figures that the paper reports."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from mmhen.errors import InputError

VERSION = 1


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
    def title(self) -> str:
        word = self.slug.rstrip("0123456789")
        return f"{word.capitalize()} {self.slug.removeprefix(word)}".strip() + f": {self.caption}"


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
        content = yaml.safe_load(path.read_bytes()) or {}
        if int(content["version"]) > VERSION:
            raise InputError(f"{path}: was written for a newer mmhen. Upgrade mmhen.")
        tables = tuple(_table(table, path.parent) for table in content["tables"])
        paper = Paper(path.resolve().parent.name, str(content["title"]), tables)
    except (OSError, yaml.YAMLError, KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise InputError(
            f"{path}: is not a paper.yml ({cause}). Follow configs/preening/paper.yml."
        ) from error
    configs = {row.config for table in tables for row in table.rows if row.config}
    if len({config.stem for config in configs}) < len(configs) or len({t.slug for t in tables}) < len(tables):
        raise InputError(f"{path}: two configs or two tables share a name. Give each its own.")
    return paper


def _table(entry: dict[str, Any], folder: Path) -> PaperTable:
    rows = tuple(
        PaperRow(
            str(row["label"]),
            folder / row["config"] if row.get("config") else None,
            {name.replace(".", "_"): float(value) for name, value in (row.get("reported") or {}).items()},
        )
        for row in entry["rows"]
    )
    name = str(entry["id"]).lower()
    # It names a folder of the output.
    if not name.isalnum() or name in ("runs", "report"):
        raise ValueError(f"the id {name!r} is not one such as 4 or figure9")
    if len({row.label for row in rows}) < len(rows):
        raise ValueError(f"two rows of {name} share a label")
    return PaperTable(
        name, str(entry["caption"] or ""), tuple(c.replace(".", "_") for c in entry["columns"]), rows
    )
