import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mmhen.behaviour.measures.base import MeasureContext
from mmhen.behaviour.measures.movement import Movement
from mmhen.behaviour.movement.follower import Follower
from mmhen.behaviour.options import AnalysisOptions
from mmhen.io.mot.text import write_mot
from mmhen.recordings.floor.calibration import calibrate
from mmhen.recordings.floor.points import FloorPoints, read_floor_points
from mmhen.recordings.observation.camera import CameraPath
from mmhen.recordings.observation.scenes import CameraMove
from mmhen.recordings.observation.survey import Survey
from mmhen.simulate.walks import FRAME, Camera, Faults, Walks, plan_walks, write_detections
from mmhen.structures import Clip, Detections, Recording
from mmhen.workflows.analyze import analyze

SIDE = 40
FLAT = "x_px,y_px,x_m,y_m\n0,0,0,0\n600,0,6,0\n600,400,6,4\n0,400,0,4\n"
"""A view from straight above, with a pixel to the centimetre."""


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("flat.csv").write_text(FLAT)


def write_corners(camera, extra=""):
    rows = [",".join(f"{value:.0f}" for value in row) for row in camera.corners()]
    rows[0] += "," + extra.partition("=")[2]
    Path("floor.csv").write_text("\n".join([f"x_px,y_px,x_m,y_m,{extra.partition('=')[0]}", *rows]))
    return "floor.csv"


def detections(centres, fps, ids=None, sides=SIDE):
    """`centres` has a row for each frame and a column for each bird. NaN is a bird out of sight."""
    centres = np.asarray(centres, float)
    seen = np.isfinite(centres[..., 0])
    ids = np.broadcast_to(np.arange(1, seen.shape[1] + 1) if ids is None else ids, seen.shape)[seen]
    boxes = np.concatenate([centres - np.divide(sides, 2), centres + np.divide(sides, 2)], axis=2)[seen]
    times = np.arange(len(centres)) / fps
    return Detections.of_boxes(times, times + 1 / fps, seen.sum(axis=1), boxes, ids * 0 + 1.0, ids * 0, ids)


def along(fps, seconds, *paths):
    """Each path is a list of a time, x and y."""
    times = np.arange(round(seconds * fps)) / fps
    return np.stack(
        [[np.interp(times, *np.array(path).T[[0, k]]) for k in (1, 2)] for path in paths]
    ).transpose(2, 0, 1)


def followed(birds, block=1024):
    """The seconds, the seconds moving and the body lengths."""
    follower = Follower()
    parts = [follower.add(birds.of_frames(first, first + block)) for first in range(0, len(birds), block)]
    motions = [part[1] for part in (*parts, follower.finish()) if part]
    return np.sum([(m.seconds.sum(), m.seconds @ m.is_moving, m.body_lengths.sum()) for m in motions], axis=0)


def measured(birds, floor, survey=None):
    clip = Clip(Path("a.mp4"), birds.ends[-1], 5, FRAME, "0", video=Path("a.mp4"))
    context = MeasureContext(
        Recording("pen", (clip,), 2), ["hen"], ["hen"], AnalysisOptions(), {}, np.ones(FRAME, bool)
    )
    context.survey = survey
    context.floor = floor
    movement = Movement(context)
    context.add(birds)
    movement.add(birds)
    return movement


def write(birds, path="boxes.txt"):
    with write_mot(Path(path)) as rows:
        rows.add(birds.frames + 1, birds.ids, birds.boxes, birds.scores, birds.labels)


def run(fps, birds, **options):
    options = {
        "classes": ["hen"],
        "report": False,
        "out": "out",
        "overwrite": True,
        "detections": "boxes.txt",
    } | options
    return analyze(fps=fps, birds=birds, **options)


