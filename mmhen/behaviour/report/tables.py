"""The tables of a behaviour report, from the rows of its CSV files."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from mmhen.behaviour.bouts import BoutRule
from mmhen.behaviour.measures.base import ANY_CLASS
from mmhen.behaviour.report.charts import MEASURE_TITLES
from mmhen.behaviour.study import Study
from mmhen.report.cells import NOT_AVAILABLE
from mmhen.report.tables import Table
from mmhen.structures.classes import is_huddle_name

_MAX_ROWS = 60


def format_length(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def _format_number(value: float, form: str = ".2f") -> str:
    return NOT_AVAILABLE if math.isnan(value) else format(value, form)


def _with_interval(value: float, low: float, high: float, form: str) -> str:
    return _format_number(value, form) + ("" if math.isnan(low) else f"\n({low:{form}} to {high:{form}})")


def _table(
    title: str,
    header: Sequence[str],
    rows: list[list[str]],
    file: str,
    notes: Sequence[str] = (),
    text_columns: int = 1,
) -> Table:
    more = [f"{file} has {len(rows) - _MAX_ROWS} more rows."] if len(rows) > _MAX_ROWS else []
    return Table(title, header, rows[:_MAX_ROWS], [*notes, *more], text_columns)


def recordings_table(study: Study) -> Table:
    headings = list(study.measures[0].recording.columns)
    rows = []
    for one in study.measures:
        recording = one.recording
        totals = one.tables["recordings"].iloc[0]
        rows.append(
            [
                recording.name,
                *recording.columns.values(),
                f"{recording.start:%Y-%m-%d %H:%M:%S}" if recording.start else "not known",
                *map(str, (recording.birds, len(recording.clips), int(totals["frames"]))),
                format_length(totals["observed_s"]),
                format_length(totals["unobserved_s"]),
            ]
        )
    header = ["Recording", *headings, "Start", "Birds", "Files", "Frames\nanalysed", "Observed", "Unobserved"]
    note = (
        "Footage that is missing, dark, blank, frozen or of another scene is unobserved. It is in no "
        "denominator and no bout."
    )
    return _table("Recordings", header, rows, "recordings.csv", [note], 2 + len(headings))


def _of_whom(in_view: bool) -> str:
    return "of the birds in view" if in_view else "of the flock"


def _format_period(row: Any, period: str) -> str:
    if pd.isna(row.start_time):
        return f"{period} {row.start_s // (3600 if period == 'hour' else 86_400) + 1:.0f}"
    return f"{row.start_time:%Y-%m-%d %H:%M}" if period == "hour" else f"{row.start_time:%Y-%m-%d}"


def visible_table(shares: pd.DataFrame) -> Table:
    """From one behaviour's rows of the budget or of the hourly table."""
    by_hour = "start_s" in shares
    rows = [
        [
            row.recording,
            _format_period(row, "hour") if by_hour else str(row.birds),
            _format_number(row.visible_share, ".1%"),
            _format_number(1 - row.visible_share, ".1%"),
        ]
        for row in shares.itertuples()
    ]
    header = ["Recording", "Hour" if by_hour else "Flock", "In view", "Out of sight"]
    if by_hour:
        return _table("Share of the flock in view, by hour", header, rows, "hourly.csv", text_columns=2)
    note = "A bird that the model misses counts as out of sight. hourly.csv has the share for each hour."
    return _table("Share of the flock in view", header, rows, "budget.csv", [note])


def budget_table(budget: pd.DataFrame, in_view: bool) -> Table:
    rows = [
        [
            row.recording,
            format_length(row.observed_s),
            _format_number(row.bouts, ".0f") + (f"\n{row.cut_bouts:.0f} cut" if row.cut_bouts > 0 else ""),
            *map(_format_number, (row.minutes_per_hen, row.bouts_per_hen, row.minutes_per_bout)),
            _format_number(row.median_bout_s, ".1f"),
            _format_number(row.minutes_per_hen_per_hour),
            _with_interval(row.share, row.share_low, row.share_high, ".1%"),
        ]
        for row in budget.itertuples()
    ]
    header = ["Recording", "Observed", "Bouts", "Minutes\nper hen", "Bouts\nper hen", "Minutes\nper bout"]
    header += ["Median\nbout (s)", "Minutes per hen\nand hour", "Share of time\n(95% interval)"]
    notes = [
        "A bout that the start or end of observation cut counts with the length seen. The median allows "
        "for that.",
        "The share of time counts the birds in each frame. It needs no identities and no bout rule, so "
        "it differs from the minutes by the bridged gaps and the dropped bouts.",
    ]
    if in_view:
        notes.append(
            "A bout is also cut where its bird goes out of sight or comes into view. Each such cut "
            "takes half a bout off the count behind bouts per hen and minutes per bout, so that "
            "hiding shortens no bout."
        )
    return _table(f"Time budget {_of_whom(in_view)}", header, rows, "budget.csv", notes)


def period_table(shares: pd.DataFrame, period: str, in_view: bool) -> Table:
    """`period` is "hour" or "day"."""
    file = "hourly.csv" if period == "hour" else "daily.csv"
    rows = [
        [
            row.recording,
            _format_period(row, period),
            format_length(row.observed_s),
            _format_number(row.share, ".1%"),
            NOT_AVAILABLE if math.isnan(row.share_low) else f"{row.share_low:.1%} to {row.share_high:.1%}",
        ]
        for row in shares.itertuples()
    ]
    header = ["Recording", period.title(), "Observed", "Share of time", "95% interval"]
    return _table(f"Share of time {_of_whom(in_view)}, by {period}", header, rows, file, text_columns=2)


