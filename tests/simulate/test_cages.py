import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmhen.simulate.cage_flock import SPELL_S, poses_at
from mmhen.simulate.cages import Cage, colourise
from mmhen.structures import Size

SIZE = Size(144, 192)


@pytest.fixture(scope="module")
def frames():
    return [Cage(SIZE, seed).frame(2) for seed in range(16)]


def test_all_four_classes_are_common(frames):
    counts = np.bincount(np.concatenate([frame.instances.labels for frame in frames]), minlength=4)
    assert counts.min() >= len(frames) / 2


def test_a_class_says_how_many_hens_its_mask_holds(frames):
    allowed = [{1}, {1}, {2, 3}, set(range(4, 12))]
    for frame in frames:
        for label, mask in zip(frame.instances.labels, frame.instances.masks, strict=True):
            inside = mask.to_pixels(SIZE)
            assert sum(inside[bird.to_pixels(SIZE)].any() for bird in frame.birds) in allowed[label]


def test_a_half_hen_shows_less_than_any_whole_one(frames):
    def areas(label):
        return [m.area for f in frames for m in f.instances[f.instances.labels == label].masks]

    assert np.percentile(areas(0), 90) < min(areas(1))


def test_heads_are_the_hottest_part_and_have_their_stated_temperature():
    size = Size(360, 480)
    frame = Cage(size, seed=1).frame(2)
    hottest = np.array([frame.celsius[bird.to_pixels(size)].max() for bird in frame.birds])
    assert np.median(np.abs(hottest - frame.head_c)) < 0.3


def test_the_feeder_is_too_warm_for_a_threshold_to_find_the_hens(frames):
    hens = np.any([bird.to_pixels(SIZE) for bird in frames[0].birds], axis=0)
    celsius = frames[0].celsius
    assert celsius[hens].mean() > celsius[~hens].mean() + 5
    assert (celsius[~hens] > np.percentile(celsius[hens], 25)).sum() > frames[0].birds[0].area


def test_a_fever_warms_that_hen_alone():
    cage = Cage(SIZE, seed=2)
    well, ill = cage.frame(3), cage.frame(3, fever_c=1.5 * (np.arange(11) == 4))
    rises = [np.median((ill.celsius - well.celsius)[bird.to_pixels(SIZE)]) for bird in well.birds]
    assert rises == pytest.approx([0] * 4 + [1.5] + [0] * 6, abs=0.05)


def test_a_frame_does_not_depend_on_the_frames_made_before_it():
    cage = Cage(SIZE, seed=3)
    earlier = cage.frame(1).pixels
    assert np.array_equal(cage.frame(500).pixels, Cage(SIZE, seed=3).frame(500).pixels)
    assert not np.array_equal(cage.frame(500).pixels, earlier)


@given(seed=st.integers(0, 99), time_s=st.floats(0, 3 * SPELL_S) | st.just(SPELL_S - 0.02))
def test_hens_walk_and_never_jump(seed, time_s):
    before, after = (poses_at(seed, 11, 4 / 3, time_s + step) for step in (0, 0.04))
    assert max(np.hypot(a.x - b.x, a.y - b.y) for a, b in zip(before, after, strict=True)) < 0.03


@given(st.integers(16, 90), st.integers(16, 90), st.integers(1, 14), st.floats(0, 1e6))
def test_masks_never_overlap_at_any_size_and_time(height, width, birds, time_s):
    size = Size(height, width)
    frame = Cage(size, seed=0, birds=birds).frame(time_s)
    assert frame.pixels.shape == (height, width, 3)
    assert np.max(sum(mask.to_pixels(size).astype(int) for mask in frame.instances.masks)) <= 1


def test_what_is_hotter_than_the_scale_gets_its_top_colour():
    cold, top, beyond = colourise(np.array([[20.0, 30.0, 45.0]]), (20, 30))[0].tolist()
    assert top == beyond
    assert sum(cold) < 20 < 600 < sum(top)
