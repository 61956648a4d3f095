import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mmhen.errors import InputError
from mmhen.imaging.zones import Zone
from mmhen.io.image import write_image
from mmhen.io.thermal import Reference, ThermalOptions, reasons
from mmhen.io.thermal.colourised import Estimator
from mmhen.io.video.writer import VideoWriter
from mmhen.jobs import chunks
from mmhen.progress import notice
from mmhen.simulate.cages import Cage, colourise
from mmhen.structures import Instances, Mask, Size
from mmhen.structures.thermal import grey_picture
from mmhen.temperature import jobs
from mmhen.temperature.options import AlertRules
from mmhen.temperature.report.page import NO_DIAGNOSIS
from mmhen.workflows.temperature import temperature

SIZE = Size(48, 160)
LEFTS = range(4, 150, 26)
COLOURS = ThermalOptions(palette="white-hot", range=(18, 42))


def scene(fever_c=0.0, drift_c=0.0):
    """Six hens of 30 °C with heads of 38, above a feeder of 41.5. The second may have a fever."""
    celsius = np.full(SIZE, 20, np.float32)
    celsius[40:] = 41.5
    for left in LEFTS:
        celsius[6:32, left : left + 20] = 30
        celsius[10:18, left + 6 : left + 14] = 38
    celsius[6:32, LEFTS[1] : LEFTS[1] + 20] += fever_c
    return celsius + drift_c


def labelme(path, image, shapes, size=SIZE):
    shapes = [
        {"label": label, "shape_type": "rectangle", "points": [box[:2], box[2:]]} for label, box in shapes
    ]
    content = {"shapes": shapes, "imagePath": image, "imageHeight": size[0], "imageWidth": size[1]}
    path.write_text(json.dumps(content), encoding="utf-8")
    return path


def hens(last="hen"):
    return [("hen" if left < LEFTS[-1] else last, (left, 6, left + 20, 32)) for left in LEFTS]


def files_of(folder):
    """Without the chunks, whose ends depend on the machine's speed, and without their manifest."""
    paths = (path for path in folder.rglob("*") if not path.match("readings/*/*_*.json.gz"))
    return {
        path.relative_to(folder): path.is_file() and path.read_bytes()
        for path in paths
        if path.name != "manifest.json"
    }


class Finder:
    classes = ("hen",)
    threshold = 0.5

    def __init__(self, dies_at=None):
        self.calls = 0
        self.dies_at = dies_at

    def detect(self, frame, min_score=None):
        if self.calls == self.dies_at:
            raise KeyboardInterrupt
        self.calls += 1
        return Instances.of(SIZE, [0] * 6, [Mask.from_pixels(np.ones((26, 20)), left, 6) for left in LEFTS])


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """Twenty minutes with a drifting camera, and a fever from the fifth to the fifteenth."""
    path = tmp_path_factory.mktemp("footage") / "cam1_20250314_060000.mp4"
    with VideoWriter(path, SIZE) as writer:
        for time_s in range(0, 1200, 20):
            celsius = scene(2 * (300 <= time_s < 900), np.sin(time_s / 200))
            writer.write(grey_picture(celsius, COLOURS.range), time_s)
    return path


@pytest.fixture
def stills(tmp_path):
    (folder := tmp_path / "stills").mkdir()
    for name, fever_c in (("a", 0), ("b", 2)):
        np.save(folder / f"{name}.npy", scene(fever_c))
        labelme(folder / f"{name}.json", f"{name}.png", hens("Chicken-few"))
    return folder


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("mmhen.temperature.report.page.TemperaturePage.add_timeline", lambda *_: None)


