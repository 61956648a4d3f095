"""Scores in the terminal, for `test` and `score`."""

from typing import TYPE_CHECKING

from mmhen.cli.console import print_table, say

if TYPE_CHECKING:
    from mmhen.evaluation.scores import Scores
    from mmhen.report.tables import Table


def print_scores(scores: "Scores") -> None:
    from mmhen.report.scores import describe_test_set, score_tables

    say(describe_test_set(scores))
    say()
    for table in score_tables(scores):
        show_table(table)


def show_table(table: "Table") -> None:
    print_table(table.header, table.rows, table.title)
    for note in table.notes:
        say(note)
    if table.notes:
        say()
