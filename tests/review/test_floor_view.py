import pytest

from mmhen.recordings.floor.points import read_floor_points
from mmhen.review.views.floor import Draft, FloorView, Point
from mmhen.workflows.analyze import analyze


def type_sides(tab, first, second):
    tab.keyboard.type(first)
    tab.keyboard.press("Tab")
    tab.keyboard.type(f"{second}\n")


def test_a_floor_goes_from_the_page_to_an_analysis(open_page, analysis, refused):
    path = analysis / "floor/cage.csv"
    tab = open_page(analysis, "floor")
    for corner in (10, 85), (118, 85), (10, 10), (118, 10):
        tab.click_at(*corner)
    type_sides(tab, "1,8", "1.25")
    tab.locator(".card.bad").wait_for()
    with refused("malformed", path=path):
        analyze(analysis, out=analysis.with_name("again"), floor=path, report=False)
    tab.keyboard.press("Backspace")
    tab.drag((10, 10), (118, 10))
    tab.click_at(10, 10)
    type_sides(tab, "1.8", "1.25")
    tab.get_by_label("Camera's height").fill("2")
    tab.keyboard.press("Enter")
    tab.click_at(64, 47)
    tab.keyboard.press("Escape")
    tab.keyboard.press("Control+z")
    tab.wait_until_saved()
    tab.reload()
    tab.locator(".card.good").wait_for()
    assert tab.get_by_label("y of point 3").input_value() == "1.25"
    points = read_floor_points(path)
    assert points.pixels.ravel() == pytest.approx([10, 85, 118, 85, 118, 10, 10, 10], abs=0.5)
    assert points.metres.tolist() == [[0, 0], [1.8, 0], [1.8, 1.25], [0, 1.25]]
    # The analysis's model is gone, so only its saved detections can have served.
    (analysis.parent / "model.onnx").unlink()
    found = analyze(analysis, out=analysis, floor=path, overwrite=True, report=False).recordings.iloc[0]
    assert (found["floor_area_m2"], found["camera_height_m"]) == pytest.approx((2.25, 2))
    assert path.is_file()


def test_the_page_keeps_a_column_that_a_person_added(analysis, refused):
    (path := analysis / "floor/cage.csv").parent.mkdir()
    path.write_text(text := "x_px,y_px,x_m,y_m,note\n1,2,3,4,the door")
    with refused("user_file", path=path):
        FloorView(analysis).save("cage", Draft([Point(5, 6)]))
    assert path.read_text() == text
