import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from mmhen.evaluation.intervals import Resampling, Samples, difference, estimate
from mmhen.structures import Instances, LabelledImage


def images(groups, originals=None):
    originals = originals or [None] * len(groups)
    return [
        LabelledImage(f"{index:03}", Instances.of((1, 1)), group=group, original=original)
        for index, (group, original) in enumerate(zip(groups, originals, strict=True))
    ]


def mean_over_groups(values):
    """`values` is (seeds, groups)."""
    weights = Resampling.of(images([None] * values.shape[1])).weights()
    return Samples(values @ weights.T / values.shape[1], np.ones(values.shape[1]))


def test_the_images_of_a_cage_are_drawn_together():
    resampling = Resampling.of(images("aabbbcde"))
    weights = resampling.weights()
    assert (resampling.over, resampling.count) == ("groups", 5)
    assert "5 groups" in resampling.describe()
    assert (weights[0] == 1).all()
    assert (weights[:, 2] == weights[:, 4]).all()
    assert (weights[:, 0] != weights[:, 2]).any()


def test_with_too_few_groups_images_are_drawn_and_it_says_so():
    resampling = Resampling.of(images("aabbccdd"))
    assert (resampling.over, resampling.count) == ("images", 8)
    assert "8 images" in resampling.describe()
    assert "4 groups" in resampling.describe()


def test_the_tiles_of_a_frame_are_drawn_together_when_groups_are_too_few():
    resampling = Resampling.of(images("aaaaaaaaaa", "vvwwxxyyzz"))
    assert (resampling.over, resampling.count) == ("original images", 5)


def test_a_paired_difference_of_means_gets_the_interval_of_the_paired_t_test():
    first = np.array([[0.2, 0.4, 0.5, 0.7, 0.8]])
    second = first + np.array([0.05, 0.02, 0.06, 0.03, 0.07])
    expected = stats.ttest_rel(second[0], first[0]).confidence_interval()
    gap = difference(mean_over_groups(second), mean_over_groups(first))
    assert (gap.low, gap.high) == pytest.approx(expected, abs=0.002)
    assert gap.excludes_zero


def test_a_model_does_not_differ_from_itself():
    samples = mean_over_groups(np.array([[0.2, 0.4, 0.5, 0.7, 0.8]]))
    assert difference(samples, samples)[:3] == (0, 0, 0)


def test_a_gain_within_the_spread_of_seeds_is_not_starred():
    first = np.array([0.50, 0.56, 0.62])
    second = np.array([0.53, 0.60, 0.64])
    gap = difference(*(mean_over_groups(np.tile(seeds[:, None], 6)) for seeds in (second, first)))
    assert (gap.low, gap.high) == pytest.approx(
        stats.ttest_ind(second, first, equal_var=False).confidence_interval()
    )
    assert not gap.excludes_zero


def test_a_recall_without_a_miss_still_has_wilsons_interval():
    found = estimate(Samples(np.ones((1, 501)), np.ones(200), is_share=True))
    expected = stats.binomtest(200, 200).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(expected, abs=0.001)


def test_a_class_that_lives_in_one_group_has_no_interval():
    assert estimate(Samples(np.full((1, 501), 0.7), np.array([9, 0, 0, 0, 0])))[:3] == (0.7, None, None)


def test_with_five_groups_the_intervals_cover_the_truth_where_percentiles_do_not():
    tool = runpy.run_path(str(Path(__file__).parents[2] / "tools/benchmarks/interval_coverage.py"))
    rng = np.random.default_rng(0)
    population = tool["Population"].simulate(120, 6, rng)
    shares = tool["coverage"](population, "5 groups of 6 images", 80, rng, resamples=60)
    assert 0.9 < shares["single"].mean() < 0.99
    assert 0.9 < shares["paired"].mean() < 0.99
    assert shares["percentile"].mean() < 0.9
