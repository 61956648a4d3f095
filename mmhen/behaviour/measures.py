"""Every behaviour measure of one recording, gathered in one pass over its tracked birds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from mmhen.behaviour.bout_finder import BoutFinder
from mmhen.behaviour.bouts import BoutRule
from mmhen.behaviour.budget import Budget, median_length
from mmhen.behaviour.places import GRID_PX, Places
from mmhen.behaviour.series import Series
from mmhen.recordings.clock import seconds_of_day
from mmhen.structures import Detections, Mask, Recording

ANY_CLASS = "any class"
LENGTH_EDGES_S = (0, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, math.inf)
_SHORT_S = 1800
"""A recording up to this long is followed second by second, and a longer one minute by minute."""


@dataclass
class Measures:
    recording: Recording
    tables: dict[str, pd.DataFrame]
    """By the name of the CSV file, without the columns that name the recording."""
    shown: np.ndarray
    """For each row of the bouts table: a moment in it, and the bird's box then."""
    density: dict[str, np.ndarray]
    zones: Mapping[str, Mask]
    step_s: float
    """That of the `timeline` and `activity` tables."""
    background: Path | None = None
    thumbnails: dict[int, Path] = field(default_factory=dict)
    """By row of the bouts table."""
    own_ids: bool = False
    """The identities came with the detections."""
    excludes: bool = False
    """Birds in some part of the frame were left out."""


