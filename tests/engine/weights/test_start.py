import copy
import json
from dataclasses import asdict

import pytest
import timm
import torch
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from mmengine.registry import DefaultScope
from safetensors.torch import save_file
from torch import nn

import mmhen.models  # noqa: F401
from mmhen.engine.weights.start import WeightsUsed, start_from_weights, unfreeze

IMAGES = torch.randn(2, 3, 64, 64, generator=torch.Generator().manual_seed(0))
CBAM = [dict(cfg=dict(type="CBAM"), position="after_conv3")]


class Detector(BaseModule):
    def __init__(self, backbone, classes=3):
        super().__init__()
        self.config = dict(model=dict(backbone=backbone))
        with DefaultScope.overwrite_default_scope("mmdet"):
            self.backbone = MODELS.build(backbone)
        self.shared = nn.Linear(4, 4)
        self.classifier = nn.Linear(4, classes)

    def start(self, weights=None):
        return start_from_weights(self, self.config, weights and str(weights), False)

    def features(self):
        with torch.no_grad():
            return self.eval().backbone(IMAGES)[-1]


def resnet(depth, classes=3, **options):
    return Detector(dict(type="ResNet", depth=depth, base_channels=4, **options), classes)


def trained(model):
    """Make every batch norm matter, as training would."""
    torch.manual_seed(0)
    for name, tensor in model.state_dict().items():
        if tensor.ndim == 1:
            tensor.uniform_(0.5, 1.5) if name.endswith(("weight", "var")) else tensor.normal_(0, 0.1)
    return model


def saved(content, folder):
    torch.save(content, folder / "weights.pth")
    return folder / "weights.pth"


def changed_by_training(model):
    before = copy.deepcopy(model.backbone.state_dict())
    optimiser = torch.optim.SGD([p for p in model.parameters() if p.requires_grad], lr=0.1)
    for _ in range(3):
        optimiser.zero_grad()
        sum((level - 1).square().mean() for level in model.eval().train().backbone(IMAGES)).backward()
        optimiser.step()
    return {name for name, now in model.backbone.state_dict().items() if not torch.equal(now, before[name])}


@pytest.mark.parametrize(
    ("shallow", "deep", "options", "extra"),
    [(18, 34, {}, 8), (50, 101, {}, 17), (50, 101, {"plugins": CBAM}, 17)],
)
def test_a_shallower_resnet_starts_a_deeper_one_with_equal_outputs(tmp_path, shallow, deep, options, extra):
    source = trained(resnet(shallow))
    model = resnet(deep, **options)
    used = model.start(saved(source.backbone.state_dict(), tmp_path))
    assert source.features().std() > 0.1
    assert torch.equal(model.features(), source.features())
    assert used.note == f"{extra} extra blocks begin as the identity"


def test_only_the_blocks_that_the_weights_lack_train_in_a_frozen_backbone(tmp_path):
    model = resnet(34, frozen_stages=4, norm_cfg=dict(type="BN", requires_grad=False))
    source = trained(resnet(18)).backbone.state_dict()
    model.start(saved(source, tmp_path))
    assert changed_by_training(model) == set(model.backbone.state_dict()) - set(source)


def test_plugins_train_in_a_frozen_stage(tmp_path):
    plugins = [dict(cfg=dict(type="ContextBlock", ratio=0.5), position="after_conv3")]
    model = resnet(50, frozen_stages=1, plugins=plugins)
    model.start(saved(trained(resnet(50)).backbone.state_dict(), tmp_path))
    first_stage = {name for name in changed_by_training(model) if name.startswith("layer1.0.")}
    assert first_stage
    assert all("context_block" in name for name in first_stage)


def test_random_weights_are_never_frozen_and_learn_their_statistics():
    unreachable = dict(type="Pretrained", checkpoint="no-such-file.pth")
    model = resnet(18, frozen_stages=4, norm_cfg=dict(type="BN", requires_grad=False), init_cfg=unreachable)
    assert model.start("none").source == "none"
    assert changed_by_training(model) == set(model.backbone.state_dict())
    assert not any(module.training for module in model.eval().modules())


def test_a_resumed_or_copied_model_trains_the_same_parts(tmp_path):
    first = resnet(34, frozen_stages=4)
    rebuilt = resnet(34, frozen_stages=4)
    used = first.start(saved(trained(resnet(18)).backbone.state_dict(), tmp_path))
    rebuilt.load_state_dict(first.state_dict())
    unfreeze(rebuilt, WeightsUsed(**json.loads(json.dumps(asdict(used)))))
    twin = copy.deepcopy(first)
    assert changed_by_training(rebuilt) == changed_by_training(twin) == changed_by_training(first)


def test_a_detector_of_other_classes_gives_all_but_its_class_layers(tmp_path):
    source = trained(resnet(18, classes=80))
    model = resnet(18, classes=4)
    torch.save({"state_dict": source.state_dict(), "mmhen": {}}, tmp_path / "best.pth")
    fresh = model.classifier.weight.clone()
    used = model.start(tmp_path)
    assert torch.equal(model.shared.weight, source.shared.weight)
    assert torch.equal(model.features(), source.features())
    assert torch.equal(model.classifier.weight, fresh)
    assert used.thawed == []


def test_load_from_wins_over_the_backbones_weights_and_the_option_over_both(tmp_path):
    model = resnet(18, init_cfg=dict(type="Pretrained", checkpoint="no-such-file.pth"))
    model.config["load_from"] = str(saved(trained(resnet(18)).state_dict(), tmp_path))
    assert copy.deepcopy(model).start().source == model.config["load_from"]
    assert model.start("none").source == "none"


@pytest.mark.parametrize(
    ("theirs", "ours", "named"),
    [(18, 50, "layer1.0.conv1.weight"), (101, 50, " 33 "), (50, 18, "layer1.0.conv1.weight")],
)
def test_weights_of_another_resnet_are_refused(tmp_path, theirs, ours, named, refused):
    with refused("mismatch", option="weights", naming=named):
        resnet(ours).start(saved(resnet(theirs).backbone.state_dict(), tmp_path))


def test_weights_that_lack_a_layer_are_refused(tmp_path, refused):
    state = resnet(18).backbone.state_dict()
    del state["layer2.1.conv2.weight"]
    with refused("mismatch", option="weights", naming="layer2.1.conv2.weight"):
        resnet(18).start(saved(state, tmp_path))


@pytest.mark.parametrize("name", ["test_convnext", "test_resnet"])
def test_a_timm_classifier_starts_the_same_network_as_a_backbone(tmp_path, name, refused):
    classifier = trained(timm.create_model(name)).eval()
    save_file(classifier.state_dict(), tmp_path / "model.safetensors")
    model = Detector(dict(type="TimmBackbone", model_name=name, out_indices=(-1,)))
    model.start(tmp_path / "model.safetensors")
    assert torch.allclose(model.features(), classifier.forward_features(IMAGES))
    with refused("mismatch", where=tmp_path / "model.safetensors"):
        resnet(18).start(tmp_path / "model.safetensors")
