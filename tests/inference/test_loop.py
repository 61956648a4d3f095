from functools import partial
from itertools import count, islice

import numpy as np

from mmhen.errors import InputError
from mmhen.inference.loop import DetectionLoop
from mmhen.structures import Frame, Instances


class Counter:
    """Finds as many birds as the frame's number."""

    workers = 2

    def detect(self, frame, min_score=None):
        return Instances.of((4, 4), [0] * frame.index, boxes=[[0, 0, 1, 1]] * frame.index)


def frame(number):
    if number == 7:
        raise InputError("is broken", code="unreadable")
    return Frame("stream", np.zeros((4, 4, 3), np.uint8), number)


def test_a_stream_without_end_comes_back_in_order_and_is_read_only_a_little_ahead():
    numbers = count(8)
    found = DetectionLoop(Counter(), skip=lambda one: one.index == 9).run(map(frame, numbers))
    assert [one.birds and len(one.birds) for one in islice(found, 4)] == [8, None, 10, 11]
    assert next(numbers) < 8 + 12


def test_the_frames_before_an_error_come_first(refused):
    found = []
    with refused("unreadable"):
        found.extend(DetectionLoop(Counter()).run(map(frame, range(20))))
    assert [len(one.birds) for one in found] == list(range(7))


def test_a_still_that_fails_does_not_stop_the_others():
    loop = DetectionLoop(Counter(), then=lambda _, birds: -len(birds))
    before, failed, after = loop.run_stills(partial(frame, number) for number in (6, 7, 8))
    assert (before.output, failed.code, after.output) == (-6, "unreadable", -8)
