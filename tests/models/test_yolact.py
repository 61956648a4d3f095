import pytest
import torch
from mmdet.registry import MODELS
from mmdet.testing import demo_mm_inputs

from mmhen.engine.config import CONFIGS, load_config


@pytest.fixture
def yolact():
    config = load_config(CONFIGS / "caged_ir" / "yolact_r101.py").model
    config.backbone.update(depth=18, base_channels=4, init_cfg=None)
    config.neck.in_channels = [4, 8, 16, 32]
    return MODELS.build(config)


def losses_of(model, birds):
    batch = demo_mm_inputs(1, [[3, 128, 128]], num_items=[birds], num_classes=4, with_mask=True)
    return model.parse_losses(model(**model.data_preprocessor(batch, True), mode="loss"))[1]


def test_a_frame_without_birds_costs_three_hard_negatives_not_a_thousand(yolact):
    torch.nn.init.zeros_(yolact.bbox_head.conv_cls.weight)
    torch.nn.init.zeros_(yolact.bbox_head.conv_cls.bias)
    assert losses_of(yolact, 0)["loss_cls"].item() == pytest.approx(3 * torch.tensor(5.0).log().item())


def test_the_validation_loss_is_the_training_loss_of_the_same_frame(yolact):
    training = losses_of(yolact.train(), 2)
    validation = losses_of(yolact.eval(), 2)
    assert validation["loss_segm"] > 0
    assert validation["loss"].item() == pytest.approx(training["loss"].item())
