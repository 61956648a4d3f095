from mmhen.prepare.frames.keyframes import Trace


def test_the_trace_stays_short_and_keeps_its_highest_peak():
    trace = Trace()
    for number in range(20_000):
        trace.add(number / 25, 9 if number == 777 else 1)
    assert len(trace.peaks) <= 2000
    assert max(trace.peaks) == (9, 777 / 25)
