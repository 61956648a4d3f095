"""The report of `mmhen analyze`."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mmhen.behaviour.bird_names import names_birds
from mmhen.behaviour.bouts import BoutRule
from mmhen.behaviour.measures import ANY_CLASS, Measures
from mmhen.behaviour.report import charts, tables
from mmhen.behaviour.report.methods import methods_section
from mmhen.behaviour.study import Study
from mmhen.behaviour.treatments import compare_treatments
from mmhen.report.html import write_report
from mmhen.report.tables import Picture, Section

FIGURES = "figures"
_MOST_COLOURS, _MOST_THUMBNAILS = 8, 24
_MAPS_A_FIGURE, _MOST_MAPS = 6, 24


def write_behaviour_report(path: Path, study: Study, summary: dict[str, Any]) -> None:
    """Also writes each figure beside it, as PNG and PDF. `summary` is the content of analysis.json."""
    page = _Page(study, summary, path.parent / FIGURES)
    chosen = summary["behaviours"]
    behaviours = [name for name in chosen if summary["settings"]["behaviours"] or not names_birds(name)]
    warnings = [*summary["cautions"], *summary["unreadable"]]
    sections = [Section("Read first", text=warnings)] if warnings else []
    sections.append(page.observation())
    for name in behaviours:
        sections += page.behaviour(name)
    if len(summary["classes"]) > 1 or not behaviours:
        sections.append(
            page.whereabouts(ANY_CLASS if len(summary["classes"]) > 1 else chosen[0], not behaviours)
        )
    if any(one.zones for one in study.measures):
        sections.append(Section("Zones", [tables.zones_table(study.table("zones"))]))
    sections += [*page.activity(), methods_section(study, summary)]
    recordings = study.table("recordings")
    count = f"{len(recordings)} recordings" if len(recordings) > 1 else recordings["recording"].iloc[0]
    opening = f"{count}: {tables.length_text(recordings['observed_s'].sum())} observed."
    opening += " The footage is simulated. No real bird is shown." if summary["simulated"] else ""
    write_report(path, "Behaviour report", sections, opening)


class _Page:
    def __init__(self, study: Study, summary: dict[str, Any], figures: Path) -> None:
        self.study, self._figures, self._classes = study, figures, [*summary["classes"], ANY_CLASS]
        self.rule = BoutRule(summary["settings"]["max_gap_s"], summary["settings"]["min_bout_s"])
        self.groups: dict[str, list[Measures]] = {}
        for one in study.measures:
            if study.pens is not None and study.compared:
                name = one.recording.columns[study.compared] or "not stated"
            else:
                name = one.recording.name if len(study.measures) <= _MOST_COLOURS else "all"
            self.groups.setdefault(name, []).append(one)

    def observation(self) -> Section:
        broken = any(
            len(one.tables["observed"]) > 1 or one.tables["recordings"]["unobserved_s"].iloc[0] > 1
            for one in self.study.measures
        )
        pictures = [charts.plot_observed(self.groups, self._figures / "observed")] if broken else []
        return Section("Observed time", [tables.recordings_table(self.study)], pictures)

    def behaviour(self, name: str) -> list[Section]:
        def own(table: pd.DataFrame) -> pd.DataFrame:
            return table[table["behaviour"] == name]

        title, study = name[:1].upper() + name[1:], self.study
        shown = [tables.budget_table(own(study.table("budget")))]
        hours, days = own(study.table("hourly")), own(study.table("daily"))
        if len(study.measures) < len(hours) <= 24:
            shown.append(tables.period_table(hours, "hour"))
        if len(days) > len(study.measures):
            shown.append(tables.period_table(days, "day"))
        pictures = [
            charts.plot_distributions(self.groups, name, self._stem(name, "bouts")),
            charts.plot_share(self.groups, name, self._stem(name, "share")),
            *self._maps(name),
        ]
        sections = [Section(title, [*shown, tables.sensitivity_table(study, name, self.rule)], pictures)]
        if study.pens is not None and study.compared:
            means, differences = compare_treatments(own(study.pens))
            picture = charts.plot_treatments(own(study.pens), means, self._stem(name, "treatments"))
            compared = tables.treatment_tables(means, differences, study.compared)
            sections.append(Section(f"{title} by {study.compared}", compared, [picture]))
        if gallery := self._thumbnails(name):
            advice = (
                f"Bouts drawn at random, each at one moment. If the marked bird is often not in {name}, the "
                "figures are wrong. Missed bouts do not show here: mmhen agree compares the analysis with "
                "your own scoring."
            )
            sections.append(Section(f"{title} to check by eye", text=[advice], gallery=gallery))
        return sections

    def whereabouts(self, name: str, without_behaviours: bool) -> Section:
        if not without_behaviours:
            return Section("All birds", pictures=self._maps(name))
        text = (
            "These classes name birds, not behaviours. So a bout in the CSV files is only a stretch for "
            "which a bird was followed, and no time budget is shown. The small pictures are such birds, "
            "drawn at random."
        )
        return Section("Where the birds were", (), self._maps(name), [text], self._thumbnails(None))

    def activity(self) -> list[Section]:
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
        picture = charts.plot_activity(self.groups, panels, self._figures / "activity")
        heading = "Activity and huddles" if "birds_low" in recordings else "Activity"
        return [Section(heading, [tables.flock_table(recordings)], [picture])]

    def _stem(self, name: str, kind: str) -> Path:
        plain = [re.sub(r"\W+", "_", other.lower())[:40] for other in self._classes]
        place = self._classes.index(name)
        return self._figures / f"{plain[place]}{place if plain.count(plain[place]) > 1 else ''}_{kind}"

    def _maps(self, name: str) -> list[Picture]:
        recordings = self.study.measures[:_MOST_MAPS]
        maps = [
            charts.plot_density(
                recordings[first : first + _MAPS_A_FIGURE],
                name,
                self._stem(name, f"density{first // _MAPS_A_FIGURE + 1 if first else ''}"),
            )
            for first in range(0, len(recordings), _MAPS_A_FIGURE)
        ]
        if len(self.study.measures) > _MOST_MAPS:
            maps[-1] = maps[-1]._replace(
                caption=f"{maps[-1].caption} The other recordings are in density.csv."
            )
        return maps

    def _thumbnails(self, name: str | None) -> list[Picture]:
        pictures = []
        for one in self.study.measures:
            for row, path in sorted(one.thumbnails.items()):
                bout, recording = one.tables["bouts"].iloc[row], one.recording
                if name in (None, bout["behaviour"]):
                    clip = recording.clip_at(bout["start_s"])
                    place = timedelta(seconds=int(bout["start_s"] - clip.offset_s))
                    caption = f"{(clip.video or clip.path).name} at {place}\n"
                    caption += "" if name else f"{bout['behaviour']}, "
                    pictures.append(
                        Picture(path, f"{caption}track {bout['track_id']}, {bout['duration_s']:.1f} s")
                    )
        most = _MOST_THUMBNAILS if name else _MOST_THUMBNAILS // 2
        return [
            pictures[place] for place in sorted(np.random.default_rng(0).permutation(len(pictures))[:most])
        ]
