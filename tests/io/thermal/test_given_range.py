import numpy as np
import pytest

from mmhen.io.image import write_image
from mmhen.io.thermal import ThermalOptions, read_thermal
from mmhen.io.thermal.ocr import has_ocr
from mmhen.io.video.writer import VideoWriter
from mmhen.structures import Size

pytestmark = pytest.mark.skipif(not has_ocr(), reason="needs the ocr extra")


def film(path, pictures):
    with VideoWriter(path, Size(*pictures[0].shape[:2])) as writer:
        for time_s, picture in enumerate(pictures):
            writer.write(picture, time_s)
    return path


@pytest.mark.parametrize("labels", [("18.0", "41.0"), ("", "41.0")])
def test_a_range_that_the_bar_contradicts_is_refused(refused, tmp_path, scene, camera, labels):
    write_image(path := tmp_path / "a.png", camera(scene, labels=labels))
    with refused("mismatch", path=path, option="range"):
        list(read_thermal(path, ThermalOptions(range=(17.5, 42))))


@pytest.mark.parametrize(
    ("labels", "given"), [(("18", "41"), (18.2, 40.8)), (("64.4", "105.8"), (18, 41)), (("", ""), (18, 41))]
)
def test_rounded_labels_another_unit_or_none_contradict_nothing(tmp_path, scene, camera, labels, given):
    write_image(path := tmp_path / "a.png", camera(scene, labels=labels))
    (frame,) = read_thermal(path, ThermalOptions(range=given))
    assert np.nanmedian(np.abs(frame.celsius - scene)) < 0.3


def test_one_odd_frame_costs_only_itself_but_a_changed_bar_is_refused(refused, tmp_path, scene, camera):
    usual = camera(scene)
    changed = camera(scene, 15, 44)
    options = ThermalOptions(range=(18, 41))
    frames = read_thermal(film(tmp_path / "a.mp4", [usual, changed, usual]), options)
    assert [frame.range_c for frame in frames] == [(18, 41), None, (18, 41)]
    hidden = camera(scene, labels=("", ""))
    with refused("mismatch", option="range"):
        list(read_thermal(film(tmp_path / "b.mp4", [hidden, *[changed] * 3]), options))


@pytest.mark.parametrize("number", [1, 3])
def test_real_hens_refuse_another_cameras_range(refused, real_data, number):
    path = real_data / f"thermal_hens/thermal_image_{number}.png"
    with refused("mismatch", path=path, option="range"):
        list(read_thermal(path, ThermalOptions(range=(17.5, 42))))
