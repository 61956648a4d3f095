import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

from mmhen.validation.report import AgreementReport
from mmhen.workflows.agree import agree
from mmhen.workflows.analyze import analyze


@pytest.fixture
def analysis(tmp_path):
    """An analysis folder of bouts (track, start, end) and videos (path, offset, length), for each pen."""

    def write(bouts, clips=(("/farm/pen1.mp4", 0, 50),), birds=30, pens=("pen1",)):
        (folder := tmp_path / "analysis").mkdir()
        rows = [(pen, "preening", *bout) for pen in pens for bout in bouts]
        pd.DataFrame(rows, columns=["recording", "behaviour", "track_id", "start_s", "end_s"]).to_csv(
            folder / "bouts.csv"
        )
        seen = [(pen, offset, offset + length) for pen in pens for _, offset, length in clips]
        pd.DataFrame(seen, columns=["recording", "start_s", "end_s"]).to_csv(folder / "observed.csv")
        recordings = [
            {"name": pen, "birds": birds, "clips": [
                dict.fromkeys(("path", "video"), path.replace("pen1", pen))
                | {"offset_s": offset, "length_s": length, "fps": 25, "size": [9, 9], "digest": "0"}
                for path, offset, length in clips
            ]}
            for pen in pens
        ]  # fmt: skip
        rule = {"max_gap_s": 2, "min_bout_s": 1}
        summary = {"version": 1, "settings": rule, "behaviours": ["preening"], "recordings": recordings}
        summary |= {"model": None, "inputs": {"files": {"a": "a"}, "video": None}}
        (folder / "analysis.json").write_text(json.dumps(summary))
        return folder

    return write


def observation(events, videos=None, **facts):
    """Events are a subject, a start, an end and perhaps a code."""
    videos = {"D:\\video\\Pen1.MP4": 50} if videos is None else videos
    marks = [
        [time_s, who, *(code or ["preen"]), "", ""]
        for who, a, b, *code in events
        for time_s in (a, b)
        if time_s is not None
    ]
    kind = "MEDIA" if videos else "LIVE"
    return {
        "type": kind,
        "file": {"1": list(videos)},
        "media_info": {"length": videos},
        "events": marks,
    } | facts


@pytest.fixture
def scoring(tmp_path):
    def write(*only, **observations):
        codes = {code: {"code": code, "type": "State event"} for code in ("preen", "groom", "hidden")}
        project = {"behaviors_conf": codes, "observations": observations or {"am": only[0]}}
        (tmp_path / "scoring.boris").write_text(json.dumps(project))
        return tmp_path / "scoring.boris"

    return write


@pytest.fixture
def figures(monkeypatch):
    """Observed, person's and model's seconds and kappa of each row, without the time that drawing takes."""
    monkeypatch.setattr(AgreementReport, "write", lambda self, folder: None)

    def run(*arguments, **options):
        found = [row.agreement for row in agree(*arguments, overwrite=True, **options).rows]
        return [(one.observed_s, one.person_s, one.model_s, round(one.kappa.value, 3)) for one in found]

    return run


