import av
import numpy as np
import pytest

from mmhen.io.footage import Footage
from mmhen.jobs import chunks
from mmhen.prepare.frames import scan
from mmhen.prepare.frames.keyframes import KeyFrameRule, Picker

FRAMES = 150
RULES = {"automatic": KeyFrameRule(), "threshold": KeyFrameRule(threshold=3), "count": KeyFrameRule(count=4)}


def film(cage, path):
    """One bird moves at first and all of them later, so that early picks are withdrawn in the end."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=15, options={"g": "12", "bf": "2"})
        stream.height, stream.width = cage.size
        for number in range(FRAMES):
            moving = 1 if number < 45 else 8
            outlines = cage.outlines(number // 8, moving) + cage.outlines(99, 8 - moving)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(cage.draw(outlines)[0], "rgb24")))
        container.mux(stream.encode())
    return path


@pytest.fixture(scope="module")
def videos(cage, tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    return {suffix: film(cage, folder / f"pen{suffix}") for suffix in (".mp4", ".avi")}


class CrashError(Exception):
    """Like a kill, it leaves no chance to save."""


@pytest.fixture
def run(monkeypatch):
    """Scans with a snapshot every 20 frames. Returns the outcome, and the frames that the picker saw."""
    offer = Picker.offer

    def run(video, rule, work, stop_at=None, error=CrashError):
        offered = []

        def offer_and_stop(picker, frame):
            offered.append(frame.index)
            monkeypatch.setattr(chunks, "SAVE_EVERY_S", 0 if frame.index % 20 == 19 else 1000)
            outcome = offer(picker, frame)
            if frame.index == stop_at:
                raise error
            return outcome

        monkeypatch.setattr(Picker, "offer", offer_and_stop)
        video_scan = scan.VideoScan(Footage(video), rule, "pen", ".jpg", work)
        picks = video_scan.run()
        pictures = {path.name: path.read_bytes() for path in video_scan.results.iterdir()}
        assert set(pictures) == set(picks)
        state = {name: np.asarray(array).tobytes() for name, array in video_scan.picker.state().items()}
        return (pictures, state, video_scan.frames_read, video_scan.last_time_s), offered

    return run


@pytest.mark.parametrize(
    ("mode", "held_frames", "suffix"),
    [
        ("automatic", 0, ".mp4"),
        ("threshold", 0, ".mp4"),
        ("count", 0, ".mp4"),
        ("count", 2, ".mp4"),
        ("count", 100, ".mp4"),
        ("count", 100, ".avi"),
    ],
)
def test_a_scan_that_fails_again_and_again_ends_as_an_unbroken_one(
    run, videos, cage, tmp_path, monkeypatch, mode, held_frames, suffix
):
    monkeypatch.setattr(scan, "_HELD_PIXELS", held_frames * cage.size.height * cage.size.width)
    whole, _ = run(videos[suffix], RULES[mode], tmp_path / "whole")
    for number, stop_at in enumerate([0, 19, 20, 38, 41, 58, 79, 80, 98, 118, 138, FRAMES - 1]):
        error = KeyboardInterrupt if number % 2 else CrashError
        with pytest.raises(error):
            run(videos[suffix], RULES[mode], tmp_path / "work", stop_at, error)
    assert run(videos[suffix], RULES[mode], tmp_path / "work") == (whole, list(range(140, FRAMES)))
    assert run(videos[suffix], RULES[mode], tmp_path / "work") == (whole, [])


@pytest.mark.parametrize("mode", ["automatic", "count"])
def test_picks_of_a_snapshot_are_withdrawn_later(run, videos, tmp_path, mode):
    with pytest.raises(CrashError):
        run(videos[".mp4"], RULES[mode], tmp_path, stop_at=40)
    early = {path.name for path in tmp_path.glob("new/*.jpg")}
    (pictures, *_), offered = run(videos[".mp4"], RULES[mode], tmp_path)
    assert early - set(pictures)
    assert offered[0] == 40


@pytest.mark.parametrize(("pattern", "length"), [("snapshots/*.npz", 900), ("new/*f0000000*", 0)])
def test_damaged_work_is_done_again(run, videos, tmp_path, pattern, length):
    whole = run(videos[".mp4"], RULES["count"], tmp_path / "whole")
    with pytest.raises(CrashError):
        run(videos[".mp4"], RULES["count"], tmp_path / "work", stop_at=70)
    [path] = (tmp_path / "work").glob(pattern)
    path.write_bytes(path.read_bytes()[:length])
    assert run(videos[".mp4"], RULES["count"], tmp_path / "work") == whole


def test_a_seek_that_lands_elsewhere_is_not_trusted(run, videos, tmp_path, monkeypatch):
    whole, _ = run(videos[".mp4"], RULES["count"], tmp_path / "whole")
    with pytest.raises(CrashError):
        run(videos[".mp4"], RULES["count"], tmp_path / "work", stop_at=70)
    decode = Footage.decode
    monkeypatch.setattr(Footage, "decode", lambda self, from_s=0: decode(self, from_s * 1.5))
    assert run(videos[".mp4"], RULES["count"], tmp_path / "work") == (whole, list(range(60, FRAMES)))