def test_labelled_matrices_give_a_row_a_bird_and_a_huddle_stays_a_group(mmhen, stills, tmp_path):
    outcome = mmhen("temperature", stills, "--labels", stills, "--margin", 0, "--out", tmp_path / "out")
    assert outcome.status == 0
    rows = pd.read_csv(tmp_path / "out/temperatures.csv").query("file_name == 'b.npy'")
    assert rows.hottest_c.tolist() == [38, 40, 38, 38, 38, 38]
    assert rows.mean_c.iloc[0] == pytest.approx(30 + 8 * 64 / 520, abs=0.01)
    assert rows.hottest_vs_mates_c.tolist() == pytest.approx([0, 2, 0, 0, 0, np.nan], nan_ok=True)
    assert rows.hottest_vs_background_c.iloc[1] == 20
    assert rows.group.tolist() == [False] * 5 + [True]
    assert set(rows.method) == {"radiometric"}
    assert pd.read_csv(tmp_path / "out/alerts.csv").empty
    assert "--interval" in outcome.out
    assert NO_DIAGNOSIS in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_a_fever_in_colourised_video_is_one_alert_with_its_track_time_and_picture(video, tmp_path):
    done = temperature(Finder(), [video], tmp_path / "out", thermal=COLOURS)
    (alert,) = pd.read_csv(tmp_path / "out/alerts.csv").itertuples()
    assert (alert.kind, alert.cage, alert.track_id, alert.method) == ("bird_warm", "cam1", 2, "estimated")
    assert (alert.start_s, alert.end_s, alert.start[:19]) == (300, 880, "2025-03-14 06:05:00")
    assert alert.value_c == pytest.approx(2, abs=0.4)
    assert (done.folder / alert.picture).is_file()
    assert not done.problems


