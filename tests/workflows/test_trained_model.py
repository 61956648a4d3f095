"""A small model with CBAM and AC-FPN, trained on simulated cages, through test and predict."""

import json
import pathlib
import shutil
import subprocess
import sys
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from pycocotools import mask as coco_mask

from mmhen.engine.detector import load_detector
from mmhen.evaluation import predictions
from mmhen.imaging.overlap import box_iou
from mmhen.imaging.ranking import downweight_duplicates
from mmhen.io.image import read_image
from mmhen.io.labels import read_labels
from mmhen.io.labels.dataset import read_dataset, read_split, write_annotations
from mmhen.io.video.reader import read_video
from mmhen.structures import Frame
from mmhen.workflows import test as testing
from mmhen.workflows.predict import predict
from mmhen.workflows.simulate import simulate_cage_video


@pytest.fixture(scope="module")
def image(cages):
    return read_split(cages, "test").images[0]


def test_it_finds_the_birds_in_cages_that_it_has_not_seen(trained_run, mmhen, tmp_path):
    outcome = mmhen("test", trained_run, "--json", tmp_path / "scores.json")
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert scores["segm"]["AP50"] > 0.6
    assert scores["segm"]["AP"] > 0.3
    for word in ("AP50", "AP75", "APM", "APL", "AR10", "ARM", "ARL", "Chicken-half", "Chicken-many"):
        assert word in outcome.out


def test_it_finds_them_in_a_frame_that_needs_more_padding_than_any_in_training(trained_run, image):
    model = load_detector(trained_run)
    pixels = read_image(image.path)
    whole, cut = (model.detect(Frame("", view)) for view in (pixels, pixels[:140]))
    assert len(cut) >= len(whole) / 2 > 0


def test_a_checkpoint_alone_and_with_its_config_scores_as_its_run_does(trained_run, cages, tmp_path, mmhen):
    checkpoint = shutil.copy(trained_run / "best.pth", tmp_path / "moved.pth")
    expected = testing.test(trained_run).to_json()["segm"]
    assert testing.test(checkpoint).to_json()["segm"] == pytest.approx(expected, abs=1e-3)
    assert testing.test(checkpoint, config="lite_acfpn_cbam").to_json()["segm"] == pytest.approx(
        expected, abs=1e-3
    )
    assert mmhen("test", "lite", checkpoint).codes == ["mismatch"]


def test_a_killed_test_goes_on_from_its_saved_predictions(trained_run, tmp_path, monkeypatch):
    run = shutil.copytree(trained_run, tmp_path / "run", ignore=shutil.ignore_patterns("predictions"))
    program = (
        "import os; from mmhen.cli import main; from mmhen.jobs import chunks\n"
        "chunks.SAVE_EVERY_S = 0\n"
        "fill = chunks.ChunkStore.fill\n"
        "chunks.ChunkStore.fill = lambda *given: fill(*given, after_save=lambda: os._exit(9))\n"
        "main()"
    )
    assert subprocess.run([sys.executable, "-c", program, "test", run]).returncode == 9
    read = Mock(wraps=predictions.load_model_input)
    monkeypatch.setattr(predictions, "load_model_input", read)
    scores = testing.test(run)
    assert read.call_count == scores.images - 1
    assert scores.estimate("segm_AP") == testing.test(run / "best.pth").estimate("segm_AP")


def relabelled(cages, folder, change):
    shutil.copytree(cages / "images", folder / "images")
    write_annotations(change(read_dataset(cages)), folder)
    return folder


def test_classes_in_another_order_score_the_same(trained_run, cages, tmp_path):
    reordered = relabelled(cages, tmp_path, lambda labels: labels.with_classes(labels.classes[::-1]))
    checkpoint = trained_run / "best.pth"
    expected = testing.test(checkpoint).to_json()["segm"]
    assert testing.test(checkpoint, reordered).to_json()["segm"] == pytest.approx(expected)


def test_classes_that_the_checkpoint_lacks_are_refused_by_name(trained_run, cages, tmp_path, mmhen):
    renamed = relabelled(
        cages, tmp_path, lambda labels: replace(labels, classes=("duck", *labels.classes[1:]))
    )
    outcome = mmhen("test", trained_run, "--data", renamed)
    assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert outcome.codes == ["mismatch"]
    assert "duck" in outcome.err


def test_a_model_is_not_scored_on_images_that_it_was_trained_on(trained_run, cages, tmp_path, refused):
    def swapped(labels):
        other = {"train": "test", "test": "train", "val": "val"}
        return replace(
            labels, images=tuple(replace(image, split=other[image.split]) for image in labels.images)
        )

    with refused("leak", path=trained_run / "best.pth", naming=" 96 "):
        testing.test(trained_run / "best.pth", relabelled(cages, tmp_path, swapped))


def test_predicted_masks_lie_on_the_birds_and_same_names_stay_apart(trained_run, image, tmp_path, mmhen):
    for cage in ("cage1", "笼2"):
        (tmp_path / "in" / cage).mkdir(parents=True)
        shutil.copy(image.path, tmp_path / "in" / cage / "0001.PNG")
    assert mmhen("predict", trained_run, tmp_path / "in", "--out", tmp_path / "out").status == 0
    results = json.loads((tmp_path / "out" / "results.json").read_bytes())
    assert {entry["file_name"] for entry in results} == {"cage1/0001.PNG", "笼2/0001.PNG"}
    assert all(entry["category"].startswith("Chicken-") for entry in results)
    found = coco_mask.merge([entry["segmentation"] for entry in results])
    truth = coco_mask.merge([mask.to_rle(image.instances.size) for mask in image.instances.masks])
    assert coco_mask.iou([found], [truth], [0])[0, 0] > 0.65
    assert read_image(tmp_path / "out" / "overlays" / "笼2" / "0001.jpg").shape[:2] == image.instances.size


