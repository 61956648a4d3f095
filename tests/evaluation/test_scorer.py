import json
import re
from dataclasses import replace

import numpy as np
import pytest

from mmhen.evaluation.scorer import score
from mmhen.evaluation.scores import merge_seeds
from mmhen.evaluation.threshold import DEFAULT_THRESHOLD, choose_threshold
from mmhen.structures import UNSURE, Instances, LabelledImage, LabelSet, Mask

A, B, C, D = (0, 40), (60, 100), (120, 160), (180, 220)


def birds(*spans, labels=None, **fields):
    """Blocks 40 px high, each from a left to a right edge, so that an IoU is a ratio of widths."""
    masks = [Mask.from_pixels(np.ones((40, right - left)), left, 0) for left, right in spans]
    return Instances.of((50, 240), labels or [0] * len(spans), masks, **fields)


def labelled(*images, classes=("preening",)):
    return LabelSet(classes, tuple(LabelledImage(str(index), image) for index, image in enumerate(images)))


TRUTH = labelled(birds(A, B, C), birds(A, B), birds())
FOUND = {
    # IoU 1, a hit; 30/50, a hit; exactly 1/2, a false alarm; A a second time, a false alarm.
    "0": birds(A, (70, 110), (120, 140), A, scores=[0.95, 0.9, 0.8, 0.75]),
    # 32/40, a hit; B, but under the threshold of 0.7.
    "1": birds((0, 32), B, scores=[0.72, 0.3]),
    "2": birds(D, scores=[0.71]),
}


def test_the_preening_metrics_agree_with_a_case_worked_by_hand():
    figures = score(TRUTH, FOUND, threshold=0.7, birds=10, ms_per_image=380).to_json()
    # True negatives: (10 - 3 - 2) + (10 - 2 - 0) + (10 - 0 - 1).
    assert figures["counts"] == {"hits": 3, "false_alarms": 3, "misses": 2, "true_negatives": 22}
    expected = {
        "MIoU": (1 + 0.6 + 0.8) / 3,
        "precision": 3 / 6,
        "recall": 3 / 5,
        "specificity": 22 / 25,
        "accuracy": 25 / 30,
        "F1": 6 / 11,
        # By score: hit, hit, false, false, hit, false, hit. Precision is 1 up to a recall of 0.4,
        # 3/5 up to 0.6 and 4/7 up to 0.8.
        "AP11": (5 * 1 + 2 * 3 / 5 + 2 * 4 / 7 + 2 * 0) / 11,
        "ms_per_image": 380,
    }
    assert {name: figures[name] for name in expected} == pytest.approx(expected)


def test_without_a_flock_size_specificity_and_accuracy_are_not_available():
    figures = score(TRUTH, FOUND, 0.7).to_json()
    assert figures["specificity"] is figures["accuracy"] is figures["counts"]["true_negatives"] is None


def test_birds_labelled_as_another_class_are_the_negatives():
    truth = labelled(birds(A, B, C, D, labels=[0, 1, 1, 1]), classes=("preening", "other"))
    scores = score(truth, {"0": birds(A, B)}, 0.5)
    assert scores.estimate("specificity", "preening").value == pytest.approx(2 / 3)
    assert scores.estimate("accuracy", "preening").value == pytest.approx(3 / 4)


def test_an_unsure_hen_is_no_hit_no_false_alarm_and_no_true_negative():
    scores = score(labelled(birds(A, B, C, labels=[0, UNSURE, UNSURE])), {"0": birds(A, B)}, 0.5, birds=10)
    assert scores.tally == (1, 0, 0, 7)
    assert scores.confusion.tolist() == [[1, 0], [0, 0]]


def test_more_false_alarms_than_other_birds_leave_no_true_negatives():
    assert score(labelled(birds(A)), {"0": birds(B, C, D)}, 0.5, birds=2).estimate("specificity").value == 0


def test_a_flock_smaller_than_the_labels_of_one_image_is_refused(refused):
    with refused("invalid_value", option="birds", naming=3):
        score(TRUTH, FOUND, 0.7, birds=2)


def test_the_confusion_matrix_holds_hits_mix_ups_misses_and_false_alarms():
    truth = labelled(birds(A, B, C, labels=[0, 0, 1]), classes=("whole", "half"))
    # The surer, wrong guess at A does not take the bird from the right one.
    found = birds(A, A, B, D, labels=[1, 0, 1, 0], scores=[0.9, 0.8, 0.7, 0.6])
    scores = score(truth, {"0": found}, 0.5)
    assert scores.confusion.tolist() == [[1, 1, 0], [0, 0, 1], [1, 1, 0]]
    assert scores.estimate("segm_AP50", "half").value == 0
    assert scores.estimate("MIoU", "whole").value == 1


def test_finding_nothing_gives_zeros_and_valid_json():
    figures = json.loads(json.dumps(score(TRUTH, {}, 0.5, birds=10).to_json(), allow_nan=False))
    assert [figures[name] for name in ("recall", "F1", "AP11", "specificity")] == [0, 0, 0, 1]
    assert figures["precision"] is figures["MIoU"] is None


def test_results_without_masks_are_matched_by_their_boxes_and_say_so():
    boxes = {name: replace(found, masks=(None,) * len(found)) for name, found in FOUND.items()}
    scores = score(TRUTH, boxes, 0.7)
    assert (scores.estimate("recall").value, scores.estimate("MIoU").value) == (0.6, None)
    assert scores.matched_on == "bbox"
    assert len(scores.notes) == len(score(TRUTH, FOUND, 0.7).notes) + 1
    assert scores.difference(score(TRUTH, FOUND, 0.7), "recall").value is None


def test_scores_against_model_labelled_masks_say_so():
    scores = score(labelled(birds(A, B, model_labelled=[True, False])), {}, 0.5)
    (note,) = scores.notes
    assert re.findall(r"\d+", note) == ["1", "2"]
    assert "model-labelled" in note


def test_seeds_merge_into_their_mean_and_standard_deviation():
    seeds = [score(TRUTH, FOUND, threshold) for threshold in (0.85, 0.7, 0.2)]
    recall = merge_seeds(seeds).estimate("recall")
    assert (recall.value, recall.seed_sd) == pytest.approx((0.6, 0.2))


def test_the_threshold_is_that_of_best_f1_midway_between_two_scores():
    found = {"0": birds(A, D, B, D, D, D, C, scores=[0.9, 0.8, 0.7, 0.5, 0.4, 0.3, 0.2])}
    assert choose_threshold(labelled(birds(A, B, C)), found) == pytest.approx(0.6)


def test_no_threshold_separates_detections_of_equal_score():
    found = {"0": birds(A, B, D, D, D, scores=[0.9, 0.5, 0.5, 0.5, 0.5])}
    assert choose_threshold(labelled(birds(A, B)), found) == pytest.approx(0.7)


def test_a_model_that_finds_nothing_gets_the_default_threshold():
    assert choose_threshold(TRUTH, {}) == DEFAULT_THRESHOLD
