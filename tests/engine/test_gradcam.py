import copy

import numpy as np
import pytest
import torch
from mmengine import ConfigDict

from mmhen.engine.build import new_card
from mmhen.engine.config import CONFIGS, fit_to_data, load_config
from mmhen.engine.detector import TorchDetector, load_detector
from mmhen.engine.explain.gradcam import grad_cam, weigh_channels
from mmhen.inference.tiled import TiledModel
from mmhen.io.labels import load_pixels
from mmhen.io.labels.dataset import read_split

# isort: split
from mmdet.registry import MODELS


def untrained(card, seed=0):
    torch.manual_seed(seed)
    return TorchDetector(card, MODELS.build(ConfigDict(copy.deepcopy(card.model))))


def contrast(detector, images, **options):
    """The mean of the maps on the birds, over their mean elsewhere."""
    on = []
    off = []
    for image in images:
        heat = grad_cam(detector, load_pixels(image), **options)
        birds = np.zeros(heat.shape, bool)
        for mask in image.instances.masks:
            birds[mask.window] |= mask.crop()
        on.append(heat[birds].mean()), off.append(heat[~birds].mean())
    return np.mean(on) / (np.mean(off) + 1e-6)


def test_channels_are_weighed_by_their_total_gradient_and_negative_evidence_is_dropped():
    fine = torch.tensor([[[[1.0, 0], [0, 2]], [[0, 3], [0, 1]]]])
    pull = torch.tensor([[[[2.0, 0], [0, 0]], [[0, 0], [-0.5, -0.5]]]])
    coarse = torch.tensor([[[[0.5]]]])
    heat = weigh_channels([fine, coarse], [pull, torch.tensor([[[[2.0]]]])], (2, 2))
    assert heat.tolist() == [[2 + 1, 0], [0 + 1, 4 - 1 + 1]]


def test_the_map_lies_on_the_birds_for_a_trained_model_and_not_for_a_random_one(trained_run, cages):
    images = read_split(cages, "test").images[::3]
    trained = load_detector(trained_run, "cpu")
    assert contrast(trained, images) > 8
    assert (
        np.median([contrast(untrained(trained.card, seed), images, min_score=0) for seed in range(3)]) < 2.5
    )


def test_a_model_that_finds_no_bird_has_no_map(trained_run):
    assert (
        grad_cam(load_detector(trained_run, "cpu"), np.zeros((160, 224, 3), np.uint8), min_score=0.99) is None
    )


def narrow(name, cages):
    config = fit_to_data(load_config(CONFIGS / name), cages)
    config.model.backbone.update(depth=50, stage_blocks=(1, 1, 1, 1), base_channels=2)
    config.model.neck.in_channels = [2, 8, 16, 32, 64][-len(config.model.neck.in_channels) :]
    config.test_dataloader.dataset.pipeline[1].scale = (64, 64)
    if "rpn" in config.model.test_cfg:
        config.model.test_cfg.rpn.max_per_img = 8
    return untrained(new_card(name, config))


@pytest.mark.parametrize("name", ["caged_ir/yolact_r101.py", "caged_ir/ufpn_r101.py", "preening/r101.py"])
def test_every_kind_of_model_gives_a_map_of_the_images_size_and_is_left_unchanged(name, cages):
    detector = narrow(name, cages)
    pixels = load_pixels(read_split(cages, "test").images[0])
    heat = grad_cam(detector, pixels, min_score=0)
    assert heat.shape == pixels.shape[:2]
    assert 0 <= heat.min() < heat.max() == 1
    assert all(parameter.grad is None for parameter in detector.model.parameters())


def test_the_padding_of_a_square_input_is_not_part_of_the_map(cages, monkeypatch):
    rows = torch.arange(64.0)[:, None].expand(64, 64)
    monkeypatch.setattr(
        "mmhen.engine.explain.gradcam.weigh_channels", lambda *_: (rows >= 16) + (rows >= 32) * 9.0
    )
    monkeypatch.setattr("mmhen.engine.explain.gradcam._best_proposal_scores", lambda *_: 1)
    heat = grad_cam(narrow("preening/r101.py", cages), np.zeros((100, 200, 3), np.uint8), min_score=0)
    assert (heat[:48].max(), heat[52:].min()) == (0, 1)


def test_in_tiles_the_map_of_a_wide_frame_lies_on_the_birds_of_each_part(trained_run, cages):
    images = read_split(cages, "test").images[:3]
    detector = load_detector(trained_run, "cpu")
    heat = grad_cam(detector, np.hstack([load_pixels(image) for image in images]), tiled=TiledModel(detector))
    for image, part in zip(images, np.hsplit(heat, 3), strict=True):
        birds = np.any([mask.to_pixels(part.shape) for mask in image.instances.masks], axis=0)
        assert part[birds].mean() > 4 * part[~birds].mean()


def test_evidence_counts_only_as_far_as_the_first_stage_proposes_the_place(trained_run, cages, monkeypatch):
    monkeypatch.setattr("mmhen.engine.explain.gradcam.weigh_channels", lambda _, __, size: torch.ones(size))
    assert contrast(load_detector(trained_run, "cpu"), read_split(cages, "test").images[:1]) > 1.25
