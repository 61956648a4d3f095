"""The arguments arrive as a shell on Windows, or a Python program, gives them: with their wildcards."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

from mmhen.evaluation.options import ScoreOptions
from mmhen.evaluation.rows import name_rows
from mmhen.io.image import write_image
from mmhen.options import as_paths
from mmhen.recordings.media import find_media
from mmhen.workflows.analyze_settings import Settings
from mmhen.workflows.convert import convert
from mmhen.workflows.reproduce.options import ReproduceOptions


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def touch(*names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def expanded(pattern):
    return [path.as_posix() for path in as_paths(pattern)]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.mp4", ["a1.mp4", "a2.mp4", "a[1].mp4"]),
        ("a?.mp4", ["a1.mp4", "a2.mp4"]),
        ("a[2-9].mp4", ["a2.mp4"]),
        ("day*/b.mp4", ["day1/b.mp4", "day[1]/b.mp4"]),
        ("day1/**/*.mp4", ["day1/b.mp4", "day1/pen/c.mp4"]),
        ("a[1].mp4", ["a[1].mp4"]),
        ("a[1].*", ["a[1].mp4"]),
        ("day[1]/*.mp4", ["day[1]/b.mp4"]),
        ("none*.mp4", ["none*.mp4"]),
    ],
)
def test_wildcards_match_as_in_a_shell_and_real_names_come_first(pattern, expected):
    touch("a2.mp4", "a1.mp4", "a[1].mp4", "._a1.mp4", "day1/b.mp4", "day[1]/b.mp4", "day1/pen/c.mp4")
    assert expanded(pattern) == expected
    assert as_paths(Path(pattern).absolute()) == [Path(name).absolute() for name in expected]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows no such name")
def test_a_file_may_have_a_star_in_its_name():
    touch("a*.mp4", "ab.mp4")
    assert expanded("a*.mp4") == ["a*.mp4"]


def test_the_command_line_and_python_take_label_files_by_wildcard(mmhen, refused):
    for name in "a", "b":
        write_image(Path(f"day_{name}/{name}.png"), np.zeros((32, 32, 3), np.uint8))
        shape = {"label": "hen", "points": [[2, 2], [20, 2], [20, 20]]}
        content = {"shapes": [shape], "imagePath": f"{name}.png"}
        Path(f"day_{name}/{name}.json").write_text(json.dumps(content))
    assert mmhen("convert", "day_*/*.json", "--to", "coco", "--out", "all.json").status == 0
    assert len(json.loads(Path("all.json").read_bytes())["images"]) == 2
    assert len(convert("day_?", to="coco", out="again.json").images) == 2
    with refused("not_found", path="night*"):
        convert("night*", to="coco", out="none.json")


def test_a_wildcard_passes_over_what_is_no_footage(refused):
    touch("pen/a.jpg", "pen/Thumbs.db", "pen/notes.txt")
    assert list(find_media(as_paths(Settings(None, "pen/*").videos))) == ["a.jpg"]
    for given in "pen/*.txt", ["pen/a.jpg", "pen/notes.txt"]:
        with refused("unsupported", path=Path("pen/notes.txt")):
            find_media(as_paths(given))


def test_an_option_for_one_path_takes_one_match(refused):
    touch("yolo_1.json", "labels_1.json", "labels_2.json")
    assert ScoreOptions("yolo*.json", "labels_1.json").results == Path("yolo_1.json")
    named = ReproduceOptions("caged_ir", data="data", results={"YOLO": "yolo*"}).results
    assert named == {"YOLO": Path("yolo_1.json")}
    with refused("ambiguous", option="data"):
        ScoreOptions("yolo_1.json", "labels*.json")


def test_an_output_is_never_a_match_of_its_name():
    touch("pen1/report.html")
    assert Settings("hens.onnx", "a.mp4", out="pen[1]").out == Path("pen[1]")


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    for name in "HOME", "USERPROFILE":
        monkeypatch.setenv(name, str(tmp_path / "home"))
    touch("home/a.mp4")
    settings = Settings("hens.onnx", "~/*.mp4", out="~/pen1")
    assert [*settings.videos, settings.out] == [tmp_path / "home/a.mp4", tmp_path / "home/pen1"]


def test_the_rows_of_a_comparison_take_wildcards():
    touch("lr=1_a.json", "lr=1_b.json")
    assert list(name_rows("lr=1_*.json")) == ["lr=1_a", "lr=1_b"]
    assert name_rows(["YOLO=*.json"]) == {"YOLO": [Path("lr=1_a.json"), Path("lr=1_b.json")]}
