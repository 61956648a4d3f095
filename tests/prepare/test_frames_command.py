import csv
from itertools import pairwise

import numpy as np
import pytest

from mmhen.io.image import read_image
from mmhen.io.labels.dataset import read_dataset
from mmhen.io.video.writer import VideoWriter
from mmhen.prepare.frames.keyframes import Trace
from mmhen.workflows import frames as workflow
from mmhen.workflows.frames import frames

STARTS = [0, 2, 3.6, 10, 12]


@pytest.fixture(autouse=True)
def _without_plots(request, monkeypatch):
    if "plot" not in request.node.name:
        monkeypatch.setattr(workflow, "plot_differences", lambda *_: None)


def film(path, cage, starts=STARTS, seconds=14, clock=False, first_scene=0):
    """The birds jump to new places at each of `starts`, and are still in between."""
    with VideoWriter(path, cage.size) as writer:
        for number in range(seconds * 5):
            scene = first_scene + sum(number / 5 >= start for start in starts) - 1
            pixels, _ = cage.draw(cage.outlines(scene), noise_seed=number)
            if clock:
                pixels[:16, :64] = 255 * (number // 5 % 2)
            writer.write(pixels, number / 5)
    return path


@pytest.fixture(scope="module")
def video(cage, tmp_path_factory):
    return film(tmp_path_factory.mktemp("video") / "pen.mp4", cage)


@pytest.mark.parametrize("options", [{}, {"threshold": 4}])
def test_one_frame_is_picked_each_time_the_birds_move(video, tmp_path, options):
    assert frames([video], tmp_path, **options)[0].times_s == pytest.approx(STARTS)


@pytest.mark.parametrize("held_pixels", [0, 10**8])
def test_a_wanted_number_of_frames_shows_each_scene_once(video, cage, tmp_path, monkeypatch, held_pixels):
    monkeypatch.setattr(workflow, "_HELD_PIXELS", held_pixels)
    [picked] = frames([video], tmp_path, count=5)
    assert sorted(picked.folder.glob("*.jpg")) == picked.files
    assert np.searchsorted(STARTS, picked.times_s, side="right").tolist() == [1, 2, 3, 4, 5]
    for scene, file in enumerate(picked.files):
        assert np.abs(read_image(file) - cage.scene(scene)[0].astype(int)).mean() < 6


def test_the_minimum_interval_is_in_seconds(video, tmp_path):
    assert frames([video], tmp_path, threshold=0, min_interval_s=4)[0].times_s == [0, 4, 8, 12]


def test_a_ticking_clock_picks_no_frames_once_it_is_excluded(cage, tmp_path):
    video = film(tmp_path / "a.mp4", cage, starts=[0], seconds=5, clock=True)
    assert len(frames([video], tmp_path / "with", threshold=2)[0].files) == 5
    assert frames([video], tmp_path / "without", exclude=[(0, 0, 64, 16)])[0].times_s == [0]


def test_the_sheet_and_plot_tell_each_frames_video_and_time(mmhen, video, tmp_path):
    assert mmhen("frames", video, "--out", tmp_path).status == 0
    rows = list(csv.DictReader((tmp_path / "pen/frames.csv").read_text("utf-8-sig").splitlines()))
    assert (rows[2]["video"], rows[2]["frame"], float(rows[2]["time_s"])) == ("pen.mp4", "18", 3.6)
    assert (tmp_path / "pen" / rows[2]["file_name"]).is_file()
    assert read_image(tmp_path / "pen_differences.png").std() > 0


def test_the_trace_stays_short_and_keeps_its_highest_peak():
    trace = Trace()
    for number in range(20_000):
        trace.add(number / 25, 9 if number == 777 else 1)
    assert len(trace.peaks) <= 2000
    assert max(trace.peaks) == (9, 777 / 25)


def test_a_bad_video_is_named_and_the_others_are_done_once(mmhen, video, tmp_path):
    (bad := tmp_path / "bad.mp4").write_bytes(b"\0" * 99)
    first = mmhen("frames", bad, video, "--out", tmp_path / "out")
    assert (first.status, len(list(tmp_path.glob("out/pen/*.jpg")))) == (2, 5)
    assert "bad.mp4: cannot be read" in first.err
    assert "done before" in mmhen("frames", video, "--out", tmp_path / "out").out
    assert "other settings" in mmhen("frames", video, "--out", tmp_path / "out", "--count", 2).err


def test_frames_and_plot_after_a_kill_or_a_full_disk_are_those_of_an_unbroken_run(
    mmhen, mmhen_process, video, tmp_path
):
    whole, out = tmp_path / "whole", tmp_path / "out"
    full = mmhen_process("frames", video, "--out", out, file_bytes=2000)
    assert (full.status, full.err.count("\n"), "pen.mp4" in full.err) == (2, 1, False)
    mmhen_process("frames", video, "--out", out, kill_when=lambda: any(out.glob(".partial-*n")))
    assert mmhen("frames", video, "--out", out).status == mmhen("frames", video, "--out", whole).status == 0
    ours, theirs = (
        {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}
        for folder in (out, whole)
    )
    assert ours == theirs


@pytest.mark.parametrize(("record", "cause"), [("[]", "damaged"), ('{"version": 2}', "newer mmhen")])
def test_a_record_that_cannot_be_used_is_refused(mmhen, video, tmp_path, record, cause):
    (tmp_path / "pen").mkdir()
    (tmp_path / "pen" / ".frames.json").write_text(record)
    assert cause in mmhen("frames", video, "--out", tmp_path).err


def test_not_even_overwrite_deletes_labels_drawn_on_the_frames(mmhen, video, tmp_path):
    label = frames([video], tmp_path)[0].files[0].with_suffix(".json")
    label.write_text("{}")
    assert mmhen("frames", video, "--out", tmp_path, "--count", 2, "--overwrite").status == 2
    assert label.exists()


@pytest.mark.parametrize("zone", ["0,0,64", "500,0,9,9", "0,0,200,160"])
def test_a_zone_that_cannot_be_meant_is_refused(mmhen, video, tmp_path, zone):
    outcome = mmhen("frames", video, "--out", tmp_path, "--exclude", zone)
    assert outcome.status == 2
    assert "--exclude" in outcome.err


def label_frames(cage, picked, first_scene=0):
    for scene, file in enumerate(picked.files, first_scene):
        cage.label(file, scene, pixels=read_image(file))


def test_frames_of_a_single_video_are_split_by_blocks_of_time(mmhen, cage, tmp_path):
    video = film(tmp_path / "pen.mp4", cage, starts=range(20), seconds=20)
    label_frames(cage, frames([video], tmp_path / "frames")[0])
    assert "blocks of time" in mmhen("prepare", tmp_path / "frames", "--out", tmp_path / "set").out
    images = sorted(read_dataset(tmp_path / "set").images, key=lambda image: image.time_s)
    assert [(image.video, image.time_s) for image in images] == [("pen", second) for second in range(20)]
    assert sum(one.split != after.split for one, after in pairwise(images)) == 2


@pytest.mark.parametrize("in_one_run", [True, False])
def test_videos_of_the_same_name_are_different_videos(mmhen, cage, tmp_path, in_one_run):
    videos = [film(tmp_path / f"cam{n}" / "rec.mp4", cage, [0, 1], 2, first_scene=2 * n) for n in range(3)]
    if in_one_run:
        done = frames(videos, tmp_path / "frames")
    else:
        done = [frames([video], tmp_path / "frames" / video.parent.name)[0] for video in videos]
    for number, picked in enumerate(done):
        label_frames(cage, picked, 2 * number)
    assert mmhen("prepare", tmp_path / "frames", "--out", tmp_path / "set", "--group-by", "video").status == 0
    assert len({(image.video, image.split) for image in read_dataset(tmp_path / "set").images}) == 3
