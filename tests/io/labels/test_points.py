import json

from PIL import Image

from mmhen.io.labels import read_labels


def test_labelme_points_are_kept_beside_the_birds(tmp_path):
    Image.new("RGB", (80, 60)).save(tmp_path / "a.png")
    shapes = [
        {"label": "hen", "points": [[5, 5], [40, 40]], "shape_type": "rectangle"},
        {"label": "eye", "points": [[10.5, 12]], "shape_type": "point"},
        {"label": "outside", "points": [[90, 12]], "shape_type": "point"},
        {"label": "perch", "points": [[1, 1], [9, 9]], "shape_type": "line"},
    ]
    (tmp_path / "a.json").write_text(json.dumps({"shapes": shapes, "imagePath": "a.png"}))
    labels = read_labels(tmp_path)
    assert labels.classes == ("hen",)
    assert len(labels.images[0].instances) == 1
    assert labels.images[0].points == (("eye", 10.5, 12),)


def test_via_points_turn_upright_with_their_image(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (80, 60)).save(tmp_path / "a.jpg", exif=exif)
    eye = {"shape_attributes": {"name": "point", "cx": 10, "cy": 20}, "region_attributes": {"part": "eye"}}
    size = {"mmhen_width": "80", "mmhen_height": "60"}
    entry = {"filename": "a.jpg", "regions": [eye], "file_attributes": size}
    (tmp_path / "via.json").write_text(json.dumps({"a": entry}))
    assert read_labels(tmp_path).images[0].points == (("eye", 40, 10),)
