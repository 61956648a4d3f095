from contextlib import suppress
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmhen.errors import InputError
from mmhen.io.digest import quick_digest
from mmhen.io.footage import Footage
from mmhen.io.video.rate import at_rate
from mmhen.io.video.reader import decode_video, is_video, read_video, video_digest, video_info
from mmhen.io.video.writer import PIECE_SUFFIX, VideoWriter, join_videos


def picture(number=0):
    """Grey noise with a white top left corner."""
    pixels = np.random.default_rng(number).integers(0, 80, (48, 64, 1), dtype=np.uint8).repeat(3, axis=2)
    pixels[:16, :16] = 255
    return pixels


def record(
    path, count, rate=25, codec="libx264", rotation=None, hflip=False, options=None, muxer=None, aspect=None
):
    with av.open(str(path), "w", muxer, options=options) as container:
        stream = container.add_stream(codec, rate=rate, width=64, height=48)
        if codec == "mjpeg":
            stream.pix_fmt = "yuvj420p"
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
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
    assert "6.0 s" in capsys.readouterr().err


def test_a_file_that_is_no_video_is_refused_by_name(refused, tmp_path):
    (tmp_path / "notes.mp4").write_text("feed at six")
    with refused("unreadable", path=tmp_path / "notes.mp4"):
        video_info(tmp_path / "notes.mp4")


def test_a_bare_stream_is_refused_rather_than_timed_by_guess(refused, tmp_path):
    with refused("missing_option", option="fps", path=tmp_path / "a.h264"):
        list(read_video(record(tmp_path / "a.h264", 5)))


@pytest.mark.parametrize(
    ("name", "muxer", "codec"),
    [("a.h264", "h264", "libx264"), ("a.265", "hevc", "libx265"), ("a.mjpg", "mjpeg", "mjpeg")],
)
def test_a_bare_stream_is_read_at_the_given_rate_and_not_at_its_headers(tmp_path, name, muxer, codec):
    path = record(tmp_path / name, 12, codec=codec, muxer=muxer)
    assert is_video(path)
    assert [frame.time_s for frame in read_video(path, fps=8)] == [number / 8 for number in range(12)]
    with at_rate(8):
        assert video_info(path).duration_s == 1.5


@pytest.mark.parametrize(("name", "muxer"), [("MOV001.MOD", "vob"), ("a.TOD", "mpegts"), ("a.264", "mpeg")])
def test_a_recorders_file_with_timestamps_keeps_them_whatever_its_suffix(tmp_path, name, muxer):
    path = record(tmp_path / name, 10, codec="mpeg2video", muxer=muxer)
    assert is_video(path)
    assert [frame.time_s for frame in read_video(path, fps=8)] == pytest.approx(np.arange(10) / 25)


