"""The folder that `mmhen compare` writes."""

from collections.abc import Sequence
from pathlib import Path

from mmhen.evaluation.score_file import has_format
from mmhen.io.files import check_record_version, read_json
from mmhen.jobs.manifest import FolderKind, Manifest, released_files

MARKER = "comparison.json"
FORMAT = "mmhen comparison"
VERSION = 1

_RELEASED_TABLES = ("report.html", "table.md", "table.tex", "table.csv", "classes.csv")
_RELEASED_FIGURES = (
    "differences",
    "side_by_side",
    "precision_recall",
    "classes",
    "confusion",
    "ap_by_epoch",
    "losses",
)


def read_released_comparison(folder: Path, added_later: Sequence[str] = ()) -> Manifest | None:
    """`added_later` names the files that another command wrote into the finished folder."""
    if not has_format(folder / MARKER, FORMAT):
        return None
    check_record_version(read_json(folder / MARKER), VERSION, folder / MARKER)
    figures = [f"figures/{name}{suffix}" for name in _RELEASED_FIGURES for suffix in (".png", ".pdf")]
    files = released_files(folder, MARKER, [MARKER, *_RELEASED_TABLES, *figures])
    for name in added_later:
        files |= released_files(folder, name, [name])
    return Manifest(files=files, result={})


COMPARISON = FolderKind("compare", MARKER, read_released_comparison)
