import csv
import io
import json
import os
import random
import re
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
import yaml
from PIL import Image

from mmhen.errors import Code, InputError
from mmhen.io.labels import load_pixels, read_labels, reading, write_labels
from mmhen.io.labels.labelme import KEPT
from mmhen.io.labels.yolo_writer import BOX_LEFT_OUT, IGNORED_LEFT_OUT
from mmhen.io.results import ResultEntry, read_results, write_results
from mmhen.io.text import MAX_TEXT_BYTES
from mmhen.structures import UNSURE, Instances, LabelledImage, LabelSet, Mask, Size

SIZE = Size(60, 80)
TARGETS = [
    ("coco", "c.json"),
    ("labelme", "lm"),
    ("via", "v.json"),
    ("via", "v.csv"),
    ("via-export", "e.json"),
    ("yolo", "y"),
]


@pytest.fixture
def flock(tmp_path):
    """A drawn bird, a model's bird with a hole and a second part, an unsure one, a box; and a negative."""
    rows, columns = np.indices(SIZE)
    distance = np.hypot(rows - 30, columns - 25)
    ring = Mask.from_pixels((distance < 20) & (distance > 6) | (np.hypot(rows - 30, columns - 65) < 9))
    drawn = Mask.from_polygons([[10.25, 10, 40, 12.5, 10, 50]], SIZE)
    boxes = [drawn.box, ring.box, drawn.box, (5, 6, 25, 30)]
    birds = Instances.of(
        SIZE, [0, 1, UNSURE, 0], [drawn, ring, drawn, None], boxes, model_labelled=[0, 1, 0, 0]
    )
    images = []
    for shade, (name, split) in enumerate(
        {"笼1/1.png": "train", "笼2/1.png": "val", "笼2/1.bmp": "test"}.items()
    ):
        path = tmp_path / "source" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", SIZE[::-1], shade).save(path)
        images.append(LabelledImage(name, birds[: 4 if shade < 2 else 0], path, split=split, group=name[:2]))
    return LabelSet(("=hen", "母鸡"), tuple(images))


def iou(first, second):
    a = first.to_pixels(SIZE)
    b = second.to_pixels(SIZE)
    return (a & b).sum() / (a | b).sum()


@pytest.mark.parametrize(("to", "name"), TARGETS)
def test_labels_come_back_from_every_format(flock, tmp_path, to, name):
    write_labels(flock, to, tmp_path / "out" / name)
    back = read_labels(tmp_path / "out" / name)
    assert back.classes == flock.classes
    by_split = {image.split: image for image in back.images}
    for before in flock.images:
        after = by_split[before.split]
        birds = before.instances[: 2 if to == "yolo" else 4]
        assert after.group == before.group
        assert (load_pixels(after) == load_pixels(before)).all()
        for field in ("labels", "model_labelled", "ignored", "has_mask"):
            assert getattr(after.instances, field).tolist() == getattr(birds, field).tolist()
        assert np.allclose(after.instances.boxes, birds.boxes, atol=1)
        assert all(iou(a, b) >= 0.98 for a, b in zip(after.instances.masks, birds.masks, strict=True) if a)


def test_a_yolo_export_has_the_same_split_unique_stems_and_no_box_among_outlines(flock, tmp_path):
    remarks = write_labels(flock, "yolo", out := tmp_path / "y")
    described = yaml.safe_load((out / "data.yaml").read_text(encoding="utf-8"))
    assert described["names"] == {0: "=hen", 1: "母鸡"}
    stems = [path.stem for split in ("train", "val", "test") for path in (out / described[split]).iterdir()]
    assert len(set(stems)) == 3
    rows = [row.split() for path in out.glob("labels/*/*.txt") for row in path.read_text().splitlines()]
    assert len(rows) == 4
    assert all(len(row) > 6 and len(row) % 2 for row in rows)
    assert sorted(remark.reason for remark in remarks) == sorted([BOX_LEFT_OUT, IGNORED_LEFT_OUT] * 2)
    found = read_results(out / "labels" / "val", flock.of_split("val"))
    assert found["笼2/1.png"].labels.tolist() == [0, 1]


def test_yolo_and_labelme_get_a_16_bit_image_as_our_own_models_see_it(flock, tmp_path):
    image = flock.images[0]
    Image.fromarray(np.arange(4800, dtype=np.uint16).reshape(SIZE) + 7000).save(image.path)
    write_labels(replace(flock, images=(image,)), "yolo", tmp_path / "y")
    assert (np.asarray(Image.open(next(tmp_path.glob("y/images/train/*")))) == load_pixels(image)).all()
    write_labels(replace(flock, images=(image,)), "labelme", tmp_path / "lm")
    assert (tmp_path / "lm" / image.name).read_bytes() == image.path.read_bytes()
    (tmp_path / "lm" / image.name).unlink()
    assert (load_pixels(read_labels(tmp_path / "lm").images[0]) == load_pixels(image)).all()


