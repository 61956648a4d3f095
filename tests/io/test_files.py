import pytest

from mmhen.errors import InputError
from mmhen.io.files import atomic_file, atomic_folder


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    (tmp_path / "scores.json").write_text("earlier")
    with pytest.raises(OSError, match="full"), atomic_file(tmp_path / "scores.json") as temporary:
        temporary.write_text("half")
        raise OSError("the disk is full")
    assert (names(tmp_path), (tmp_path / "scores.json").read_text()) == (["scores.json"], "earlier")


def test_overwrite_replaces_an_earlier_output_only_once_the_new_one_is_whole(tmp_path):
    with atomic_folder(tmp_path / "out", False, "results.json") as folder:
        (folder / "results.json").write_text("first")
    with pytest.raises(KeyboardInterrupt), atomic_folder(tmp_path / "out", True, "results.json") as folder:
        (folder / "results.json").write_text("second")
        raise KeyboardInterrupt
    assert (names(tmp_path), (tmp_path / "out" / "results.json").read_text()) == (["out"], "first")


def test_overwrite_never_replaces_a_folder_of_the_users_own(tmp_path):
    (tmp_path / "thesis.docx").write_text("mine")
    with (
        pytest.raises(InputError, match="not an earlier output"),
        atomic_folder(tmp_path, True, "results.json"),
    ):
        pass
    assert names(tmp_path) == ["thesis.docx"]
