import csv
import json
import math

import pytest
from PIL import Image

from mmhen.io.labels import read_labels
from mmhen.structures import UNSURE

POLYGON = {"name": "polygon", "all_points_x": [10, 40, 10], "all_points_y": [10, 10, 50]}
RECT = {"name": "rect", "x": 5, "y": 6, "width": 20, "height": 10}


def region(shape=POLYGON, **attributes):
    return {"shape_attributes": shape, "region_attributes": attributes}


def save(folder, regions, form="export", options=None):
    Image.new("RGB", (80, 60)).save(folder / "a.png")
    path = folder / ("via.csv" if form.startswith("csv") else "via.json")
    if form.startswith("csv"):
        with path.open("w", newline="", encoding="utf-8-sig") as file:
            table = csv.writer(file, delimiter=form[3])
            header = (
                "file_size file_attributes region_count region_id region_shape_attributes region_attributes"
            )
            table.writerow(["#filename", *header.split()])
            for number, entry in enumerate(regions or [region({})]):
                table.writerow(["a.png", 1, "{}", len(regions), number, *map(json.dumps, entry.values())])
        return path
    listed = dict(enumerate(regions)) if form == "1.x" else regions
    content = {"a.png1": {"filename": "a.png", "size": 1, "regions": listed, "file_attributes": {}}}
    if form == "project":
        content = {
            "_via_img_metadata": content,
            "_via_attributes": {"region": {"kind": {"options": options or {}}}},
        }
    path.write_text(json.dumps(content))
    return path


def masks(path):
    return read_labels(path).images[0].instances.masks


@pytest.mark.parametrize("form", ["1.x", "project", "csv,", "csv;"])
def test_every_form_of_file_gives_the_same_masks_and_negatives(tmp_path, form):
    regions = [region(), region(RECT)]
    assert masks(save(tmp_path, regions, form)) == masks(save(tmp_path, regions))
    assert masks(save(tmp_path, [], form)) == ()


@pytest.mark.parametrize(
    ("shape", "area"),
    [
        (POLYGON, 600),
        (POLYGON | {"name": "polyline"}, 600),
        (RECT, 200),
        ({"name": "circle", "cx": 40, "cy": 30, "r": 20}, math.pi * 400),
        ({"name": "circle", "cx": 80, "cy": 0, "r": 30}, math.pi * 225),
        ({"name": "ellipse", "cx": 40, "cy": 30, "rx": 25, "ry": 10, "theta": 1.0}, math.pi * 250),
        ({"name": "polygon", "all_points_x": [60, 100, 100, 60], "all_points_y": [-9, -9, 60, 60]}, 1200),
    ],
)
def test_a_region_is_its_area_inside_the_image(tmp_path, shape, area):
    assert masks(save(tmp_path, [region(shape)]))[0].area == pytest.approx(area, rel=0.015)


def test_theta_turns_an_ellipse_clockwise_in_radians(tmp_path):
    shape = {"name": "ellipse", "cx": 40, "cy": 30, "rx": 25, "ry": 4, "theta": math.pi / 4}
    pixels = masks(save(tmp_path, [region(shape)]))[0].to_pixels((60, 80))
    assert (pixels[44, 54], pixels[16, 54]) == (True, False)


@pytest.mark.parametrize("value", ["preening", " preening\n", {"preening": True, "other": False}, "1"])
def test_the_class_is_text_a_choice_or_a_tick(tmp_path, value):
    path = save(tmp_path, [region(kind=value)], "project", {"1": "preening"})
    assert read_labels(path).classes == ("preening",)


def test_with_no_attribute_there_is_a_single_class(tmp_path, refused):
    path = save(tmp_path, [region()])
    assert read_labels(path).classes == ("chicken",)
    assert read_labels(path, classes=["preening"]).images[0].instances.labels.tolist() == [0]
    with refused("ambiguous", path=path, option="classes"):
        read_labels(path, classes=["preening", "other"])


