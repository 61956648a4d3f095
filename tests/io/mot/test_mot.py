import numpy as np
import pytest

from mmhen.io.mot import rows as mot_rows
from mmhen.io.mot.text import MotFile, write_mot


def read(tmp_path, text, fps=2, duration_s=None):
    (path := tmp_path / "boxes.txt").write_bytes(text.encode())
    return MotFile(path, fps, duration_s)


def each_frame(file):
    return [block.of_frames(n, n + 1) for block in file.frames() for n in range(len(block))]


def boxes_of(frames):
    return [(frame.times[0], frame.boxes.tolist()) for frame in each_frame(frames)]


@pytest.mark.parametrize(
    "text",
    [
        "1,7,10,20,30,40.5,0.9,-1,-1,-1\n3,7,11,20,30,40,0.8,-1,-1,-1\n",
        "3,7,11,20,30,40\n1,7,10,20,30,40.5",
        "0,7,10,20,30,40.5,1\n2,7,11,20,30,40,1\n",
        "1 7 10 20 30 40.5 -1 -1 -1 0 \n3  7 11 20 30 40 -1 -1 -1 0 \n",
        "1\t7\t10\t20\t30\t40.5\n3\t7\t11\t20\t30\t40\n",
        "\ufeff1, 7, 10, 20, 30, 40.5,\r\n\r\n,,,,,\r\n3, 7, 11, 20, 30, 40,\r\n",
        "1;7;10;20;30;40,5;0,9\n3;7;11;20;30;40;0,8\n",
        '"1","7","10","20","30","40.5"\n"3","7","11","20","30","40"\n',
        "1.000e+00,7.0e+00,1.0e+01,2.0e+01,3.0e+01,4.05e+01\n3.0e+00,7,11,20,30,40\n",
        "# pen 3\nframe,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n"
        "1,7,10,20,30,40.5,1,4,5,0\n# lunch\n3,7,11,20,30,40,1,6,5,0\n",
        "Frame,x1,y1,x2,y2,Track ID\n1,10,20,40,60.5,7\n3,11,20,41,60,7\n",
        ",frame,track_id,x_center,y_center,w,h\n0,1,7,25,40.25,30,40.5\n1,3,7,26,40,30,40\n",
        "1,7,10,20,30,40.5,1,-4.4,-5.5,0\n3,7,11,20,30,40,1,3,2,0\n",
        "1,7,10,20,30,40.5,1,-1,1\n2,8,0,0,9,9,0,-1,1\n3,7,11,20,30,40,1,-1,1\n",
        "1,7,10,20,30,40.5,0\n3,7,11,20,30,40,0\n",
    ],
    ids=[
        *("plain", "unsorted", "from 0", "spaces", "tabs", "windows", "decimal commas", "quoted", "savetxt"),
        *("header", "corners", "centres", "world places", "ignored box", "unused score"),
    ],
)
def test_each_tools_way_of_writing_gives_the_same_frames(tmp_path, text):
    frames = read(tmp_path, text)
    assert boxes_of(frames) == [(0, [[10, 20, 40, 60.5]]), (0.5, []), (1, [[11, 20, 41, 60]])]
    assert (frames.duration_s, frames.classes) == (1.5, (-1,))
    assert [(frame.ids.tolist(), frame.labels.tolist()) for frame in each_frame(frames)][::2] == [
        ([7], [-1])
    ] * 2
    assert all(0.7 < score <= 1 for frame in each_frame(frames) for score in frame.scores)


def test_frames_before_the_first_row_and_up_to_the_duration_were_observed_and_empty(tmp_path):
    frames = read(tmp_path, "3,1,0,0,5,5\n", duration_s=2.5)
    assert [len(frame.boxes) for frame in each_frame(frames)] == [0, 0, 1, 0, 0]


def test_a_shorter_duration_cuts_the_file(tmp_path):
    (block,) = read(tmp_path, "1,1,0,0,5,5\n3,1,0,0,5,5\n", duration_s=0.9).frames()
    assert (block.counts.tolist(), block.ends.tolist(), len(block.boxes)) == ([1, 0], [0.5, 0.9], 1)


def test_a_file_without_rows_needs_a_duration(tmp_path, refused):
    assert boxes_of(read(tmp_path, "frame,id,x,y,w,h\n", duration_s=1)) == [(0, []), (0.5, [])]
    with refused("empty", option="duration_s"):
        read(tmp_path, "")


def test_a_long_file_in_order_of_id_reads_back_as_it_was_written(tmp_path, monkeypatch):
    monkeypatch.setattr(mot_rows, "_BATCH_LINES", 700)
    corners = np.random.default_rng(0).integers(0, 4000, (1200, 3, 2)) / 4
    boxes = np.concatenate([corners, corners + 30.25], axis=2)
    with write_mot(tmp_path / "tracks.txt") as writer:
        for number, own in enumerate(boxes, 1):
            writer.add(number, np.array([1, 2, 3]), own, np.array([0.5, 0.25, 1]), np.array([0, 2, 0]))
    lines = sorted((tmp_path / "tracks.txt").read_text().splitlines(), key=lambda line: line.split(",")[1])
    frames = read(tmp_path, "\n".join(lines), fps=29.97)
    assert np.array_equal([frame.boxes for frame in each_frame(frames)], boxes)
    assert {(*frame.scores, *frame.labels) for frame in each_frame(frames)} == {(0.5, 0.25, 1, 0, 2, 0)}
    assert [frame.times[0] for frame in each_frame(frames)] == pytest.approx(np.arange(1200) / 29.97)
    assert frames.classes == (0, 2)


@pytest.mark.parametrize(
    "line",
    [
        "2,1,0,0",
        "2,1,0,0,five,5,1,0",
        "2,1,0,nan,5,5,1,0",
        "2.5,1,0,0,5,5,1,0",
        "1741932000,1,0,0,5,5,1,0",
        "2,1,0,0,-5,5,1,0",
        "2,1,-1e9,0,5,5,1,0",
        "2,1,0,0,5,5,1,0.7",
        "#REF!,1,0,0,5,5,1,0",
    ],
    ids=[
        "short",
        "a word",
        "NaN",
        "half a frame",
        "a time stamp",
        "negative width",
        "far off",
        "half a class",
        "Excel's error",
    ],
)
def test_a_bad_row_is_named_by_its_line(tmp_path, refused, line):
    with refused("malformed", path=tmp_path / "boxes.txt", where="line 4", naming=line):
        read(tmp_path, f"frame,id,x,y,w,h,score,class\n1,1,0,0,5,5,1,0\n\n{line}\n")


@pytest.mark.parametrize("text", ["0 0.5 0.5 0.1 0.1\n", "hen,1,2,3,4,5\n", '[{"bbox": [1, 2, 3, 4]}]'])
def test_other_formats_are_refused_even_with_a_duration(tmp_path, refused, text):
    with refused("malformed", path=tmp_path / "boxes.txt"):
        read(tmp_path, text, duration_s=10)


def test_a_first_row_without_a_class_does_not_hide_the_classes_below(tmp_path, refused):
    with refused("malformed", where="line 1"):
        read(tmp_path, "1,1,0,0,5,5,1,\n2,1,0,0,5,5,1,3\n")


def test_boxes_in_shares_of_the_frame_are_not_taken_for_pixels(tmp_path, refused):
    with refused("malformed", path=tmp_path / "boxes.txt", where=None):
        read(tmp_path, "1,1,0.5,0.5,0.1,0.1\n")
