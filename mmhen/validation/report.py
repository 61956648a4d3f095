"""The tables, the timeline and the page of `mmhen agree`."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from mmhen.io.tables import write_csv
from mmhen.report.html import write_report
from mmhen.report.style import colour, for_print, legend_below, saved_figure
from mmhen.report.tables import Picture, Section, Table
from mmhen.structures.spans import intersect_spans
from mmhen.validation.agreement import FEWEST_BLOCKS, Agreement, Figure, Timeline
from mmhen.validation.scope import Overlay, Scope

POOLED = "all"
_PANELS, _MOST_PANELS = 6, 24
_MOST_STEPS = 700
_PERSON, _UNOBSERVED = "#9ecae1", "#dddddd"


class AgreementRow(NamedTuple):
    overlay: Overlay
    agreement: Agreement
    pooled: bool = False
    """Whether it stands for all observations together."""


@dataclass(frozen=True)
class AgreementReport:
    folder: Path
    source: str
    """The BORIS file's name."""
    rows: Sequence[AgreementRow]
    codes: Mapping[str, Sequence[str]]
    """The person's codes for each of our behaviours."""
    scope: Scope
    notes: Sequence[str]
    settings: Mapping[str, object]
    """Those of the analysis."""

    def table(self) -> Table:
        header = [
            "Observation",
            "Behaviour",
            "Observed (s)",
            "Person (s)",
            "Model (s)",
            "Bias (s)",
            "Bias (%)",
        ]
        header += ["Kappa", "Kappa, any bird", "Person's bouts", "Model's bouts"]
        rows = [
            [
                self._title(overlay),
                overlay.behaviour,
                *(f"{seconds:.1f}" for seconds in (own.observed_s, own.person_s, own.model_s)),
                *(_cell(bias, "+z.1f") for bias in (own.bias_s, own.bias_percent)),
                *(_cell(kappa, "z.2f") for kappa in (own.kappa, own.kappa_any)),
                *(f"{round(bouts, 1):g}" for bouts in (own.person_bouts, own.model_bouts)),
            ]
            for overlay, own, _ in self.rows
        ]
        notes = ["Times are summed over the birds. Bias is the model's time less the person's."]
        if any("\n" in cell for row in rows for cell in row[5:]):
            notes.append("Under a figure is its 95% interval.")
        if any(math.isnan(own.bias_s.low) and not overlay.share_of_flock for overlay, own, _ in self.rows):
            notes.append(
                f"A figure has no interval unless the two differ in at least {FEWEST_BLOCKS} stretches, each "
                "90 s and several bouts long. Score more footage to get one."
            )
        if any(
            math.isnan(own.kappa_any.value) and not overlay.share_of_flock for overlay, own, _ in self.rows
        ):
            notes.append("Kappa is n/a where both say the same all the time, since chance would agree too.")
        return Table(f"The analysis against {self.source}", header, rows, notes, text_columns=2)

    def compared(self) -> list[str]:
        """What the figures mean here, in plain words."""
        lines = [
            f'The person\'s "{" + ".join(codes)}" is compared with the model\'s "{name}".'
            for name, codes in self.codes.items()
            if list(codes) != [name]
        ]
        meanings: dict[str, dict[str, None]] = {}
        for overlay, _, pooled in self.rows:
            if not pooled:
                meanings.setdefault(self._meaning(overlay), {})[overlay.observation] = None
        for meaning, names in meanings.items():
            lines.append(meaning if len(meanings) == 1 else f"{', '.join(names)}: {meaning}")
        return [*lines, *self.notes]

    def _meaning(self, overlay: Overlay) -> str:
        if self.scope.tracks:
            return f"The person's birds are compared with these tracks alone: {', '.join(self.scope.tracks)}."
        if overlay.share_of_flock:
            return (
                "The person followed focal birds, so the model's time and bouts are the flock's, scaled to "
                "as many birds. The bias includes how those birds differ from the rest, and there is no "
                "kappa. To compare like with like, name their tracks with --track."
            )
        remedy = "" if self.scope.scored else " If that is not how it was scored, give --scored."
        if overlay.scored == "any":
            return (
                "The person is taken to have scored whether any bird shows the behaviour, so the model's "
                f"bouts that overlap count as one.{remedy}"
            )
        return (
            "The person is taken to have scored every bird. Kappa compares how many birds show the "
            f"behaviour at each moment, not which ones.{remedy}"
        )

    def _title(self, overlay: Overlay) -> str:
        recordings = {
            row.overlay.recording for row in self.rows if row.overlay.observation == overlay.observation
        }
        return f"{overlay.observation} ({overlay.recording})" if len(recordings) > 1 else overlay.observation

    def write(self, folder: Path) -> None:
        overlays = [row.overlay for row in self.rows if not row.pooled]
        write_csv(folder / "agreement.csv", [pd.DataFrame(map(_tidy_row, self.rows))])
        write_csv(folder / "timeline.csv", map(_tidy_timeline, overlays))
        shown = overlays[:_MOST_PANELS]
        pictures = [
            self._plot(shown[first : first + _PANELS], folder / "figures" / f"timeline_{number}")
            for number, first in enumerate(range(0, len(shown), _PANELS), 1)
        ]
        more = (
            [f"These are the first {len(shown)}; timeline.csv has all."] if len(overlays) > len(shown) else []
        )
        sections = [
            Section("Agreement", [self.table()], text=self.compared()),
            Section("Timeline", pictures=pictures, text=more),
            Section("Method", text=[_METHOD.format_map(self.settings)]),
        ]
        write_report(folder / "report.html", "Agreement with a person's scoring", sections)

    def _plot(self, overlays: Sequence[Overlay], stem: Path) -> Picture:
        with saved_figure(*for_print(stem), height=0.4 + 1.4 * len(overlays)) as figure:
            averaged = gaps = False
            for axes, overlay in zip(
                figure.subplots(len(overlays), squeeze=False)[:, 0], overlays, strict=True
            ):
                title = textwrap.shorten(self._title(overlay), 70, placeholder="…")
                axes.set_title(f"{title}: {overlay.behaviour}", loc="left")
                axes.set_ylabel("Any bird" if overlay.scored == "any" else "Birds at once")
                averaged |= len(overlay.timeline.spans) > _MOST_STEPS
                gaps |= _draw(axes, overlay.timeline)
            keys = {"Person": Patch(color=_PERSON), "Model": Line2D([], [], color=colour(1))}
            keys |= {"Not observed by both": Patch(color=_UNOBSERVED)} if gaps else {}
            legend_below(figure, list(keys.values()), list(keys))
        caption = "The two scorings on the recording's clock."
        caption += f" A long one is averaged over {_MOST_STEPS // 2} equal steps." * averaged
        caption += " The model's line is the whole flock's." * any(own.share_of_flock for own in overlays)
        return Picture(stem.with_suffix(".png"), caption)


