"""Several models on one test set: their tables, and the folder that holds these and the figures."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mmhen.evaluation.coco import COCO_METRICS
from mmhen.evaluation.comparison_folder import FORMAT, MARKER, VERSION
from mmhen.evaluation.count_bias import COUNT_BIAS
from mmhen.evaluation.matching import SCORE_FLOOR
from mmhen.evaluation.preening import PREENING_METRICS
from mmhen.evaluation.report import charts
from mmhen.evaluation.report.curves import Histories, plot_ap_by_epoch, plot_losses
from mmhen.evaluation.report.estimates import difference_cell, estimate_cell, metric_title
from mmhen.evaluation.report.scores import describe_test_set, notes_on_timing
from mmhen.evaluation.report.side_by_side import ExampleImage, plot_side_by_side
from mmhen.evaluation.scores import METRICS, Scores
from mmhen.io.files import write_json, write_text
from mmhen.io.tables import write_rows
from mmhen.progress import notice
from mmhen.report.cells import format_csv_number, format_number
from mmhen.report.html import write_report
from mmhen.report.latex import to_latex
from mmhen.report.markdown import to_markdown
from mmhen.report.tables import Section, Table


@dataclass(frozen=True)
class Comparison:
    rows: Mapping[str, Scores]
    baseline: str

    @property
    def reference(self) -> Scores:
        return self.rows[self.baseline]

    @property
    def headline(self) -> list[str]:
        """The metrics that differences are shown for first: those of masks, if the baseline has masks."""
        if self.reference.partial_labels:
            return ["recall", "MIoU"]
        if ("bbox_AP", None) not in self.reference.samples:
            return ["bbox_AP50", "F1"]
        if self.reference.matched_on == "segm":
            return ["segm_AP", "segm_AP50", "bbox_AP", "F1"]
        return ["bbox_AP", "bbox_AP50", "F1"]

    @property
    def class_metrics(self) -> list[str]:
        if self.reference.partial_labels:
            return self.headline
        with_masks = any(scores.matched_on == "segm" for scores in self.rows.values())
        return ["segm_AP50", "MIoU"] if with_masks else ["bbox_AP50"]

    def overview(self, narrow: bool = False) -> Table:
        """For a terminal, `narrow` keeps only the first metric's interval and spread."""
        table = self._metrics_table("Scores, with 95% intervals", self.headline)
        if narrow:
            table = replace(
                table, rows=[[*row[:2], *(cell.split()[0] for cell in row[2:])] for row in table.rows]
            )
        if len(self.rows) > 1:
            first = self.headline[0]
            header = [*table.header, f"{metric_title(first)}\ndifference"]
            differences = [
                "baseline"
                if name == self.baseline
                else difference_cell(scores.difference(self.reference, first))
                for name, scores in self.rows.items()
            ]
            rows = [[*row, difference] for row, difference in zip(table.rows, differences, strict=True)]
            table = replace(table, header=header, rows=rows)
        return replace(table, notes=list(self.notes()))

    def notes(self) -> Iterator[str]:
        for name, scores in self.rows.items():
            if sentence := scores.describe_count():
                yield f"{name}: {sentence}"
        yield self.reference.resampling.describe()
        if len(self.rows) > 1:
            yield (
                f"Differences from {self.baseline} are paired. A star means that the interval does not "
                "include 0."
            )
        seeds = [scores.seeds for scores in self.rows.values()]
        if max(seeds) > 1:
            yield (
                "A row with several seeds shows their mean ± standard deviation, and its intervals include "
                "the variation between seeds."
            )
        if min(seeds) == 1:
            yield (
                "With one seed, the intervals include the variation between test images, but not the "
                "variation between training runs."
            )
        for note in dict.fromkeys(note for scores in self.rows.values() for note in scores.notes):
            names = [name for name, scores in self.rows.items() if note in scores.notes]
            yield note if len(names) == len(self.rows) else f"{', '.join(names)}: {note}"

    def details(self, heading: str, metrics: Sequence[str]) -> list[Table]:
        """A table of the metrics and one of their differences; neither if no row has any."""
        known = [m for m in metrics if any(s.estimate(m).value is not None for s in self.rows.values())]
        if not known:
            return []
        figures = self._metrics_table(f"{heading}, with 95% intervals", metrics)
        differences = [
            [
                self._name(name),
                *(difference_cell(scores.difference(self.reference, metric)) for metric in known),
            ]
            for name, scores in self.rows.items()
            if name != self.baseline
        ]
        title = f"{heading}: paired differences from {self.baseline}, with 95% intervals"
        return (
            [figures, Table(title, ["Model", *map(metric_title, known)], differences)]
            if differences
            else [figures]
        )

    def by_class(self) -> list[Table]:
        classes = self.reference.classes
        header = [
            "Model",
            *(f"{c}\n(n = {n})" for c, n in zip(classes, self.reference.labelled, strict=True)),
        ]
        return [
            Table(
                f"{metric_title(metric)} by class, with 95% intervals",
                header,
                [
                    [self._name(name), *(estimate_cell(scores.estimate(metric, c)) for c in classes)]
                    for name, scores in self.rows.items()
                ],
            )
            for metric in self.class_metrics
            if len(classes) > 1
        ]

    def settings(self) -> Table:
        rows = [
            [
                name,
                str(s.seeds),
                ", ".join(f"{t:.3g}" for t in s.thresholds),
                format_number(s.ms_per_image, ".0f"),
            ]
            for name, s in self.rows.items()
        ]
        notes = [
            f"Every AP uses the detections with a score of {SCORE_FLOOR} or more. COCO's AP uses at most "
            f"{self.reference.max_detections} detections of each class in an image.",
            *notes_on_timing(self.rows),
        ]
        return Table("Thresholds and speed", ["Model", "Seeds", "Threshold", "ms per image"], rows, notes)

    def write_csv(self, path: Path, by_class: bool = False) -> None:
        """For a statistics program: one row for each model, or for each model and class."""
        records: list[dict[str, Any]] = [
            {"model": name} | ({"class": c} if by_class else {}) | self._record(scores, c)
            for name, scores in self.rows.items()
            for c in (scores.classes if by_class else [None])
        ]
        write_rows(path, list(records[0]), [list(record.values()) for record in records])

    def to_json(self) -> dict[str, Any]:
        rows = {
            name: scores.to_json()
            | {"differences": {m: scores.difference(self.reference, m)[:3] for m in METRICS}}
            for name, scores in self.rows.items()
        }
        return {"format": FORMAT, "version": VERSION, "baseline": self.baseline, "rows": rows}

    def _record(self, scores: Scores, class_name: str | None) -> dict[str, Any]:
        numbers = {"seeds": scores.seeds, "threshold": scores.threshold, "ms_per_image": scores.ms_per_image}
        suffixes = ("", "_low", "_high", "_seed_sd", "_diff", "_diff_low", "_diff_high")
        for metric in METRICS:
            difference = scores.difference(self.reference, metric, class_name)[:3]
            values = (
                *scores.estimate(metric, class_name),
                *((None,) * 3 if scores is self.reference else difference),
            )
            numbers |= {metric + suffix: value for suffix, value in zip(suffixes, values, strict=True)}
        cells = {name: format_csv_number(value) for name, value in numbers.items()}
        bias = zip(suffixes[:3], scores.count_bias(class_name)[:3], strict=True)
        counts = {COUNT_BIAS + suffix: format_csv_number(value) for suffix, value in bias}
        return cells | {"timed_on": "; ".join(scores.timed_on)} | counts

    def _name(self, name: str) -> str:
        seeds = self.rows[name].seeds
        return name if seeds == 1 else f"{name}\n({seeds} seeds)"

    def _metrics_table(self, title: str, metrics: Sequence[str]) -> Table:
        rows = [
            [self._name(name), *(estimate_cell(scores.estimate(metric)) for metric in metrics)]
            for name, scores in self.rows.items()
        ]
        return Table(title, ["Model", *map(metric_title, metrics)], rows)


