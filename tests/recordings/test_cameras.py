"""None of these files exists: cameras and clocks come from the names and the sheet alone."""

from datetime import datetime, timedelta

import pytest

from mmhen.recordings.cameras import identify_files, join_videos
from mmhen.recordings.sheet import match_rows, read_sheet

SIX = datetime(2025, 3, 14, 6)
MINUTE = timedelta(minutes=1)


@pytest.fixture
def files(tmp_path):
    return lambda *names: {name: tmp_path / name for name in names}


@pytest.fixture
def sheet(tmp_path):
    def read(text):
        (tmp_path / "sheet.csv").write_text(text)
        return read_sheet(tmp_path / "sheet.csv")

    return read


def joined(files, sheet=(), start=None, unreadable=()):
    """The names and starts of each recording's files, which last one minute."""
    rows = match_rows(sheet, files.values()) if sheet else {}
    lengths_s = {path: 60 for name, path in files.items() if name not in unreadable}
    groups = join_videos(files, rows, start, lengths_s)
    return [[(origin.name, origin.start) for origin in group] for group in groups]


def test_a_camera_is_a_name_without_its_time_or_a_video_or_a_folder_of_stills(files):
    origins = identify_files(files("ch1_20250314060000.mp4", "left/1.png", "left/2.png", "yard.mp4"))
    assert [(origin.camera, origin.start) for origin in origins] == [
        ("ch1", SIX),
        ("left", None),
        ("left", None),
        ("yard", None),
    ]


def test_the_start_in_the_sheet_takes_priority_over_that_in_the_name(files, sheet):
    rows = sheet("file,cage,start\nch1_20250314060000.mp4,A,2025-03-14 06:01\n")
    (origin,) = identify_files(files("ch1_20250314060000.mp4"), rows)
    assert (origin.row, origin.pen, origin.named_start, origin.start) == (rows[0], "A", SIX, SIX + MINUTE)


def test_a_folders_start_times_its_stills_only_with_an_interval(files, sheet):
    stills = files("left/10.png", "left/9.png")
    rows = sheet("file,start\nleft,2025-03-14 06:00\n")
    assert [origin.start for origin in identify_files(stills, rows)] == [None, None]
    assert [(origin.name, origin.start) for origin in identify_files(stills, rows, interval_s=60)] == [
        ("left/9.png", SIX),
        ("left/10.png", SIX + MINUTE),
    ]


def test_one_start_is_not_given_to_several_separate_videos(files, refused):
    with refused("conflict", option="start"):
        identify_files(files("a.mp4", "b.mp4"), start=SIX)


def test_videos_are_joined_by_their_camera_and_never_without_a_time(files):
    names = ["ch1_20250314060000.mp4", "ch1_20250314060100.mp4", "ch2_20250314060000.mp4", "x.mp4", "y.mp4"]
    assert joined(files(*names)) == [
        [(names[0], SIX), (names[1], SIX + MINUTE)],
        [(names[2], SIX)],
        [("x.mp4", None)],
        [("y.mp4", None)],
    ]


def test_a_pen_in_the_sheet_joins_videos_of_any_names(files, sheet):
    rows = sheet("file,pen,start\na,1,2025-03-14 06:01\nb,1,2025-03-14 06:00\nc,2,2025-03-14 06:00\n")
    assert joined(files("a.mp4", "b.mp4", "c.mp4"), rows) == [
        [("b.mp4", SIX), ("a.mp4", SIX + MINUTE)],
        [("c.mp4", SIX)],
    ]


def test_a_start_corrects_the_recorders_clock_and_keeps_the_pauses(files):
    names = ["ch1_20200101000000.mp4", "ch1_20200101001000.mp4"]
    assert joined(files(*names), start=SIX) == [[(names[0], SIX), (names[1], SIX + 10 * MINUTE)]]


def test_videos_without_a_time_follow_one_another_from_the_start(files, refused):
    videos = files("10.mp4", "9.mp4")
    assert joined(videos, start=SIX) == [[("9.mp4", SIX), ("10.mp4", SIX + MINUTE)]]
    assert joined(videos, start=SIX, unreadable=["10.mp4"]) == [[("9.mp4", SIX)]]
    with refused("unreadable", path="9.mp4", option="recordings"):
        joined(videos, start=SIX, unreadable=["9.mp4"])


@pytest.mark.parametrize("names", [("a/1.mp4", "b/1.mp4"), ("1.mp4", "ch1_20250314060000.mp4")])
def test_a_sheet_is_asked_for_where_one_start_cannot_place_the_videos(files, refused, names):
    with refused("ambiguous", path=names[0], option="recordings"):
        joined(files(*names), start=SIX)
