import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmhen.tracking.tracker import BirdTracker


def hens(*lefts, top=0):
    return np.array([(left, top, left + 60, top + 60) for left in lefts], dtype=np.float32).reshape(-1, 4)


def ids_of(frames, fps=5, **options):
    tracker = BirdTracker(**options)
    return [tracker.update(number / fps, boxes).tolist() for number, boxes in enumerate(frames)]


def test_every_box_has_its_birds_id_from_the_first_frame_in_any_order():
    assert ids_of([hens(0, 200), hens(203, 2), hens(400, 4, 205)]) == [[1, 2], [2, 1], [3, 1, 2]]


@pytest.mark.parametrize("fps", [25, 29.97, 5, 2])
@pytest.mark.parametrize(("gap_s", "last_id"), [(1.5, 1), (3, 2)])
def test_the_gap_that_is_bridged_is_in_seconds(fps, gap_s, last_id):
    frames = [hens(0)] * 3 + [hens()] * round(gap_s * fps) + [hens(0)]
    assert ids_of(frames, fps, max_gap_s=2)[-1] == [last_id]


def test_a_gap_of_just_the_limit_is_bridged():
    assert ids_of([hens(0)] * 4 + [hens()] * 10 + [hens(0)], max_gap_s=2)[-1] == [1]


def test_frames_further_apart_than_the_gap_still_make_a_track():
    assert ids_of([hens(0)] * 4, fps=0.1, max_gap_s=2) == [[1]] * 4


def test_no_bird_is_followed_across_a_break_in_the_footage():
    tracker = BirdTracker()
    assert [tracker.update(time_s, hens(0))[0] for time_s in (0, 0.2, 0.4, 600, 600.2)] == [1, 1, 1, 2, 2]


def test_a_reset_forgets_the_birds_and_reuses_no_id():
    tracker = BirdTracker()
    tracker.update(5, hens(0))
    tracker.reset()
    assert tracker.update(0, hens(0)).tolist() == [2]


@pytest.mark.parametrize("fps", [25, 5, 1])
def test_a_neighbour_who_starts_to_preen_does_not_continue_a_bout(fps):
    assert ids_of([hens(0)] * 5 + [hens()] * fps + [hens(62)], fps)[-1] == [2]


def test_hens_who_walk_through_each_other_at_uneven_times_keep_their_ids():
    tracker = BirdTracker()
    for time_s in np.cumsum(np.random.default_rng(0).uniform(0.04, 0.5, 40)):
        assert tracker.update(time_s, hens(50 * time_s, 500 - 50 * time_s)).tolist() == [1, 2]


def test_a_hen_who_walks_behind_a_feeder_comes_out_with_her_id():
    frames = [hens() if 10 <= number < 17 else hens(12 * number) for number in range(20)]
    assert ids_of(frames)[-1] == [1]


def test_of_two_boxes_on_one_hen_the_surer_continues_her():
    tracker = BirdTracker()
    tracker.update(0, hens(10))
    assert tracker.update(0.2, hens(8, 12), np.array([0.3, 0.9])).tolist() == [2, 1]


def test_five_hundred_broilers_shoulder_to_shoulder_keep_their_ids():
    rng = np.random.default_rng(0)
    tracker = BirdTracker()
    flock = np.concatenate([hens(*range(0, 1250, 50), top=top) for top in range(0, 1000, 50)])
    first = tracker.update(0, flock)
    for number in range(1, 6):
        order = rng.permutation(500)
        assert (tracker.update(number / 5, flock[order] + rng.normal(0, 3, (500, 4))) == first[order]).all()


BOXES = st.lists(st.tuples(*[st.integers(0, 50)] * 4), max_size=5)


@given(st.lists(st.tuples(st.sampled_from([0, 0.04, 0.2, 1, 30]), BOXES), max_size=12))
def test_no_id_is_twice_in_a_frame_even_for_empty_boxes_and_repeated_times(frames):
    tracker = BirdTracker()
    time_s = 0
    for step_s, sizes in frames:
        time_s += step_s
        boxes = np.array([(x, y, x + width, y + height) for x, y, width, height in sizes]).reshape(-1, 4)
        with np.errstate(over="raise", divide="raise", invalid="raise"):
            ids = tracker.update(time_s, boxes)
        assert len(set(ids[ids > 0])) == len(boxes)


def test_on_real_pigeons_it_is_no_worse_than_stock_bytetrack(real_data):
    pytest.importorskip("trackers")
    tool = runpy.run_path(str(Path(__file__).parents[2] / "tools/benchmarks/benchmark_tracking.py"))
    frames = tool["read_pigeons"](real_data / "tracks" / "BB_Pigeons_8234_1280_720.csv")
    for clip in frames, frames[tool["TUNING_FRAMES"] :]:
        ours, theirs = (
            tool["measure"](track, [clip])
            for track in (tool["track_with_mmhen"], tool["rival_tracker"]("ByteTrack"))
        )
        assert ours["IDF1"] >= theirs["IDF1"]
        assert ours["switches"] <= theirs["switches"]


def test_a_large_flock_gets_the_ids_that_the_table_of_all_pairs_gives(monkeypatch):
    rng = np.random.default_rng(0)
    places = rng.uniform(0, 1200, (400, 2)) + rng.normal(0, 6, (8, 400, 2)).cumsum(axis=0)
    frames = [np.hstack([corners, corners + 50])[rng.random(400) > 0.1] for corners in places]

    def track():
        tracker = BirdTracker()
        return np.concatenate([tracker.update(number / 5, boxes) for number, boxes in enumerate(frames)])

    sparse = track()
    monkeypatch.setattr("mmhen.tracking.tracker._LARGE_PAIRS", np.inf)
    assert sparse.tolist() == track().tolist()
    assert sparse.max() < 450
