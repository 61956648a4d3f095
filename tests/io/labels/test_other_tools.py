"""Pascal VOC, VIA 3, Darknet, formats that are not read, and images that have moved."""

import json

import numpy as np
import pytest
from PIL import Image

from mmhen.io.labels import read_labels
from mmhen.io.labels.other_formats import known_format

BOX = "<bndbox><xmin>10</xmin><ymin>20</ymin><xmax>50</xmax><ymax>30</ymax></bndbox>"


def picture(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (80, 60)).save(path)
    return path.resolve()


def save(path, content, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding=encoding)
    return path


def voc(*objects, head=""):
    return f"<annotation>{head}{''.join(f'<object>{one}</object>' for one in objects)}</annotation>"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_voc_gives_boxes_and_a_difficult_bird_is_ignored(tmp_path, encoding):
    image = picture(tmp_path / "JPEGImages/cage1/a.jpg")
    hen = f"<name>母鸡</name><part><name>head</name>{BOX.replace('50', '15')}</part>{BOX}"
    corners = "<x1>10</x1><y1>10</y1><x2>40</x2><y2>10</y2><x3>10</x3><y3>50</y3>"
    turned = "<robndbox><cx>30</cx><cy>25</cy><w>40</w><h>10</h><angle>1.570796</angle></robndbox>"
    objects = [hen, hen + "<difficult>1</difficult>", f"{hen}<polygon>{corners}</polygon>", hen + turned]
    head = "<filename>old name.jpg</filename><size><width>0</width><height>0</height></size>"
    save(tmp_path / "Annotations/cage1/a.xml", voc(*objects, head=head), encoding)
    save(tmp_path / "camera.xml", "<NonRealTimeMeta><unclosed>")
    labels = read_labels(tmp_path)
    birds = labels.images[0].instances
    assert (labels.classes, labels.images[0].name, labels.images[0].path) == (("母鸡",), "cage1/a.jpg", image)
    assert birds.boxes[[0, 3]].tolist() == [[10, 20, 50, 30], [25, 5, 35, 45]]
    assert birds.has_mask.tolist() == [False, False, True, False]
    assert birds.ignored.tolist() == [False, True, False, False]


def test_one_broken_voc_file_is_left_out(tmp_path):
    for name in "abc":
        picture(tmp_path / f"{name}.jpg")
        save(tmp_path / f"{name}.xml", voc(f"<name>hen</name>{BOX}"))
    broken = save(tmp_path / "c.xml", "<annotation><object>")
    labels = read_labels(tmp_path, skip_unreadable=True)
    assert len(labels.images) == 2
    assert [problem.path for problem in labels.unreadable] == [broken]


def via3(regions, kind=2):
    return {
        "project": {},
        "attribute": {"1": {"aname": "class", "type": 3, "options": {"0": "hen", "1": "eye"}}},
        "file": {"7": {"fname": "a.png", "type": kind, "loc": 1}},
        "view": {"3": {"fid_list": [7]}},
        "metadata": {n: {"vid": 3, "xy": xy, "av": {"1": av}} for n, (xy, av) in enumerate(regions)},
    }


def test_via_3_shapes_give_their_areas(tmp_path):
    picture(tmp_path / "a.png")
    areas = {
        (2, 5, 6, 20, 10): 200,
        (3, 40, 30, 20): np.pi * 400,
        (4, 40, 30, 20, 10): np.pi * 200,
        (7, 10, 10, 40, 10, 10, 50): 600,
        (8, 10, 20, 20, 10, 40, 25, 25, 30): 600,
        (9, 20, 30, 40, 10, 60, 30): np.pi * 400,
    }
    regions = [(xy, "0") for xy in areas] + [([1, 4, 5], "1"), ([5, 1, 1, 9, 9], "0")]
    labels = read_labels(save(tmp_path / "project.json", via3(regions)))
    assert labels.classes == ("hen",)
    assert labels.images[0].instances.areas == pytest.approx(list(areas.values()), rel=0.02)
    assert labels.images[0].points == (("eye", 4, 5),)


