import json

import numpy as np
import pandas as pd
import pytest

from mmhen.validation.scans.reading import Ethogram, person_counts, read_scans

TIMES = range(10, 600, 60)


@pytest.fixture
def table(trial):
    return trial.scans(TIMES, ["pen1", "pen3"])


def clock(table, form):
    return (pd.Timestamp("2025-03-14 06:00") + pd.to_timedelta(table["time_s"], "s")).dt.strftime(form)


def by_pen(table, **columns):
    return table.assign(pen="Pen 0" + table["file"].str[3], **columns).drop(columns=["file", "time_s"])


FORMS = {
    "a recording": lambda table: table.assign(file=table["file"].str[:4]).rename(
        columns={"file": "Recording"}
    ),
    "a video elsewhere": lambda table: table.assign(
        file="D:\\hens\\" + table["file"].str[:4].str.upper() + ".MP4"
    ),
    "a pen and a clock": lambda table: by_pen(table, time=clock(table, "%d/%m/%Y %H:%M:%S")),
    "a time of day": lambda table: by_pen(table, Time=clock(table, "%I:%M:%S %p")),
    "a date of its own": lambda table: by_pen(table, date="14.3.2025", time=clock(table, "%H:%M:%S")),
    "a time in the video": lambda table: by_pen(table, time=clock(table, "0:%M:%S")),
    "minutes": lambda table: by_pen(table, **{"Time (min)": table["time_s"] / 60}),
    "other headings": lambda table: table.rename(
        columns={"visible": "Hens in view", "preening": "No. preen", "resting": "resting_count"}
    ).assign(scan=range(20), notes="dusty"),
    "no visible": lambda table: table.assign(other=table.eval("visible - preening - resting")).drop(
        columns="visible"
    ),
    "out of sight": lambda table: table.drop(columns="visible").assign(**{"out of sight": 0}),
    "unsure birds": lambda table: table.assign(visible=23, unsure=3),
    "repeated lines": lambda table: pd.concat([table, table[:3]]),
    "a row for each count": lambda table: table.melt(
        ["file", "time_s", "visible"], None, "behaviour", "count"
    ),
    "empty for zero": lambda table: table.replace({"preening": {0: None}}),
    "Excel in Germany": lambda table: (
        "Scans;;\n\n" + table.assign(time_s=table["time_s"] + 0.0).to_csv(sep=";", decimal=",", index=False)
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_gives_the_same_in_any_usual_form(form, table, corrected):
    expected = corrected(table).corrected
    assert expected["corrected_share"].notna().sum() == 6
    pd.testing.assert_frame_equal(corrected(FORMS[form](table)).corrected, expected)


def test_a_workbook_is_read(table, corrected, tmp_path):
    by_pen(table, time=pd.to_datetime(clock(table, "%F %T"))).to_excel(tmp_path / "scans.xlsx", index=False)
    pd.testing.assert_frame_equal(corrected(tmp_path / "scans.xlsx").corrected, corrected(table).corrected)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("file,time_s,visible,preening\npen1,5,20,0.25", "malformed"),
        ("file,time_s,visible,preening\npen1,5,20,21", "malformed"),
        ("file,time_s,visible,preening\npen1,soon,20,2", "malformed"),
        ("file,time_s,preening\npen1,5,2", "malformed"),
        ("file,visible,preening\npen1,20,2", "malformed"),
        ("file,time_s,visible,preening\npen1,5,20,\npen1,9,20,0", "ambiguous"),
        ("file,time,visible,preening\npen1,5,20,2", "ambiguous"),
        ("time_s,visible,preening\n5,20,2", "ambiguous"),
        ('file,time_s,visible,preening\npen1,"1,200",20,2', "ambiguous"),
        ("file;time_s;visible;preening\npen1;500;20;2\npen1;1.200;20;2", "ambiguous"),
        ("file,time_s,visible,preening\npen9,5,20,2", "mismatch"),
        ("pen,time,visible,preening\n1,2025-03-15 06:01,20,2", "mismatch"),
        ("file,time_s,visible,flying\npen1,5,20,2", "mismatch"),
        ("file,time_s,visible,preening\npen1,5,,", "empty"),
    ],
)
def test_a_table_that_cannot_be_read_rightly_is_refused(text, code, corrected, refused, tmp_path):
    with refused(code, path=tmp_path / "scans.csv"):
        corrected(text)


def test_a_count_that_was_not_made_is_no_zero(table, corrected):
    table = table.astype({"resting": object})
    table.loc[:2, "resting"] = "NA"
    assert corrected(table).of(["pen1"])["scans"].tolist() == [10, 7, 7]