def test_an_interrupted_run_goes_on_to_the_files_of_an_unbroken_one(
    refused, video, tmp_path, monkeypatch, no_figures
):
    monkeypatch.setattr(jobs, "CHUNK_FRAMES", 7)
    options = {"thermal": COLOURS, "sample_fps": 1 / 40}
    temperature(Finder(), [video], tmp_path / "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        temperature(Finder(dies_at=17), [video], tmp_path / "out", **options)
    assert not (tmp_path / "out/temperatures.csv").exists()
    temperature(finder := Finder(), [video], tmp_path / "out", resume=True, **options)
    assert finder.calls == 30 - 17
    assert files_of(tmp_path / "out") == files_of(tmp_path / "whole")

    stricter = AlertRules(mates_c=3, above_c=35)
    done = temperature(Finder(dies_at=0), [video], tmp_path / "out", resume=True, rules=stricter, **options)
    assert done.alerts.empty
    assert (done.problems[0].code, done.problems[0].option) == ("missing_option", "reference")
    assert done.problems[0] in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    with refused("other_settings", option="margin"):
        temperature(Finder(), [video], tmp_path / "out", resume=True, margin=3, **options)


def test_an_unreadable_file_is_named_the_rest_are_done_and_a_good_copy_is_taken_up(refused, stills, tmp_path):
    (stills / "c.npy").write_bytes(b"half a file")
    done = temperature(Finder(), [stills], tmp_path / "out")
    assert (done.frames, len(done.problems)) == (2, 1)
    assert (done.problems[0].code, done.problems[0].path) == ("unreadable", stills / "c.npy")
    np.save(stills / "c.npy", scene())
    done = temperature(Finder(), [stills], tmp_path / "out", resume=True)
    assert (done.frames, done.problems) == (3, [])
    np.save(stills / "a.npy", scene(1))
    with refused("other_inputs", naming="a.npy"):
        temperature(Finder(), [stills], tmp_path / "out", resume=True)


def test_a_picture_without_a_scale_is_refused_and_earlier_results_stay(refused, stills, tmp_path):
    write_image(photo := tmp_path / "photo.png", colourise(scene()))
    with refused("no_temperatures", path=photo):
        temperature(Finder(), [photo], tmp_path / "out")
    assert not (tmp_path / "out").exists()
    temperature(Finder(), [stills], tmp_path / "out")
    before = (tmp_path / "out/temperatures.csv").read_bytes()
    with refused("exists", path=tmp_path / "out"):
        temperature(Finder(), [stills], tmp_path / "out")
    with refused("no_temperatures", path=photo):
        temperature(Finder(), [photo], tmp_path / "out", overwrite=True)
    assert (tmp_path / "out/temperatures.csv").read_bytes() == before
    assert temperature(Finder(), [stills / "a.npy"], tmp_path / "out", overwrite=True).frames == 1


def test_birds_are_compared_within_their_own_zone(stills, tmp_path):
    celsius = scene()
    celsius[:, 80:] += 3
    np.save(stills / "a.npy", celsius)
    zones = labelme(tmp_path / "zones.json", "x.png", [("left", (0, 0, 80, 48)), ("right", (80, 0, 130, 48))])
    temperature(Finder(), [stills / "a.npy"], tmp_path / "out", zones=zones)
    rows = pd.read_csv(tmp_path / "out/temperatures.csv")
    assert rows.cage.tolist() == ["left"] * 3 + ["right"] * 2
    assert rows.background_c.tolist() == [20] * 3 + [23] * 2
    assert set(rows.hottest_vs_mates_c) == {0}


def test_the_sheet_gives_cages_times_and_columns_and_its_text_stays_text(stills, tmp_path):
    (sheet := stills / "sheet.csv").write_text(
        "file,cage,start,birds,method\n"
        "a.npy,<script>,2025-03-14 06:00:10,6,=1+1\n"
        "b.npy,<script>,2025-03-14 06:00:00,6,=1+1\n"
    )
    temperature(None, [stills], tmp_path / "out", labels=stills, recordings=sheet)
    rows = pd.read_csv(tmp_path / "out/temperatures.csv").drop_duplicates("file_name")
    assert rows[["file_name", "time_s", "track_id"]].to_numpy().tolist() == [
        ["b.npy", 0, 1],
        ["a.npy", 10, 1],
    ]
    assert rows.iloc[0][["cage", "birds", "sheet_method"]].tolist() == ["<script>", 6, "'=1+1"]
    assert "<script>" not in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_stills_at_an_interval_follow_their_numbers(tmp_path):
    for number in (9, 10):
        np.save(tmp_path / f"{number}.npy", scene())
    temperature(Finder(), list(tmp_path.glob("*.npy")), tmp_path / "out", interval_s=30)
    frames = pd.read_csv(tmp_path / "out/frames.csv")
    assert dict(zip(frames.file_name, frames.time_s, strict=True)) == {"9.npy": 0, "10.npy": 30}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows no such name")
def test_a_files_name_stays_text(tmp_path):
    name = "=<script>$x_{"
    np.save(path := tmp_path / f"{name}.npy", scene())
    labels = labelme(tmp_path / "a.json", f"{name}.png", hens(name))
    temperature(None, [path], tmp_path / "out", labels=labels)
    last = pd.read_csv(tmp_path / "out/temperatures.csv").iloc[-1]
    assert (last.file_name, last.category) == (f"'{name}.npy", f"'{name}")
    assert "<script>" not in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_labels_on_a_larger_picture_of_a_matrix_land_on_its_temperatures(tmp_path):
    np.save(tmp_path / "a.npy", scene(2))
    shapes = [("hen", (2 * LEFTS[1], 12, 2 * LEFTS[1] + 40, 64))]
    labels = labelme(tmp_path / "a.json", "a.png", shapes, (96, 320))
    temperature(None, [tmp_path / "a.npy"], tmp_path / "out", labels=labels)
    assert pd.read_csv(tmp_path / "out/temperatures.csv")[["median_c", "hottest_c"]].iloc[0].tolist() == [
        32,
        40,
    ]


@pytest.mark.parametrize("named", ["a.npy", "a.csv", "a.png", "missing.png"])
@pytest.mark.parametrize("inputs", [[], ["."]])
def test_labels_beside_a_matrix_measure_it_once_whatever_they_name(tmp_path, monkeypatch, named, inputs):
    (folder := tmp_path / "stills").mkdir()
    monkeypatch.chdir(folder)
    matrix = Path(named).stem + (".csv" if named == "a.csv" else ".npy")
    np.savetxt(matrix, scene(2), "%.1f", ";") if named == "a.csv" else np.save(matrix, scene(2))
    write_image(Path("a.png"), colourise(scene(2))) if named == "a.png" else None
    labelme(Path("labels.json"), named, hens())
    done = temperature(None, inputs, tmp_path / "out", labels=".")
    rows = pd.read_csv(tmp_path / "out/temperatures.csv")
    assert (rows.hottest_c.tolist(), set(rows.file_name)) == ([38, 40, 38, 38, 38, 38], {matrix})
    assert not done.problems
    assert not any("left out" in note for note in done.notes)


def test_a_model_measures_a_matrix_and_not_the_picture_beside_it(tmp_path):
    (folder := tmp_path / "stills").mkdir()
    np.save(folder / "a.npy", scene())
    write_image(folder / "a.png", colourise(scene()))
    done = temperature(Finder(), [folder], tmp_path / "out")
    assert (done.readings, done.problems) == (6, [])


def test_a_bird_before_the_reference_patch_costs_her_frame_and_shifts_none(stills, tmp_path):
    labelme(stills / "a.json", "a.png", hens()[1:])
    thermal = ThermalOptions(reference=Reference(Zone(6, 22, 8, 8), 33))
    done = temperature(None, [stills], tmp_path / "out", labels=stills, thermal=thermal)
    assert set(pd.read_csv(tmp_path / "out/temperatures.csv").file_name) == {"a.npy"}
    assert (done.problems[0].code, done.problems[0].path) == ("no_temperatures", stills / "b.npy")
    assert reasons.bird_before_patch() in done.problems[0]


def test_one_head_that_stays_beyond_the_scale_is_pointed_out(tmp_path):
    write_image(still := tmp_path / "a.png", grey_picture(scene(4), (18, 38.8)))
    thermal = ThermalOptions(palette="white-hot", range=(18, 38.8))
    done = temperature(Finder(), [still], tmp_path / "out", thermal=thermal)
    assert pd.read_csv(tmp_path / "out/temperatures.csv").at_least.tolist() == [False, True, *[False] * 4]
    assert any("top of the temperature scale" in note for note in done.notes)


def test_a_frame_without_birds_gives_an_empty_table_and_a_report(stills, tmp_path):
    done = temperature(Finder(), [stills], tmp_path / "out", skip=["hen"])
    assert (done.frames, done.readings) == (2, 0)
    assert "hottest_c" in pd.read_csv(tmp_path / "out/temperatures.csv")


def test_a_resumed_run_doubts_the_frames_that_an_unbroken_one_does(tmp_path, monkeypatch, no_figures):
    """The first frame after the break has something warm before the patch, as only the one before shows."""
    monkeypatch.setattr(jobs, "CHUNK_FRAMES", 2)
    with VideoWriter(film := tmp_path / "a.mp4", SIZE) as writer:
        for time_s in range(5):
            celsius = scene()
            celsius[32:40, :24] += 3 * (time_s == 2)
            writer.write(grey_picture(celsius, COLOURS.range), time_s)
    thermal = replace(COLOURS, reference=Reference(Zone(4, 34, 8, 4), 20))
    assert temperature(Finder(), [film], tmp_path / "whole", thermal=thermal).frames == 4
    with pytest.raises(KeyboardInterrupt):
        temperature(Finder(dies_at=2), [film], tmp_path / "out", thermal=thermal)
    temperature(Finder(), [film], tmp_path / "out", thermal=thermal, resume=True)
    assert files_of(tmp_path / "out") == files_of(tmp_path / "whole")


def test_a_damaged_part_is_named_and_measured_again_once_deleted(refused, stills, tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "CHUNK_FRAMES", 1)
    temperature(None, [stills], out := tmp_path / "out", labels=stills)
    whole = files_of(out)
    (part,) = out.rglob("0.0_*.json.gz")
    part.write_bytes(part.read_bytes()[:-9])
    with refused("damaged", path=part):
        temperature(None, [stills], out, labels=stills, resume=True)
    part.unlink()
    temperature(None, [stills], out, labels=stills, resume=True)
    assert files_of(out) == whole
    (out / ".mmhen/manifest.json").write_text('{"version": 2}')
    with refused("newer_version"):
        temperature(None, [stills], out, labels=stills, resume=True)


def test_a_notice_reaches_the_report_and_the_summary_also_after_a_resume(stills, tmp_path):
    class Worried(Finder):
        def detect(self, frame, min_score=None):
            notice("The birds look small.")
            return super().detect(frame)

    for resume in (False, True):
        done = temperature(Worried(), stills, tmp_path / "out", resume=resume)
        assert done.notices == ["The birds look small."]
        for name in ("report.html", "temperature.json"):
            assert done.notices[0] in (done.folder / name).read_text(encoding="utf-8")


def test_a_full_disk_is_not_blamed_on_a_file(mmhen, mmhen_process, stills, tmp_path):
    command = "temperature", "--labels", stills, "--out"
    full = mmhen_process(*command, tmp_path / "out", file_bytes=4000)
    assert full.status == 2 and "disk" in full.err and ".npy" not in full.err
    assert not (tmp_path / "out/report.html").exists()
    assert mmhen(*command, tmp_path / "out", "--resume").status == mmhen(*command, tmp_path / "whole").status
    assert files_of(tmp_path / "out") == files_of(tmp_path / "whole")


@pytest.mark.parametrize("again", [{"resume": True}, {"overwrite": True, "margin": 5}])
def test_a_worker_that_outlives_its_command_spoils_nothing(refused, stills, tmp_path, monkeypatch, again):
    monkeypatch.setattr(jobs, "CHUNK_FRAMES", 1)

    class Overtaken(Finder):
        def detect(self, frame, min_score=None):
            if not self.calls:
                temperature(Finder(), [stills], tmp_path / "out", **again)
            return super().detect(frame)

    def killed(submitted, *_):
        orphans.extend(submitted)
        shutil.copytree(tmp_path / "out", tmp_path / "as_killed")
        raise KeyboardInterrupt

    orphans = []
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(jobs, "run_jobs", killed)
        temperature(Finder(), [stills], tmp_path / "out")
    shutil.copytree(tmp_path / "as_killed", tmp_path / "out", dirs_exist_ok=True)
    with refused("busy"):
        jobs.run_job(orphans[0], jobs.detection_loop(Overtaken(), None))
    temperature(Finder(), [stills], tmp_path / "whole", **again)
    assert files_of(tmp_path / "out") == files_of(tmp_path / "whole")


def test_a_second_command_is_kept_out_of_a_folder_that_one_is_writing(refused, stills, tmp_path):
    class Disturbed(Finder):
        def detect(self, frame, min_score=None):
            with refused("busy", path=tmp_path / "out"):
                temperature(Finder(), [stills], tmp_path / "out", margin=5, overwrite=True)
            return super().detect(frame)

    done = temperature(Disturbed(), [stills], tmp_path / "out")
    assert done.readings and not done.problems


def test_a_model_in_memory_is_tiled_and_told_from_others_as_one_on_disk_is(refused, stills, tmp_path):
    with refused("conflict", option="tile"):
        temperature(Finder(), [stills], tmp_path / "out", tile=True)
    temperature(other := Finder(), [stills], tmp_path / "out")
    other.classes = ("duck",)
    with refused("other_settings", option="model"):
        temperature(other, [stills], tmp_path / "out", resume=True)


def test_a_job_that_fails_is_named_the_rest_are_done_and_it_can_be_resumed(stills, tmp_path):
    class Failing(Finder):
        def detect(self, frame, min_score=None):
            if frame.name == "more/c.npy" and self.dies_at is None:
                raise InputError("out of memory", code="failed")
            return super().detect(frame)

    (stills / "more").mkdir()
    np.save(stills / "more/c.npy", scene())
    done = temperature(Failing(), [stills], tmp_path / "out")
    assert (done.frames, done.problems) == (2, ["out of memory"])
    done = temperature(Failing(dies_at=1), [stills], tmp_path / "out", resume=True)
    assert (done.frames, done.problems) == (3, [])


def test_a_cluster_gives_the_serial_files_although_a_worker_dies(cluster, stills, tmp_path, no_figures):
    with VideoWriter(stills / "c.mp4", SIZE) as writer:
        for time_s in range(2 * jobs.CHUNK_FRAMES):
            writer.write(grey_picture(scene(time_s / 200), COLOURS.range), time_s)
    (stills / "d.mp4").write_bytes(b"half a file")
    for name in "cd":
        labelme(stills / f"{name}.json", f"{name}.png", hens()[:2])
    run = partial(temperature, None, [stills], labels=stills, thermal=COLOURS)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run, out := tmp_path / "out", scheduler=cluster.address)
        while not running.done() and len(list(out.glob("readings/*/0.0_*.json.gz"))) < 2:
            wait([running], timeout=0.005)
        cluster.kill_a_busy_worker()
    assert running.result().problems[0].path == stills / "d.mp4"
    run(tmp_path / "serial")
    run(tmp_path / "serial", resume=True, scheduler=cluster.address)
    assert files_of(out) == files_of(tmp_path / "serial")


