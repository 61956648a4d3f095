"""None of these files exists: cameras and clocks come from the names, the headers and the sheet alone."""

from datetime import UTC, datetime, timedelta

import pytest

from mmhen.recordings.cages import cage_of_video
from mmhen.recordings.cameras import Timing, camera_in_name, day_in_name, identify_files, join_videos
from mmhen.recordings.origin import Header
from mmhen.recordings.sheet import match_rows, read_sheet

SIX = datetime(2025, 3, 14, 6)
MINUTE = timedelta(minutes=1)


@pytest.fixture
def identify(tmp_path):
    """Each video lasts `length_s`. `created` has the times in their headers."""

    def run(*names, sheet="", start=None, zone=None, interval_s=None, length_s=60, created=(), unreadable=()):
        files = {name: tmp_path / "footage" / name for name in names}
        rows = {}
        if sheet:
            (tmp_path / "sheet.csv").write_text(sheet)
            rows = match_rows(read_sheet(tmp_path / "sheet.csv"), files.values())
        times = dict(zip(names, created, strict=False))
        videos = [name for name in names if not name.endswith(".png") and name not in unreadable]
        headers = {files[name]: Header(length_s, times.get(name)) for name in videos}
        return identify_files(files, rows, headers, Timing.of(start, zone, interval_s))

    return run


def joined(origins):
    """For each recording, the minutes from its start to each file's. For one in doubt, the problem's code."""
    return [
        group[0].problem.code
        if group[0].problem
        else [(one.start_s - group[0].start_s if one.start else one.time_s or 0) / 60 for one in group]
        for group in join_videos(origins)
    ]


@pytest.mark.parametrize(
    ("name", "camera"),
    [
        ("ch01_20250314063000.mp4", "ch01"),
        ("NVR_ch2_main_20250314063000_20250314070000.dav", "NVR_ch2_main"),
        ("cage_2_20250314_063000_20250314_201205.mp4", "cage_2"),
        ("2025-03-14 06-30-00.mkv", "footage"),
        ("pen3/VID_20250314_063000.mp4", "pen3_VID"),
        ("2025-03-14T06.30.00_cam2.mp4", "cam2"),
        ("2025-03-14_06-30-00_camera_2.mp4", "camera_2"),
        ("2025-03-14_0630_12.mp4", "12"),
        ("2025-03-14/001/dav/06/06.30.00-07.00.00[R][0@0][0].dav", "001_dav"),
        ("2025/03/14/Pen1_00_20250314063000.mp4", "Pen1_00"),
        ("2025/March/pen1_20250314063000.mp4", "pen1"),
        ("20250314AM/pen1-20250314-063000.mp4", "pen1"),
        ("pen1/2025/03/14/063000.mp4", "pen1"),
        ("Pen 1 - 3-14-2025, 6.30.00am.mp4", "Pen 1"),
        ("G4 Pro 3-14-2025, 6.30.00am GMT+1 - 3-14-2025, 6.40.00am GMT+1.mp4", "G4 Pro"),
        ("14.03.2025 06.30.00 stall 2.avi", "stall 2"),
        ("pen_1_14_03_2025_06_30_00.mp4", "pen_1"),
        ("cam_1_2_2025_03_14_06_30_00.mp4", "cam_1_2"),
        ("2025年03月14日06时30分00秒.mp4", "footage"),
        ("pen_1_14Mar2025_06h30.mp4", "pen_1"),
        ("2025-03-14/06/door/30.00.mp4", "door"),
        ("door/20250314/06/30.mp4", "door"),
        ("door/2025031406/30M00S_1741933800.mp4", "door"),
        ("door-1741933800.mp4", "door"),
        ("A250314_063000_063500.mp4", "A"),
        ("door_20250314_0630-0700.mp4", "door"),
        ("20250314_063000/cam1.mp4", "cam1"),
    ],
)
def test_recorders_put_the_start_in_the_name(identify, name, camera):
    (origin,) = identify(name)
    assert (origin.camera, origin.wall_start) == (camera, SIX + 30 * MINUTE)


@pytest.mark.parametrize(
    "names",
    [
        ["GOPR0123.MP4"],
        ["20250231063000.mp4"],
        ["2025-03-14/GH010155.MP4"],
        ["pen_20250314_0001.mp4"],
        ["2025-03-14/0001.mp4", "2025-03-14/0002.mp4"],
        ["2025-03-14/IMG_1234.mp4", "2025-03-14/IMG_1240.mp4"],
        [f"pen_20250314_{number:04}.mp4" for number in range(130)],
    ],
)
def test_a_running_number_is_no_clock_time(identify, names):
    assert not any(origin.start for origin in identify(*names, length_s=600))


