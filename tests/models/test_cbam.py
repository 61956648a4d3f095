import numpy as np
import pytest
import torch
from scipy.signal import correlate2d
from scipy.special import expit

from mmhen.models import CBAM, ResNet

EVERY_BOTTLENECK = [{"cfg": {"type": "CBAM"}, "position": "after_conv3"}]


def by_the_equations(module, features):
    """Equations 1 and 2, for one C x H x W map."""
    w0, b0, w1, b1 = (parameter.detach().numpy() for parameter in module.mlp.parameters())
    pooled = features.mean((1, 2)), features.max((1, 2))
    refined = features * expit(sum(w1 @ np.maximum(w0 @ one + b0, 0) + b1 for one in pooled))[:, None, None]
    planes = zip((refined.mean(0), refined.max(0)), module.spatial.weight.detach().numpy()[0], strict=True)
    return refined * expit(sum(correlate2d(np.pad(plane, 3), kernel, "valid") for plane, kernel in planes))


@pytest.mark.parametrize("gamma", [None, 1, 0.3])
def test_cbam_blends_the_input_with_the_papers_equations(gamma):
    module = CBAM(32, learn_gamma=gamma is not None)
    x = torch.randn(2, 32, 5, 9)
    if gamma is not None:
        torch.nn.init.constant_(module.gamma, gamma)
    gated = np.stack([by_the_equations(module, one) for one in x.numpy()])
    np.testing.assert_allclose(module(x).detach(), x.numpy() + (gamma or 1) * (gated - x.numpy()), atol=1e-6)


def test_a_fresh_cbam_leaves_a_pretrained_resnet_as_it_was():
    plain = ResNet(50, stage_blocks=(1, 2, 1, 1), base_channels=8)
    gated = ResNet(50, stage_blocks=(1, 2, 1, 1), base_channels=8, plugins=EVERY_BOTTLENECK)
    gated.init_weights()
    assert not gated.load_state_dict(plain.state_dict(), strict=False).unexpected_keys
    plain.eval(), gated.eval()
    x = torch.randn(1, 3, 32, 32)
    assert all(map(torch.equal, plain(x), gated(x)))


def test_cbam_adds_4_78_million_parameters_to_resnet_101():
    with torch.device("meta"):
        plain, gated = (
            sum(parameter.numel() for parameter in ResNet(101, plugins=plugins).parameters())
            for plugins in (None, EVERY_BOTTLENECK)
        )
    assert round((gated - plain) / 1e6, 2) == 4.78


@pytest.mark.parametrize("frozen_stages", [1, 4])
def test_every_gate_learns_even_in_a_frozen_stage(frozen_stages):
    backbone = ResNet(
        50, (1, 1, 1, 1), base_channels=8, plugins=EVERY_BOTTLENECK, frozen_stages=frozen_stages
    )
    backbone.train()
    optimiser = torch.optim.SGD(backbone.parameters(), 0.01)
    for _ in range(2):
        optimiser.zero_grad()
        sum(level.square().mean() for level in backbone(torch.randn(2, 3, 64, 64))).backward()
        optimiser.step()
    gates = [parameter for name, parameter in backbone.named_parameters() if "cbam" in name]
    assert len(gates) == 4 * 6
    assert all(parameter.grad.any() for parameter in gates)
    assert backbone.layer1[0].conv1.weight.grad is None