def test_the_command_gives_kappa_bias_and_a_timeline_and_keeps_names_as_text(mmhen, analysis, scoring):
    folder = analysis([(1, 5, 35)])
    file = scoring(**{"=<script>": observation([("Ada", 0, 25)])})
    done = mmhen("agree", folder, file)
    assert done.status == 0 and "0.40" in done.out and "+20.0" in done.out
    (row,) = pd.read_csv(folder / "agreement" / "agreement.csv").itertuples()
    assert (row.observation, row.kappa, row.bias_s, row.bias_percent) == ("'=<script>", 0.4, 5, 20)
    steps = pd.read_csv(folder / "agreement" / "timeline.csv")[["end_s", "person", "model"]]
    assert steps.to_numpy().tolist() == [[5, 1, 0], [25, 1, 1], [35, 0, 1], [50, 0, 0]]
    page = (folder / "agreement" / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page and "data:image/webp" in page
    again = mmhen("agree", folder, file)
    assert (again.status, again.codes, again.problems[0].option) == (2, ["exists"], "overwrite")


def test_an_analysis_agrees_with_its_own_events(tmp_path, figures):
    rows = [
        (frame, 100 * hen)
        for hen, first, last in ((0, 1, 40), (1, 21, 60), (0, 81, 100))
        for frame in range(first, last + 1)
    ]
    (tmp_path / "pen.txt").write_text("".join(f"{frame},-1,{left},0,50,50\n" for frame, left in rows))
    analyze(None, (), tmp_path / "out", detections=tmp_path / "pen.txt", fps=5, birds=30, report=False)
    assert figures(tmp_path / "out", tmp_path / "out" / "events.boris") == [pytest.approx((20, 20, 20, 1))]


def test_only_the_time_that_both_observed_counts(analysis, scoring, figures):
    folder = analysis([(1, 5, 15), (2, 30, 45)])
    file = scoring(
        observation([("Ada", 5, 15), ("Ada", 20, 24, "hidden")], **{"observation time interval": [0, 30]})
    )
    assert figures(folder, file) == [(30, 10, 10, 1)]
    assert figures(folder, file, unseen=["Hidden"], since_s=10) == [(16, 5, 5, 1)]


def test_boris_plays_videos_end_to_end_where_the_recorder_paused(analysis, scoring, figures):
    folder = analysis([(1, 50, 60), (2, 600, 610)], [("a.mp4", 0, 60), ("b.mp4", 600, 60)])
    assert figures(folder, scoring(observation([("Ada", 50, 70)], {"a.mp4": 60, "b.mp4": 60}))) == [
        (120, 20, 20, 1)
    ]
    assert figures(folder, scoring(observation([("Ada", 0, 10)], {"b.avi": 60}))) == [(60, 10, 10, 1)]


def test_a_clip_cut_from_the_video_needs_its_offset(analysis, scoring, figures, refused):
    folder = analysis([(1, 30, 35)])
    for name, option in ("clip.mp4", "observations"), ("pen1.mp4", "offset_s"):
        file = scoring(observation([("Ada", 10, 15)], {name: 20}))
        with refused("mismatch", option=option, naming=name):
            figures(folder, file)
        assert figures(folder, file, offset_s=20) == [(20, 5, 5, 1)]


def test_without_subjects_the_person_scored_whether_any_bird_preens(analysis, scoring, figures):
    assert figures(analysis([(1, 0, 20), (2, 10, 30)]), scoring(observation([("", 0, 30)]))) == [
        (50, 30, 30, 1)
    ]


def test_a_focal_bird_is_not_compared_with_the_whole_flock(analysis, scoring, figures, refused):
    folder = analysis([(track, track, track + 10) for track in range(1, 7)], birds=6)
    file = scoring(observation([("Ada", 3, 13)]))
    with refused("ambiguous", option="scored", naming="6.0"):
        figures(folder, file)
    assert figures(folder, file, scored="focal") == [pytest.approx((50, 10, 10, float("nan")), nan_ok=True)]
    assert figures(folder, file, tracks=[3]) == [(50, 10, 10, 1)]


def test_ten_minutes_scored_of_an_hour_are_not_taken_for_the_hour(analysis, scoring, figures, refused):
    bouts = [(1, start, start + 10) for start in range(0, 3600, 60)]
    folder = analysis(bouts, [("pen1.mp4", 0, 3600)])
    file = scoring(observation([("Ada", *bout[1:]) for bout in bouts[:10]], {"pen1.mp4": 3600}))
    with refused("ambiguous", option="span", naming=550):
        figures(folder, file)
    assert figures(folder, file, until_s=600) == [(600, 100, 100, 1)]
    assert figures(folder, file, span="events") == [(550, 100, 100, 1)]


def test_observations_of_several_pens_are_pooled_and_those_of_other_videos_left(
    analysis, scoring, figures, refused
):
    folder = analysis([(1, 0, 20)], [("/farm/pen1/cam.mp4", 0, 50)], pens=("pen1", "pen2"))
    file = scoring(
        a=observation([("Ada", 0, 20)], {"E:/pen1/cam.mp4": 50}),
        b=observation([("Ada", 0, 30)], {"E:/pen2/cam.mp4": 50}),
        c=observation([("Ada", 0, None)], {"yard.mp4": 50}),
    )
    assert figures(folder, file) == [(50, 20, 20, 1), (50, 30, 20, 0.615), (100, 50, 40, 0.8)]
    with refused("ambiguous", option="observations", naming="cam.mp4"):
        figures(folder, scoring(observation([("Ada", 0, 20)], {"cam.mp4": 50})))


def test_an_observation_for_each_hen_is_one_scoring_and_two_observers_are_two(analysis, scoring, figures):
    folder = analysis([(1, 0, 20), (2, 10, 30)])
    ada = observation([("Ada", 0, 20)])
    assert figures(folder, scoring(a=ada, b=observation([("Bea", 10, 30)]))) == [(50, 40, 40, 1)]
    assert [row[:3] for row in figures(folder, scoring(kim=ada, lee=ada))] == [(50, 20, 40)] * 2


def test_two_codes_for_one_behaviour_count_a_bird_once(analysis, scoring, figures):
    file = scoring(observation([("Ada", 0, 15), ("Ada", 10, 20, "groom")]))
    names = {"preen": "preening", "groom": "preening"}
    assert figures(analysis([(1, 0, 20)]), file, behaviours=names) == [(50, 20, 20, 1)]


def test_a_state_that_was_never_stopped_is_refused_only_if_it_is_compared(
    analysis, scoring, figures, refused
):
    folder = analysis([(1, 0, 20)])
    assert figures(folder, scoring(observation([("Ada", 0, 20), ("Ada", 9, None, "groom")]))) == [
        (50, 20, 20, 1)
    ]
    with refused("malformed", naming="30.000"):
        figures(folder, scoring(observation([("Ada", 0, 20), ("Ada", 30, None)])))


def test_scan_samples_are_not_taken_for_durations(analysis, scoring, figures, refused):
    with refused("unsupported", naming='"am"'):
        figures(analysis([(1, 0, 20)]), scoring(observation([("Ada", 0, 20)], {}, scan_sampling_time=10)))


def test_a_live_scoring_by_the_time_of_day_is_not_taken_to_start_with_the_video(
    analysis, scoring, figures, refused
):
    folder = analysis([(1, 10, 30)])
    file = scoring(observation([("Ada", 21_610, 21_630)], {}, start_from_current_time=True))
    with refused("missing_option", option="offset_s"):
        figures(folder, file)
    assert figures(folder, file, offset_s=-21_600)[0][:3] == (20, 20, 20)


def test_detections_that_end_before_their_video_are_compared_as_far_as_they_go(analysis, scoring, figures):
    folder = analysis([(1, 0, 10)], [("pen1.mp4", 0, 20)])
    summary = json.loads((folder / "analysis.json").read_text())
    summary["recordings"][0]["clips"][0]["path"] = "yolo.txt"
    (folder / "analysis.json").write_text(json.dumps(summary))
    assert figures(folder, scoring(observation([("Ada", 0, 10)]))) == [(20, 10, 10, 1)]


def test_each_flag_reaches_the_comparison(mmhen, analysis, scoring, figures):
    folder = analysis([(3, 10, 20), (4, 0, 50)])
    file = scoring(observation([("Ada", 8, 18, "groom"), ("Ada", 30, 34, "hidden")]))
    flags = ["--behavior", "groom=preening", "--observation", "am=pen1", "--track", "3,7", "--track", "9"]
    flags += ["--scored", "focal", "--span", "video", "--from", "0:00:05", "--to", "40s", "--offset", "2"]
    assert mmhen("agree", folder, file, *flags, "--unseen", "hidden", "--out", folder / "ada").status == 0
    summary = json.loads((folder / "ada" / "agreement.json").read_text())
    assert summary["behaviours"] == {"preening": ["groom"]}
    assert summary["settings"] == {
        "scored": "focal",
        "tracks": ["3", "7", "9"],
        "span": "video",
        "since_s": 5,
        "until_s": 40,
        "offset_s": 2,
        "unseen": ["hidden"],
    }


@pytest.mark.parametrize(
    ("flag", "text", "code", "option"),
    [
        ("--behaviour", "groom", "invalid_value", "behaviours"),
        ("--behaviour", "fly=preening", "unknown_name", "behaviours"),
        ("--observation", "pm", "unknown_name", "observations"),
        ("--unseen", "away", "unknown_name", "unseen"),
        ("--scored", "some", "invalid_value", "scored"),
        ("--from", "soon", "invalid_value", "since_s"),
        ("--to", "0", "invalid_value", "until_s"),
        ("--offset", "nan", "invalid_value", "offset_s"),
    ],
)
def test_a_wrong_flag_is_named_and_nothing_is_written(mmhen, analysis, scoring, flag, text, code, option):
    folder = analysis([(1, 0, 20)])
    done = mmhen("agree", folder, scoring(observation([("Ada", 0, 20)])), flag, text)
    assert [(problem.code, problem.option) for problem in done.problems] == [(code, option)]
    assert flag in done.err and not (folder / "agreement").exists()


def test_a_suggested_flag_can_be_pasted(mmhen, analysis, scoring):
    file = scoring(**{"day 1": observation([("Ada", 0, 20)], {"clip.mp4": 50})})
    assert '--observation "day 1=pen1"' in mmhen("agree", analysis([(1, 0, 20)]), file).err


def test_neither_the_analysis_nor_another_folder_is_taken_for_the_output(
    analysis, scoring, refused, tmp_path
):
    folder = analysis([(1, 0, 20)])
    file = scoring(observation([("Ada", 0, 20)]))
    with refused("holds_input", path=folder):
        agree(folder, file, folder, overwrite=True)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "report.html").write_text("mine")
    with refused("not_our_output", path=tmp_path / "mine"):
        agree(folder, file, tmp_path / "mine", overwrite=True)


