import base64
import io
import json
import math

import numpy as np
import pytest
from PIL import Image

from mmhen.errors import InputError
from mmhen.io.labels import load_pixels, read_labels
from mmhen.io.labels.reading import NO_AREA, NO_IMAGE, UNLABELLED
from mmhen.structures import UNSURE

SQUARE = [[10, 10], [30, 10], [30, 30], [10, 30]]
TRIANGLE = [[40, 10], [70, 10], [40, 50]]


def shape(label="hen", points=TRIANGLE, kind="polygon", **more):
    return {"label": label, "points": points, "shape_type": kind, "group_id": None} | more


def png(pixels):
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "PNG")
    return base64.b64encode(stream.getvalue()).decode()


def save(path, shapes, image=True, encoding="utf-8", **more):
    path.parent.mkdir(parents=True, exist_ok=True)
    if image:
        Image.new("RGB", (80, 60)).save(path.with_suffix(".png"))
    content = {"shapes": shapes, "imagePath": f"{path.stem}.png", "imageHeight": 60, "imageWidth": 80}
    path.write_text(json.dumps(content | more, ensure_ascii=False), encoding=encoding)
    return path


def birds(path, **options):
    return read_labels(path, **options).images[0].instances


@pytest.mark.parametrize("corners", [[[10, 5], [40, 25]], [[40, 25], [10, 5]], [[10, 25], [40, 5]]])
def test_a_rectangle_is_its_area_whichever_corners_were_clicked(tmp_path, corners):
    (mask,) = birds(save(tmp_path / "a.json", [shape(points=corners, kind="rectangle")])).masks
    assert (mask.box, mask.area) == ((10, 5, 40, 25), 600)


def test_circles_oriented_rectangles_and_painted_masks_are_their_area(tmp_path):
    painted = np.tri(4, 6, dtype=np.uint8)
    shapes = [
        shape(points=[[30, 30], [42, 46]], kind="circle"),
        shape(points=[[30, 5], [55, 30], [40, 45], [15, 20]], kind="oriented_rectangle"),
        shape(points=[[7, 9], [12, 12]], kind="mask", mask=png(painted)),
    ]
    circle, oriented, mask = birds(save(tmp_path / "a.json", shapes)).masks
    assert circle.area == pytest.approx(math.pi * 20**2, rel=0.01)
    assert oriented.area == pytest.approx(750, rel=0.01)
    assert (mask.to_pixels((60, 80))[9:13, 7:13] == painted).all()
    assert mask.area == painted.sum()


def test_rectangles_can_be_taken_as_boxes(tmp_path):
    path = save(tmp_path / "a.json", [shape(points=[[40, 25], [10, 5]], kind="rectangle"), shape()])
    found = birds(path, rectangles_are_boxes=True)
    assert found.has_mask.tolist() == [False, True]
    assert found.boxes[0].tolist() == [10, 5, 40, 25]


def test_shapes_without_area_are_left_out_and_counted(tmp_path):
    shapes = [shape(points=SQUARE[:n], kind=kind) for n, kind in enumerate(["point", "line", "linestrip"], 1)]
    labels = read_labels(save(tmp_path / "a.json", [*shapes, shape(points=SQUARE[:2]), shape()]))
    assert len(labels.images[0].instances) == 1
    assert [remark.reason for remark in labels.remarks] == [NO_AREA] * 4


@pytest.mark.parametrize(("group_id", "areas"), [(0, [800]), (7, [800]), (None, [400, 400])])
def test_shapes_of_one_label_and_group_are_one_bird(tmp_path, group_id, areas):
    shapes = [shape(points=np.add(SQUARE, (dx, 0)).tolist(), group_id=group_id) for dx in (0, 25)]
    found = birds(save(tmp_path / "a.json", [*shapes, shape("rooster", SQUARE, group_id=group_id)]))
    assert [mask.area for mask in found.masks] == [*areas, 400]


