from pathlib import Path

import numpy as np
import pytest

from mmhen.recordings.floor.calibration import calibrate
from mmhen.recordings.floor.points import FloorPoints, read_floor_points
from mmhen.recordings.sheet import read_sheet
from mmhen.simulate.walks import FRAME, Camera
from mmhen.structures import Size

CORNERS = [(0, 0), (4, 0), (4, 3), (0, 3)]
GRID = [(x, y) for x in (0, 2, 4) for y in (0, 1.5, 3)]
OVERHEAD = Camera(height_m=4, back_m=0)
PATH = Path("floor.csv")


def points(metres=CORNERS, typed=None, camera=Camera(), pixels=None, **stated):  # noqa: B008
    """`typed` are the metres as the user wrote them."""
    pixels = camera.pixels(np.array(metres, float)).round() if pixels is None else np.array(pixels, float)
    names = tuple(f"line {number}" for number in range(2, len(metres) + 2))
    return FloorPoints(PATH, pixels, np.array(typed or metres, float), names, **stated)


@pytest.mark.parametrize(
    "text",
    [
        "x_px,y_px,x_m,y_m\n86,622,0,0\n1194,622,4.5,0\n950,213,4.5,3\n330,213,0,3\n",
        "Pen 1;;;\n\nx_px;y_px;x_m;y_m\n86;622;0;0\n1.194;622;4,5;0\n950;213;4,5;3\n330;213;0;3\n\nby tape",
        "\ufeffCorner\tX (cm)\tY (cm)\tPixel X\tY [px]\r\nA\t0\t0\t86\t622\r\nB\t450\t0\t1 194\t622\r\n"
        "C\t450\t300\t950\t213\r\nD\t0\t300\t330\t213\r\nA\t0\t0\t86\t622\r\n",
        'x_px,y_px,x_m,y_m\n86px,622,0 m,0\n"1,194",622,450 cm,0\n950.0,213,"4,5",3\n330,213,0,3000mm',
    ],
)
def test_points_are_read_as_people_save_them(text, tmp_path):
    (path := tmp_path / "floor.csv").write_text(text, "utf-8")
    read = read_floor_points(path)
    assert read.pixels.tolist() == [[86, 622], [1194, 622], [950, 213], [330, 213]]
    np.testing.assert_allclose(read.metres, [[0, 0], [4.5, 0], [4.5, 3], [0, 3]])


@pytest.mark.parametrize(
    ("lines", "code", "where"),
    [
        ("1,2,0,0\n9,2,4,0\n9,9,4,3", "empty", None),
        ("1,2,0,0\n9,2,4,O\n9,9,4,3\n1,9,0,3", "malformed", "line 3"),
        ("1,2,0,0\n9,2,4,0\n9,9,4\n1,9,0,3", "malformed", "line 4"),
        ("1,2,0,0\n9,2,4,5,0\n9,9,4,3\n1,9,0,3", "malformed", "line 3"),
        ("1,2,0,0\n9,2,4,0\n9,9,4,3\n1,9,nan,3", "malformed", "line 5"),
        ("1,2,0,0\n" * 101, "too_large", None),
    ],
)
def test_a_bad_line_is_named(lines, code, where, tmp_path, refused):
    (path := tmp_path / "floor.csv").write_text(f"x_px,y_px,x_m,y_m\n{lines}")
    with refused(code, path=path, where=where):
        read_floor_points(path)


@pytest.mark.parametrize("origin", [(0, 0), (500_000, 5_400_000)])
def test_four_corners_give_the_floor_and_the_camera(origin):
    floor = calibrate(points(typed=(np.array(CORNERS) + origin).tolist()), FRAME)
    places = np.random.default_rng(0).uniform(0, 3, (50, 2))
    np.testing.assert_allclose(floor.to_metres(Camera().pixels(places)) - origin, places, atol=0.01)
    assert floor.pose.height_m == pytest.approx(2.6, abs=0.03)
    np.testing.assert_allclose(floor.pose.foot - origin, (2, 1.5 - 3.2), atol=0.06)


def test_from_straight_above_the_height_of_the_camera_must_be_given():
    assert calibrate(points(camera=OVERHEAD), FRAME).pose is None
    pose = calibrate(points(camera=OVERHEAD, camera_height_m=4), FRAME).pose
    np.testing.assert_allclose(pose.foot, (2, 1.5), atol=0.02)