@dataclass(frozen=True)
class ComparisonReport:
    """A comparison, with the further data that its figures show."""

    comparison: Comparison
    origin: str
    """A sentence that names the images that were scored."""
    histories: Histories
    examples: Sequence[ExampleImage]


def write_comparison(report: ComparisonReport, folder: Path) -> None:
    notice("Drawing the figures.")
    comparison = report.comparison
    rows = comparison.rows
    figures = folder / "figures"
    overview = []
    if len(rows) > 1:
        stem = figures / "differences"
        overview.append(charts.plot_differences(rows, comparison.baseline, comparison.headline, stem))
    if report.examples:
        overview.append(
            plot_side_by_side(report.examples, comparison.reference.classes, figures / "side_by_side")
        )
    coco = [
        *comparison.details("Masks", [f"segm_{name}" for name in COCO_METRICS]),
        *comparison.details("Boxes", [f"bbox_{name}" for name in COCO_METRICS]),
    ]
    precision_recall = []
    if not comparison.reference.partial_labels:
        precision_recall.append(charts.plot_precision_recall(rows, figures / "precision_recall"))
    sections = [
        Section("Overview", [comparison.overview()], overview),
        Section("COCO metrics", coco),
        Section(
            "Birds found and missed",
            [*comparison.details("Matched at an IoU above 0.5", PREENING_METRICS), comparison.settings()],
            precision_recall,
        ),
        Section(
            "Classes",
            comparison.by_class(),
            [
                charts.plot_classes(rows, comparison.class_metrics, figures / "classes"),
                charts.plot_confusion(rows, figures / "confusion"),
            ],
        ),
    ]
    if any(report.histories.values()):
        curves = [
            plot_ap_by_epoch(report.histories, figures / "ap_by_epoch"),
            plot_losses(report.histories, figures / "losses"),
        ]
        sections.append(Section("Training", pictures=curves))
    tables = [table for section in sections for table in section.tables]
    write_text(folder / "table.md", "\n".join(map(to_markdown, tables)))
    write_text(folder / "table.tex", "\n".join(map(to_latex, tables)))
    comparison.write_csv(folder / "table.csv")
    comparison.write_csv(folder / "classes.csv", by_class=True)
    write_report(
        folder / "report.html",
        "Models compared",
        sections,
        f"{report.origin} {describe_test_set(comparison.reference)}",
    )
    write_json(folder / MARKER, comparison.to_json(), indent=1)
