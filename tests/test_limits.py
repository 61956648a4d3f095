"""Input past a limit is refused before it is worked on: here the memory would not suffice for that."""

import json

import pytest
from PIL import Image

CAP = 700 * 2**20
TRIANGLE = {"label": "hen", "points": [[0, 0], [30_000, 0], [0, 30_000]]}


def labelme(folder, **fields):
    content = {"imagePath": "a.png", "shapes": [TRIANGLE]} | fields
    (folder / "a.json").write_text(json.dumps(content))


def sound(folder):
    Image.new("RGB", (64, 48)).save(folder / "a.png")
    labelme(folder)


def vast_image(folder):
    Image.new("1", (12_000, 12_000)).save(folder / "a.png")
    labelme(folder)


def vast_stated_size(folder):
    labelme(folder, imageHeight=30_000, imageWidth=30_000)


def long_label_file(folder):
    with (folder / "a.json").open("wb") as file:
        file.truncate(2 * CAP)


def deep_nesting(folder):
    (folder / "a.json").write_text('{"shapes": ' + "[" * 10**6 + "]" * 10**6 + "}")


@pytest.mark.parametrize(
    ("make", "status", "cause"),
    [
        (sound, 0, ""),
        (vast_image, 2, "80 megapixels"),
        (vast_stated_size, 2, "80 megapixels"),
        (long_label_file, 2, "200 MB"),
        (deep_nesting, 2, "64"),
    ],
)
def test_under_a_cap_on_memory(make, status, cause, tmp_path, mmhen_process, monkeypatch):
    # Each thread of these libraries sets memory aside, so that the cap would depend on the cores.
    for name in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM":
        monkeypatch.setenv(name, "1")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    make(tmp_path / "in")
    outcome = mmhen_process("convert", "in", "--to", "labelme", "--out", "out", memory_bytes=CAP)
    assert (outcome.status, (tmp_path / "out").exists()) == (status, status == 0), outcome.err
    assert cause in outcome.err and "Traceback" not in outcome.err
