import csv
import json
import os
import shutil
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from mmhen.imaging.augment import mirror
from mmhen.io.image import read_image, write_image
from mmhen.io.labels import read_labels
from mmhen.io.labels.dataset import read_dataset
from mmhen.io.labels.reading import UNLABELLED
from mmhen.jobs import chunks
from mmhen.prepare import store, temperatures
from mmhen.prepare.audit import fingerprint
from mmhen.prepare.audit.candidates import PatternIndex
from mmhen.structures import Mask
from mmhen.workflows import prepare as workflow
from mmhen.workflows.audit import audit


@pytest.fixture
def prepare(mmhen, tmp_path):
    """Returns what was printed and the data set."""

    def run(labels, *options):
        outcome = mmhen("prepare", labels, "--out", tmp_path / "set", *options)
        assert outcome.status == 0, outcome.err
        return outcome.out, read_dataset(tmp_path / "set")

    return run


@pytest.fixture
def refusal(mmhen, tmp_path):
    """Returns the problems."""

    def run(labels, *options):
        outcome = mmhen("prepare", labels, "--out", tmp_path / "set", *options)
        assert outcome.status == 2
        assert not (tmp_path / "set").exists()
        return outcome.problems

    return run


@pytest.fixture
def days(cage, tmp_path):
    return cage.label_days(tmp_path / "labels")


def splits(labels):
    return {image.name: image.split for image in labels.images}


def summary(tmp_path):
    return json.loads((tmp_path / "set/prepare.json").read_bytes())


