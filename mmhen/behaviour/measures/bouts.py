"""Bouts, the time budget, the lengths of bouts, and how they depend on the bout rule."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mmhen.behaviour.bout_finder import BoutFinder
from mmhen.behaviour.budget import Budget, median_length
from mmhen.behaviour.measures.base import Measure, MeasureContext, Tables
from mmhen.report.tables import Section
from mmhen.structures import Detections

if TYPE_CHECKING:
    from mmhen.behaviour.report.page import ReportPage

LENGTH_EDGES_S = (0, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, math.inf)
_LENGTH_COLUMNS = ["duration_s", "cut_start", "cut_end"]


def bouts_table(found: np.ndarray, spans: np.ndarray, classes: Sequence[str]) -> pd.DataFrame:
    """From `BoutFinder.finish` and the edges of the observed spans."""
    return pd.DataFrame(
        {
            "behaviour": np.array(classes, dtype=object)[found["label"]],
            "track_id": found["track"],
            "start_s": found["start_s"],
            "end_s": found["end_s"],
            "duration_s": found["end_s"] - found["start_s"],
            "cut_start": found["start_s"] <= spans[found["span"], 0],
            "cut_end": found["end_s"] >= spans[found["span"], 1],
            "x": found["x"].round(1),
            "y": found["y"].round(1),
        }
    )


class Bouts(Measure):
    def __init__(self, context: MeasureContext) -> None:
        super().__init__(context)
        self._finder = BoutFinder(context.options.rule, context.labels)

    def add(self, block: Detections) -> None:
        self._finder.add(block)

    def tables(self) -> Tables:
        context = self.context
        found = self._found
        bouts = bouts_table(found, context.observed.edges, context.classes)
        bouts["zone"] = context.places.nearest_zones(
            np.column_stack([found["x"], found["y"]]), context.near_px
        )
        return {
            "bouts": bouts,
            "budget": self._budget(bouts),
            "bout_lengths": self._lengths(bouts),
            "sensitivity": self._sensitivity(),
        }

    def picture_data(self) -> dict[str, Any]:
        """For each bout, a moment in it and the bird's box at that moment."""
        return {"bout_examples": np.column_stack([self._found["example_s"], self._found["box"]])}

    @staticmethod
    def sections(page: "ReportPage") -> list[Section]:
        return [section for name in page.behaviours for section in page.behaviour_sections(name)]

    @cached_property
    def _found(self) -> np.ndarray:
        return self._finder.finish()

    def _per_hen(self, count: int, total_s: float) -> dict[str, float]:
        """Divides by the flock's size, since a tracker makes many more ids than there are hens."""
        birds = self.context.recording.birds
        return {
            "bouts": count,
            "minutes_per_hen": total_s / 60 / birds,
            "bouts_per_hen": count / birds,
            "minutes_per_bout": total_s / 60 / count if count else math.nan,
        }

    def _budget(self, bouts: pd.DataFrame) -> pd.DataFrame:
        birds = self.context.recording.birds
        observed_s = self.context.observed.total_s
        hen_hours = birds * observed_s / 3600
        rows = []
        for share in self.context.series.shares(self.context.labels, None).to_dict("records"):
            own = bouts.loc[bouts["behaviour"] == share["behaviour"], _LENGTH_COLUMNS]
            durations, cut_start, cut_end = (own[column].to_numpy() for column in own)
            budget = Budget.of(durations)
            rows.append(
                {
                    "behaviour": share["behaviour"],
                    "birds": birds,
                    "observed_s": observed_s,
                    **self._per_hen(budget.count, budget.total_s),
                    "minutes_per_hen_per_hour": budget.total_s / 60 / hen_hours,
                    # A bout that was already under way would raise the rate of short recordings.
                    "onsets_per_hen_per_hour": int((~cut_start).sum()) / hen_hours,
                    "total_s": budget.total_s,
                    "sd_bout_s": budget.sd_s,
                    "median_bout_s": median_length(durations, cut_start, cut_end),
                    "cut_bouts": int((cut_start | cut_end).sum()),
                    **{name: share[name] for name in ("share", "share_low", "share_high")},
                }
            )
        return pd.DataFrame(rows)

    def _lengths(self, bouts: pd.DataFrame) -> pd.DataFrame:
        upper_edges = [*LENGTH_EDGES_S[1:-1], math.nan]
        rows = []
        for label in self.context.labels:
            name = self.context.classes[label]
            own = bouts.loc[bouts["behaviour"] == name, _LENGTH_COLUMNS]
            lengths = own["duration_s"].round(3)
            counts = np.histogram(lengths, LENGTH_EDGES_S)[0]
            cut_counts = np.histogram(lengths[own["cut_start"] | own["cut_end"]], LENGTH_EDGES_S)[0]
            rows += [
                (name, *row) for row in zip(LENGTH_EDGES_S, upper_edges, counts, cut_counts, strict=False)
            ]
        return pd.DataFrame(rows, columns=["behaviour", "from_s", "under_s", "bouts", "cut_bouts"])

    def _sensitivity(self) -> pd.DataFrame:
        rows = []
        for label in self.context.labels:
            for rule in self._finder.rules:
                count, total_s = self._finder.totals[rule, label]
                rows.append(
                    {
                        "behaviour": self.context.classes[label],
                        "max_gap_s": rule.max_gap_s,
                        "min_bout_s": rule.min_bout_s,
                        **self._per_hen(int(count), total_s),
                    }
                )
        return pd.DataFrame(rows)
