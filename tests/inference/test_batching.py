import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from mmhen.inference.batching import Batcher


def test_each_caller_gets_its_own_result_and_kinds_never_mix():
    batches = []

    def work(kind, numbers):
        batches.append(numbers)
        time.sleep(0.01)
        return [(kind, number**2) for number in numbers]

    batcher = Batcher(work, most=3)
    with ThreadPoolExecutor(10) as pool:
        results = list(pool.map(lambda number: batcher(number % 2, number), range(40)))
    assert results == [(number % 2, number**2) for number in range(40)]
    assert max(map(len, batches)) == 3
    assert all(len({number % 2 for number in batch}) == 1 for batch in batches)


def test_a_failed_batch_fails_its_callers_and_the_next_one_runs():
    batcher = Batcher(lambda _, numbers: [1 / number for number in numbers], most=2)
    with pytest.raises(ZeroDivisionError):
        batcher("", 0)
    assert batcher("", 4) == 0.25
