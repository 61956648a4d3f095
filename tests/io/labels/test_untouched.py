"""In these tests a project is a string, with the number of birds in each frame. A dot has only a point."""

import json

import pytest
from PIL import Image

from mmhen.io.labels import read_labels, write_labels
from mmhen.io.labels.dataset import read_split
from mmhen.io.labels.untouched import untouched_reason
from mmhen.progress import collect_notices


def save(folder, project, tool="via"):
    """A space starts the next cage's folder."""
    frames = {
        f"cage{cage}/{n:02}.png": count
        for cage, counts in enumerate(project.split())
        for n, count in enumerate(counts)
    }
    for name in frames:
        (folder / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (20, 20)).save(folder / "images" / name)
    path = folder / ("labels.xml" if tool == "cvat" else "labels.json")
    content = {"via": via, "via3": via3, "coco": coco, "cvat": cvat}[tool](frames)
    path.write_text(content if tool == "cvat" else json.dumps(content))
    return path


def via(frames):
    bird = {"shape_attributes": {"name": "circle", "cx": 9, "cy": 9, "r": 5}}
    point = {"shape_attributes": {"name": "point", "cx": 9, "cy": 9}}
    return {
        name: {"filename": name, "regions": [point] if count == "." else [bird] * int(count)}
        for name, count in frames.items()
    }


def each_bird(frames):
    return enumerate(name for name, count in frames.items() for _ in range(int(count)))


def via3(frames):
    return {
        "project": {},
        "file": {name: {"fname": name} for name in frames},
        "view": {name: {"fid_list": [name]} for name in frames},
        "metadata": {n: {"vid": name, "xy": [3, 9, 9, 5]} for n, name in each_bird(frames)},
    }


def coco(frames):
    return {
        "images": [{"id": name, "file_name": name} for name in frames],
        "annotations": [{"image_id": name, "bbox": [1, 1, 9, 9]} for _, name in each_bird(frames)],
    }


def cvat(frames):
    bird = '<ellipse label="hen" cx="9" cy="9" rx="5" ry="5"/>'
    images = (f'<image name="{name}">{bird * int(count)}</image>' for name, count in frames.items())
    return f"<annotations>{''.join(images)}</annotations>"


def counts(labels):
    return "".join(str(len(image.instances)) for image in labels.images)


@pytest.mark.parametrize("tool", ["via", "via3", "coco", "cvat"])
def test_the_unfinished_half_is_left_out_and_counted_and_can_be_kept(tmp_path, tool):
    labels = read_labels(path := save(tmp_path, "12012100000", tool))
    assert counts(labels) == "120121"
    assert [remark.reason for remark in labels.remarks].count(untouched_reason()) == 5
    assert counts(read_labels(path, keep_untouched=True)) == "12012100000"


@pytest.mark.parametrize(
    ("project", "kept"),
    [
        ("111000", "111"),
        ("000001111", "1111"),
        ("111000 111000 111000", "111111111"),
        ("1111 0000 1111", "11111111"),
        ("3030303030", "33333"),
        ("9909899", "999899"),
        ("99.9900", "99099"),
    ],
)
def test_untouched_frames_are_left_out_wherever_they_lie(tmp_path, project, kept):
    assert counts(read_labels(save(tmp_path, project))) == kept


@pytest.mark.parametrize(
    "project", ["3330", "0333", "330333", "0010002001000010200", "1210000000121", "10010 000 01001", "111..."]
)
def test_frames_without_preening_and_marked_frames_are_kept(tmp_path, project):
    assert counts(read_labels(save(tmp_path, project))) == project.replace(" ", "").replace(".", "0")


@pytest.mark.parametrize("to", ["coco", "via", "via-export", "labelme", "yolo"])
def test_negatives_that_we_wrote_are_kept(tmp_path, to):
    labels = read_labels(save(tmp_path / "in", "111000"), keep_untouched=True)
    out = tmp_path / (to if to in ("labelme", "yolo") else "out.json")
    write_labels(labels, to, out)
    assert sorted(counts(read_labels(out))) == list("000111")


def test_a_project_that_nobody_began_is_refused(tmp_path, refused):
    with refused("empty", path=(path := save(tmp_path, "0000"))):
        read_labels(path)


def test_a_split_from_another_tool_is_not_scored_on_its_untouched_frames(tmp_path):
    path = save(tmp_path, "333000", "coco")
    (tmp_path / "annotations").mkdir()
    path.rename(tmp_path / "annotations/test.json")
    with collect_notices() as notices:
        assert counts(read_split(tmp_path, "test")) == "333"
    assert len(notices) == 1


def test_convert_keeps_them_on_request(tmp_path, mmhen):
    path = save(tmp_path / "in", "111000")
    mmhen("convert", path, "--to", "coco", "--out", tmp_path / "all.json", "--keep-untouched")
    assert counts(read_labels(tmp_path / "all.json")) == "111000"
