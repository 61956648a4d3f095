"""The detections of YOLO, supervision and other tools, in `analyze`."""

import json

import numpy as np
import pandas as pd
import pytest

from mmhen.io.mot.text import MotFile
from mmhen.io.video.writer import VideoWriter
from mmhen.workflows.analyze import analyze

CLASSES = ("other", "preening")


@pytest.fixture
def run(tmp_path):
    def run(detections, video=None, **options):
        defaults = {"fps": 5, "birds": 3, "report": False, "overwrite": True, "min_bout_s": 0}
        return analyze(video, out=tmp_path / "out", detections=detections, **defaults | options)

    return run


def shares(done):
    return dict(zip(done.budget["behaviour"], done.budget["share"].round(3), strict=True))


def tracks(done):
    return np.loadtxt(done.folder / "tracks.txt", delimiter=",", ndmin=2)


def film(path, seconds):
    with VideoWriter(path, (100, 200)) as video:
        for number in range(seconds * 5):
            video.write(np.zeros((100, 200, 3), np.uint8), number / 5)
    return path


def yolo(folder, row="{label} {x} 0.5 0.1 0.2 {id}", video="pen", frames=(9, 10, 11)):
    folder.mkdir(exist_ok=True)
    for frame in frames:
        birds = [{"label": int(n == 1), "x": n / 4, "x2": n / 4 + 0.1, "id": n} for n in (1, 2, 3)]
        (folder / f"{video}_{frame}.txt").write_text("".join(row.format(**bird) + "\n" for bird in birds))
    return folder


@pytest.mark.parametrize(
    ("ending", "score"), [("", 1), (" {id}", 1), (" 0.8", 0.8), (" 0.8 {id}", 0.8), (" {id} 0.8", 0.8)]
)
def test_yolos_files_are_the_frames_of_one_video(tmp_path, run, ending, score):
    folder = yolo(tmp_path / "labels", "{label} {x} 0.5 0.1 0.2" + ending, frames=(1, 2, 3))
    (folder / "classes.txt").write_text("other\npreening\n")
    for given in folder, folder / "pen*.txt":
        done = run(given, classes=CLASSES)
        assert done.budget[["recording", "observed_s"]].drop_duplicates().to_numpy().tolist() == [
            ["pen", 0.6]
        ]
        assert shares(done) == {"other": 0.667, "preening": 0.333}
        assert tracks(done)[:, 0].tolist() == [1, 1, 1, 2, 2, 2, 3, 3, 3]
        assert tracks(done)[:, 6].tolist() == [score] * 9


@pytest.mark.parametrize("ending", ["{id}", "0.8 {id}", "{id} 0.8"])
def test_yolos_outlines_give_their_boxes_in_the_videos_pixels(tmp_path, run, ending):
    folder = yolo(tmp_path / "labels", "{label} {x} 0.2 {x2} 0.2 {x2} 0.6 {x} 0.5 " + ending)
    done = run(folder, film(tmp_path / "pen.mp4", 3))
    assert tracks(done)[0, :6].tolist() == [9, 1, 50, 20, 20, 40]
    assert done.budget["observed_s"][0] == pytest.approx(3)


def test_yolos_boxes_take_the_size_of_the_zones_picture_and_never_guess_it(tmp_path, run, refused):
    folder = yolo(tmp_path / "labels")
    shape = {"label": "feeder", "points": [[0, 0], [70, 100]], "shape_type": "rectangle"}
    zones = tmp_path / "zones.json"
    zones.write_text(
        json.dumps({"shapes": [shape], "imagePath": "a.png", "imageWidth": 200, "imageHeight": 100})
    )
    assert tracks(run(folder, zones=zones))[0, 2:6].tolist() == [40, 40, 20, 20]
    with refused("conflict", option="exclude"):
        run(folder, exclude=[(0, 0, 70, 100)])


def test_one_folder_may_hold_several_videos_and_is_read_again_in_a_redo(tmp_path, run):
    yolo(tmp_path / "labels", video="pen_1")
    done = run(yolo(tmp_path / "labels", video="pen_2"), classes=CLASSES)
    again = analyze(done.folder, out=tmp_path / "again", report=False)
    assert again.budget["recording"].unique().tolist() == ["pen_1", "pen_2"]


def test_a_list_of_yolos_files_may_follow_one_flag(tmp_path, mmhen):
    files = sorted(yolo(tmp_path / "labels").iterdir())
    done = mmhen(
        "analyze", "--detections", *files, "--fps", 5, "--birds", 3, "--no-report", "--out", tmp_path / "a"
    )
    assert done.status == 0
    assert len((tmp_path / "a" / "tracks.txt").read_text().splitlines()) == 9