_METHOD = (
    "The scorings were compared on the time that both observed, in continuous time. The model's bouts had "
    "gaps of up to {max_gap_s:g} s bridged and lasted at least {min_bout_s:g} s; the person's were taken as "
    "scored. Kappa is Cohen's, with linear weights, on the number of birds that showed the behaviour at each "
    "moment; the second kappa is on whether any bird did. Intervals are from a jackknife over 10 to 30 "
    "blocks of time, each at least 90 s and three times the time-weighted mean bout long. They hold for "
    "these recordings and this person, not for other pens or observers."
)


def _cell(figure: Figure, form: str) -> str:
    if math.isnan(figure.value):
        return "n/a"
    interval = "" if math.isnan(figure.low) else f"\n{figure.low:{form}} to {figure.high:{form}}"
    return f"{figure.value:{form}}{interval}"


def _names(overlay: Overlay) -> dict[str, object]:
    return {name: getattr(overlay, name) for name in ("observation", "recording", "behaviour")}


def _tidy_row(row: AgreementRow) -> dict[str, object]:
    cells = _names(row.overlay) | {"pooled": row.pooled, "scored": row.overlay.scored}
    for name, value in vars(row.agreement).items():
        if isinstance(value, Figure):
            cells |= {name: value.value, f"{name}_low": value.low, f"{name}_high": value.high}
        else:
            cells[name] = value
    return cells


def _tidy_timeline(overlay: Overlay) -> pd.DataFrame:
    own = overlay.timeline
    times = {"start_s": own.spans[:, 0], "end_s": own.spans[:, 1], "duration_s": own.durations_s}
    return pd.DataFrame(_names(overlay) | times | {"person": own.person, "model": own.model})


def _draw(axes: Axes, timeline: Timeline) -> bool:
    """Returns whether there is unobserved time to explain."""
    first, last = timeline.spans[0, 0], timeline.spans[-1, 1]
    unit, length = ("h", 3600) if last - first > 10_800 else ("min", 60) if last - first > 300 else ("s", 1)
    corners = timeline.spans.ravel()
    long = len(timeline.spans) > _MOST_STEPS
    edges = np.linspace(first, last, _MOST_STEPS // 2 + 1) if long else np.unique(corners)

    def summed(values: np.ndarray | int) -> np.ndarray:
        """The integral over each step between `edges`."""
        amounts = timeline.durations_s * values
        running = np.column_stack([amounts.cumsum() - amounts, amounts.cumsum()]).ravel()
        return np.diff(np.interp(edges, corners, running))

    observed = summed(1)
    observed[observed < 1e-7] = np.nan
    axes.stairs(summed(timeline.person) / observed, edges / length, fill=True, color=_PERSON)
    axes.stairs(
        summed(timeline.model) / observed, edges / length, baseline=None, color=colour(1), linewidth=0.8
    )
    gaps = intersect_spans([first, last], without=timeline.spans) / length
    for start, end in gaps:
        axes.axvspan(start, end, color=_UNOBSERVED, linewidth=0)
    top = max(axes.get_ylim()[1], 1.1)
    axes.set(xlim=(first / length, last / length), ylim=(-0.03 * top, top), xlabel=f"Time ({unit})")
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    return bool(len(gaps))
