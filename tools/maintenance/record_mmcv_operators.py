"""Records what MMCV's compiled operators give on seeded inputs, for tests/models/test_compiled_mmcv.py.

It needs no mmhen:

    micromamba create -n compiled -c conda-forge python=3.11 "mmcv=2.2.0=cpu*" mmdet=3.3.0
    micromamba run -n compiled python tools/maintenance/record_mmcv_operators.py
"""

import itertools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import mmcv
import numpy as np
import torch
from mmcv import ops
from mmengine import ConfigDict
from torch import Tensor

# MMDetection 3.3.0 refuses the later MMCV by its number alone.
with mock.patch("mmcv.__version__", "2.1.0"):
    import mmdet
    from mmdet.structures.mask import BitmapMasks, mask_target

RECORD = Path(__file__).parents[2] / "tests" / "models" / "compiled_mmcv.npz"
Results = Iterator[tuple[str, Tensor]]


def _uniform(seed: int, low: float, high: float, *shape: int) -> Tensor:
    # Unlike the newer generators, this one gives the same numbers in every release.
    return torch.tensor(np.random.RandomState(seed).uniform(low, high, shape), dtype=torch.float32)


def _boxes(count: int, first: float, last: float, side: float) -> Tensor:
    corners = _uniform(1, first, last, count, 2)
    return torch.cat([corners, corners + _uniform(2, 0, side, count, 2)], dim=1)


def _forward_and_backward(case: str, operator: Callable[..., Tensor], **inputs: Tensor) -> Results:
    leaves = [tensor.clone().requires_grad_() for tensor in inputs.values()]
    output = operator(*leaves)
    yield f"{case}: output", output.detach()
    gradients = torch.autograd.grad(output, leaves, _uniform(3, -1, 1, *output.shape))
    for name, gradient in zip(inputs, gradients, strict=True):
        yield f"{case}: gradient of {name}", gradient


def nms() -> Results:
    """The indices that are kept, best first. No scores are tied: MMCV's order of those is by chance."""
    scores = _uniform(4, 0, 1, 200)
    labels = _uniform(5, 0, 4, 200).long()
    # The IoUs of these pairs are 0.1, 0.2 and so on.
    pairs = [[0, 3 * tenths, right, 3 * tenths + 1] for tenths in range(1, 10) for right in (10, tenths)]
    scenes = {
        "a crowd": (_boxes(200, -10, 30, 40), scores),
        "whole pixels, some of no size": (_boxes(200, -3, 6, 8).round(), scores),
        "at the threshold": (torch.tensor(pairs).float(), scores[:18]),
        "none": (torch.zeros(0, 4), scores[:0]),
    }
    for (name, scene), iou in itertools.product(scenes.items(), (0.3, 0.5, 0.6, 0.7)):
        case = f"{name}, IoU {iou}"
        settings = {"iou_threshold": iou}
        classes = labels[: len(scene[0])]
        yield case, ops.nms(*scene, iou)[1]
        yield f"{case}, offset 1, the best 9", ops.nms(*scene, iou, 1, 0.2, 9)[1]
        if len(classes):  # MMCV's own Python takes the maximum of no boxes.
            yield f"{case}, batched", ops.batched_nms(*scene, classes, settings)[1]
            yield f"{case}, class by class", ops.batched_nms(*scene, classes, settings | {"split_thr": 9})[1]


def roi_align() -> Results:
    maps = _uniform(6, -1, 1, 2, 2, 7, 9)
    odd = [
        [0, 0, 18, 14],  # the whole map
        [5, 5, 5, 5],  # no size
        [3, 2, 3, 9],  # no width
        [-40, -40, -30, -30],  # off the map
        [-9, -9, 30, 30],  # over every edge
        [-2, -2, 4, 2],  # samples on the first places that count
        [14, 12, 20, 16],  # and on the last
        [1, 1, 13, 9],  # samples on whole cells
    ]
    boxes = torch.cat([torch.tensor(odd).float(), _boxes(16, -4, 16, 12)])
    rois = torch.cat([torch.arange(len(boxes))[:, None] % 2, boxes], dim=1)
    for aligned, ratio in itertools.product((True, False), (0, 1, 2, 3)):
        layer = ops.RoIAlign((2, 3), 0.5, ratio, aligned=aligned)
        case = f"aligned {aligned}, ratio {ratio}"
        yield f"{case}: output without gradients", layer(maps, rois)
        yield from _forward_and_backward(case, lambda maps, layer=layer: layer(maps, rois), maps=maps)
        yield from _forward_and_backward(
            f"{case}, none", lambda maps, layer=layer: layer(maps, rois[:0]), maps=maps
        )


def mask_targets() -> Results:
    masks = BitmapMasks((_uniform(7, 0, 1, 3, 8, 10) > 0.5).numpy().repeat(5, 1).repeat(5, 2), 40, 50)
    boxes = _boxes(6, -8, 40, 40)
    boxes = torch.cat([boxes, boxes.round(), torch.tensor([[9.0, 9, 9, 9], [0, 0, 50, 40]])])
    for soft in (False, True):
        settings = ConfigDict(mask_size=14, soft_mask_target=soft)
        yield f"soft {soft}", mask_target([boxes], [torch.arange(len(boxes)) % 3], [masks], settings)


def deform_conv(convolve: Callable[[Tensor, Tensor, Tensor, int], Tensor]) -> Results:
    """`convolve` takes the maps, offsets and weights, and the dilation."""
    for size, dilation, reach in ((5, 7), 1, 1), ((5, 7), 3, 9), ((3, 3), 1, 2), ((3, 27), 24, 3):
        yield from _forward_and_backward(
            f"{size}, dilation {dilation}, offsets up to {reach}",
            lambda *tensors, dilation=dilation: convolve(*tensors, dilation),
            maps=_uniform(8, -1, 1, 2, 3, *size),
            offsets=_uniform(9, -reach, reach, 2, 18, *size),
            weights=_uniform(10, -1, 1, 4, 3, 3, 3),
        )
    for place, offset in ("just before", -0.001), ("on", 0.0), ("just after", 0.001):
        yield from _forward_and_backward(
            f"{place} whole cells",
            lambda *tensors: convolve(*tensors, 3),
            maps=_uniform(8, -1, 1, 1, 3, 7, 11),
            offsets=torch.full((1, 18, 7, 11), offset),
            weights=_uniform(10, -1, 1, 4, 3, 3, 3),
        )


if __name__ == "__main__":
    if "mmhen" in sys.modules or not hasattr(sys.modules["mmcv._ext"], "__file__"):
        sys.exit("These are not MMCV's compiled operators.")
    groups = {
        "nms": nms(),
        "roi_align": roi_align(),
        "mask_targets": mask_targets(),
        "deform_conv": deform_conv(lambda *given: ops.deform_conv2d(*given[:3], 1, given[3], given[3])),
    }
    arrays = {f"{group}/{case}": found.numpy() for group in groups for case, found in groups[group]}
    versions = ", ".join(f"{module.__name__} {module.__version__}" for module in (mmcv, mmdet, torch))
    np.savez_compressed(RECORD, versions=versions, **arrays)
    print(f"Wrote {len(arrays)} results of {versions} to {RECORD}.")