def sensitivity_table(study: Study, behaviour: str, rule: BoutRule) -> Table:
    table = study.table("sensitivity")
    means = (
        table[table["behaviour"] == behaviour]
        .groupby(["max_gap_s", "min_bout_s"])[["bouts_per_hen", "minutes_per_hen"]]
        .mean()
    )
    gaps, lengths = (means.index.unique(level) for level in (0, 1))

    def cell(gap: float, length: float) -> str:
        bouts, minutes = means.loc[gap, length]
        mark = "▸ " if BoutRule(gap, length) == rule else ""
        each = _format_number(minutes / bouts if bouts else math.nan)
        return f"{mark}{_format_number(bouts)} bouts\n{_format_number(minutes)} min; {each} each"

    rows = [[f"{gap:g} s", *(cell(gap, length) for length in lengths)] for gap in gaps]
    header = ["Gap bridged", *(f"Shortest bout\n{length:g} s" for length in lengths)]
    note = "Bouts and minutes per hen, and minutes per bout. ▸ marks the rule used."
    note += " Each is the mean of the recordings." if len(study.budgets) > 1 else ""
    return Table("How the figures move with the bout rule", header, rows, [note])


def treatment_tables(
    means: pd.DataFrame, differences: pd.DataFrame, heading: str, in_view: bool
) -> list[Table]:
    """Both tables hold one behaviour."""
    forms = {measure: ".1%" if measure == "share" else ".2f" for measure in MEASURE_TITLES}
    titles = [title.replace(" per", "\nper", 1) for title in MEASURE_TITLES.values()]
    mean_rows = [
        [str(name), str(own["pens"].max())]
        + [_with_interval(row.mean, row.low, row.high, forms[row.measure]) for row in own.itertuples()]
        for name, own in means.groupby("treatment", sort=False)
    ]
    difference_rows = [
        [f"{name} − {reference}", own["design"].iloc[0]]
        + [
            _with_interval(row.difference, row.low, row.high, "+" + forms[row.measure])
            for row in own.itertuples()
        ]
        for (name, reference), own in differences.groupby(["treatment", "reference"], sort=False)
    ]
    note = (
        "Separate pens are compared by Welch's method, and pens that had both with themselves. Intervals "
        "are not adjusted for the number of comparisons, nor for other columns of the sheet: fit a model "
        "to budget.csv for that."
    )
    return [
        _table(
            f"Means of pens by {heading}, with 95% intervals",
            [heading, "Pens", *titles],
            mean_rows,
            "treatments.csv",
            [f"Shares and rates are {_of_whom(in_view)}."],
        ),
        _table(
            "Differences, with 95% intervals",
            ["Difference", "Pens", *titles],
            difference_rows,
            "differences.csv",
            [note],
            2,
        ),
    ]


def zones_table(study: Study) -> Table:
    zones = study.table("zones")
    has_areas = zones["share_of_area"].notna().any()
    rows = []
    for names, own in zones.groupby(["recording", "zone", "behaviour"], sort=False):
        rows.append(list(map(str, names)))
        for row in own.itertuples():
            rows[-1] += [
                _format_number(row.minutes_per_hen, ".3f"),
                _format_number(row.share_of_behaviour, ".1%"),
            ]
            rows[-1] += [_format_number(row.share_of_area, ".1%")] * int(has_areas)
    columns = ("minutes per hen", "share of its time", *["share of the frame"] * int(has_areas))
    header = [
        "Recording",
        "Zone",
        "Class",
        *(f"{where}:\n{name}" for where in ("Inside", "In or near") for name in columns),
    ]
    note = "A bird is where her centre is."
    if slanted := [one.recording.name for one in study.measures if one.zones and one.slant]:
        note += (
            f" The view of {', '.join(slanted)} is slanted. A share of such a picture is no share of "
            "the floor, so none is given."
        )
    else:
        note += " Birds gather where their time's share is above the frame's."
    if zones["behaviour"].map(is_huddle_name).any():
        note += f' A huddle has no minutes per hen, and is not part of "{ANY_CLASS}".'
    return _table("Time in and near each zone", header, rows, "zones.csv", [note], 3)


def flock_table(recordings: pd.DataFrame) -> Table:
    huddles = "birds_low" in recordings
    rows = [
        [
            row.recording,
            str(row.birds),
            _format_number(row.detections_per_frame, ".1f"),
            _format_number(row.activity, ".3f"),
        ]
        + (
            [
                f"{row.birds_low:.1f} to {row.birds_high:.1f}",
                f"{_format_number(row.huddling_low, '.0%')} to {_format_number(row.huddling_high, '.0%')}",
            ]
            if huddles
            else []
        )
        for row in recordings.itertuples()
    ]
    header = ["Recording", "Flock", "Detections\na frame", "Activity\nindex"]
    header += ["Birds seen", "Of those,\nin huddles"] if huddles else []
    notes = [
        "The activity index is the share of the birds' pixels that they moved onto in the last second. It "
        "covers only the birds that the model finds."
    ]
    if huddles:
        notes.append('"Few" is two or three birds. "Many" is four or more, up to the size of the flock.')
    return _table("Means over the observed time", header, rows, "recordings.csv", notes)
