from itertools import product

import numpy as np
import pytest

from mmhen.ethogram.smoothing import decide, nearest_answers, smooth


def test_smoothing_equals_the_sum_over_every_path_of_a_markov_chain():
    probabilities = np.random.default_rng(0).dirichlet([1, 1, 1], 4)
    times_s = np.array([0, 1, 2, 5.0])
    expected = np.zeros((4, 3))
    for path in product(range(3), repeat=4):
        stays = np.exp(-np.diff(times_s) / 6)
        steps = stays * (np.diff(path) == 0) + (1 - stays) / 3
        expected[range(4), path] += steps.prod() * (probabilities[range(4), path] + 0.02).prod()
    expected /= expected.sum(axis=1, keepdims=True)
    assert smooth(np.zeros(4), times_s, probabilities) == pytest.approx(expected)


def test_one_stray_answer_is_overruled_but_not_by_another_bird():
    answers = np.array([0, 0, 1, 0, 0, 1, 1, 1, 0])
    tracks = np.array([1] * 8 + [2])
    smoothed = smooth(tracks, np.r_[0:8, 8.0], np.eye(4)[answers] * 0.9 + 0.025)
    assert decide(smoothed).tolist() == [0, 0, 0, 0, 0, 1, 1, 1, 0]


def test_a_doubtful_answer_is_unknown():
    assert decide(np.array([[0.45, 0.3, 0.25], [0.52, 0.48, 0], [0.1, 0.6, 0.3]])).tolist() == [-1, -1, 1]


def test_a_frame_takes_the_nearest_answer_of_its_own_track():
    tracks = np.array([3, 3, 3, 7, 7, 9])
    times_s = np.array([0.4, 0.6, 3, 0.9, 0, 1])
    rows = nearest_answers(np.array([3, 3, 7]), np.array([0, 1, 2.0]), tracks, times_s)
    assert rows.tolist() == [0, 1, -1, 2, -1, -1]