def test_points_from_a_smaller_copy_of_the_frame_are_scaled():
    floor = calibrate(points(pixels=Camera().corners()[:, :2] / 2, frame=Size(360, 640)), FRAME)
    np.testing.assert_allclose(floor.to_metres(Camera().pixels(np.array([[1.0, 2]]))), [[1, 2]], atol=1e-3)


@pytest.mark.parametrize(
    ("wrong", "code", "where"),
    [
        (points([(0, 0), (1, 1), (2, 2), (3, 3)]), "malformed", None),
        (points([(0, 0), (2, 0), (4, 0), (0, 3)]), "malformed", None),
        (points(typed=[(0, 0), (4, 0), (0, 3), (4, 3)]), "malformed", None),
        (points(typed=[(0, 0), (4, 0), (4, 3), (4, 3)]), "malformed", "line 5"),
        (points(typed=[(0, 0), (4, 0), (0.4, 0.3), (0, 3)]), "malformed", None),
        (points(typed=[(0, 0), (400, 0), (400, 300), (0, 300)]), "malformed", None),
        (points(typed=[(0, 0), (3, 0), (3, 4), (0, 4)], camera=OVERHEAD), "malformed", None),
        (points([*CORNERS, (1.5, 1)], [*CORNERS, (1.8, 1)]), "malformed", None),
        (points([*CORNERS, (1.5, 1)], [(0, 0), (4, 0), (4.5, 3), (0, 3), (1.5, 1)]), "malformed", None),
        (points(GRID, [*GRID[:4], (2.4, 1.5), *GRID[5:]]), "malformed", "line 6"),
        (points([(2, 1), (2.03, 1), (2.03, 1.05), (2, 1.05)]), "malformed", None),
        (points(pixels=Camera().corners()[:, :2] * 1.5), "mismatch", "line 2"),
        (points(frame=Size(960, 1280)), "mismatch", None),
    ],
)
def test_points_that_give_no_floor_are_refused(wrong, code, where, refused):
    with refused(code, path=PATH, where=where):
        calibrate(wrong, FRAME)


def test_the_small_errors_of_a_tape_and_a_mouse_are_accepted():
    rng = np.random.default_rng(0)
    for count in [5, 6, 9] * 4:
        metres = np.array([*CORNERS, *rng.uniform(0.5, 2.5, (count - 4, 2))])
        pixels = Camera().pixels(metres) + rng.normal(0, 1.5, metres.shape)
        typed = metres + rng.normal(0, 0.01, metres.shape)
        assert calibrate(points(typed.tolist(), pixels=pixels), FRAME).errors_m.max() < 0.06


def test_nine_points_undo_the_bend_of_a_wide_lens():
    def bent(metres):
        """OpenCV's polynomial model, which is not the one that is fitted."""
        offsets = (Camera().pixels(np.array(metres, float)) - (640, 360)) / 820
        return (640, 360) + 820 * offsets * (1 - 0.2 * (offsets**2).sum(axis=1, keepdims=True))

    places = np.random.default_rng(0).uniform(0, 3, (50, 2))
    floor = calibrate(points(GRID, pixels=bent(GRID)), FRAME)
    np.testing.assert_allclose(floor.to_metres(bent(places)), places, atol=0.015)


def test_there_are_no_metres_near_the_horizon_or_far_from_a_small_board():
    low = Camera(height_m=1.5, back_m=5)
    places = np.array([(2.0, 1), (2, 4), (2, 7), (2, 50)])
    pixels = np.array([*low.pixels(places), (640, 5)])
    assert np.isfinite(calibrate(points(camera=low), FRAME).to_metres(pixels)[:, 0]).tolist() == [
        1,
        1,
        0,
        0,
        0,
    ]
    board = calibrate(points([(0.2, 0.2), (0.6, 0.2), (0.6, 0.6), (0.2, 0.6)]), FRAME)
    assert board.is_trusted(Camera().pixels(np.array([(0.4, 0.4), (4, 3)]))).tolist() == [True, False]


def test_the_column_floor_of_a_sheet_may_also_be_a_treatment(tmp_path):
    (sheet := tmp_path / "sheet.csv").write_text("file,floor\na.mp4,floors\\a.csv\nb.mp4,")
    assert [(row.floor, row.columns) for row in read_sheet(sheet)] == [
        (tmp_path / "floors/a.csv", {}),
        (None, {}),
    ]
    sheet.write_text("file,floor\na.mp4,litter\nb.mp4,slats")
    assert [(row.floor, row.columns["floor"]) for row in read_sheet(sheet)] == [
        (None, "litter"),
        (None, "slats"),
    ]