@pytest.mark.parametrize("fps", [2, 5, 25])
def test_simulated_walks_in_a_slanted_view_are_measured_within_five_percent(fps):
    walks = plan_walks(0, 12, 120)
    write_detections(Path("boxes.txt"), walks, Camera(), fps, Faults(swaps_per_min=1, breaks_per_min=4))
    found = run(fps, 12, floor=write_corners(Camera())).recordings.iloc[0]
    speeds = walks.speeds
    assert found["metres_per_hen_per_hour"] == pytest.approx(speeds.mean() * 3600, rel=0.03)
    assert found["moving_share"] == pytest.approx((speeds > 0).mean(), abs=0.02)
    assert found["speed_m_per_s"] == pytest.approx(speeds[speeds > 0].mean(), rel=0.07)
    assert found["birds_per_m2"] == pytest.approx(0.97, rel=0.01), "3% of twelve hens on 12 m² are missed"
    assert found["centre_height_m"] == pytest.approx(0.14, abs=0.02)
    places = walks.at(1).places
    apart = np.sort(np.linalg.norm(places[:, :, None] - places[:, None], axis=3), axis=2)[..., 1]
    assert found["nearest_neighbour_m"] == pytest.approx(apart.mean(), rel=0.04)


@pytest.mark.parametrize("fps", [2, 25])
def test_still_birds_walk_nowhere_though_their_boxes_jitter_and_their_ids_swap(fps):
    write_detections(
        Path("boxes.txt"), plan_walks(0, 4, 300, 1e9), Camera(), fps, Faults(0.05, swaps_per_min=1)
    )
    found = run(fps, 4, floor=write_corners(Camera())).recordings.iloc[0]
    assert found["metres_per_hen_per_hour"] < 1 and found["moving_share"] < 0.002


def test_from_straight_above_the_cameras_height_corrects_for_the_birds():
    camera = Camera(height_m=2, back_m=0, focal_px=440)
    walks = plan_walks(0, 6, 60)
    write_detections(Path("boxes.txt"), walks, camera, 5, Faults(0, 0))
    extras = ["", "camera_height_m=2"]
    found = [
        run(5, 6, floor=write_corners(camera, one)).recordings["metres_per_hen_per_hour"][0] for one in extras
    ]
    assert np.divide(found, walks.speeds.mean() * 3600) == pytest.approx([2 / 1.86, 1], abs=0.01)


@pytest.mark.parametrize("height_m", [0, 0.12])
def test_markers_around_her_feet_or_her_middle_are_both_within_five_percent(height_m):
    walks = plan_walks(0, 6, 60)
    places = walks.at(5).places
    centres = Camera().pixels(places, height_m)
    sides = Camera().pixels(places + np.array([0.25, 0]), height_m)[..., :1] - centres[..., :1]
    write(detections(centres, 5, sides=sides))
    found = run(5, 6, floor=write_corners(Camera())).recordings["metres_per_hen_per_hour"][0]
    assert found == pytest.approx(walks.speeds.mean() * 3600, rel=0.035)


SQUARE = [(0, 100, 100), (10, 100, 100), (15, 300, 100), (20, 300, 300), (30, 300, 300)]
"""She walks 10 body lengths in 10 s."""


@pytest.mark.parametrize("block", [7, 1024])
def test_a_walk_has_its_length_wherever_the_blocks_end(block):
    assert followed(detections(along(25, 30, SQUARE), 25), block) == pytest.approx([30, 10, 10], abs=0.05)


@pytest.mark.parametrize(("fps", "speed"), [(2, 1), (2, 0.5), (5, 1), (25, 0.3)])
def test_a_hen_that_paces_loses_no_distance_at_her_turns(fps, speed):
    pacing = [(3.3 * leg / speed, 100 + leg % 2 * 132, 100) for leg in range(20)]
    assert followed(detections(along(fps, 60, pacing), fps)) == pytest.approx([60, 60, 60 * speed], rel=0.03)


def test_a_centre_that_is_held_for_some_frames_loses_no_distance():
    held = np.repeat(along(2.5, 30, SQUARE), 10, axis=0)
    assert followed(detections(held, 25)) == pytest.approx([30, 10, 10], rel=0.04)


