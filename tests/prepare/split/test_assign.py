from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mmhen.prepare.split.assign import FREE, assign_splits

SHARES = np.array([7.0, 2, 1])


def assigned(sizes, has_class=None, seed=0, **options):
    has_class = np.ones((len(sizes), 1), bool) if has_class is None else np.array(has_class)
    return assign_splits(np.array(sizes), has_class, SHARES, np.full(len(sizes), FREE), seed, **options)


def test_ten_equal_cages_are_split_seven_two_one():
    assert np.bincount(assigned([30] * 10)).tolist() == [7, 2, 1]


def test_the_largest_of_three_days_is_for_training():
    assert assigned([10, 70, 20]).tolist() == [2, 0, 1]


def test_the_seed_alone_decides_the_split():
    assert assigned([30] * 10, seed=1).tolist() == assigned([30] * 10, seed=1).tolist()
    assert len({tuple(assigned([30] * 10, seed=seed)) for seed in range(4)}) > 1


def test_a_class_seen_in_one_cage_alone_is_trained_on():
    assert assigned([5, 70, 20, 10], [[True, True], *[[True, False]] * 3])[0] == 0


def test_blocks_of_time_are_cut_in_only_two_places():
    splits = assigned([4] * 10, in_order=True)
    assert np.count_nonzero(np.diff(splits)) == 2
    assert np.bincount(splits).tolist() == [7, 2, 1]


@given(st.lists(st.tuples(st.integers(1, 50), st.tuples(*[st.booleans()] * 3)), min_size=3, max_size=6))
def test_every_class_is_in_every_split_whenever_any_assignment_can_do_that(groups):
    sizes, has_class = zip(*groups, strict=True)
    has_class = np.array(has_class)[:, np.sum(has_class, axis=0) >= 3]

    def complete(splits):
        parts = [has_class[np.equal(splits, split)] for split in range(3)]
        return all(len(part) and part.any(axis=0).all() for part in parts)

    splits = assigned(sizes, has_class)
    assert set(splits) == {0, 1, 2}
    assert complete(splits) == any(map(complete, product(range(3), repeat=len(sizes))))
