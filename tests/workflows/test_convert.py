import json
import os
import shutil
import time
from pathlib import Path

import pytest
import yaml
from PIL import Image

from mmhen.io.digest import file_digest
from mmhen.io.labels import read_labels
from mmhen.workflows.convert import convert

STORED = Path(__file__).parents[1] / "stored" / "0.1.0.zip"


@pytest.fixture
def drawn(tmp_path):
    (folder := tmp_path / "drawn").mkdir()
    Image.new("RGB", (80, 60)).save(folder / "a.png")
    points = [[10, 10], [40, 10], [10, 50]]
    shapes = [{"label": "hen", "points": points}, {"label": "hne", "points": points}]
    shapes.append({"label": "hen", "points": points[:1], "shape_type": "point"})
    (folder / "a.json").write_text(json.dumps({"imagePath": "a.png", "shapes": shapes}))
    return folder


def test_convert_mends_labels_and_says_what_it_left_out_and_wrote(mmhen, drawn, tmp_path):
    arguments = ("convert", drawn, "--to", "coco", "--out", tmp_path / "c.json", "--classes", "rooster, hen")
    outcome = mmhen(*arguments)
    assert (outcome.status, outcome.codes) == (2, ["unknown_name"])
    assert '--rename "hne=hen"' in outcome.err
    assert not (tmp_path / "c.json").exists()
    done = mmhen(*arguments, "--rename", "hne=hen")
    assert done.status == 0
    assert "a.json, shape 3" in done.out
    assert str(tmp_path / "c.json") in done.out
    assert read_labels(tmp_path / "c.json").images[0].instances.labels.tolist() == [1, 1]


@pytest.mark.parametrize(("to", "name"), [("via", "v.json"), ("yolo", "y"), ("labelme", "l")])
def test_an_earlier_output_is_replaced_only_when_asked(mmhen, drawn, tmp_path, to, name):
    arguments = ("convert", drawn, "--to", to, "--out", tmp_path / name)
    outcomes = [mmhen(*arguments, *more) for more in ((), (), ("--overwrite", "--rename", "hne=hen"))]
    assert [(one.status, one.codes) for one in outcomes] == [(0, []), (2, ["exists"]), (0, [])]
    assert read_labels(tmp_path / name).classes == ("hen",)


@pytest.mark.parametrize(
    ("to", "name"), [("coco", "a.json"), ("via", "a.png"), ("labelme", "."), ("yolo", "..")]
)
def test_the_inputs_are_never_replaced(mmhen, drawn, to, name):
    before = {path: path.read_bytes() for path in drawn.iterdir()}
    assert mmhen("convert", drawn, "--to", to, "--out", drawn / name, "--overwrite").codes == ["holds_input"]
    assert {path: path.read_bytes() for path in drawn.iterdir()} == before


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != "lock"}


def test_python_takes_text_for_paths_and_hears_of_arguments(drawn, tmp_path, refused):
    labels = convert(str(drawn), "coco", str(tmp_path / "c.json"), rename={"cock": "hen"})
    assert len(labels.images) == 1
    assert not any("--" in remark.reason for remark in labels.remarks)
    with refused("invalid_value", option="to", naming="labelme"):
        convert(drawn, "voc", tmp_path / "voc")


def test_the_formats_name_may_be_typed_in_capitals(mmhen, drawn, tmp_path):
    assert mmhen("convert", drawn, "--to", "COCO", "--out", tmp_path / "c.json").status == 0


@pytest.mark.parametrize(
    ("to", "out", "corrected"),
    [
        ("labelme", "out", "out/a.json"),
        ("yolo", "out", "out/labels/train/a.txt"),
        ("yolo", "out", "out/data.yaml"),
        ("via", "v.json", "v.json"),
        ("via", "v.csv", "v.csv"),
        ("coco", "c.json", "c.json"),
    ],
)
def test_labels_that_were_corrected_in_the_output_are_never_replaced(
    drawn, tmp_path, refused, to, out, corrected
):
    convert(drawn, to, tmp_path / out)
    (tmp_path / corrected).write_text("a day's work")
    before = contents(tmp_path)
    with refused("user_file", path=tmp_path / corrected):
        convert(drawn, to, tmp_path / out, overwrite=True)
    assert contents(tmp_path) == before


def test_a_via_project_of_unknown_origin_is_never_replaced(drawn, tmp_path, refused):
    (project := tmp_path / "v.json").write_text("a day's work")
    before = contents(tmp_path)
    with refused("user_file", path=project):
        convert(drawn, "via", project, overwrite=True)
    assert contents(tmp_path) == before


def test_an_added_file_stays_and_so_does_the_image_that_it_labels(drawn, tmp_path, refused):
    out = tmp_path / "out"
    convert(drawn, "labelme", out)
    (out / "added.json").write_text('{"imagePath": "a.png"}')
    convert(drawn, "labelme", out, overwrite=True)
    assert (out / "added.json").read_text() == '{"imagePath": "a.png"}'
    with refused("user_file", path=out / "added.json"):
        convert(drawn, "yolo", out, overwrite=True)
    assert (out / "a.png").exists()


