"""`mmhen score` and `mmhen compare`. Runs here hold canned predictions, so that no model is loaded."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mmhen.errors import InputError
from mmhen.evaluation.report.side_by_side import otsu
from mmhen.evaluation.rows import name_rows
from mmhen.io.image import write_image
from mmhen.io.labels.dataset import read_split, write_annotations
from mmhen.io.results import ResultEntry, write_results
from mmhen.jobs.run import Run
from mmhen.structures import Instances, LabelledImage, LabelSet, Mask
from mmhen.workflows import compare as workflow
from mmhen.workflows.compare import compare
from mmhen.workflows.score import score
from mmhen.workflows.test import SplitPredictions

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


def make_run(folder, data, seed=0, finds=4, rate=0.01):
    run = Run(folder)
    weights = {"source": "none", "substituted": False}
    run.update(name="lite", data=str(data), seed=seed, status="finished", weights=weights, finds=finds)
    run.write_history([{"epoch": 1, "train_loss": 2, "val_loss": 3, "segm_AP": 0.4, "bbox_AP": None}])
    run.update(config_digest=f"a rate of {rate}")
    return folder


@pytest.fixture
def data(tmp_path, monkeypatch):
    def canned(model, folder, split, device):
        truth = read_split(folder, split)
        found = finding([0.9] * Run(model).info["finds"], truth)
        return SplitPredictions(truth, found, 0.5, 20.0, f"the machine of {model.name}")

    monkeypatch.setattr(workflow, "predict_split", canned)
    return make_dataset(tmp_path / "data")


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(workflow, "write_comparison", lambda *_: None)


def test_score_prints_within_80_columns_and_writes_fractions(mmhen, data, tmp_path):
    results = make_results(tmp_path / "results.json", data, [0.9, 0.8, 0.005])
    outcome = mmhen("score", results, "--data", data, "--json", tmp_path / "s.json", "--birds", 10)
    assert outcome.status == 0
    assert max(len(line) for line in outcome.out.splitlines() if "─" in line) <= 80
    assert "already cut" not in outcome.out
    figures = json.loads((tmp_path / "s.json").read_bytes())
    assert (figures["segm"]["ARM"], figures["segm"]["APL"]) == (0.75, None)
    assert (figures["recall"], figures["accuracy"]) == (0.5, 0.8)


def test_score_replaces_only_earlier_scores_and_only_when_asked(mmhen, data, tmp_path):
    results = make_results(tmp_path / "results.json", data, [0.9])
    before, command = results.read_bytes(), ("score", results, "--data", data, "--json")
    assert mmhen(*command, results, "--overwrite").status == 2
    assert results.read_bytes() == before
    statuses = [mmhen(*command, tmp_path / "s.json", *more).status for more in ((), (), ("--overwrite",))]
    assert statuses == [0, 2, 0]


def test_results_cut_at_a_threshold_are_pointed_out(data, tmp_path):
    notes = score(make_results(tmp_path / "r.json", data, [0.9, 0.26]), data).notes
    assert "already cut at a threshold: the lowest score is 0.26" in notes[0]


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
    results, out = make_results(tmp_path / "r.json", data, [0.9, 0.2]), tmp_path / "out"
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
    assert "lite on the machine of s0; lite on the machine of s1" in page
    assert "--overwrite" in mmhen("compare", *runs, "--out", out).err


def test_only_runs_that_differ_in_nothing_but_their_seed_are_merged(data, tmp_path):
    first, second = (make_run(tmp_path / name, data, seed) for seed, name in enumerate("ab"))
    longer, again = make_run(tmp_path / "c", data, 2, rate=0.1), make_run(tmp_path / "d", data, 0)
    assert name_rows([first, longer, second, again]) == {"lite": [first, second], "c": [longer], "d": [again]}
    with pytest.raises(InputError, match="differ in more than their seed"):
        name_rows({"x": [first, longer]})
    with pytest.raises(InputError, match="repeat one seed"):
        name_rows([f"x={first}", f"x={again}"])


def test_results_are_named_by_what_tells_them_apart(data, tmp_path):
    paths = [tmp_path / name for name in ("v8/predictions.json", "a/v9.json", "b/v9.json", "lr=1/x.json")]
    for path in paths:
        make_results(path, data, [0.9])
    assert list(name_rows([*paths, f"lr=2={paths[3]}"])) == ["v8", "a/v9.json", "b/v9.json", "x", "lr=2"]
    with pytest.raises(InputError, match="is given twice"):
        name_rows([paths[0], paths[0]])


def test_runs_with_different_test_sets_are_refused(data, tmp_path):
    other = make_dataset(tmp_path / "other", shade=100)
    with pytest.raises(InputError, match="different test sets"):
        compare([make_run(tmp_path / "a", data), make_run(tmp_path / "b", other)], tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_runs_from_before_and_after_a_data_set_was_prepared_again_are_refused(data, tmp_path):
    runs = [make_run(tmp_path / name, data) for name in "ab"]
    Run(runs[1]).update(data_digest="another")
    with pytest.raises(InputError, match="changed between the trainings"):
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
    assert all(str(path) in str(error.value) for path in files)


def test_a_row_takes_the_threshold_given_for_it(data, tmp_path, no_figures):
    rows = {name: make_results(tmp_path / f"{name}.json", data, [0.9, 0.2]) for name in "ab"}
    scores = compare(rows, tmp_path / "out", data=data, thresholds={"b": 0.1})
    assert [row.estimate("recall").value for row in scores.values()] == [0.25, 0.5]


def test_otsu_parts_bright_birds_from_dark_litter():
    inside = MASKS[0].to_pixels(BIRDS.size)
    grey = np.where(inside, 90, 30) + np.random.default_rng(0).integers(0, 20, inside.shape)
    assert (otsu(np.dstack([grey] * 3).astype(np.uint8)).astype(bool) == inside).all()
