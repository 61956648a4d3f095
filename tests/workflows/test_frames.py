import csv
import json
import os
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from mmhen.io.image import read_image
from mmhen.io.labels.dataset import read_dataset
from mmhen.io.thermal import read_thermal
from mmhen.prepare.frames import scan, stills
from mmhen.workflows.frames import frames

STARTS = [0, 2, 3.6, 10, 12]


@pytest.fixture(scope="module")
def video(cage, tmp_path_factory):
    return cage.film(tmp_path_factory.mktemp("video") / "pen.mp4", STARTS, 14)


def files(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def visible_files(folder):
    return {path: content for path, content in files(folder).items() if ".mmhen" not in path.parts}


@pytest.mark.parametrize("options", [{}, {"threshold": 4}])
def test_one_frame_is_picked_each_time_the_birds_move(video, tmp_path, options):
    assert frames([video], tmp_path, **options)[0].times_s == pytest.approx(STARTS)


@pytest.mark.parametrize("held_pixels", [0, 10**8])
def test_a_wanted_number_of_frames_shows_each_scene_once(video, cage, tmp_path, monkeypatch, held_pixels):
    monkeypatch.setattr(scan, "_HELD_PIXELS", held_pixels)
    [picked] = frames([video], tmp_path, count=5)
    assert sorted(picked.folder.glob("*.jpg")) == picked.files
    assert np.searchsorted(STARTS, picked.times_s, side="right").tolist() == [1, 2, 3, 4, 5]
    for scene, file in enumerate(picked.files):
        assert np.abs(read_image(file) - cage.scene(scene)[0].astype(int)).mean() < 6


def test_the_minimum_interval_is_in_seconds(video, tmp_path):
    assert frames([video], tmp_path, threshold=0, min_interval_s=4)[0].times_s == [0, 4, 8, 12]


def test_a_ticking_clock_picks_no_frames_once_it_is_excluded(cage, tmp_path):
    video = cage.film(tmp_path / "a.mp4", starts=[0], seconds=5, clock=True)
    assert len(frames([video], tmp_path / "with", threshold=2)[0].files) == 5
    assert frames([video], tmp_path / "without", exclude=[(0, 0, 64, 16)])[0].times_s == [0]


def test_the_sheet_and_plot_tell_each_frames_video_and_time(mmhen, video, tmp_path):
    assert mmhen("frames", video, "--out", tmp_path).status == 0
    rows = list(csv.DictReader((tmp_path / "pen/frames.csv").read_text("utf-8-sig").splitlines()))
    assert (rows[2]["video"], rows[2]["frame"], float(rows[2]["time_s"])) == ("pen.mp4", "18", 3.6)
    assert (tmp_path / "pen" / rows[2]["file_name"]).is_file()
    assert read_image(tmp_path / "pen_differences.png").std() > 0


def test_one_path_as_a_string_is_one_video(video, tmp_path):
    [picked] = frames(str(video), str(tmp_path))
    assert picked.video == video


def test_a_bad_video_is_named_and_the_others_are_done_once(mmhen, refused, video, tmp_path):
    bad = tmp_path / "bad.mp4"
    bad.write_bytes(b"\0" * 99)
    out = tmp_path / "out"
    first = mmhen("frames", bad, video, "--out", out)
    assert (first.status, len(list(out.glob("pen/*.jpg")))) == (2, 5)
    assert [(problem.code, problem.path) for problem in first.problems] == [("unreadable", bad)]
    assert not (out / "bad").exists()
    assert frames(video, out)[0].done_before
    with refused("exists", path=out / "pen", option="overwrite"):
        frames(video, out, count=2)


SAVES_AT_FRAME_30_AND_WAITS_AT_60 = """
import sys
from mmhen.cli import main
from mmhen.jobs import chunks
from mmhen.prepare.frames.keyframes import Picker

def offer(self, frame, offer=Picker.offer):
    chunks.SAVE_EVERY_S = 0 if frame.index == 30 else 1000
    if frame.index == 60:
        print(flush=True)
        sys.stdin.read()
    return offer(self, frame)

Picker.offer = offer
main()
"""


@pytest.mark.parametrize("options", [(), ("--threshold", "4"), ("--count", "3")])
def test_after_a_kill_it_continues_within_the_video(mmhen, video, tmp_path, monkeypatch, options):
    arguments = ["frames", str(video), *options, "--out"]
    command = [sys.executable, "-c", SAVES_AT_FRAME_30_AND_WAITS_AT_60, *arguments, str(tmp_path / "out")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        process.kill()
    assert mmhen(*arguments, tmp_path / "whole").status == 0

    offered = []
    offer = scan.Picker.offer
    monkeypatch.setattr(scan.Picker, "offer", lambda *both: offered.append(both[1].index) or offer(*both))
    assert mmhen(*arguments, tmp_path / "out").status == 0
    assert offered == list(range(31, 70))
    assert files(tmp_path / "out") == files(tmp_path / "whole")


def test_after_a_full_disk_the_next_run_gives_the_unbroken_files(mmhen_process, video, tmp_path):
    out = tmp_path / "out"
    full = mmhen_process("frames", video, "--out", out, file_bytes=2000)
    assert (full.status, full.err.count("\n"), "pen.mp4" in full.err) == (2, 1, False)
    frames(video, out)
    frames(video, tmp_path / "whole")
    assert files(out) == files(tmp_path / "whole")


def test_a_failure_at_any_rename_of_an_overwrite_is_mended_by_running_it_again(video, tmp_path, monkeypatch):
    frames(video, tmp_path / "earlier", count=3)
    frames(video, tmp_path / "whole", count=2, image_format="png")
    rename = Path.replace
    renames_left = 0

    def rename_or_fail(source, target):
        nonlocal renames_left
        renames_left -= 1
        if renames_left == -1:
            raise OSError
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", rename_or_fail)
    for point in range(100):
        out = shutil.copytree(tmp_path / "earlier", tmp_path / str(point))
        renames_left = point
        try:
            frames(video, out, count=2, image_format="png", overwrite=True)
            break
        except OSError:
            assert len({path.suffix for path in out.glob("pen/pen_f*")}) <= 1
        frames(video, out, count=2, image_format="png", overwrite=True)
        side_file = Path(".pen_differences.png.mmhen")
        assert files(out) | {side_file: None} == files(tmp_path / "whole") | {side_file: None}, point
    assert 10 < point < 99


def test_overwrite_skips_a_finished_video_only_while_its_files_are_there(video, tmp_path):
    [first] = frames(video, tmp_path)
    assert frames(video, tmp_path, overwrite=True)[0].done_before
    for path in first.files[1], first.plot:
        path.unlink()
        assert not frames(video, tmp_path, overwrite=True)[0].done_before
        assert path.exists()


@pytest.mark.parametrize(("record", "code"), [("[]", "damaged"), ('{"version": 3}', "newer_version")])
def test_a_record_that_cannot_be_used_is_refused(refused, video, tmp_path, record, code):
    path = tmp_path / "pen" / ".frames.json"
    path.parent.mkdir()
    path.write_text(record)
    with refused(code, path=path):
        frames(video, tmp_path)


@pytest.fixture(params=["new", "0.1.0"])
def picked(request, tmp_path):
    """Two key frames, in a folder of this version or of the released one."""
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/0.1.0.zip", tmp_path)
    if request.param == "new":
        shutil.rmtree(tmp_path / "frames")
    for path in tmp_path.glob("frames/cage/*"):
        os.utime(path, (1e9, 1e9))
    [picked] = frames(tmp_path / "cage.mp4", tmp_path / "frames", count=2)
    assert picked.done_before == (request.param != "new")
    return picked


def pick_again(picked):
    return frames(picked.video, picked.folder.parent, count=1, overwrite=True)[0]


@pytest.mark.parametrize("tool", ["labelme", "via"])
def test_not_even_overwrite_deletes_a_frame_that_is_labelled(refused, picked, tool):
    frame = picked.files[1]
    label = frame.with_suffix(".json") if tool == "labelme" else picked.folder.with_name("via_project.json")
    label.write_text("{}" if tool == "labelme" else json.dumps({"1": {"filename": f"cage/{frame.name}"}}))
    before = visible_files(picked.folder.parent)
    with refused("user_file", path=label, naming=frame.name):
        pick_again(picked)
    assert visible_files(picked.folder.parent) == before
    assert frames(picked.video, picked.folder.parent, count=2)[0].done_before


def test_overwrite_replaces_our_frames_and_keeps_what_was_added(picked):
    added = [picked.folder / "notes.txt", picked.folder / "mine.jpg"]
    for path in added:
        path.write_text("mine")
    again = pick_again(picked)
    assert sorted(picked.folder.glob("cage*.jpg")) == again.files == picked.files[:1]
    assert [path.read_text() for path in added] == ["mine", "mine"]


def test_a_changed_frame_is_not_replaced(refused, picked):
    picked.files[1].write_text("mine")
    with refused("user_file", path=picked.files[1]):
        pick_again(picked)
    assert picked.files[1].read_text() == "mine"


def test_a_changed_plot_is_not_replaced(refused, video, tmp_path):
    [picked] = frames(video, tmp_path)
    picked.plot.write_text("mine")
    assert frames(video, tmp_path)[0].done_before
    with refused("user_file", path=picked.plot):
        pick_again(picked)
    assert picked.plot.read_text() == "mine"


def test_an_unknown_file_in_the_place_of_the_plot_survives(video, tmp_path):
    (tmp_path / "pen_differences.png").write_bytes(b"mine")
    frames(video, tmp_path)
    assert b"mine" in files(tmp_path).values()


def test_the_sheet_of_a_video_with_a_longer_name_labels_nothing(video, tmp_path):
    videos = [Path(shutil.copy(video, tmp_path / name)) for name in ("1.mp4", "11.mp4")]
    frames(videos, tmp_path / "out")
    assert len(frames(videos[0], tmp_path / "out", count=1, overwrite=True)[0].files) == 1


@pytest.mark.parametrize(
    ("arguments", "code", "option"),
    [
        (("--exclude", "0,0,64"), "invalid_value", "exclude"),
        (("--exclude", "500,0,9,9"), "mismatch", "exclude"),
        (("--exclude", "0,0,200,160"), "mismatch", "exclude"),
        (("--count", "2", "--threshold", "3"), "conflict", "count"),
        (("--threshold", "300"), "invalid_value", "threshold"),
        (("--min-interval", "-1"), "invalid_value", "min_interval_s"),
        (("--format", "gif"), "invalid_value", "image_format"),
    ],
)
def test_options_that_cannot_be_meant_are_refused(mmhen, video, tmp_path, arguments, code, option):
    outcome = mmhen("frames", video, "--out", tmp_path / "out", *arguments)
    assert outcome.status == 2
    assert [(problem.code, problem.option) for problem in outcome.problems] == [(code, option)]
    assert not (tmp_path / "out").exists()


def save_matrices(folder, offset=0):
    folder.mkdir(exist_ok=True)
    for number in range(3):
        np.save(folder / f"{number}.npy", np.linspace(20, 30, 1200).reshape(30, 40) + number + offset)
    return folder


def test_stills_become_pngs_without_side_files_and_are_replaced_only_when_asked(refused, tmp_path):
    out = tmp_path / "out"
    done = frames(save_matrices(tmp_path / "in"), out)
    assert done == []
    assert done.stills == sorted(out.iterdir()) == [out / f"{number}.png" for number in range(3)]
    with refused("exists", path=out / "0.png"):
        frames(tmp_path / "in", out)
    frames(save_matrices(tmp_path / "in", offset=5), out, overwrite=True)
    assert next(read_thermal(out / "0.png")).celsius.min() == 25


@pytest.mark.parametrize("work", ["another image", "painted on", "labelled"])
def test_a_still_that_holds_somebodys_work_is_not_replaced(refused, tmp_path, work):
    out = tmp_path / "out"
    path = frames(save_matrices(tmp_path / "in"), out).stills[1]
    if work == "labelled":
        path = path.with_suffix(".json")
        path.write_text("{}")
    else:
        chunks = PngImagePlugin.PngInfo()
        if work == "painted on":
            with Image.open(path) as drawn:
                chunks.add(*drawn.private_chunks[0][:2])
        Image.new("L", (40, 30)).save(path, pnginfo=chunks)
    before = files(out)
    with refused("user_file", path=path):
        frames(save_matrices(tmp_path / "in", offset=5), out, overwrite=True)
    assert files(out) == before


def test_interrupted_stills_continue_where_they_stopped(tmp_path, monkeypatch):
    frames(save_matrices(tmp_path / "in"), tmp_path / "whole")
    read = []
    read_still = stills.read_still

    def read_or_stop(path, options):
        read.append(path.stem)
        if len(read) == 3:
            raise KeyboardInterrupt
        return read_still(path, options)

    monkeypatch.setattr(stills, "read_still", read_or_stop)
    with pytest.raises(KeyboardInterrupt):
        frames(tmp_path / "in", tmp_path / "out")
    frames(tmp_path / "in", tmp_path / "out")
    assert read == ["0", "1", "2", "2"]
    assert files(tmp_path / "out") == files(tmp_path / "whole")


def label_frames(cage, picked, first_scene=0):
    for scene, file in enumerate(picked.files, first_scene):
        cage.label(file, scene, pixels=read_image(file))


def test_frames_of_a_single_video_are_split_by_blocks_of_time(mmhen, cage, tmp_path):
    video = cage.film(tmp_path / "pen.mp4", starts=range(20), seconds=20)
    label_frames(cage, frames([video], tmp_path / "frames")[0])
    assert mmhen("prepare", tmp_path / "frames", "--out", tmp_path / "set").status == 0
    images = sorted(read_dataset(tmp_path / "set").images, key=lambda image: image.time_s)
    assert [(image.video, image.time_s) for image in images] == [("pen", second) for second in range(20)]
    assert {image.group for image in images} == {f"block{number}" for number in range(1, 11)}
    assert sum(one.split != after.split for one, after in pairwise(images)) == 2


@pytest.mark.parametrize("in_one_run", [True, False])
def test_videos_of_the_same_name_are_different_videos(mmhen, cage, tmp_path, in_one_run):
    videos = [cage.film(tmp_path / f"cam{n}" / "rec.mp4", [0, 1], 2, first_scene=2 * n) for n in range(3)]
    if in_one_run:
        done = frames(videos, tmp_path / "frames")
    else:
        done = [frames([video], tmp_path / "frames" / video.parent.name)[0] for video in videos]
    for number, picked in enumerate(done):
        label_frames(cage, picked, 2 * number)
    assert mmhen("prepare", tmp_path / "frames", "--out", tmp_path / "set", "--group-by", "video").status == 0
    assert len({(image.video, image.split) for image in read_dataset(tmp_path / "set").images}) == 3