def test_darknets_list_names_the_classes(tmp_path):
    picture(tmp_path / "train/a.jpg")
    save(tmp_path / "train/a.txt", "1 0.5 0.5 0.2 0.2")
    save(tmp_path / "train/_darknet.labels", "hen\nrooster")
    labels = read_labels(tmp_path)
    assert labels.classes == ("hen", "rooster")
    assert labels.images[0].instances.labels.tolist() == [1]


@pytest.mark.parametrize(
    ("name", "content", "tool"),
    [
        ("a.json", [{"annotations": [{"result": [{"from_name": "a", "to_name": "b"}]}]}], "Label Studio"),
        ("a.json", {"objects": [{"classTitle": "hen"}]}, "Supervisely"),
        ("a.xml", voc("<polygon><pt><x>1</x><y>1</y></pt></polygon>"), "LabelMe"),
        ("a.csv", "filename,width,height,class,xmin,ymin,xmax,ymax", "TensorFlow"),
        ("a.zip", "PK", "ZIP"),
        ("a.xml", "<dataset/>", None),
        ("a.json", via3([], kind=4), None),
    ],
)
def test_a_label_file_that_is_not_read_is_named_with_its_format(tmp_path, refused, name, content, tool):
    picture(tmp_path / "a.png")
    path = save(tmp_path / name, content)
    assert tool is None or tool in known_format(path)
    for given in (tmp_path, path):
        with refused("unsupported", path=path):
            read_labels(given)


def coco(*names):
    images = [{"id": n, "file_name": name, "width": 80, "height": 60} for n, name in enumerate(names)]
    return {"images": images, "annotations": [{"image_id": i["id"], "bbox": [1, 1, 9, 9]} for i in images]}


@pytest.mark.parametrize("stated", [r"D:\trial\photos\a.png", "/home/li/a.png", "../old/a.png", "a.png"])
@pytest.mark.parametrize("tool", ["coco", "labelme", "via", "cvat", "voc"])
def test_an_image_is_found_by_its_base_name(tmp_path, stated, tool):
    image = picture(tmp_path / "pictures/march/week1/a.png")
    content = {
        "coco": coco(stated),
        "labelme": {"imagePath": stated, "shapes": []},
        "via": {"a": {"filename": stated, "regions": []}},
        "cvat": f'<annotations><image name="{stated}"/></annotations>',
        "voc": voc(head=f"<filename>a.png</filename><path>{stated}</path>"),
    }[tool]
    save(tmp_path / "drawn" / ("a.xml" if isinstance(content, str) else "a.json"), content)
    assert read_labels(tmp_path).images[0].path == image


def test_folders_tell_images_of_one_name_apart_or_else_it_is_refused(tmp_path, refused):
    images = [picture(tmp_path / f"photos/cage{n}/1.png") for n in (1, 2)]
    path = save(tmp_path / "labels.json", coco(r"C:\trial\cage2\1.png", r"C:\trial\cage1\1.png"))
    found = read_labels(path).images
    assert [image.path for image in found] == images[::-1]
    assert found[0].name == "photos/cage2/1.png"
    save(path, coco(r"C:\trial\1.png"))
    with refused("ambiguous", path=path):
        read_labels(path)


def test_a_missing_image_is_not_replaced_by_another_cages(tmp_path):
    for name in ("cage1/2.png", "cage2/1.png"):
        picture(tmp_path / name)
    assert read_labels(save(tmp_path / "labels.json", coco("cage1/1.png"))).images[0].path is None
    (tmp_path / "labels.json").unlink()
    save(tmp_path / "cage1/1.json", {"imagePath": "1.png", "shapes": [], "imageWidth": 80, "imageHeight": 60})
    assert read_labels(tmp_path).images[0].path is None
