"""What `test`, `score`, `compare` and `reproduce` share: some flags, and scores in the terminal."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mmhen.cli.console import print_table, say

if TYPE_CHECKING:
    from mmhen.evaluation.scores import Scores
    from mmhen.report.tables import Table

JSON_FLAGS = (
    click.Option(["--json"], metavar="FILE", help="Also write all the scores to this file."),
    click.Option(["--overwrite"], is_flag=True, help="Replace an earlier file of scores."),
)


def run_and_print(run: Callable[[], "Scores"], json: str | None, overwrite: bool) -> None:
    """Print the scores that `run` returns, and write them to `json`. That file is checked first."""
    from mmhen.evaluation.score_file import ScoreFile

    file = ScoreFile(Path(json), overwrite) if json else None
    if file:
        file.check()
    scores = run()
    print_scores(scores)
    if file:
        file.write(scores.to_json())
        say(f"\nWrote {file.path}")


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
