"""Temperature folders of mmhen 0.1.0."""

import io
import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

from mmhen.inference.exported import ExportedModel
from mmhen.io.atomic import move
from mmhen.io.thermal import ThermalOptions
from mmhen.temperature import released
from mmhen.workflows.temperature import temperature

OUT = Path("temperatures")
TABLES = ("temperatures.csv", "frames.csv", "alerts.csv", "curves.csv", "temperature.json")


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    """The released tables, by name."""
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/0.1.0.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    for path in OUT.rglob("*"):
        os.utime(path, (10**9, 10**9))
    return tables()


def tables():
    return {name: (OUT / name).read_bytes() for name in TABLES}


def assert_same_figures(stored):
    """What 0.1.0 called the head is the hottest region."""
    for name in "temperatures.csv", "frames.csv":
        text = stored[name].replace(b"head_c", b"hottest_c").replace(b"head_vs_", b"hottest_vs_")
        old = pd.read_csv(io.BytesIO(text))
        pd.testing.assert_frame_equal(pd.read_csv(OUT / name)[old.columns], old)


def run(**options):
    return temperature("model.onnx", "cage.mp4", OUT, thermal=ThermalOptions(range=(17.5, 42)), **options)


@pytest.fixture
def without_model(monkeypatch):
    monkeypatch.setattr(ExportedModel, "network", None)


def test_the_readings_give_the_same_tables_at_every_resume(stored, without_model):
    for _ in range(2):
        run(resume=True)
        assert_same_figures(stored)
    assert len(list(OUT.glob("readings/*"))) == 1


def test_an_interrupted_migration_is_finished_by_the_next_run(stored, without_model, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(released, "move", interrupt)
    with pytest.raises(KeyboardInterrupt):
        run(resume=True)
    monkeypatch.setattr(released, "move", move)
    run(resume=True)
    assert_same_figures(stored)


def test_an_unfinished_run_keeps_its_frames(refused, stored, without_model):
    for path in (*OUT.glob("readings/*/done.json"), *OUT.glob("*.csv"), OUT / "report.html"):
        path.unlink()
    with refused("unfinished", path=OUT):
        run()
    run(resume=True)
    assert_same_figures(stored)


def test_the_problems_of_a_finished_batch_are_kept(without_model):
    (done,) = OUT.glob("readings/*/done.json")
    done.write_text(json.dumps({"parts": 1, "measured": True, "problems": {"cage.mp4": ["it broke off"]}}))
    (problem,) = run(resume=True).problems
    assert (problem, problem.path) == ("it broke off", Path("cage.mp4"))


def test_other_settings_and_a_newer_version_are_refused(refused, stored):
    with refused("exists", path=OUT):
        run()
    with refused("other_settings", option="sample_fps"):
        run(resume=True, sample_fps=1)
    assert tables() == stored
    (OUT / "temperature.json").write_text('{"version": 3}')
    with refused("newer_version"):
        run(resume=True)


def test_added_and_changed_files_survive(refused):
    added = [OUT / "notes.txt", OUT / "pictures/mine.png", OUT / "figures/cage_001_edited.png"]
    for path in added:
        path.write_text("mine")
    (OUT / "frames.csv").write_text("mine")
    for again in ("overwrite", "resume"):
        with refused("user_file", path=OUT / "frames.csv"):
            run(**{again: True})
    (OUT / "frames.csv").rename(OUT / "my_frames.csv")
    assert run(overwrite=True, margin=2).readings
    assert {path.read_text() for path in (*added, OUT / "my_frames.csv")} == {"mine"}