@pytest.mark.parametrize("stated", ["..\\pictures\\b.png", "C:\\old\\place\\a.png", "../../gone/A.PNG"])
def test_the_image_is_found_from_a_windows_path_or_beside_the_file(tmp_path, stated):
    (tmp_path / "pictures").mkdir()
    Image.new("RGB", (80, 60)).save(tmp_path / "pictures" / "b.png")
    (image,) = read_labels(save(tmp_path / "labels" / "a.json", [shape()], imagePath=stated)).images
    assert image.path == tmp_path / ("pictures/b.png" if "pictures" in stated else "labels/a.png")
    assert image.name == image.path.name


def test_a_moved_image_is_decoded_from_its_label_file(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 255, (60, 80, 3), dtype=np.uint8)
    (image,) = read_labels(save(tmp_path / "a.json", [shape()], image=False, imageData=png(pixels))).images
    assert (load_pixels(image) == pixels).all()


def test_after_files_were_renumbered_the_labels_stay_on_the_picture_that_labelme_shows(tmp_path):
    pixels = np.full((60, 80, 3), 200, np.uint8)
    Image.new("RGB", (80, 60)).save(tmp_path / "1.png")
    path = save(tmp_path / "2.json", [shape()], imagePath="1.png", imageData=png(pixels))
    (image,) = read_labels(path).images
    assert (image.name, load_pixels(image).min()) == ("2.png", 200)


def test_chinese_and_accented_names_are_kept_after_a_byte_order_mark(tmp_path):
    save(tmp_path / "鸡笼" / "poulé.json", [shape("母鸡"), shape("Hühner")], encoding="utf-8-sig")
    labels = read_labels(tmp_path)
    assert (labels.images[0].name, labels.classes) == ("鸡笼/poulé.png", ("Hühner", "母鸡"))


@pytest.mark.parametrize(("encoding", "label"), [("gbk", "母鸡"), ("cp1252", "Hühner"), ("utf-16", "母鸡")])
def test_a_file_in_an_encoding_of_windows_keeps_its_labels(tmp_path, encoding, label):
    assert read_labels(save(tmp_path / "a.json", [shape(label)], encoding=encoding)).classes == (label,)


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("drawn_upright", [True, False])
def test_masks_lie_on_the_birds_in_a_photo_with_an_exif_rotation(tmp_path, orientation, drawn_upright):
    stored = np.zeros((64, 80), dtype=np.uint8)
    stored[8:24, 16:40] = 255
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(stored).save(tmp_path / "a.jpg", exif=exif, quality=95)
    bright = load_pixels(read_labels(save_photo(tmp_path, [], (80, 64))).images[0])[..., 0] > 128
    seen = bright if drawn_upright else stored > 0
    rows, columns = np.nonzero(seen)
    corners = [[int(columns.min()), int(rows.min())], [int(columns.max()) + 1, int(rows.max()) + 1]]
    found = birds(save_photo(tmp_path, [shape(points=corners, kind="rectangle")], seen.shape))
    assert (found.masks[0].to_pixels(found.size) == bright).all()


def save_photo(folder, shapes, size):
    return save(folder / "a.json", shapes, False, imagePath="a.jpg", imageHeight=size[0], imageWidth=size[1])


def test_an_image_of_another_size_than_was_labelled_is_refused(tmp_path, refused):
    with refused("mismatch", path=tmp_path / "a.json", naming="160×120") as refusal:
        read_labels(save(tmp_path / "a.json", [shape()], imageHeight=120, imageWidth=160))
    assert "80×60" in str(refusal.value)


def test_labels_that_differ_by_case_spaces_or_dashes_are_one_class_in_the_papers_order(tmp_path):
    typed = [
        "Chicken-many",
        "chicken_whole",
        "Chicken-whole",
        "Chicken-whole",
        " CHICKEN whole",
        "Chicken-half",
    ]
    labels = read_labels(save(tmp_path / "a.json", [shape(label) for label in [*typed, "Chicken-few"]]))
    assert labels.classes == ("Chicken-half", "Chicken-whole", "Chicken-few", "Chicken-many")
    assert labels.images[0].instances.labels.tolist() == [3, 1, 1, 1, 1, 0, 2]