@pytest.mark.parametrize(
    "times", [("0000", "0030", "0100"), ("0015", "0045", "0115"), ("0007", "0037", "0107")]
)
def test_a_time_just_after_midnight_is_known_by_its_neighbours(identify, times):
    assert joined(identify(*(f"pen1_20250314_{time}.mp4" for time in times))) == [[0, 30, 60]]


def test_a_still_for_each_minute_is_not_taken_for_a_numbered_series(identify):
    names = [f"20250314_{minute // 60:02}{minute % 60:02}.png" for minute in range(70)]
    assert all(origin.start for origin in identify(*names))


APART = [[0], [0], [0]]


@pytest.mark.parametrize(
    ("form", "minutes", "expected"),
    [
        ("20250314_06{m:02}00_cage_{n}", (0, 0, 0), APART),
        ("2025-03-14_06{m:02}_pen_{n}", (0, 15, 30), APART),
        ("2025-03-14_06{m:02}_pen_{n}", (0, 1, 2), APART),
        ("2025-03-14_06{m:02}_Room 00{n}", (0, 1, 2), APART),
        ("20250314_06{m:02}00_{n}", (0, 0, 0), APART),
        ("20250314_06{m:02}00_4001234{n}", (0, 0, 0), APART),
        ("{n}_20250314_06{m:02}00", (0, 15, 30), APART),
        ("20250314_06{m:02}00_{n}", (0, 1, 2), [[0, 1, 2]]),
        ("{n}_20250314_06{m:02}00", (0, 1, 2), [[0, 1, 2]]),
        ("DJI_2025031406{m:02}00_000{n}_D", (0, 15, 30), [[0, 15, 30]]),
        ("pen1_20250314_06{m:02}00_part{n}", (0, 15, 30), [[0, 15, 30]]),
        ("pen1_20250314_06{m:02}00_part{n}", (0, 0, 0), [[0, 1, 2]]),
        ("ch1_20250314_06{m:02}00_{n}", (0, 15, 30), [[0, 15, 30]]),
        ("room1_20250314_06{m:02}00_{n}", (0, 15, 30), 3 * ["ambiguous"]),
        ("RecM01_20250314_06{m:02}00_6D2880{n}_1A468F{n}", (0, 15, 30), [[0, 15, 30]]),
        ("20250314_06{m:02}00_{n}", (0, 15, 30), 3 * ["ambiguous"]),
        ("20250314_06{m:02}00_Voliere_10{n}", (0, 15, 30), 3 * ["ambiguous"]),
        ("20250314_06{m:02}00_00{n}", (0, 0, 0), 3 * ["ambiguous"]),
    ],
)
def test_files_with_different_numbers_are_joined_only_on_evidence(identify, form, minutes, expected):
    names = [form.format(m=minute, n=number) + ".mp4" for number, minute in enumerate(minutes, 1)]
    assert joined(identify(*names)) == expected


@pytest.mark.parametrize("form", ["{c}_00{n}", "00{n}_{c}", "{c}"])
def test_a_cameras_number_is_told_from_a_running_number_beside_it(identify, form):
    names = [f"20250314_06{n}000_{form.format(c=c, n=n)}.mp4" for c in (1, 2) for n in (1, 2, 3)]
    assert joined(identify(*names)) == 2 * [[0, 10, 20]]


def test_cages_that_are_filmed_in_turn_every_day_are_known_by_coming_again(identify):
    names = [f"202503{day}_06{cage}000_{cage}.mp4" for day in (14, 15) for cage in (1, 2)]
    assert joined(identify(*names)) == 2 * [[0, 1440]]


def test_a_date_that_may_be_either_way_round_is_settled_by_other_files_or_asked_about(identify):
    name = "pen1_03-04-2025_06-00-00.mp4"
    assert joined(identify(name)) == ["ambiguous"]
    assert identify(name, "pen1_03-14-2025_06-00-00.mp4")[0].start == datetime(2025, 3, 4, 6)
    assert identify(name, created=[datetime(2025, 4, 3, 4, tzinfo=UTC)])[0].start == datetime(2025, 4, 3, 6)
    assert identify("Pen 1 - 3-4-2025, 6.00.00pm.mp4")[0].start == datetime(2025, 3, 4, 18)


