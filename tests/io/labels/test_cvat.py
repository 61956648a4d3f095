import json

import numpy as np
import pytest
from PIL import Image

from mmhen.io.labels import read_labels, xml_file

TRIANGLE = '<polygon label="hen" points="10,10;40,10;10,50" {}/>'
BOX = '<box label="hen" xtl="{}" ytl="20" xbr="{}" ybr="30" {}/>'


def picture(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (80, 60)).save(path)


def read_image(folder, shapes, **options):
    picture(folder / "images/a.png")
    image = f'<image id="0" name="a.png" width="80" height="60">{shapes}</image>'
    (folder / "annotations.xml").write_text(f'<?xml version="1.0"?>\n<annotations>{image}</annotations>')
    labels = read_labels(folder, **options)
    return labels.classes, labels.images[0]


def test_each_shape_gives_its_area_and_a_box_is_no_outline(tmp_path):
    ellipse = '<ellipse label="hen" cx="40" cy="30" rx="20" ry="10" rotation="90"/>'
    brush = '<mask label="hen" rle="1, 2, 2, 1" left="5" top="7" width="3" height="2"/>'
    others = '<points label="eye" points="1,2;3,4"/><polyline label="perch" points="1,2;3,4;9,1"/>'
    drawn = TRIANGLE.format("") + ellipse + brush + BOX.format(10, 50, 'rotation="90.00"')
    classes, image = read_image(tmp_path, drawn + others + '<tag label="night"/>')
    birds = image.instances
    assert classes == ("hen",)
    assert image.points == (("eye", 1, 2), ("eye", 3, 4))
    assert birds.has_mask.tolist() == [True, True, True, False]
    assert birds.areas[:2] == pytest.approx([600, np.pi * 200], rel=0.02)
    assert birds.boxes[1:].tolist() == [[30, 10, 50, 50], [6, 7, 8, 9], [25, 5, 35, 45]]
    assert birds.masks[2].crop().tolist() == [[True, True], [False, True]]


def test_a_group_is_one_bird(tmp_path):
    outlined = TRIANGLE.format('group_id="1"') + BOX.format(0, 70, 'group_id="1"')
    boxed = BOX.format(10, 20, 'group_id="2"') + BOX.format(30, 40, 'group_id="2"')
    birds = read_image(tmp_path, outlined + boxed + TRIANGLE.format('group_id="0"') * 2)[1].instances
    assert birds.has_mask.tolist() == [True, False, True, True]
    assert birds.areas[0] == birds.areas[2]
    assert birds.boxes[1].tolist() == [10, 20, 40, 30]


def test_an_attribute_may_hold_the_class(tmp_path):
    shape = TRIANGLE.format("").replace("/>", '><attribute name="Behaviour">preening</attribute></polygon>')
    assert read_image(tmp_path, shape, class_attribute="behaviour")[0] == ("preening",)


@pytest.mark.parametrize(
    ("rle", "width", "code"), [("1, 2", 3, "malformed"), ("8, -2", 3, "malformed"), ("1", 9000, "too_large")]
)
def test_a_broken_brush_mask_is_refused(tmp_path, refused, rle, width, code):
    with refused(code, path=tmp_path / "annotations.xml"):
        read_image(tmp_path, f'<mask label="hen" rle="{rle}" left="0" top="0" width="{width}" height="2"/>')


def test_the_subsets_of_a_project_are_its_splits(tmp_path):
    images = ""
    for subset in ("Train", "Validation"):
        picture(tmp_path / "images" / subset / "frame_000000.PNG")
        images += f'<image name="frame_000000" subset="{subset}">{TRIANGLE.format("")}</image>'
    (tmp_path / "annotations.xml").write_text(f"<annotations>{images}</annotations>")
    found = [(image.split, image.path.parent.name) for image in read_labels(tmp_path).images]
    assert found == [("train", "Train"), ("val", "Validation")]


def test_tracks_give_frames_up_to_the_last_that_a_person_worked_on(tmp_path):
    for frame in range(8):
        picture(tmp_path / f"images/frame_{frame:06}.PNG")
    lefts = [10, 12, 14, 14, 14, 14, 14, 14]
    moving = "".join(
        BOX.format(left, 40, f'frame="{frame}" keyframe="{int(frame in (0, 2))}" outside="0"')
        for frame, left in enumerate(lefts)
    )
    brief = TRIANGLE.format('frame="3" keyframe="1"') + TRIANGLE.format('frame="4" keyframe="1" outside="1"')
    size = "<original_size><width>80</width><height>60</height></original_size>"
    (tmp_path / "annotations.xml").write_text(
        f"<annotations><meta><task>{size}<source>pen1.mp4</source></task></meta>"
        f'<track label="hen">{moving}</track><track label="rooster">{brief}</track></annotations>'
    )
    labels = read_labels(tmp_path)
    assert [image.instances.labels.tolist() for image in labels.images] == [[0], [0], [0], [0, 1]]
    assert [image.instances.boxes[0, 0] for image in labels.images] == lefts[:4]
    assert {image.video for image in labels.images} == {"pen1.mp4"}
    assert len(read_labels(tmp_path, keep_untouched=True).images) == 8


def test_xml_entities_are_refused_and_never_expanded(tmp_path, refused):
    (path := tmp_path / "annotations.xml").write_text(
        '<!DOCTYPE annotations [<!ENTITY bird "hen">]><annotations>&bird;</annotations>'
    )
    with refused("unsupported", path=path):
        read_labels(tmp_path)


def test_xml_past_the_limit_is_refused(tmp_path, refused, monkeypatch):
    monkeypatch.setattr(xml_file, "MAX_TAGS", 5)
    with refused("too_large"):
        read_image(tmp_path, TRIANGLE.format("") * 5)


def read_coco(folder, *entries):
    content = {
        "images": [{"id": 1, "file_name": "a.png", "width": 80, "height": 60}],
        "categories": [{"id": 1, "name": "hen"}],
        "annotations": [{"image_id": 1, "category_id": 1} | entry for entry in entries],
    }
    picture(folder / "a.png")
    (folder / "coco.json").write_text(json.dumps(content))
    return read_labels(folder).images[0].instances


def test_cvats_brush_masks_are_birds_and_true_crowds_stay_ignored(tmp_path):
    crowd = {"iscrowd": 1, "segmentation": {"size": [60, 80], "counts": [100, 20, 4680]}}
    brush = crowd | {"attributes": {"occluded": False}}
    assert read_coco(tmp_path, brush, crowd).ignored.tolist() == [False, True]
    assert read_coco(tmp_path, {"bbox": [1, 1, 9, 9]}, crowd, crowd).ignored.tolist() == [False, True, True]
    # A script that copied the file has dropped CVAT's attributes.
    assert not read_coco(tmp_path, crowd, crowd).ignored.any()


def test_a_turned_box_in_cvats_coco_is_the_box_round_it(tmp_path):
    birds = read_coco(tmp_path, {"bbox": [10, 20, 40, 10], "attributes": {"rotation": 270.0}})
    assert birds.boxes.tolist() == [[25, 5, 35, 45]]
