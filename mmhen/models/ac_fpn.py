"""The Attention-guided Context Feature Pyramid Network (Cao et al. 2020)."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from mmdet.models.necks import FPN
from mmdet.registry import MODELS
from torch import Tensor, nn

from mmhen.models.deform_conv import DeformConv3x3


def _normalised_projection(in_channels: int, out_channels: int) -> list[nn.Module]:
    # 32 groups at the paper's widths. A narrow neck has fewer: a group of one channel loses its mean.
    groups = math.gcd(32, out_channels, max(out_channels // 4, 1))
    return [nn.Conv2d(in_channels, out_channels, 1, bias=False), nn.GroupNorm(groups, out_channels)]


class ContextExtraction(nn.Module):
    """Densely connected dilated blocks and a globally pooled path, fused into the map F."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        mid_channels: int,
        dilations: Sequence[int],
        dropout: float,
    ) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            nn.Sequential(
                *_normalised_projection(in_channels + index * out_channels, mid_channels),
                nn.ReLU(),
                DeformConv3x3(mid_channels, out_channels, dilation),
                nn.ReLU(),
                nn.Dropout(dropout),
            )
            for index, dilation in enumerate(dilations)
        )
        self.fuse = nn.Sequential(
            *_normalised_projection(len(dilations) * out_channels + in_channels, out_channels)
        )

    def forward(self, top: Tensor) -> Tensor:
        contexts: list[Tensor] = []
        for block in self.blocks:
            contexts.append(block(torch.cat([top, *contexts], dim=1)))
        upsampled = top.mean((2, 3), keepdim=True).expand_as(top)
        return self.fuse(torch.cat([*contexts, upsampled], dim=1))


class AffinityGate(nn.Module):
    """For each place, the mean over all places of the sigmoid of their affinity: N x 1 x H x W."""

    def __init__(self, in_channels: int, channels: int) -> None:
        super().__init__()
        self.query = nn.Conv2d(in_channels, channels, 1, bias=False)
        self.key = nn.Conv2d(in_channels, channels, 1, bias=False)
        # Unscaled, a sum over this many channels saturates the sigmoid, and no gradient comes back.
        self.scale = channels**-0.5

    def forward(self, x: Tensor) -> Tensor:
        affinity = (self.query(x) * self.scale).flatten(2).transpose(1, 2) @ self.key(x).flatten(2)
        return affinity.sigmoid().mean(2).reshape(-1, 1, *x.shape[2:])


class AttentionGuidance(nn.Module):
    """F, plus its projection V under the context gate (from F) and under the content gate (from F5)."""

    def __init__(self, top_channels: int, channels: int, attention_channels: int) -> None:
        super().__init__()
        self.context_gate = AffinityGate(channels, attention_channels)
        self.content_gate = AffinityGate(top_channels, attention_channels)
        self.value = nn.Conv2d(channels, channels, 1, bias=False)

    def forward(self, context: Tensor, top: Tensor) -> Tensor:
        return context + (self.context_gate(context) + self.content_gate(top)) * self.value(context)


@MODELS.register_module()
class ACFPN(FPN):
    """An FPN whose top lateral connection is joined by attended context from the top backbone map.

    It takes FPN's options and keeps its parameter names, so FPN weights fit. `mid_channels` is the width
    inside a context block (twice `out_channels` unless given), and `attention_channels` that of Q, K, P
    and Z (half of `out_channels` unless given).
    """

    def __init__(
        self,
        in_channels: list[int],
        out_channels: int,
        num_outs: int,
        dilations: Sequence[int] = (3, 6, 12, 18, 24),
        mid_channels: int | None = None,
        attention_channels: int | None = None,
        dropout: float = 0.1,
        **fpn_options: Any,
    ) -> None:
        super().__init__(in_channels, out_channels, num_outs, **fpn_options)
        top_channels = in_channels[self.backbone_end_level - 1]
        self.context = ContextExtraction(
            top_channels, out_channels, mid_channels or 2 * out_channels, dilations, dropout
        )
        self.attention = AttentionGuidance(
            top_channels, out_channels, attention_channels or out_channels // 2
        )
        self.lateral_convs[-1].register_forward_hook(self._join_context)
        self._init_offsets_and_gates()

    def init_weights(self) -> None:
        fresh = not self.is_init and "Pretrained" not in str(self.init_cfg)
        super().init_weights()
        if fresh:
            self._init_offsets_and_gates()

    def _init_offsets_and_gates(self) -> None:
        """Taps on their regular grid, and gates near one half, where a sigmoid is steepest."""
        for module in self.modules():
            if isinstance(module, DeformConv3x3):
                module.zero_offsets()
            elif isinstance(module, AffinityGate):
                for parameter in module.parameters():
                    nn.init.normal_(parameter, std=0.01)

    def _join_context(self, _lateral_conv: nn.Module, inputs: tuple[Tensor], lateral: Tensor) -> Tensor:
        (top,) = inputs
        return lateral + self.attention(self.context(top), top)