def test_each_worker_loads_an_exported_model_itself(mmhen, cluster, exported, tmp_path):
    for seed in range(3):
        (folder := tmp_path / f"in/cage{seed}").mkdir(parents=True)
        write_image(folder / "a.png", colourise(Cage(Size(160, 224), seed).frame(0).celsius, (18, 42)))
    command = "temperature", exported, tmp_path / "in", "--palette", "inferno", "--range", "18,42", "--out"
    assert mmhen(*command, tmp_path / "out", "--scheduler", cluster.address).status == 0
    assert mmhen(*command, tmp_path / "serial").status == 0
    assert pd.read_csv(tmp_path / "out/temperatures.csv").cage.nunique() == 3
    assert files_of(tmp_path / "out") == files_of(tmp_path / "serial")


def test_one_path_may_be_given_as_text(stills, tmp_path):
    assert temperature(Finder(), str(stills / "a.npy"), str(tmp_path / "out")).frames == 1


@pytest.mark.parametrize("fps", [None, 1 / 50])
def test_a_resume_reads_again_only_what_followed_the_last_full_chunk(
    video, tmp_path, monkeypatch, no_figures, fps
):
    monkeypatch.setattr(jobs, "CHUNK_FRAMES", 8)
    monkeypatch.setattr("mmhen.jobs.chunks.SAVE_EVERY_S", 3600)
    options = {"thermal": COLOURS, "sample_fps": fps}
    whole = temperature(Finder(), video, tmp_path / "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        temperature(Finder(dies_at=19), video, tmp_path / "out", **options)
    estimated = []
    estimate = Estimator.estimate
    monkeypatch.setattr(Estimator, "estimate", lambda *arguments: estimated.append(1) or estimate(*arguments))
    temperature(Finder(), video, tmp_path / "out", resume=True, **options)
    assert len(estimated) == whole.frames - 16
    assert files_of(tmp_path / "out") == files_of(tmp_path / "whole")


@pytest.mark.parametrize("damaged_state", [False, True])
def test_a_resume_opens_no_finished_still(tmp_path, monkeypatch, damaged_state):
    monkeypatch.setattr(jobs, "CHUNK_FRAMES", 2)
    (folder := tmp_path / "in").mkdir()
    for number in range(6):
        write_image(folder / f"{number}.png", grey_picture(scene(number / 4), COLOURS.range))
    temperature(Finder(), folder, tmp_path / "whole", thermal=COLOURS)
    with pytest.raises(KeyboardInterrupt):
        temperature(Finder(dies_at=4), folder, tmp_path / "out", thermal=COLOURS)
    if damaged_state:
        (state,) = (tmp_path / "out").rglob("*.state")
        state.write_bytes(state.read_bytes()[:-9])
    names = []
    estimate = Estimator.estimate
    monkeypatch.setattr(
        Estimator,
        "estimate",
        lambda self, frame, path: names.append(path.name) or estimate(self, frame, path),
    )
    temperature(finder := Finder(), folder, tmp_path / "out", thermal=COLOURS, resume=True)
    assert names == [f"{number}.png" for number in range(0 if damaged_state else 4, 6)]
    assert finder.calls == 2
    assert files_of(tmp_path / "out") == files_of(tmp_path / "whole")


def test_slow_frames_are_saved_by_the_clock_and_overlapping_chunks_count_once(
    video, tmp_path, monkeypatch, no_figures
):
    monkeypatch.setattr(jobs, "CHUNK_FRAMES", 7)
    for name in ("whole", "out"):
        temperature(Finder(), video, tmp_path / name, thermal=COLOURS)
    monkeypatch.setattr(jobs, "CHUNK_FRAMES", 25)
    temperature(Finder(), video, tmp_path / "long", thermal=COLOURS)
    monkeypatch.setattr(chunks, "SAVE_EVERY_S", 0)
    temperature(Finder(), video, tmp_path / "slow", thermal=COLOURS)
    assert len(list(tmp_path.glob("slow/readings/*/*"))) > 60
    for chunk in tmp_path.glob("long/readings/*/25.0_*"):
        shutil.copy(chunk, tmp_path / "out" / chunk.relative_to(tmp_path / "long"))
    temperature(Finder(dies_at=0), video, tmp_path / "out", thermal=COLOURS, resume=True)
    for name in ("out", "long", "slow"):
        assert files_of(tmp_path / name) == files_of(tmp_path / "whole")


def test_a_killed_command_is_resumed_to_the_same_files(mmhen, mmhen_process, tmp_path):
    with VideoWriter(film := tmp_path / "a.mp4", SIZE) as writer:
        for time_s in range(3 * jobs.CHUNK_FRAMES):
            writer.write(grey_picture(scene(time_s / 300), COLOURS.range), time_s)
    labels = labelme(tmp_path / "a.json", "a.png", hens())
    command = "temperature", film, "--labels", labels, "--palette", "white-hot", "--range", "18,42", "--out"
    out = tmp_path / "out"
    assert mmhen_process(*command, out, kill_when=lambda: any(out.glob(".mmhen/work/[!.]*.state"))).status
    assert mmhen(*command, out).codes == ["unfinished"]
    assert mmhen(*command, out, "--resume").status == mmhen(*command, tmp_path / "whole").status == 0
    assert files_of(out) == files_of(tmp_path / "whole")


@pytest.mark.parametrize("again", [{"resume": True}, {"overwrite": True}, {"overwrite": True, "margin": 3}])
def test_files_that_a_person_added_survive(stills, tmp_path, again):
    temperature(Finder(), stills, out := tmp_path / "out")
    (batch,) = (out / "readings").iterdir()
    added = [out / "notes.txt", out / "pictures/mine.png", out / "readings/notes.txt", batch / "mine.json.gz"]
    for path in added:
        path.write_text("mine")
    temperature(Finder(), stills, out, **again)
    assert {path.read_text() for path in added} == {"mine"}


def test_a_changed_table_survives_and_so_do_the_other_results(refused, stills, tmp_path):
    temperature(Finder(), stills, out := tmp_path / "out")
    (out / "frames.csv").write_text("mine")
    before = files_of(out)
    with refused("user_file", path=out / "frames.csv"):
        temperature(Finder(), stills, out, overwrite=True)
    with refused("user_file", path=out / "frames.csv"):
        temperature(Finder(), stills, out, resume=True, interval_s=10)
    temperature(Finder(), stills, out, resume=True)
    assert files_of(out) == before


def test_earlier_results_stay_whole_while_new_ones_are_written(stills, tmp_path, monkeypatch):
    temperature(Finder(), stills, out := tmp_path / "out")
    before = files_of(out)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("mmhen.temperature.report.page.TemperaturePage.write", interrupt)
    with pytest.raises(KeyboardInterrupt):
        temperature(Finder(), stills, out, overwrite=True, margin=5)
    assert before.items() <= files_of(out).items()


def test_a_refused_overwrite_keeps_the_readings(refused, stills, tmp_path):
    temperature(Finder(), stills, out := tmp_path / "out")
    with refused("unknown_name", option="groups", naming="duck"):
        temperature(Finder(), stills, out, overwrite=True, groups=["duck"])
    assert temperature(Finder(dies_at=0), stills, out, resume=True).frames == 2


@pytest.mark.parametrize(
    ("words", "code", "option"),
    [
        ("", "missing_option", "model"),
        ("--labels a --tile", "conflict", "tile"),
        ("--labels a --hold 0", "invalid_value", "hold_s"),
        ("--labels a --mates-limit -1", "invalid_value", "mates_c"),
        ("--labels a --above 30 --below 35", "conflict", "below_c"),
        ("--labels a --baseline 2025-03-16,2025-03-14", "invalid_value", "baseline"),
        ("--labels a --baseline 0", "invalid_value", "baseline"),
        ("--labels a --start soon", "invalid_value", "start"),
        ("hens.onnx", "missing_option", "inputs"),
    ],
)
def test_bad_options_are_refused(mmhen, tmp_path, words, code, option):
    (problem,) = mmhen("temperature", *words.split(), "--out", tmp_path / "out").problems
    assert (problem.code, problem.option) == (code, option)


def test_the_flags_of_the_rules_reach_them(mmhen, monkeypatch, tmp_path):
    seen = []

    def record(options):
        seen.append(options)
        raise InputError("stop", code="failed")

    monkeypatch.setattr(temperature, "run", record)
    words = (
        "a b --labels c --group few --mates-limit 2 --cage-limit 3 --hold 4 --baseline 2025-03-14 --above 40"
    )
    mmhen("temperature", *words.split(), "--out", tmp_path / "out")
    assert (seen[0].model, seen[0].inputs, seen[0].groups) == (None, (Path("a"), Path("b")), ("few",))
    assert seen[0].rules == AlertRules(2, 3, 240, (date(2025, 3, 14),) * 2, 40)


def test_temperatures_need_no_torch():
    check = "import sys, mmhen.workflows.temperature; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
