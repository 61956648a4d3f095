"""The measures of several recordings, as the tables of one study."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import pandas as pd

from mmhen.behaviour.bird_names import names_birds
from mmhen.behaviour.bouts import BoutRule
from mmhen.behaviour.measures import Measures, density_table
from mmhen.behaviour.treatments import compare_treatments, pen_values
from mmhen.errors import InputError
from mmhen.progress import format_duration
from mmhen.structures import Recording
from mmhen.structures.classes import CAGED_CLASSES, class_key

_ROWS_AT_ONCE = 20_000
_MOST_OF_FILES = 8


def compared_column(recordings: Sequence[Recording], wanted: str | None) -> str | None:
    """The sheet's heading for the column to compare by, which by default is `treatment`."""
    headings = {class_key(name): name for name in recordings[0].columns}
    if wanted and class_key(wanted) not in headings:
        choice = (
            f"Choose from: {', '.join(headings.values())}." if headings else "Give one with --recordings."
        )
        raise InputError(f"--compare {wanted}: is no further column of the sheet of recordings. {choice}")
    return headings.get(class_key(wanted or "treatment"))


class Study:
    def __init__(self, measures: Sequence[Measures], compared: str | None = None) -> None:
        self.measures, self.compared = measures, compared
        ours = {"recording", "pen", "start_time", "x", "y", "bird_seconds"}
        ours.update(*(table.columns for one in measures for table in one.tables.values()))
        self._headings = {
            name: f"sheet_{name}" if name in ours else name for name in measures[0].recording.columns
        }

    def table(self, name: str) -> pd.DataFrame:
        """One of the `Measures.tables`, for all recordings."""
        return pd.concat(self._parts(name), ignore_index=True)

    def files(self) -> dict[str, Iterable[pd.DataFrame]]:
        """Each CSV file's rows, in parts."""
        names = [
            name
            for name in self.measures[0].tables
            if name != "zones" or any(one.zones for one in self.measures)
        ]
        files: dict[str, Iterable[pd.DataFrame]] = {name: self._parts(name) for name in [*names, "density"]}
        if self.pens is not None:
            means, differences = compare_treatments(self.pens)
            files |= {"pens": [self.pens], "treatments": [means], "differences": [differences]}
        return files

    @cached_property
    def pens(self) -> pd.DataFrame | None:
        """A row a treatment, behaviour and pen, if there are treatments to compare and the pens are known."""
        rows = [
            one.tables["budget"].assign(pen=one.recording.pen, treatment=one.recording.columns[self.compared])
            for one in self.measures
            if self.compared and one.recording.pen and one.recording.columns[self.compared] not in ("", "NA")
        ]
        pens = pen_values(pd.concat(rows)) if rows else None
        return pens if pens is not None and pens["treatment"].nunique() > 1 else None

    def cautions(self, rule: BoutRule, classes: Sequence[str]) -> list[str]:
        cautions = [line for one in self.measures for clip in one.recording.clips for line in clip.cautions]
        if len(cautions) > _MOST_OF_FILES:
            cautions[_MOST_OF_FILES:] = [
                f"analysis.json has {len(cautions) - _MOST_OF_FILES} more such notes."
            ]
        recordings = self.table("recordings")
        if len(crowded := recordings[recordings["detections_per_frame"] > 1.05 * recordings["birds"]]):
            first = crowded.iloc[0]
            cautions.append(
                f"{first['recording']}: has {first['detections_per_frame']:.1f} detections a frame, but a "
                f"flock of {first['birds']}. Per-hen figures are too high: check the flock size, or exclude "
                "other pens."
            )
        # A huddle is one detection of many birds.
        every_bird = any(map(names_birds, classes)) and not set(classes) & set(CAGED_CLASSES)
        found = recordings["detections_per_frame"]
        if every_bird and len(sparse := recordings[(found > 0) & (found < 0.5 * recordings["birds"])]):
            first = sparse.iloc[0]
            cautions.append(
                f"{first['recording']}: has {first['detections_per_frame']:.1f} detections a frame, in a "
                f"flock of {first['birds']}. Unless the others are out of view, the model misses most birds: "
                "outline every bird in some frames of this camera, and train again."
            )
        if (blank_s := recordings["blank_s"].sum()) > 0:
            cautions.append(
                f"{format_duration(blank_s)} of the footage is too dark or blank to show a bird, and counts "
                "as unobserved."
            )
        if len(empty := recordings[recordings["detections_per_frame"] == 0]):
            cautions.append(
                f"Nothing was detected in {', '.join(empty['recording'])}. Check the model on a frame of it."
            )
        if (step_s := (recordings["observed_s"] / recordings["frames"]).max()) > 1.05 * max(
            rule.min_bout_s, 0.5
        ):
            cautions.append(
                f"Frames are {step_s:.3g} s apart, so shorter bouts and breaks go unseen. The share of time "
                "still holds, but counts and lengths of bouts need a higher --sample-fps."
            )
        budget = self.table("budget")
        seen_s = budget["share"] * budget["birds"] * budget["observed_s"]
        if len(patchy := budget[budget["total_s"] > 1.25 * seen_s + 10]):
            first = patchy.iloc[0]
            cautions.append(
                f"{first['recording']}: {first['behaviour']} was detected in only "
                f"{seen_s[first.name] / first['total_s']:.0%} of the time of its bouts, so the share of time "
                "is lower than the minutes. Check whether the detector misses birds or skips frames."
            )
        if self.compared and not self.measures[0].recording.pen and len(self.measures) > 1:
            cautions.append(
                f'The sheet has no column "pen", so nothing is compared by {self.compared}. Add one.'
            )
        if self.pens is not None and self.pens.groupby("treatment")["pen"].nunique().min() < 2:
            cautions.append(
                f"A {self.compared} with one pen has no interval: its effect cannot be told from that pen's."
            )
        if self.pens is not None:
            had = self.pens.groupby("pen")["treatment"].nunique()
            if had.min() < had.max():
                cautions.append(
                    f"Not every pen had every {self.compared}. Where some pens had both of two, their "
                    "difference comes from those pens alone. Give separate pens separate names."
                )
        return cautions

    def _parts(self, name: str) -> Iterator[pd.DataFrame]:
        for measures in self.measures:
            recording = measures.recording
            table = density_table(measures) if name == "density" else measures.tables[name]
            named = {"recording": recording.name, "pen": recording.pen or ""}
            named |= {self._headings[heading]: cell for heading, cell in recording.columns.items()}
            for first in range(0, len(table) or 1, _ROWS_AT_ONCE):
                part = table.iloc[first : first + _ROWS_AT_ONCE]
                if "start_s" in part or name == "recordings":
                    seconds = part.get("start_s", pd.Series(0.0, part.index))
                    clock = pd.Timestamp(recording.start) + pd.to_timedelta(seconds, unit="s")
                    part = part.assign(
                        start_time=clock.astype("datetime64[ns]") if recording.start else pd.NaT
                    )
                yield pd.concat([pd.DataFrame(named, part.index), part], axis=1)