def test_yolos_files_are_never_read_as_mot_text(tmp_path, run, refused):
    folder = yolo(tmp_path / "labels")
    with refused("ambiguous", path=folder / "pen_9.txt"):
        run(folder / "pen_9.txt")
    with refused("malformed", path=tmp_path / "photo.txt"):
        run((folder / "pen_9.txt").rename(tmp_path / "photo.txt"))
    (folder / "pen_11.txt").write_text("0 0.5 0.5 0.1 0.1\n0 50 50 10 10\n")
    with refused("malformed", path=folder / "pen_11.txt", where="line 2"):
        run(folder)
    with refused("unsupported"):
        run(yolo(tmp_path / "poses", "{label} {x} 0.5 0.1 0.2" + " 0.4 0.4 0.9" * 4))


def table(path, columns, encoding="utf-8", names=CLASSES):
    rows = [
        {"x_min": 100 * n + 0.5, "y_min": 50, "x_max": 100 * n + 60, "y_max": 90, "class_id": int(n == 0)}
        | {"confidence": 0.9, "tracker_id": None, "class_name": names[n == 0], "frame_index": frame}
        | {
            "label": names[n == 0],
            "class": int(n == 0),
            "name": names[n == 0],
            "score": None,
            "video": "a.mp4",
        }
        for frame in range(10)
        for n in range(3)
    ]
    pd.DataFrame(rows)[columns.split()].to_csv(path, index=False, encoding=encoding)
    return path


@pytest.mark.parametrize(
    "columns",
    [
        "x_min y_min x_max y_max class_id confidence tracker_id class_name frame_index",
        "tracker_id video label frame_index score x_min y_min x_max y_max",
        "x_min y_min x_max y_max confidence class name frame_index tracker_id",
    ],
)
def test_a_table_is_read_by_its_headings_and_tracked_afresh_without_ids(tmp_path, run, columns):
    path = table(tmp_path / "t.csv", columns)
    for classes in None, CLASSES, CLASSES[::-1]:
        done = run(path, classes=classes)
        assert shares(done) == {"other": 0.667, "preening": 0.333}
        assert done.bouts["track_id"].nunique() == 3


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_files_are_joined_by_the_names_of_their_classes(tmp_path, run, encoding):
    columns = "frame_index x_min y_min x_max y_max label"
    table(tmp_path / "a.csv", columns, encoding, ("other", "理羽"))
    table(tmp_path / "b.csv", columns, encoding, ("理羽", "other"))
    budget = run([tmp_path / "a.csv", tmp_path / "b.csv"]).budget
    assert budget[budget["behaviour"] == "理羽"]["share"].round(3).tolist() == [0.333, 0.667]


def mot(path, frames, labels=(0,)):
    rows = [
        f"{n},{bird},{50 * bird},10,20,20,0.9,{label}\n"
        for n in frames
        for bird, label in enumerate(labels, 1)
    ]
    path.write_text("".join(rows))
    return path


@pytest.mark.parametrize("frames", [range(51, 61), [*range(1, 6), *range(56, 61)]])
def test_a_rare_behaviour_has_no_share_until_its_length_is_known(tmp_path, run, refused, frames):
    path = mot(tmp_path / "pen.txt", frames)
    with refused("missing_option", path=path, option="duration_s"):
        run(path, classes="preening", birds=1)
    assert shares(run(path, classes="preening", birds=1, duration_s=100)) == {"preening": 0.02}
    assert shares(run(path, film(tmp_path / "pen.mp4", 20), classes="preening", birds=1)) == {"preening": 0.1}


@pytest.mark.parametrize("classes", [CLASSES, ("feeding", "preening")])
@pytest.mark.parametrize("options", [{}, {"duration_s": 3000, "sample_fps": 1}])
def test_a_night_without_any_bird_is_unobserved(tmp_path, run, classes, options):
    path = mot(tmp_path / "pen.txt", [*range(1, 101), *range(5001, 5101)], (0, 0, 1))
    done = run(path, classes=classes, **options)
    assert done.budget["observed_s"].tolist() == pytest.approx([40, 40])
    assert shares(done)["preening"] == 0.333


def test_a_single_hen_that_hides_for_a_minute_is_still_observed(tmp_path, run):
    path = mot(tmp_path / "pen.txt", [*range(1, 101), *range(401, 501)])
    assert run(path, classes="hen", birds=1).budget["observed_s"][0] == pytest.approx(100)


@pytest.mark.parametrize(("first", "step"), [(0, 5), (1, 5), (5, 5), (1, 600)])
def test_frames_that_the_tool_skipped_are_not_empty(tmp_path, run, first, step):
    path = mot(tmp_path / "pen.txt", range(first, first + 120 * step, step))
    assert sum(map(len, MotFile(path, 25).frames())) == 120
    budget = run(path, classes="preening", birds=2, fps=25).budget
    assert budget[["observed_s", "share"]].to_numpy().tolist() == [pytest.approx([120 * step / 25, 0.5])]
