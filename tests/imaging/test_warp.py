import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmhen.imaging.crop import crop_instances
from mmhen.imaging.grids import paste_mask
from mmhen.imaging.warp import warp_instances
from mmhen.structures import Instances, Mask, Size


def square(left, top, side, size=(40, 60)):
    return Instances.of(size, [0], [Mask.from_pixels(np.ones((side, side)), left, top)])


def test_doubling_an_image_doubles_a_birds_box_exactly():
    birds, in_view = warp_instances(square(10, 5, 8), np.array([[2.0, 0, 0], [0, 2, 0]]), Size(80, 120))
    assert birds.boxes.tolist() == [[20, 10, 36, 26]]
    assert in_view == pytest.approx([1])


def test_a_bird_half_out_of_a_window_keeps_its_half():
    birds = crop_instances(square(10, 10, 10), left=15, top=0, size=Size(30, 30))
    assert (birds.boxes.tolist(), birds.masks[0].area) == ([[0, 10, 5, 20]], 50)
    assert not birds.ignored[0]


def test_a_sliver_is_ignored_and_a_bird_out_of_view_is_gone():
    assert crop_instances(square(10, 10, 20), 29, 0, Size(40, 30)).ignored.tolist() == [True]
    assert len(crop_instances(square(10, 10, 20), 30, 0, Size(40, 30))) == 0


@given(st.integers(0, 10**6))
def test_a_box_sized_mask_is_the_one_that_mmdetection_pastes(seed):
    import mmhen.models  # noqa: F401

    # isort: split
    from mmdet.models.roi_heads.mask_heads.fcn_mask_head import _do_paste_mask

    rng = np.random.default_rng(seed)
    coarse = torch.tensor(rng.normal(1, 4, (1, 1, 4, 4)), dtype=torch.float32)
    grid = torch.nn.functional.interpolate(coarse, (28, 28), mode="bilinear").sigmoid()
    corner = rng.uniform(-10, 60, 2)
    box = np.concatenate([corner, corner + rng.uniform(20, 70, 2)]).astype(np.float32)
    theirs = _do_paste_mask(grid, torch.tensor(box[None]), 90, 110, skip_empty=False)[0][0].numpy()
    differ = paste_mask(grid[0, 0].numpy(), box, Size(90, 110)).to_pixels(Size(90, 110)) != (theirs >= 0.5)
    # OpenCV interpolates in 32nds of a cell, which can tip a pixel that lies at the threshold.
    assert (np.abs(theirs[differ] - 0.5) < 0.02).all()
