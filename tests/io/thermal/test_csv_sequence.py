from datetime import datetime

import numpy as np
import pytest

from mmhen.io.footage import is_footage
from mmhen.io.thermal import read_thermal

MATRIX = np.random.default_rng(0).normal(22, 0.2, (12, 40)).round(1)
SIX = datetime(2025, 3, 14, 6)


def rows(values=MATRIX, delimiter=","):
    return [delimiter.join(f"{value:.1f}" for value in row) for row in values]


def write(path, lines, encoding="utf-8"):
    path.write_bytes("\r\n".join(lines).encode(encoding))
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("title", "step_s", "start"),
    [
        ("\nabsolute time:2025/03/14 06:00:0{0}\ntime:00:00:0{0}", 1, SIX),
        ("absolute time:2025/03/14 06:00:00\ntime:00:00:00.{0}00", 0.1, SIX),
        ("Frame {0},14.03.2025 06:00:0{0}", 1, SIX),
        ("3/14/2025 6:00:0{0} AM", 1, SIX),
        ("03/04/2025 06:00:0{0}", 1, None),
        ("Time = 073:06:00:0{0}.250", 1, None),
        ("Time (ms),{0}00", 0.1, None),
    ],
)
def test_frames_in_one_file_keep_their_times(tmp_path, title, step_s, start, encoding):
    lines = ["File,a.hrv", "Unit,°F", "Size,40x12"]
    for number in range(3):
        lines += [title.format(number), *rows((MATRIX + number) * 1.8 + 32)]
    frames = list(read_thermal(write(tmp_path / "a.csv", lines, encoding)))
    assert [frame.time_s for frame in frames] == pytest.approx([0, step_s, 2 * step_s])
    assert frames[0].clock == start
    for number, frame in enumerate(frames):
        assert frame.celsius == pytest.approx(MATRIX + number, abs=0.05)


@pytest.mark.parametrize(
    "lines",
    [
        [*rows(), "", *rows()],
        [f"{'' if n else f'Frame {frame}'},{row}" for frame in (1, 2) for n, row in enumerate(rows())],
        ["time:00:00:05", *rows(), "time:00:00:04", *rows()],
        ["time:00:00:00", *rows(), "time:00:00:01", *rows()[:9]],
        [*rows()[:3], "an error", *rows()[3:]],
    ],
)
def test_frames_without_times_and_broken_ones_are_never_read_as_one_picture(refused, tmp_path, lines):
    path = write(tmp_path / "a.csv", lines)
    with refused("malformed", path=path):
        list(read_thermal(path))


@pytest.mark.parametrize(
    "title",
    [
        ["40,12,0.95,1.5,20,20,50,0"],
        ["40,12,0.95,1.5,20,20,50,0" + "," * 32],
        ["w,h,e,d,air,refl,rh,gain", "40,12,0.95,1.5,20,20,50,0", "", "Temperatures"],
        ["Settings,40,12,0.95,1.5,20,20,50,0,1", "2025,3,14,6,0,0,0,1"],
        [",".join(f"{0.5 * column:g}" for column in range(40))],
        ["Max,34.2", "Min,21.5", "40,12"],
    ],
)
def test_title_rows_that_hold_numbers_are_no_temperatures(tmp_path, title):
    path = write(tmp_path / "a.csv", [*title, *rows()])
    (frame,) = read_thermal(path)
    assert frame.celsius == pytest.approx(MATRIX, abs=1e-4)
    assert not is_footage(path)


def test_an_empty_line_after_every_row_splits_nothing(tmp_path):
    (frame,) = read_thermal(write(tmp_path / "a.csv", [f"{row}\r" for row in rows()]))
    assert frame.celsius == pytest.approx(MATRIX, abs=1e-4)
