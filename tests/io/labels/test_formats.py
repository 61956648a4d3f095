"""A new format is one new file and one line in the table. This file is such a format, with its tests."""

import importlib
import json
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from PIL import Image

from mmhen.errors import InputError
from mmhen.io.checking import Place
from mmhen.io.files import write_text
from mmhen.io.labels import read_labels, shapes, write_labels
from mmhen.io.labels.embedded import copy_image
from mmhen.io.labels.formats import FORMATS
from mmhen.io.labels.label_format import LabelFormat
from mmhen.io.labels.reading import Annotation, ImageAnnotations
from mmhen.io.labels.sizes import drawn_size
from mmhen.io.names import safe_name, without_suffix
from mmhen.io.text import read_text


def load_xml(path):
    try:
        return ElementTree.fromstring(read_text(path))
    except ElementTree.ParseError as error:
        raise InputError(f"is not valid XML ({error}).", code="malformed", path=path) from error


def read_toy(context, file):
    root = file.parse(load_xml)
    name = safe_name(root.attrib["image"])
    path = context.find_file([file.path.parent / name])
    size, _ = drawn_size(context, name, path, None, Place(file.path))
    image = ImageAnnotations(file.path, file.path.parent, name, size, path)
    for number, bird in enumerate(root, 1):
        place = Place(file.path, f"bird {number}")
        with context.checking(*place):
            mask = shapes.fill([shapes.points(bird.text.split())], size)
            context.add(image, Annotation(bird.attrib["label"], place, mask))
    context.images.append(image)


def write_toy(labels, folder, final_path):
    for image in labels.images:
        copy_image(image, folder / image.name)
        root = ElementTree.Element("toy", image=(folder / image.name).name)
        for label, mask in zip(image.instances.labels, image.instances.masks, strict=True):
            bird = ElementTree.SubElement(root, "bird", label=labels.classes[label])
            bird.text = " ".join(map(str, mask.polygons[0].ravel()))
        write_text(folder / f"{without_suffix(image.name)}.xml", ElementTree.tostring(root, "unicode"))
    return []


TOY = LabelFormat(
    title="Toy XML",
    suffixes=(".xml",),
    recognise=lambda file: file.parse(load_xml).tag == "toy",
    read=read_toy,
    file_per_image=True,
    write=write_toy,
    is_folder=True,
)


@pytest.fixture
def drawn(tmp_path, monkeypatch):
    """Two images with labels in the toy format, which is in the table."""
    monkeypatch.setitem(FORMATS, "toy", TOY)
    (folder := tmp_path / "drawn").mkdir()
    for name in "ab":
        Image.new("RGB", (80, 60)).save(folder / f"{name}.png")
        text = f'<toy image="{name}.png"><bird label="hen">10 10 30 10 30 40 10 40</bird></toy>'
        (folder / f"{name}.xml").write_text(text)
    return folder


def birds(path):
    labels = read_labels(path)
    return labels.classes, {one.name: [mask.area for mask in one.instances.masks] for one in labels.images}


def test_convert_reads_and_writes_a_format_that_was_added_to_the_table(mmhen, drawn, tmp_path):
    assert mmhen("convert", drawn, "--to", "coco", "--out", tmp_path / "c.json").status == 0
    assert [bird["area"] for bird in json.loads((tmp_path / "c.json").read_bytes())["annotations"]] == [
        600
    ] * 2
    assert mmhen("convert", tmp_path / "c.json", "--to", "toy", "--out", tmp_path / "toy").status == 0
    assert sorted(path.name for path in tmp_path.glob("toy/*.xml")) == ["a.xml", "b.xml"]
    assert birds(tmp_path / "toy") == (("hen",), {"a.png": [600], "b.png": [600]})
    assert birds(tmp_path / "toy" / "a.xml") == (("hen",), {"a.png": [600]})


def test_the_help_and_the_messages_name_it(mmhen, drawn, tmp_path, refused, monkeypatch):
    # The help is made at import. The modules that are loaded now come back after the test.
    for name in ("mmhen.cli.convert", "mmhen.prepare.conversion.options"):
        importlib.import_module(name)
        monkeypatch.delitem(sys.modules, name)
    help_text = " ".join(mmhen("convert", "--help").out.split())
    assert "labelme|toy|via" in help_text
    assert "labelme, toy or yolo" in help_text
    (tmp_path / "other.xml").write_text("<other/>")
    with refused("unsupported", naming=TOY.title):
        read_labels(tmp_path / "other.xml")
    with refused("invalid_value", option="to", naming="toy"):
        write_labels(read_labels(drawn), "other", tmp_path / "out")


@pytest.mark.parametrize("file_per_image", [True, False])
def test_a_broken_file_is_left_out_only_if_it_is_of_one_image(
    mmhen, drawn, tmp_path, monkeypatch, file_per_image
):
    monkeypatch.setitem(FORMATS, "toy", replace(TOY, file_per_image=file_per_image))
    (drawn / "b.xml").write_text("<toy")
    outcome = mmhen("convert", drawn, "--to", "coco", "--out", tmp_path / "c.json")
    assert outcome.status == 2
    assert str(drawn / "b.xml") in outcome.err
    assert (tmp_path / "c.json").exists() == file_per_image


def test_a_format_with_no_writer_is_read_and_is_no_choice(mmhen, drawn, tmp_path, monkeypatch):
    monkeypatch.setitem(FORMATS, "toy", replace(TOY, write=None))
    assert len(read_labels(drawn).images) == 2
    assert mmhen("convert", drawn, "--to", "toy", "--out", tmp_path / "toy").codes == ["invalid_value"]
