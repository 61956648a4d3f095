import av
import numpy as np
import pytest

from mmhen.io.video.reader import DecodedFrame, decode_sparsely, decode_video, video_info
from mmhen.io.video.sampling import read_frames_at, sample_frames, sample_video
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


def encode(path, codec, settings):
    """A texture that drifts, so that pictures refer to one another. Two seconds in the middle are missing."""
    texture = np.random.default_rng(0).integers(0, 255, (16, 80, 3), np.uint8).repeat(4, 0).repeat(4, 1)
    with av.open(str(path), "w") as container:
        options = {f"{codec[3:]}-params": f"keyint=30:scenecut=0:log-level=none:{settings}"}
        stream = container.add_stream(codec, 25, options, width=64, height=64)
        for number in [*range(110), *range(163, 250)]:
            picture = av.VideoFrame.from_ndarray(texture[:, number : number + 64].copy(), "rgb24")
            picture.pts = number
            container.mux(stream.encode(picture))
        container.mux(stream.encode(None))
    return path


@pytest.mark.parametrize(
    ("name", "codec", "settings", "most_decoded"),
    [
        ("b_frames.mp4", "libx264", "bframes=3:b-adapt=0", {5: 0.75, 0.3: 0.25}),
        ("camera.mkv", "libx264", "bframes=0", {0.3: 0.3}),
        ("open_groups.mp4", "libx264", "bframes=3:b-adapt=0:open-gop=1", {5: 0.75}),
        ("no_key_frames.mp4", "libx264", "bframes=0:intra-refresh=1", {}),
        ("closed_groups.mp4", "libx265", "open-gop=0", {0.3: 0.35}),
        ("open_groups.mkv", "libx265", "open-gop=1", {}),
    ],
)
def test_skipping_pictures_changes_no_sample(tmp_path, name, codec, settings, most_decoded):
    video = encode(tmp_path / name, codec, settings)
    everything = list(decode_video(video))
    for fps in 5, 0.3:
        expected = list(sample_frames(everything, fps, 1 / video_info(video).fps))
        found = list(sample_video(video, fps))
        assert [(one.index, one.time_s, end) for one, end in found] == [
            (one.index, one.time_s, end) for one, end in expected
        ]
        for ours, theirs in zip(found, expected, strict=True):
            assert np.array_equal(ours.frame.pixels(), theirs.frame.pixels())
        later = [(one.time_s, end) for one, end in expected if one.time_s >= 3]
        assert spans(video, fps, 3).tolist() == [list(span) for span in later]
    for fps, share in most_decoded.items():
        frames = list(decode_sparsely(video, lambda one, other, fps=fps: int(one * fps) == int(other * fps)))
        assert len(frames) == len(everything)
        assert sum(isinstance(frame, DecodedFrame) for frame in frames) < share * len(frames)
