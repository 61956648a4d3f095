"""What the file systems of Windows and macOS do, brought about on any system."""

import errno
import time
from pathlib import Path

import pytest

from mmhen.jobs.manifest import FolderKind
from mmhen.jobs.output_folder import OutputFolder

KIND = FolderKind("toy", "done")


def run(out, text, names=("done", "a.csv"), **options):
    with OutputFolder(out, KIND, overwrite=True, **options) as folder:
        for name in names:
            (folder.stage.path / name).write_text(text)
        folder.publish()
    return folder


@pytest.fixture
def out(tmp_path):
    return run(tmp_path / "out", "old").path


def hold_open(monkeypatch, held, attempts):
    unlink = Path.unlink
    refusals = iter(range(attempts))

    def refuse(path, **options):
        if path == held and next(refusals, None) is not None:
            raise PermissionError(errno.EACCES, "in use", str(path))
        unlink(path, **options)

    monkeypatch.setattr(Path, "unlink", refuse)
    monkeypatch.setattr(time, "sleep", lambda _: None)


def test_a_result_that_a_virus_scanner_has_open_is_waited_for(out, monkeypatch):
    hold_open(monkeypatch, out / "a.csv", 3)
    run(out, "new")
    assert (out / "a.csv").read_text() == "new"


def test_a_result_that_stays_open_is_named_and_no_work_is_lost(out, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(PermissionError) as caught:
        hold_open(patch, out / "a.csv", 100)
        run(out, "new")
    assert caught.value.filename == str(out / "a.csv")
    with OutputFolder(out, KIND, resume=True):
        assert (out / "a.csv").read_text() == "new"


def test_what_macos_keeps_beside_each_file_is_no_result_and_no_obstacle(tmp_path):
    (tmp_path / "._.DS_Store").touch()
    assert list(run(tmp_path, "new", ("done", "._done")).manifest.files) == ["done"]


def test_an_input_is_known_under_another_spelling(out, monkeypatch, refused):
    other = out.with_name("OUT")
    if not other.exists():
        other.symlink_to(out)
        monkeypatch.setattr(Path, "resolve", Path.absolute)
    with refused("holds_input", path=out):
        run(out, "new", inputs=[other / "a.csv"])
    with refused("holds_input"), OutputFolder(out, KIND, resume=True) as folder:
        folder.spare([other / "a.csv"])