def project(path, events, ethogram, **facts):
    """`events` has rows of BORIS by video, and `ethogram` has each code's sets of modifiers."""
    codes = {
        code: {
            "code": code,
            "type": "Point event",
            "modifiers": {str(n): {"name": one} for n, one in enumerate(sets)},
        }
        for code, sets in ethogram.items()
    }
    observations = {
        f"scans of {video}": {
            "type": "MEDIA",
            "file": {"1": [f"C:/videos/{video}.mp4"]},
            "media_info": {"length": {f"C:/videos/{video}.mp4": 600}},
            "events": [[*event, ""] for event in own],
        }
        | facts
        for video, own in events.items()
    }
    path.write_text(json.dumps({"behaviors_conf": codes, "observations": observations}))
    return path


NAMES = ("preening", "resting", "other")
PROTOCOLS = {
    "an event for each bird": (
        dict.fromkeys(NAMES, ()),
        lambda time, birds: [(time, "", NAMES[label], "") for label in birds],
    ),
    "named birds, while the video plays on": (
        dict.fromkeys(NAMES, ("zone",)),
        lambda time, birds: [
            (time + 0.5 * n, f"hen {n}", NAMES[label], "2") for n, label in enumerate(birds)
        ],
    ),
    "a count as a modifier": (
        dict.fromkeys(("preen", "rest", "visible"), ("count",)),
        lambda time, birds: [
            (time, "", code, str(count))
            for code, count in {
                "preen": birds.count(0),
                "rest": birds.count(1),
                "visible": len(birds),
            }.items()
            if count
        ],
    ),
    "a set of modifiers for each count": (
        {"scan": ("Visible", "Preening", "Resting")},
        lambda time, birds: [(time, "", "scan", f"{len(birds)}|{birds.count(0)}|{birds.count(1)}")],
    ),
    "the behaviour as a modifier": (
        {"hen seen": ("behaviour",)},
        lambda time, birds: [(time, "", "hen seen", NAMES[label]) for label in birds],
    ),
}


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_boris_gives_the_same_as_a_table(protocol, trial, table, corrected, tmp_path):
    ethogram, enter = PROTOCOLS[protocol]
    events = {
        pen: [event for time in TIMES for event in enter(time, trial.truth[pen][time].tolist())]
        for pen in ("pen1", "pen3")
    }
    found = corrected(project(tmp_path / "scans.boris", events, ethogram)).corrected
    pd.testing.assert_frame_equal(found, corrected(table).corrected)


def test_an_export_of_boris_gives_the_same_as_a_table(table, corrected):
    rows = table.melt(["file", "time_s"], var_name="Behavior", value_name="Modifier #1")
    rows = rows.rename(columns={"file": "Media file name", "time_s": "Start (s)"})
    rows = rows.assign(
        **{"Stop (s)": rows["Start (s)"], "Behavior type": "POINT", "Observation id": rows.iloc[:, 0]}
    )
    pd.testing.assert_frame_equal(corrected(rows).corrected, corrected(table).corrected)


def test_a_scan_that_was_due_and_has_no_event_had_no_bird(tmp_path):
    events = {"pen1": [(time, "", "preening", "2") for time in (120, 180, 360)]}
    path = project(tmp_path / "scans.boris", events, {"preening": ["n"]}, media_scan_sampling_duration=60)
    assert [scan.counts["preening"] for scan in read_scans(path).scans] == [0, 0, 2, 2, 0, 0, 2, 0, 0, 0]


def test_point_events_that_record_occurrences_are_no_scans(tmp_path, refused):
    events = {"pen1": [(time, "", "preening", "") for time in (12.3, 47.1, 160.8, 201.5, 333.3, 420.9)]}
    with refused("unsupported", path=tmp_path / "pecks.boris"):
        read_scans(project(tmp_path / "pecks.boris", events, {"preening": []}))


def test_pecks_that_were_entered_between_the_scans_are_no_scans(tmp_path):
    events = [(time, "", "preening", str(time // 100)) for time in (100, 200, 300, 500)]
    events += [(400, "", "none", ""), (133.3, "", "peck", ""), (251.7, "", "peck", "")]
    ethogram = {"preening": ["n"], "peck": [], "none": []}
    path = project(tmp_path / "scans.boris", {"pen1": events, "pen2": [(7.7, "", "peck", "")]}, ethogram)
    scans = read_scans(path, ["preening"]).scans
    assert {scan.time_s: scan.counts["preening"] for scan in scans} == {
        100: 1,
        200: 2,
        300: 3,
        400: 0,
        500: 5,
    }


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        (["preening", "resting", "non-nutritive pecking"], 1),
        (["preening", "resting", "Other behaviours"], 5),
        (["preening", "not preening"], 8),
    ],
)
def test_only_a_class_for_all_other_birds_takes_the_behaviours_that_the_model_lacks(
    tmp_path, classes, expected
):
    path = tmp_path / "scans.csv"
    path.write_text(f"time_s,visible,preening,resting,dustbathing,{classes[-1]}\n5,10,2,3,4,1\n")
    counts = person_counts(read_scans(path), Ethogram(classes, classes, True), np.array([10]), {}, "names")
    assert counts.shown[classes[-1]].tolist() == [expected]
