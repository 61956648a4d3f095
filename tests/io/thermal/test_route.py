"""From thermal files through labelling and prepare to a model's eye."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from mmhen.inference.frames import FrameSource
from mmhen.inference.model import Model
from mmhen.io.image import read_image, write_image
from mmhen.io.labels.dataset import read_dataset
from mmhen.io.labels.grey_range import check_grey_range, grey_range_of
from mmhen.io.thermal import ThermalOptions, read_thermal
from mmhen.io.thermal.pictures import check_have_pictures
from mmhen.structures import Instances, ModelCard, Size
from mmhen.workflows.predict import predict

CARD = ModelCard("eye", ("hen",), 0.5, {}, [], (180, 240), (70, 90), "")


class Eye(Model):
    def __init__(self, grey_range):
        super().__init__(replace(CARD, grey_range=grey_range), 100)
        self.seen = []

    def run(self, pixels, min_score, widen):
        self.seen.append(pixels)
        return Instances.of(Size(*pixels.shape[:2]), [], [], np.zeros((0, 4)), [])


def label(image):
    shape = {"label": "hen", "shape_type": "polygon", "points": [[40, 60], [100, 60], [70, 120]]}
    image.with_suffix(".json").write_text(json.dumps({"imagePath": image.name, "shapes": [shape]}))


def test_training_prediction_and_temperature_see_one_picture(
    refused, tmp_path, mmhen, flir_jpeg, scene, camera
):
    rng = np.random.default_rng(0)
    for cage in range(3):
        varied = np.roll(scene, 50 * cage, axis=1) + rng.normal(0, 1, (9, 12)).repeat(20, 0).repeat(20, 1)
        label(flir_jpeg(tmp_path / f"in/cage{cage}/a.jpg", varied[::2, ::2], camera(varied)))
    done = mmhen("prepare", tmp_path / "in", "--out", tmp_path / "data", "--grey-range", "20,40")
    assert done.status == 0, done.err
    assert sorted(path.name for path in (tmp_path / "data").glob("[!.]*") if path.is_dir()) == [
        "annotations",
        "images",
    ]
    labels = read_dataset(tmp_path / "data")
    assert grey_range_of(labels) == (20, 40)

    trained_on = read_image(tmp_path / "data/images/cage0/a.png")
    eye = Eye((20, 40))
    predict(eye, [original := tmp_path / "in/cage0/a.jpg"], tmp_path / "out", overlays=False)
    (frame,) = read_thermal(original, grey_range=(20, 40))
    assert np.array_equal(trained_on, eye.seen[0]) and np.array_equal(trained_on, frame.pixels)
    assert trained_on[90, 70, 0] == pytest.approx((frame.celsius[45, 35] - 20) / 20 * 255, abs=2)
    with refused("mismatch", naming="45"):
        check_grey_range(labels, (10, 45), tmp_path)


def test_a_model_without_a_mapping_sees_files_as_it_was_trained_on_them(tmp_path, flir_jpeg, scene, camera):
    Image.fromarray((scene * 100 + 27315).astype(np.uint16)).save(deep := tmp_path / "in.png")
    for path in (deep, flir_jpeg(tmp_path / "in.jpg", scene, camera(scene))):
        predict(eye := Eye(None), [path], tmp_path / "out", overlays=False, overwrite=True)
        (frame,) = read_thermal(path, ThermalOptions(counts="lepton"))
        assert np.array_equal(eye.seen[0], read_image(path)) and np.array_equal(eye.seen[0], frame.pixels)


def test_frames_to_label_keep_their_temperatures_and_time(tmp_path, mmhen, fff, scene):
    frames = [fff(np.roll(scene, 40 * n, axis=1), 1_717_243_200_000 + 5000 * n) for n in range(3)]
    (tmp_path / "cage.seq").write_bytes(b"".join(frames))
    np.save(tmp_path / "still.npy", scene)
    done = mmhen(
        "frames", tmp_path / "cage.seq", tmp_path / "still.npy", "--out", tmp_path / "out", "--count", 3
    )
    assert done.status == 0, done.err
    picks = sorted((tmp_path / "out/cage").glob("*.png"))
    for pick, original in zip(picks, read_thermal(tmp_path / "cage.seq"), strict=True):
        (frame,) = read_thermal(pick)
        assert np.array_equal(frame.celsius, original.celsius) and frame.clock == original.clock
        assert np.array_equal(read_image(pick), original.pixels)
    assert np.array_equal(next(read_thermal(tmp_path / "out/still.png")).celsius, scene)
    assert mmhen("frames", tmp_path / "still.npy", "--out", tmp_path / "out").codes == ["exists"]


def test_predict_takes_sequences_and_matrices(tmp_path, fff, scene):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/cage.seq").write_bytes(fff(scene) + fff(scene, 1_717_243_201_000))
    np.savetxt(tmp_path / "in/a.csv", scene, "%.2f", ";")
    done = predict(eye := Eye([20, 40]), [tmp_path / "in"], tmp_path / "out", find_scale=False)
    assert (done.frames, done.unreadable) == (3, [])
    assert [pixels[60, 90, 0] for pixels in eye.seen] == pytest.approx([229.5] * 3, abs=1)


def test_a_model_is_not_run_on_a_kind_of_picture_that_it_never_saw(refused, tmp_path, scene, camera):
    np.save(matrix := tmp_path / "a.npy", scene)
    with refused("mismatch", path=matrix, option="model"):
        check_have_pictures([matrix], None)
    write_image(picture := tmp_path / "b.png", camera(scene))
    with refused("mismatch", path=picture, option="model"):
        FrameSource(grey_range=(10, 45)).still(picture)
    with refused("mismatch", path=picture, option="model"):
        list(read_thermal(picture, grey_range=(10, 45)))
