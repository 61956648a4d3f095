import pytest
import timm
from safetensors.torch import save_file

from mmhen.engine.weights.default_config import default_config


@pytest.mark.parametrize(
    ("network", "config"),
    [("mobilenetv3_large_100", "lite_large"), ("mobilenetv4_conv_small", "lite"), ("test_resnet", "lite")],
)
def test_starting_weights_choose_between_the_two_default_networks(network, config, tmp_path):
    path = tmp_path / "weights.safetensors"
    save_file(timm.create_model(network).state_dict(), path)
    assert default_config(str(path)).stem == config


@pytest.mark.parametrize("weights", [None, "none", "missing.pth"])
def test_without_usable_weights_it_is_the_small_one(weights):
    assert default_config(weights).stem == "lite"
