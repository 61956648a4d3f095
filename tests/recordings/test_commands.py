"""Whole commands on small files."""

import json
import shutil
import zipfile
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pytest

from mmhen.io.thermal import ThermalOptions
from mmhen.io.video.writer import VideoWriter
from mmhen.structures import Instances, Mask
from mmhen.workflows.analyze import analyze
from mmhen.workflows.recordings import recordings
from mmhen.workflows.temperature import temperature

SIZE = (48, 64)
GREYS = ThermalOptions(palette="white-hot", range=(18, 42))


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def picture(rng, size=SIZE, level=200):
    """One bright hen on litter, in the upper left quarter."""
    pixels = rng.integers(20, 90, (*size, 1), np.uint8).repeat(3, axis=2)
    pixels[size[0] // 6 : size[0] // 2, size[1] // 8 : size[1] // 2] = level
    return pixels


def film(name, seconds=4, step_s=0.5, size=SIZE):
    path = Path("footage", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(list(name.encode()))
    with VideoWriter(path, size) as video:
        for time_s in np.arange(0, seconds, step_s):
            video.write(picture(rng, size), time_s)


class Finder:
    classes = ("hen",)
    threshold = 0.5

    def detect(self, frame, min_score=None):
        return Instances.of(frame.pixels.shape[:2], [0], [Mask.from_pixels(frame.pixels[..., 0] > 150)])


def run(out="out", **options):
    return analyze(Finder(), "footage", out, **{"birds": 1, "report": False} | options)


def observed(done):
    return dict(zip(done.budget["recording"], done.budget["observed_s"].round(), strict=True))


def from_tracks(sheet, shares):
    """An analysis of a MOT file of 20 s for each line, in which one bird preens for a share of the time."""
    for number, share in enumerate(shares):
        rows = (f"{frame},1,10,10,20,20,1,-1,-1,-1\n" for frame in range(1, round(100 * share) + 1))
        Path(f"{number}.txt").write_text("".join(rows))
    Path("sheet.csv").write_text(sheet)
    return analyze(None, out="out", recordings="sheet.csv", fps=5, duration_s=20, birds=1, report=False)


def test_the_ready_made_sheet_gives_the_same_result_and_can_be_corrected(mmhen):
    names = ["2025/03/14/ch1_20250314060000.mp4", "2025/03/15/ch1_20250315060007.mp4", "yard.mp4"]
    names += ["GH010155.MP4", "GH020155.MP4", "2025-03-14/060000.mp4", "2025-03-14/060004.mp4"]
    for name in names:
        film(name, 2)
    assert mmhen("recordings", "footage", "--out", "sheets/sheet.csv").status == 0
    plain = run().budget
    listed = analyze(Finder(), out="listed", recordings="sheets/sheet.csv", birds=1, report=False).budget
    assert len(plain) == 4
    pd.testing.assert_frame_equal(listed.drop(columns="camera"), plain)

    sheet = pd.read_csv("sheets/sheet.csv")
    sheet.loc[sheet["file"].str.contains("yard"), ["camera", "start"]] = "ch1", "2025-03-14 07:00"
    sheet.to_csv("sheets/sheet.csv", index=False)
    assert observed(run("corrected", recordings="sheets/sheet.csv"))["ch1"] == 6
    assert mmhen("recordings", "footage", "--out", "sheets/sheet.csv", "--overwrite").codes == ["user_file"]


def test_one_cameras_trouble_does_not_stop_the_others(refused):
    for name in "a_20250314_060000_1.mp4", "a_20250314_061500_2.mp4", "b_20250314_060000.mp4":
        film(name)
    done = run()
    assert observed(done) == {"b_20250314_060000": 4}
    assert [(problem.code, problem.option) for problem in done.unreadable] == [("ambiguous", "recordings")]
    assert [problem.code for problem in recordings("footage", "sheet.csv").problems] == ["ambiguous"]
    assert len(run("answered", recordings="sheet.csv").budget) == 3
    Path("footage/b_20250314_060000.mp4").unlink()
    with refused("ambiguous", option="recordings"):
        run("nothing")


def film_with_headers():
    Path("footage").mkdir()
    for number in range(2):
        with av.open(f"footage/MVI_000{number}.mp4", "w") as container:
            container.metadata["creation_time"] = f"2025-03-14T05:00:0{4 * number}Z"
            stream = container.add_stream("mpeg4", 1, width=SIZE[1], height=SIZE[0])
            for seed in range(4 * number, 4 * number + 4):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(picture(np.random.default_rng(seed)))))
            container.mux(stream.encode())


