import pytest

from mmhen.errors import InputError
from mmhen.io.paper import read_paper

TABLE = "{id: %s, caption: A, columns: [segm.AP], rows: [%s]}"


def paper_of(folder, *tables, version=1):
    (folder / "paper.yml").write_text(f"version: {version}\ntitle: T\ntables: [{', '.join(tables)}]")
    return read_paper(folder / "paper.yml")


def test_tables_go_by_their_numbers_and_the_default_config_is_the_one_they_share(tmp_path):
    a, b = "{label: a, config: a.py}", "{label: b, config: b.py}"
    paper = paper_of(tmp_path, TABLE % (2, f"{a}, {b}"), TABLE % ("figure9", b))
    assert [table.title for table in paper.chosen(["9", "Table 2"])] == ["Table 2: A", "Figure 9: A"]
    assert paper.default_config == tmp_path / "b.py"


@pytest.mark.parametrize(
    "table",
    [
        TABLE % ("../up", "{label: a}"),
        TABLE % (1, "{label: a}, {label: a}"),
        TABLE % (1, "{label: a, config: x/a.py}, {label: b, config: y/a.py}"),
        TABLE % (1, "{label: a, reported: {segm.AP: high}}"),
        "{id: 1}",
        "{",
    ],
)
def test_a_bad_table_is_refused_by_the_files_name(tmp_path, table):
    with pytest.raises(InputError, match=r"paper\.yml: "):
        paper_of(tmp_path, table)


def test_a_newer_format_is_refused(tmp_path):
    with pytest.raises(InputError, match="Upgrade"):
        paper_of(tmp_path, version=2)