def files(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def visible_files(folder):
    return {path: content for path, content in files(folder).items() if ".mmhen" not in path.parts}


def lie_on_birds(image):
    pixels = read_image(image.path)
    birds = image.instances[~image.instances.ignored]
    return all(np.median(pixels[mask.to_pixels(birds.size)]) > 135 for mask in birds.masks)


def test_no_folder_lies_in_two_splits_and_pycocotools_reads_every_bird(prepare, days, tmp_path):
    _, labels = prepare(days)
    assert len({(image.name.split("/")[0], image.split) for image in labels.images}) == 5
    files = [COCO(tmp_path / f"set/annotations/{split}.json") for split in ("train", "val", "test")]
    assert [len(file.anns) for file in files] == [30, 10, 10]
    assert (tmp_path / "set/images/day2/1.png").read_bytes() == (days / "day2/1.png").read_bytes()


def test_the_summary_counts_classes_and_names_what_was_left_out(prepare, cage, days, tmp_path):
    cage.label(days / "day1/rare.png", 50, classes=["[red]huddle", "unsure"])
    cage.label(days / "day1/forgotten.png", 51).with_suffix(".json").unlink()
    printed, _ = prepare(days)
    assert ["[red]huddle", "1", "0", "0", "1"] in [line.split() for line in printed.splitlines()]
    [note] = [note for note in summary(tmp_path)["notes"] if "[red]huddle" in note]
    assert [split in note for split in ("train", "val", "test")] == [False, True, True]
    assert note in printed
    assert "forgotten.png" in printed
    assert read_image(tmp_path / "set/contact_sheet.jpg").std() > 0


def test_named_days_go_where_they_are_assigned_and_no_other_joins_them(prepare, days):
    _, labels = prepare(days, "--assign", "day1=test", "--assign", "day[23]=val")
    by_day = {image.group: image.split for image in labels.images}
    assert by_day == {"day1": "test", "day2": "val", "day3": "val", "day4": "train", "day5": "train"}


@pytest.mark.parametrize("seed", range(3))
def test_a_frame_copied_into_another_day_joins_the_two_days(prepare, cage, days, seed):
    cage.label(days / "day5/copy.png", 0)
    found = splits(prepare(days, "--seed", seed)[1])
    assert found["day5/1.png"] == found["day1/1.png"]


def test_assigning_duplicates_to_different_splits_is_refused(refusal, cage, days):
    cage.label(days / "day5/copy.png", 0)
    [problem] = refusal(days, "--assign", "day1=train,day5=test")
    assert (problem.code, problem.option) == ("conflict", "assign")
    assert "day1" in problem.cause and "day5" in problem.cause


@pytest.mark.parametrize(
    ("options", "code", "option"),
    [
        (("--assign", "day9=test"), "unknown_name", "assign"),
        (("--assign", "day1=tset"), "invalid_value", "assign"),
        (("--assign", "day1"), "invalid_value", "assign"),
        (("--assign", "day*=train"), "empty", "assign"),
        (("--ratios", "8:2"), "invalid_value", "ratios"),
        (("--ratios", "8:2:0"), "invalid_value", "ratios"),
        (("--group-pattern", "day"), "empty", None),
        (("--tile", "0"), "invalid_value", "tile"),
        (("--tile-overlap", "8"), "invalid_value", "tile_overlap"),
        (("--grey-range", "20,40"), "no_temperatures", "grey_range"),
        (("--grey-range", "20,40", "--keep-colours"), "conflict", "grey_range"),
    ],
)
def test_options_that_cannot_be_met_are_refused(refusal, days, options, code, option):
    assert [(problem.code, problem.option) for problem in refusal(days, *options)] == [(code, option)]


@pytest.mark.parametrize("options", [("--group-pattern", "cage[0-9]"), ("--group-by", "video")])
def test_a_grouping_that_fits_no_image_is_refused(refusal, days, options):
    [problem] = refusal(days, *options)
    assert (problem.code, str(problem.path)) == ("mismatch", "day1/0.png")


@pytest.mark.parametrize(("seeds", "naming"), [([0, 1], " 2."), ([0, 0, 0, 1], "0.png")])
def test_too_little_to_split_is_said(refusal, cage, tmp_path, seeds, naming):
    for number, seed in enumerate(seeds):
        cage.label(tmp_path / f"labels/{number}.png", seed)
    [problem] = refusal(tmp_path / "labels")
    assert problem.code == "empty"
    assert naming in problem


def damage(days):
    for name, length in {"day1/0.png": 2000, "day2/0.png": 0, "day4/1.json": 50}.items():
        (days / name).write_bytes((days / name).read_bytes()[:length])
        yield str(days / name)


@pytest.mark.parametrize("command", [("prepare",), ("convert", "--to", "yolo")])
def test_unreadable_files_are_named_and_the_rest_are_done(mmhen, days, tmp_path, command):
    damaged = list(damage(days))
    outcome = mmhen(*command, days, "--out", tmp_path / "set")
    assert (outcome.status, [outcome.err.count(name) for name in damaged]) == (2, [1, 1, 1])
    assert UNLABELLED[1:] not in outcome.out
    assert len(read_labels(tmp_path / "set").images) == 7


def test_a_wrong_label_or_mostly_unreadable_files_refuse_the_whole(refusal, days):
    damaged = list(damage(days))
    assert damaged[2] in [str(problem.path) for problem in refusal(days, "--classes", "rooster")]
    for image in days.glob("day[35]/*.png"):
        image.write_bytes(image.read_bytes()[:2000])
    assert str(days / "day5" / "1.png") in [str(problem.path) for problem in refusal(days)]


def test_an_audit_with_an_unreadable_image_does_not_pass_and_a_broken_split_is_not_left_out(
    mmhen, prepare, days, tmp_path
):
    prepare(days)
    (tmp_path / "set/images/day1/0.png").write_bytes(b"")
    outcome = mmhen("audit", tmp_path / "set")
    assert (outcome.status, outcome.codes, "0.png" in outcome.err) == (2, ["unreadable"], True)
    result = audit(tmp_path / "set")
    assert result.verdict in outcome.out
    assert result.verdict != replace(result, unreadable=()).verdict
    (annotations := tmp_path / "set/annotations").rename(tmp_path / "set/coco")
    (annotations.with_name("coco") / "val.json").write_text("{")
    assert mmhen("convert", tmp_path / "set", "--to", "via", "--out", tmp_path / "v.json").status == 2
    assert not (tmp_path / "v.json").exists()


def test_after_a_kill_or_a_full_disk_the_next_run_gives_the_unbroken_files(
    mmhen, mmhen_process, days, tmp_path
):
    arguments = ("prepare", days, "--augment", "--out")
    out = tmp_path / "broken" / "set"
    full = mmhen_process(*arguments, out, file_bytes=10_000)
    assert (full.status, full.err.startswith(f"{out}: "), visible_files(out)) == (2, True, {})
    mmhen_process(*arguments, out, kill_when=lambda: any(out.glob(".mmhen/work/*/new/images")))
    assert mmhen(*arguments, out, "--overwrite").status == 0
    assert mmhen(*arguments, tmp_path / "whole" / "set").status == 0
    assert files(out.parent) == files(tmp_path / "whole")


@pytest.fixture
def interrupt(monkeypatch):
    """`interrupt(owner, name, at)` presses Ctrl-C in that call of a function. Returns a list of the calls."""
    monkeypatch.setattr(chunks, "SAVE_EVERY_S", 0)

    def patch(owner, name, at):
        calls = []
        function = getattr(owner, name)

        def counted(*arguments):
            calls.append(arguments)
            if len(calls) == at:
                raise KeyboardInterrupt
            return function(*arguments)

        monkeypatch.setattr(owner, name, counted)
        return calls

    return patch


@pytest.mark.parametrize(
    ("owner", "name", "at", "tile"),
    [
        (temperatures, "thermal_kind", 6, None),
        (PatternIndex, "candidates", 6, None),
        (PatternIndex, "candidates", 13, None),
        (store, "copy_image", 6, None),
        (store, "write_image", 6, 100),
        (store, "augment", 16, None),
        (store, "draw_instances", 6, None),
    ],
)
def test_running_it_again_repeats_only_the_interrupted_item(
    interrupt, cage, days, tmp_path, owner, name, at, tile
):
    cage.label(days / "day5/copy.png", 0)
    options = {"augment": not tile, "tile": tile, "previews": True, "mask_images": True}
    unbroken = interrupt(owner, name, None)
    workflow.prepare(days, tmp_path / "whole", **options)
    expected = len(unbroken) + 1
    calls = interrupt(owner, name, at)
    with pytest.raises(KeyboardInterrupt):
        workflow.prepare(days, tmp_path / "set", **options)
    assert visible_files(tmp_path / "set") == {}
    workflow.prepare(days, tmp_path / "set", **options)
    # Labels are mirrored and shifted again, on a blank grey image.
    assert sum(name != "augment" or call[0].ndim == 3 for call in calls) == expected
    assert files(tmp_path / "set") == files(tmp_path / "whole")


@pytest.mark.parametrize("change", ["nothing", "image", "label", "seed"])
def test_saved_work_is_used_only_while_nothing_has_changed(interrupt, cage, days, tmp_path, change):
    interrupt(store, "draw_instances", 6)
    with pytest.raises(KeyboardInterrupt):
        workflow.prepare(days, tmp_path / "set", previews=True)
    label = days / "day1/0.json"
    if change == "image":
        write_image(days / "day1/0.png", cage.scene(77)[0])
    elif change == "label":
        content = json.loads(label.read_bytes())
        label.write_text(json.dumps(content | {"shapes": content["shapes"][1:]}))
    options = {"previews": True, "seed": int(change == "seed")}
    read = interrupt(fingerprint, "fingerprint", None)
    workflow.prepare(days, tmp_path / "set", **options)
    assert len(read) == (0 if change == "nothing" else 10)
    workflow.prepare(days, tmp_path / "whole", **options)
    assert files(tmp_path / "set") == files(tmp_path / "whole")


def test_sams_masks_outlast_a_stopped_run_and_a_change_of_settings(cage, given_split, tmp_path, monkeypatch):
    calls = []

    def outline(pixels, boxes):
        calls.append(boxes)
        if len(calls) == 6:
            raise KeyboardInterrupt
        return [Mask.from_pixels(np.tri(5), int(left), int(top)) for left, top, *_ in boxes]

    sam = SimpleNamespace(SAM_MODEL="fake", Sam=lambda *_: SimpleNamespace(outline=outline))
    monkeypatch.setitem(sys.modules, "mmhen.engine.foundation.sam", sam)
    yolo = cage.yolo(tmp_path / "yolo", given_split)
    with pytest.raises(KeyboardInterrupt):
        workflow.prepare(yolo, tmp_path / "set", masks_from_boxes=True)
    workflow.prepare(yolo, tmp_path / "set", masks_from_boxes=True, seed=1)
    assert len(calls) == len(given_split) + 1
    assert not list(tmp_path.rglob("*outlines"))


@pytest.fixture(params=["new", "0.1.0"])
def earlier(request, tmp_path):
    """Labels, and a data set made of them by this version or by the released one."""
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/0.1.0.zip", tmp_path)
    (tmp_path / "labelme/via.json").unlink()
    for path in (tmp_path / "data").rglob("*"):
        os.utime(path, (1e9, 1e9))
    if request.param == "new":
        shutil.rmtree(tmp_path / "data")
        workflow.prepare(tmp_path / "labelme", tmp_path / "data", previews=True)
    return tmp_path / "labelme", tmp_path / "data"


def test_overwrite_keeps_added_files_and_nothing_of_the_earlier_split(earlier, tmp_path):
    labels, dataset = earlier
    added = [Path("notes.txt"), Path("hens.onnx"), Path("images/cage01/mine.png")]
    for path in added:
        (dataset / path).write_bytes(b"mine")
    workflow.prepare(labels, dataset, tile=96, assign={"cage01": "test"}, overwrite=True)
    workflow.prepare(labels, tmp_path / "whole", tile=96, assign={"cage01": "test"})
    assert visible_files(dataset) == visible_files(tmp_path / "whole") | dict.fromkeys(added, b"mine")


@pytest.mark.parametrize("name", ["annotations/val.json", "images/cage01/0000.json"])
def test_overwrite_changes_nothing_where_labels_were_corrected(refused, earlier, name):
    labels, dataset = earlier
    with (dataset / name).open("a") as file:
        file.write(" ")
    before = visible_files(dataset)
    with refused("user_file", path=dataset / name):
        workflow.prepare(labels, dataset, tile=96, assign={"cage01": "test"}, overwrite=True)
    assert visible_files(dataset) == before


def test_the_mark_of_simulated_footage_follows_it_through_convert_and_prepare(mmhen, prepare, days, tmp_path):
    (days / "SIMULATED.txt").touch()
    assert prepare(days)[1].info["simulated"]
    for to in ("coco", "via", "labelme", "yolo"):
        out = tmp_path / (f"{to}.json" if to in ("coco", "via") else to)
        assert mmhen("convert", tmp_path / "set", "--to", to, "--out", out).status == 0
        assert read_labels(out).info["simulated"], to


def test_an_earlier_data_set_and_the_labels_are_never_replaced_unasked(mmhen, prepare, days, tmp_path):
    prepare(days)
    assert mmhen("prepare", days, "--out", tmp_path / "set").codes == ["exists"]
    assert mmhen("prepare", days, "--out", days, "--overwrite").codes == ["holds_input"]
    assert mmhen("prepare", tmp_path / "set", "--out", tmp_path / "set", "--overwrite").codes == [
        "holds_input"
    ]
    assert len(prepare(days, "--overwrite")[1].images) == 10


@pytest.fixture
def given_split(cage):
    names = [
        f"{split}/{number}.png" for number, split in enumerate(["train"] * 3 + ["val"] * 2 + ["test"] * 3)
    ]
    return {name: cage.scene(seed) for seed, name in enumerate(names)}


def test_a_clean_split_that_came_with_the_labels_is_kept(mmhen, prepare, cage, given_split, tmp_path):
    printed, labels = prepare(cage.yolo(tmp_path / "yolo", given_split))
    [note] = summary(tmp_path)["notes"]
    assert note in printed
    assert {f"{split}/{name}" for name, split in splits(labels).items()} == set(given_split)
    assert mmhen("audit", tmp_path / "yolo").status == 0


def test_a_leaking_split_is_shown_by_audit_and_redone_by_prepare(
    mmhen, prepare, cage, given_split, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    yolo = cage.yolo(tmp_path / "yolo", given_split | {"test/=1+1.png": mirror(*cage.scene(1))})
    assert [mmhen("audit", yolo).status for _ in range(2)] == [1, 1]
    [row] = csv.DictReader((tmp_path / "work_dirs/audit/yolo/leaks.csv").read_text("utf-8-sig").splitlines())
    assert (row["file_name"], row["other_file_name"]) == ("1.png", "'=1+1.png")
    assert "mirrored" in row["reason"]
    assert (tmp_path / "work_dirs/audit/yolo/leaks.html").read_text("utf-8").count("<img") == 1

    printed, labels = prepare(yolo)
    note = summary(tmp_path)["notes"][0]
    assert "=1+1.png" in note and note in printed
    assert splits(labels)["1.png"] == splits(labels)["=1+1.png"]
    assert mmhen("audit", tmp_path / "set").status == 0


def test_roboflow_copies_stay_together_however_they_look(prepare, cage, given_split, tmp_path):
    copies = {
        f"{split}/a_jpg.rf.{digit * 32}.jpg": cage.scene(int(digit * 2))
        for split, digit in [("train", "1"), ("test", "2")]
    }
    _, labels = prepare(cage.yolo(tmp_path / "yolo", given_split | copies))
    assert len({split for name, split in splits(labels).items() if ".rf." in name}) == 1


def test_labels_without_splits_cannot_pass_the_audit(mmhen, days):
    outcome = mmhen("audit", days)
    assert outcome.status == 2
    assert [(problem.code, problem.path) for problem in outcome.problems] == [("empty", days)]


@pytest.mark.parametrize("out", [None, "out"])
@pytest.mark.parametrize("leak", [False, True])
def test_an_interrupted_audit_continues(interrupt, cage, given_split, tmp_path, monkeypatch, out, leak):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mmhen.workflows.audit._MANY_IMAGES", 5)
    yolo = cage.yolo(tmp_path / "yolo", given_split | {"val/more.png": cage.scene(1 if leak else 50)})
    read = interrupt(fingerprint, "fingerprint", None)
    searched = interrupt(PatternIndex, "candidates", 5)
    with pytest.raises(KeyboardInterrupt):
        audit(yolo, out)
    result = audit(yolo, out)
    assert (len(read), len(searched)) == (9, 6 + 1)
    assert [(one.name, other.name) for one, other, _ in result.leaks] == [("1.png", "more.png")] * leak
    assert result.folder == (Path(out or "work_dirs/audit/yolo") if out or leak else None)
    assert bool(list(tmp_path.rglob(".mmhen"))) == bool(result.folder)


@pytest.mark.parametrize("released", [False, True])
def test_an_audit_keeps_notes_and_a_changed_sheet(refused, cage, given_split, tmp_path, released):
    yolo = cage.yolo(tmp_path / "yolo", given_split)
    out = audit(yolo, tmp_path / "out").folder
    if released:
        shutil.rmtree(out / ".mmhen")
    (out / "notes.txt").write_text("mine")
    with refused("exists", path=out):
        audit(yolo, out)
    audit(yolo, out, overwrite=True)
    (out / "leaks.csv").write_text("mine")
    with refused("user_file", path=out / "leaks.csv"):
        audit(yolo, out, overwrite=True)
    assert (out / "notes.txt").read_text() == (out / "leaks.csv").read_text() == "mine"


def test_only_the_training_split_is_augmented_six_fold(mmhen, prepare, days, tmp_path):
    _, labels = prepare(days, "--augment")
    assert Counter(splits(labels).values()) == {"train": 36, "val": 2, "test": 2}
    assert labels.augmented
    assert all(map(lie_on_birds, labels.images))

    assert mmhen("prepare", tmp_path / "set", "--out", tmp_path / "again", "--ratios", "1:1:3").status == 0
    again = read_dataset(tmp_path / "again")
    assert (len(again.images), again.augmented) == (10, False)


def test_tiles_stay_in_their_frames_split_with_their_masks_on_the_birds(mmhen, prepare, days, tmp_path):
    _, labels = prepare(days, "--tile", 100)
    assert {image.instances.size for image in labels.images} == {(100, 100)}
    assert Counter(Counter((image.original, image.split) for image in labels.images).values()) == {4: 10}
    assert all(map(lie_on_birds, labels.images))
    assert mmhen("audit", tmp_path / "set").status == 0


def test_a_tile_in_which_a_bird_sleeps_through_two_splits_is_kept_in_one(prepare, cage, tmp_path):
    sleeper = np.array([[20, 30], [45, 25], [50, 45], [25, 50]])
    scenes = {}
    for seed, split in enumerate(["train", "val", "test"]):
        awake = [outline // (2, 1) + (100, 0) for outline in cage.outlines(seed)]
        scenes[f"{split}/{split}.png"] = cage.draw([sleeper, *awake], seed)
    printed, labels = prepare(cage.yolo(tmp_path / "yolo", scenes), "--tile", 100)
    assert [name for name in splits(labels) if "r0c0" in name] == ["test_r0c0.png"]
    assert "train_r0c0.png" in printed


def test_mask_images_hold_class_numbers(prepare, cage, days, tmp_path):
    cage.label(days / "day1/two.png", 50, classes=["hen", "rooster", "unsure"])
    prepare(days, "--mask-images", "--previews", "--classes", "hen,rooster")
    values = np.array(Image.open(tmp_path / "set/masks/day1/two.png"))
    centres = [outline.mean(axis=0).astype(int) for outline in cage.outlines(50, 3)]
    assert [values[y, x] for x, y in [(0, 0), *centres]] == [0, 1, 2, 255]
    assert len(list(tmp_path.glob("set/previews/*/*.jpg"))) == 11


def test_a_jpeg_with_an_exif_rotation_is_stored_upright(prepare, cage, days, tmp_path):
    path = cage.label(days / "day1/phone.jpg", 50)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(cage.scene(50)[0])).save(path, exif=exif)
    [image] = [image for image in prepare(days)[1].images if "phone" in image.name]
    with Image.open(image.path) as stored:
        assert (stored.size, dict(stored.getexif())) == ((200, 160), {})
    assert lie_on_birds(image)


def test_the_real_broilers_are_split_by_day(prepare, real_data):
    _, labels = prepare(real_data / "broilers_labelme")
    assert (len(labels.images), sum(len(image.instances) for image in labels.images)) == (41, 403)
    assert len({(image.name[:10], image.split) for image in labels.images}) == 6


def test_the_real_roboflow_export_has_its_three_bare_boxes_named(prepare, real_data, tmp_path):
    printed, labels = prepare(real_data / "scale_yolo")
    boxed = [image.name for image in labels.images if not image.instances.has_mask.all()]
    assert (len(labels.images), len(boxed)) == (197, 3)
    assert all(name.removesuffix(".jpg") in printed for name in boxed)
    assert len(summary(tmp_path)["remarks"]) == 3


def test_real_frames_from_one_camera_on_one_night_pass_the_audit(mmhen, real_data):
    assert mmhen("audit", real_data / "flock").status == 0
