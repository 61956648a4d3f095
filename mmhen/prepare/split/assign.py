"""Assigning whole groups to train, val and test."""

from itertools import permutations

import numpy as np

from mmhen.structures import SPLITS

FREE = -1
_TOLERANCE = 0.06
"""Splits whose shares miss the wanted ones by less than this in all are equally good. The seed picks one."""


def assign_splits(
    sizes: np.ndarray,
    has_class: np.ndarray,
    shares: np.ndarray,
    fixed: np.ndarray,
    seed: int,
    in_order: bool = False,
) -> np.ndarray:
    """Each group's split, as an index into `SPLITS`.

    `sizes` counts each group's images, and `has_class` (groups, classes) says which classes it has. A group
    that is not `FREE` in `fixed` stays there, and a split whose share is 0 takes no other. The aims, in
    order, are that no split is empty, every class is in train, every class is in every split, and the shares
    are near. Groups that are `in_order` are kept in three runs where that costs no class, since each cut
    separates similar frames.
    """
    rng = np.random.default_rng(seed)
    # With a class that every group has, an empty split is just the worst case of a missing class.
    has_class = np.column_stack([np.ones(len(sizes), bool), has_class])
    penalties = np.outer(
        [has_class.shape[1] * 2, 1, 1], [has_class.shape[1] ** 2 * 8] + [1] * (has_class.shape[1] - 1)
    )
    wanted = _target_sizes(sizes, shares, fixed)

    def cost(splits: np.ndarray) -> tuple[int, float]:
        present = np.array([has_class[splits == split].any(axis=0) for split in range(len(SPLITS))])
        miss = np.abs(np.bincount(splits, sizes, len(SPLITS)) - wanted).sum() / sizes.sum()
        return int(penalties[~present].sum()), max(float(miss), _TOLERANCE)

    tries = int(np.clip(20_000 // len(sizes), 3, 400))
    best = min(
        (_random_assignment(sizes, has_class, wanted, shares > 0, fixed, rng) for _ in range(tries)), key=cost
    )
    if in_order and (fixed == FREE).all():
        orders = rng.permutation(list(permutations(np.flatnonzero(shares))))
        runs = min((_consecutive_runs(sizes, wanted, order) for order in orders), key=cost)
        if cost(runs)[0] <= cost(best)[0]:
            return runs
    return best


def _target_sizes(sizes: np.ndarray, shares: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    closed = np.bincount(fixed[fixed != FREE], sizes[fixed != FREE], len(SPLITS)) * (shares == 0)
    return closed + (sizes.sum() - closed.sum()) * shares / shares.sum()


def _random_assignment(
    sizes: np.ndarray,
    has_class: np.ndarray,
    wanted: np.ndarray,
    is_open: np.ndarray,
    fixed: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    splits = fixed.copy()
    order = rng.permutation(len(sizes))
    # The rarest classes are placed while there is still a choice.
    for with_class in has_class.T[np.argsort(has_class.sum(axis=0) * rng.uniform(1, 2, has_class.shape[1]))]:
        for split in (0, *rng.permutation([1, 2])):
            free = order[(with_class & (splits == FREE))[order]]
            if is_open[split] and len(free) and not with_class[splits == split].any():
                splits[free[0]] = split
    room = wanted - np.bincount(splits[splits != FREE], sizes[splits != FREE], len(SPLITS))
    room[~is_open] = -np.inf
    for group in order[splits[order] == FREE]:
        split = room.argmax()
        splits[group] = split
        room[split] -= sizes[group]
    return splits


def _consecutive_runs(sizes: np.ndarray, wanted: np.ndarray, order: np.ndarray) -> np.ndarray:
    middles = sizes.cumsum() - sizes / 2
    return order[np.searchsorted(wanted[order].cumsum()[:-1], middles)]
