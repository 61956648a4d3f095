"""How many birds show each behaviour at once. `PenBudget` makes the shares, from the same series."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mmhen.behaviour.measures.base import Measure, Tables
from mmhen.report.tables import Section

if TYPE_CHECKING:
    from mmhen.behaviour.report.page import ReportPage


class TimeShares(Measure):
    def tables(self) -> Tables:
        return {"at_once": self._at_once()}

    @staticmethod
    def sections(page: "ReportPage") -> list[Section]:
        return [page.denominator_section()]

    def _at_once(self) -> pd.DataFrame:
        context = self.context
        observed_s = context.observed.total_s
        rows = [
            (context.classes[label], count, seconds, seconds / observed_s)
            for label in context.labels
            for count, seconds in enumerate(np.trim_zeros(context.series.at_once[label], "b"))
        ]
        return pd.DataFrame(rows, columns=["behaviour", "birds_at_once", "seconds", "share_of_time"])
