import json
import shlex
from dataclasses import replace

import numpy as np
import pytest

from mmhen import load_analysis
from mmhen.io.labels.zones import read_zones
from mmhen.review.zone_file import Zone, ZoneFile
from mmhen.structures import Size

SIZE = Size(80, 100)
TRIANGLE = [(0, 0), (40, 0), (0, 40)]


def test_zones_go_from_the_page_to_an_analysis(open_page, analysis, mmhen):
    tab = open_page(analysis, "zones")
    for corner in (10, 10), (70, 10), (10, 50), (10, 10):
        tab.click_at(*corner)
    tab.keyboard.type("<b>feeder</b>\n")
    tab.drag((70, 10), (90, 10))
    tab.keyboard.press("x")
    tab.drag((90, 60), (120, 80))
    tab.drag((20, 70), (40, 90))
    tab.keyboard.press("Control+z")
    tab.wait_until_saved()
    areas = {name: zone.area for name, zone in read_zones(analysis / "zones/cage.json", None).items()}
    assert areas == pytest.approx({"<b>feeder</b>": 80 * 40 / 2, "exclude": 30 * 20}, rel=0.05)
    assert tab.get_by_label("Name of the zone").input_value() == "<b>feeder</b>"
    command = shlex.split(tab.inner_text("aside code"))
    assert mmhen(*command[1:], "--no-report").status == 0
    assert set(load_analysis(analysis).zones["zone"]) == {"<b>feeder</b>"}
    assert (analysis / "zones/cage.json").exists()


@pytest.fixture
def file(tmp_path):
    return ZoneFile(tmp_path / "zones/pen.json", SIZE, lambda: np.zeros((*SIZE, 3), np.uint8))


def test_what_a_person_drew_in_labelme_stays(file):
    file.put(Zone("a", "feeder", TRIANGLE))
    content = json.loads(file.path.read_text("utf-8"))
    drawn = [
        content["shapes"][0] | {"label": "Ignore"},
        {"label": "perch", "shape_type": "rectangle", "points": [[50, 50], [70, 60]], "description": "new"},
        {"label": "lamp", "shape_type": "circle", "points": [[80, 20], [90, 20]]},
    ]
    file.path.write_text(json.dumps(content | {"shapes": content["shapes"] + drawn}), "utf-8")
    feeder, copy, perch, _ = file.zones()
    assert copy.name == "exclude" and copy.id != feeder.id
    file.put(Zone(perch.id, "roost", perch.points))
    file.remove(copy.id)
    areas = {name: zone.area for name, zone in read_zones(file.path, SIZE).items()}
    assert areas == pytest.approx({"feeder": 800, "roost": 200, "lamp": 314}, rel=0.03)
    assert json.loads(file.path.read_text("utf-8"))["shapes"][1]["description"] == "new"


def test_the_zones_of_an_analysis_are_the_start_and_their_file_is_not_changed(file):
    file.put(Zone("a", "feeder", TRIANGLE))
    before = file.path.read_bytes()
    later = replace(file, path=file.path.with_name("later.json"), earlier=file.path)
    later.put(Zone("b", "perch", [(50, 50), (70, 50), (70, 60)]))
    zones = read_zones(later.path, SIZE)
    assert list(zones) == ["feeder", "perch"] and zones["feeder"].area == pytest.approx(800, rel=0.03)
    assert file.path.read_bytes() == before


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"shapes": None}, "malformed"),
        ({"shapes": [{"label": "a", "points": [[1, "x"]]}]}, "malformed"),
        ({"shapes": [{"label": "a", "points": TRIANGLE, "shape_type": "cloud"}]}, "unsupported"),
        ({"imageWidth": 50}, "mismatch"),
        ({"mmhen": {"version": 99}}, "newer_version"),
    ],
)
def test_a_file_that_does_not_fit_is_never_replaced(file, refused, change, code):
    file.put(Zone("a", "feeder", TRIANGLE))
    file.path.write_text(text := json.dumps(json.loads(file.path.read_text("utf-8")) | change), "utf-8")
    with refused(code, path=file.path):
        file.remove("a")
    assert file.path.read_text("utf-8") == text
