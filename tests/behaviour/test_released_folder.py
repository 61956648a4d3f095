"""An analysis folder that mmhen 0.1.0 wrote."""

import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

from mmhen.behaviour.saved import load_analysis
from mmhen.workflows.analyze import analyze

FOLDER = Path("analysis")


@pytest.fixture(autouse=True)
def unpacked(tmp_path, monkeypatch):
    """Its files have one time, and the model cannot run."""
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/0.1.0.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mmhen.inference.exported.ExportedModel.network", None)
    for path in FOLDER.rglob("*"):
        os.utime(path, (1e9, 1e9))


def contents(*patterns):
    paths = (path for pattern in patterns for path in FOLDER.glob(pattern))
    return {path: path.read_bytes() for path in paths if path.is_file()}


def test_it_loads_and_nothing_is_written():
    before = contents("**/*")
    analysis = load_analysis(FOLDER)
    assert analysis.budget["total_s"].tolist() == [3] * 4
    assert (analysis.settings.birds, analysis.cautions, analysis.bouts["zone"][0]) == (10, [], "")
    assert all(len(analysis.table(name)) for name in analysis.table_names)
    assert contents("**/*") == before


def test_it_is_resumed_only_with_its_own_settings_and_from_its_saved_detections(refused):
    budget = load_analysis(FOLDER).budget
    with refused("exists", path=FOLDER):
        analyze("model.onnx", "cage.mp4", FOLDER, birds=10)
    with refused("other_settings", option="max_gap_s"):
        analyze("model.onnx", "cage.mp4", FOLDER, birds=10, max_gap_s=3, resume=True)
    analyze("model.onnx", "cage.mp4", FOLDER, birds=10, resume=True)
    # The last two rows are of huddles, which 0.1.0 counted as one bird each.
    pd.testing.assert_frame_equal(load_analysis(FOLDER).budget[budget.columns][:2], budget[:2])


def test_an_unfinished_one_is_continued(refused):
    for path in set(FOLDER.iterdir()) - {FOLDER / ".job.json", FOLDER / "detections"}:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    record = json.loads((FOLDER / ".job.json").read_text())
    (FOLDER / ".job.json").write_text(
        json.dumps(record | {"job": record["job"] | {"no-report": True}, "files": []})
    )
    (stage := FOLDER / ".unfinished-0123abcd").mkdir()
    (stage / ".claim").touch()
    with refused("unfinished", path=FOLDER):
        load_analysis(FOLDER)
    with refused("unfinished", path=FOLDER):
        analyze("model.onnx", "cage.mp4", FOLDER, birds=10, report=False)
    assert len(analyze("model.onnx", "cage.mp4", FOLDER, birds=10, report=False, resume=True).bouts) == 4
    assert not stage.exists()


def test_a_redo_in_place_that_the_release_did_not_finish_is_continued():
    (FOLDER / "analysis.json").rename(FOLDER / ".earlier.json")
    assert len(analyze(FOLDER, (), FOLDER, report=False, overwrite=True).bouts) == 4


@pytest.mark.parametrize("has_file_list", [True, False])
def test_nobodys_work_in_it_is_replaced(refused, has_file_list):
    if not has_file_list:
        (FOLDER / ".job.json").unlink()
    for name in "events.boris", "bouts.csv", "notes.csv", "figures/mine.png":
        with (FOLDER / name).open("a") as file:
            file.write("\n")
    theirs = contents("events.boris", "notes.csv", "figures/mine.png", "agreement/**/*", "detections/**/*")
    bouts = contents("bouts.csv")
    with refused("user_file", path=FOLDER / "bouts.csv"):
        analyze(FOLDER, (), FOLDER, min_bout_s=9, report=False, overwrite=True)
    assert contents("bouts.csv") == bouts
    (FOLDER / "bouts.csv").unlink()
    assert analyze(FOLDER, (), FOLDER, min_bout_s=9, report=False, overwrite=True).bouts.empty
    assert {path: path.read_bytes() for path in theirs} == theirs
    assert (FOLDER / "events.new.boris").exists()
    assert [path.name for path in (FOLDER / "figures").iterdir()] == ["mine.png"]


def test_its_list_of_files_cannot_lead_out_of_the_folder():
    record = json.loads((FOLDER / ".job.json").read_text())
    record["files"] += ["../paper.yml", str(Path("tiny.py").absolute())]
    (FOLDER / ".job.json").write_text(json.dumps(record))
    analyze(FOLDER, (), FOLDER, report=False, overwrite=True)
    assert Path("paper.yml").exists() and Path("tiny.py").exists()
