import importlib
import sys

import pytest
import torch
from mmcv import ops
from mmdet.models.dense_heads import RPNHead
from mmdet.models.layers import multiclass_nms
from mmengine import ConfigDict
from mmengine.structures import InstanceData
from torch.testing import assert_close

from mmhen.models.operators import EXTENSION, install

without_compiled_mmcv = pytest.mark.skipif(
    hasattr(sys.modules[EXTENSION], "__file__"), reason="MMCV is compiled"
)


@pytest.mark.parametrize(("offset", "kept"), [(0, [1, 2, 0]), (1, [1, 2])])
def test_nms_drops_a_box_that_overlaps_a_better_one(offset, kept):
    # The first two overlap by 1/3, or by 1/2 when each side counts one pixel more.
    boxes = torch.tensor([[0.0, 0, 2, 2], [1, 0, 3, 2], [9, 9, 12, 12]])
    assert ops.nms(boxes, torch.tensor([0.5, 0.9, 0.7]), 0.4, offset)[1].tolist() == kept


@without_compiled_mmcv
def test_of_boxes_with_one_score_the_first_stays():
    assert ops.nms(torch.tensor([[0.0, 0, 9, 9]] * 50), torch.ones(50), 0.5)[1].tolist() == [0]


def test_birds_of_different_classes_do_not_suppress_each_other():
    boxes = torch.tensor([[0.0, 0, 9, 9]] * 3)
    scores = torch.tensor([0.9, 0.8, 0.7])
    _, kept = ops.batched_nms(boxes, scores, torch.tensor([0, 0, 1]), {"type": "nms", "iou_threshold": 0.5})
    assert kept.tolist() == [0, 2]


def test_roi_align_reads_a_ramp_at_the_centres_of_its_bins():
    ramp = (torch.arange(8.0) + 0.5).expand(2, 1, 8, 8).clone().requires_grad_()
    pooled = ops.RoIAlign(2, spatial_scale=0.5)(ramp, torch.tensor([[1.0, 3, 4, 11, 12]]))
    assert_close(pooled[0, 0], torch.tensor([[2.5, 4.5], [2.5, 4.5]]))
    pooled.sum().backward()
    assert_close(ramp.grad.sum((1, 2, 3)), torch.tensor([0.0, 4.0]))


def test_a_compiled_roi_align_gets_no_channels_last_maps(monkeypatch):
    def compiled(features, rois, *_):
        return features.as_strided([features.numel()], [1])

    for module in "mmcv.ops", "mmcv.ops.roi_align", "mmdet.structures.mask.structures":
        monkeypatch.setitem(vars(sys.modules[module]), "roi_align", compiled)
    install()
    maps = torch.randn(1, 3, 4, 4).contiguous(memory_format=torch.channels_last)
    assert_close(ops.RoIAlign(2)(maps, torch.zeros(1, 5)), maps.flatten())


@without_compiled_mmcv
def test_mixed_precision_does_not_round_the_boxes():
    edge = (torch.arange(1024) >= 1001).bfloat16().expand(1, 1, 4, 1024)
    with torch.autocast("cpu"):
        assert ops.RoIAlign(1)(edge, torch.tensor([[0.0, 1001, 1, 1002, 2]])).item() == 1


@without_compiled_mmcv
def test_any_other_operator_fails_by_its_name():
    with pytest.raises(NotImplementedError, match="softnms"):
        ops.soft_nms(torch.tensor([[0.0, 0, 1, 1]]), torch.tensor([0.5]))


def test_nms_over_10000_boxes_gets_scores_of_the_boxes_type(monkeypatch):
    """There, MMCV 2.1.0 writes a result of the boxes' type into a tensor of the scores' type, and fails."""
    module = importlib.import_module("mmcv.ops.nms")
    nms = module.nms

    def as_strict_as_mmcv_2_1(boxes, scores, **settings):
        assert boxes.dtype == scores.dtype
        return nms(boxes, scores, **settings)

    monkeypatch.setattr(module, "nms", as_strict_as_mmcv_2_1)
    boxes = torch.tensor([[0.0, 0, 9, 9], [20, 20, 29, 29]]).repeat(5001, 1)
    scores = torch.full((len(boxes),), 0.5, dtype=torch.float16)
    settings = ConfigDict(nms={"type": "nms", "iou_threshold": 0.7}, max_per_img=9)
    candidates = InstanceData(
        bboxes=boxes, scores=scores, level_ids=torch.zeros(len(boxes), dtype=torch.long)
    )
    assert len(RPNHead(1)._bbox_post_process(candidates, settings)) == 2
    assert len(multiclass_nms(boxes, scores[:, None].repeat(1, 2), 0.05, settings.nms)[0]) == 2