def test_paths_in_a_via_project_and_a_coco_file_are_right_where_the_file_ends_up(drawn, tmp_path):
    out = tmp_path / "deep" / "er"
    convert(drawn, "via", out / "pen 1.json")
    project = json.loads((out / "pen 1.json").read_bytes())
    (image,) = project["_via_img_metadata"].values()
    assert project["_via_settings"]["project"]["name"] == "pen 1"
    assert Path(project["_via_settings"]["core"]["default_filepath"] + image["filename"]) == drawn / "a.png"
    assert image["file_attributes"]["mmhen_folder"] == "../../drawn"
    convert(drawn, "coco", out / "c.json")
    assert json.loads((out / "c.json").read_bytes())["mmhen"]["image_folder"] == "../../drawn"


def test_every_folder_that_data_yaml_names_exists_even_if_it_is_empty(drawn, tmp_path):
    convert(drawn, "yolo", out := tmp_path / "out")
    described = yaml.safe_load((out / "data.yaml").read_bytes())
    assert "path" not in described
    assert [len(list((out / described[split]).iterdir())) for split in ("train", "val")] == [1, 0]


@pytest.fixture
def released(tmp_path):
    """A Labelme folder that mmhen 0.1.0 wrote. Its via.json is not part of that output."""
    shutil.unpack_archive(STORED, tmp_path / "stored")
    folder = tmp_path / "stored" / "labelme"
    (folder / "via.json").rename(tmp_path / "stored" / "via.json")
    for path in folder.rglob("*"):
        os.utime(path, (time.time() - 60,) * 2)
    return folder


def test_a_released_folder_is_replaced_but_for_the_files_that_a_person_added(drawn, released, refused):
    (released / "notes.txt").write_text("mine")
    Image.new("L", (8, 8)).save(released / "cage01" / "mine.png")
    with refused("exists", path=released):
        convert(drawn, "labelme", released)
    convert(drawn, "labelme", released, overwrite=True)
    names = {path.relative_to(released).as_posix() for path in contents(released)}
    visible = {name for name in names if not name.startswith(".mmhen/")}
    assert visible == {"a.json", "a.png", "notes.txt", "cage01/mine.png"}
    # 0.1.0 kept no digests of images, so they are set aside.
    assert len(list(released.glob(".mmhen/replaced-1/*/*.png"))) == 12


@pytest.mark.parametrize("name", ["cage01/0000.json", "cage01/0000.png"])
def test_a_file_that_was_changed_in_a_released_folder_is_never_replaced(drawn, released, refused, name):
    (released / name).write_text("a day's work")
    if name.endswith(".json"):
        # Its digest shows the change, even where its time does not.
        os.utime(released / name, (0, 0))
    before = contents(released)
    with refused("user_file", path=released / name):
        convert(drawn, "labelme", released, overwrite=True)
    assert contents(released) == before


def test_a_released_via_project_is_never_replaced(drawn, released, refused):
    with refused("user_file", path=released.parent / "via.json"):
        convert(drawn, "via", released.parent / "via.json", overwrite=True)


def test_a_released_yolo_folder_leaves_nothing_of_its_own_behind(drawn, tmp_path):
    convert(drawn, "yolo", out := tmp_path / "out")
    shutil.rmtree(out / ".mmhen")
    digests = {name: file_digest(out / name) for name in ("mmhen.json", "labels/train/a.txt")}
    (out / ".mmhen-convert").write_text(json.dumps({"version": 1, "labels": digests}))
    convert(drawn, "labelme", out, overwrite=True)
    assert {path.name for path in out.rglob("*") if path.is_file() and ".mmhen" not in path.parts} == {
        "a.json",
        "a.png",
    }


@pytest.mark.parametrize("record", [".mmhen/manifest.json", ".mmhen-convert"])
def test_the_output_of_a_newer_release_is_not_replaced(drawn, released, refused, record):
    if record != ".mmhen-convert":
        convert(drawn, "labelme", released, overwrite=True)
    path = released / record
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"version": 2}))
    with refused("newer_version", path=path):
        convert(drawn, "labelme", released, overwrite=True)


def test_a_kill_leaves_the_earlier_output_whole_and_the_next_run_cleans_up(drawn, tmp_path, mmhen_process):
    convert(drawn, "yolo", out := tmp_path / "out")
    before = contents(out)
    content = json.loads((drawn / "a.json").read_bytes())
    for number in range(300):
        shutil.copy(drawn / "a.png", drawn / f"{number}.png")
        (drawn / f"{number}.json").write_text(json.dumps(content | {"imagePath": f"{number}.png"}))
    arguments = ("convert", drawn, "--to", "yolo", "--out", out, "--overwrite")
    assert mmhen_process(*arguments, kill_when=lambda: any(out.glob(".mmhen/*/new/labels"))).status != 0
    assert before.items() <= contents(out).items()
    assert len(read_labels(out).images) == 1
    convert(drawn, "yolo", out, overwrite=True)
    assert len(read_labels(out).images) == 301
    assert [path.name for path in contents(out / ".mmhen")] == ["manifest.json"]
