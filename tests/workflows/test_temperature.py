import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mmhen.errors import InputError
from mmhen.imaging.zones import Zone
from mmhen.io.image import write_image
from mmhen.io.thermal import Reference, ThermalOptions
from mmhen.io.video.writer import VideoWriter
from mmhen.simulate.cages import Cage, colourise
from mmhen.structures import Instances, Mask, Size
from mmhen.structures.thermal import grey_picture
from mmhen.temperature import readings
from mmhen.temperature.episodes import AlertRules
from mmhen.temperature.jobs import measure_job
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
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


class Finder:
    classes, threshold = ("hen",), 0.5

    def __init__(self, dies_at=None):
        self.calls, self.dies_at = 0, dies_at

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
    assert rows.head_c.tolist() == [38, 40, 38, 38, 38, 38]
    assert rows.mean_c.iloc[0] == pytest.approx(30 + 8 * 64 / 520, abs=0.01)
    assert rows.head_vs_mates_c.tolist() == pytest.approx([0, 2, 0, 0, 0, np.nan], nan_ok=True)
    assert rows.head_vs_background_c.iloc[1] == 20
    assert rows.group.tolist() == [False] * 5 + [True]
    assert set(rows.method) == {"radiometric"}
    assert pd.read_csv(tmp_path / "out/alerts.csv").empty
    assert "state no time" in outcome.out
    assert "not a diagnosis" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_a_fever_in_colourised_video_is_one_alert_with_its_track_time_and_picture(video, tmp_path):
    done = temperature(Finder(), [video], tmp_path / "out", thermal=COLOURS)
    (alert,) = pd.read_csv(tmp_path / "out/alerts.csv").itertuples()
    assert (alert.kind, alert.cage, alert.track_id, alert.method) == ("bird_warm", "cam1", 2, "estimated")
    assert (alert.start_s, alert.end_s, alert.start[:19]) == (300, 880, "2025-03-14 06:05:00")
    assert alert.value_c == pytest.approx(2, abs=0.4)
    assert (done.folder / alert.picture).is_file()
    assert not done.problems


