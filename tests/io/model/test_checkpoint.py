import pickle
import zipfile

import pytest

from mmhen.io.model.checkpoint import check_may_be_checkpoint, peek_card


def archive_with(path, pickled):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("archive/data.pkl", pickled)
    return path


@pytest.mark.parametrize("name", ["best.pth", "last.pth"])
def test_the_card_is_the_one_that_torch_reads(trained_run, name):
    from mmhen.engine.checkpoint import read_checkpoint

    assert peek_card(trained_run / name) == read_checkpoint(trained_run / name)[0]


def test_nothing_that_a_file_names_is_called(tmp_path):
    class WritesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "written"), "w")

    assert peek_card(archive_with(tmp_path / "a.pth", pickle.dumps({"mmhen": WritesAFile()}))) is None
    assert not (tmp_path / "written").exists()


def test_text_and_a_copy_that_was_cut_short_are_no_checkpoints(trained_run, tmp_path, refused):
    whole = (trained_run / "best.pth").read_bytes()
    path = tmp_path / "best.pth"
    for content in b"", b"notes", whole[: len(whole) // 2]:
        path.write_bytes(content)
        assert peek_card(path) is None
        with refused("damaged", path=path):
            check_may_be_checkpoint(path)
