"""A paper's table with our figures beside the reported ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from mmhen.errors import option_name
from mmhen.evaluation.intervals import Estimate
from mmhen.evaluation.report.estimates import estimate_cell, metric_title
from mmhen.evaluation.report.scores import notes_on_timing
from mmhen.evaluation.scores import Scores
from mmhen.io.files import write_text
from mmhen.io.tables import write_rows
from mmhen.report.cells import format_csv_number, format_number
from mmhen.report.html import write_report
from mmhen.report.latex import to_latex
from mmhen.report.markdown import to_markdown
from mmhen.report.tables import Picture, Section, Table
from mmhen.workflows.reproduce.folder import REPORT
from mmhen.workflows.reproduce.paper import TIME, PaperRow, PaperTable

_MAX_COLUMNS = 8
_FIGURES = {
    "differences": "Paired differences from the baseline. A difference whose 95% interval includes 0 may "
    "be due to chance.",
    "ap_by_epoch": "Validation AP against the epoch.",
    "losses": "Training and validation losses.",
    "classes": "Scores for each class, with 95% intervals. MIoU is the mean IoU of matched masks.",
    "side_by_side": "Test images with every model's masks, beside the labels and Otsu's thresholding.",
    "gradcam": "Grad-CAM shows which parts of an image each model relies on.",
}


@dataclass(frozen=True)
class RowResult:
    """`scores` is None for a row that failed or was refused, or whose results were not given."""

    sources: Sequence[Path] = ()
    """Its run folders, one for each seed, or its exported results."""
    scores: Scores | None = None
    weights: str = ""
    substituted: bool = False
    problem: str = ""
    refused: bool = False


@dataclass(frozen=True)
class TableResult:
    paper: PaperTable
    rows: Mapping[str, RowResult]
    """By the rows' labels."""
    notes: Sequence[str] = ()

    def tables(self, intervals: bool = True) -> list[Table]:
        """One table, or one for boxes and one for masks where they would not fit side by side."""
        columns = self.paper.columns
        parts = [list(columns)]
        if len(columns) > _MAX_COLUMNS:
            parts = [list(part) for _, part in groupby(columns, key=lambda metric: metric[:5] == "bbox_")]
        tables = []
        for part in parts:
            header = ["Row", "Figures", *("ms per image" if m == TIME else metric_title(m) for m in part)]
            title = self.paper.title
            for prefix, word, kind in ("segm_", "Mask ", "masks"), ("bbox_", "Box ", "boxes"):
                if all(metric.startswith(prefix) for metric in part):
                    title = f"{title} ({kind})"
                    header = [name.removeprefix(word) for name in header]
            rows = [line for row in self.paper.rows for line in self._lines(row, part, intervals)]
            notes = list(self._notes(intervals)) if part is parts[-1] else []
            tables.append(Table(title, header, rows, notes, text_columns=2))
        return tables

    def write_csv(self, path: Path) -> None:
        """For a statistics program: one line for each row and metric."""
        header = ["row", "config", "metric", "ours", "low", "high", "seed_sd", "reported"]
        header += ["seeds", "weights", "substituted", "problem", "timed_on"]
        lines = []
        for row in self.paper.rows:
            ours = self.rows[row.label]
            config = row.config.stem if row.config else ""
            seeds = ours.scores.seeds if ours.scores else 0
            machines = ours.scores.timed_on if ours.scores else ()
            about = [str(seeds), ours.weights, str(ours.substituted).upper(), ours.problem]
            for metric in self.paper.columns:
                cells = map(format_csv_number, (*_estimate(ours.scores, metric), row.reported.get(metric)))
                timed_on = "; ".join(machines) if metric == TIME else ""
                lines.append([row.label, config, metric, *cells, *about, timed_on])
        write_rows(path, header, lines)

    def _lines(self, row: PaperRow, metrics: Sequence[str], intervals: bool) -> Iterator[list[str]]:
        ours = self.rows[row.label]
        cells = [""] * len(metrics)
        source = "refused" if ours.refused else "failed" if ours.problem else "not given"
        if ours.scores:
            source = "ours, substituted" if ours.substituted else "ours"
            for index, metric in enumerate(metrics):
                found = _estimate(ours.scores, metric)
                cell = format_number(found.value, ".0f") if metric == TIME else estimate_cell(found)
                cells[index] = cell if intervals else cell.partition("\n")[0]
        yield [row.label, source, *cells]
        if row.reported:
            # As many digits as the paper prints.
            figures = [value for other in self.paper.rows for value in other.reported.values()]
            form = ".3f" if all(round(value, 3) == value for value in figures) else ".4f"
            yield [
                "",
                "reported",
                *(format_number(row.reported.get(m), ".1f" if m == TIME else form) for m in metrics),
            ]

    def _notes(self, in_full: bool) -> Iterator[str]:
        """In a file, a table carries all that a reader needs. The terminal says what is shared only once."""
        labels_by_note: dict[str, list[str]] = {}
        for label, row in self.rows.items():
            if row.substituted:
                labels_by_note.setdefault(
                    f"Training started from {row.weights}, not from the paper's weights.", []
                ).append(label)
            if row.problem and in_full:
                labels_by_note.setdefault(row.problem, []).append(label)
            if not row.scores and not row.problem:
                note = f"Pass their exported results with {option_name('results', 'NAME=PATH')}."
                labels_by_note.setdefault(note, []).append(label)
        yield from (f"{', '.join(labels)}: {note}" for note, labels in labels_by_note.items())
        if TIME in self.paper.columns:
            yield from notes_on_timing({label: row.scores for label, row in self.rows.items() if row.scores})
        yield from self.notes


def _estimate(scores: Scores | None, metric: str) -> Estimate:
    if scores is None:
        return Estimate()
    return Estimate(scores.ms_per_image) if metric == TIME else scores.estimate(metric)


def write_reproduction(
    title: str, results: Sequence[TableResult], caveats: Sequence[str], out: Path, new: Path
) -> None:
    """Write the tables and the report to `new`, with the figures from each table's folder in `out`."""
    sections = []
    for result in results:
        *tables, last = result.tables()
        scored = [row.scores for row in result.rows.values() if row.scores]
        notes = [*last.notes, *caveats, *(scores.resampling.describe() for scores in scored[:1])]
        tables.append(replace(last, notes=notes))
        slug = result.paper.slug
        write_text(new / f"{slug}.md", "\n".join(map(to_markdown, tables)))
        # LaTeX puts a number of its own before a caption.
        number = result.paper.number
        captions = (
            f"{one.title.removeprefix(f'{number}: ')}, following the paper's {number}" for one in tables
        )
        latex_tables = (
            to_latex(replace(one, title=text)) for one, text in zip(tables, captions, strict=True)
        )
        write_text(new / f"{slug}.tex", "\n".join(latex_tables))
        result.write_csv(new / f"{slug}.csv")
        pictures = [Picture(out / slug / "figures" / f"{name}.png", text) for name, text in _FIGURES.items()]
        shown = [picture for picture in pictures if scored and picture.path.is_file()]
        sections.append(Section(result.paper.title, tables, shown))
    write_report(new / REPORT, "Our figures beside the reported ones", sections, f"The tables of “{title}”.")
