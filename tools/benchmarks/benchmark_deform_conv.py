"""Times mmhen's deformable convolution against torchvision's, on one block of AC-FPN at the paper's size."""

import time
from collections.abc import Callable

import torch
from torchvision.ops import deform_conv2d

from mmhen.models.deform_conv import deform_conv3x3


def cpu_seconds(convolve: Callable[[], torch.Tensor]) -> float:
    """The best of three passes, forwards and backwards."""
    times = []
    for _ in range(3):
        start = time.process_time()
        convolve().sum().backward()
        times.append(time.process_time() - start)
    return min(times)


if __name__ == "__main__":
    torch.set_num_threads(1)
    shapes = (4, 512, 16, 16), (4, 18, 16, 16), (256, 512, 3, 3)
    x, offsets, weight = (torch.randn(shape, requires_grad=True) for shape in shapes)
    theirs = cpu_seconds(lambda: deform_conv2d(x, offsets, weight, padding=3, dilation=3))
    ours = cpu_seconds(lambda: deform_conv3x3(x, offsets, weight, None, 3))
    print(f"torchvision {theirs:.2f} s, mmhen {ours:.2f} s: {theirs / ours:.1f} times as fast")
