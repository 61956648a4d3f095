import numpy as np

from mmhen.imaging.exclusion import clip_to_region
from mmhen.imaging.zones import Zone, outside_zones
from mmhen.structures import Instances, Mask, Size


def test_a_colour_bar_is_neither_a_bird_nor_part_of_one():
    masks = [Mask.from_pixels(np.ones((10, 10)), left, 0) for left in (0, 22, 28)]
    birds = Instances.of((20, 40), [0, 0, 0], masks, scores=[0.9, 0.8, 0.7])
    kept = clip_to_region(birds, outside_zones([Zone(30, 0, 10, 20)], Size(20, 40), "a"))
    assert kept.scores.tolist() == [0.9, 0.8]
    assert [mask.area for mask in kept.masks] == [100, 80]
    assert kept.boxes[1].tolist() == [22, 0, 30, 10]
