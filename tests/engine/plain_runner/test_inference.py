"""Our checkpoints in MMDetection's `init_detector` and `DetInferencer`."""

import cv2
import numpy as np
import pytest
import torch
from mmengine import Config
from mmengine.runner import Runner

from mmhen.engine.checkpoint import read_checkpoint, write_checkpoint
from mmhen.engine.config import CONFIGS, fit_to_data, load_config
from mmhen.engine.detector import load_detector
from mmhen.engine.outputs import to_instances
from mmhen.engine.plain_runner.config import for_plain_runner
from mmhen.imaging.ranking import downweight_duplicates
from mmhen.io.labels.dataset import read_split
from mmhen.workflows.train import train

# isort: split
from mmdet.apis import DetInferencer, inference_detector, init_detector


@pytest.fixture(scope="module")
def run(trained_run, cages, tmp_path_factory):
    """One more step, which keeps the weights, so that the files are those of this version."""
    folder = tmp_path_factory.mktemp("inference") / "run"
    options = {"train_cfg.max_iters": 1, "optim_wrapper.optimizer.lr": 0}
    return train("lite_acfpn_cbam", cages, folder, weights=str(trained_run), cfg_options=options).folder


@pytest.fixture(scope="module")
def image(cages):
    return str(read_split(cages, "test").images[0].path)


@pytest.fixture(scope="module")
def ours(run, image):
    return load_detector(run, "cpu")


def assert_same_birds(model, sample, ours, image):
    expected = ours.predict(image, find_scale=False)
    found = to_instances(dict(sample.pred_instances.items()), sample.ori_shape)
    found = downweight_duplicates(found, ours.threshold).above(ours.threshold)
    assert len(expected) > 1
    assert [model.dataset_meta["classes"][label] for label in found.labels] == [
        bird.class_name for bird in expected
    ]
    np.testing.assert_allclose(found.scores, expected.scores, atol=1e-5)
    assert list(found.masks) == list(expected.masks)


def test_init_detector_finds_the_birds_of_mmhen_predict(run, image, ours):
    model = init_detector(run / "config.py", str(run / "best.pth"), device="cpu")
    for given in image, cv2.imread(image):
        assert_same_birds(model, inference_detector(model, given), ours, image)


@pytest.mark.parametrize("with_config", [True, False])
def test_det_inferencer_finds_them_too_and_draws_them(with_config, run, image, ours, tmp_path):
    config = str(run / "config.py") if with_config else None
    inferencer = DetInferencer(config, str(run / "best.pth"), device="cpu", show_progress=False)
    (sample,) = inferencer(image, return_datasamples=True, out_dir=str(tmp_path))["predictions"]
    assert_same_birds(inferencer.model, sample, ours, image)
    assert list(tmp_path.glob("vis/*"))
    assert with_config or inferencer.cfg.score_threshold == ours.threshold


def test_their_runner_tests_a_run_with_its_own_config(run, tmp_path):
    config = Config.fromfile(str(run / "config.py"))
    config.update(work_dir=str(tmp_path), load_from=str(run / "best.pth"), log_level="ERROR")
    assert Runner.from_cfg(config).test()["segm_AP"] > 0.1


def test_a_config_with_other_classes_is_refused_and_gives_no_random_birds(run, image, refused):
    model = init_detector(CONFIGS / "lite" / "lite_acfpn_cbam.py", str(run / "best.pth"), device="cpu")
    with refused("mismatch"):
        inference_detector(model, image)


def test_mmhen_does_not_run_the_config_in_a_checkpoint(run, tmp_path):
    card, content = read_checkpoint(run / "best.pth")
    trace = tmp_path / "ran"
    content["meta"]["cfg"] = f"open({str(trace)!r}, 'w').close()"
    torch.save(content, tmp_path / "best.pth")
    assert load_detector(tmp_path / "best.pth", "cpu").classes == card.classes
    assert not trace.exists()


def test_an_earlier_checkpoint_gets_its_class_names_when_it_is_written_again(run, tmp_path):
    path = tmp_path / "old.pth"
    content = read_checkpoint(run / "best.pth")[1]
    del content["meta"]
    torch.save(content, path)
    card, content = read_checkpoint(path)
    write_checkpoint(path, card, content["state_dict"])
    assert DetInferencer(weights=str(path), device="cpu").model.dataset_meta["classes"] == card.classes


def test_the_run_of_one_of_mmdetections_configs_imports_the_parts_that_it_got(cages, tmp_path):
    (tmp_path / "own.py").write_text('_base_ = "mmdet::mask_rcnn/mask-rcnn_r50_fpn_1x_coco.py"')
    config = for_plain_runner(fit_to_data(load_config(tmp_path / "own.py"), cages))
    assert config.custom_imports.imports == ["mmhen.engine"]
    assert config.test_dataloader.dataset.pipeline[0].type == "LoadImageFromFile"