@pytest.mark.parametrize(
    ("name", "aspect", "rotation", "size", "white"),
    [
        ("a.mp4", Fraction(2), None, (48, 128), (16, 32)),
        ("a.ts", Fraction(3, 4), None, (48, 48), (16, 12)),
        ("a.mov", Fraction(2), 90, (128, 48), (32, 16)),
        ("a.mkv", Fraction(127, 128), None, (48, 64), (16, 16)),
    ],
)
def test_anamorphic_frames_are_as_wide_as_a_player_shows_them(tmp_path, name, aspect, rotation, size, white):
    path = record(tmp_path / name, 2, aspect=aspect, rotation=rotation)
    frame = next(decode_video(path))
    assert video_info(path).size == frame.pixels().shape[:2] == size
    assert frame.small_grey(1).shape == (size[0] // 2, size[1] // 2)
    assert tuple(np.ptp(np.nonzero(frame.pixels()[..., 0] > 160), axis=1) + 1) == white
    # Detections that were saved from squeezed frames are not used again.
    assert (video_digest(path, video_info(path)) == quick_digest(path)) == (size == (48, 64))


def test_a_video_that_fails_halfway_leaves_no_file(tmp_path):
    with pytest.raises(KeyboardInterrupt), VideoWriter(tmp_path / "a.mp4", (47, 63)) as writer:
        writer.write(picture()[:47, :63], 0)
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_a_script_with_a_videos_name_opens_no_other_file(refused, tmp_path):
    record(tmp_path / "other.ts", 5)
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.ts\n")
    with refused("unreadable"):
        video_info(tmp_path / "a.mp4")


def written(path, times):
    with VideoWriter(path, (48, 64)) as writer:
        for number, time in enumerate(times):
            writer.write(picture(number), time)
    return path


def test_joined_pieces_keep_their_times_but_for_a_pause_that_mp4_cannot_hold(tmp_path):
    times = [0, 0.0333, 3600.0001, 3600.5, 90_000, 90_001]
    pieces = [written(tmp_path / f"{n}{PIECE_SUFFIX}", times[n : n + 2]) for n in (0, 2, 4)]
    join_videos(pieces, tmp_path / "a.mp4")
    expected = [*times[:4], 3600.5 + 6 * 3600, 3601.5 + 6 * 3600]
    frames = list(read_video(tmp_path / "a.mp4"))
    assert [frame.time_s for frame in frames] == pytest.approx(expected, abs=1e-5)
    assert np.abs(frames[3].pixels - picture(1).astype(int)).mean() < 12


def test_absurd_times_are_refused_and_an_absurd_length_or_rate_is_not_believed(refused, tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("mjpeg", Fraction(1, 86_400), width=64, height=48, pix_fmt="yuvj420p")
        for day in (0, 1, 400):
            frame = av.VideoFrame.from_ndarray(picture(), "rgb24")
            frame.pts = day
            container.mux(stream.encode(frame))
    info = video_info(tmp_path / "a.mkv")
    assert info.duration_s == 0
    assert not 0 < info.fps < 1 / 3600
    with refused("too_large", naming=400):
        list(read_video(tmp_path / "a.mkv"))


@pytest.mark.parametrize("size", [(12_000, 12_000), (20_000, 16)])
def test_a_frame_past_the_limits_is_refused_by_its_header(refused, tmp_path, size):
    with av.open(str(tmp_path / "a.avi"), "w") as container:
        stream = container.add_stream("mjpeg", 25, width=64, height=48, pix_fmt="yuvj420p")
        container.mux(stream.encode(av.VideoFrame.from_ndarray(picture(), "rgb24")))
    data = bytearray((tmp_path / "a.avi").read_bytes())
    start = data.index(b"\xff\xc0") + 5
    data[start : start + 4] = size[1].to_bytes(2) + size[0].to_bytes(2)
    (tmp_path / "a.avi").write_bytes(data)
    with refused("too_large" if size[0] * size[1] <= 36e6 else "unreadable", naming="36"):
        video_info(tmp_path / "a.avi")


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    return [record(folder / f"a{suffix}", 6, rate=5) for suffix in (".mp4", ".mkv", ".ts", ".avi")]


@settings(max_examples=100)
@given(
    kind=st.integers(0, 3), changes=st.dictionaries(st.integers(-900, 900), st.integers(0, 255), max_size=6)
)
def test_any_damage_gives_frames_with_rising_times_or_a_refusal(samples, kind, changes):
    data, path = bytearray(samples[kind].read_bytes()), samples[kind].with_stem("damaged")
    for place, byte in changes.items():
        data[place] = byte
    path.write_bytes(data)
    with suppress(InputError):
        frames = list(read_video(path))
        assert all(frame.pixels.shape[:2] == video_info(path).size for frame in frames[-1:])
        times = [frame.time_s for frame in frames]
        assert times == sorted(set(times))
        assert [frame.time_s for frame in Footage(path).decode(times[-1])] == times[-1:]


def test_a_recorders_title_in_another_encoding_does_no_harm(tmp_path):
    path = record(tmp_path / "pen.mkv", 3)
    content = path.read_bytes()
    assert b"Lavf" in content
    path.write_bytes(content.replace(b"Lavf", "鸡舍".encode("gbk")))
    assert len(list(read_video(path))) == 3


def test_a_time_lapse_is_not_taken_for_a_truncated_file(tmp_path, capsys):
    with VideoWriter(tmp_path / "slow.mp4", (48, 64)) as video:
        for time_s in 0, 5.04, 10:
            video.write(picture(), time_s)
    assert [frame.time_s for frame in read_video(tmp_path / "slow.mp4")] == [0, 5.04, 10]
    assert not capsys.readouterr().err
