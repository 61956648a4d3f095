"""Parts of a bird, spot readings, and what may be called a head."""

import json
from importlib import import_module

import numpy as np
import pandas as pd
import pytest

from mmhen.io.image import write_image
from mmhen.io.thermal import ThermalOptions
from mmhen.io.thermal.ocr import has_ocr
from mmhen.simulate.cage_footage import with_bar
from mmhen.simulate.cages import colourise
from mmhen.temperature.regions import is_body_part, is_head
from mmhen.workflows.temperature import temperature

SIZE = (80, 200)
HEN = ("hen", (10, 10, 60, 60))
MATE = ("hen", (100, 10, 150, 60))
EYE = ("eye", (16, 16, 20, 20))
FOOT = ("Left foot", (30, 58, 38, 70))


def scene(left=10):
    """Two hens of 30 °C. The first has an eye of 37, a hotter bare patch, and a foot below her outline."""
    celsius = np.full(SIZE, 20, np.float32)
    celsius[10:60, 10:60] = 30
    celsius[16:20, 16:20] = 37
    celsius[40:48, 40:48] = 39
    celsius[58:70, 30:38] = 26
    celsius = np.roll(celsius, left - 10, axis=1)
    celsius[10:60, 100:150] = 30
    celsius[16:20, 106:110] = 36
    return celsius


def write_labels(folder, shapes, zoom=1, name="a"):
    shapes = [
        {
            "label": label,
            "shape_type": "rectangle" if len(place) == 4 else "point",
            "points": (zoom * np.reshape(place, (-1, 2))).tolist(),
        }
        for label, place in shapes
    ]
    size = {"imageHeight": zoom * SIZE[0], "imageWidth": zoom * SIZE[1]}
    (folder / f"{name}.json").write_text(json.dumps({"shapes": shapes, "imagePath": f"{name}.png", **size}))


@pytest.fixture
def measure(tmp_path):
    def run(*shapes, zoom=1):
        (folder := tmp_path / "in").mkdir()
        np.save(folder / "a.npy", scene())
        write_labels(folder, shapes, zoom)
        temperature(None, folder, tmp_path / "out", labels=folder)
        return pd.read_csv(tmp_path / "out/temperatures.csv")

    return run


@pytest.mark.parametrize("zoom", [1, 3])
def test_parts_and_points_are_columns_of_their_bird(measure, tmp_path, zoom):
    points = [("comb", (107.5, 17.5)), ("wall", (180, 70))]
    birds = measure(EYE, HEN, FOOT, ("Brustfleck", (40, 40, 48, 48)), MATE, *points, zoom=zoom)
    assert birds[["category", "group"]].to_numpy().tolist() == [["hen", False]] * 2
    first = birds.iloc[0]
    assert (first.eye_mean_c, first.left_foot_mean_c, first.brustfleck_max_c) == (37, 26, 39)
    assert birds.comb_spot_c.tolist() == pytest.approx([np.nan, 36], nan_ok=True)
    assert (birds.hottest_c.tolist(), birds.head_c.tolist()) == ([39, 36], [37, 36])
    assert birds.head_vs_mates_c.tolist() == [1, -1]
    regions = pd.read_csv(tmp_path / "out/regions.csv").set_index("name")
    assert regions.bird.fillna(0).to_dict() == {
        "eye": 1,
        "Left foot": 1,
        "Brustfleck": 1,
        "comb": 2,
        "wall": 0,
    }
    assert regions.mean_c["wall"] == 20


def test_the_hottest_region_is_not_called_the_head(measure):
    birds = measure(HEN, MATE, FOOT)
    assert birds.hottest_c.tolist() == [39, 36]
    assert birds[["head_c", "head_vs_mates_c", "head_vs_background_c"]].isna().all(axis=None)


