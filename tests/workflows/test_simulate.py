import numpy as np
import pytest

from mmhen.io.image import read_image
from mmhen.io.labels import read_labels
from mmhen.io.labels.dataset import read_dataset
from mmhen.io.video.reader import read_video
from mmhen.workflows.prepare import prepare
from mmhen.workflows.simulate import simulate_cage_video, simulate_cages, simulate_preening

SIZE = (96, 128)


def test_simulated_cages_are_a_prepared_data_set_with_each_cage_in_one_split(tmp_path):
    labels = read_dataset(simulate_cages(tmp_path / "cages", (6, 1, 2), SIZE))
    assert labels.classes == ("Chicken-half", "Chicken-whole", "Chicken-few", "Chicken-many")
    assert [image.split for image in labels.images] == ["train"] * 6 + ["val"] + ["test"] * 2
    assert len({(image.group, image.split) for image in labels.images}) == 4
    assert len({image.group for image in labels.images}) == 4
    assert labels.info["simulated"] is True
    for image in labels.images:
        red = read_image(image.path)[..., 0]
        assert all(red[mask.to_pixels(SIZE)].mean() > np.median(red) + 40 for mask in image.instances.masks)


def test_the_test_frames_follow_the_seed_and_not_the_size_of_the_training_split(tmp_path):
    def last_frame(name, frames, seed):
        return read_dataset(simulate_cages(tmp_path / name, frames, SIZE, seed)).images[-1].path.read_bytes()

    assert last_frame("a", (1, 1, 1), 0) == last_frame("b", (5, 1, 1), 0) != last_frame("c", (1, 1, 1), 1)


def test_a_real_data_set_is_never_replaced_by_a_simulated_one(refused, tmp_path):
    (tmp_path / "annotations").mkdir()
    with refused("not_our_output"):
        simulate_cages(tmp_path, (1, 1, 1), SIZE, overwrite=True)


def test_the_hens_of_a_short_video_move(tmp_path):
    frames = list(read_video(simulate_cage_video(tmp_path / "cage.mp4", 3, SIZE, fps=2)))
    assert [frame.time_s for frame in frames] == pytest.approx([0, 0.5, 1, 1.5, 2, 2.5])
    assert np.mean(np.abs(frames[0].pixels[..., 0].astype(int) - frames[-1].pixels[..., 0]) > 50) > 0.03


def test_simulated_preening_is_via_outlines_on_white_hens_in_a_folder_a_day(tmp_path):
    size = (180, 320)
    labels = read_labels([simulate_preening(tmp_path / "pen", (2, 1, 1), size)])
    assert labels.classes == ("preening",)
    assert read_dataset(prepare(tmp_path / "pen", tmp_path / "data").folder).info["simulated"] is True
    assert [image.name for image in labels.images] == [
        "day1/0000.png",
        "day1/0001.png",
        "day2/0000.png",
        "day3/0000.png",
    ]
    blues = [read_image(i.path)[mask.to_pixels(size), 2] for i in labels.images for mask in i.instances.masks]
    assert 4 <= len(blues) <= 40
    assert min(map(np.median, blues)) > 130