class MeasureCollector:
    """Takes blocks in order of time, each bird with its id. `behaviours` are the classes to measure."""

    def __init__(
        self,
        recording: Recording,
        classes: Sequence[str],
        behaviours: Sequence[str],
        rule: BoutRule,
        zones: Mapping[str, Mask],
        counted: np.ndarray,
    ) -> None:
        self._excludes = not counted.all()
        self.recording, self.classes, self.zones = recording, classes, zones
        self._labels = [classes.index(name) for name in behaviours]
        self._short = sum(clip.length_s for clip in recording.clips) <= _SHORT_S
        phase_s = seconds_of_day(recording.start) if recording.start else 0
        self._finder = BoutFinder(rule, self._labels)
        self._series = Series(classes, recording.birds, 1 if self._short else 10, phase_s)
        self._places = Places(counted, len(classes), zones)

    @property
    def frames(self) -> int:
        return self._series.frames

    def add(self, block: Detections) -> None:
        for part in self._finder, self._series, self._places:
            part.add(block)

    def finish(
        self, wanted_s: float, sigma_px: float | None = None, near_px: float | None = None
    ) -> Measures:
        """`wanted_s` is the time that should have been observed. The distances default to the birds' size."""
        width, length = self._places.bird_size()
        sigma_px, near_px = sigma_px or width / 2, length if near_px is None else near_px
        found, spans = self._finder.finish(), np.array(self._finder.spans)
        observed_s, step_s = float(np.diff(spans).sum()), 1 if self._short else 60
        bouts, steps = self._bouts(found, spans, near_px), self._series.sums(step_s)
        flock = self._series.flock(steps.sum().to_frame().T)
        flock.insert(1, "unobserved_s", max(0, wanted_s - observed_s))
        flock.insert(0, "birds", self.recording.birds)
        tables = {
            "recordings": flock.assign(frames=self.frames, sigma_px=sigma_px, near_px=near_px),
            "observed": pd.DataFrame(
                {"start_s": spans[:, 0], "end_s": spans[:, 1], "duration_s": np.diff(spans)[:, 0]}
            ),
            "bouts": bouts,
            "budget": self._budget(bouts, observed_s),
            "bout_lengths": self._lengths(bouts),
            "at_once": self._at_once(observed_s),
            "hourly": self._series.shares(self._labels, 3600),
            "daily": self._series.shares(self._labels, 86_400),
            "timeline": self._timeline(steps),
            "activity": self._series.flock(steps).rename_axis("start_s").reset_index(),
            "sensitivity": self._sensitivity(),
            "zones": self._zones(observed_s, near_px),
        }
        density = {self.classes[label]: self._places.density([label], sigma_px) for label in self._labels}
        if len(self.classes) > 1:
            density[ANY_CLASS] = self._places.density(range(len(self.classes)), sigma_px)
        shown = np.column_stack([found["shown_s"], found["box"]])
        return Measures(self.recording, tables, shown, density, self.zones, step_s, excludes=self._excludes)

    def _bouts(self, found: np.ndarray, spans: np.ndarray, near_px: float) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "behaviour": np.array(self.classes, dtype=object)[found["label"]],
                "track_id": found["track"],
                "start_s": found["start_s"],
                "end_s": found["end_s"],
                "duration_s": found["end_s"] - found["start_s"],
                "cut_start": found["start_s"] <= spans[found["span"], 0],
                "cut_end": found["end_s"] >= spans[found["span"], 1],
                "x": found["x"].round(1),
                "y": found["y"].round(1),
                "zone": self._places.nearest_zones(np.column_stack([found["x"], found["y"]]), near_px),
            }
        )

    def _per_hen(self, count: int, total_s: float) -> dict[str, float]:
        """Always by the flock's size: a tracker makes many more ids than there are hens."""
        return {
            "bouts": count,
            "minutes_per_hen": total_s / 60 / self.recording.birds,
            "bouts_per_hen": count / self.recording.birds,
            "minutes_per_bout": total_s / 60 / count if count else math.nan,
        }

    def _budget(self, bouts: pd.DataFrame, observed_s: float) -> pd.DataFrame:
        rows, hen_hours = [], self.recording.birds * observed_s / 3600
        for share in self._series.shares(self._labels, None).to_dict("records"):
            own = bouts.loc[bouts["behaviour"] == share["behaviour"], ["duration_s", "cut_start", "cut_end"]]
            durations, cut_start, cut_end = (own[column].to_numpy() for column in own)
            budget = Budget.of(durations)
            per_hen = self._per_hen(budget.count, budget.total_s)
            rows.append(
                {"behaviour": share["behaviour"], "birds": self.recording.birds, "observed_s": observed_s}
                | per_hen
                | {"minutes_per_hen_per_hour": budget.total_s / 60 / hen_hours}
                # A bout that was already under way would raise the rate of short recordings.
                | {"onsets_per_hen_per_hour": int((~cut_start).sum()) / hen_hours}
                | {"total_s": budget.total_s, "sd_bout_s": budget.sd_s}
                | {"median_bout_s": median_length(durations, cut_start, cut_end)}
                | {"cut_bouts": int((cut_start | cut_end).sum())}
                | {name: share[name] for name in ("share", "share_low", "share_high")}
            )
        return pd.DataFrame(rows)

    def _lengths(self, bouts: pd.DataFrame) -> pd.DataFrame:
        rows = []
        for label in self._labels:
            own = bouts.loc[bouts["behaviour"] == self.classes[label], ["duration_s", "cut_start", "cut_end"]]
            lengths = own["duration_s"].round(3)
            every, cut = (
                np.histogram(part, LENGTH_EDGES_S)[0]
                for part in (lengths, lengths[own["cut_start"] | own["cut_end"]])
            )
            uppers = [*LENGTH_EDGES_S[1:-1], math.nan]
            rows += [
                (self.classes[label], *row) for row in zip(LENGTH_EDGES_S, uppers, every, cut, strict=False)
            ]
        return pd.DataFrame(rows, columns=["behaviour", "from_s", "under_s", "bouts", "cut_bouts"])

    def _at_once(self, observed_s: float) -> pd.DataFrame:
        rows = [
            (self.classes[label], count, seconds, seconds / observed_s)
            for label in self._labels
            for count, seconds in enumerate(np.trim_zeros(self._series.at_once[label], "b"))
        ]
        return pd.DataFrame(rows, columns=["behaviour", "birds_at_once", "seconds", "share_of_time"])

    def _timeline(self, steps: pd.DataFrame) -> pd.DataFrame:
        observed = steps["observed_s"].to_numpy()
        parts = [
            {"behaviour": self.classes[label], "start_s": steps.index, "observed_s": observed}
            | {"share": steps[label].to_numpy() / observed / self.recording.birds}
            for label in self._labels
        ]
        return pd.concat(map(pd.DataFrame, parts), ignore_index=True)

    def _sensitivity(self) -> pd.DataFrame:
        rows = []
        for label in self._labels:
            for rule in self._finder.rules:
                count, total_s = self._finder.totals[rule, label]
                setting = {"max_gap_s": rule.max_gap_s, "min_bout_s": rule.min_bout_s}
                rows.append({"behaviour": self.classes[label]} | setting | self._per_hen(int(count), total_s))
        return pd.DataFrame(rows)

    def _zones(self, observed_s: float, near_px: float) -> pd.DataFrame:
        groups = {self.classes[label]: [label] for label in self._labels}
        if len(self.classes) > 1:
            groups[ANY_CLASS] = list(range(len(self.classes)))
        rows = []
        for zone in self.zones:
            for where, reach_px in ("inside", 0), ("near", near_px):
                for name, labels in groups.items():
                    seconds, area = self._places.around(zone, labels, reach_px)
                    at_once = self._series.at_once[labels]
                    anywhere = float((at_once * np.arange(at_once.shape[1])).sum())
                    minutes = seconds / 60 / self.recording.birds
                    share = seconds / anywhere if anywhere else math.nan
                    rows.append((zone, where, name, observed_s, seconds, minutes, share, area))
        columns = ["zone", "where", "behaviour", "observed_s", "bird_seconds", "minutes_per_hen"]
        return pd.DataFrame(rows, columns=[*columns, "share_of_behaviour", "share_of_area"])


def density_table(measures: Measures) -> pd.DataFrame:
    """A row a class and cell, by the cell's centre. Cells with next to nothing are left out."""
    parts = []
    for name, cells in measures.density.items():
        rows, columns = np.nonzero(cells >= 1e-5)
        centres = {"x": columns * GRID_PX + GRID_PX // 2, "y": rows * GRID_PX + GRID_PX // 2}
        parts.append(pd.DataFrame({"behaviour": name, **centres, "bird_seconds": cells[rows, columns]}))
    return pd.concat(parts, ignore_index=True)
