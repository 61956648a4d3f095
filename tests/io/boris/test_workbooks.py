from datetime import time

import openpyxl

from mmhen.io.boris.project import Event, read_boris


def save(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_aggregated_events_in_excel_may_have_numbers_or_times(tmp_path):
    rows = [
        ["Observation id", "Source", "Media duration (s)", "Subject", "Behavior", "Start (s)", "Stop (s)"],
        [7, "player #1:pen1.mp4", 60, "hen1", "preening", 5, 10.25],
        [7, "player #1:pen1.mp4", 60, "hen1", "preening", time(0, 0, 20), "30.000"],
    ]
    [observation] = read_boris(save(tmp_path / "a.xlsx", notes=[["Scored on Monday"]], events=rows))
    assert (observation.name, observation.scored) == ("7", (0, 60))
    assert observation.events == [Event("hen1", "preening", 5, 10.25), Event("hen1", "preening", 20, 30)]


def test_every_sheet_of_tabular_events_is_read(tmp_path):
    header = ["Time", "Behavior", "Status"]
    first = [["Observation id", "pen 1"], [], header, [1, "preening", "START"], [4, "preening", "STOP"]]
    second = [header, [2, "preening", "START"], [3, "preening", "STOP"]]
    observations = read_boris(save(tmp_path / "a.xlsx", a=first, pen2=second))
    assert {one.name: one.events for one in observations} == {
        "pen 1": [Event("", "preening", 1, 4)],
        "pen2": [Event("", "preening", 2, 3)],
    }


def test_a_workbook_of_something_else_is_refused_and_a_bad_row_is_named(tmp_path, refused):
    with refused("unsupported", path=tmp_path / "a.xlsx"):
        read_boris(save(tmp_path / "a.xlsx", pens=[["pen", "birds"], [1, 30]]))
    rows = [["Behavior", "Start (s)", "Stop (s)"], ["preening", 9, 3]]
    with refused("malformed", where="sheet events, row 2"):
        read_boris(save(tmp_path / "a.xlsx", events=rows))