def test_a_typing_error_is_refused_with_the_nearest_class_in_every_file_and_rename_mends_it(tmp_path):
    for name in "ab":
        save(tmp_path / f"{name}.json", [shape("Chicken-half"), shape("Chicken-hole")])
    classes = ["Chicken-whole", "Chicken-half"]
    with pytest.raises(InputError) as refusal:
        read_labels(tmp_path, classes=classes)
    found = [(one.code, one.path.name, one.where, one.option) for one in refusal.value.problems]
    assert found == [("unknown_name", name, "shape 2", "rename") for name in ("a.json", "b.json")]
    rename = {"Chicken-hole": "Chicken-whole"}
    assert f"rename={rename}" in refusal.value.problems[1]
    assert birds(tmp_path, classes=classes, rename=rename).labels.tolist() == [1, 0]


def test_rename_takes_patterns_and_drops_labels(tmp_path):
    path = save(tmp_path / "a.json", [shape("hen-1"), shape("Hen 2"), shape("feeder")])
    labels = read_labels(path, rename={"hen-*": "hen", "feeder": ""})
    assert (labels.classes, len(labels.images[0].instances)) == (("hen",), 2)


def test_a_missing_image_is_read_only_if_its_size_is_stated(tmp_path, refused):
    labels = read_labels(save(tmp_path / "a.json", [shape()], image=False))
    assert (labels.images[0].path, labels.remarks[0].reason) == (None, NO_IMAGE)
    with refused("not_found", path=tmp_path / "a.json", naming="a.png"):
        read_labels(save(tmp_path / "a.json", [shape()], image=False, imageHeight=None))


def test_unsure_birds_are_ignored_and_make_no_class(tmp_path):
    labels = read_labels(save(tmp_path / "a.json", [shape("Unsure"), shape("__ignore__"), shape()]))
    found = labels.images[0].instances
    assert labels.classes == ("hen",)
    assert (found.labels.tolist(), found.ignored.tolist()) == ([UNSURE, UNSURE, 0], [True, True, False])


def test_an_empty_label_file_is_a_negative_and_no_label_file_is_unlabelled(tmp_path):
    save(tmp_path / "empty.json", [])
    save(tmp_path / "none.json", []).unlink()
    labels = read_labels(tmp_path)
    assert [(image.name, len(image.instances)) for image in labels.images] == [("empty.png", 0)]
    assert [(r.reason, r.place) for r in labels.remarks] == [(UNLABELLED, str(tmp_path / "none.png"))]


def test_one_file_name_in_two_folders_is_two_images(tmp_path):
    files = [save(tmp_path / cage / "0001.json", [shape()]) for cage in ("cage1", "cage2")]
    for paths in (tmp_path, files, [file.parent for file in files]):
        assert [image.name for image in read_labels(paths).images] == ["cage1/0001.png", "cage2/0001.png"]


def test_split_folders_give_the_split_and_are_no_part_of_the_name(tmp_path):
    for name in ("train/day1/a.json", "valid/day2/b.json"):
        save(tmp_path / name, [shape()])
    found = [(image.name, image.split) for image in read_labels(tmp_path).images]
    assert found == [("day1/a.png", "train"), ("day2/b.png", "val")]


def test_every_bad_file_is_named_in_one_run(tmp_path):
    save(tmp_path / "a.json", [shape(points=[[1, 2], [3, float("nan")], [5, 9]])])
    save(tmp_path / "b.json", [shape()]).write_text('{"shapes": [')
    save(tmp_path / "c.json", [{"label": "hen"}])
    with pytest.raises(InputError) as refusal:
        read_labels(tmp_path)
    found = [(one.code, one.path.name, one.where) for one in refusal.value.problems]
    assert found == [
        ("malformed", "a.json", "shape 1"),
        ("malformed", "b.json", None),
        ("malformed", "c.json", "shape 1"),
    ]


def test_real_files_of_every_labelme_version_are_read(real_data):
    folder = real_data / "formats" / "labelme"
    counts = {image.name.split("/")[0]: len(image.instances) for image in read_labels(folder).images}
    assert counts == {
        "2018_no_version": 10,
        "v4.0_group_id": 7,
        "v5.11": 12,
        "v5.1_embedded_broiler": 10,
        "v5.7_primitives": 5,
    }


def test_the_real_broilers_are_41_frames_and_403_birds(real_data):
    labels = read_labels(real_data / "broilers_labelme")
    assert (len(labels.images), sum(len(image.instances) for image in labels.images)) == (41, 403)
