import pytest

from mmhen.io.labels.zones import read_zones
from mmhen.workflows.analyze import analyze


def test_zones_go_from_the_page_to_an_analysis(open_page, analysis):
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
    again = analyze(
        analysis, out=analysis.with_name("again"), zones=analysis / "zones/cage.json", report=False
    )
    assert set(again.zones["zone"]) == {"<b>feeder</b>"}
