import json
import re

import pandas as pd
import pytest
from PIL import ExifTags, Image

from mmhen.io.thermal import ThermalOptions
from mmhen.io.thermal.camera import read_camera
from mmhen.workflows.temperature import temperature


def test_the_settings_are_the_files_own_unless_they_are_replaced(tmp_path, fff, scene):
    (path := tmp_path / "a.seq").write_bytes(fff(scene))
    settings = read_camera(path, ThermalOptions(emissivity=0.95, humidity=70)).settings
    expected = {"emissivity": 0.95, "distance": 0, "air": 20, "reflected": 20, "humidity": 70}
    assert settings == pytest.approx(expected, abs=1e-4)


def test_a_damaged_file_states_nothing(tmp_path):
    (path := tmp_path / "a.seq").write_bytes(b"FFF")
    assert read_camera(path, ThermalOptions()) == ("", {})


@pytest.mark.parametrize("name", ["floor_e60.jpg", "IR_2412.jpg", "22050_1418_1.jpg"])
def test_the_name_in_flirs_record_is_the_one_in_exif(real_data, name):
    with Image.open(path := real_data / "radiometric" / name) as image:
        assert read_camera(path, ThermalOptions()).name == image.getexif()[ExifTags.Base.Model].strip(" \0")


def test_the_report_names_the_camera_and_numbers_its_rows_as_the_csv_file_does(real_data, tmp_path):
    image = real_data / "radiometric/flying_fox_e60bx.jpg"
    shapes = [
        {"label": "hen", "shape_type": "rectangle", "points": [[left, 90], [left + 50, 150]]}
        for left in (150, 60)
    ]
    (tmp_path / image.name).write_bytes(image.read_bytes())
    (tmp_path / "a.json").write_text(json.dumps({"shapes": shapes, "imagePath": image.name}))
    temperature(
        None, None, tmp_path / "out", labels=tmp_path / "a.json", thermal=ThermalOptions(emissivity=0.97)
    )
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert all(words in page for words in ("FLIR E60bx", "emissivity 0.97", "distance 2 m", "42 °C"))
    shown = [
        re.findall(r"<td[^>]*>(.*?)</td>", row) for row in re.findall(r"<tr>(.*?)</tr>", page, re.DOTALL)
    ]
    means = {int(cells[1]): float(cells[4]) for cells in shown if "hen" in cells}
    written = pd.read_csv(tmp_path / "out/temperatures.csv", index_col="bird")["mean_c"].to_dict()
    assert means == pytest.approx(written, abs=0.06)
