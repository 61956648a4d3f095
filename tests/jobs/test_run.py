import json
import os
import shutil
import time
from pathlib import Path

import pytest

from mmhen.jobs import publishing
from mmhen.jobs.run import BEST, LAST, Run

STORED = Path(__file__).parents[1] / "stored/0.1.0.zip"


def save_checkpoints(run, text):
    run.write_checkpoints(dict.fromkeys([BEST, LAST], lambda path: path.write_text(text)))


def visible(run):
    return sorted(path.name for path in run.folder.glob("[!.]*"))


@pytest.fixture
def run(tmp_path):
    run = Run(tmp_path / "run")
    run.begin(seed=1)
    save_checkpoints(run, "first")
    run.write_history([{"epoch": 1}])
    return run


@pytest.fixture
def released(tmp_path):
    """A run of mmhen 0.1.0, whose files are an hour old."""
    shutil.unpack_archive(STORED, tmp_path)
    run = Run(tmp_path / "reproduction/runs/tiny/seed0")
    written = time.time() - 3600
    for path in run.folder.iterdir():
        os.utime(path, (written, written))
    return run


def test_a_new_run_removes_only_the_files_of_the_earlier_one(run):
    (run.folder / "notes.txt").touch()
    run.begin(name="second")
    assert visible(run) == ["notes.txt", "run.json"]
    assert (run.info["name"], "seed" in run.info) == ("second", False)


@pytest.mark.parametrize("name", [BEST, LAST, "run.json"])
def test_a_new_run_is_refused_if_it_would_replace_a_changed_file(run, name, refused):
    with (run.folder / name).open("a") as file:
        file.write("\n")
    before = visible(run)
    with refused("user_file", path=run.folder / name):
        run.begin()
    assert visible(run) == before


def test_a_note_in_run_json_survives_an_update_and_a_new_run(run, refused):
    (run.folder / "run.json").write_text(json.dumps(run.info | {"note": "dim light"}))
    run.update(status="finished")
    with refused("user_file"):
        run.begin()
    assert (run.info["note"], run.info["status"]) == ("dim light", "finished")


def test_the_history_is_the_latest_whichever_file_holds_it(run):
    for epoch, name in (2, "history.csv"), (3, "history.new.csv"):
        (run.folder / name).write_text("mine")
        run.write_history([{"epoch": epoch}])
        assert (run.history().epoch.tolist(), (run.folder / name).read_text()) == ([epoch], "mine")
    (run.folder / "history.csv").unlink()
    run.write_history([{"epoch": 4}])
    assert run.history().epoch.tolist() == [4]
    assert visible(run) == [BEST, "history.csv", "history.new.csv", LAST, "run.json"]


def test_a_history_that_another_program_holds_open_does_not_stop_the_run(run, monkeypatch, capsys):
    def deny(source, target):
        raise PermissionError

    with run.locked():
        with monkeypatch.context() as patch:
            patch.setattr(publishing, "move", deny)
            run.write_history([{"epoch": 2}])
        assert "history.csv" in capsys.readouterr().err
        save_checkpoints(run, "second")
        run.write_history([{"epoch": 3}])
    assert (run.last.read_text(), run.history().epoch.tolist()) == ("second", [3])


def test_a_save_that_was_cut_short_is_completed_by_the_next_run(run, monkeypatch):
    move = publishing.move

    def interrupt_at_last(source, target):
        if target.name == LAST:
            raise KeyboardInterrupt
        move(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(publishing, "move", interrupt_at_last)
        save_checkpoints(run, "second")
    with run.locked():
        assert (run.best.read_text(), run.last.read_text()) == ("second", "second")
        run.check_replaceable()


@pytest.mark.parametrize("status", ["finished", "running"])
def test_a_new_run_deletes_nothing_of_a_released_one(released, status):
    path = released.folder / "run.json"
    written = path.stat().st_mtime
    path.write_text(json.dumps(released.info | {"status": status}))
    os.utime(path, (written, written))
    (released.folder / "history.csv").write_text("mine")
    (released.folder / "hens.onnx").write_text("exported")
    before = {path.read_bytes() for path in released.folder.rglob("*") if path.is_file()}
    released.begin()
    assert visible(released) == ["hens.onnx", "history.csv", "predictions", "run.json"]
    assert before <= {path.read_bytes() for path in released.folder.rglob("*") if path.is_file()}


def test_a_checkpoint_that_was_put_into_a_released_run_is_not_replaced(released, refused):
    released.best.write_text("mine")
    with refused("user_file", path=released.best):
        released.begin()


@pytest.mark.parametrize(
    ("content", "code"), [([], "damaged"), ({"format": "mmhen run", "version": 2}, "newer_version")]
)
def test_a_run_json_of_another_program_or_version_is_refused(tmp_path, content, code, refused):
    (tmp_path / "run.json").write_text(json.dumps(content))
    with refused(code, path=tmp_path / "run.json"):
        Run(tmp_path).begin()
    assert json.loads((tmp_path / "run.json").read_text()) == content
