import numpy as np
import pytest

from mmhen.io.video.sampling import read_frames_at, sample_video
from mmhen.io.video.writer import VideoWriter


def film(path, times):
    """A frame's brightness tells its time."""
    with VideoWriter(path, (32, 32)) as video:
        for time_s in times:
            video.write(np.full((32, 32, 3), round(6 * time_s), np.uint8), time_s)
    return path


def spans(*arguments):
    return np.array([(frame.time_s, end_s) for frame, end_s in sample_video(*arguments)])


@pytest.mark.parametrize("fps", [None, 5, 0.3])
def test_samples_stand_for_the_footage_that_is_there_at_any_rate(tmp_path, fps):
    times = np.arange(300) / 29.97
    samples = spans(film(tmp_path / "a.mp4", times[(times < 2) | (times > 7)]), fps)
    assert np.diff(samples).sum() == pytest.approx(150 / 29.97, abs=0.01)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
def test_a_video_entered_midway_gives_the_same_samples(tmp_path, suffix):
    video = film(tmp_path / f"a{suffix}", np.arange(900) / 25)
    whole = spans(video, 3)
    assert np.array_equal(spans(video, 3, 20, 30), whole[(whole[:, 0] >= 20) & (whole[:, 0] < 30)])
    assert [pixels.mean() / 6 for _, pixels in read_frames_at(video, [31, 5, 99])] == pytest.approx(
        [5, 31], abs=0.4
    )
