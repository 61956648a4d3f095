"""Deformable convolution (Dai et al. 2017) from PyTorch's own operators."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def deform_conv3x3(x: Tensor, offsets: Tensor, weight: Tensor, bias: Tensor | None, dilation: int) -> Tensor:
    """Equal to `torchvision.ops.deform_conv2d` at stride 1 with padding that keeps the size.

    It is faster on a CPU, and has an ONNX form. `offsets` holds (dy, dx) for each of the nine taps.
    """
    batch, _, height, width = x.shape
    # Half precision cannot hold a position to a fraction of a pixel.
    precision = torch.promote_types(x.dtype, torch.float32)
    dy, dx = offsets.to(precision).reshape(batch, 9, 2, height, width).unbind(2)
    taps = torch.arange(9, device=x.device)[:, None, None]
    rows = torch.arange(height, device=x.device)[:, None] + (taps // 3 - 1) * dilation + dy
    columns = torch.arange(width, device=x.device) + (taps % 3 - 1) * dilation + dx
    grid = torch.stack([(2 * columns + 1) / width - 1, (2 * rows + 1) / height - 1], dim=-1)
    samples = functional.grid_sample(x.to(precision), grid.flatten(1, 2), align_corners=False)
    samples = samples.reshape(batch, -1, height, width).to(x.dtype)
    return functional.conv2d(samples, weight.reshape(len(weight), -1, 1, 1), bias)


class DeformConv3x3(nn.Conv2d):
    """A dilated 3x3 convolution that learns where to look. It starts as the plain one."""

    def __init__(self, in_channels: int, out_channels: int, dilation: int) -> None:
        super().__init__(in_channels, out_channels, 3, padding=dilation, dilation=dilation)
        self.offsets = nn.Conv2d(in_channels, 18, 3, padding=1)
        self.zero_offsets()

    def zero_offsets(self) -> None:
        for parameter in self.offsets.parameters():
            nn.init.zeros_(parameter)

    def forward(self, input: Tensor) -> Tensor:
        return deform_conv3x3(input, self.offsets(input), self.weight, self.bias, self.dilation[0])