def test_a_camera_is_a_name_without_its_time_or_a_video_or_a_folder_of_stills(identify):
    names = ["ch1_20250314060000.mp4", "left/2025-03-14/1.png", "left/2025-03-15/1.png", "yard.mp4"]
    names += ["z/cage1_0001.png", "z/cage2_0001.png"]
    assert [origin.camera for origin in identify(*names)] == [
        "ch1",
        "left",
        "left",
        "yard",
        "z/cage1",
        "z/cage2",
    ]


def test_date_folders_are_no_cameras(identify):
    origins = identify("2025-03-14/060000.mp4", "2025-03-15/060000.mp4", "2025-03-16/060000.png")
    assert {origin.camera for origin in origins} == {"footage"}


def test_the_date_may_be_in_the_name_of_the_folder_that_was_given(tmp_path):
    files = {name: tmp_path / "cage1" / "2025-03-14" / name for name in ("060000.png", "060100.png")}
    origins = identify_files(files, {}, {}, Timing())
    assert [(origin.camera, origin.start) for origin in origins] == [("cage1", SIX), ("cage1", SIX + MINUTE)]


def test_numbers_of_stills(identify):
    cameras = identify(*(f"20250314_06{m}000_{c}.png" for m in range(3) for c in (1, 2)))
    burst = identify(*(f"20250314_060000_{n:03}.png" for n in range(9)))
    assert [len({origin.camera for origin in origins}) for origins in (cameras, burst)] == [2, 1]


def test_the_start_in_the_sheet_takes_priority_over_that_in_the_name(identify):
    (origin,) = identify(
        "ch1_20250314060000.mp4", sheet="file,cage,start\nch1_20250314060000,A,2025-03-14 06:01"
    )
    assert (origin.pen, origin.start, origin.source) == ("A", SIX + MINUTE, "sheet")


def test_a_folders_start_times_its_stills_only_with_an_interval(identify, refused):
    stills = ("left/10.png", "left/9.png")
    sheet = "file,start\nleft,2025-03-14 06:00\n"
    assert [origin.start for origin in identify(*stills, sheet=sheet)] == [None, None]
    assert [(origin.name, origin.start) for origin in identify(*stills, sheet=sheet, interval_s=60)] == [
        ("left/9.png", SIX),
        ("left/10.png", SIX + MINUTE),
    ]
    with refused("conflict", option="start"):
        identify(*stills, start=SIX)


def test_videos_are_joined_by_their_camera_and_never_without_a_time(identify):
    names = ["ch1_20250314060000.mp4", "ch1_20250314060100.mp4", "ch2_20250314060000.mp4", "x.mp4", "y.mp4"]
    assert joined(identify(*names)) == [[0, 1], [0], [0], [0]]


@pytest.mark.parametrize("column", ["pen", "camera"])
def test_a_pen_or_a_camera_in_the_sheet_joins_videos_of_any_names(identify, column):
    sheet = f"file,{column},start\na,1,2025-03-14 06:01\nb,1,2025-03-14 06:00\nc,2,2025-03-14 06:00\n"
    groups = join_videos(identify("a.mp4", "b.mp4", "c.mp4", sheet=sheet))
    assert [[origin.name for origin in group] for group in groups] == [["b.mp4", "a.mp4"], ["c.mp4"]]


def test_a_start_corrects_the_recorders_clock_and_keeps_the_pauses(identify):
    origins = identify("ch1_20200101000000.mp4", "ch1_20200101001000.mp4", start=SIX)
    assert [origin.start for origin in origins] == [SIX, SIX + 10 * MINUTE]


def test_numbered_videos_follow_one_another_from_the_start_but_pens_do_not(identify):
    origins = identify("10.mp4", "9.mp4", start=SIX)
    assert [(origin.name, origin.start) for origin in origins] == [("9.mp4", SIX), ("10.mp4", SIX + MINUTE)]
    assert joined(identify("10.mp4", "9.mp4", start=SIX, unreadable=["10.mp4"])) == [[0]]
    assert joined(identify("10.mp4", "9.mp4", start=SIX, unreadable=["9.mp4"])) == ["unreadable"]
    assert joined(identify("pen1_1.mp4", "pen1_2.mp4", "pen2_1.mp4", start=SIX)) == [[0, 1], [0]]