@pytest.fixture(params=["this version", "0.1.0"])
def earlier(request, tmp_path):
    """An analysis with an agreement folder in it."""
    shutil.unpack_archive(Path(__file__).parents[1] / "stored" / "0.1.0.zip", tmp_path)
    folder = tmp_path / "analysis"
    if request.param == "0.1.0":
        for path in (folder / "agreement").rglob("*"):
            os.utime(path, (1e9, 1e9))
    else:
        shutil.rmtree(folder / "agreement")
        agree(folder, folder / "events.boris")
    return folder


def test_overwrite_replaces_the_results_and_keeps_what_a_person_added(earlier, refused):
    added = [earlier / "agreement" / name for name in ("notes.txt", "figures/timeline_for_paper.png")]
    for path in added:
        path.write_text("mine")
    with refused("exists", option="overwrite"):
        agree(earlier, earlier / "events.boris")
    agree(earlier, earlier / "events.boris", until_s=2, overwrite=True)
    assert [path.read_text() for path in added] == ["mine", "mine"]
    assert pd.read_csv(earlier / "agreement" / "timeline.csv")["end_s"].max() == 2


def test_overwrite_does_not_replace_a_table_that_a_person_changed(earlier, refused):
    table = earlier / "agreement" / "agreement.csv"
    table.write_text("mine")
    with refused("user_file", path=table):
        agree(earlier, earlier / "events.boris", overwrite=True)
    assert table.read_text() == "mine"
