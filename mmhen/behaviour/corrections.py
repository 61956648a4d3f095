"""What a study is given when a person's scans have checked it. `validation` makes it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import pandas as pd

from mmhen.report.tables import Section


class Corrections(Protocol):
    @property
    def scan_count(self) -> int:
        """The scans that were used."""

    @property
    def agreement(self) -> pd.DataFrame:
        """How well the model agreed with the person over all scans, with a row for each behaviour.

        Its columns are `behaviour`, `scans`, `person_share`, `model_share`, `bias` (the model's share less
        the person's), `concordance` (Lin's, of the counts), the last two with `_low` and `_high`, and
        `mean_error_birds`.
        """

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """By the name of the CSV file."""

    @property
    def cautions(self) -> list[str]:
        """Why a figure is missing, and which scans were left out."""

    @property
    def method(self) -> str:
        """Sentences for the methods paragraph."""

    def of(self, names: Sequence[str]) -> pd.DataFrame:
        """The corrected shares of some rows of the budget together, such as all of one pen.

        Args:
            names: The rows' names, as in the column `recording` of budget.csv.

        Returns:
            A row for each behaviour, which is the index. `corrected_share`, `corrected_low` and
            `corrected_high` hold for the time that the `scans` cover, and are NaN if those give no figure.
            `scanned_share` is that time as a share of the observed time.
        """

    def sections(self, figures: Path) -> list[Section]:
        """The details for the report."""
