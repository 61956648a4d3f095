from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mmhen.evaluation.coco import SCORE_FLOOR, coco_by_class, coco_metrics, max_detections
from mmhen.evaluation.matching import match_images, measure_overlaps
from mmhen.evaluation.precision import nan_mean
from mmhen.structures import UNSURE, Instances, LabelledImage, LabelSet, Mask, Size

SIZE = Size(200, 240)


def oval(box):
    left, top, right, bottom = box
    turn = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    x, y = left + (right - left) * (1 + np.cos(turn)) / 2, top + (bottom - top) * (1 + np.sin(turn)) / 2
    return Mask.from_polygons([np.column_stack([x, y])], SIZE)


def block(box):
    return Mask.from_pixels(np.ones((box[3] - box[1], box[2] - box[0])), box[0], box[1])


def random_scene(seed):
    """Birds of every size bin, crowds, empty images, wrong classes, twins, equal scores and equal IoUs."""
    rng = np.random.default_rng(seed)
    classes = rng.integers(1, 4)
    shape = (oval, block)[seed % 2]
    images = []
    predictions = {}
    for index in range(rng.integers(1, 5)):
        count = rng.choice([0, 2, 6, 14])
        corners = rng.integers(1, 9, (count, 2)) * 8
        boxes = np.hstack([corners, corners + rng.choice([16, 32, 64, 96, 120], (count, 2))])
        labels = rng.integers(classes, size=count)
        birds = Instances.of(SIZE, labels, map(shape, boxes), ignored=rng.random(count) < 0.15)
        images.append(LabelledImage(str(index), birds))
        seen = rng.integers(count, size=2 * count) if count else []
        moved = [*(boxes[seen] + rng.integers(-1, 2, (len(seen), 4)) * 4), [5, 5, 60, 70]]
        named = np.where(rng.random(len(moved)) < 0.8, [*labels[seen], 0], rng.integers(classes))
        scores = rng.integers(1, 20, len(moved)) / 20
        predictions[str(index)] = Instances.of(SIZE, named, map(shape, moved), moved, scores)
    return LabelSet(tuple("abc"[:classes]), tuple(images)), predictions


def entries(per_image):
    for image_id, birds in enumerate(per_image, 1):
        for row, (left, top, right, bottom) in enumerate(birds.boxes.tolist()):
            yield {
                "image_id": image_id,
                "category_id": int(birds.labels[row]),
                "bbox": [left, top, right - left, bottom - top],
                "segmentation": birds.masks[row].to_rle(birds.size),
                "area": birds.masks[row].area,
                "iscrowd": int(birds.ignored[row]),
                "score": birds.scores[row],
            }


def by_pycocotools(truth, predictions, kind):
    labels = COCO()
    labels.dataset = {
        "info": {},
        "images": [{"id": n, **image.instances.size._asdict()} for n, image in enumerate(truth.images, 1)],
        "categories": [{"id": label} for label in range(len(truth.classes))],
        "annotations": [
            entry | {"id": n} for n, entry in enumerate(entries(i.instances for i in truth.images), 1)
        ],
    }
    labels.createIndex()
    results = list(entries(predictions[image.name] for image in truth.images))
    for entry in results if kind == "segm" else ():
        del entry["bbox"]
    reference = COCOeval(labels, labels.loadRes(results), kind)
    reference.evaluate()
    reference.accumulate()
    reference.summarize()
    places = {"AP": 0, "AP50": 1, "AP75": 2, "APM": 4, "APL": 5, "AR10": 7, "ARM": 10, "ARL": 11}
    return {name: None if reference.stats[at] < 0 else reference.stats[at] for name, at in places.items()}


@given(st.integers(0, 10**6))
def test_the_eight_metrics_equal_pycocotools(seed):
    truth, predictions = random_scene(seed)
    for kind, ours in coco_metrics(truth, predictions).items():
        assert ours == pytest.approx(by_pycocotools(truth, predictions, kind), abs=1e-9)


