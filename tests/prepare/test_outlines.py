import numpy as np
import pytest

from mmhen.imaging.overlap import mask_iou
from mmhen.io.image import write_image
from mmhen.prepare.outlines import outline_boxes
from mmhen.structures import Instances, LabelledImage, LabelSet, Mask


def boxed(cage, folder, count):
    images = []
    for seed in range(count):
        pixels, birds = cage.scene(seed, birds=3)
        write_image(folder / f"{seed}.png", pixels)
        mixed = Instances.of(cage.size, birds.labels, [None, None, birds.masks[2]], birds.boxes)
        images.append(LabelledImage(f"{seed}.png", mixed, folder / f"{seed}.png"))
    return LabelSet(("hen",), tuple(images))


class Outliner:
    def __init__(self, fails_after=None):
        self.calls = 0
        self._fails_after = fails_after

    def __call__(self, pixels, boxes):
        if self.calls == self._fails_after:
            raise KeyboardInterrupt
        self.calls += 1
        return [Mask.from_pixels(np.tri(5), int(left), int(top)) for left, top, *_ in boxes]


def test_boxes_become_model_labelled_and_drawn_outlines_stay(cage, tmp_path):
    labels = boxed(cage, tmp_path, 1)
    birds = outline_boxes(labels, Outliner(), "model", tmp_path / "kept").images[0].instances
    assert birds.model_labelled.tolist() == [True, True, False]
    assert [mask.area for mask in birds.masks[:2]] == [15, 15]
    assert birds.masks[2] == labels.images[0].instances.masks[2]


def test_outlining_resumes_where_it_was_stopped_but_not_with_another_model(cage, tmp_path):
    labels = boxed(cage, tmp_path, 3)
    resumed = Outliner()
    other = Outliner()
    with pytest.raises(KeyboardInterrupt):
        outline_boxes(labels, Outliner(fails_after=2), "model", tmp_path / "kept")
    next((tmp_path / "kept").iterdir()).write_text("")  # as a power cut leaves it
    done = outline_boxes(labels, resumed, "model", tmp_path / "kept")
    unbroken = outline_boxes(labels, other, "another", tmp_path / "kept")
    assert (resumed.calls, other.calls) == (2, 3)
    assert [image.instances.masks for image in done.images] == [i.instances.masks for i in unbroken.images]


def test_sam_finds_the_bird_in_its_box(cage):
    pytest.importorskip("transformers")
    from mmhen.engine.foundation.sam import Sam

    pixels, birds = cage.draw([np.array([[120, 25], [150, 30], [155, 70], [140, 60]]), cage.outlines(3)[0]])
    assert min(np.diag(mask_iou(Sam(device="cpu").outline(pixels, birds.boxes), birds.masks))) > 0.75
