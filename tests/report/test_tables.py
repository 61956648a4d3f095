import csv
import shutil
import subprocess
import sys
from contextlib import ExitStack
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from mmhen.io.tables import escape_formula, unescape_formula, write_csv, write_rows
from mmhen.report.html import write_report
from mmhen.report.latex import to_latex
from mmhen.report.markdown import to_markdown
from mmhen.report.style import legend_below, saved_figure
from mmhen.report.tables import Section, Table

NAMES = ["<script>alert(1)</script>", "=1+1", "a|b *c* _d_ [e](f) `g` &amp; \\", "fpn_r101", "母鸡 50% #1"]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags = set()
        self.texts = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, text):
        self.texts.append(text)


@pytest.mark.parametrize("markdown", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_a_name_stays_text_in_a_pages_title_header_cell_and_note(tmp_path, markdown, name):
    table = Table(name, [name], [[name]], [name])
    write_report(tmp_path / "page.html", "Hens", [Section("", [table])])
    rendered = MarkdownIt().enable("table").render(to_markdown(table))
    page = Page(rendered if markdown else (tmp_path / "page.html").read_text("utf-8"))
    assert page.texts.count(name) == 4
    assert not page.tags & {"script", "em", "a", "code"}


def test_a_name_is_no_formula_in_a_spreadsheet_but_a_negative_number_stays_a_number(tmp_path):
    names = ["=1+1", "=1+1", " @a", "a\r=1", "two  spaces", "-0.012", "\udcff.png"]
    written = ["'=1+1", "'=1+1", "' @a", "a\n=1", "two  spaces", "-0.012", "\\udcff.png"]
    write_rows(tmp_path / "a.csv", names, [names])
    write_csv(tmp_path / "b.csv", [pd.DataFrame([names[:-1]], columns=names[:-1])] * 2)
    for name, lines in ("a.csv", [written] * 2), ("b.csv", [written[:-1]] * 3):
        with (tmp_path / name).open(encoding="utf-8-sig", newline="") as file:
            assert list(csv.reader(file)) == lines


@given(st.text("'=- 1a"))
@example("'=1")
def test_a_name_comes_back_from_a_spreadsheet_as_it_was(name):
    assert unescape_formula(escape_formula(name)) == name


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_name_is_no_formula_in_a_figure_and_leaves_room_for_the_plot(tmp_path):
    names = ["_a $x_{$", "\udcff.png", "first" + "x" * 500 + "last"]
    with matplotlib.rc_context({"text.usetex": True}), saved_figure(tmp_path / "a.pdf", height=2) as figure:
        axes = figure.add_subplot(title=names[1])
        axes.set_yticks(range(3), names)
        legend_below(figure, axes.plot([[0, 1, 2]] * 2), names)
    for texts in axes.get_yticklabels(), figure.legends[0].get_texts():
        first, second, third = (text.get_text() for text in texts)
        assert (first, second, third[:5], third[-4:]) == (names[0], "\ufffd.png", "first", "last")
    assert axes.get_position().width > 0.5


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
def test_a_disk_that_fills_within_a_pdf_is_told_as_a_full_disk(tmp_path):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with ExitStack() as after:
        after.callback(resource.setrlimit, resource.RLIMIT_FSIZE, limits)
        with pytest.raises(OSError, match="too large"), saved_figure(tmp_path / "a.pdf", height=2) as figure:
            figure.add_subplot().imshow(np.random.default_rng(0).random((300, 300)), interpolation="none")
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    assert not list(tmp_path.iterdir())


def test_a_name_is_no_command_in_latex():
    latex = to_latex(Table("50%", ["Model", "AP"], [[r"[x] \input{a_b} & $^~", "-0.01 ± 0.02"]]))
    name = r"{[}x{]} \textbackslash{}input\{a\_b\} \& \$\textasciicircum{}\textasciitilde{}"
    assert name + r" & $-$0.01 $\pm$ 0.02 \\" in latex
    assert r"\caption{50\%}" in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_a_table_of_any_names_compiles_with_the_packages_that_it_names(tmp_path):
    names = [*NAMES, "".join(map(chr, range(0x180))), "[1] e\u0301 кури 🐔 \udcff", r"\end{table} \input{x}"]
    tables = [Table(name[-99:], ["Model", name], [[name, f"{name}\n{name}"]], [name]) for name in names]
    preamble = r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{booktabs,graphicx}"
    body = [r"\begin{document}\listoftables", *map(to_latex, tables), r"\end{document}"]
    (tmp_path / "paper.tex").write_text("\n".join([preamble, *body]), encoding="utf-8")
    # The second pass reads the captions back, before any table has defined a command.
    for _ in range(2):
        command = ["pdflatex", "-draftmode", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, done.stdout[-1000:]
    assert "[U+6BCD]" in (tmp_path / "paper.lot").read_text("utf-8")
