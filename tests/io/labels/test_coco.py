import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

from mmhen.io.labels import read_labels
from mmhen.io.labels.dataset import read_dataset, read_split, write_annotations
from mmhen.io.labels.shapes import rle_mask
from mmhen.io.text import MAX_TEXT_BYTES
from mmhen.structures import UNSURE, Instances, LabelledImage, LabelSet, Mask, Size

TRIANGLE = [10, 10, 40, 10, 10, 50]


def save(path, categories, annotations, images=((1, "a.png"),)):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = {
        "images": [{"id": key, "file_name": name, "width": 80, "height": 60} for key, name in images],
        "categories": categories,
        "annotations": [
            {"image_id": images[0][0], "segmentation": [TRIANGLE]} | entry for entry in annotations
        ],
    }
    path.write_text(json.dumps(content))
    return path


def named(*pairs):
    return [{"id": key, "name": name} for key, name in pairs]


@pytest.mark.parametrize(
    ("hen", "rooster", "image"), [(0, 1, 0), (90, 7, 12), ("h", "r", "x"), ("2", "1", "0")]
)
def test_ids_from_zero_with_gaps_or_as_text_name_the_same_birds(tmp_path, hen, rooster, image):
    entries = [{"category_id": rooster}, {"category_id": hen}]
    labels = read_labels(
        save(tmp_path / "c.json", named((rooster, "rooster"), (hen, "hen")), entries, [(image, "a.png")])
    )
    assert [labels.classes[n] for n in labels.images[0].instances.labels] == ["rooster", "hen"]


@given(arrays(bool, (23, 40)))
def test_rle_masks_decode_as_pycocotools_encoded_them(pixels):
    counts = coco_mask.encode(np.asfortranarray(pixels, dtype=np.uint8))["counts"].decode()
    assert rle_mask({"size": [23, 40], "counts": counts}, Size(23, 40)) == Mask.from_pixels(pixels)


def test_a_crowd_is_ignored_and_a_box_gets_no_outline(tmp_path):
    crowd = {"category_id": 1, "iscrowd": 1, "segmentation": {"size": [60, 80], "counts": [65, 10, 4725]}}
    box = {"category_id": 1, "segmentation": [], "bbox": [1, 2, 30, 20]}
    found = read_labels(save(tmp_path / "c.json", named((1, "hen")), [crowd, box])).images[0].instances
    assert (found.ignored.tolist(), found.has_mask.tolist()) == ([True, False], [True, False])
    assert found.boxes.tolist() == [[1, 5, 2, 15], [1, 2, 31, 22]]


@pytest.mark.parametrize("counts", [[10, 99999], [4810, -10], "abc"])
def test_runs_that_do_not_fill_the_image_are_refused(tmp_path, counts, refused):
    entry = {"category_id": 1, "segmentation": {"size": [60, 80], "counts": counts}}
    with refused("malformed", path=tmp_path / "c.json", where="annotation 1"):
        read_labels(save(tmp_path / "c.json", named((1, "hen")), [entry]))


def test_roboflows_parent_is_no_class_and_its_copies_share_an_original(tmp_path):
    categories = [
        {"id": 0, "name": "birds", "supercategory": "none"},
        {"id": 1, "name": "hen", "supercategory": "birds"},
    ]
    files = {"train": ["a_jpg.rf.01.jpg", "b_jpg.rf.02.jpg"], "valid": ["a_jpg.rf.03.jpg"]}
    for folder, names in files.items():
        save(
            tmp_path / folder / "_annotations.coco.json",
            categories,
            [{"category_id": 1}],
            list(enumerate(names)),
        )
    labels = read_labels(tmp_path)
    assert labels.classes == ("hen",)
    found = [(image.split, image.original) for image in labels.images]
    assert found == [("train", "a.jpg"), ("train", None), ("val", "a.jpg")]


def test_images_are_found_in_cocos_own_layout(tmp_path):
    for split in ("train2017", "val2017"):
        (tmp_path / split).mkdir()
        Image.new("RGB", (80, 60)).save(tmp_path / split / "a.png")
        save(tmp_path / "annotations" / f"instances_{split}.json", named((1, "hen")), [{"category_id": 1}])
    found = [(image.name, image.split, image.path.parent.name) for image in read_labels(tmp_path).images]
    assert found == [("train/a.png", "train", "train2017"), ("val/a.png", "val", "val2017")]