@pytest.mark.parametrize(
    "names", [("a/1.mp4", "b/1.mp4"), ("1.mp4", "ch1_20250314060000.mp4"), ("left.mp4", "right.mp4")]
)
def test_a_sheet_is_asked_for_where_one_start_cannot_place_the_videos(identify, names):
    assert set(joined(identify(*names, start=SIX))) == {"ambiguous"}


@pytest.mark.parametrize(
    "names",
    [("GH010155.MP4", "GH020155.MP4", "GH010156.MP4"), ("GOPR0155.MP4", "GP010155.MP4", "GOPR0156.MP4")],
)
def test_gopro_chapters_follow_their_take(identify, names):
    (recording,) = join_videos(identify(*sorted(names), start=SIX))
    assert [(origin.name, origin.start) for origin in recording] == [
        (name, SIX + number * MINUTE) for number, name in enumerate(names)
    ]
    assert joined(identify(*names)) == [[0, 1], [0]]
    # Every chapter states the start of its take.
    created = [SIX.replace(tzinfo=UTC) + minutes * MINUTE for minutes in (0, 0, 30)]
    assert joined(identify(*names, created=created, start=SIX)) == [[0, 1, 30]]


def test_times_in_headers_count_where_they_put_the_files_one_after_another(identify):
    def with_headers(*seconds, zone=None):
        created = [SIX.replace(tzinfo=UTC) + timedelta(seconds=second) for second in seconds]
        return identify("MVI_0001.mp4", "MVI_0002.mp4", "MVI_0003.mp4", created=created, zone=zone)

    assert joined(with_headers(0, 60, 3600)) == [[0, 1], [0]]
    assert with_headers(0, 60, 120, zone="Europe/Berlin")[0].wall_start == SIX + 60 * MINUTE
    assert not any(origin.start for origin in with_headers(0, 2, 5))  # exported in one go
    exported = [SIX.replace(tzinfo=UTC), SIX.replace(hour=7, tzinfo=UTC)]
    assert not any(origin.start for origin in identify("cut1.mp4", "cut2.mp4", created=exported))
    following_on = [exported[0], exported[0] + MINUTE]
    assert joined(identify("a.mp4", "b.mp4", created=following_on)) == [[0, 1]]


def test_a_header_that_states_the_end_is_known_by_the_files_that_follow_on(tmp_path):
    files = {name: tmp_path / name for name in ("1.mp4", "2.mp4")}
    ends = [Header(60, SIX + MINUTE), Header(300, SIX + 6 * MINUTE)]
    origins = identify_files(files, {}, dict(zip(files.values(), ends, strict=True)), Timing())
    assert [origin.start for origin in origins] == [SIX, SIX + MINUTE]


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize(
    ("times", "minutes"),
    [
        (("015500", "022000", "024500", "021000", "023500", "030000"), 25),
        (("010000", "020000", "020000_1", "030000"), 60),
        (("010000", "020000", "020000 (2)", "030000"), 60),
        (("020000+0200", "023000+0200", "020000+0100", "023000+0100"), 30),
        (("025800", "025900", "020000", "020100"), 1),
        (("023000", "021000", "025000", "033000"), 40),
    ],
)
def test_the_hour_that_autumn_repeats_is_one_recording(identify, times, minutes, zone):
    names = [f"pen1_20251026_{time}.mp4" for time in times]
    (recording,) = join_videos(identify(*names, length_s=60 * minutes, zone=zone))
    assert [origin.name for origin in recording] == names
    assert joined(recording) == [[number * minutes for number in range(len(names))]]


def test_a_camera_that_films_on_through_that_night_has_no_summer_time(identify):
    names = [f"pen1_20251026_0{hour}0000.mp4" for hour in range(5)]
    assert joined(identify(*names, length_s=3600)) == [[0, 60, 120, 180, 240]]


def test_the_hour_that_spring_skips_is_no_gap_where_the_zone_is_known(identify):
    names = ["pen1_20250330_015900.mp4", "pen1_20250330_030000.mp4"]
    assert joined(identify(*names, zone="Europe/Berlin")) == [[0, 1]]
    assert joined(identify(*names, sheet="file,timezone\nfootage,Europe/Berlin")) == [[0, 1]]
    assert joined(identify(*names, zone="Asia/Shanghai")) == [[0, 61]]
    assert joined(identify("a_2025-03-09T01-59-00-0500.mp4", "a_2025-03-09T03-00-00-0400.mp4")) == [[0, 1]]
    sheet = "file,pen,start\na,1,2025-03-30 01:59+01:00\nb,1,2025-03-30 03:00 +02:00"
    assert joined(identify("a.mp4", "b.mp4", sheet=sheet)) == [[0, 1]]


