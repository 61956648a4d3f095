import json

import pytest
from PIL import Image

from mmhen.io.labels import read_labels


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
    refused = mmhen(*arguments)
    assert (refused.status, "--rename hne=hen" in refused.err) == (2, True)
    assert not (tmp_path / "c.json").exists()
    done = mmhen(*arguments, "--rename", "hne=hen")
    assert (done.status, "a.json, shape 3" in done.out, "Wrote" in done.out) == (0, True, True)
    assert read_labels(tmp_path / "c.json").images[0].instances.labels.tolist() == [1, 1]


@pytest.mark.parametrize(("to", "name"), [("via", "v.json"), ("yolo", "y"), ("labelme", "l")])
def test_an_earlier_output_is_replaced_only_when_asked(mmhen, drawn, tmp_path, to, name):
    arguments = ("convert", drawn, "--to", to, "--out", tmp_path / name)
    assert [mmhen(*arguments, *more).status for more in ((), (), ("--overwrite",))] == [0, 2, 0]


@pytest.mark.parametrize(
    ("to", "name"), [("coco", "a.json"), ("via", "a.png"), ("labelme", "."), ("yolo", "..")]
)
def test_the_inputs_are_never_replaced(mmhen, drawn, to, name):
    before = {path: path.read_bytes() for path in drawn.iterdir()}
    assert mmhen("convert", drawn, "--to", to, "--out", drawn / name, "--overwrite").status == 2
    assert {path: path.read_bytes() for path in drawn.iterdir()} == before


@pytest.mark.parametrize("name", ["a.json", "added.json"])
def test_labels_that_were_corrected_in_the_output_are_never_replaced(mmhen, drawn, tmp_path, name):
    arguments = "convert", drawn, "--to", "labelme", "--out", tmp_path / "out"
    mmhen(*arguments)
    (tmp_path / "out" / name).write_text("a day's work")
    outcome = mmhen(*arguments, "--overwrite")
    assert (outcome.status, name in outcome.err) == (2, True)
    assert (tmp_path / "out" / name).read_text() == "a day's work"


def test_the_output_of_a_newer_release_is_not_replaced(mmhen, drawn, tmp_path):
    arguments = "convert", drawn, "--to", "labelme", "--out", tmp_path / "out"
    mmhen(*arguments)
    marker = tmp_path / "out" / ".mmhen-convert"
    marker.write_text(marker.read_text().replace('"version": 1', '"version": 2'))
    outcome = mmhen(*arguments, "--overwrite")
    assert (outcome.status, "newer mmhen" in outcome.err) == (2, True)
