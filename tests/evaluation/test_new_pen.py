"""Scoring on plain labels, the bias of the count, and the refusal to score what a model has seen."""

import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mmhen.evaluation.options import CompareOptions
from mmhen.evaluation.seen import Seen
from mmhen.inference.model import Model
from mmhen.io.image import read_image
from mmhen.io.labels import read_labels
from mmhen.io.labels.dataset import read_dataset, read_split, write_annotations
from mmhen.io.model.exported import ExportedFile, read_exported, write_exported
from mmhen.io.results import ResultEntry, write_results
from mmhen.structures import Instances, Mask, ModelCard
from mmhen.workflows import test as testing
from mmhen.workflows.compare import build_report
from mmhen.workflows.convert import convert
from mmhen.workflows.prepare import prepare
from mmhen.workflows.score import score
from mmhen.workflows.train import train

STORED = Path(__file__).parents[1] / "stored/0.1.0.zip"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def pen(cage):
    """Four frames with five hens each, and results that miss one hen in three of them."""
    for number in range(4):
        cage.label(Path(f"pen/{number}.png"), number)
    images = read_labels("pen").images
    found = [image.instances[: 4 if number else 5] for number, image in enumerate(images)]
    entries = [ResultEntry(image.name, birds) for image, birds in zip(images, found, strict=True)]
    write_results(Path("results.json"), entries, ["hen"])
    return Path("pen")


@pytest.mark.parametrize("form", ["labelme", "via", "coco", "yolo"])
def test_plain_labels_of_any_format_give_the_bias_of_the_count(mmhen, pen, form):
    labels = f"{form}.json" if form in ("via", "coco") else form
    convert(pen, to=form, out=labels)
    outcome = mmhen("score", "results.json", "--data", labels, "--json", "scores.json")
    scores = json.loads(Path("scores.json").read_bytes())
    assert scores["count_bias"] == pytest.approx(17 / 20 - 1)
    low, high = scores["intervals"]["count_bias"]
    assert -0.4 < low < -0.2 and high > -0.05
    assert all(figure in scores["count_in_words"] for figure in ("15%", "17", "20"))
    assert scores["count_in_words"] in outcome.out


def test_false_alarms_make_up_for_misses_in_a_count(pen):
    stray = Instances.of((160, 200), [0] * 6, [Mask.from_pixels(np.ones((3, 3)), 4 * n, 0) for n in range(6)])
    write_results(Path("stray.json"), [ResultEntry(f"{n}.png", stray) for n in range(4)], ["hen"])
    scores = score("stray.json", pen)
    assert (scores.estimate("recall").value, scores.count_bias().value) == (0, pytest.approx(0.2))


def test_a_comparison_gives_each_rows_bias(pen):
    rows = {"other": [Path("results.json")]}
    comparison = build_report(rows, pen, CompareOptions(rows, "tables")).comparison
    comparison.write_csv(Path("table.csv"))
    [row] = csv.DictReader(Path("table.csv").read_text("utf-8-sig").splitlines())
    assert float(row["count_bias"]) == pytest.approx(-0.15)
    assert any(comparison.reference.describe_count() in note for note in comparison.overview().notes)


class BrightSpots(Model):
    """Takes all that is bright for one bird, and notes the size of what it is shown."""

    def __init__(self, seen):
        card = ModelCard("spots", ("Hen",), 0.5, {}, [], (80, 100), (20, 30), "", seen.digests)
        super().__init__(replace(card, signatures=seen.signatures), 100)
        self.sizes = set()

    def run(self, pixels, min_score, widen):
        self.sizes.add(pixels.shape[:2])
        return Instances.of(pixels.shape[:2], [0], [Mask.from_pixels(pixels[..., 0] > 210)], scores=0.9)


@pytest.fixture
def stand_in(monkeypatch):
    def use(seen):
        model = BrightSpots(seen)
        Path("model.pth").touch()
        monkeypatch.setattr(testing, "load_model", lambda *_, **__: model)
        monkeypatch.setattr(testing, "_describe_machine", lambda *_: "here")
        return model

    return use


