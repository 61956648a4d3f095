import math
from datetime import UTC, datetime

import numpy as np
import pytest

from mmhen.errors import InputError
from mmhen.recordings.sheet import match_rows, read_sheet
from mmhen.recordings.time_range import TimeRange
from mmhen.structures.recording import ClockChange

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
    assert (row.file, row.pen, row.start.replace(tzinfo=None), row.birds, row.columns) == (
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
    "headings",
    [
        "File name,Pen no.,Start time (local),No. of hens",
        "Video name,Cage #,Recording start,Number of birds (n)",
        "file,PEN ID,start_local,hens per pen",
    ],
)
def test_headings_are_read_as_people_write_them(tmp_path, headings):
    (row,) = sheet(tmp_path, f"{headings},Age of hens,strain\na.mp4,7,2025-03-14 06:30,30,38,LSL\n")
    assert (row.pen, row.start, row.birds) == ("7", MORNING, 30)
    assert row.columns == {"Age of hens": "38", "strain": "LSL"}


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("brids", "30"),
        ("Hens present", "30"),
        ("strat", "2025-03-14 06:30"),
        ("Recorded at", "14.03.2025 6:30"),
    ],
)
def test_a_column_that_would_be_ignored_is_refused(tmp_path, refused, heading, cell):
    with refused("unknown_name", path=tmp_path / "sheet.csv", naming=heading):
        sheet(tmp_path, f"file,{heading}\na.mp4,{cell}\n")


@pytest.mark.parametrize("day", ["25-03-14", "14-03-25", "25/03/14", "25.03.14"])
def test_a_year_of_two_digits_that_may_be_first_or_last_is_refused(tmp_path, refused, day):
    with refused("ambiguous", where="line 2"):
        sheet(tmp_path, f"file,start\na.mp4,{day} 06:30\n")


@pytest.mark.parametrize("day", ["3/14/25", "14.03.25", "14-Mar-25"])
def test_other_years_of_two_digits_are_read(tmp_path, day):
    assert sheet(tmp_path, f"file,start\na.mp4,{day} 6:30\n")[0].start == MORNING


@pytest.mark.parametrize(
    "text",
    [
        "start\na,2025-03-14T08:30:00+02:00",
        "start\na,2025-03-14 01:30-0500",
        "start\na,2025-03-14 08:30 UTC+2",
        "start\na,2025-03-14T06:30:00.000Z",
        "Start (UTC)\na,2025-03-14 06:30",
    ],
)
def test_offsets_count(tmp_path, text):
    assert sheet(tmp_path, f"file,{text}")[0].start == MORNING.replace(tzinfo=UTC)


def test_an_unknown_time_zone_is_refused_with_the_nearest(tmp_path, refused):
    with refused("unknown_name", where="line 2", naming="Europe/Amsterdam"):
        sheet(tmp_path, "file,time zone\na,amsterdm\n")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_excels_encodings_are_read(tmp_path, encoding):
    (tmp_path / "sheet.csv").write_text("sep=;\nfile;pen\nHühner.mp4;Süd\n", encoding)
    (row,) = read_sheet(tmp_path / "sheet.csv")
    assert (row.file, row.pen) == ("Hühner.mp4", "Süd")


def test_pens_are_told_apart_by_the_places_that_number_them_afresh(tmp_path):
    def pens(text):
        return [row.pen for row in sheet(tmp_path, text)]

    assert pens("file,Room no.,pen\na,A,1\nb,B,1\nc,B,1\n") == [
        "room A pen 1",
        "room B pen 1",
        "room B pen 1",
    ]
    assert pens("file,house,tier,cage\na,1,1,1\nb,1,2,1\nc,2,1,1\n")[1] == "house 1 tier 2 cage 1"
    assert pens("file,room,pen,day\na,A,1,1\nb,A,1,2\nc,B,2,1\n") == ["1", "1", "2"]


def test_a_time_of_day_keeps_to_the_clock_when_it_changes():
    hours = (
        np.array(TimeRange("08:00", "9:00").spans(MORNING, 2 * 86_400, [ClockChange(70_200, 3600)])) / 3600
    )
    assert hours.tolist() == [[1.5, 2.5], [24.5, 25.5]]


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
