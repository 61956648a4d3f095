import pytest
from PIL import Image

from mmhen.io.labels import read_labels
from mmhen.io.labels.reading import BOX_ONLY, UNLABELLED

SQUARE = "0 0.25 0.5 0.5 0.5 0.5 1 0.25 1"


def save(folder, rows, yaml="train: images/train\nval: null\nnames: [hen, no]\n", at="{}/train"):
    for name, text in rows.items():
        for kind in ("images", "labels"):
            (folder / at.format(kind) / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (80, 60)).save(folder / at.format("images") / f"{name}.png")
        if text is not None:
            (folder / at.format("labels") / f"{name}.txt").write_text(text)
    if yaml:
        (folder / "data.yaml").write_text(yaml)
    return folder


def test_box_rows_among_polygons_stay_boxes_and_are_named(tmp_path):
    labels = read_labels(
        save(tmp_path, {"a": f"{SQUARE}\n\n1 0.5 0.5 0.25 0.5\n", "empty": "", "none": None})
    )
    found = labels.images[0].instances
    assert labels.classes == ("hen", "no")
    assert [image.name for image in labels.images] == ["a.png", "empty.png"]
    assert (found.masks[0].area, found.masks[1]) == (600, None)
    assert found.boxes.tolist() == [[20, 30, 40, 60], [30, 15, 50, 45]]
    places = {remark.reason: remark.place for remark in labels.remarks}
    assert places[BOX_ONLY].endswith("a.txt, line 3")
    assert places[UNLABELLED].endswith("none.png")


@pytest.mark.parametrize(
    "paths",
    [
        "train: ../train/images\ntest: ../test/images",
        "path: /content/elsewhere\ntrain: train/images",
        "train: C:\\data\\train\\images",
        "train: [train]",
        "train: list.txt",
    ],
)
def test_images_are_found_from_another_machines_data_yaml(tmp_path, paths):
    save(tmp_path, {"cage/a": SQUARE}, f"{paths}\nnames:\n  0: hen\n", at="train/{}")
    (tmp_path / "list.txt").write_text("./train/images/cage/a.png\n")
    (image,) = read_labels(tmp_path / "data.yaml").images
    assert (image.name, image.split, len(image.instances)) == ("cage/a.png", "train", 1)


@pytest.mark.parametrize(
    ("row", "code"),
    [("2 .5 .5 .1 .1", "unknown_name"), ("0 40 30 10 10", "malformed"), (f"{SQUARE} 0.9", "malformed")],
)
def test_a_bad_row_is_refused_with_its_line(tmp_path, row, code, refused):
    with refused(code, path=tmp_path / "labels/train/a.txt", where="line 2"):
        read_labels(save(tmp_path, {"a": f"{SQUARE}\n{row}"}))


def test_a_label_file_without_its_image_is_refused_by_name(tmp_path, refused):
    save(tmp_path, {"a": SQUARE, "b": SQUARE})
    (tmp_path / "images" / "train" / "b.png").unlink()
    with refused("not_found", path=tmp_path / "labels/train/b.txt"):
        read_labels(tmp_path)


def test_without_a_data_yaml_the_numbers_are_named_by_a_list_or_by_the_user(tmp_path):
    save(tmp_path, {"a": SQUARE}, yaml=None, at=".")
    assert read_labels(tmp_path).classes == ("chicken",)
    assert read_labels(tmp_path, classes=["hen", "rooster"]).classes == ("hen", "rooster")
    (tmp_path / "classes.txt").write_text("broiler\n")
    assert read_labels(tmp_path).classes == ("broiler",)


def test_a_data_yaml_is_read_as_ultralytics_reads_it(tmp_path):
    described = "path: None\ntrain: [images/train, ./images/train]\nval: None\nnc: 2\n"
    labels = read_labels(save(tmp_path, {"a": f"{SQUARE}\n{SQUARE}\n"}, described))
    assert (labels.classes, [len(image.instances) for image in labels.images]) == (
        ("class_0", "class_1"),
        [1],
    )


@pytest.mark.parametrize(
    "more",
    [
        "a: " + "[" * 50_000,
        "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
        "#" * 200_000,
        "nc: 1e12",
    ],
    ids=range(4),
)
def test_a_small_data_yaml_cannot_ask_for_much(tmp_path, more, refused):
    with refused("too_large"):
        read_labels(save(tmp_path, {"a": SQUARE}, f"train: images/train\n{more}"))


def test_the_real_roboflow_export_has_three_rows_that_are_only_boxes(real_data):
    labels = read_labels(real_data / "scale_yolo")
    assert (len(labels.images), sum(image.instances.has_mask.sum() for image in labels.images)) == (197, 194)
    assert [remark.reason for remark in labels.remarks] == [BOX_ONLY] * 3