def test_a_video_gives_timed_results_and_an_overlay_of_every_frame(trained_run, image, tmp_path):
    video = simulate_cage_video(tmp_path / "cage.mp4", seconds=1, size=image.instances.size, fps=4)
    predict(trained_run, [video], tmp_path / "out")
    results = json.loads((tmp_path / "out" / "results.json").read_bytes())
    assert sorted({entry["time_s"] for entry in results}) == [0, 0.25, 0.5, 0.75]
    assert len(list(read_video(tmp_path / "out" / "overlays" / "cage.mp4"))) == 4


def test_a_corrupt_image_is_named_and_the_rest_are_done(trained_run, image, tmp_path, mmhen):
    (tmp_path / "a.jpg").write_bytes(b"not a picture")
    shutil.copy(image.path, tmp_path / "b.png")
    outcome = mmhen("predict", trained_run, tmp_path, "--out", tmp_path / "out")
    assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert [(problem.code, problem.path) for problem in outcome.problems] == [
        ("unreadable", tmp_path / "a.jpg")
    ]
    assert json.loads((tmp_path / "out" / "results.json").read_bytes())[0]["file_name"] == "b.png"


@pytest.mark.parametrize("tool", ["labelme", "via"])
def test_predictions_for_correction_are_model_labelled_and_never_replaced(
    trained_run, image, tmp_path, tool, refused
):
    done = predict(trained_run, [image.path], tmp_path / "out", to=tool)
    (labelled,) = read_labels([done.labels]).images
    assert len(labelled.instances) == done.birds > 0
    assert labelled.instances.model_labelled.all()
    (label_file,) = (tmp_path / "out/labels").rglob("*.json")
    corrected = label_file.read_bytes() + b"\n"
    label_file.write_bytes(corrected)
    with refused("user_file", path=label_file):
        predict(trained_run, [image.path], tmp_path / "out", overwrite=True)
    assert label_file.read_bytes() == corrected


def test_a_frame_with_more_birds_than_any_limit_keeps_them_all(trained_run, image, tmp_path):
    content = torch.load(trained_run / "best.pth", weights_only=True)
    height, width = image.instances.size
    content["mmhen"]["pipeline"][1]["scale"] = (6 * width, 5 * height)
    torch.save(content, tmp_path / "wide.pth")
    detector = load_detector(tmp_path / "wide.pth")
    crowd = np.tile(read_image(image.path), (5, 6, 1))
    unlimited = downweight_duplicates(detector.run(crowd, detector.threshold, widen=32), detector.threshold)
    without_limits = len(unlimited.above(detector.threshold))
    assert len(detector.run(crowd, detector.threshold, widen=1)) <= 100 < without_limits
    # Wider limits also add false detections, so only the labelled birds count.
    corners = [(column * width, row * height) * 2 for column in range(6) for row in range(5)]
    labelled = np.concatenate([image.instances.boxes + corner for corner in corners])
    found, possible = (
        np.count_nonzero(box_iou(labelled, birds.boxes).max(axis=1) > 0.5)
        for birds in (detector.detect(Frame("crowd", crowd)), unlimited.above(detector.threshold))
    )
    assert found >= 0.97 * possible > 100


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return pathlib.Path.touch, (self.path,)


@pytest.mark.parametrize(
    "tamper",
    [
        lambda card, sign: card.update(name=Trap(sign)),
        lambda card, sign: card["pipeline"].insert(0, {"type": "os.mkdir", "path": str(sign)}),
        lambda card, sign: card["model"]["neck"].update(type="builtins.open", file=str(sign), mode="w"),
        lambda card, sign: card["model"]["backbone"].update(model_name=f"local-dir:{sign}"),
        lambda card, sign: card["model"]["backbone"].update(_scope_="this"),
    ],
    ids=["pickle", "pipeline", "model", "timm", "scope"],
)
def test_a_checkpoint_that_would_run_code_is_refused(trained_run, image, tmp_path, mmhen, tamper):
    content = torch.load(trained_run / "best.pth", weights_only=True)
    tamper(content["mmhen"], tmp_path / "ran")
    torch.save(content, tmp_path / "bad.pth")
    outcome = mmhen("predict", tmp_path / "bad.pth", image.path, "--out", tmp_path / "out")
    assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert [problem.path for problem in outcome.problems] == [tmp_path / "bad.pth"]
    assert "code" in outcome.err
    assert [path.name for path in tmp_path.iterdir()] == ["bad.pth"]


@pytest.mark.parametrize("command", ["predict", "temperature"])
def test_a_model_of_pictures_is_not_given_bare_temperatures(exported, tmp_path, mmhen, command):
    np.save(tmp_path / "cage.npy", np.linspace(20, 40, 64 * 96).reshape(64, 96))
    outcome = mmhen(command, exported, tmp_path / "cage.npy", "--out", tmp_path / "out")
    assert outcome.codes == ["mismatch"]
