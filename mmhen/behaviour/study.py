"""The measures of several recordings, as the tables of one study."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

import pandas as pd

from mmhen.behaviour.corrections import Corrections
from mmhen.behaviour.denominator import choose_denominator
from mmhen.behaviour.measures import zones
from mmhen.behaviour.measures.collector import RecordingMeasures
from mmhen.behaviour.options import AnalysisOptions
from mmhen.behaviour.overlap import ViewGroup
from mmhen.behaviour.pen_budget import PenBudget
from mmhen.behaviour.treatments import compare_treatments, pen_values
from mmhen.behaviour.views import pens_of
from mmhen.errors import InputError, option_name
from mmhen.structures import Recording
from mmhen.structures.classes import class_key

_ROWS_PER_PART = 20_000
_RESERVED_HEADINGS = ("recording", "pen", "start_time", "x", "y", *zones.COLUMNS)
"""With those of the tables, the headings that a column of the sheet may not keep."""


def compared_column(recordings: Sequence[Recording], wanted: str | None) -> str | None:
    """The sheet's heading for the column to compare by, which by default is `treatment`."""
    headings = {class_key(name): name for name in recordings[0].columns}
    if wanted and class_key(wanted) not in headings:
        remedy = f"Choose from: {', '.join(headings.values())}."
        if not headings:
            remedy = f"Give a sheet that has it, with {option_name('recordings')}."
        cause = f"is not one of the additional columns in the sheet of recordings. {remedy}"
        raise InputError(cause, code="unknown_name", option="compare", value=wanted)
    return headings.get(class_key(wanted or "treatment"))


class Study:
    """The tables of all recordings.

    Attributes:
        measures: One for each recording.
        budgets: One for each recording too, but the views of one pen that add up share one.
        denominator: What shares and rates are of.
        corrections: By a person's scans, if there are any. Set it before `pens` is first used.
    """

    def __init__(
        self,
        measures: Sequence[RecordingMeasures],
        groups: Sequence[ViewGroup],
        behaviours: Sequence[str],
        options: AnalysisOptions,
        compared: str | None = None,
    ) -> None:
        self.measures = measures
        self.compared = compared
        self.corrections: Corrections | None = None
        classes = measures[0].series.classes
        pens = pens_of(measures, groups)
        self.denominator = choose_denominator(classes, pens, options.denominator)
        self.budgets = [PenBudget(pen, self.denominator, classes, behaviours, options.rule) for pen in pens]
        for budget in self.budgets:
            for one in budget.views.measures:
                one.tables |= budget.recording_tables(one)

    @cached_property
    def _headings(self) -> dict[str, str]:
        taken = set(_RESERVED_HEADINGS)
        for owner in self._owners():
            taken.update(*(table.columns for table in owner.tables.values()))
        return {
            name: f"sheet_{name}" if name in taken else name for name in self.measures[0].recording.columns
        }

    def table(self, name: str) -> pd.DataFrame:
        """The rows of one CSV file, for all recordings."""
        return pd.concat(self._parts(name), ignore_index=True)

    def files(self) -> dict[str, Iterable[pd.DataFrame]]:
        """Each CSV file's rows, in parts."""
        names = [name for one in self.measures for name in (*one.tables, *one.large_tables)]
        names += self.budgets[0].tables
        files: dict[str, Iterable[pd.DataFrame]] = {name: self._parts(name) for name in dict.fromkeys(names)}
        if self.pens is not None:
            means, differences = compare_treatments(self.pens)
            files |= {"pens": [self.pens], "treatments": [means], "differences": [differences]}
        return files

    @cached_property
    def pens(self) -> pd.DataFrame | None:
        """A row for each treatment, behaviour and pen. None without several treatments and known pens."""
        rows = [
            one.budget.assign(pen=one.recording.pen, treatment=one.recording.columns[self.compared])
            for one in self.budgets
            if self.compared and one.recording.pen and one.recording.columns[self.compared] not in ("", "NA")
        ]
        pens = pen_values(pd.concat(rows, ignore_index=True)) if rows else None
        return pens if pens is not None and pens["treatment"].nunique() > 1 else None

    def _owners(self) -> list[RecordingMeasures | PenBudget]:
        return [*self.measures, *self.budgets]

    def _parts(self, name: str) -> Iterator[pd.DataFrame]:
        for one in self._owners():
            table = one.tables.get(name)
            if isinstance(one, RecordingMeasures) and name in one.large_tables:
                table = one.large_tables[name]()
            if table is None:
                continue
            for first in range(0, len(table) or 1, _ROWS_PER_PART):
                part = table.iloc[first : first + _ROWS_PER_PART]
                if name == "recordings":
                    part = part.assign(start_time=_clock_times(one.recording, pd.Series(0.0, part.index)))
                yield with_recording_columns(part, one.recording, self._headings)


def with_recording_columns(
    table: pd.DataFrame, recording: Recording, headings: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """Add the columns that name the recording, and `start_time`. `headings` renames the sheet's columns."""
    columns = {"recording": recording.name, "pen": recording.pen or ""}
    columns |= {(headings or {}).get(name, name): cell for name, cell in recording.columns.items()}
    if "start_s" in table:
        table = table.assign(start_time=_clock_times(recording, table["start_s"]))
    return pd.concat([pd.DataFrame(columns, table.index), table], axis=1)


def _clock_times(recording: Recording, seconds: pd.Series) -> pd.Series:
    if not recording.start:
        return pd.Series(pd.NaT, seconds.index, "datetime64[ns]")
    on_clock_s = pd.Series(recording.on_clock_s(seconds.to_numpy(float)), seconds.index)
    return (pd.Timestamp(recording.start) + pd.to_timedelta(on_clock_s, unit="s")).astype("datetime64[ns]")