def test_the_header_of_a_video_gives_its_start():
    film_with_headers()
    (found,) = recordings("footage", timezone="Europe/Berlin").recordings.itertuples()
    assert (found.files, str(found.start), found.start_from) == (2, "2025-03-14 06:00:00", "header")


def test_a_change_of_resolution_gives_one_recording():
    film("ch1_20250314060000.mp4")
    film("ch1_20250314060004.mp4", size=(96, 192))
    shape = {"label": "nest", "shape_type": "rectangle", "points": [[0, 0], [32, 24]]}
    zones = {"shapes": [shape], "imagePath": "a.png", "imageHeight": SIZE[0], "imageWidth": SIZE[1]}
    Path("zones.json").write_text(json.dumps(zones))
    done = run(zones="zones.json")
    assert observed(done) == {"ch1": 8}
    assert done.table("zones").query("zone == 'nest'")["bird_seconds"].round().iloc[0] == 8


def test_the_hour_that_spring_skips_is_not_unobserved():
    film("pen1_20250330_015956.mp4")
    film("pen1_20250330_030000.mp4")
    (row,) = run(timezone="Europe/Berlin").table("recordings").itertuples()
    assert (round(row.observed_s), round(row.unobserved_s)) == (8, 0)


def test_files_that_may_be_footage_are_named():
    film("pen1.mp4")
    Path("footage/pen2.ravi").write_bytes(bytes(100))
    Path("footage/pen3.xyz").write_bytes(bytes(10**6))
    Path("footage/protocol.pdf").write_bytes(bytes(10**6))
    for cautions in run().cautions, recordings("footage").cautions:
        named = [name in " ".join(cautions) for name in ("pen2.ravi", "pen3.xyz", "protocol.pdf")]
        assert named == [True, True, False]


def test_pens_with_one_number_in_two_rooms_are_not_paired():
    from scipy.stats import ttest_ind

    shares = [0.2, 0.5, 0.8, 0.25, 0.56, 0.84]
    lines = [f"{n}.txt,{'AB'[n // 3]},{n % 3 + 1},{'xy'[n // 3]}" for n in range(6)]
    done = from_tracks("\n".join(["file,room,pen,treatment", *lines]), shares)
    differences = done.table("differences").query("measure == 'share'")
    expected = ttest_ind(shares[:3], shares[3:], equal_var=False).pvalue
    assert differences["p"].tolist() == [pytest.approx(expected, abs=0.01)]


@pytest.mark.parametrize(
    ("heading", "cells", "is_clear"),
    [
        ("remark", ("", ""), False),
        ("replicate", ("1", "2"), False),
        ("start", ("2025-03-14 06:00", "2025-03-14 06:00"), False),
        ("start", ("2025-03-14 06:00", "2025-03-21 06:00"), True),
        ("period", ("1", "2"), True),
    ],
)
def test_a_pen_has_two_treatments_only_at_two_times(refused, heading, cells, is_clear):
    lines = [f"{n}.txt,{n % 2},{'xy'[n // 2]},{cells[n // 2]}" for n in range(4)]
    sheet = "\n".join([f"file,pen,treatment,{heading}", *lines])
    if is_clear:
        assert from_tracks(sheet, [0.2, 0.5, 0.3, 0.7]).table("pens")["pen"].nunique() == 2
        return
    with refused("ambiguous", path=Path("sheet.csv").absolute(), option="recordings"):
        from_tracks(sheet, [0.2, 0.5, 0.3, 0.7])


def test_the_sheet_may_be_a_workbook():
    film("a.mp4")
    main = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    relations = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    lines = [["Trial 4"], ["File", "Pen", "No. of hens", "Start time (local)"], ["a.mp4", 7, 30, 45730.25]]

    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        return f'<c s="{int(isinstance(value, float))}"><v>{value}</v></c>'

    rows = "".join(f"<row>{''.join(map(cell, line))}</row>" for line in lines)
    parts = {
        "_rels/.rels": f'<Relationships><Relationship Id="w" Type="{relations}/officeDocument" '
        'Target="xl/workbook.xml"/></Relationships>',
        "xl/workbook.xml": f'<workbook {main} xmlns:r="{relations}"><sheets><sheet name="S" sheetId="1" '
        'r:id="s"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": f'<Relationships><Relationship Id="s" Type="{relations}/worksheet" '
        'Target="worksheets/sheet1.xml"/></Relationships>',
        "xl/styles.xml": f'<styleSheet {main}><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/>'
        "</cellXfs></styleSheet>",
        "xl/worksheets/sheet1.xml": f"<worksheet {main}><sheetData>{rows}</sheetData></worksheet>",
    }
    with zipfile.ZipFile("sheet.xlsx", "w") as workbook:
        for name, content in parts.items():
            workbook.writestr(name, content)
    (row,) = run(recordings="sheet.xlsx").table("recordings").itertuples()
    assert (row.pen, row.birds, str(row.start_time)) == ("7", 30, "2025-03-14 06:00:00")


