import json
import math
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmhen.errors import InputError
from mmhen.jobs import chunks
from mmhen.jobs.chunks import ChunkStore


def write(path, items, start):
    path.write_text(json.dumps(list(items)))


def numbers(start, stop, failing_at=None):
    for number in range(int(start), int(min(stop, 20))):
        if number == failing_at:
            raise InputError("stopped", code="unreadable")
        yield number, number + 1


def saved(store):
    return [
        n for one in store.chunks() for n in json.loads(one.path.read_text()) if one.start <= n < one.stop
    ]


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 25), st.integers(1, 8), st.integers(0, 20))))
def test_after_any_overlapping_and_broken_runs_each_item_is_read_once(runs):
    with tempfile.TemporaryDirectory() as folder:
        store = ChunkStore(Path(folder), ".json")
        for start, stop, capacity, failing_at in runs:
            with suppress(InputError):
                store.fill(numbers(start, stop, failing_at), write, start, stop, capacity=capacity)
        for start, stop in store.missing():
            store.fill(numbers(start, stop), write, start, stop, capacity=3)
        assert (saved(store), store.missing()) == (list(range(20)), [])


@pytest.mark.parametrize("item_s", [0.3, 4, 9, 14, 25])
def test_no_more_than_thirty_seconds_of_work_are_ever_unsaved(tmp_path, monkeypatch, item_s):
    store, done = ChunkStore(tmp_path, ".json"), []
    monkeypatch.setattr(chunks.time, "monotonic", lambda: len(done) * item_s)

    def slow():
        for number in range(100):
            done.append(number)
            assert (len(done) - len(saved(store))) * item_s <= 30
            yield number, number + 1

    store.fill(slow(), write)
    assert saved(store) == done
    assert len(store.chunks()) <= 1 + math.ceil(100 / max(1, 10 // item_s))


def test_what_came_before_an_error_is_kept_and_an_emptied_file_is_done_again(tmp_path):
    store = ChunkStore(tmp_path, ".json")
    with pytest.raises(InputError):
        store.fill(numbers(0, 20, failing_at=7), write, capacity=5)
    assert store.missing() == [(7, math.inf)]
    store.chunks()[0].path.write_bytes(b"")
    assert store.missing() == [(0, 5), (7, math.inf)]


def test_a_snapshot_replaces_those_before_it(tmp_path):
    store = ChunkStore(tmp_path, ".json")
    with pytest.raises(InputError):
        store.fill(numbers(0, 20, failing_at=12), write, capacity=5, snapshots=True)
    assert [path.name for path in tmp_path.iterdir()] == ["0.0_12.0.json"]
