import json
import re
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmhen.errors import InputError
from mmhen.evaluation.coco import coco_metrics
from mmhen.io.labels import write_labels
from mmhen.io.labels.dataset import read_split
from mmhen.io.results import ResultEntry, read_results, write_results
from mmhen.structures import Instances, LabelledImage, LabelSet, Mask, Size

SIZE = Size(60, 80)
PIXELS = cv2.circle(np.zeros(SIZE, np.uint8), (30, 25), 12, 1, -1)
MASK = Mask.from_pixels(PIXELS)
FOUND = {"bbox": [18, 13, 25, 25], "score": 0.5, "segmentation": MASK.to_rle(SIZE)}
GOOD = FOUND | {"image_id": "x", "category_id": 0}


def truth(*names, classes=("a", "b", "c")):
    return LabelSet(classes, tuple(LabelledImage(name, Instances.of(SIZE, [0], [MASK])) for name in names))


def save(folder, *entries):
    (folder / "predictions.json").write_text(json.dumps([FOUND | entry for entry in entries]))
    return folder / "predictions.json"


def old(image_id, *category_ids):
    return [{"image_id": image_id, "category_id": number} for number in category_ids]


def labels_of(results):
    return {name: found.labels.tolist() for name, found in results.items()}


def dataset(folder, images, categories):
    content = {
        "images": [{"id": key, "file_name": name, "width": 80, "height": 60} for key, name in images.items()],
        "annotations": [
            {"image_id": key, "category_id": min(categories), "bbox": [1, 1, 9, 9]} for key in images
        ],
        "categories": [{"id": key, "name": name} for key, name in categories.items()],
    }
    (folder / "annotations").mkdir()
    (folder / "annotations" / "test.json").write_text(json.dumps(content))
    return read_split(folder, "test")


def test_our_results_come_back_by_class_name_with_every_image_present(tmp_path):
    found = Instances.of(SIZE, [0, 1], [MASK, None], [(1.5, 2, 30, 40)] * 2, [0.123456789, 0.9])
    write_results(tmp_path / "results.json", iter([ResultEntry("笼/1.png", found)]), ["C", "a"])
    results = read_results(tmp_path, truth("笼/1.png", "other/1.png"))
    assert labels_of(results) == {"笼/1.png": [2, 0], "other/1.png": []}
    for field in ("masks", "scores", "boxes"):
        assert np.array_equal(getattr(results["笼/1.png"], field), getattr(found, field))


def test_a_file_whose_name_windows_would_refuse_is_found_under_our_name_for_it(tmp_path):
    path = save(tmp_path, {"file_name": "pen 1/06:00:00.png", "category": "b"})
    assert labels_of(read_results(path, truth("pen 1/06_00_00.png"))) == {"pen 1/06_00_00.png": [1]}


def test_no_detections_at_all_is_a_result(tmp_path):
    (tmp_path / "val" / "labels").mkdir(parents=True)
    for path in (save(tmp_path), tmp_path / "val", tmp_path / "val" / "labels"):
        assert labels_of(read_results(path, truth("x.png"))) == {"x.png": []}


def test_current_ultralytics_numbers_classes_from_one(tmp_path):
    path = save(tmp_path, {"image_id": "cage1__0001", "file_name": "cage1__0001.png", "category_id": 2})
    results = read_results(path, truth("cage1/0001.png", "cage2/0001.png"))
    assert labels_of(results) == {"cage1/0001.png": [1], "cage2/0001.png": []}


@pytest.mark.parametrize(("numbers", "labels"), [((0, 1), [0, 1]), ((1, 3), [0, 2])])
@pytest.mark.parametrize(
    ("image_id", "name"), [(7, "day/0007.png"), ("x.y", "x.y.JPG"), ("x.jpg", "x.jpg.jpg")]
)
def test_older_ultralytics_is_joined_by_stem_and_counts_from_0_or_1(
    tmp_path, numbers, labels, image_id, name
):
    assert labels_of(read_results(save(tmp_path, *old(image_id, *numbers)), truth(name))) == {name: labels}


