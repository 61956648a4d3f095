"""Dealing whole groups into train, val and test."""

from itertools import permutations

import numpy as np

from mmhen.structures import SPLITS

FREE = -1
_NEAR_ENOUGH = 0.06
"""Deals whose shares miss the wanted ones by less than this, summed, are equally good: the seed picks."""


def assign_splits(
    sizes: np.ndarray,
    holds: np.ndarray,
    shares: np.ndarray,
    fixed: np.ndarray,
    seed: int,
    in_order: bool = False,
) -> np.ndarray:
    """Each group's split, as an index into `SPLITS`.

    `sizes` counts each group's images and `holds` (groups, classes) says which classes it has. A group
    that is not `FREE` in `fixed` stays there, and a split whose share is 0 takes no other. First no split is
    empty, then every class is in train, then in every split, and then the shares are near. Groups that are
    `in_order` are kept in three runs where that costs no class, since each cut puts similar frames apart.
    """
    rng = np.random.default_rng(seed)
    # With a class that every group holds, an empty split is just the worst case of a missing class.
    holds = np.column_stack([np.ones(len(sizes), bool), holds])
    worth = np.outer([holds.shape[1] * 2, 1, 1], [holds.shape[1] ** 2 * 8] + [1] * (holds.shape[1] - 1))
    wanted = _wanted(sizes, shares, fixed)

    def cost(splits: np.ndarray) -> tuple[int, float]:
        present = np.array([holds[splits == split].any(axis=0) for split in range(len(SPLITS))])
        miss = np.abs(np.bincount(splits, sizes, len(SPLITS)) - wanted).sum() / sizes.sum()
        return int(worth[~present].sum()), max(float(miss), _NEAR_ENOUGH)

    tries = int(np.clip(20_000 // len(sizes), 3, 400))
    best = min((_random_deal(sizes, holds, wanted, shares > 0, fixed, rng) for _ in range(tries)), key=cost)
    if in_order and (fixed == FREE).all():
        orders = rng.permutation(list(permutations(np.flatnonzero(shares))))
        runs = min((_runs(sizes, wanted, order) for order in orders), key=cost)
        if cost(runs)[0] <= cost(best)[0]:
            return runs
    return best


def _wanted(sizes: np.ndarray, shares: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    closed = np.bincount(fixed[fixed != FREE], sizes[fixed != FREE], len(SPLITS)) * (shares == 0)
    return closed + (sizes.sum() - closed.sum()) * shares / shares.sum()


def _random_deal(
    sizes: np.ndarray,
    holds: np.ndarray,
    wanted: np.ndarray,
    takes: np.ndarray,
    fixed: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    splits, order = fixed.copy(), rng.permutation(len(sizes))
    # The rarest classes are placed while there is still a choice.
    for held in holds.T[np.argsort(holds.sum(axis=0) * rng.uniform(1, 2, holds.shape[1]))]:
        for split in (0, *rng.permutation([1, 2])):
            free = order[(held & (splits == FREE))[order]]
            if takes[split] and len(free) and not held[splits == split].any():
                splits[free[0]] = split
    room = wanted - np.bincount(splits[splits != FREE], sizes[splits != FREE], len(SPLITS))
    room[~takes] = -np.inf
    for group in order[splits[order] == FREE]:
        splits[group] = split = room.argmax()
        room[split] -= sizes[group]
    return splits


def _runs(sizes: np.ndarray, wanted: np.ndarray, order: np.ndarray) -> np.ndarray:
    middles = sizes.cumsum() - sizes / 2
    return order[np.searchsorted(wanted[order].cumsum()[:-1], middles)]
