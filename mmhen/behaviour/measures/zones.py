"""The time that the birds spent in and near each zone."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mmhen.behaviour.measures.base import ANY_CLASS, Measure, Tables
from mmhen.report.tables import Section
from mmhen.structures import Mask

if TYPE_CHECKING:
    from mmhen.behaviour.report.page import ReportPage
    from mmhen.behaviour.study import Study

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
                is_shown = where == "inside" or self._shows_surroundings(zone)
                for name, labels in self._label_groups().items():
                    seconds, area = context.places.around(zone, labels, distance_px)
                    seconds = seconds if is_shown else math.nan
                    at_once = context.series.at_once[labels]
                    seconds_anywhere = float((at_once * np.arange(at_once.shape[1])).sum())
                    share = seconds / seconds_anywhere if seconds_anywhere else math.nan
                    # In a slanted view, a share of the picture is no share of the floor.
                    area = math.nan if context.slant else area
                    rows.append((zone, where, name, observed_s, seconds, math.nan, share, area))
        return {"zones": pd.DataFrame(rows, columns=COLUMNS)} if rows else {}

    def _shows_surroundings(self, zone: str) -> bool:
        """After a bump, the floor near a zone may have left the picture although the zone has not."""
        context = self.context
        if not (context.survey and context.survey.camera.moves):
            return True
        distance_px = context.places.bird_size()[1] if math.isnan(context.near_px) else context.near_px
        near = Mask.from_pixels(context.places.pixels_near(zone, distance_px))
        return context.survey.camera.keeps_in_view(near, context.observed.edges)

    @staticmethod
    def cautions(study: "Study") -> list[str]:
        return [
            f"{one.recording.name}: after the camera moved, some of the floor near {', '.join(lost)} was out "
            "of view. So only the time inside is given."
            for one in study.measures
            if (table := one.tables.get("zones")) is not None
            and (lost := table.loc[table["bird_seconds"].isna(), "zone"].unique().tolist())
        ]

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