def test_an_interrupted_run_goes_on_to_the_files_of_an_unbroken_one(video, tmp_path, monkeypatch, no_figures):
    monkeypatch.setattr(readings, "PART_FRAMES", 7)
    options = {"thermal": COLOURS, "sample_fps": 1 / 40}
    temperature(Finder(), [video], tmp_path / "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        temperature(Finder(dies_at=17), [video], tmp_path / "out", **options)
    assert not (tmp_path / "out/temperatures.csv").exists()
    temperature(finder := Finder(), [video], tmp_path / "out", resume=True, **options)
    assert finder.calls == 30 - 14
    assert files_of(tmp_path / "out") == files_of(tmp_path / "whole")

    stricter = AlertRules(mates_c=3, above_c=35)
    done = temperature(Finder(dies_at=0), [video], tmp_path / "out", resume=True, rules=stricter, **options)
    assert done.alerts.empty
    assert "Calibrate" in done.problems[0]
    assert "were not applied" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    with pytest.raises(InputError, match="another --margin"):
        temperature(Finder(), [video], tmp_path / "out", resume=True, margin=3, **options)


def test_an_unreadable_file_is_named_the_rest_are_done_and_a_good_copy_is_taken_up(stills, tmp_path):
    (stills / "c.npy").write_bytes(b"half a file")
    done = temperature(Finder(), [stills], tmp_path / "out")
    assert (done.frames, len(done.problems)) == (2, 1)
    assert "c.npy" in done.problems[0]
    np.save(stills / "c.npy", scene())
    done = temperature(Finder(), [stills], tmp_path / "out", resume=True)
    assert (done.frames, done.problems) == (3, [])
    np.save(stills / "a.npy", scene(1))
    with pytest.raises(InputError, match=r"a\.npy: has changed"):
        temperature(Finder(), [stills], tmp_path / "out", resume=True)


def test_a_picture_without_a_scale_is_refused_and_earlier_results_stay(stills, tmp_path):
    write_image(photo := tmp_path / "photo.png", colourise(scene()))
    with pytest.raises(InputError, match=r"photo\.png: has no temperatures"):
        temperature(Finder(), [photo], tmp_path / "out")
    assert not (tmp_path / "out").exists()
    temperature(Finder(), [stills], tmp_path / "out")
    before = (tmp_path / "out/temperatures.csv").read_bytes()
    with pytest.raises(InputError, match="already exists"):
        temperature(Finder(), [stills], tmp_path / "out")
    with pytest.raises(InputError, match="no temperatures"):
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
    assert set(rows.head_vs_mates_c) == {0}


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
    assert pd.read_csv(tmp_path / "out/temperatures.csv")[["median_c", "head_c"]].iloc[0].tolist() == [32, 40]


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
    assert (rows.head_c.tolist(), set(rows.file_name)) == ([38, 40, 38, 38, 38, 38], {matrix})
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
    assert "a bird is before" in done.problems[0]


def test_one_head_that_stays_beyond_the_scale_is_pointed_out(tmp_path):
    write_image(still := tmp_path / "a.png", grey_picture(scene(4), (18, 38.8)))
    thermal = ThermalOptions(palette="white-hot", range=(18, 38.8))
    done = temperature(Finder(), [still], tmp_path / "out", thermal=thermal)
    assert pd.read_csv(tmp_path / "out/temperatures.csv").at_least.tolist() == [False, True, *[False] * 4]
    assert any("top of the scale" in note for note in done.notes)


def test_a_frame_without_birds_gives_an_empty_table_and_a_report(stills, tmp_path):
    done = temperature(Finder(), [stills], tmp_path / "out", skip=["hen"])
    assert (done.frames, done.readings) == (2, 0)
    assert "head_c" in pd.read_csv(tmp_path / "out/temperatures.csv")


def test_a_resumed_run_doubts_the_frames_that_an_unbroken_one_does(tmp_path, monkeypatch, no_figures):
    """The first frame after the break has something warm before the patch, as only the one before shows."""
    monkeypatch.setattr(readings, "PART_FRAMES", 2)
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


def test_a_damaged_part_is_named_and_measured_again_once_deleted(stills, tmp_path, monkeypatch):
    monkeypatch.setattr(readings, "PART_FRAMES", 1)
    temperature(None, [stills], out := tmp_path / "out", labels=stills)
    whole, (part,) = files_of(out), out.rglob("000000.json.gz")
    part.write_bytes(part.read_bytes()[:-9])
    with pytest.raises(InputError, match=r"000000\.json\.gz: is damaged"):
        temperature(None, [stills], out, labels=stills, resume=True)
    part.unlink()
    temperature(None, [stills], out, labels=stills, resume=True)
    assert files_of(out) == whole
    (out / "temperature.json").write_text('{"version": 2}')
    with pytest.raises(InputError, match="newer mmhen"):
        temperature(None, [stills], out, labels=stills, resume=True)


def test_a_full_disk_is_not_blamed_on_a_file(mmhen, mmhen_process, stills, tmp_path):
    command = "temperature", "--labels", stills, "--out"
    full = mmhen_process(*command, tmp_path / "out", file_bytes=2000)
    assert full.status == 2 and "disk" in full.err and ".npy" not in full.err
    assert not (tmp_path / "out/report.html").exists()
    assert mmhen(*command, tmp_path / "out", "--resume").status == mmhen(*command, tmp_path / "whole").status
    assert files_of(tmp_path / "out") == files_of(tmp_path / "whole")


@pytest.mark.parametrize("again", [{"resume": True}, {"overwrite": True, "margin": 5}])
def test_a_worker_that_outlives_its_command_spoils_nothing(stills, tmp_path, monkeypatch, again):
    monkeypatch.setattr(readings, "PART_FRAMES", 1)

    class Overtaken(Finder):
        def detect(self, frame, min_score=None):
            if not self.calls:
                temperature(Finder(), [stills], tmp_path / "out", **again)
            return super().detect(frame)

    def killed(jobs, *_):
        orphans.extend(jobs)
        raise KeyboardInterrupt

    orphans = []
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("mmhen.workflows.temperature.measure_jobs", killed)
        temperature(Finder(), [stills], tmp_path / "out")
    measure_job(orphans[0], Overtaken())
    temperature(Finder(), [stills], tmp_path / "whole", **again)
    assert files_of(tmp_path / "out") == files_of(tmp_path / "whole")


def test_a_second_command_is_kept_out_of_a_folder_that_one_is_writing(stills, tmp_path):
    class Disturbed(Finder):
        def detect(self, frame, min_score=None):
            with pytest.raises(InputError, match="another run is writing it"):
                temperature(Finder(), [stills], tmp_path / "out", margin=5, overwrite=True)
            return super().detect(frame)

    done = temperature(Disturbed(), [stills], tmp_path / "out")
    assert done.readings and not done.problems


def test_a_model_in_memory_is_tiled_and_told_from_others_as_one_on_disk_is(stills, tmp_path):
    with pytest.raises(InputError, match="Tiles need one of mmhen's own models"):
        temperature(Finder(), [stills], tmp_path / "out", tile=True)
    temperature(other := Finder(), [stills], tmp_path / "out")
    other.classes = ("duck",)
    with pytest.raises(InputError, match="another model"):
        temperature(other, [stills], tmp_path / "out", resume=True)


def test_a_job_that_fails_is_named_the_rest_are_done_and_it_can_be_resumed(stills, tmp_path):
    class Failing(Finder):
        def detect(self, frame, min_score=None):
            if frame.name == "more/c.npy" and self.dies_at is None:
                raise InputError("out of memory")
            return super().detect(frame)

    (stills / "more").mkdir()
    np.save(stills / "more/c.npy", scene())
    done = temperature(Failing(), [stills], tmp_path / "out")
    assert (done.frames, done.problems) == (2, ["out of memory"])
    done = temperature(Failing(dies_at=1), [stills], tmp_path / "out", resume=True)
    assert (done.frames, done.problems) == (3, [])


def test_a_cluster_gives_the_serial_files_although_a_worker_dies(cluster, stills, tmp_path, no_figures):
    with VideoWriter(stills / "c.mp4", SIZE) as writer:
        for time_s in range(2 * readings.PART_FRAMES):
            writer.write(grey_picture(scene(time_s / 200), COLOURS.range), time_s)
    (stills / "d.mp4").write_bytes(b"half a file")
    for name in "cd":
        labelme(stills / f"{name}.json", f"{name}.png", hens()[:2])
    run = partial(temperature, None, [stills], labels=stills, thermal=COLOURS)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run, out := tmp_path / "out", scheduler=cluster.address)
        while not running.done() and len(list(out.glob("readings/*/000000.json.gz"))) < 2:
            wait([running], timeout=0.005)
        cluster.kill_a_busy_worker()
    assert "d.mp4" in running.result().problems[0]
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


def test_temperatures_need_no_torch():
    check = "import sys, mmhen.workflows.temperature; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
