import json
import shutil
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from mmhen.io.boris.project import Event, Media, write_events
from mmhen.recordings.observation.camera import CameraPath
from mmhen.teach.behaviours.analysis_birds import AnalysisBirds
from mmhen.teach.behaviours.clip_folders import folder_examples
from mmhen.teach.behaviours.clip_labels import read_clip_labels, write_clip_labels
from mmhen.teach.behaviours.labelled_frames import frame_examples
from mmhen.teach.behaviours.scored import ScoredBout, lone_animal_bouts
from mmhen.workflows.classify import classify
from mmhen.workflows.frames import frames
from mmhen.workflows.teach_behaviours import teach_behaviours


@pytest.fixture(autouse=True)
def no_download(yard):
    with yard.without_downloads():
        yield


def score(path, video, events):
    write_events(path, {"one": events}, {"one": [Media(f"D:/old/{video.name}", 0, 12, 10)]})
    return path


def test_motion_tells_apart_what_one_frame_cannot(yard):
    taught = yard.taught
    assert taught.behaviours.set_index("behaviour")["clips"].to_dict() == {
        "resting": 8,
        "shaking": 7,
        "walking": 5,
    }
    assert taught.macro_f1 == 1
    assert (taught.behaviours["advice"] != "").all()
    assert taught.report.name == "yard.classifier.report.html"


def test_folders_of_clips_teach_and_other_clips_are_classified(yard, tmp_path, mmhen):
    for day in range(3):
        for bird in 1, 2, 4:
            name = yard.plans[bird](0)
            yard.film(tmp_path / f"clips/{name}/day{day}__{bird}.mp4", [bird], seconds=1, from_s=3 * day)
    (broken := tmp_path / "clips/resting/day1__9.mp4").write_bytes(b"no video")
    outcome = mmhen(
        "teach", "behaviours", tmp_path / "clips", "--out", tmp_path / "c", "--rename", "shaking=@bath"
    )
    assert [(problem.code, problem.path) for problem in outcome.problems] == [("unreadable", broken)]
    held_out = pd.read_csv(tmp_path / "c.clips.csv")
    assert (
        held_out.groupby("group")["file_name"].agg(lambda names: names.str[-8].nunique()).tolist() == [1] * 3
    )
    assert mmhen("teach", "behaviours", tmp_path / "clips", "--out", tmp_path / "c").codes == ["exists"]

    yard.film(tmp_path / "new/a/long.mp4", [3], seconds=3, from_s=8)
    yard.film(tmp_path / "new/b.mp4", [4], seconds=1, from_s=10)
    short, _ = yard.film(tmp_path / "new/short.mp4", [1], seconds=0.4)
    outcome = mmhen("classify", tmp_path / "c", tmp_path / "new", "--out", tmp_path / "out.csv")
    assert [(problem.code, problem.path) for problem in outcome.problems] == [("empty", short)]
    table = pd.read_csv(tmp_path / "out.csv")
    assert table.iloc[:, :2].to_numpy().tolist() == [["b.mp4", "walking"], ["a/long.mp4", "'@bath"]]
    assert classify(tmp_path / "c", tmp_path / "new/b.mp4", min_score=1)["behaviour"].tolist() == ["unknown"]


