import csv
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from mmhen.report.tables import Table, to_latex, write_table

NAMES = ["<script>alert(1)</script>", "=1+1", "a|b *c* _d_ [e](f) `g` &amp; \\", "fpn_r101", "母鸡 50% #1"]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, text):
        self.texts.append(text)


@pytest.fixture
def written(tmp_path):
    table = Table(NAMES[0], ["Model", NAMES[1]], [[name, "-0.012"] for name in NAMES], [NAMES[2]])
    return {path.suffix: path.read_text("utf-8-sig") for path in write_table(table, tmp_path / "table_3.1")}


@pytest.mark.parametrize("suffix", [".html", ".md"])
def test_names_stay_text_on_a_page(written, suffix):
    page = Page(
        written[suffix] if suffix == ".html" else MarkdownIt().enable("table").render(written[suffix])
    )
    assert set(NAMES) <= set(page.texts)
    assert not page.tags & {"script", "em", "a", "code"}


def test_a_name_is_no_formula_in_a_spreadsheet_but_a_negative_number_stays_a_number(written):
    header, *rows = csv.reader(written[".csv"].splitlines())
    assert header == ["Model", "'=1+1"]
    assert [name for name, _ in rows] == [NAMES[0], "'=1+1", *NAMES[2:]]
    assert {value for _, value in rows} == {"-0.012"}


def test_a_name_is_no_command_in_latex():
    latex = to_latex(Table("50%", ["Model", "AP"], [[r"[x] \input{a_b} & $^~", "-0.01 ± 0.02"]]))
    name = r"{[}x{]} \textbackslash{}input\{a\_b\} \& \$\textasciicircum{}\textasciitilde{}"
    assert name + r" & $-$0.01 $\pm$ 0.02 \\" in latex
    assert r"\caption{50\%}" in latex
