"""The time that the birds spent in and near each zone."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mmhen.behaviour.measures.base import ANY_CLASS, Measure, Tables
from mmhen.report.tables import Section

if TYPE_CHECKING:
    from mmhen.behaviour.report.page import ReportPage

COLUMNS = (
    *("zone", "where", "behaviour", "observed_s", "bird_seconds", "minutes_per_hen"),
    *("share_of_behaviour", "share_of_area"),
)


class ZoneUse(Measure):
    def tables(self) -> Tables:
        """`PenBudget` fills in `minutes_per_hen`."""
        context = self.context
        observed_s = context.observed.total_s
        rows = []
        for zone in context.zones:
            for where, distance_px in ("inside", 0), ("near", context.near_px):
                for name, labels in self._label_groups().items():
                    seconds, area = context.places.around(zone, labels, distance_px)
                    at_once = context.series.at_once[labels]
                    seconds_anywhere = float((at_once * np.arange(at_once.shape[1])).sum())
                    share = seconds / seconds_anywhere if seconds_anywhere else math.nan
                    # In a slanted view, a share of the picture is no share of the floor.
                    area = math.nan if context.slant else area
                    rows.append((zone, where, name, observed_s, seconds, math.nan, share, area))
        return {"zones": pd.DataFrame(rows, columns=COLUMNS)} if rows else {}

    def _label_groups(self) -> dict[str, list[int]]:
        """A huddle is an unknown number of birds, so it is not added to the single ones."""
        context = self.context
        groups = context.label_groups
        if ANY_CLASS in groups:
            groups[ANY_CLASS] = context.single_labels
        return groups

    @staticmethod
    def sections(page: "ReportPage") -> list[Section]:
        return page.zone_sections()
