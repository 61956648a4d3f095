import pytest

from mmhen.prepare.frames.names import frame_name, with_frame_times
from mmhen.prepare.split.groups import group_images
from mmhen.structures import Instances, LabelledImage, LabelSet


def grouped(*names, **options):
    labels = LabelSet((), tuple(LabelledImage(name, Instances.of((9, 9))) for name in names))
    return group_images(with_frame_times(labels).images, **options)


@pytest.mark.parametrize(
    ("name", "day"),
    [
        ("2024-05-31/a.png", "2024-05-31"),
        ("2024/05/31/a.png", "2024-05-31"),
        ("IMG_20240531_174537.jpg", "2024-05-31"),
        ("ch01_20240531174537.jpg", "2024-05-31"),
        ("pen 1.5.2024 noon.jpg", "01-05-2024"),
        ("chick_Day07_3_jpg.rf.a20240531f044e3fabcb528bee34e2d61.jpg", "day7"),
        (frame_name("day2", 20240531, 0, ".jpg"), "day2"),
    ],
)
def test_a_day_is_read_from_the_path(name, day):
    assert grouped(name, by="day").groups == [day]


def test_an_image_without_a_day_is_named_rather_than_guessed(refused):
    with refused("mismatch", path="b.png"):
        grouped("day1.png", "b.png", by="day")


@pytest.mark.parametrize(
    ("options", "code", "option"),
    [
        ({"by": "pen"}, "invalid_value", "group_by"),
        ({"pattern": "("}, "invalid_value", "group_pattern"),
        ({"by": "day", "pattern": "a"}, "conflict", "group_pattern"),
    ],
)
def test_a_wrong_option_is_named(refused, options, code, option):
    with refused(code, option=option):
        grouped("a.png", **options)


def test_the_outermost_folders_that_number_three_are_the_groups():
    days = grouped(*(f"farm/d{day}/lot{lot}/a.png" for day in range(3) for lot in range(4)))
    assert set(days.groups) == {"farm/d0", "farm/d1", "farm/d2"}


def test_frames_are_grouped_by_video_though_sorted_into_other_folders():
    names = [f"batch{n}/{frame_name(video, n, n, '.jpg')}" for video in "abc" for n in range(3)]
    assert grouped(*names).groups == list("aaabbbccc")


def test_a_single_video_falls_back_to_blocks_of_time():
    assert grouped(*(frame_name("a", n, n, ".jpg") for n in range(5))).by == "blocks of time"


def test_a_pattern_groups_by_what_its_brackets_match():
    assert grouped("x/c1_a.png", "c12_b.png", pattern=r"^c(\d+)_").groups == ["1", "12"]


def test_names_that_start_with_their_cage_are_grouped_by_it():
    names = [f"cage{cage}_{number:04}.png" for cage in (1, 2, 3) for number in (1, 2)]
    assert grouped(*names).groups == [name[:5] for name in names]


@pytest.mark.parametrize("form", ["cam_12_3{}_0{}.png", "abc{}{}.png", "pose{1}{0}_1.png"])
def test_a_clock_or_a_running_number_in_the_name_is_no_cage(form):
    assert grouped(*(form.format(a, b) for a in range(3) for b in range(3))).in_time_order


def test_a_folder_for_each_class_is_no_group():
    names = [f"{folder}/{number}.png" for folder in ("Half", "Whole", "Few") for number in range(4)]
    assert grouped(*names, classes=("half", "whole", "few")).in_time_order
    assert grouped(*names, classes=("hen",)).by == "folder"