@pytest.mark.parametrize("fps", [2, 5, 25])
def test_what_the_detector_and_the_tracker_do_adds_no_distance(fps):
    centres = along(fps, 60, [(0, 100, 100)], [(0, 135, 100)], [(0, 400, 300)])
    ids = np.tile([1, 2, 3], (len(centres), 1))
    sides = np.full(centres.shape, SIDE)
    ids[10 * fps :] = 2, 1, 3
    ids[20 * fps] = 3, 1, 2
    # The third is out of sight, and comes back elsewhere. Later her box takes in a neighbour for a while.
    centres[30 * fps : 33 * fps, 2] = np.nan
    centres[33 * fps :, 2] += 60
    centres[45 * fps : 50 * fps, 2, 0] += SIDE / 2
    sides[45 * fps : 50 * fps, 2, 0] += SIDE
    assert followed(detections(centres, fps, ids, sides)) == pytest.approx([177, 0, 0], abs=0.01)


def test_birds_out_of_sight_and_broken_tracks_do_not_lower_the_figure_for_each_hen():
    to_and_fro = [(time_s, 100 + time_s % 20 * 40, 100) for time_s in range(0, 121, 10)]
    centres = along(2, 120, to_and_fro, [(0, 300, 300)])
    centres[120:] = np.where(np.arange(120)[:, None, None] < 80, np.nan, centres[120:])
    ids = np.column_stack([np.arange(240) // 7 + 2, np.ones(240, int)])
    write(detections(centres, 2, ids))
    found = run(2, 5, floor="flat.csv").recordings.iloc[0]
    assert found["metres_per_hen_per_hour"] == pytest.approx(0.4 * 3600 / 2, rel=0.04)


def test_density_and_spacing_by_hour_and_day_are_those_worked_by_hand():
    centres = along(2, 120, [(0, 100, 100)], [(0, 100, 200)], [(0, 300, 100), (70, 300, 100), (75, 500, 100)])
    write(detections(centres, 2))
    done = run(2, 3, floor="flat.csv", start="2025-03-14 23:59", report=True)
    for table in done.movement_hourly, done.movement_daily:
        assert table["start_time"].iloc[1] == pd.Timestamp("2025-03-15")
        assert table["metres_per_hen_per_hour"].tolist() == pytest.approx([0, 2 / 3 * 60])
        assert table["birds_per_m2"].tolist() == pytest.approx([3 / 24] * 2)
        assert table["nearest_neighbour_m"].iloc[0] == pytest.approx(4 / 3)
    cells = done.density_floor
    birds = cells["birds_per_m2"] * cells["cell_m"] ** 2
    assert birds.sum() == pytest.approx(3, rel=1e-3)
    assert birds[np.hypot(cells["x_m"] - 1, cells["y_m"] - 2) < 0.45].sum() == pytest.approx(1, rel=1e-3)
    assert Path("out/figures/floor_plan.png").is_file() and done.cautions == []


def test_birds_per_square_metre_are_those_on_the_marked_floor_that_is_not_excluded():
    write(detections(along(2, 5, *([(0, x, 100)] for x in (100, 200, 500, 610, 900))), 2))
    assert run(2, 5, floor="flat.csv").recordings["birds_per_m2"][0] == pytest.approx(3 / 24)
    found = run(2, 5, floor="flat.csv", exclude=[(0, 0, 150, 400), (800, 0, 200, 400)]).recordings.iloc[0]
    assert found["birds_per_m2"] == pytest.approx(3 / 18, rel=1e-3), (
        "the bird at 6.1 m leans over the pen's wall"
    )


def test_birds_near_the_horizon_are_left_out_of_the_metres():
    camera = Camera(height_m=1.5, back_m=5)
    places = along(50, 20, [(0, 0.5, 1), (20, 3.5, 1)], [(0, -5, 12), (20, 9, 12)])
    write_detections(
        Path("boxes.txt"), Walks(places, np.arange(2000).reshape(-1, 2) / 50), camera, 5, Faults(0, 0)
    )
    done = run(5, 2, floor=write_corners(camera))
    assert done.recordings["metres_per_hen_per_hour"][0] == pytest.approx(0.15 * 3600, rel=0.02)
    assert done.recordings["floor_share"][0] == pytest.approx(0.5) and len(done.cautions) == 1


@pytest.mark.parametrize(("far_side_m", "is_even"), [(4, True), (2.2, False)])
def test_the_birds_sizes_show_a_mistyped_floor(far_side_m, is_even):
    corners = Camera().corners()
    corners[2:, 2] = 2 + far_side_m / 2, 2 - far_side_m / 2
    floor = calibrate(FloorPoints(Path("floor.csv"), corners[:, :2], corners[:, 2:], tuple("abcd")), FRAME)
    boxes = Camera().boxes(*plan_walks(0, 40, 10).at(2))
    birds = detections((boxes[..., :2] + boxes[..., 2:]) / 2, 2, sides=boxes[..., 2:] - boxes[..., :2])
    movement = measured(
        birds, replace(floor, pose=None, is_stretched=False, points=replace(floor.points, centre_height_m=0))
    )
    assert (movement.picture_data()["floor_cautions"] == []) == is_even


def test_a_bump_of_the_camera_adds_no_distance_and_no_empty_floor():
    centres = along(
        5,
        40,
        [(0, 200, 100), (10, 200, 100), (10.4, 50, 100)],
        [(0, 500, 300), (10, 500, 300), (10.4, 350, 300)],
    )
    shift = np.array([[1, 0, 150], [0, 1, 0], [0, 0, 1.0]])
    survey = Survey(CameraPath(FRAME, [CameraMove(9.6, 11, np.eye(3), shift)]))
    floor = calibrate(read_floor_points(Path("flat.csv")), FRAME)
    found = measured(survey.apply(detections(centres, 5)), floor, survey).tables()["movement"].iloc[0]
    assert (found["metres_per_hen_per_hour"], found["birds_per_m2"]) == pytest.approx((0, 2 / 18), rel=0.01)


@pytest.mark.parametrize(
    ("options", "empty"),
    [
        ({"sample_fps": 1}, {"moving_share", "metres_per_hen_per_hour"}),
        ({"classes": ["preening"]}, {"moving_share", "metres_per_hen_per_hour", "birds_per_m2"}),
        ({"floor": "huge.csv"}, {"metres_per_hen_per_hour", "birds_per_m2"}),
    ],
)
def test_a_figure_that_would_be_wrong_is_empty_with_a_reason(options, empty):
    Path("huge.csv").write_text(FLAT.replace(",6,", ",48,").replace(",4\n", ",32\n"))
    write(detections(along(5, 30, SQUARE), 5))
    usual = run(5, 4, floor="flat.csv")
    done = run(5, 4, **{"floor": "flat.csv"} | options)
    found = done.recordings.iloc[0][["moving_share", "metres_per_hen_per_hour", "birds_per_m2"]]
    assert set(found.index[found.isna()]) == empty and set(done.cautions) - set(usual.cautions)


def test_each_recording_has_its_own_floor_or_none_and_a_changed_floor_is_not_resumed(refused):
    for name in "abc":
        write(detections(along(5, 30, SQUARE), 5), f"{name}.txt")
    Path("half.csv").write_text(FLAT.replace(",6,", ",3,").replace(",4\n", ",2\n"))
    Path("sheet.csv").write_text("file,pen,floor\na.txt,1,\nb.txt,2,flat.csv\nc.txt,3,half.csv")
    options = {"detections": ["a.txt", "b.txt", "c.txt"], "recordings": "sheet.csv"}
    found = run(5, 1, **options).recordings
    assert found["metres_per_hen_per_hour"].tolist() == pytest.approx([np.nan, 480, 240], 0.01, nan_ok=True)
    assert found["body_lengths_per_hen_per_hour"].tolist() == pytest.approx([1200] * 3, 0.01)
    Path("half.csv").write_text(FLAT)
    with refused("other_inputs"):
        run(5, 1, **options, overwrite=False, resume=True)


def visits(centres, fps, ids=None, birds=None, **options):
    """The zone reaches from x = 200 to 400."""
    shapes = [
        {"label": name, "points": corners, "shape_type": "rectangle"}
        for name, corners in (("feeder", [[200, 0], [400, 400]]), ("nest", [[550, 350], [600, 400]]))
    ]
    zones = {"shapes": shapes, "imagePath": "frame.png", "imageHeight": 400, "imageWidth": 600}
    Path("zones.json").write_text(json.dumps(zones))
    write(detections(centres, fps, ids))
    return run(fps, birds or centres.shape[1], zones="zones.json", **options)


def inside(table, zone="feeder"):
    return table[(table["zone"] == zone) & (table["where"] == "inside")]


def test_visits_and_latencies_by_hour_are_those_worked_by_hand():
    # She is inside from 15 to 25 s, from 55 to 65 s and from 105 s on.
    path = [(10, 100), (20, 300), (30, 100), (50, 100), (60, 300), (70, 100), (100, 100), (110, 300)]
    centres = along(5, 120, [(*point, 100) for point in path], [(0, 50, 300)])
    done = visits(centres, 5, birds=4, start="2025-03-14 06:59", report=True)
    [whole] = inside(done.zones).itertuples()
    assert (whole.visits, whole.latency_s, whole.visits_per_hen_per_hour) == pytest.approx((3, 15, 45))
    assert inside(done.visits)["duration_s"].tolist() == pytest.approx([10, 10, 15], abs=0.25)
    hours = inside(done.zones_hourly)
    assert (hours["visits"].tolist(), hours["latency_s"].tolist()) == ([2, 1], [15, 0])
    assert hours["minutes_per_hen"].tolist() == pytest.approx([15 / 120, 20 / 120], abs=0.004)
    assert inside(done.zones_daily)["bird_seconds"].tolist() == [whole.bird_seconds]
    assert done.zones.query("zone == 'feeder' and where == 'near'")["latency_s"].item() == pytest.approx(
        13, abs=0.25
    )
    [unvisited] = inside(done.zones, "nest").itertuples()
    assert unvisited.visits == 0 and np.isnan(unvisited.latency_s)


def test_jitter_at_the_edge_broken_tracks_and_swaps_make_no_visit():
    centres = along(5, 300, [(0, 200, 100)], [(5, 100, 300), (15, 300, 300)], [(0, 50, 200)])
    centres[:, 0, 0] += 5 * np.sin(np.arange(1500) / 10) + 1
    ids = np.tile([1, 2, 3], (1500, 1))
    centres[300:400, 1] = np.nan
    ids[400:, 1] = 4
    ids[700:] = 1, 3, 4
    ids[900:903] = 1, 4, 3
    found = inside(visits(centres, 5, ids).visits)
    assert found[["start_s", "seen_entering"]].to_numpy().tolist() == [[0, False], [10, True]]
    assert found["end_s"].tolist() == pytest.approx([300, 300], abs=7)


def test_real_chicks_move_as_much_whichever_way_the_floor_is_turned(real_data):
    corners = ["480,340", "2250,330", "2560,1100", "30,1150"]
    options = {"detections": real_data / "chick_tracks/keyframes.txt", "classes": ()}
    found = []
    for metres in ("0,0", "0.9,0", "0.9,0.6", "0,0.6"), ("0.6,0.9", "0.6,0", "0,0", "0,0.9"):
        Path("floor.csv").write_text(
            "\n".join(["x_px,y_px,x_m,y_m", *map(",".join, zip(corners, metres, strict=True))])
        )
        found.append(run(30, 32, floor="floor.csv", **options).recordings.iloc[0])
    assert 0.3 < found[0]["moving_share"] < 0.9
    for name in "metres_per_hen_per_hour", "birds_per_m2", "nearest_neighbour_m":
        assert found[0][name] == pytest.approx(found[1][name], rel=1e-3)
