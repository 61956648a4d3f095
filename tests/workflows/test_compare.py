"""`mmhen score` and `mmhen compare`. Runs here hold canned predictions, so that no model is loaded."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mmhen.errors import InputError
from mmhen.evaluation.predictions import SplitPredictions
from mmhen.io.files import write_json
from mmhen.io.image import write_image
from mmhen.io.labels.dataset import read_split, write_annotations
from mmhen.io.results import ResultEntry, write_results
from mmhen.jobs.run import Run
from mmhen.structures import Instances, LabelledImage, LabelSet, Mask
from mmhen.workflows import compare as workflow
from mmhen.workflows.compare import compare
from mmhen.workflows.score import score

CLASSES = ("<script>", "$hen^$")
MASKS = [Mask.from_pixels(np.ones((34, 34)), left, 4) for left in (2, 42, 82, 122)]
BIRDS = Instances.of((48, 160), [0, 1, 0, 1], MASKS)


def make_dataset(folder, splits=("train", "val", *["test"] * 5), shade=0):
    images = []
    for index, split in enumerate(splits):
        path = folder / "images" / f"pen{index}.png"
        write_image(path, np.full((48, 160, 3), shade + index, dtype=np.uint8))
        images.append(LabelledImage(path.name, BIRDS, path, split=split, group=f"pen{index}"))
    write_annotations(LabelSet(CLASSES, tuple(images)), folder)
    return folder


def finding(scores, truth):
    """The first birds of every image, with these scores."""
    return {image.name: replace(BIRDS[: len(scores)], scores=np.array(scores)) for image in truth.images}


def make_results(path, data, scores, split="test"):
    entries = (ResultEntry(*entry) for entry in finding(scores, read_split(data, split)).items())
    write_results(path, entries, CLASSES)
    return path


def make_run(folder, data, seed=0, finds=4, data_digest="same"):
    info = {"format": "mmhen run", "version": 1, "name": "lite", "status": "finished", "data": str(data)}
    info |= {"seed": seed, "finds": finds, "data_digest": data_digest}
    write_json(folder / "run.json", info | {"weights": {"source": "none", "substituted": False}})
    (folder / "history.csv").write_text("epoch,train_loss,val_loss,segm_AP,bbox_AP\n1,2,3,0.4,\n")
    return folder


@pytest.fixture
def data(tmp_path, monkeypatch):
    def canned(model, data, split, **_):
        truth = read_split(data, split)
        found = finding([0.9] * Run(model).info["finds"], truth)
        return SplitPredictions(truth, found, 0.5, 20.0, f"the machine of {model.name}")

    monkeypatch.setattr(workflow, "predict_split", canned)
    return make_dataset(tmp_path / "data")


@pytest.fixture
def no_figures(monkeypatch):
    def write(report, folder):
        for name in "table.md", "comparison.json":
            (folder / name).write_text(" ".join(report.comparison.rows))

    monkeypatch.setattr(workflow, "write_comparison", write)


@pytest.fixture
def released(tmp_path):
    """What mmhen 0.1.0 wrote, with one time on all its files."""
    folder = tmp_path / "released"
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/0.1.0.zip", folder)
    for path in folder.rglob("*"):
        os.utime(path, (1e9, 1e9))
    return folder


def test_score_prints_within_80_columns_and_writes_fractions(mmhen, data, tmp_path):
    results = make_results(tmp_path / "results.json", data, [0.9, 0.8, 0.005])
    outcome = mmhen("score", results, "--data", data, "--json", tmp_path / "s.json", "--birds", 10)
    assert outcome.status == 0
    assert max(len(line) for line in outcome.out.splitlines() if "─" in line) <= 80
    figures = json.loads((tmp_path / "s.json").read_bytes())
    assert (figures["segm"]["ARM"], figures["segm"]["APL"]) == (0.75, None)
    assert not any("0.005" in note for note in figures["notes"])
    assert (figures["recall"], figures["accuracy"]) == (0.5, 0.8)


def test_score_replaces_only_earlier_scores_and_only_when_asked(mmhen, data, tmp_path):
    results = make_results(tmp_path / "results.json", data, [0.9])
    before = results.read_bytes()
    command = ("score", results, "--data", data, "--json")
    assert mmhen(*command, results, "--overwrite").codes == ["not_our_output"]
    assert results.read_bytes() == before
    scores = tmp_path / "s.json"
    outcomes = [mmhen(*command, scores, *more) for more in ((), (), ("--overwrite",))]
    assert [(outcome.status, outcome.codes) for outcome in outcomes] == [(0, []), (2, ["exists"]), (0, [])]
    edited = json.dumps(json.loads(scores.read_bytes()) | {"comment": "mine"})
    scores.write_text(edited)
    assert mmhen(*command, scores, "--overwrite").codes == ["user_file"]
    assert scores.read_text() == edited


def test_score_fills_an_empty_file_and_keeps_a_copy_of_released_scores(mmhen, data, released, tmp_path):
    command = ("score", make_results(tmp_path / "results.json", data, [0.9]), "--data", data, "--json")
    (tmp_path / "empty.json").touch()
    assert mmhen(*command, tmp_path / "empty.json").status == 0
    before = (released / "scores.json").read_bytes()
    assert mmhen(*command, released / "scores.json", "--overwrite").status == 0
    assert (released / "scores.json").read_bytes() == (tmp_path / "empty.json").read_bytes()
    assert [path.read_bytes() for path in released.glob("scores.*.json")] == [before]


def test_results_cut_at_a_threshold_are_pointed_out(data, tmp_path):
    notes = score(make_results(tmp_path / "r.json", data, [0.9, 0.26]), data).notes
    assert "0.26" in notes[0]


def test_a_threshold_is_chosen_on_validation_images_but_never_on_test_images(data, tmp_path):
    on = {
        split: score(make_results(tmp_path / f"{split}.json", data, [0.9, 0.1], split), data, split=split)
        for split in ("val", "test")
    }
    assert (on["val"].threshold, on["test"].threshold) == (0.05, 0.25)


def test_score_starts_without_torch(data, tmp_path):
    arguments = ["score", str(make_results(tmp_path / "r.json", data, [0.9])), "--data", str(data)]
    program = "import sys; sys.modules['torch'] = None; from mmhen.cli import main; main(sys.argv[1:])"
    assert subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True).returncode == 0


def test_compare_writes_every_table_and_figure_and_names_stay_text(mmhen, data, tmp_path):
    runs = [make_run(tmp_path / f"s{seed}", data, seed, finds) for seed, finds in enumerate((4, 3))]
    results = make_results(tmp_path / "r.json", data, [0.9, 0.2])
    out = tmp_path / "out"
    outcome = mmhen("compare", *runs, f"=1+1={results}", "--baseline", "=1+1", "--out", out)
    assert outcome.status == 0, outcome.err

    sheet = pd.read_csv(out / "table.csv", index_col="model")
    assert list(sheet.index) == ["lite", "'=1+1"]
    assert sheet.loc["lite", ["seeds", "recall", "recall_diff"]].tolist() == [2, 0.875, 0.625]
    assert sheet.loc["lite", "recall_seed_sd"] == pytest.approx(0.25 / 2**0.5, abs=1e-6)
    figures = {
        "differences",
        "side_by_side",
        "precision_recall",
        "classes",
        "confusion",
        "ap_by_epoch",
        "losses",
    }
    for suffix in ("png", "pdf"):
        assert {path.stem for path in out.glob(f"figures/*.{suffix}")} == figures
    page = (out / "report.html").read_text("utf-8")
    assert [source[:11] for source in re.findall(r'src="([^"]*)', page)] == ["data:image/"] * len(figures)
    for name in ("report.html", "table.md", "table.tex"):
        text = (out / name).read_text("utf-8")
        assert "script" in text
        assert "<script>" not in text
    assert "the machine of s0" in page
    assert "the machine of s1" in page
    assert "--threshold" in page
    assert mmhen("compare", *runs, "--out", out).codes == ["exists"]


def test_overwrite_keeps_added_files_and_refuses_to_replace_an_edited_table(
    data, tmp_path, no_figures, refused
):
    run = make_run(tmp_path / "run", data)
    out = tmp_path / "out"
    compare({"first": run}, out)
    (out / "notes.txt").write_text("mine")
    compare({"second": run}, out, overwrite=True)
    assert (out / "table.md").read_text() == "second"
    (out / "table.md").write_text("edited")
    with refused("user_file", path=out / "table.md"):
        compare({"third": run}, out, overwrite=True)
    assert (out / "table.md").read_text() == "edited"
    assert (out / "notes.txt").read_text() == "mine"


def test_overwrite_loses_no_file_of_a_released_folder(data, released, tmp_path, no_figures, refused):
    rows = {"new": make_run(tmp_path / "run", data)}
    out = released / "reproduction/table1"
    (out / "figures/mine.png").write_text("mine")
    (out / "table.tex").write_text("edited")
    with refused("user_file", path=out / "table.tex"):
        compare(rows, out, overwrite=True)
    (out / "table.tex").rename(out / "mine.tex")
    before = {path.read_bytes() for path in out.rglob("*") if path.is_file()}
    compare(rows, out, overwrite=True)
    assert (out / "table.md").read_text() == "new"
    assert [path.name for path in out.glob("figures/*")] == ["mine.png"]
    assert (out / "mine.tex").read_text() == "edited"
    assert before <= {path.read_bytes() for path in out.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("flags", "code", "option"),
    [
        (["--threshold", "0.3"], "invalid_value", "thresholds"),
        (["--threshold", "run=2"], "invalid_value", "thresholds"),
        (["--threshold", "other=0.3"], "unknown_name", "thresholds"),
        (["--baseline", "other"], "unknown_name", "baseline"),
        (["--image", "pen0.png"], "unknown_name", "images"),
        (["--birds", 3], "invalid_value", "birds"),
        (["--split", "all"], "invalid_value", "split"),
    ],
)
def test_a_wrong_option_is_named_and_nothing_is_written(mmhen, data, tmp_path, flags, code, option):
    outcome = mmhen("compare", make_run(tmp_path / "run", data), "--out", tmp_path / "out", *flags)
    assert [(problem.code, problem.option) for problem in outcome.problems] == [(code, option)]
    assert outcome.err.startswith((f"{flags[0]} ", f"{flags[0]}:"))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("command", ["test", "score", "compare", "reproduce"])
def test_help_needs_neither_torch_nor_pandas(command):
    program = "import sys; sys.modules.update(torch=None, pandas=None); from mmhen.cli import main; main()"
    assert (
        subprocess.run([sys.executable, "-c", program, command, "--help"], capture_output=True).returncode
        == 0
    )


def test_runs_with_different_test_sets_are_refused(data, tmp_path, refused):
    other = make_dataset(tmp_path / "other", shade=100)
    with refused("mismatch", naming=other):
        compare([make_run(tmp_path / "a", data), make_run(tmp_path / "b", other)], tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_runs_from_before_and_after_a_data_set_was_prepared_again_are_refused(data, tmp_path, refused):
    runs = [make_run(tmp_path / name, data, data_digest=name) for name in "ab"]
    with refused("mismatch", path=data):
        compare(runs, tmp_path / "out")


def test_a_copy_of_a_data_set_is_the_same_test_set(data, tmp_path, no_figures):
    copy = shutil.copytree(data, tmp_path / "copy")
    runs = {"a": make_run(tmp_path / "a", data), "b": make_run(tmp_path / "b", copy, finds=2)}
    scores = compare(runs, tmp_path / "out")
    assert scores["b"].difference(scores["a"], "recall").value == -0.5


def test_results_for_other_images_are_refused_each_by_name(data, tmp_path):
    files = [make_results(tmp_path / f"{split}.json", data, [0.9], split) for split in ("train", "val")]
    with pytest.raises(InputError) as error:
        compare(files, tmp_path / "out", data=data)
    assert {str(problem.path) for problem in error.value.problems} == set(map(str, files))


def test_a_row_takes_the_threshold_given_for_it(data, tmp_path, no_figures):
    rows = {name: make_results(tmp_path / f"{name}.json", data, [0.9, 0.2]) for name in "ab"}
    scores = compare(rows, tmp_path / "out", data=data, thresholds={"b": np.float64(0.1)})
    assert [row.estimate("recall").value for row in scores.values()] == [0.25, 0.5]
