import numpy as np
import pytest

from mmhen.datasets.transforms import LoadBirds, PaperAugment, RandomView
from mmhen.imaging.augment import AUGMENTATIONS, augment
from mmhen.structures import Instances, Mask, Size

SIZE = Size(96, 128)


def scene():
    """Two bright, lopsided birds on a dark floor."""
    outlines = [[(4, 6), (50, 12), (20, 44)], [(70, 50), (124, 40), (110, 92), (90, 70)]]
    birds = Instances.of(SIZE, [0, 1], [Mask.from_polygons([outline], SIZE) for outline in outlines])
    pixels = np.full((*SIZE, 3), 20, np.uint8)
    for mask in birds.masks:
        pixels[mask.to_pixels(SIZE)] = 200
    return pixels, birds


def sample(class_count=1):
    pixels, birds = scene()
    return LoadBirds()({"img": pixels, "ori_shape": SIZE, "birds": birds, "class_count": class_count})


@pytest.mark.parametrize(
    "transform",
    [*(PaperAugment([kind]) for kind in AUGMENTATIONS), RandomView(80, zoom=1.3, degrees=45)],
    ids=[*AUGMENTATIONS, "view"],
)
def test_masks_and_boxes_stay_on_the_birds(transform):
    changed = 0
    for seed in range(12):
        np.random.seed(seed)  # noqa: NPY002
        result = transform(sample())
        masks, bright = result["gt_masks"].to_ndarray() > 0, result["img"][..., 0] > 105
        # Dots turn up to a hundredth of the pixels white.
        assert (masks.any(axis=0) != bright).mean() < 0.015
        for mask, box in zip(masks, result["gt_bboxes"].numpy(), strict=True):
            assert Mask.from_pixels(mask).box == tuple(box)
        changed += not np.array_equal(result["img"], scene()[0])
    assert changed >= 3


@pytest.mark.parametrize("kind", AUGMENTATIONS)
def test_an_augmentation_leaves_its_input_as_it_was(kind):
    pixels, birds = scene()
    augmented, _ = augment(pixels, birds, kind, np.random.default_rng(1))
    assert np.array_equal(pixels, scene()[0])
    assert not np.array_equal(augmented, pixels)


def test_a_bird_cut_by_the_window_is_not_taught_as_a_whole_one():
    areas, cut = [mask.area for mask in scene()[1].masks], 0
    for seed in range(20):
        np.random.seed(seed)  # noqa: NPY002
        result = RandomView(64)(sample(class_count=4))
        shares = result["gt_masks"].areas / np.take(areas, result["gt_bboxes_labels"])
        assert (result["gt_ignore_flags"] == (shares < 0.85)).all()
        cut += result["gt_ignore_flags"].sum()
    assert cut