@given(st.integers(0, 10**6))
def test_weighting_an_image_equals_repeating_it(seed):
    truth, predictions = random_scene(seed)
    rng = np.random.default_rng(seed)
    predictions = {
        name: replace(found, scores=rng.uniform(0.1, 1, len(found))) for name, found in predictions.items()
    }
    weights = rng.integers(0, 4, (3, len(truth.images)))
    matches = match_images(measure_overlaps(truth, predictions, "bbox"), len(truth.classes))
    weighted = coco_by_class(matches, weights.astype(float), 100)
    for resample, counts in enumerate(weights):
        images = tuple(truth.images[index] for index in np.repeat(np.arange(len(counts)), counts))
        for name, value in coco_metrics(replace(truth, images=images), predictions)["bbox"].items():
            expected = np.nan if value is None else value
            assert nan_mean(weighted[name])[resample] == pytest.approx(expected, nan_ok=True)


A, B, C = [0, 0, 40, 40], [60, 0, 100, 40], [120, 0, 160, 40]


def one_image(birds, classes=("hen",)):
    return LabelSet(classes, (LabelledImage("x", birds),))


def test_a_flock_of_more_than_100_is_scored_whole():
    boxes = [[x, y, x + 10, y + 10] for x in range(0, 225, 15) for y in range(0, 180, 15)]
    birds = Instances.of(SIZE, [0] * len(boxes), map(block, boxes))
    assert len(birds) == 180
    assert coco_metrics(one_image(birds), {"x": birds})["segm"]["AP"] == 1


def test_past_the_limit_a_flood_of_detections_counts_as_in_pycocotools():
    truth = one_image(Instances.of(SIZE, [0, 0], map(block, [A, B])))
    found = Instances.of(SIZE, [0] * 102, map(block, [A, *[C] * 100, B]), scores=np.linspace(1, 0.1, 102))
    assert max_detections(truth) == 100
    assert coco_metrics(truth, {"x": found})["segm"] == pytest.approx(
        by_pycocotools(truth, {"x": found}, "segm")
    )


def test_no_detections_score_zero_and_an_empty_size_bin_has_no_score():
    metrics = coco_metrics(one_image(Instances.of(SIZE, [0], [block(A)])), {})
    expected = {"AP": 0, "AP50": 0, "AP75": 0, "APM": 0, "APL": None, "AR10": 0, "ARM": 0, "ARL": None}
    assert metrics == {"bbox": expected, "segm": expected}


@pytest.mark.parametrize("guesses", [[], [0], [1], [0, 1]])
def test_an_unsure_bird_counts_neither_for_nor_against_in_any_class(guesses):
    truth = one_image(Instances.of(SIZE, [0, 1, UNSURE], map(block, [A, B, C])), ("a", "b"))
    found = Instances.of(SIZE, [*guesses, 0, 1], map(block, [*[C] * len(guesses), A, B]))
    assert [metrics["AP"] for metrics in coco_metrics(truth, {"x": found}).values()] == [1, 1]


def test_a_bird_with_only_a_box_counts_for_boxes_alone():
    truth = one_image(Instances.of(SIZE, [0, 0], [block(A), None], [A, B]))
    missed = coco_metrics(truth, {"x": Instances.of(SIZE, [0], [block(A)])})
    assert (missed["bbox"]["ARM"], missed["segm"]["ARM"]) == (0.5, 1)
    found = coco_metrics(truth, {"x": Instances.of(SIZE, [0, 0], [oval(B), block(A)], [B, A])})
    assert (found["bbox"]["AP"], found["segm"]["AP"]) == (1, 1)


def test_results_without_masks_have_no_mask_scores():
    metrics = coco_metrics(
        one_image(Instances.of(SIZE, [0], [block(A)])), {"x": Instances.of(SIZE, [0], boxes=[A])}
    )
    assert metrics["bbox"]["AP"] == 1
    assert set(metrics["segm"].values()) == {None}


def test_detections_under_the_floor_earn_nothing():
    birds = Instances.of(SIZE, [0], [block(A)])
    faint = replace(birds, scores=np.array([SCORE_FLOOR / 2]))
    assert coco_metrics(one_image(birds), {"x": faint})["segm"]["AP"] == 0