def test_a_set_of_boxes_is_exported_as_boxes(flock, tmp_path):
    boxes = replace(flock, images=(replace(flock.images[0], instances=flock.images[0].instances[3:]),))
    write_labels(boxes, "yolo", tmp_path / "y")
    found = read_labels(tmp_path / "y").images[0].instances
    assert (found.masks, found.boxes.tolist()) == ((None,), [[5, 6, 25, 30]])


def test_predictions_go_beside_their_images_and_never_replace_a_label_file(flock, tmp_path, refused):
    mine = tmp_path / "source" / "笼1" / "1.json"
    mine.write_text("mine")
    remarks = write_labels(replace(flock, images=flock.images[:2]), "labelme", tmp_path / "source")
    assert ([remark.reason for remark in remarks], mine.read_text()) == ([KEPT], "mine")
    assert len(read_labels(tmp_path / "source" / "笼2").images[0].instances) == 4
    for to in ("via", "coco", "yolo", "labelme"):
        with refused("exists", path=mine):
            write_labels(flock, to, mine)


def test_a_via_project_leads_via_to_its_images(flock, tmp_path):
    write_labels(flock, "via", tmp_path / "v.json")
    project = json.loads((tmp_path / "v.json").read_bytes())
    for key in project["_via_image_id_list"]:
        entry = project["_via_img_metadata"][key]
        image = tmp_path / (project["_via_settings"]["core"]["default_filepath"] + entry["filename"])
        assert key == f"{entry['filename']}{image.stat().st_size}"


def test_a_via_export_has_the_ids_that_via_gives_to_added_images(flock, tmp_path):
    write_labels(replace(flock, images=flock.images[1:]), "via-export", tmp_path / "v.json")
    ids = [f"{image.path.name}{image.path.stat().st_size}" for image in flock.images[1:]]
    assert list(json.loads((tmp_path / "v.json").read_bytes())) == ids
    assert [image.name for image in read_labels(tmp_path / "v.json").images] == ["笼2/1.png", "笼2/1.bmp"]


def coco(path, names, annotations=(), size=(8, 8), **more):
    images = [{"id": n, "height": size[0], "width": size[1]} | name for n, name in enumerate(names)]
    annotations = [{"image_id": 0} | entry for entry in annotations]
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"images": images, "annotations": annotations} | more))
    return path


@pytest.mark.parametrize("to", ["labelme", "yolo"])
def test_any_name_in_a_label_file_becomes_an_image_inside_the_output_that_windows_can_hold(tmp_path, to):
    names = [
        *(
            "../../x.png",
            "..\\..\\y.png",
            f"{tmp_path}/z.png",
            "C:\\c.png",
            "C:d.png",
            "\\\\host\\share\\u.png",
        ),
        *(
            "nul.png",
            "COM1/aux .png",
            "dot./a.png",
            "a.png:stream",
            ".hidden.png",
            "a.png",
            "A.PNG",
            "a.json",
        ),
        *("run.bat", "é" * 300 + ".png", "long/" * 300 + "a.png", "/".join(["f" * 150] * 3) + ".png"),
    ]
    for number in range(len(names)):
        Image.new("L", (8, 8)).save(tmp_path / f"{number}.png")
    stated = [{"file_name": f"{number}.png", "name": name} for number, name in enumerate(names)]
    labels = read_labels(coco(tmp_path / "c.json", stated, mmhen={"version": 1}))
    before = set(tmp_path.rglob("*"))
    write_labels(labels, to, out := tmp_path / "a" / "b" / "out")
    written = [path.relative_to(out) for path in set(tmp_path.rglob("*")) - before if path.is_file()]
    assert {path.suffix.lower() for path in written} <= {".png", ".json", ".txt", ".yaml"}
    assert len({str(path).casefold() for path in written}) == len(written)
    for part in {part for path in written for part in path.parts}:
        assert len(part.encode()) < 256
        assert not re.search(r"^(nul|com1|aux) *(\.|$)|[:\\]|^\.|[. ]$", part, re.IGNORECASE)
    assert len(read_labels(out).images) == len(names)


