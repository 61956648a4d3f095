"""The report of `mmhen analyze`."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mmhen.behaviour.bouts import BoutRule
from mmhen.behaviour.measures import MEASURES
from mmhen.behaviour.measures.base import ANY_CLASS
from mmhen.behaviour.measures.collector import RecordingMeasures
from mmhen.behaviour.pen_budget import PenBudget
from mmhen.behaviour.report import charts, tables
from mmhen.behaviour.report.methods import describe_denominator, methods_section
from mmhen.behaviour.study import Study
from mmhen.behaviour.treatments import compare_treatments
from mmhen.report.html import write_report
from mmhen.report.tables import Picture, Section
from mmhen.structures.classes import is_bird_name

FIGURES = "figures"
_MAX_COLOURS = 8
_MAX_THUMBNAILS = 24
_MAPS_PER_FIGURE = 6
_MAX_MAPS = 24


def write_behaviour_report(path: Path, study: Study, summary: dict[str, Any]) -> None:
    """Also writes each figure beside it, as PNG and PDF. `summary` is the content of analysis.json."""
    page = ReportPage(study, summary, path.parent / FIGURES)
    warnings = [*summary["cautions"], *summary["unreadable"]]
    sections = [Section("Read first", text=warnings)] if warnings else []
    for measure in MEASURES:
        sections += measure.sections(page)
    sections.append(methods_section(study, summary))
    recordings = study.table("recordings")
    count = f"{len(recordings)} recordings" if len(recordings) > 1 else recordings["recording"].iloc[0]
    opening = f"{count}: {tables.format_length(recordings['observed_s'].sum())} observed."
    opening += " The footage is simulated. No real bird is shown." if summary["simulated"] else ""
    write_report(path, "Behaviour report", sections, opening)


class ReportPage:
    """What a measure is given to make its sections, and the sections of the built-in measures.

    Attributes:
        study: The tables of every recording.
        figures: The folder for figures.
        behaviours: The measured classes, without those that only name a bird.
        groups: The recordings that share a colour, by the name in the legend.
    """

    def __init__(self, study: Study, summary: dict[str, Any], figures: Path) -> None:
        self.study = study
        self.figures = figures
        self._classes = [*summary["classes"], ANY_CLASS]
        were_named = bool(summary["settings"]["behaviours"])
        self.behaviours = [name for name in summary["behaviours"] if were_named or not is_bird_name(name)]
        self.rule = BoutRule(summary["settings"]["max_gap_s"], summary["settings"]["min_bout_s"])
        self.groups: dict[str, list[RecordingMeasures]] = {}
        self._budget_groups: dict[str, list[PenBudget]] = {}
        for budget in study.budgets:
            if study.pens is not None and study.compared:
                name = budget.recording.columns[study.compared] or "not stated"
            else:
                name = budget.recording.name if len(study.budgets) <= _MAX_COLOURS else "all"
            self.groups.setdefault(name, []).extend(budget.views.measures)
            self._budget_groups.setdefault(name, []).append(budget)

    def observed_section(self) -> Section:
        has_gaps = any(
            len(one.tables["observed"]) > 1 or one.tables["recordings"]["unobserved_s"].iloc[0] > 1
            for one in self.study.measures
        )
        pictures = [charts.plot_observed(self.groups, self.figures / "observed")] if has_gaps else []
        return Section("Observed time", [tables.recordings_table(self.study)], pictures)

    def denominator_section(self) -> Section:
        study = self.study
        text = describe_denominator(study)
        budget = study.table("budget")
        if budget["visible_share"].isna().all():
            return Section("Birds in view", text=text)
        name = budget["behaviour"].iloc[0]
        shown_tables = [tables.visible_table(budget[budget["behaviour"] == name])]
        hours = study.table("hourly").loc[lambda table: table["behaviour"] == name]
        if len(study.budgets) < len(hours) <= 24:
            shown_tables.append(tables.visible_table(hours))
        picture = charts.plot_visible(self._budget_groups, name, self.figures / "visible")
        return Section("Birds in view", shown_tables, [picture], text)

    def behaviour_sections(self, name: str) -> list[Section]:
        def rows_of(table: pd.DataFrame) -> pd.DataFrame:
            return table[table["behaviour"] == name]

        title = name[:1].upper() + name[1:]
        study = self.study
        in_view = study.denominator.in_view
        shown_tables = [tables.budget_table(rows_of(study.table("budget")), in_view)]
        hours = rows_of(study.table("hourly"))
        days = rows_of(study.table("daily"))
        if len(study.budgets) < len(hours) <= 24:
            shown_tables.append(tables.period_table(hours, "hour", in_view))
        if len(days) > len(study.budgets):
            shown_tables.append(tables.period_table(days, "day", in_view))
        pictures = [
            charts.plot_distributions(self.groups, name, self._stem(name, "bouts")),
            charts.plot_share(self._budget_groups, name, self._stem(name, "share"), in_view),
            *self._maps(name),
        ]
        sections = [
            Section(title, [*shown_tables, tables.sensitivity_table(study, name, self.rule)], pictures)
        ]
        if study.pens is not None and study.compared:
            means, differences = compare_treatments(rows_of(study.pens))
            picture = charts.plot_treatments(rows_of(study.pens), means, self._stem(name, "treatments"))
            compared = tables.treatment_tables(means, differences, study.compared, in_view)
            sections.append(Section(f"{title} by {study.compared}", compared, [picture]))
        if gallery := self._thumbnails(name):
            advice = (
                f"Bouts drawn at random, each at one moment. If the marked bird is often not in {name}, the "
                "figures are wrong. Missed bouts do not show here: mmhen agree compares the analysis with "
                "your own scoring."
            )
            sections.append(Section(f"{title} to check by eye", text=[advice], gallery=gallery))
        return sections

    def density_sections(self) -> list[Section]:
        """The maps of all birds together. Each behaviour's own maps are in its section."""
        several_classes = len(self._classes) > 2
        name = ANY_CLASS if several_classes else self._classes[0]
        if self.behaviours:
            return [Section("All birds", pictures=self._maps(name))] if several_classes else []
        text = (
            "These classes name birds, not behaviours. So a bout in the CSV files is only a stretch for "
            "which a bird was followed, and no time budget is shown. The small pictures are such birds, "
            "drawn at random."
        )
        return [Section("Where the birds were", (), self._maps(name), [text], self._thumbnails(None))]

    def zone_sections(self) -> list[Section]:
        if not any(one.zones for one in self.study.measures):
            return []
        return [Section("Zones", [tables.zones_table(self.study)])]

    def activity_sections(self) -> list[Section]:
        recordings = self.study.table("recordings")
        panels: dict[str, tuple[str, ...]] = (
            {"Activity index": ("activity",)} if recordings["activity"].notna().any() else {}
        )
        if "birds_low" in recordings:
            panels |= {
                "Birds seen": ("birds_low", "birds_high"),
                "Share in huddles": ("huddling_low", "huddling_high"),
            }
        elif panels:
            panels["Detections a frame"] = ("detections_per_frame",)
        if not panels:
            return []
        picture = charts.plot_activity(self.groups, panels, self.figures / "activity")
        heading = "Activity and huddles" if "birds_low" in recordings else "Activity"
        return [Section(heading, [tables.flock_table(recordings)], [picture])]

    def _stem(self, name: str, kind: str) -> Path:
        slugs = [re.sub(r"\W+", "_", other.lower())[:40] for other in self._classes]
        place = self._classes.index(name)
        return self.figures / f"{slugs[place]}{place if slugs.count(slugs[place]) > 1 else ''}_{kind}"

    def _maps(self, name: str) -> list[Picture]:
        recordings = self.study.measures[:_MAX_MAPS]
        maps = [
            charts.plot_density(
                recordings[first : first + _MAPS_PER_FIGURE],
                name,
                self._stem(name, f"density{first // _MAPS_PER_FIGURE + 1 if first else ''}"),
            )
            for first in range(0, len(recordings), _MAPS_PER_FIGURE)
        ]
        if len(self.study.measures) > _MAX_MAPS:
            maps[-1] = maps[-1]._replace(
                caption=f"{maps[-1].caption} The other recordings are in density.csv."
            )
        return maps

    def _thumbnails(self, name: str | None) -> list[Picture]:
        pictures = []
        for one in self.study.measures:
            for row, path in sorted(one.thumbnails.items()):
                bout = one.tables["bouts"].iloc[row]
                recording = one.recording
                if name in (None, bout["behaviour"]):
                    clip = recording.clip_at(bout["start_s"])
                    place = timedelta(seconds=int(bout["start_s"] - clip.offset_s))
                    caption = f"{(clip.video or clip.path).name} at {place}\n"
                    caption += "" if name else f"{bout['behaviour']}, "
                    pictures.append(
                        Picture(path, f"{caption}track {bout['track_id']}, {bout['duration_s']:.1f} s")
                    )
        limit = _MAX_THUMBNAILS if name else _MAX_THUMBNAILS // 2
        return [
            pictures[place] for place in sorted(np.random.default_rng(0).permutation(len(pictures))[:limit])
        ]
