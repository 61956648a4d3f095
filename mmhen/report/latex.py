"""Tables as LaTeX that compiles, whatever the names in them."""

import re
import unicodedata

from mmhen.report.tables import Table

_PACKAGES = r"% Needs \usepackage{booktabs,graphicx} and, with pdfLaTeX, \usepackage[T1]{fontenc}"
_LETTER_MACRO = (
    "% Where pdfLaTeX lacks a letter, it prints the letter's number. XeLaTeX and LuaLaTeX print it.\n"
    r"\providecommand{\mmhenletter}[2]{\ifdefined\Umathchar#1\else"
    r"\ifcsname u8:\detokenize{#1}\endcsname#1\else{[U+#2]}\fi\fi}"
)
_ESCAPES = str.maketrans(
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
        "`": r"\textasciigrave{}",
        # Several of babel's languages make a command of it.
        '"': r"\texttt{\char34}",
        "±": r"$\pm$",
    }
)


def to_latex(table: Table) -> str:
    """A float that shrinks to the width of the text."""
    alignments = ["l" if column < table.text_columns else "r" for column in range(len(table.header))]
    header, *rows = (
        " & ".join(_cell(cell, alignment) for cell, alignment in zip(row, alignments, strict=True)) + r" \\"
        for row in (table.header, *table.rows)
    )
    lines = [
        r"\begin{table}[htbp]",
        r"\centering",
        rf"\caption{{{_escape(table.title)}}}\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{''.join(alignments)}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}}\par\smallskip",
        *(rf"{{\footnotesize\raggedright {_escape(note)}\par}}" for note in table.notes),
        r"\end{table}",
    ]
    letters = [_LETTER_MACRO] if any(r"\mmhenletter" in line for line in lines) else []
    return "\n".join([_PACKAGES, *letters, *lines]) + "\n"


def _escape(text: str) -> str:
    # macOS spells an accented letter in a file's name as two characters.
    words = unicodedata.normalize("NFC", " ".join(text.split()))
    escaped = "".join(filter(str.isprintable, words)).translate(_ESCAPES)
    # Doubled, these would merge into a dash or a quotation mark.
    escaped = re.sub(r"([-,'])(?=\1)", r"\1{}", escaped)
    escaped = re.sub(r"(?<![^\s(])-(?=\d)", "$-$", escaped)
    return re.sub(r"[^ -ÿ]", lambda found: rf"\mmhenletter{{{found[0]}}}{{{ord(found[0]):04X}}}", escaped)


def _cell(cell: str, alignment: str) -> str:
    first, *rest = map(_escape, cell.split("\n"))
    if not rest:
        return first
    lines = r"\\".join([first, *(rf"\footnotesize {line}" for line in rest)])
    return rf"\begin{{tabular}}[t]{{@{{}}{alignment}@{{}}}}{lines}\end{{tabular}}"