def test_classes_that_could_count_from_0_or_1_are_refused_and_the_remedy_works(tmp_path, refused):
    path = save(tmp_path, *old("x", 1, 2))
    with refused("ambiguous", path=path) as refusal:
        read_results(path, truth("x.png"))
    (tmp_path / "n.yaml").write_text(re.search(r"names: \{.*\}", str(refusal.value))[0])
    assert labels_of(read_results(path, truth("x.png"), tmp_path / "n.yaml")) == {"x.png": [0, 1]}


def test_names_give_the_models_own_class_order(tmp_path, refused):
    (names := tmp_path / "data.yaml").write_text("names: [C, b, a]")
    assert labels_of(read_results(save(tmp_path, *old("x", 0)), truth("x.png"), names)) == {"x.png": [2]}
    names.write_text("names: [cc]")
    with refused("unknown_name", naming='"c"'):
        read_results(save(tmp_path, *old("x", 0)), truth("x.png"), names)


def test_a_stem_that_fits_two_images_is_refused(tmp_path, refused):
    with refused("ambiguous", naming="cage1/0001.png, cage2/0001.png"):
        read_results(save(tmp_path, *old(1, 0)), truth("cage1/0001.png", "cage2/0001.png"))


def test_coco_results_use_the_data_sets_own_ids(tmp_path):
    data = dataset(tmp_path, {5: "x.png", 0: "y.png"}, {3: "a", 7: "b"})
    assert labels_of(read_results(save(tmp_path, *old(0, 7)), data)) == {"x.png": [], "y.png": [1]}


def test_numbers_that_are_both_coco_ids_and_other_files_stems_are_refused(tmp_path, refused):
    data = dataset(tmp_path, {1: "0002.png", 2: "0001.png"}, {1: "a"})
    with refused("ambiguous", path=tmp_path / "predictions.json"):
        read_results(save(tmp_path, *old(1, 1)), data)


def test_results_of_another_split_are_refused_but_extra_images_do_no_harm(tmp_path, refused):
    path = save(tmp_path, *old("x", 0), *old("y", 0))
    with refused("mismatch", path=tmp_path / "predictions.json"):
        read_results(path, truth("x.png", "z.png"))
    assert labels_of(read_results(path, truth("x.png"))) == {"x.png": [0]}


def test_a_namesake_in_another_folder_is_another_image(tmp_path, refused):
    with refused("mismatch", path=tmp_path / "predictions.json"):
        read_results(save(tmp_path, {"file_name": "cage1/1.png", "category": "a"}), truth("cage2/1.png"))


def test_masks_of_another_size_are_refused(tmp_path, refused):
    entry = old("x", 0)[0] | {"segmentation": MASK.to_rle(Size(120, 160))}
    with refused("mismatch", where="entry 1", naming="160×120"):
        read_results(save(tmp_path, entry), truth("x.png"))


@pytest.mark.parametrize(
    ("fault", "copies", "code"),
    [
        ({"score": float("nan")}, 1, "malformed"),
        ({"score": 93}, 1, "malformed"),
        ({"bbox": [30, 30, -9, -9]}, 1, "malformed"),
        ({"bbox": [0, 0, 1e300, 1]}, 1, "malformed"),
        ({"segmentation": {"size": [60, 80], "counts": [0, 2**32 + 4800]}}, 1, "malformed"),
        ({"segmentation": {"size": [60, 80], "counts": "0oooooo0"}}, 1, "malformed"),
        ({"segmentation": {"size": [60, 80], "counts": [0, 4800]}}, 401, "too_large"),
        ({"segmentation": None}, 10_001, "too_large"),
    ],
)
def test_what_no_model_can_have_found_is_refused_in_one_line(tmp_path, fault, copies, code, refused):
    (tmp_path / "r.json").write_text(json.dumps([GOOD | fault] * copies))
    with refused(code, path=tmp_path / "r.json") as refusal:
        read_results(tmp_path / "r.json", truth("x.png"))
    assert len(refusal.value.problems) == 1


