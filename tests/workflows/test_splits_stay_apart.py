"""A cage or a video lies in one split, and an image keeps its split."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from mmhen.io.image import read_image
from mmhen.io.labels.dataset import read_dataset, write_annotations
from mmhen.prepare.frames.names import frame_name
from mmhen.recordings.cages import cage_of_image, cage_of_video
from mmhen.workflows.audit import audit
from mmhen.workflows.frames import frames
from mmhen.workflows.prepare import prepare
from mmhen.workflows.score import score


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mmhen.prepare.build.write_contact_sheet", lambda *_: None)
    monkeypatch.setattr("mmhen.prepare.frames.video.plot_differences", lambda _, path: path.touch())


@pytest.fixture
def label(cage):
    """Labels key frames of these videos. Each frame has its birds in other places."""
    seeds = iter(range(1000))

    def write(*videos, each=1, folder="labels"):
        for video in videos:
            for number in range(each):
                cage.label(Path(folder, video, frame_name(video, number, number, ".png")), next(seeds))

    return write


def hours(*cages):
    return [f"cage{cage}_20250314_{hour:02}0000" for cage in cages for hour in (6, 7, 8)]


def splits(folder):
    """By the name of the labelled image."""
    images = read_dataset(Path(folder)).images
    return {Path(image.original or image.name).name: image.split for image in images}


def splits_by_cage(folder):
    return {(name[:5], split) for name, split in splits(folder).items()}


def as_released(folder):
    """Takes out what mmhen 0.1.0 did not record."""
    labels = read_dataset(Path(folder))
    images = tuple(replace(image, signature=None) for image in labels.images)
    write_annotations(replace(labels, images=images, info={}), Path(folder))
    summary = json.loads(Path(folder, "prepare.json").read_bytes())
    summary["settings"] |= {"group_by": "auto", "assign": {}}
    Path(folder, "prepare.json").write_text(json.dumps(summary))
    shutil.rmtree(Path(folder, ".mmhen"))


@pytest.mark.parametrize(
    ("name", "video", "cage"),
    [
        ("2025-03-14/Cage_03/0001.png", None, "Cage_03"),
        ("roomB/penA_cam2_20250314_0600.jpg", None, "roomB/penA"),
        ("ch01_20250314060000.jpg", None, "ch01"),
        ("cages/open1_chick_day3.jpg", None, None),
        ("sorted/x.png", "north_20250314_060000", "north"),
        ("east/20250314_060000/x.png", "20250314_060000", "east"),
        ("20250314_060000/x.png", "20250314_060000", None),
        ("west/06.15.00/x.png", "06.15.00", "west"),
    ],
)
def test_a_cage_is_read_from_the_path(name, video, cage):
    assert cage_of_image(name, video) == cage


@pytest.mark.parametrize(
    "path", ["north/2025-03-14/06.15.00.mp4", "north/2025/03/14/061500.mp4", "north/06-15.mp4"]
)
def test_a_video_that_is_named_by_its_time_alone_takes_the_folder_above_it(path):
    assert cage_of_video(Path(path).name, Path(path)) == "north"


@pytest.mark.parametrize(
    ("form", "with_sheet"),
    [
        ("20250314_0{hour}0000_cage_{cage}.mp4", False),
        ("side{cage}/20250314_0{hour}0{cage}00.mp4", False),
        ("VID_0{hour}0{cage}.mp4", True),
    ],
)
def test_hourly_files_of_three_cages_give_three_groups(cage, form, with_sheet):
    cages = {form.format(cage=number, hour=hour): number for number in (1, 2, 3) for hour in (6, 7)}
    for scene, name in enumerate(cages):
        Path("footage", name).parent.mkdir(parents=True, exist_ok=True)
        cage.film(Path("footage", name), [0], 1, first_scene=scene)
    picked = frames("footage", "frames", count=1)
    cage_of_frame = {}
    for video in picked:
        name = video.video.relative_to("footage").as_posix()
        cage.label(video.files[0], list(cages).index(name), pixels=read_image(video.files[0]))
        cage_of_frame[video.files[0].name] = cages[name]
    if with_sheet:
        Path("sheet.csv").write_text("file,pen\n" + "".join(f"{name},{pen}\n" for name, pen in cages.items()))
        assert all(
            video.done_before for video in frames("footage", "frames", count=1, recordings="sheet.csv")
        )
    prepare("frames", "set")
    assert len({(cage_of_frame[name], split) for name, split in splits("set").items()}) == 3
    assert not audit("set").leaks


def test_a_released_data_set_with_every_cage_in_every_split_fails_the_audit_and_is_mended(label):
    label(*hours(1, 2, 3))
    prepare("labels", "set", group_by="video", assign={"*070000": "val", "*080000": "test"})
    assert not audit("set").leaks
    as_released("set")
    assert audit("set").leaking == {"train": 3, "val": 3, "test": 3}
    prepare("set", "mended/set")
    label(*hours(4, 5))
    prepare("labels", "set", overwrite=True)
    assert len(splits_by_cage("mended/set")) == 3
    assert {name for name, split in splits_by_cage("set") if split == "train"} == {"cage1", "cage2", "cage3"}


@pytest.mark.parametrize(("cages", "is_shared"), [((1,), True), ((1, 2, 3), False)])
def test_with_too_few_cages_the_scores_name_those_that_they_hold_for(label, cages, is_shared):
    label(*hours(*cages))
    prepare("labels", "set")
    notes = score("set/annotations/test.json", "set").to_json()["notes"]
    assert any("cage1" in note for note in notes) == is_shared
    result = audit("set")
    assert (result.leaks, result.shared_cages) == ([], ("cage1",) * is_shared)


@pytest.mark.parametrize("videos", ["a", "abc"])
@pytest.mark.parametrize(
    "form", ["{0}_f000000{1}_00000{1}000ms", "{0}_mp4-{1}_jpg.rf.{1:032}", "{0}_frame_{1}"]
)
def test_a_random_split_of_key_frames_is_a_leak_and_is_redone(cage, form, videos):
    parts = ["train", "test", "train", "val"]
    names = [f"{parts[n]}/{form.format(video, n)}.png" for video in videos for n in range(4)]
    yolo = cage.yolo(Path("yolo"), {name: cage.scene(seed) for seed, name in enumerate(names)})
    assert audit(yolo).leaking["test"] == len(videos)
    prepare(yolo, "set")
    assert len({(name[0], split) for name, split in splits("set").items()}) == 3
    assert not audit("set").leaks


@pytest.mark.parametrize(
    "route", ["overwrite", "released", "released tiles", "beside", "named", "both given"]
)
def test_images_keep_their_split_when_a_cage_is_added(label, route):
    label("cage2", "cage3", "cage4", "cage5", "cage6")
    prepare("labels", "set", tile=160 if route == "released tiles" else None)
    before = splits("set")
    if "released" in route:
        as_released("set")
    label("cage1", "cage7", each=3, folder="new" if route == "both given" else "labels")
    out = {"beside": "set2", "named": "far/set", "both given": "far/set"}.get(route, "set")
    inputs = ["set", "new"] if route == "both given" else "labels"
    prepare(inputs, out, overwrite=True, keep_split="set" if route == "named" else None)
    assert before.items() < splits(out).items()
    assert len(splits_by_cage(out)) == 7


@pytest.mark.parametrize("more", [hours(1), ["cage2_20250314_060000"]])
def test_blocks_of_one_video_keep_their_split_when_videos_are_added(label, more):
    label("cage1_20250313_060000", each=10)
    prepare("labels", "set", seed=2)
    before = splits("set")
    label(*more, each=2)
    prepare("labels", "set", overwrite=True)
    assert before.items() < splits("set").items()
    assert not audit("set").leaks


def test_renamed_and_reencoded_images_keep_their_split_until_a_new_one_is_asked_for(cage):
    for number in range(8):
        cage.label(Path(f"labels/pen{number}/a.png"), number)
        cage.label(Path(f"again/pen{7 - number}/b.jpg"), number)

    def by_pen():
        return [image.split for image in sorted(read_dataset(Path("set")).images, key=lambda one: one.name)]

    prepare("labels", "set")
    before = by_pen()
    prepare("again", "set", overwrite=True)
    assert by_pen() == before[::-1]
    prepare("again", "set", overwrite=True, seed=1)
    assert by_pen() != before[::-1]


def test_a_new_cage_can_be_assigned_and_a_wrong_earlier_data_set_is_refused(label, refused):
    label("cage2", "cage3", "cage4")
    prepare("labels", "set")
    before = splits("set")
    label("cage1", folder="new")
    prepare(["labels", "new"], "set", overwrite=True, assign={"cage1": "test"})
    assert splits("set") == before | {frame_name("cage1", 0, 0, ".png"): "test"}
    label("cage5", "cage6", "cage7", folder="other")
    with refused("mismatch", option="keep_split"):
        prepare("other", "out", keep_split="set")
    with refused("not_found", option="keep_split"):
        prepare("other", "out", keep_split="labels")
