import copy

import pytest
import torch
from mmdet.models import dense_heads
from mmdet.registry import MODELS
from mmdet.testing import demo_mm_inputs
from mmengine.structures import InstanceData

from mmhen.engine.checkpoint import model_and_pipeline, write_checkpoint
from mmhen.engine.config import CONFIGS, load_config
from mmhen.engine.detector import load_detector
from mmhen.structures import ModelCard


@pytest.fixture
def yolact_config():
    config = load_config(CONFIGS / "caged_ir" / "yolact_r101.py")
    config.model.backbone.update(depth=18, base_channels=4, init_cfg=None)
    config.model.neck.in_channels = [4, 8, 16, 32]
    return config


@pytest.fixture
def yolact(yolact_config):
    return MODELS.build(copy.deepcopy(yolact_config.model))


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


def test_a_confident_wrong_mask_still_has_a_gradient_in_mixed_precision(yolact):
    head = yolact.mask_head
    torch.nn.init.zeros_(head.protonet[-2].weight)
    torch.nn.init.constant_(head.protonet[-2].bias, 12 / 32)
    birds = InstanceData(coeffs=torch.ones(1, 32, dtype=torch.float16))
    with torch.autocast("cpu", torch.float16):
        (mask,), _ = head((torch.zeros(1, 256, 2, 2),), [birds])
    loss = torch.nn.functional.binary_cross_entropy(mask.float(), torch.zeros(mask.shape))
    loss.backward()
    assert loss.item() == pytest.approx(12, abs=0.1)
    assert head.protonet[-2].bias.grad.min() > 0.9


def test_the_whole_loss_in_mixed_precision_is_near_that_in_single(yolact):
    single = losses_of(yolact, 2)
    with torch.autocast("cpu", torch.bfloat16):
        mixed = losses_of(yolact, 2)
    assert mixed["loss_mask"].item() == pytest.approx(single["loss_mask"].item(), rel=0.05)


@pytest.mark.parametrize("name", ["YOLACTHead", "YOLACTProtonet"])
def test_mmdetections_own_yolact_stays_as_it_is(name):
    assert MODELS.get(name) is getattr(dense_heads, name)


def test_a_checkpoint_that_names_mmdetections_heads_still_opens(yolact_config, yolact, tmp_path):
    model, pipeline = model_and_pipeline(yolact_config)
    model["bbox_head"]["type"] = "YOLACTHead"
    model["mask_head"]["type"] = "YOLACTProtonet"
    card = ModelCard("yolact", tuple("abcd"), 0.5, model, pipeline, (64, 64), (9, 9), "")
    write_checkpoint(tmp_path / "best.pth", card, yolact.state_dict())
    assert load_detector(tmp_path / "best.pth", "cpu").classes == card.classes