def test_a_region_with_no_class_among_several_is_unsure(tmp_path):
    labels = read_labels(save(tmp_path, [region(kind="a"), region(kind="b"), region(kind="")]))
    assert labels.images[0].instances.labels.tolist() == [0, 1, UNSURE]


def test_with_several_attributes_the_user_says_which_is_the_class(tmp_path, refused):
    path = save(tmp_path, [region(behaviour="preening", quality="blurred")])
    with refused("ambiguous", path=path, option="class_attribute", naming='"behaviour", "quality"'):
        read_labels(path)
    with refused("unknown_name", path=path, option="class_attribute", naming="posture"):
        read_labels(path, class_attribute="posture")
    assert read_labels(path, class_attribute="Behaviour").classes == ("preening",)


def test_a_csv_row_whose_shape_was_deleted_is_no_negative(tmp_path, refused):
    path = save(tmp_path, [], "csv,")
    path.write_text(path.read_text(encoding="utf-8-sig").replace("{},{}", ",{}"))
    with refused("malformed", path=path, where="line 2", naming="region_shape_attributes"):
        read_labels(path)


def test_two_ticked_classes_are_refused(tmp_path, refused):
    with refused("ambiguous", where="image a.png, region 1"):
        read_labels(save(tmp_path, [region(kind={"a": True, "b": True})]))


def test_a_missing_image_is_refused_by_name(tmp_path, refused):
    path = save(tmp_path, [region()])
    (tmp_path / "a.png").unlink()
    with refused("not_found", path=path, naming="a.png"):
        read_labels(path)


def test_images_of_one_name_are_told_apart_by_their_length_in_bytes(tmp_path):
    content = {}
    for cage, width in (("cage1", 80), ("cage2", 90)):
        (tmp_path / cage).mkdir()
        Image.new("RGB", (width, 60)).save(image := tmp_path / cage / "1.bmp")
        content[cage] = {"filename": "1.bmp", "size": image.stat().st_size, "regions": [region()]}
    (tmp_path / "via.json").write_text(json.dumps(content))
    found = [(image.name, image.instances.size.width) for image in read_labels(tmp_path).images]
    assert found == [("cage1/1.bmp", 80), ("cage2/1.bmp", 90)]


def test_two_exports_of_one_project_are_not_counted_twice(tmp_path, refused):
    save(tmp_path, [region()])
    save(tmp_path, [region()], "csv,")
    with refused("conflict", path=tmp_path / "via.json", naming="via.csv"):
        read_labels(tmp_path)


def test_vias_own_exports_agree_with_each_other(real_data):
    def read(name):
        labels = read_labels(real_data / "formats" / "via" / name, size_of=lambda name: (1100, 700))
        return {
            image.name: [(labels.classes[n], mask) for n, mask in zip(found.labels, found.masks, strict=True)]
            for image in labels.images
            for found in [image.instances]
        }

    assert read("v1/unit_test_annotation1.csv") == read("v1/unit_test_annotation2.json")
    as_json = read("v2_exports/via_export_json.json")
    assert as_json == read("v2_exports/via_export_csv.csv") == read("v2_exports/via_export_coco.json")
    assert sum(map(len, as_json.values())) == 18


def test_a_bare_comma_in_a_file_name_and_numbers_in_lists_are_read_as_via_means_them(tmp_path):
    Image.new("RGB", (80, 60)).save(tmp_path / "pen 1, left.png")
    (tmp_path / "via.csv").write_text(
        "filename,file_size,file_attributes,region_count,region_id,"
        "region_shape_attributes,region_attributes\n"
        'pen 1, left.png,-1,"{}",1,0,'
        '"{""name"":""rect"",""x"":[1],""y"":[2],""width"":[3],""height"":[4]}","{}"'
    )
    (image,) = read_labels(tmp_path).images
    assert (image.name, image.instances.boxes.tolist()) == ("pen 1, left.png", [[1, 2, 4, 6]])
