"""The Convolutional Block Attention Module (Woo et al. 2018), as an MMDetection plugin."""

import torch
from mmdet.registry import MODELS
from torch import Tensor, nn


@MODELS.register_module()
class CBAM(nn.Module):
    """A channel gate, then a spatial gate, blended with the input: `x + gamma * (gated(x) - x)`.

    Two fresh sigmoid gates would scale a pretrained branch to a quarter, so gamma is learnt and starts
    at 0, where the module is the identity. `learn_gamma=False` fixes it at 1: the published module.
    """

    _abbr_ = "cbam"

    def __init__(
        self, in_channels: int, reduction: int = 16, kernel_size: int = 7, learn_gamma: bool = True
    ) -> None:
        super().__init__()
        hidden = max(in_channels // reduction, 8)  # Fewer units than this can all be dead from the start.
        self.mlp = nn.Sequential(nn.Linear(in_channels, hidden), nn.ReLU(), nn.Linear(hidden, in_channels))
        self.spatial = nn.Conv2d(2, 1, kernel_size, padding=kernel_size // 2, bias=False)
        self.gamma = nn.Parameter(torch.zeros(1)) if learn_gamma else None

    def channel_gate(self, x: Tensor) -> Tensor:
        """Equation 1 of the caged-chicken paper: N x C x 1 x 1."""
        pixels = x.flatten(2)
        return torch.sigmoid(self.mlp(pixels.mean(2)) + self.mlp(pixels.max(2).values))[:, :, None, None]

    def spatial_gate(self, x: Tensor) -> Tensor:
        """Equation 2: N x 1 x H x W."""
        return torch.sigmoid(self.spatial(torch.stack([x.mean(1), x.max(1).values], dim=1)))

    def forward(self, x: Tensor) -> Tensor:
        refined = x * self.channel_gate(x)
        gate = self.spatial_gate(refined)
        if self.gamma is None:
            return refined * gate
        gamma = self.gamma.to(x.dtype)
        return torch.addcmul(x * (1 - gamma), refined, gamma * gate)