def test_files_that_overlap_on_an_ordinary_night_are_a_question_for_that_camera_alone(identify):
    names = ["a_20250314_020000.mp4", "a_20250314_021000.mp4", "b_20250314_020000.mp4"]
    assert joined(identify(*names, length_s=1800)) == ["conflict", [0]]


def test_labelled_frames_know_their_camera_and_day_by_the_same_rules():
    names = ["2025/03/14/20250314_060000_cage_1.mp4", "cage_1 3-14-2025, 6.00.00am", "cage_1_day3_0007.mp4"]
    assert set(map(camera_in_name, names)) == {"cage_1"}
    days = ["2025/03/14/a.png", "IMG_20250314_060000.jpg", "14Mar2025_7.png"]
    assert set(map(day_in_name, days)) == {"2025-03-14"}


@pytest.mark.parametrize(
    "names",
    [
        ["a_20250330_015900.mp4", "a_20250330_030000.mp4"],
        ["a_20250330_005900.mp4", "a_20250330_020000.mp4"],
        ["a_20250309_015900.mp4", "a_20250309_030000.mp4"],
    ],
    ids=["Berlin", "London", "New York"],
)
def test_without_a_zone_an_hour_that_spring_may_have_skipped_is_a_question(identify, names):
    assert {(one.problem.code, one.problem.option) for one in identify(*names)} == {("ambiguous", "timezone")}
    assert joined(identify(*names, zone="+01:00")) == [[0, 61]]


def test_other_pauses_on_the_day_of_a_clock_change_are_no_question(identify):
    assert joined(identify("a_20250330_115900.mp4", "a_20250330_130000.mp4")) == [[0, 61]]
    assert joined(identify("a_20250330_000000.mp4", "a_20250330_060000.mp4")) == [[0, 360]]


@pytest.mark.parametrize(
    ("names", "day"),
    [
        (["a_140325_060000.mp4"], 14),
        (["a_031425_060000.mp4"], 14),
        (["a_25-03-14_06-00-00.mp4"], 14),
        (["a_14.03.25_06.00.00.mp4"], 14),
        (["a_240325_060000.mp4", "a_250325_060000.mp4"], 24),
        (["a_250320_060000.mp4", "a_250321_060000.mp4"], 20),
        (["a_200325_060000.mp4", "b_140325_060000.mp4"], 20),
        (["20250320/a_200325_060000.mp4"], 20),
    ],
)
def test_the_order_of_a_date_of_six_digits_is_worked_out(identify, names, day):
    first = identify(*names)[0]
    assert (first.camera, first.start, first.problem) == ("a", SIX.replace(day=day), None)


def test_a_date_of_six_digits_that_nothing_settles_is_a_question(identify):
    name = "a_200325_060000.mp4"
    assert joined(identify(name)) == ["ambiguous"]
    (origin,) = identify(name, created=[datetime(2025, 3, 20, 5, tzinfo=UTC)])
    assert (origin.start, origin.problem) == (SIX.replace(day=20), None)


def test_a_start_and_an_end_in_the_folder_of_a_day_are_no_date(identify):
    (origin,) = identify("2025-03-14/121520_123020.mp4")
    assert origin.start == datetime(2025, 3, 14, 12, 15, 20)


@pytest.mark.parametrize(("word", "result"), [("Bucht", ["ambiguous"] * 3), ("video", [[0, 1, 2]])])
def test_files_that_follow_on_are_not_joined_if_their_number_may_be_a_pen(identify, word, result):
    assert joined(identify(*(f"2025-03-14_060{n}_{word}_{n}.mp4" for n in (1, 2, 3)))) == result


@pytest.mark.parametrize(
    ("name", "camera"),
    [
        ("2025-03-14/06/Stall 1.mp4", "Stall 1"),
        ("2025-03-14/06/MVI_0012.mp4", "06_MVI"),
        ("K1_Tag2.mp4", "K1"),
        ("192.168.1.101_01_20250314060000123.mp4", "192.168.1.101_01"),
    ],
)
def test_an_hour_or_a_day_is_no_part_of_the_camera_but_its_address_is(name, camera):
    assert camera_in_name(name) == camera


def test_the_hour_folders_of_one_day_are_no_cages(tmp_path):
    assert cage_of_video("06/K1.mp4", tmp_path / "2025-03-14/06/K1.mp4") == "K1"
