import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmhen.io.labels import read_labels
from mmhen.structures import Instances, Mask, Size
from mmhen.teach.birds.marks import FrameMarks, Mark, left_standing, read_marks, write_marks

SIZE = Size(100, 100)
SQUARE = ((10.0, 10.0), (30.0, 10.0), (30.0, 30.0), (10.0, 31.0))
KINDS = [
    Mark("click", ((20.0, 20.0),), (SQUARE,), id="a"),
    Mark("click", ((70.0, 20.0),), is_bird=False, id="b"),
    Mark("box", ((10.0, 10.0), (30.0, 30.0)), (SQUARE, SQUARE), id="c"),
    Mark("outline", SQUARE, id="d"),
    Mark("added", ((20.0, 20.0),), id="e"),
    Mark("removed", ((20.0, 20.0),), (SQUARE,), is_bird=False, id="f"),
    Mark("accepted", outline=(SQUARE,), id="g"),
]


@given(st.lists(st.sampled_from(KINDS), unique=True), st.booleans())
def test_marks_come_back_as_they_were_written(tmp_path_factory, marks, checked):
    path = tmp_path_factory.mktemp("marks") / "a.json"
    write_marks(path, FrameMarks(tuple(marks), checked), "a.png", SIZE)
    assert read_marks(path) == FrameMarks(tuple(marks), checked)


def test_the_label_reader_tells_a_persons_outline_from_sams(tmp_path):
    write_marks(tmp_path / "a.json", FrameMarks((KINDS[0], KINDS[3])), "a.png", SIZE)
    assert read_labels(tmp_path / "a.json").images[0].instances.model_labelled.tolist() == [True, False]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_what_somebody_drew_in_labelme_is_read_and_kept(tmp_path, encoding):
    line = {"label": "perch", "points": [[0, 0], [9, 9]], "shape_type": "line"}
    box = {"label": "Not_A_Bird", "points": [[30, 30], [10, 10]], "shape_type": "rectangle"}
    path = tmp_path / "a.json"
    path.write_text(json.dumps({"shapes": [line, box], "flags": {"night": True}}), encoding)
    (mark,) = read_marks(path).marks
    assert (mark.action, mark.points, mark.is_bird) == ("box", ((10, 10), (30, 30)), False)
    write_marks(path, FrameMarks(), "a.png", SIZE)
    content = json.loads(path.read_text("utf-8"))
    assert (content["shapes"], content["flags"]["night"]) == ([line], True)


def test_a_damaged_file_is_not_replaced(tmp_path, refused):
    (path := tmp_path / "a.json").write_text('{"shapes": 3}')
    with refused("malformed", path=path):
        write_marks(path, FrameMarks(), "a.png", SIZE)
    assert path.read_text() == '{"shapes": 3}'


@pytest.mark.parametrize("mark", [KINDS[4], KINDS[5]])
def test_a_mark_takes_the_place_of_the_models_bird(mark):
    mask = Mask.from_polygons([SQUARE], SIZE)
    assert left_standing(Instances.of(SIZE, [0, 0], [mask, mask.moved(50, 50)]), [mark]).tolist() == [
        False,
        True,
    ]
