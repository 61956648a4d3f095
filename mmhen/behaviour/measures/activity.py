"""The activity index, the birds in view and the huddles, over time."""

from typing import TYPE_CHECKING

from mmhen.behaviour.measures.base import Measure, Tables
from mmhen.report.tables import Section

if TYPE_CHECKING:
    from mmhen.behaviour.report.page import ReportPage


class Activity(Measure):
    def tables(self) -> Tables:
        series = self.context.series
        return {
            "activity": series.flock(series.sums(self.context.step_s)).rename_axis("start_s").reset_index()
        }

    @staticmethod
    def sections(page: "ReportPage") -> list[Section]:
        return page.activity_sections()