def test_a_model_is_tested_on_plain_labels_whole_or_in_tiles(mmhen, pen, stand_in):
    model = stand_in(Seen())
    assert testing.test("model.pth", pen, find_scale=False).count_bias().value == pytest.approx(4 / 20 - 1)
    assert model.sizes == {(160, 200)}
    model = stand_in(Seen())
    assert mmhen("test", "model.pth", "--data", pen, "--scale", 0.5).status == 0
    assert model.sizes == {(80, 100)}
    assert mmhen("test", "model.pth", "--data", pen, "--rename", "hen=duck").codes == ["mismatch"]


@pytest.mark.parametrize("trained_on", [{}, {"tile": 160}, {"augment": True}])
def test_what_a_model_saw_is_known_in_tiles_and_in_whole_frames(cage, stand_in, refused, trained_on):
    labels = cage.label_days(Path("labels"), days=3, each=1)
    prepare(labels, "a/set", assign={"day1": "train"}, **trained_on)
    prepare(labels, "b/set", assign={"day1": "test"}, tile=128)
    stand_in(Seen.of_images(read_split(Path("a/set"), "train").images))
    assert testing.test("model.pth", "a/set").images
    for data in ("b/set", labels / "day1"):
        with refused("leak", path="model.pth"):
            testing.test("model.pth", data)


@pytest.mark.parametrize("change", ["jpeg", "larger", "mirrored", "darker", "one bird fewer"])
def test_a_copy_that_was_saved_anew_is_known_and_another_frame_is_not(cage, pen, change):
    images = read_labels(pen).images
    picture = Image.fromarray(read_image(images[0].path))
    copy = {
        "jpeg": picture,
        "larger": picture.resize((500, 400)),
        "mirrored": picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
        "darker": picture.point(lambda level: level * 0.8 + 5),
        "one bird fewer": Image.fromarray(cage.scene(0, birds=4)[0]),
    }
    copy[change].save("copy.jpg", quality=50)
    found = Seen.of_images(images).among([replace(images[0], path=Path("copy.jpg"))], pen)
    assert len(found) == (change != "one bird fewer")


def test_a_released_card_knows_copies_while_its_data_set_is_in_place(cage):
    prepare(cage.label_days(Path("labels"), days=3, each=1), "set", assign={"day1": "train"})
    digests = Seen.of_images(read_split(Path("set"), "train").images).digests
    card = replace(BrightSpots(Seen(digests)).card, data="set")
    for seed in (0, 1):
        cage.label(Path(f"copies/{seed}.jpg"), seed)
    found = Seen.of_card(card, Path("copies")).among(read_labels("copies").images, Path("copies"))
    assert [image.name for image in found] == ["0.jpg"]


def test_training_from_released_weights_inherits_what_they_saw(refused, monkeypatch):
    monkeypatch.setattr("mmhen.engine.training.plot_history", lambda *_: None)
    shutil.unpack_archive(STORED)
    labels = read_dataset(Path("data"))
    other = {"train": "test", "test": "train", "val": "val"}
    images = tuple(replace(image, split=other[image.split]) for image in labels.images)
    write_annotations(replace(labels, images=images), shutil.copytree("data", Path("swapped")))
    short = {"train_cfg.max_iters": 1}
    run = train("tiny.py", "swapped", "run", weights="reproduction/runs/tiny/seed0", cfg_options=short)
    assert any(image.name in run.info["weights"]["note"] for image in labels.of_split("train").images)
    card = testing.load_model(run.folder).card
    write_exported(Path("new.onnx"), ExportedFile(card, read_exported(Path("model.onnx")).graph))
    assert read_exported(Path("new.onnx")).card.signatures == card.signatures != ()
    prepare("swapped", "tiles/set", tile=96)
    for model in (run.folder, run.best, "new.onnx"):
        for data in ("swapped", "tiles/set", "data"):
            with refused("leak", path=model):
                testing.test(model, data)
