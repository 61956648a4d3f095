import cv2
import numpy as np
import pytest

from mmhen.datasets.copy_paste import CopyPastePool
from mmhen.datasets.transforms import LoadBirds, PaperAugment, PasteBirds, RandomView
from mmhen.imaging.augment import AUGMENTATIONS, augment
from mmhen.io.image import write_image
from mmhen.structures import Instances, LabelledImage, LabelSet, Mask, Size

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
        masks = result["gt_masks"].to_ndarray() > 0
        bright = result["img"][..., 0] > 105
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
    areas = [mask.area for mask in scene()[1].masks]
    cut = 0
    for seed in range(20):
        np.random.seed(seed)  # noqa: NPY002
        result = RandomView(64)(sample(class_count=4))
        shares = result["gt_masks"].areas / np.take(areas, result["gt_bboxes_labels"])
        assert (result["gt_ignore_flags"] == (shares < 0.92)).all()
        cut += result["gt_ignore_flags"].sum()
    assert cut


def test_the_best_of_several_windows_cuts_fewer_birds():
    def whole_birds(tries):
        np.random.seed(0)  # noqa: NPY002
        views = [RandomView(64, tries=tries)(sample(class_count=4)) for _ in range(20)]
        return sum((~view["gt_ignore_flags"]).sum() for view in views)

    assert whole_birds(6) > 1.3 * whole_birds(1)


def pasted(tmp_path, class_count, seed):
    """The scene, with small birds of another brightness pasted in. A third is cut by its image's edge."""
    outlines = [[(x, 30), (x + 16, 34), (x + 14, 46), (x + 2, 42)] for x in (20, 60, 112)]
    birds = Instances.of(SIZE, [0, 0, 1], [Mask.from_polygons([outline], SIZE) for outline in outlines])
    source = np.full((*SIZE, 3), 20, np.uint8)
    for mask in birds.masks:
        source[mask.to_pixels(SIZE)] = 120
    write_image(tmp_path / "source.png", source)
    pool = CopyPastePool.of(LabelSet(("a", "b"), (LabelledImage("source", birds, tmp_path / "source.png"),)))
    np.random.seed(seed)  # noqa: NPY002
    return PasteBirds(3)(sample(class_count) | {"copy_paste_pool": pool, "scale_factor": (1, 1)})


@pytest.mark.parametrize(("class_count", "may_touch"), [(1, True), (4, False)])
def test_pasted_birds_lie_under_their_masks_and_touch_others_only_with_one_class(
    tmp_path, class_count, may_touch
):
    copies = touching = 0
    for seed in range(10):
        result = pasted(tmp_path, class_count, seed)
        masks = result["gt_masks"].to_ndarray()
        grey = result["img"][..., 0]
        assert np.array_equal(masks[:2], sample()["gt_masks"].to_ndarray())
        assert (grey[masks[:2].any(axis=0)] == 200).all()
        assert masks.sum(axis=0).max() == 1
        assert 1 not in result["gt_bboxes_labels"][2:]
        for mask in masks[2:]:
            assert np.median(grey[mask > 0]) == 120
            touching += (cv2.dilate(mask, np.ones((3, 3), np.uint8)) & masks[:2]).any()
            copies += 1
    assert copies >= 5
    assert (touching > 0) == may_touch


def test_nothing_is_pasted_where_birds_are_always_shown_alone(tmp_path):
    def pool_images(birds):
        return CopyPastePool.of(LabelSet(("a", "b"), (LabelledImage("a", birds, tmp_path / "a.png"),))).images

    assert pool_images(scene()[1])
    assert not pool_images(scene()[1][:1])
