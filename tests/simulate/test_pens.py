import numpy as np
import pytest

from mmhen.simulate.pens import Pen
from mmhen.structures import Size

SIZE = Size(270, 480)


@pytest.fixture(scope="module")
def pen():
    return Pen(SIZE, seed=0, duration_s=900)


def test_the_labelled_hens_are_those_in_a_bout(pen):
    frame = pen.frame(100)
    in_bout = [any(start <= 100 < end for start, end in routine.bouts) for routine in pen.routines]
    assert 0 < sum(in_bout) < 15
    assert list(frame.instances.masks) == [frame.birds[hen] for hen in np.flatnonzero(in_bout)]


def test_a_preening_hen_has_her_comb_over_her_body():
    pen = Pen(SIZE, seed=1, duration_s=900, birds=1)
    reach = {True: [], False: []}
    for start, end in pen.routines[0].bouts[pen.routines[0].bouts[:, 0] > 1][:4]:
        for time_s in (start - 0.01, start + 0.01, (start + end) / 2):
            frame = pen.frame(time_s)
            hen = frame.birds[0].to_pixels(SIZE)
            comb = hen & (frame.pixels[..., 0] > 2.5 * frame.pixels[..., 1])
            offset = np.argwhere(comb).mean(axis=0) - np.argwhere(hen).mean(axis=0)
            reach[bool(frame.preening[0])].append(np.linalg.norm(offset))
    assert max(reach[True]) < 0.7 * min(reach[False])


def test_most_bouts_last_under_half_a_minute_and_some_under_a_second(pen):
    lengths = np.concatenate([np.diff(routine.bouts).ravel() for routine in pen.routines])
    assert 0.8 < np.mean(lengths < 30) < 1
    assert 0.01 < np.mean(lengths < 1) < 0.1


def test_hens_walk_about_but_stand_still_to_preen(pen):
    for routine in pen.routines:
        assert np.ptp(routine.waypoints[:, 1]) > 0.2
        for start, end in routine.bouts:
            assert routine.place_at(start) == pytest.approx(routine.place_at(end))


def test_a_longer_recording_begins_like_a_shorter_one(pen):
    assert np.array_equal(Pen(SIZE, seed=0, duration_s=10).frame(10).pixels, pen.frame(10).pixels)