def test_the_layouts_of_public_data_sets(tmp_path, refused):
    names = ["set/train/Preen/pen1__3.mp4", "set/test/Preen/v_g01_c02.avi", "set/val/rest/monday/7.mp4"]
    for name in [*names, "set/._junk.mp4", "LICENSE"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    found = {(one.behaviour, one.recording) for one in folder_examples(tmp_path)}
    assert found == {("Preen", "pen1"), ("Preen", "v_g01"), ("rest", "monday")}
    (loose := tmp_path / "loose.mp4").touch()
    with refused("ambiguous", path=loose):
        folder_examples(tmp_path)


def test_boris_needs_no_click_with_one_animal_in_view_and_is_refused_with_several(yard, tmp_path, refused):
    video, _ = yard.film(tmp_path / "videos/one.mp4", [3])
    events = [
        Event("1", name, start, start + 2) for name, start in zip(["resting"] * 3, (0, 2.1, 4.2), strict=True)
    ]
    events += [Event("1", "shaking", start, start + 1.5) for start in (6.6, 8.3, 10)]
    boris = score(tmp_path / "scoring.boris", video, events)
    analysis = yard.analyze(tmp_path / "analysis", video).folder
    for number, sources in enumerate([[boris], [analysis, boris]]):
        clips = teach_behaviours(sources, tmp_path / str(number)).clips
        assert len(clips) == 6
        assert clips["label"].tolist() == list(map(yard.plans[3], clips["time_s"]))
    crowded = score(tmp_path / "crowded.boris", yard.video, events)
    with refused("ambiguous", path=yard.video):
        teach_behaviours(crowded, tmp_path / "no", videos=yard.video)
    with refused("empty", naming="review"):
        teach_behaviours([yard.analyze(tmp_path / "crowd").folder, crowded], tmp_path / "no")


def test_time_with_two_behaviours_at_once_teaches_neither_unless_one_is_left_out():
    bouts = [
        ScoredBout("a", 0, 10, "stand"),
        ScoredBout("a", 4, 12, "preen"),
        ScoredBout("a", 20, 20.2, "peck"),
    ]
    assert lone_animal_bouts(bouts, ()) == [ScoredBout("a", 0, 4, "stand"), ScoredBout("a", 10, 12, "preen")]
    assert lone_animal_bouts(bouts, ["Preen"]) == [bouts[1]]


def test_frames_are_picked_within_scored_bouts_and_their_outlines_give_clips(yard, tmp_path, refused):
    video = shutil.copy(yard.video, tmp_path / "yard.mp4")
    events = [Event("1", "shaking", 2, 4), Event("1", "resting", 5, 7), Event("1", "shaking", 9, 10.5)]
    boris = score(tmp_path / "scoring.boris", video, events)
    [picked] = frames(
        video, tmp_path / "frames", boris=boris, behaviours="Shaking", count=4, min_interval_s=0.5
    )
    assert len(picked.times_s) == 4
    assert all(2 <= time_s < 4 or 9 <= time_s < 10.5 for time_s in picked.times_s)
    assert set(pd.read_csv(picked.folder / "frames.csv")["scored"]) == {"shaking"}
    with refused("unknown_name", option="behaviours"):
        frames(video, tmp_path / "other", boris=boris, behaviours="flying")

    for image, time_s in zip(picked.files, picked.times_s, strict=True):
        shapes = [
            {
                "label": plan(time_s),
                "shape_type": "rectangle",
                "points": yard.box(bird, time_s).reshape(2, 2).tolist(),
            }
            for bird, plan in yard.plans.items()
        ]
        labels = {"shapes": shapes, "imagePath": image.name, "imageHeight": 160, "imageWidth": 256}
        image.with_suffix(".json").write_text(json.dumps(labels))
    examples = frame_examples(tmp_path / "frames", [])
    walking = [one for one in examples if one.behaviour == "walking"]
    assert [one.box for one in walking] == [
        pytest.approx(yard.box(4, time_s), abs=1) for time_s in picked.times_s
    ]
    (tmp_path / "a/b/c").mkdir(parents=True)
    moved = video.rename(tmp_path / "a/b/c/renamed.mp4")
    with refused("not_found"):
        frame_examples(tmp_path / "frames", [boris.with_name("none.mp4")])
    taught = teach_behaviours(tmp_path / "frames", tmp_path / "c", videos=moved.parent)
    assert Counter(taught.clips["label"]) == Counter(one.behaviour for one in examples)


@pytest.mark.parametrize(
    ("line", "code"),
    [("yard,1,9,rest", "malformed"), ("yard,99,1,rest", "malformed"), ("pen,1,1,rest", "unknown_name")],
)
def test_a_wrong_line_of_clip_labels_is_named(yard, tmp_path, refused, line, code):
    folder = shutil.copytree(yard.analysis, tmp_path / "copy")
    (folder / "clip_labels.csv").write_text(f"Recording,Time_s,Track_id,Behavior\nyard,1,1,rest\n{line}\n")
    with refused(code, where="line 3"):
        read_clip_labels(AnalysisBirds(folder))


def test_a_persons_own_columns_survive_the_pages_next_save(yard, tmp_path):
    birds = AnalysisBirds(shutil.copytree(yard.analysis, tmp_path / "copy"))
    typed = "time_s;track_id;behaviour;note\n1,5;2;shaking;ask Anna\n"
    (birds.folder / "clip_labels.csv").write_text(typed)
    labels = read_clip_labels(birds)
    for _ in range(2):
        write_clip_labels(birds, labels)
    assert [(place.time_s, name) for place, name in read_clip_labels(birds).items()] == [(1.5, "shaking")]
    assert [path.read_text() for path in birds.folder.glob("*.edited-*")] == [typed]


def test_one_behaviour_is_too_few(yard, tmp_path, refused):
    with refused("empty", option="sources"):
        teach_behaviours(yard.analysis, tmp_path / "c", behaviours="resting")
    assert list(tmp_path.iterdir()) == []


def test_a_box_in_the_first_view_is_found_again_after_the_camera_has_moved(yard, tmp_path):
    from mmhen.behaviour.measures.camera import _COLUMNS, _row
    from mmhen.recordings.observation.scenes import CameraMove

    folder = shutil.copytree(yard.analysis, tmp_path / "copy")
    birds = AnalysisBirds(folder)
    to_first = np.array([[0.99, -0.1, 9], [0.1, 0.99, -14], [0, 0, 1]])
    row = _row(CameraPath(birds.recordings["yard"].size), CameraMove(3, 4, np.eye(3), to_first))
    pd.DataFrame([["yard", *row]], columns=["recording", *_COLUMNS]).to_csv(
        folder / "camera_moves.csv", index=False
    )
    [box] = birds.as_shown("yard", 5, np.array([[20.0, 30, 40, 50]]))
    assert to_first @ [*(box[:2] + box[2:]) / 2, 1] == pytest.approx([30, 40, 1], abs=0.3)