class RowFinder(Finder):
    LEFTS = range(4, 100, 26)

    def detect(self, frame, min_score=None):
        masks = []
        for left in self.LEFTS:
            pixels = np.zeros(frame.size, bool)
            pixels[6:32, left : left + 20] = True
            masks.append(Mask.from_pixels(pixels))
        return Instances.of(frame.size, [0] * len(masks), masks)


def thermal_film(name, fever_c=0, minutes=10):
    Path("footage").mkdir(exist_ok=True)
    rng = np.random.default_rng(list(name.encode()))
    with VideoWriter(Path("footage", name), (48, 112)) as video:
        for time_s in range(0, 60 * minutes, 20):
            celsius = rng.normal(20, 0.3, (48, 112))
            for left in RowFinder.LEFTS:
                celsius[6:32, left : left + 20] += 10 + fever_c * (left == 30)
                celsius[10:18, left + 6 : left + 14] += 6
            video.write(((celsius - 18) / 24 * 255).astype(np.uint8)[..., None].repeat(3, axis=2), time_s)


def test_three_cages_filmed_at_once_stay_three_and_the_fever_is_found():
    for cage in 1, 2, 3:
        thermal_film(f"20250314_060000_cage_{cage}.mp4", fever_c=3 * (cage == 2))
    done = temperature(RowFinder(), "footage", "out", thermal=GREYS)
    assert set(pd.read_csv("out/temperatures.csv")["cage"]) == {"cage_1", "cage_2", "cage_3"}
    assert done.alerts["cage"].tolist() == ["cage_2"]


def test_clock_times_in_the_tables_follow_the_change_to_summer_time():
    for time in "0330_015956", "0330_030000", "0330_235956", "0331_000000":
        film(f"pen1_2025{time}.mp4")
    done = run(timezone="Europe/Berlin")
    assert done.table("hourly")["start_time"].dt.hour.tolist() == [1, 3, 23, 0]
    days = done.table("daily")
    assert days["start_time"].astype(str).tolist() == ["2025-03-30", "2025-03-31"]
    assert days["observed_s"].round().tolist() == [12, 4]
    assert observed(run("early", timezone="Europe/Berlin", since="03:00", until="04:00")) == {"pen1": 4}


def test_a_redo_knows_the_headers_of_videos_that_are_gone():
    film_with_headers()
    first = run().table("recordings")
    shutil.rmtree("footage")
    again = analyze("out", out="again", report=False).table("recordings")
    assert again["start_time"].tolist() == first["start_time"].tolist() == [pd.Timestamp("2025-03-14 05:00")]


def test_a_command_that_cannot_tell_leaves_a_ready_made_sheet(refused):
    for name in "20250314_060000_1.mp4", "20250314_061500_2.mp4":
        film(name)
    with refused("ambiguous", naming="out_recordings.csv"):
        run()
    with refused("ambiguous", naming="out_recordings_2.csv"):
        temperature(RowFinder(), "footage", "out", thermal=GREYS)
    assert len(run(recordings="out_recordings.csv").budget) == 2


def test_a_fever_that_lasts_over_the_autumn_change_is_one_alert():
    for time in "025600", "020000":
        thermal_film(f"cage1_20251026_{time}.mp4", fever_c=3, minutes=4)
    done = temperature(RowFinder(), "footage", "out", thermal=GREYS, timezone="Europe/Berlin")
    assert len(done.alerts) == 1


def test_the_clock_changes_within_a_thermal_video():
    thermal_film("cage1_20250330_015500.mp4", fever_c=3)
    done = temperature(RowFinder(), "footage", "out", thermal=GREYS, timezone="Europe/Berlin")
    clocks = pd.read_csv("out/frames.csv", parse_dates=["clock"]).set_index("time_s")["clock"]
    assert [str(clocks[time_s].time()) for time_s in (280, 300)] == ["01:59:40", "03:00:00"]
    (alert,) = done.alerts.itertuples()
    assert (pd.Timestamp(alert.start).hour, pd.Timestamp(alert.end).hour) == (1, 3)
    assert alert.duration_s <= 600
