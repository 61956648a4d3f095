"""How much of a recording was observed, and the flock's means over that time."""

import math
from typing import TYPE_CHECKING

import numpy as np

from mmhen.behaviour.measures.base import Measure, Tables
from mmhen.report.tables import Section
from mmhen.structures.spans import intersect_spans

if TYPE_CHECKING:
    from mmhen.behaviour.report.page import ReportPage


class ObservedTime(Measure):
    def tables(self) -> Tables:
        context = self.context
        series = context.series
        blank_s = math.nan
        if context.blank_spans is not None:
            blank_s = np.diff(intersect_spans(context.blank_spans, without=context.observed.edges)).sum()
        flock = series.flock(series.sums(context.step_s).sum().to_frame().T)
        flock.insert(0, "birds", context.recording.birds)
        flock.insert(2, "unobserved_s", max(0, context.wanted_s - context.observed.total_s))
        flock.insert(3, "blank_s", blank_s)
        return {
            "recordings": flock.assign(
                frames=series.frames, sigma_px=context.sigma_px, near_px=context.near_px
            ),
            "observed": context.observed.to_dataframe(),
        }

    @staticmethod
    def sections(page: "ReportPage") -> list[Section]:
        return [page.observed_section()]
