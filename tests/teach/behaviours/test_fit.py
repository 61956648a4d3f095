import numpy as np
import pytest

from mmhen.ethogram.features import GROUPS
from mmhen.teach.behaviours.choosing import choose_clips
from mmhen.teach.behaviours.fit import TrainingSet, assign_folds, fit_head
from mmhen.teach.behaviours.validation import confusion_matrix, cross_validate, held_out_groups, macro_f1


def clips_of(labels, signal, groups=None, nearness=None, seed=0):
    """Only the first number of each group of features has the signal."""
    rng = np.random.default_rng(seed)
    features = {}
    for name in GROUPS:
        values = rng.normal(0, 1, (len(labels), 1, 4)) + rng.normal(0, 0.1, (len(labels), 16, 4))
        values[:, :, 0] += signal[:, None]
        features[name] = values
    groups = np.arange(len(labels)) if groups is None else groups
    nearness = np.zeros((len(labels), 0)) if nearness is None else nearness
    return TrainingSet(features, labels, groups, nearness, 2)


def answers(head, clips, nearness=None):
    return head.probabilities(head.logits(clips.features)[0][:, 0], nearness).argmax(axis=1)


def test_the_macro_f1_of_a_case_worked_by_hand():
    confusion = confusion_matrix(np.array([0, 0, 0, 1, 2]), np.array([0, 0, 1, 1, 1]), 3)
    assert macro_f1(confusion) == pytest.approx((0.8 + 0.5 + 0) / 3)


def test_a_rare_behaviour_is_found_as_well_as_a_common_one():
    labels = np.repeat([0, 1], [400, 20])
    head = fit_head(clips_of(labels, 1.2 * labels))
    truth = np.repeat([0, 1], 500)
    recalls = np.diag(confusion_matrix(truth, answers(head, clips_of(truth, 1.2 * truth, seed=1)), 2)) / 500
    # The best possible is 0.91 for both.
    assert recalls.min() > 0.75


def test_what_only_tells_recordings_apart_gives_no_score():
    groups = np.repeat(np.arange(40), 3)
    labels = groups % 2
    clips = clips_of(np.arange(40) % 2, np.zeros(40), seed=2).of_clips(groups)
    assert (
        cross_validate(TrainingSet(clips.features, labels, np.arange(120), clips.nearness, 2)).macro_f1 > 0.8
    )
    assert cross_validate(clips).macro_f1 < 0.7
    folds = assign_folds(groups, labels, 10)
    assert np.bincount(2 * folds + labels).tolist() == [6] * 20


def test_a_zone_decides_what_the_pictures_cannot():
    labels = np.arange(80) % 2
    clips = clips_of(labels, np.zeros(80), nearness=labels[:, None] * 1.0)
    other = clips_of(labels, np.zeros(80), seed=1)
    assert (answers(fit_head(clips), other, clips.nearness) == labels).mean() > 0.95


def test_a_recording_for_each_behaviour_is_cut_into_stretches():
    labels = np.repeat([0, 1], 5)
    groups, by_recording = held_out_groups(["a"] * 5 + ["b"] * 5, labels)
    assert (groups.tolist(), by_recording) == ([0, 1, 2, 3, 4] * 2, False)
    assert held_out_groups(["a", "b"] * 5, labels)[1]


def test_first_come_varied_clips_and_then_doubtful_and_rare_ones():
    rng = np.random.default_rng(0)
    kinds = np.repeat(np.arange(4), [85, 5, 5, 5])
    embedding = 30 * np.eye(4)[kinds] + rng.normal(0, 0.1, (100, 4))
    is_taken = np.zeros(100, bool)
    assert {kinds[row] for row, _ in choose_clips(embedding, is_taken, None, np.zeros(0), 4, rng)} == {
        0,
        1,
        2,
        3,
    }
    probabilities = np.tile([0.98, 0.01, 0.01], (100, 1))
    probabilities[7] = 0.5, 0.5, 0
    probabilities[90] = 0.1, 0, 0.9
    is_taken[:3] = True
    chosen = choose_clips(embedding, is_taken, probabilities, np.array([30, 30, 2]), 200, rng)
    assert chosen[:2] == [(7, "doubtful"), (90, "rare")]
    assert sorted(row for row, _ in chosen) == list(range(3, 100))