def test_splits_that_order_their_classes_differently_are_joined_by_name(tmp_path):
    save(tmp_path / "annotations" / "train.json", named((1, "rooster"), (2, "hen")), [{"category_id": 2}])
    save(tmp_path / "annotations" / "test.json", named((1, "hen")), [{"category_id": 1}], [(1, "b.png")])
    for labels in (read_split(tmp_path, "test"), read_dataset(tmp_path)):
        assert labels.classes == ("rooster", "hen")
        assert {image.instances.labels[0] for image in labels.images} == {1}


def test_a_data_set_keeps_every_mark_and_is_plain_coco_to_others(tmp_path):
    size = Size(60, 80)
    mask = Mask.from_polygons([TRIANGLE], size)
    birds = Instances.of(
        size,
        [1, UNSURE, 0, 0],
        [mask, mask, Mask.from_pixels(np.eye(9), 3, 4), None],
        [mask.box, mask.box, (3, 4, 12, 13), (1.5, 2, 30, 40)],
        ignored=[False, False, True, False],
        model_labelled=[True, False, False, False],
    )
    origin = {"split": "val", "group": "笼 1", "video": "v.mp4", "time_s": 0.0, "original": "z.png"}
    image = LabelledImage("train/笼/a.png", birds, **origin)
    write_annotations(LabelSet(("z", "a"), (image,), augmented=True, info={"url": "credit"}), tmp_path)
    labels = read_split(tmp_path, "val")
    (back,) = labels.images
    assert (labels.classes, labels.augmented, labels.info["url"]) == (("z", "a"), True, "credit")
    assert (back.name, {key: getattr(back, key) for key in origin}) == (image.name, origin)
    for field in ("labels", "boxes", "ignored", "model_labelled", "masks"):
        assert np.array_equal(getattr(back.instances, field), getattr(birds, field))
    plain = COCO(tmp_path / "annotations" / "val.json")
    assert [entry["iscrowd"] for entry in plain.anns.values()] == [0, 1, 1, 0]
    assert (plain.annToMask(plain.anns[1]) == mask.to_pixels(size)).all()
    assert read_split(tmp_path, "test").images == ()


def test_a_data_set_may_outgrow_a_label_file_but_none_is_written_that_cannot_be_read(
    tmp_path, monkeypatch, refused
):
    labels = LabelSet(("hen",), (LabelledImage("a.png", Instances.of((8, 8)), split="train"),))
    write_annotations(labels, tmp_path)
    with (tmp_path / "annotations" / "train.json").open("ab") as file:
        file.write(b" " * MAX_TEXT_BYTES)
    assert len(read_split(tmp_path, "train").images) == 1
    monkeypatch.setattr("mmhen.io.labels.dataset.MAX_SPLIT_BYTES", 100)
    with refused("too_large", naming="augment"):
        write_annotations(labels, tmp_path)


def test_a_flock_that_fills_photos_of_48_megapixels_is_within_the_limit_on_masks(tmp_path, monkeypatch):
    monkeypatch.setattr("mmhen.io.labels.reading.SPARE_PIXELS", 0)
    Image.new("1", (8000, 6000)).save(tmp_path / "a.png")
    corners = [(x, y) for x in range(0, 8000, 1000) for y in range(0, 6000, 750)]
    birds = [{"label": "hen", "points": [[x, y], [x + 1000, y], [x + 500, y + 50]]} for x, y in corners]
    (tmp_path / "a.json").write_text(json.dumps({"imagePath": "a.png", "shapes": birds}))
    assert len(read_labels(tmp_path).images[0].instances) == 64


def test_a_data_set_from_a_newer_release_is_refused(tmp_path, refused):
    write_annotations(LabelSet(("hen",), ()), tmp_path)
    path = tmp_path / "annotations" / "train.json"
    path.write_text(path.read_text().replace('"version": 1', '"version": 2'))
    with refused("newer_version", path=path):
        read_split(tmp_path, "train")
