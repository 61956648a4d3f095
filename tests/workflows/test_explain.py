import shutil

import numpy as np
import pytest
from PIL import Image

from mmhen.workflows.explain import explain


@pytest.fixture
def images(cages, tmp_path):
    """Two different frames of one name."""
    for cage, source in zip(("a", "b"), sorted((cages / "images").rglob("*.png"))[-2:], strict=True):
        (tmp_path / cage).mkdir()
        shutil.copy(source, tmp_path / cage / "frame.png")
    return [tmp_path / cage / "frame.png" for cage in "ab"]


def test_each_model_gets_a_map_of_each_image_though_the_names_repeat(trained_run, images, tmp_path):
    found = explain([trained_run, trained_run / "last.pth"], images, tmp_path / "figure.pdf")
    assert list(found.maps) == [trained_run.name, "last.pth"]
    for maps in found.maps.values():
        assert list(maps) == ["a/frame.png", "b/frame.png"]
        assert not np.allclose(*maps.values())
    assert found.figure.read_bytes().startswith(b"%PDF")


def test_without_images_three_test_images_are_taken(trained_run, tmp_path):
    assert len(explain([trained_run], out=tmp_path / "figure.png").images) == 3


def test_images_follow_their_option_in_a_row_and_a_blank_panel_is_named(mmhen, trained_run, images, tmp_path):
    out = tmp_path / "figure.png"
    outcome = mmhen(
        "explain", trained_run, "--images", images[0], images[1].parent, "--out", out, "--threshold", 1
    )
    assert outcome.status == 0
    assert "a/frame.png, b/frame.png" in outcome.out
    assert Image.open(out).width > 2000


def test_every_unreadable_image_is_named_in_one_run(mmhen, trained_run, images, tmp_path):
    images[0].write_bytes(b"not a picture")
    images[1].unlink()
    outcome = mmhen("explain", trained_run, "--images", *images, "--out", tmp_path / "figure.png")
    assert [problem.path for problem in outcome.problems] == images
    assert not (tmp_path / "figure.png").exists()


def test_neither_an_input_nor_an_earlier_figure_is_replaced(mmhen, trained_run, images):
    before = [image.read_bytes() for image in images]
    command = ("explain", trained_run, "--images", images[0], "--out")
    assert mmhen(*command, images[0], "--overwrite").codes == ["holds_input"]
    assert mmhen(*command, images[1]).codes == ["exists"]
    assert [image.read_bytes() for image in images] == before


def test_overwrite_replaces_our_figure_but_not_one_that_was_changed(trained_run, images, tmp_path, refused):
    out = tmp_path / "figure.svg"
    first = explain(str(trained_run), str(images[0]), out).figure.read_bytes()
    assert explain(trained_run, images[1], out, overwrite=True).figure.read_bytes() != first
    out.write_text("<svg>with my arrows</svg>")
    with refused("user_file", path=out):
        explain(trained_run, images[0], out, overwrite=True)
    assert out.read_text() == "<svg>with my arrows</svg>"


@pytest.mark.parametrize(
    ("words", "code", "option", "named"),
    [
        (("--class", "Duck"), "unknown_name", "class_name", "Chicken-half"),
        (("--threshold", 50), "invalid_value", "threshold", "50"),
    ],
)
def test_a_wrong_option_is_named(mmhen, trained_run, tmp_path, words, code, option, named):
    (problem,) = mmhen("explain", trained_run, "--out", tmp_path / "figure.png", *words).problems
    assert (problem.code, problem.option) == (code, option)
    assert words[0] in problem and named in problem


def test_a_whole_data_set_is_too_much_for_one_figure(mmhen, trained_run, cages, tmp_path):
    outcome = mmhen("explain", trained_run, "--images", cages / "images", "--out", tmp_path / "figure.png")
    assert [(problem.code, problem.option) for problem in outcome.problems] == [("too_large", "images")]
