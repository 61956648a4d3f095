from fractions import Fraction

import av
import numpy as np
import pytest

from mmhen.errors import InputError
from mmhen.io.video import decode_video, read_video, video_info
from mmhen.io.video_writer import VideoWriter


def picture(number=0):
    """Grey noise with a white top left corner."""
    pixels = np.random.default_rng(number).integers(0, 80, (48, 64, 1), dtype=np.uint8).repeat(3, axis=2)
    pixels[:16, :16] = 255
    return pixels


def record(path, count, rate=25, codec="libx264", rotation=None, hflip=False, options=None):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=rate, width=64, height=48)
        if rotation is not None:
            stream.set_display_rotation(rotation, hflip=hflip)
        for number in range(count):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture(number // 4), "rgb24")))
        container.mux(stream.encode(None))
    return path


def test_times_come_from_timestamps_when_frames_were_dropped(tmp_path):
    times = [0, 0.04, 0.08, 0.5, 0.52, 7.25]
    with VideoWriter(tmp_path / "母鸡.mp4", (48, 64)) as writer:
        for time in times:
            writer.write(picture(), time)
    frames = list(read_video(tmp_path / "母鸡.mp4"))
    assert [frame.time_s for frame in frames] == pytest.approx(times)
    assert [frame.index for frame in frames] == list(range(6))


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts", ".avi"])
def test_ntsc_video_starts_at_zero_and_keeps_its_odd_rate(tmp_path, suffix):
    path = record(tmp_path / f"a{suffix}", 40, rate=Fraction(30000, 1001))
    assert [frame.time_s for frame in read_video(path)] == pytest.approx(np.arange(40) * 1.001 / 30, abs=1e-3)


def test_time_goes_on_when_the_recorders_clock_starts_again(tmp_path):
    part = record(tmp_path / "part.ts", 50).read_bytes()
    (tmp_path / "joined.ts").write_bytes(part + part)
    times = [frame.time_s for frame in read_video(tmp_path / "joined.ts")]
    assert min(np.diff(times)) > 0
    assert times[-1] == pytest.approx(99 / 25, abs=0.1)


@pytest.mark.parametrize(
    ("rotation", "hflip", "size", "corner"),
    [
        (90, False, (64, 48), (-1, 0)),
        (-90, False, (64, 48), (0, -1)),
        (180, False, (48, 64), (-1, -1)),
        (0, True, (48, 64), (0, -1)),
    ],
)
def test_frames_are_upright_as_a_player_shows_them(tmp_path, rotation, hflip, size, corner):
    path = record(tmp_path / "phone.mp4", 2, rotation=rotation, hflip=hflip)  # counter-clockwise
    frame = next(decode_video(path))
    assert video_info(path).size == frame.pixels().shape[:2] == size
    assert frame.pixels()[corner].min() > 200
    assert frame.small_grey(1)[corner] > 200
    assert frame.small_grey(1).shape == (size[0] // 2, size[1] // 2)


@pytest.mark.parametrize(("suffix", "options"), [(".mp4", {"movflags": "faststart"}), (".mkv", None)])
def test_a_truncated_file_gives_what_can_be_read_and_says_so(tmp_path, capsys, suffix, options):
    path = record(tmp_path / f"a{suffix}", 150, options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert 40 < len(list(read_video(path))) < 100
    assert "of the 6.0 s" in capsys.readouterr().err


def test_a_file_that_is_no_video_is_refused_by_name(tmp_path):
    (tmp_path / "notes.mp4").write_text("feed at six")
    with pytest.raises(InputError, match=r"notes\.mp4: cannot be read as a video"):
        video_info(tmp_path / "notes.mp4")


def test_a_bare_stream_is_refused_rather_than_timed_by_guess(tmp_path):
    with pytest.raises(InputError, match="has no timestamps"):
        list(read_video(record(tmp_path / "a.h264", 5)))


def test_a_video_that_fails_halfway_leaves_no_file(tmp_path):
    with pytest.raises(KeyboardInterrupt), VideoWriter(tmp_path / "a.mp4", (47, 63)) as writer:
        writer.write(picture()[:47, :63], 0)
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())