NUMBERS = st.sampled_from([0, 1, 0.5, -1, 60, 4800, 2**32, 2**64, 1e300, float("nan")])
VALUES = st.recursive(
    NUMBERS | st.none() | st.text("0123oO`x.", max_size=9), lambda v: st.lists(v, max_size=6)
)
MASKS = st.fixed_dictionaries({"size": st.just([60, 80]) | VALUES, "counts": VALUES})
ENTRIES = st.dictionaries(st.sampled_from([*GOOD, "file_name", "category"]), VALUES | MASKS, max_size=2)
ROWS = st.lists(st.sampled_from(["0", "1", "0.2", "0.9", "1.4", "nan", "\n0"]), max_size=12).map(" ".join)


@settings(max_examples=150)
@given(ENTRIES.map(lambda e: ("x.json", json.dumps([GOOD | e]))) | st.tuples(st.just("x.txt"), ROWS))
def test_any_results_are_scored_or_refused(tmp_path_factory, file):
    (path := tmp_path_factory.getbasetemp() / file[0]).write_text(file[1])
    with suppress(InputError):
        figures = coco_metrics(truth("x.png"), read_results(path, truth("x.png")))
        assert 0 <= figures["bbox"]["AP"] <= 1


def test_an_ultralytics_text_file_gives_back_the_mask_that_it_traced(tmp_path):
    contour = cv2.findContours(PIXELS, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][0][:, 0] / (80, 60)
    (tmp_path / "cage1_1.txt").write_text(f"1 {' '.join(f'{v:g}' for v in contour.ravel())} 0.75\n0 0.01\n")
    results = read_results(tmp_path, truth("cage1/1.png", "cage2/1.png"))
    assert labels_of(results) == {"cage1/1.png": [1], "cage2/1.png": []}
    assert (results["cage1/1.png"].masks, results["cage1/1.png"].scores.tolist()) == ((MASK,), [0.75])


def test_a_detection_models_boxes_get_no_masks(tmp_path):
    (tmp_path / "x.txt").write_text("0 0.5 0.5 0.25 0.5 0.9\n")
    found = read_results(tmp_path, truth("x.png"))["x.png"]
    assert (found.masks, found.boxes.tolist()) == ((None,), [[30, 15, 50, 45]])
    path = save(tmp_path, old("x", 0)[0] | {"segmentation": None})
    assert read_results(path, truth("x.png"))["x.png"].masks == (None,)


@pytest.mark.parametrize(
    ("to", "name"), [("labelme", "l"), ("via", "v.csv"), ("coco", "c.json"), ("yolo", "y")]
)
def test_a_second_persons_labels_are_results_without_their_images(tmp_path, to, name, refused):
    write_labels(truth("1.png", classes=("B", "a")), to, tmp_path / name)
    data = truth("cage/1.png")
    assert labels_of(read_results(tmp_path / name, data)) == {"cage/1.png": [1]}
    with refused("mismatch", path=tmp_path / name, naming="2.png"):
        read_results(tmp_path / name, replace(data, images=data.images + truth("2.png").images))


def test_a_real_ultralytics_export_is_joined(real_data):
    path = real_data / "formats" / "ultralytics" / "segment_val" / "predictions.json"
    entries = json.loads(path.read_bytes())
    empty = Instances.of((240, 320))
    data = LabelSet(
        ("hot", "cold"), tuple(LabelledImage(n, empty) for n in {e["file_name"] for e in entries})
    )
    results = read_results(path, data)
    assert [label for found in results.values() for label in found.labels] == [0] * 195
    assert results[entries[0]["file_name"]].masks[0] == Mask.from_rle(entries[0]["segmentation"])
