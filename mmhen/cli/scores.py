"""What `test`, `score` and `compare` share: their options, and scores in the terminal."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mmhen.cli.console import print_table, say
from mmhen.errors import InputError
from mmhen.io.files import read_json, write_json
from mmhen.io.partials import refuse_existing

if TYPE_CHECKING:
    from mmhen.evaluation.scores import Scores
    from mmhen.report.tables import Table

Birds = Annotated[int | None, typer.Option(help="The flock size, for specificity and accuracy.")]
JsonFile = Annotated[Path | None, typer.Option("--json", help="Also write every figure to this file.")]
Names = Annotated[
    Path | None, typer.Option(help="A data.yaml that says what the results' class numbers mean.")
]
Split = Annotated[str, typer.Option(help="train, val or test.")]


def print_scores(scores: "Scores") -> None:
    from mmhen.evaluation.report.scores import describe_test_set, score_tables

    say(describe_test_set(scores))
    say()
    for table in score_tables(scores):
        show_table(table)


def show_table(table: "Table") -> None:
    print_table(table.header, table.rows, table.title)
    for note in table.notes:
        say(note)


def refuse_json_file(path: Path | None, overwrite: bool) -> None:
    """Even --overwrite replaces only earlier scores, so a slip cannot cost the labels or the results."""
    if path is None or not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    if (
        not path.is_file()
        or not isinstance(old := read_json(path), dict)
        or old.get("format") != "mmhen scores"
    ):
        raise InputError(f"{path}: exists, and is no earlier file of scores. Give --json another file name.")
    refuse_existing(path, overwrite)


def save_scores(scores: "Scores", path: Path | None) -> None:
    if path:
        write_json(path, scores.to_json(), indent=1)
        say(f"\nWrote {path}")
