"""Tables of text as Markdown, CSV, LaTeX and HTML. In each, users' text stays text."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mmhen.io.files import write_text
from mmhen.io.tidy import as_text
from mmhen.report.html import write_page


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    """A line break in a cell sets the rest, such as an interval, under the first line."""
    notes: Sequence[str] = ()
    text_columns: int = 1
    """So many columns are set left, and the others right."""


class Picture(NamedTuple):
    path: Path
    caption: str


class Section(NamedTuple):
    heading: str
    tables: Sequence[Table] = ()
    pictures: Sequence[Picture] = ()
    text: Sequence[str] = ()
    """Paragraphs, set above the tables."""
    gallery: Sequence[Picture] = ()
    """Small pictures, set side by side at the end."""


def write_table(table: Table, stem: Path) -> list[Path]:
    """Write `stem` with the suffixes .md, .csv, .tex and .html, and return the four paths."""
    markdown, sheet, latex, page = (Path(f"{stem}.{suffix}") for suffix in ("md", "csv", "tex", "html"))
    write_text(markdown, to_markdown(table))
    write_text(sheet, to_csv(table))
    write_text(latex, to_latex(table))
    write_report(page, table.title, [Section("", [table])])
    return [markdown, sheet, latex, page]


def write_report(path: Path, title: str, sections: Sequence[Section], summary: str = "") -> None:
    """One HTML file of tables and pictures."""
    write_page(path, "sections.html", title, sections=sections, summary=summary)


def to_markdown(table: Table) -> str:
    cells = [[_markdown(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    left = [column < table.text_columns for column in range(len(widths))]
    cells.insert(
        1, ["-" * w if is_left else "-" * (w - 1) + ":" for w, is_left in zip(widths, left, strict=True)]
    )
    lines = [f"**{_markdown(table.title)}**", ""]
    for row in cells:
        padded = (
            c.ljust(w) if is_left else c.rjust(w) for c, w, is_left in zip(row, widths, left, strict=True)
        )
        lines.append(f"| {' | '.join(padded)} |")
    if table.notes:
        lines += ["", *(f"- {_markdown(note)}" for note in table.notes)]
    return "\n".join(lines) + "\n"


def _markdown(text: str) -> str:
    # An underscore inside a word means nothing to Markdown, so config names stay readable.
    escaped = re.sub(r"[\\`*\[\]|~$]|^#|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
    return escaped.replace("&", "&amp;").replace("<", "&lt;")


def to_csv(table: Table) -> str:
    """The header and rows alone. It starts with a byte order mark, by which Excel knows UTF-8."""
    text = io.StringIO()
    rows = ([as_text(" ".join(cell.split())) for cell in row] for row in (table.header, *table.rows))
    csv.writer(text, lineterminator="\n").writerows(rows)
    return "\ufeff" + text.getvalue()


def to_latex(table: Table) -> str:
    """A float that shrinks to the width of the text."""
    sides = ["l" if column < table.text_columns else "r" for column in range(len(table.header))]
    header, *rows = (
        " & ".join(_latex_cell(cell, side) for cell, side in zip(row, sides, strict=True)) + r" \\"
        for row in (table.header, *table.rows)
    )
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begin{table}[htbp]",
        r"\centering",
        rf"\caption{{{_latex(table.title)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{''.join(sides)}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}}",
        *(rf"\par{{\footnotesize\raggedright {_latex(note)}\par}}" for note in table.notes),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    # After a line break, LaTeX would read a bracket or a star as an option.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)


def _latex(text: str) -> str:
    escaped = re.sub(r"-(?=-)", "-{}", " ".join(text.split()).translate(_LATEX))
    return re.sub(r"(?<![^\s(])-(?=\d)", "$-$", escaped)


def _latex_cell(cell: str, side: str) -> str:
    first, *rest = map(_latex, cell.split("\n"))
    if not rest:
        return first
    lines = r"\\".join([first, *(rf"\footnotesize {line}" for line in rest)])
    return rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}{lines}\end{{tabular}}"