@pytest.mark.parametrize("to", ["labelme", "yolo"])
@pytest.mark.parametrize("stated", ["../../private.txt", "private.png"])
def test_a_file_that_is_no_image_is_never_copied(tmp_path, to, stated, refused):
    (images := tmp_path / "set" / "images").mkdir(parents=True)
    (images / stated).write_text("private")
    coco(tmp_path / "set/annotations/train.json", [{"file_name": stated}], mmhen={"version": 1})
    with refused("unreadable", naming="private."):
        write_labels(read_labels(tmp_path / "set"), to, tmp_path / "out")
    assert not [path for path in (tmp_path / "out").rglob("*") if path.is_file()]


def test_a_file_past_the_size_limit_is_refused(tmp_path, refused):
    with (path := tmp_path / "a.json").open("wb") as file:
        file.truncate(MAX_TEXT_BYTES + 1)
    with refused("too_large", path=path):
        read_labels(path)


@pytest.mark.parametrize(
    ("size", "segmentation", "code"),
    [
        ((20_000, 20_000), [], "too_large"),
        ((8, 8), {"size": [20_000, 20_000], "counts": [0, 4 * 10**8]}, "mismatch"),
        ((8, 8), {"size": [8, 8], "counts": [0, 2**32 + 64]}, "malformed"),
        ((8, 8), [[0, 0, 99_999, 0, 0, 99_999] * 9], "too_large"),
        ((2000, 2000), {"size": [2000, 2000], "counts": [0, 4 * 10**6]}, "too_large"),
        ((101, 100), {"size": [101, 100], "counts": [2, 1] * 3366 + [2]}, "too_large"),
    ],
)
def test_a_small_file_cannot_claim_a_vast_image_or_mask(
    tmp_path, monkeypatch, size, segmentation, code, refused
):
    monkeypatch.setattr(reading, "MAX_PARTS", 20)
    monkeypatch.setattr(reading, "SPARE_PIXELS", 10**7)
    path = coco(tmp_path / "c.json", [{"file_name": "a.png"}], [{"segmentation": segmentation}] * 9, size)
    with refused(code, path=path):
        read_labels(path)


ODD = [
    None,
    True,
    -1,
    0,
    1e308,
    10**30,
    float("nan"),
    "",
    "x",
    "\0",
    "\ud800",
    "..",
    [],
    {},
    [[]],
    [1.5],
    {"a": 1},
]


def damaged(content, rng):
    """One value, at any depth, replaced or removed."""
    if not isinstance(content, dict | list) or not content or rng.random() < 0.1:
        return rng.choice(ODD)
    content = content.copy()
    key = rng.choice(list(content)) if isinstance(content, dict) else rng.randrange(len(content))
    if rng.random() < 0.1:
        del content[key]
    else:
        content[key] = damaged(content[key], rng)
    return content


FUZZED = [*TARGETS, ("results", "r.json")]


def write_sample(flock, to, out):
    """Writes one image's birds. Returns the files with labels, and a function that reads the birds back."""
    flock = replace(flock, images=flock.images[:1])
    if to == "results":
        write_results(out, [ResultEntry(one.name, one.instances[:2]) for one in flock.images], flock.classes)
    else:
        write_labels(flock, to, out)

    def read():
        if to != "results":
            return read_labels(out)
        found = read_results(out, flock)
        return replace(flock, images=tuple(replace(one, instances=found[one.name]) for one in flock.images))

    return sorted(path for path in out.parent.rglob("*.*") if path.suffix != ".png"), read


def assert_sound(labels):
    for image in labels.images:
        birds = image.instances
        assert birds.size == SIZE or (image.path is None and min(birds.size) > 0)
        assert all(label == UNSURE or 0 <= label < len(labels.classes) for label in birds.labels)
        assert np.isfinite(birds.boxes).all()
        assert (birds.boxes[:, 2:] >= birds.boxes[:, :2]).all()
        assert ((birds.scores >= 0) & (birds.scores <= 1)).all()
        assert all(mask.to_pixels(birds.size).sum() == mask.area for mask in birds.masks if mask)


