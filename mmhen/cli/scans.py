from typing import TYPE_CHECKING

from mmhen.cli.console import print_table, say

if TYPE_CHECKING:
    import pandas as pd

_MAX_ROWS = 24


def print_corrected(corrected: "pd.DataFrame") -> None:
    """From the rows of corrected.csv."""
    from mmhen.validation.scans.report import corrected_table

    table = corrected_table(corrected)
    say("\nCorrected by your scans:")
    print_table(
        table.header,
        [[cell.replace("\n", " (") + ")" * ("\n" in cell) for cell in row] for row in table.rows[:_MAX_ROWS]],
    )
    if len(table.rows) > _MAX_ROWS:
        say("corrected.csv has the other rows.")
