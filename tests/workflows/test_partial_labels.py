"""Labels on only some birds, in simulated scenes."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from mmhen.engine import hooks, partial, training
from mmhen.engine.config import fit_to_data, load_config
from mmhen.engine.metric import BirdMetric
from mmhen.engine.partial import fit_to_partial_labels
from mmhen.evaluation.partial_labels import find_partial_labels
from mmhen.evaluation.unlabelled import unlabelled_places
from mmhen.io.image import write_image
from mmhen.io.labels.dataset import read_dataset, write_annotations
from mmhen.structures import LabelledImage, LabelSet
from mmhen.workflows.compare import compare
from mmhen.workflows.score import score
from mmhen.workflows.train import train

# isort: split
from mmdet.registry import DATASETS, TASK_UTILS
from mmengine.structures import InstanceData

SPLITS = ["train"] * 6 + ["val"] + ["test"] * 10
BIRDS = 9


def write_set(cage, folder, keep=3, classes=("hen",), boxes=False, splits=SPLITS, thinned=SPLITS):
    """The first `keep` birds of each scene have a label."""
    images = []
    for number, split in enumerate(splits):
        pixels, birds = cage.scene(number, BIRDS)
        write_image(folder / "images" / f"{number}.png", pixels)
        birds = birds[:keep] if split in thinned else birds
        birds = replace(birds, masks=(None,) * len(birds)) if boxes else birds
        images.append(LabelledImage(f"{number}.png", birds, split=split))
    write_annotations(LabelSet(classes, tuple(images)), folder)
    return folder


@pytest.fixture(scope="module")
def third(cage, tmp_path_factory):
    return write_set(cage, tmp_path_factory.mktemp("third"))


@pytest.fixture(scope="module")
def whole(cage, tmp_path_factory):
    return write_set(cage, tmp_path_factory.mktemp("whole"), BIRDS)


def fitted(data, name="lite", labelled=None):
    config = fit_to_data(load_config(Path(name)), data)
    return config, fit_to_partial_labels(config, read_dataset(data), labelled)


@pytest.mark.parametrize("boxes", [False, True])
def test_the_images_tell_whether_birds_are_left_out(cage, tmp_path, boxes):
    found = find_partial_labels(read_dataset(write_set(cage, tmp_path / "some", boxes=boxes)))
    assert found.share == pytest.approx(1 / 3, abs=0.2)
    assert find_partial_labels(read_dataset(write_set(cage, tmp_path / "all", BIRDS, boxes=boxes))) is None


def test_the_other_hens_are_background_to_a_behaviour(cage, tmp_path):
    data = write_set(cage, tmp_path, classes=("preening",))
    assert fitted(data)[1].partial_splits == ()


def test_labels_that_look_like_all_the_rest_are_no_alarm(cage, tmp_path):
    labels = read_dataset(write_set(cage, tmp_path))
    rng = np.random.default_rng(0)
    for image in labels.images:
        write_image(image.path, rng.integers(256, size=(*cage.size, 3), dtype=np.uint8))
    assert find_partial_labels(labels) is None


def test_complete_labels_leave_the_config_alone(whole):
    config, plan = fitted(whole)
    assert (plan.partial_splits, plan.notes) == ((), ())
    assert config.to_dict() == fit_to_data(load_config(Path("lite")), whole).to_dict()


@pytest.mark.parametrize(
    ("name", "labelled", "splits", "notes"),
    [("lite", "all", (), 0), ("fpn_r50", None, (), 1), ("fpn_r50", "some", ("train", "val"), 1)],
)
def test_the_option_overrules_and_a_paper_keeps_its_method(third, name, labelled, splits, notes):
    _, plan = fitted(third, name, labelled)
    assert (plan.partial_splits, len(plan.notes)) == (splits, notes)


def test_partial_validation_labels_are_found_on_their_own(cage, tmp_path):
    write_set(cage, tmp_path, splits=["train"] * 4 + ["val"] * 10, thinned=["val"])
    assert fitted(tmp_path)[1].partial_splits == ("val",)


@pytest.mark.parametrize("stage", ["rpn", "rcnn"])
def test_birds_without_a_label_are_not_taught_as_background(cage, third, stage):
    config, _ = fitted(third)
    dataset = config.train_dataloader.dataset
    dataset.pipeline = [*dataset.pipeline[:3], dataset.pipeline[-1]]
    assigner = TASK_UTILS.build(config.model.train_cfg[stage].assigner)
    outcomes = {"labelled": [], "unlabelled": [], "floor": []}
    floor = np.array([[x, y, x + 24, y + 24] for x in range(0, 170, 25) for y in range(0, 130, 25)])
    for number, packed in enumerate(DATASETS.build(dataset)):
        sample = packed["data_samples"]
        birds = cage.scene(number, BIRDS)[1]
        taken = np.any([mask.to_pixels(cage.size) for mask in birds.masks], axis=0)
        empty = [box for box in floor if not taken[box[1] : box[3], box[0] : box[2]].any()]
        for kind, boxes in zip(outcomes, (birds.boxes[:3], birds.boxes[3:], np.array(empty)), strict=True):
            candidates = InstanceData(priors=torch.tensor(boxes, dtype=torch.float32))
            assigned = assigner.assign(candidates, sample.gt_instances, sample.ignored_instances)
            outcomes[kind] += assigned.gt_inds.tolist()
    assert min(outcomes["labelled"]) > 0
    assert np.mean(np.equal(outcomes["unlabelled"], 0)) < 0.15
    assert np.mean(np.equal(outcomes["floor"], 0)) > 0.9


def test_birds_without_a_label_choose_neither_the_step_nor_the_threshold(cage, third):
    labels = read_dataset(third)
    metric = BirdMetric()
    metric.truth = labels.of_split("test")
    metric.unlabelled = unlabelled_places(metric.truth, teacher=labels.of_split("train"))
    # Every bird is found, and the labelled ones have high and low scores.
    scores = [0.9, 0.9, 0.4, *[0.6] * 6]
    results = [
        (image.name, replace(cage.scene(int(image.path.stem), BIRDS)[1], scores=np.array(scores)))
        for image in metric.truth.images
    ]
    figures = metric.compute_metrics(results)
    assert figures["segm_AP50"] > 0.85
    assert figures["threshold"] < 0.4
    easy = [(name, replace(birds, scores=np.array([0.99] * 3 + [0.45] * 6))) for name, birds in results]
    assert metric.compute_metrics(easy)["threshold"] < 0.45


def test_a_run_says_what_it_found_and_resumes_to_the_same_weights(third, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "plot_history", lambda *_: None)
    monkeypatch.setattr(partial, "PROPOSALS", 10)
    options = {
        "model.test_cfg.rpn.max_per_img": 10,
        "train_cfg.max_iters": 2,
        "train_cfg.val_interval": 1,
        "model.train_cfg.rcnn.mask_rois": 4,
    }
    arguments = {"data": third, "weights": "none", "cfg_options": options}
    unbroken = train(work_dir=tmp_path / "unbroken", **arguments)
    assert unbroken.info["labels"]["partial_splits"] == ["train", "val"]

    def stop_at_second_step(self, runner, **_):
        original(self, runner, **_)
        if runner.iter:
            raise KeyboardInterrupt

    original = hooks.RunFolderHook.before_train_iter
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(hooks.RunFolderHook, "before_train_iter", stop_at_second_step)
        train(work_dir=tmp_path / "resumed", **arguments)
    resumed = train(work_dir=tmp_path / "resumed", resume=True, **arguments)
    first, second = (torch.load(run.last, weights_only=True)["state_dict"] for run in (unbroken, resumed))
    torch.testing.assert_close(first, second)


def test_perfect_results_are_not_blamed_for_birds_without_a_label(third, whole, mmhen, tmp_path):
    results = whole / "annotations" / "test.json"
    assert mmhen("score", results, "--data", third, "--json", tmp_path / "scores.json").status == 0
    saved = json.loads((tmp_path / "scores.json").read_text(encoding="utf-8"))
    assert (saved["partial_labels"], saved["recall"], saved["MIoU"]) == (True, 1, 1)
    unknown = [saved["segm"]["AP"], saved["bbox"]["AP50"], saved["precision"], saved["F1"], saved["AP11"]]
    assert [*unknown, saved["counts"]["false_alarms"], *saved["confusion"]["counts"][-1]] == [None] * 8
    assert saved["count_bias"] is None
    assert score(results, third, labelled="all").estimate("precision").value == pytest.approx(1 / 3)
    assert score(results, whole).estimate("segm_AP").value == pytest.approx(1)


def test_a_comparison_is_of_recall(third, whole, tmp_path):
    rows = {"all": whole / "annotations" / "test.json", "third": third / "annotations" / "test.json"}
    compare(rows, tmp_path / "out", data=third)
    saved = json.loads((tmp_path / "out" / "comparison.json").read_text(encoding="utf-8"))
    assert [(row["recall"], row["precision"]) for row in saved["rows"].values()] == [(1, None)] * 2


def test_real_sets(real_data):
    for name in ("flock", "huddles", "thermal_udder"):
        labels = read_dataset(real_data / name)
        assert [find_partial_labels(labels.of_split(split)) for split in ("train", "val", "test")] == [
            None
        ] * 3
    flock = read_dataset(real_data / "flock").of_split("test")
    images = tuple(replace(image, instances=image.instances[::3]) for image in flock.images)
    assert find_partial_labels(replace(flock, images=images))
