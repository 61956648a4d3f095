from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine import ConfigDict

from mmhen.engine.build import new_card
from mmhen.engine.checkpoint import check_known_parts
from mmhen.engine.config import CONFIGS, find_config, fit_to_data, inner_dataset, load_config, walk_config
from mmhen.engine.cost import estimate_cost
from mmhen.engine.fit_birds import fit_anchors
from mmhen.engine.schedule import RunLengthLR
from mmhen.structures import Instances, LabelledImage, LabelSet

DATA = Path("hens")


def labels(birds=3, images=10, classes=("hen", "rooster"), size=(480, 640)):
    flock = Instances.of(size, [0] * birds, boxes=[[0, 0, 9, 9]] * birds)
    return LabelSet(classes, tuple(LabelledImage(f"{n}.png", flock, split="train") for n in range(images)))


def fitted(name, labels, **arguments):
    return fit_to_data(load_config(Path(name)), DATA, labels=labels, **arguments)


def test_a_packaged_config_is_found_by_its_name_from_any_folder(tmp_path, monkeypatch, refused):
    monkeypatch.chdir(tmp_path)
    for name in ("r101", "preening/r101.py", "configs/preening/r101.py"):
        assert find_config(Path(name)) == CONFIGS / "preening" / "r101.py"
    with refused("not_found", path=Path("elsewhere/r101.py")):
        find_config(Path("elsewhere/r101.py"))


def test_the_data_sets_every_loader_and_head():
    config = fitted("acfpn_cbam_r101", labels())
    for split in ("train", "val", "test"):
        dataset = inner_dataset(config[f"{split}_dataloader"])
        assert (Path(dataset.data_root), dataset.split) == (DATA.resolve(), split)
        assert dataset.metainfo.classes == ("hen", "rooster")
    assert [node["num_classes"] for node in walk_config(config.model) if "num_classes" in node] == [2, 2]


def test_a_dense_flock_widens_the_detection_limits():
    test = fitted("lite", labels(birds=400)).model.test_cfg
    assert test.rcnn.max_per_img > 400
    assert test.rpn.nms_pre >= test.rpn.max_per_img > 3 * 400


def test_only_training_is_augmented_and_an_epoch_repeats_it_six_times():
    config = fitted("fpn_r101", labels(images=10))
    assert "PaperAugment" in str(config.train_dataloader)
    assert "PaperAugment" not in str([config.val_dataloader, config.test_dataloader])
    assert config.train_cfg.max_iters == 70 * 10 * 6 / 4


def test_a_data_set_that_is_already_augmented_is_neither_augmented_nor_repeated():
    config = fitted("fpn_r101", replace(labels(images=60), augmented=True))
    assert "PaperAugment" not in str(config.train_dataloader)
    assert config.train_cfg.max_iters == 70 * 60 / 4


def test_small_images_are_not_enlarged_by_the_default_model():
    config = fitted("lite", labels(size=(120, 160)))
    assert inner_dataset(config.test_dataloader).pipeline[1].scale == (160, 120)


@pytest.mark.parametrize("steps", [120, 1200])
def test_the_warm_up_and_the_rate_drops_follow_the_length_of_the_run(steps):
    optimizer = torch.optim.SGD([torch.nn.Parameter(torch.zeros(1))], lr=1)
    scheduler = RunLengthLR(optimizer, warmup=0.1, drops=[8 / 12, 11 / 12], end=steps, by_epoch=False)
    rates = []
    for _ in range(steps):
        rates.append(optimizer.param_groups[0]["lr"])
        optimizer.step()
        scheduler.step()
    assert rates[steps // 20 - 1] == pytest.approx(0.5)
    assert set(rates[steps // 10 : steps * 8 // 12]) == {1}
    assert rates[steps * 8 // 12 : steps * 11 // 12] == pytest.approx([0.1] * (steps // 4))
    assert rates[steps * 11 // 12 :] == pytest.approx([0.01] * (steps // 12))


def test_epochs_stretch_the_schedule_of_one_of_mmdetections_own_configs(tmp_path):
    (tmp_path / "stock.py").write_text('_base_ = "mmdet::mask_rcnn/mask-rcnn_r50_fpn_1x_coco.py"')
    config = fitted(tmp_path / "stock.py", labels(images=200), epochs=24)
    warm_up, drops = config.param_scheduler
    assert config.train_cfg.max_iters == 2400
    assert (warm_up.end, drops.milestones) == (1000, [1600, 2200])


def test_the_cost_counts_the_known_parameters_of_mask_r_cnn():
    config = fitted("fpn_r50", labels(classes=tuple(map(str, range(80)))))
    assert estimate_cost(config).parameters == pytest.approx(44.4e6, rel=0.002)


def test_a_checkpoint_of_every_packaged_config_can_be_opened():
    paths = sorted(CONFIGS.glob("[!_]*/*.py"))
    assert len(paths) > 26
    for path in paths:
        check_known_parts(new_card(path.stem, fitted(path, labels())), path)


@pytest.mark.parametrize(
    ("sides", "scale", "ratio"), [((24, 54), 4.5, 2.25), ((300, 300), 6, 1.3), ((2, 20), 2, 3)]
)
def test_anchors_follow_the_birds_within_what_the_pyramid_can_serve(sides, scale, ratio):
    generator = ConfigDict(strides=[8, 16])
    fit_anchors(generator, np.array([sides, sides[::-1]] * 10))
    assert generator.scales == pytest.approx([scale, scale * 2**0.5], abs=0.05)
    assert generator.ratios == pytest.approx([1 / ratio, 1, ratio], abs=0.005)
