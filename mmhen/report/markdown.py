"""Tables as Markdown, in which users' text stays text."""

import re

from mmhen.report.tables import Table


def to_markdown(table: Table) -> str:
    cells = [[_escape(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    left = [column < table.text_columns for column in range(len(widths))]
    cells.insert(
        1, ["-" * w if is_left else "-" * (w - 1) + ":" for w, is_left in zip(widths, left, strict=True)]
    )
    lines = [f"**{_escape(table.title)}**", ""]
    for row in cells:
        padded = (
            c.ljust(w) if is_left else c.rjust(w) for c, w, is_left in zip(row, widths, left, strict=True)
        )
        lines.append(f"| {' | '.join(padded)} |")
    if table.notes:
        lines += ["", *(f"- {_escape(note)}" for note in table.notes)]
    return "\n".join(lines) + "\n"


def _escape(text: str) -> str:
    # An underscore inside a word means nothing to Markdown, so config names stay readable.
    escaped = re.sub(r"[\\`*\[\]|~$]|^#|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
    return escaped.replace("&", "&amp;").replace("<", "&lt;")
