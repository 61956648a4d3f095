import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco_mask

from mmhen.imaging.overlap import box_iou, mask_iou, match
from mmhen.structures import Mask, Size

SIZE = Size(40, 50)


@given(st.integers(0, 10**6))
def test_overlaps_equal_those_of_pycocotools(seed):
    rng = np.random.default_rng(seed)
    masks = [
        Mask.from_pixels(rng.random(rng.integers(1, 20, 2)) < 0.6, *rng.integers(0, 20, 2)) for _ in range(9)
    ]
    first, second, crowds = masks[:4], masks[4:], rng.random(5) < 0.3
    rles = [[mask.to_rle(SIZE) for mask in side] for side in (first, second)]
    assert mask_iou(first, second, crowds) == pytest.approx(coco_mask.iou(*rles, crowds.tolist()))
    boxes = [np.array([mask.box for mask in side]) for side in (first, second)]
    expected = coco_mask.iou(*map(coco_mask.toBbox, rles), crowds.tolist())
    assert box_iou(*boxes, crowds) == pytest.approx(expected)


def test_a_bird_is_matched_once_and_the_next_detection_takes_its_second_best():
    assert match(np.array([[0.6, 0.9], [0.55, 0.95], [0.7, 0.7]])).tolist() == [1, 0, -1]


def test_nothing_to_match_is_no_error():
    assert match(np.zeros((2, 0))).tolist() == [-1, -1]
    assert match(mask_iou([], [Mask.from_pixels(np.ones((2, 2)))])).tolist() == []
