import subprocess
import sys

import pytest
import torch
import torchvision
from mmcv import ops
from torch.testing import assert_close

from mmhen.models.operators import EXTENSION

without_compiled_mmcv = pytest.mark.skipif(
    hasattr(sys.modules[EXTENSION], "__file__"), reason="MMCV is compiled"
)


@pytest.mark.parametrize(("offset", "kept"), [(0, [1, 2, 0]), (1, [1, 2])])
def test_nms_drops_a_box_that_overlaps_a_better_one(offset, kept):
    # The first two overlap by 1/3, or by 1/2 when each side counts one pixel more.
    boxes = torch.tensor([[0.0, 0, 2, 2], [1, 0, 3, 2], [9, 9, 12, 12]])
    assert ops.nms(boxes, torch.tensor([0.5, 0.9, 0.7]), 0.4, offset)[1].tolist() == kept


def test_birds_of_different_classes_do_not_suppress_each_other():
    boxes, scores = torch.tensor([[0.0, 0, 9, 9]] * 3), torch.tensor([0.9, 0.8, 0.7])
    _, kept = ops.batched_nms(boxes, scores, torch.tensor([0, 0, 1]), {"type": "nms", "iou_threshold": 0.5})
    assert kept.tolist() == [0, 2]


def test_roi_align_reads_a_ramp_at_the_centres_of_its_bins():
    ramp = (torch.arange(8.0) + 0.5).expand(2, 1, 8, 8).clone().requires_grad_()
    pooled = ops.RoIAlign(2, spatial_scale=0.5)(ramp, torch.tensor([[1.0, 3, 4, 11, 12]]))
    assert_close(pooled[0, 0], torch.tensor([[2.5, 4.5], [2.5, 4.5]]))
    pooled.sum().backward()
    assert_close(ramp.grad.sum((1, 2, 3)), torch.tensor([0.0, 4.0]))


@without_compiled_mmcv
def test_mixed_precision_does_not_round_the_boxes():
    edge = (torch.arange(1024) >= 1001).bfloat16().expand(1, 1, 4, 1024)
    with torch.autocast("cpu"):
        assert ops.RoIAlign(1)(edge, torch.tensor([[0.0, 1001, 1, 1002, 2]])).item() == 1


@without_compiled_mmcv
def test_any_other_operator_fails_by_its_name():
    with pytest.raises(NotImplementedError, match="softnms needs a compiled MMCV"):
        ops.soft_nms(torch.tensor([[0.0, 0, 1, 1]]), torch.tensor([0.5]))


def test_the_import_is_silent_and_works_after_mmdetections():
    script = """
import numpy as np
from mmdet.structures.mask import BitmapMasks
import mmhen.models
masks = BitmapMasks(np.ones((1, 8, 8), np.uint8), 8, 8)
print(masks.crop_and_resize(np.float32([[1, 1, 6, 6]]), (2, 2), np.array([0])).areas[0])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert (done.stdout, done.stderr) == ("4\n", "")


@without_compiled_mmcv
def test_the_quick_roi_align_equals_torchvisions_forwards_and_backwards():
    torch.manual_seed(0)
    features = torch.randn(2, 3, 11, 14, dtype=torch.float64, requires_grad=True)
    # Some reach past the map.
    corners = torch.rand(40, 2, dtype=torch.float64) * 34 - 6
    rois = torch.cat([torch.randint(2, (40, 1)), corners, corners + torch.rand(40, 2) * 20], dim=1)
    ours = ops.RoIAlign((3, 5), 0.5, sampling_ratio=1)(features, rois)
    theirs = torchvision.ops.roi_align(features, rois, (3, 5), 0.5, 1, aligned=True)
    assert_close(ours, theirs)
    weights = torch.randn_like(theirs)
    assert_close(*(torch.autograd.grad(pooled, features, weights) for pooled in (ours, theirs)))
