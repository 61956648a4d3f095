import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco_mask

from mmhen.structures import Mask, Size


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=9)))
def test_a_box_sized_mask_encodes_as_pycocotools_encodes_the_whole_image(pixels):
    mask, size = Mask.from_pixels(pixels), Size(*pixels.shape)
    expected = coco_mask.encode(np.asfortranarray(pixels, dtype=np.uint8))
    assert mask.to_rle(size)["counts"] == expected["counts"].decode()
    assert mask.area == pixels.sum()
    assert (Mask.from_rle(expected).to_pixels(size) == pixels).all()


@given(st.integers(0, 10**6))
def test_outlines_fill_as_in_pycocotools_also_past_the_edge(seed):
    rng = np.random.default_rng(seed)
    outline = (rng.uniform(-30, 30, (6, 2)) + rng.uniform(0, 100, 2)).round(rng.integers(4))
    expected = coco_mask.decode(coco_mask.frPyObjects([outline.ravel().tolist()], 80, 100))[..., 0]
    assert (Mask.from_polygons([outline], Size(80, 100)).to_pixels(Size(80, 100)) == expected).all()
