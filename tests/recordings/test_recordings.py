import math
from datetime import datetime

import pytest

from mmhen.errors import InputError
from mmhen.recordings.clock import clock_in_name
from mmhen.recordings.sheet import match_rows, read_sheet
from mmhen.recordings.time_range import TimeRange

MORNING = datetime(2025, 3, 14, 6, 30)


def sheet(tmp_path, text):
    (tmp_path / "sheet.csv").write_bytes(text.encode())
    return read_sheet(tmp_path / "sheet.csv")


@pytest.mark.parametrize(
    "text",
    [
        "file,pen,start,birds,diet\na.mp4,007,2025-03-14 06:30:00,30,oats\n",
        "\ufeffTrial 4;;;;\r\n\r\nFile name;Cage;Start time;Flock size;diet\r\na.mp4;007;14.03.2025 "
        "06:30;30,0;oats\r\n;;;;\r\n",
        "video\tpen\tdate\ttime\thens\tdiet\n a.mp4 \t007\t3/14/2025\t6:30 AM\t30\t oats\n",
        'file, pen, start, birds, diet,\n"a.mp4", "007", 2025-03-14T06:30:00+01:00, 30.0, oats,\n',
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(tmp_path, text):
    (row,) = sheet(tmp_path, text)
    assert (row.file, row.pen, row.start, row.birds, row.columns) == (
        "a.mp4",
        "007",
        MORNING,
        30,
        {"diet": "oats"},
    )


def test_a_date_that_could_be_either_way_round_is_refused_unless_another_line_settles_it(tmp_path, refused):
    text = "file,start\na.mp4,01/02/2025 06:00\n"
    with refused("ambiguous", path=tmp_path / "sheet.csv", where="line 2"):
        sheet(tmp_path, text)
    assert sheet(tmp_path, text + "b.mp4,13/02/2025 06:00\n")[0].start == datetime(2025, 2, 1, 6)


def test_every_bad_line_is_named_at_once(tmp_path):
    with pytest.raises(InputError) as refusal:
        sheet(tmp_path, "file,pen,start,birds\na,A,,many\nb,,,30\nc,A,2025-03-14,30\nd,A,,30\n")
    assert [problem.where for problem in refusal.value.problems] == ["line 2", "line 3", "line 4"]


def test_a_treatment_typed_in_two_cases_is_one(tmp_path):
    rows = sheet(tmp_path, "file,treatment\na,Control\nb,control \n")
    assert [row.columns["treatment"] for row in rows] == ["Control", "Control"]


def test_a_line_may_name_a_folder_or_a_path_of_another_computer(tmp_path, refused):
    rows = sheet(tmp_path, "file,pen\nleft,A\nD:\\trial\\right\\1.mp4,B\nD:\\trial\\back\\1.mp4,C\n")
    files = [tmp_path / folder / "1.mp4" for folder in ("left", "right", "back")]
    assert [row.pen for row in match_rows(rows, files).values()] == ["A", "B", "C"]
    with refused("ambiguous", path=tmp_path / "sheet.csv", where="line 3"):
        match_rows(rows[1:2], files[1:])
    with refused("mismatch", path=tmp_path / "2.mp4"):
        match_rows(rows, [tmp_path / "2.mp4"])


@pytest.mark.parametrize(
    ("name", "camera"),
    [
        ("ch01_20250314063000.mp4", "ch01"),
        ("NVR_ch2_main_20250314063000_20250314070000.dav", "NVR_ch2_main"),
        ("2025-03-14 06-30-00.mkv", ""),
        ("pen3/VID_20250314_063000.mp4", "pen3_VID"),
        ("2025-03-14T06.30.00_cam2.mp4", "cam2"),
        ("2025-03-14/001/dav/06/06.30.00-07.00.00[R][0@0][0].dav", "001_dav"),
    ],
)
def test_recorders_put_the_start_in_the_name(name, camera):
    assert clock_in_name(name) == (MORNING, camera)


@pytest.mark.parametrize(
    "name", ["GOPR0123.MP4", "2025-03-14/0001.mp4", "pen_20250314_0001.mp4", "20250231063000.mp4"]
)
def test_a_running_number_is_no_clock_time(name):
    assert clock_in_name(name) is None


def test_a_time_of_day_cuts_every_day():
    assert TimeRange("08:00", "9:00").spans(MORNING, 2 * 86_400) == [(5400, 9000), (91_800, 95_400)]
    assert TimeRange("22:00", "07:00").spans(MORNING, 86_400) == [(0, 1800), (55_800, 88_200)]


def test_other_cuts_count_from_the_start(refused):
    assert TimeRange("10min", "2025-03-14 07:00").spans(MORNING, 7200) == [(600, 1800)]
    assert (
        TimeRange("00:10:00").spans(MORNING, 7200)
        == TimeRange("0:10:00").spans(None, 7200)
        == [(600, math.inf)]
    )
    with refused("ambiguous", option="since", naming="06:00"):
        TimeRange("06:00").spans(None, 7200)
