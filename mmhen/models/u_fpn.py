"""A U-shaped feature pyramid. The caged-chicken paper only names it; this form is our interpretation."""

import math

import torch
from mmdet.models.necks import FPN
from mmdet.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional


def _downsample_block(in_channels: int, out_channels: int) -> nn.Module:
    """It adds nothing at first. Unnormalised, the bottom-up maps pile up from level to level."""
    norm = nn.GroupNorm(math.gcd(32, out_channels, out_channels // 4), out_channels)
    nn.init.zeros_(norm.weight)
    return nn.Sequential(nn.Conv2d(in_channels, out_channels, 3, stride=2, padding=1, bias=False), norm)


@MODELS.register_module()
class UFPN(FPN):
    """An FPN whose top-down path goes on to stride 2, and whose bottom-up path brings those details back.

    The first of `in_channels` is the backbone's stride-2 map (`out_stem=True` in ResNet). It is joined by
    concatenation, as in a U-Net, at the width `detail_channels`, and is not itself an output.
    """

    def __init__(
        self, in_channels: list[int], out_channels: int, num_outs: int, detail_channels: int = 64
    ) -> None:
        stem_channels, *stage_channels = in_channels
        super().__init__(stage_channels, out_channels, len(stage_channels))
        self.extra_levels = num_outs - len(stage_channels)
        self.narrow = nn.Conv2d(out_channels, detail_channels, 1)
        self.detail = nn.Conv2d(stem_channels + detail_channels, detail_channels, 3, padding=1)
        self.bottom_up = nn.ModuleList(
            _downsample_block(channels, out_channels)
            for channels in [detail_channels] + [out_channels] * (len(stage_channels) - 1)
        )

    def forward(self, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        stem, *stages = inputs
        pyramid = super().forward(stages)
        upsampled = functional.interpolate(self.narrow(pyramid[0]), size=stem.shape[2:])
        levels = [self.detail(torch.cat([stem, upsampled], dim=1)).relu()]
        for level, downsample in zip(pyramid, self.bottom_up, strict=True):
            levels.append(level + downsample(levels[-1]))
        for _ in range(self.extra_levels):
            levels.append(functional.max_pool2d(levels[-1], 1, stride=2))
        return tuple(levels[1:])
