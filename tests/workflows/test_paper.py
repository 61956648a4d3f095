from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmhen.errors import InputError
from mmhen.workflows.reproduce.paper import read_paper

TABLE = "{id: %s, caption: A, columns: [segm.AP], rows: [%s]}"


def paper_of(folder, *tables, version=1):
    (folder / "paper.yml").write_text(f"version: {version}\ntitle: T\ntables: [{', '.join(tables)}]")
    return read_paper(folder / "paper.yml")


def test_tables_go_by_their_numbers_and_the_default_config_is_the_one_they_share(tmp_path):
    a = "{label: a, config: a.py}"
    b = "{label: b, config: b.py}"
    paper = paper_of(tmp_path, TABLE % (2, f"{a}, {b}"), TABLE % ("figure9", b))
    assert [table.title for table in paper.select_tables(["9", "Table 2"])] == ["Table 2: A", "Figure 9: A"]
    assert paper.default_config == tmp_path / "b.py"


@pytest.mark.parametrize(
    "table",
    [
        TABLE % ("../up", "{label: a}"),
        TABLE % (1, "{label: a}, {label: a}"),
        TABLE % (1, "{label: a, config: x/a.py}, {label: b, config: y/a.py}"),
        TABLE % (1, "{label: a, reported: {segm.AP: high}}"),
        TABLE % (1, "{label: a, reported: {segm.AP: nan}}"),
        TABLE % (1, "{label: a, config: ...py}"),
        TABLE % (1, "{label: a, confg: a.py}"),
        TABLE % (1, "{label: [a]}"),
        TABLE % (1, ""),
        TABLE % (1, "{label: a, reported: 0.5}"),
        "{id: 1}",
        "{",
    ],
    ids=lambda table: table[-40:],
)
def test_a_bad_table_is_refused_by_the_files_name(tmp_path, table, refused):
    with refused("malformed", path=tmp_path / "paper.yml"):
        paper_of(tmp_path, table)


def test_a_table_that_is_nested_too_deeply_is_refused(tmp_path, refused):
    with refused("too_large", path=tmp_path / "paper.yml"):
        paper_of(tmp_path, "[" * 5000)


def test_a_paper_with_too_many_rows_is_refused(tmp_path, refused):
    with refused("too_large", path=tmp_path / "paper.yml", naming=501):
        paper_of(tmp_path, TABLE % (1, ", ".join(f"{{label: {row}}}" for row in range(501))))


def test_a_newer_format_is_refused(tmp_path, refused):
    with refused("newer_version"):
        paper_of(tmp_path, version=2)


@settings(max_examples=200)
@given(st.integers(0, 120), st.integers(0, 12), st.text("[]{},:&*!~'a1./\n ", max_size=4))
def test_any_typing_error_gives_a_paper_whose_folders_lie_inside_or_a_refusal(
    tmp_path_factory, at, cut, typo
):
    table = TABLE % (4, "{label: no, config: a.py, reported: {segm.AP: 0.5}}, {label: 1.10}")
    with suppress(InputError):
        paper = paper_of(tmp_path_factory.getbasetemp(), table[:at] + typo + table[at + cut :])
        for one in paper.tables:
            names = [one.slug, *(row.config.stem for row in one.rows if row.config)]
            assert all(name.strip(".") and "/" not in name for name in names)