def test_parts_without_a_bird_are_compared_only_with_their_own_kind(measure):
    birds = measure(EYE, FOOT, ("eye", (106, 16, 110, 20))).sort_values(["category", "left"])
    assert birds.hottest_vs_mates_c.tolist() == pytest.approx([np.nan, 1, -1], nan_ok=True)
    assert birds.head_c.tolist() == pytest.approx([np.nan, 37, 36], nan_ok=True)
    assert not birds.group.any()


@pytest.mark.parametrize(("outer", "inner"), [("huddle", "母鸡"), ("hen", "chick"), ("cage", "Huhn")])
def test_a_bird_inside_a_larger_shape_stays_a_bird(measure, outer, inner):
    assert inner in measure((outer, (2, 2, 160, 70)), (inner, HEN[1])).category.tolist()


def test_points_alone_are_spot_readings(measure, tmp_path):
    assert measure(("eye", (17, 17))).empty
    assert pd.read_csv(tmp_path / "out/regions.csv").mean_c.tolist() == [37]


def test_a_behaviour_is_no_part_of_the_body():
    assert not any(map(is_body_part, ["wing flapping", "head_down", "Chicken-half", "hen"]))
    assert all(map(is_head, ["Eyes", "chicken_head", "comb 2", "鸡冠"]))
    assert not is_head("beak")


def test_labels_on_a_sequence_hold_only_while_the_bird_keeps_her_place(tmp_path):
    (folder := tmp_path / "in").mkdir()
    lines = []
    for second, celsius in enumerate([scene(), scene() + 3, scene(25), scene(150)]):
        lines += ["", f"absolute time:2025/03/14 06:00:0{second}"]
        lines += [",".join(f"{value:.1f}" for value in row) for row in celsius]
    (folder / "a.csv").write_text("\n".join(lines))
    write_labels(folder, [HEN, EYE])
    temperature(None, None, tmp_path / "out", labels=folder)
    birds = pd.read_csv(tmp_path / "out/temperatures.csv")
    assert birds.time_s.tolist() == [0, 1, 2, 3]
    assert birds.clock[1].startswith("2025-03-14 06:00:01")
    assert birds.median_c.tolist() == pytest.approx([30, 33, np.nan, np.nan], nan_ok=True)
    assert birds.eye_mean_c.tolist() == pytest.approx([37, 40, np.nan, np.nan], nan_ok=True)


@pytest.fixture
def pictures(tmp_path):
    """The bar of the first has lost its labels."""
    (folder := tmp_path / "in").mkdir()
    picture = with_bar(colourise(scene().repeat(2, axis=0).repeat(2, axis=1), (18, 41)), (18, 41))
    without_labels = picture.copy()
    without_labels[:22, -50:] = without_labels[131:, -50:] = picture[0, 0]
    for name, pixels in ("a", without_labels), ("b", picture):
        write_image(folder / f"{name}.png", pixels)
        write_labels(folder, [HEN], 2, name)
    return folder


@pytest.mark.skipif(not has_ocr(), reason="needs the ocr extra")
def test_a_contradicted_range_is_used_for_none_of_that_cameras_pictures(refused, pictures, tmp_path):
    with refused("mismatch", path=pictures / "b.png", option="range"):
        temperature(None, None, tmp_path / "out", labels=pictures, thermal=ThermalOptions(range=(25, 45)))
    assert not (tmp_path / "out").exists()


def test_without_ocr_the_results_say_that_the_range_is_unchecked(pictures, tmp_path, monkeypatch):
    for module in "io.thermal.overlay", "io.thermal.colourised", "workflows.temperature":
        monkeypatch.setattr(import_module(f"mmhen.{module}"), "has_ocr", lambda: False)
    done = temperature(None, None, tmp_path / "out", labels=pictures, thermal=ThermalOptions(range=(18, 41)))
    (note,) = (note for note in done.notes if "rapidocr" in note)
    assert note in json.loads((tmp_path / "out/temperature.json").read_text("utf-8"))["cautions"]