@pytest.mark.parametrize(("to", "name"), FUZZED)
def test_a_damaged_file_gives_sound_labels_or_is_refused_by_name(flock, tmp_path, to, name):
    rng = random.Random(0)
    files, read = write_sample(flock, to, tmp_path / "out" / name)
    outcomes = []
    for attempt in range(int(os.environ.get("MMHEN_FUZZ", "60"))):
        file = rng.choice(files)
        original = file.read_bytes()
        if file.suffix == ".json":
            file.write_text(json.dumps(damaged(json.loads(original), rng)))
        else:
            at = rng.randrange(len(original))
            file.write_bytes(original[:at] + bytes([rng.choice(b'\0\xff\n "-,:[9e')]) + original[at + 2 :])
        try:
            labels = read()
        except InputError as error:
            outcomes.append("refused")
            for problem in error.problems:
                assert problem.code in get_args(Code)
                assert Path(problem.path).is_relative_to(tmp_path / "out"), problem
        else:
            outcomes.append("read")
            assert_sound(labels)
            # What was read can be written, and no bird is lost on the way.
            target, path = rng.choice(TARGETS)
            remarks = write_labels(labels, target, copy := tmp_path / str(attempt) / path)
            left_out = sum(remark.reason in (BOX_LEFT_OUT, IGNORED_LEFT_OUT) for remark in remarks)
            assert count_birds(read_labels(copy)) == count_birds(labels) - left_out
        file.write_bytes(original)
    assert min(outcomes.count("read"), outcomes.count("refused")) >= len(outcomes) / 10


def count_birds(labels):
    return sum(len(image.instances) for image in labels.images)


COORDINATE_KEYS = {
    "points",
    "all_points_x",
    "all_points_y",
    "x",
    "y",
    "width",
    "height",
    "bbox",
    "segmentation",
}
BIRD_KEYS = {"annotations", "shapes", "shape_attributes", "bbox"}


def coordinates_in(content, keys=frozenset()):
    """The list or object that holds each coordinate of a bird, with its index or key."""
    for key, value in content.items() if isinstance(content, dict) else enumerate(content):
        here = keys | {key}
        if isinstance(value, dict | list):
            yield from coordinates_in(value, here)
        elif here & BIRD_KEYS and here & COORDINATE_KEYS and not here & {"size", "counts"}:
            yield content, key


def with_bad_coordinate(file, value, rng):
    text = file.read_text("utf-8")
    if file.suffix == ".txt":
        rows = [line.split() for line in text.splitlines()]
        row = rng.choice(rows)
        row[rng.randrange(1, len(row))] = str(value)
        return "\n".join(map(" ".join, rows))

    def spoil(content):
        holder, key = rng.choice(list(coordinates_in(content)))
        holder[key] = value
        return content

    if file.suffix == ".json":
        return json.dumps(spoil(json.loads(text)))
    header, *rows = csv.reader(io.StringIO(text))
    column = header.index("region_shape_attributes")
    row = rng.choice(rows)
    row[column] = json.dumps(spoil({"shape_attributes": json.loads(row[column])})["shape_attributes"])
    csv.writer(table := io.StringIO(), lineterminator="\n").writerows([header, *rows])
    return table.getvalue()


@pytest.mark.parametrize(("to", "name"), FUZZED)
def test_every_impossible_coordinate_is_refused_with_its_place(flock, tmp_path, refused, to, name):
    rng = random.Random(0)
    files, read = write_sample(flock, to, tmp_path / "out" / name)
    (file,) = [path for path in files if path.name not in ("data.yaml", "mmhen.json")]
    original = file.read_bytes()
    for value in [None, float("nan"), float("inf"), -1e9, 10**30, "x", [], {}] * 5:
        file.write_text(with_bad_coordinate(file, value, rng), "utf-8")
        with refused("malformed", path=file) as refusal:
            read()
        assert [bool(problem.where) for problem in refusal.value.problems] == [True]
        file.write_bytes(original)


LOAD_IN_LABELME = """
import sys, labelme, numpy
file = labelme.LabelFile(sys.argv[1])
shapes = [shape for shape in file.shapes if shape["flags"].get("model_labelled")]
classes, birds = labelme.utils.shapes_to_label((60, 80), shapes, {shapes[0]["label"]: 1})
numpy.save(sys.argv[2], birds)
"""


@pytest.mark.skipif("MMHEN_LABELME_PYTHON" not in os.environ, reason="needs a Python that has labelme")
def test_labelmes_own_library_loads_our_files(flock, tmp_path):
    write_labels(flock, "labelme", tmp_path / "lm")
    arguments = ["-c", LOAD_IN_LABELME, tmp_path / "lm" / "笼1" / "1.json", tmp_path / "birds.npy"]
    subprocess.run([os.environ["MMHEN_LABELME_PYTHON"], *arguments], check=True)
    birds = np.load(tmp_path / "birds.npy")
    assert birds.max() == 1
    # Labelme's fill counts every pixel that the outline touches.
    assert iou(Mask.from_pixels(birds), flock.images[0].instances.masks[1]) > 0.85
