"""The names at the top of the package, as a notebook uses them."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import mmhen
from mmhen.io.image import read_image


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    shutil.unpack_archive(
        Path(__file__).with_name("stored") / "0.1.0.zip", folder := tmp_path_factory.mktemp("s")
    )
    return folder


@pytest.fixture(scope="module")
def model(stored):
    return mmhen.load_model(stored / "model.onnx")


@pytest.fixture(scope="module")
def image(stored):
    return stored / "data/images/cage01/0000.png"


def modules_after(program):
    listing = subprocess.check_output([sys.executable, "-c", f"{program}; import sys; print(*sys.modules)"])
    return set(listing.decode().split())


def test_importing_the_package_loads_nothing_else():
    assert not {"numpy", "mmhen.errors"} & modules_after("import mmhen")


def test_an_exported_model_goes_the_whole_way_without_torch_and_writes_nothing(stored, image, monkeypatch):
    monkeypatch.chdir(stored)
    before = sorted(stored.rglob("*"))
    program = (
        f"import mmhen; model = mmhen.load_model('model.onnx'); model.predict({str(image)!r}).plot(); "
        "mmhen.find_bouts(mmhen.track(model, 'cage.mp4')); mmhen.load_analysis('analysis').budget"
    )
    assert "torch" not in modules_after(program)
    assert sorted(stored.rglob("*")) == before


def test_every_public_name_has_a_docstring_with_an_example():
    for name in set(mmhen.__all__) - {"Frame"}:
        assert ">>> " in getattr(mmhen, name).__doc__, name


def test_every_form_of_an_image_gives_the_same_birds(model, image):
    pixels, expected = read_image(image), model.predict(image).to_dataframe()
    with_alpha = np.dstack([pixels, np.full(pixels.shape[:2], 255, np.uint8)])
    assert len(expected)
    for form in str(image), pixels, with_alpha, Image.fromarray(pixels), mmhen.Frame("pen", pixels):
        assert model.predict(form).to_dataframe().equals(expected)
        assert model.detect(form).to_dataframe().equals(expected)


@pytest.mark.parametrize(
    "wrong", [np.zeros((8, 8, 3)), np.zeros((3, 8, 8), np.uint8), None, ["a.jpg"]], ids=type
)
def test_what_is_no_image_is_refused(model, refused, wrong):
    with refused("invalid_value", option="image"):
        model.predict(wrong)


def test_birds_are_indexed_iterated_tabled_and_plotted(model, image):
    birds = model.predict(image, threshold=0.05)
    table = birds.to_dataframe()
    assert len(birds) > 2
    assert [(bird.class_name, bird.score, *bird.box, bird.area) for bird in birds] == [
        *map(tuple, table.values)
    ]
    assert birds[-1].mask.to_pixels(birds.size).sum() == table.area_px.iloc[-1]
    assert set(table.class_name) <= set(model.classes)
    assert birds[1:3].class_names == birds[[1, 2]].class_names == [birds[1].class_name, birds[2].class_name]
    with pytest.raises(IndexError):
        birds[len(birds)]
    changed = (np.asarray(birds[0].plot(captions=False)) != read_image(image)).any(axis=2)
    inside = birds[0].mask.to_pixels(birds.size)
    assert changed[inside].mean() > 0.95 and not changed[~inside].any()
    assert birds[:0].to_dataframe().empty and birds[:0].plot().size == birds.size[::-1]
